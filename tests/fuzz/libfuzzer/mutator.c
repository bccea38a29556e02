/* Changed bytes seldom leave a text that verifies. So half of the time, this replaces a size, an element type or an op
 * with another of its kind, and often does so everywhere, which keeps the types in agreement. */
#include "ir/graph.h"

#include <ctype.h>
#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t count, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t room, unsigned seed);

static const char *const numbers[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "4",
                                      "7",
                                      "16",
                                      "17",
                                      "65",
                                      "1000",
                                      "65537",
                                      "2147483647",
                                      "2147483648",
                                      "4294967297",
                                      "35184372088832",
                                      "281474976710656",
                                      "9223372036854775807",
                                      "-1",
                                      "-3",
                                      "-281474976710656",
                                      "-9223372036854775808"};

static size_t roll(unsigned *seed, size_t sides) {
    return (size_t)rand_r(seed) % sides;
}

/* Digits within a name, as in %12 or f32, are no number. Those after the x of a shape are. */
static bool starts_word(const char *text, size_t at) {
    return at == 0 || text[at - 1] == 'x' || !(isalnum((unsigned char)text[at - 1]) || strchr("%.#_", text[at - 1]));
}

static size_t word_size(frit_str rest) {
    bool is_number = isdigit((unsigned char)rest.data[0]);
    size_t size = 0;
    for (unsigned char c; size < rest.size && (c = (unsigned char)rest.data[size]); size++)
        if (!(is_number ? isdigit(c) : isalnum(c) || c == '.' || c == '_'))
            break;
    return size;
}

/* NULL if the word is of no such kind. */
static const char *another_like(frit_str word, unsigned *seed) {
    if (word.size && isdigit((unsigned char)word.data[0]))
        return numbers[roll(seed, FRIT_COUNT(numbers))];
    for (frit_dtype dtype = 0; dtype < FRIT_TOKEN; dtype++)
        if (frit_str_is(word, frit_dtypes[dtype].name))
            return frit_dtypes[roll(seed, FRIT_TOKEN)].name;
    return frit_str_starts_with(word, "stablehlo.") ? frit_ops[roll(seed, FRIT_OP_COUNT)].name : NULL;
}

/* Returns the new size, or 0 if it does not fit. `only` is the one place to replace it at, or else the text's size. */
static size_t replace(frit_str text, frit_str word, const char *other, size_t only, char *out, size_t room) {
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        frit_str rest = {text.data + at, text.size - at};
        bool is_hit = (only == text.size || only == at) && starts_word(text.data, at) &&
                      frit_str_equal(word, (frit_str){rest.data, word_size(rest)});
        frit_str piece = is_hit ? frit_str_of(other) : (frit_str){rest.data, 1};
        if (size + piece.size > room)
            return 0;
        memcpy(out + size, piece.data, piece.size);
        size += piece.size;
        at += is_hit ? word.size : 1;
    }
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t room, unsigned seed) {
    static char copy[1 << 16];
    frit_str text = {(const char *)bytes, count};
    bool goes_by_words = roll(&seed, 2) && count && !memchr(bytes, 0, count);
    for (int tries = 0; goes_by_words && tries < 200; tries++) {
        size_t at = roll(&seed, count);
        frit_str word = {text.data + at, word_size((frit_str){text.data + at, count - at})};
        const char *other = starts_word(text.data, at) ? another_like(word, &seed) : NULL;
        size_t most = room < sizeof copy ? room : sizeof copy;
        size_t size = other ? replace(text, word, other, roll(&seed, 3) ? count : at, copy, most) : 0;
        if (size) {
            memcpy(bytes, copy, size);
            return size;
        }
    }
    return LLVMFuzzerMutate(bytes, count, room);
}
