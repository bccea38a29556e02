/* Eight elements move at once, as the bytes of a little-endian word. */
#include "ops/sub_byte.h"

enum { WORD = 8 };

/* In each of the word's parts of `width` bits, the low `kept`. */
static inline uint64_t low_parts(int width, int kept) {
    return (width == 64 ? 1 : UINT64_MAX / ((UINT64_C(1) << width) - 1)) * ((UINT64_C(1) << kept) - 1);
}

/* Each step joins neighbouring parts. */
static inline uint64_t pack_word(uint64_t word, int bits) {
    word &= low_parts(8, bits);
    word = (word | word >> (8 - bits)) & low_parts(16, 2 * bits);
    word = (word | word >> (16 - 2 * bits)) & low_parts(32, 4 * bits);
    return (word | word >> (32 - 4 * bits)) & low_parts(64, 8 * bits);
}

static inline uint64_t unpack_word(uint64_t word, int bits) {
    word = (word | word << (32 - 4 * bits)) & low_parts(32, 4 * bits);
    word = (word | word << (16 - 2 * bits)) & low_parts(16, 2 * bits);
    return (word | word << (8 - bits)) & low_parts(8, bits);
}

static inline void pack_some(char *to, const char *from, size_t count, int bits) {
    uint64_t word = 0;
    memcpy(&word, from, count);
    word = pack_word(word, bits);
    memcpy(to, &word, (count * (size_t)bits + 7) / 8);
}

static inline void unpack_some(char *to, const char *from, size_t count, int bits) {
    uint64_t word = 0;
    memcpy(&word, from, (count * (size_t)bits + 7) / 8);
    word = unpack_word(word, bits);
    memcpy(to, &word, count);
}

static inline void pack(char *packed, const char *elements, int64_t count, int bits) {
    int64_t words = count / WORD;
    for (int64_t i = 0; i < words; i++)
        pack_some(packed + i * bits, elements + i * WORD, WORD, bits);
    if (count % WORD)
        pack_some(packed + words * bits, elements + words * WORD, (size_t)(count % WORD), bits);
}

static inline void unpack(char *elements, const char *packed, int64_t count, int bits) {
    int64_t words = count / WORD;
    if (count % WORD)
        unpack_some(elements + words * WORD, packed + words * bits, (size_t)(count % WORD), bits);
    for (int64_t i = words - 1; i >= 0; i--)
        unpack_some(elements + i * WORD, packed + i * bits, WORD, bits);
}

/* With a constant width, the masks are constants too. */
void frit_pack_sub_bytes(frit_type type, void *packed, const void *elements) {
    if (frit_dtypes[type.dtype].bits == 4)
        pack(packed, elements, frit_type_elements(type), 4);
    else
        pack(packed, elements, frit_type_elements(type), 2);
}

void frit_unpack_sub_bytes(frit_type type, void *elements, const void *packed) {
    if (frit_dtypes[type.dtype].bits == 4)
        unpack(elements, packed, frit_type_elements(type), 4);
    else
        unpack(elements, packed, frit_type_elements(type), 2);
}
