/* The directory at the end of an archive is trusted over each member's own header, whose sizes a writer to a pipe
 * leaves out. A field that is too small for its number is all ones, and the number is then in a zip64 record. */
#include "cli/zip.h"

#include "report/words.h"

#include <dlfcn.h>
#include <limits.h>

#define MEMBER "PK\3\4"
#define ENTRY "PK\1\2"
#define END "PK\5\6"
#define END_64 "PK\6\6"
#define END_64_LOCATOR "PK\6\7"

enum { MEMBER_BYTES = 30, ENTRY_BYTES = 46, END_BYTES = 22, END_64_BYTES = 56, LOCATOR_BYTES = 20 };
enum { STORED = 0, DEFLATED = 8, ENCRYPTED = 1, ZIP64_FIELD = 1, ZIP64_VERSION = 45, JANUARY_1980 = 0x21 };
enum { MOST_DEFLATE_RATIO = 1100, LONGEST_NAME = 200 };

typedef struct archive {
    frit_arena *arena;
    frit_str bytes;
    const char *name;
} archive;

/* zlib's z_stream. */
typedef struct zlib_stream {
    const void *input;
    unsigned input_bytes;
    unsigned long total_in;
    void *output;
    unsigned output_bytes;
    unsigned long total_out;
    void *message_state_and_allocator[5];
    int data_type;
    unsigned long checksum, reserved;
} zlib_stream;

enum { ZLIB_OK = 0, ZLIB_STREAM_END = 1, ZLIB_RAW_WINDOW = -15 };

static void *zlib_symbol(const char *name) {
    static void *library;
    if (!library)
        library = dlopen(FRIT_ZLIB_FILE, RTLD_LAZY | RTLD_LOCAL);
    return library ? dlsym(library, name) : NULL;
}

const char *frit_zlib_version(void) {
    const char *(*version)(void) = (const char *(*)(void))zlib_symbol("zlibVersion");
    return version && zlib_symbol("inflateInit2_") && zlib_symbol("inflate") && zlib_symbol("inflateEnd") ? version()
                                                                                                          : NULL;
}

/* Our own, because only a compressed archive may need zlib. It takes eight bytes at a time. */
static uint32_t add_to_crc(uint32_t crc, frit_str bytes) {
    static uint32_t tables[8][256];
    for (uint32_t byte = tables[0][255] ? 256 : 0; byte < 256; byte++)
        for (uint32_t bit = 0, remainder = byte; bit < 64; bit++)
            tables[bit / 8][byte] = remainder = remainder >> 1 ^ (remainder & 1 ? 0xEDB88320U : 0);
    crc = ~crc;
    size_t i = 0;
    for (uint64_t word; i + sizeof word <= bytes.size; i += sizeof word) {
        memcpy(&word, bytes.data + i, sizeof word);
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int k = 0; k < 8; k++)
            crc ^= tables[7 - k][word >> 8 * k & 255];
    }
    for (; i < bytes.size; i++)
        crc = crc >> 8 ^ tables[0][(crc ^ (unsigned char)bytes.data[i]) & 255];
    return ~crc;
}

static _Noreturn void fail_damaged(const archive *a) {
    frit_fail(FRIT_DATA_LOSS, "%s is cut short or damaged; save or copy it again", a->name);
}

static frit_str part_at(const archive *a, uint64_t offset, uint64_t size) {
    if (offset > a->bytes.size || size > a->bytes.size - offset)
        fail_damaged(a);
    return (frit_str){a->bytes.data + offset, size};
}

static uint64_t number_at(const archive *a, uint64_t offset, size_t size) {
    uint64_t number = 0;
    memcpy(&number, part_at(a, offset, size).data, size);
    return number;
}

static bool has_mark(const archive *a, uint64_t offset, const char *mark) {
    return frit_str_is(part_at(a, offset, strlen(mark)), mark);
}

bool frit_is_zip(frit_str bytes) {
    return frit_str_starts_with(bytes, MEMBER) || frit_str_starts_with(bytes, END);
}

static frit_str inflate_member(const archive *a, frit_str packed, uint64_t size) {
    const char *version = frit_zlib_version();
    if (!version)
        frit_fail(FRIT_UNAVAILABLE,
                  "%s is compressed, and " FRIT_ZLIB_FILE " was not found; " FRIT_ZLIB_ADVICE
                  ", or save the arrays with numpy.savez",
                  a->name);
    if (size / MOST_DEFLATE_RATIO > packed.size)
        fail_damaged(a);
    char *bytes = frit_arena_bytes(a->arena, size + 1);
    zlib_stream stream = {.input = packed.data, .output = bytes};
    if (((int (*)(zlib_stream *, int, const char *, int))zlib_symbol("inflateInit2_"))(&stream, ZLIB_RAW_WINDOW,
                                                                                       version, sizeof stream))
        frit_raise(frit_out_of_memory());
    int outcome;
    do {
        stream.input_bytes = (unsigned)frit_min((int64_t)(packed.size - stream.total_in), INT_MAX);
        stream.output_bytes = (unsigned)frit_min((int64_t)(size + 1 - stream.total_out), INT_MAX);
    } while ((outcome = ((int (*)(zlib_stream *, int))zlib_symbol("inflate"))(&stream, 0)) == ZLIB_OK);
    ((int (*)(zlib_stream *))zlib_symbol("inflateEnd"))(&stream);
    if (outcome != ZLIB_STREAM_END || stream.total_out != size)
        fail_damaged(a);
    return (frit_str){bytes, size};
}

static frit_str read_member(const archive *a, uint64_t entry) {
    /* Its size, its size as stored, and where it is. */
    uint64_t wide[] = {number_at(a, entry + 24, 4), number_at(a, entry + 20, 4), number_at(a, entry + 42, 4)};
    uint64_t field = entry + ENTRY_BYTES + number_at(a, entry + 28, 2), end = field + number_at(a, entry + 30, 2);
    for (; field + 4 <= end; field += 4 + number_at(a, field + 2, 2))
        for (size_t i = 0, used = 0; number_at(a, field, 2) == ZIP64_FIELD && i < FRIT_COUNT(wide); i++)
            if (wide[i] == UINT32_MAX)
                wide[i] = number_at(a, field + 4 + 8 * used++, 8);
    uint64_t method = number_at(a, entry + 10, 2), start = wide[2];
    if (number_at(a, entry + 8, 2) & ENCRYPTED || (method != STORED && method != DEFLATED))
        frit_fail(FRIT_UNIMPLEMENTED,
                  "%s is encrypted, or compressed by other means than deflate; save the arrays "
                  "with numpy.savez or numpy.savez_compressed",
                  a->name);
    if (!has_mark(a, start, MEMBER))
        fail_damaged(a);
    frit_str bytes =
        part_at(a, start + MEMBER_BYTES + number_at(a, start + 26, 2) + number_at(a, start + 28, 2), wide[1]);
    bytes = method == DEFLATED ? inflate_member(a, bytes, wide[0]) : bytes;
    if (add_to_crc(0, bytes) != number_at(a, entry + 16, 4))
        fail_damaged(a);
    return bytes;
}

static bool is_clutter(frit_str name) {
    frit_str last = frit_str_after_last(name, '/');
    return !last.size || frit_str_starts_with(name, "__MACOSX/") || frit_str_is(last, ".DS_Store");
}

frit_zip_members frit_read_zip(frit_arena *arena, frit_str bytes, const char *name) {
    const archive *a = &(archive){arena, bytes, name};
    uint64_t end = bytes.size - END_BYTES;
    while (!has_mark(a, end, END)) /* A comment may follow it. */
        end--;
    uint64_t count = number_at(a, end + 10, 2), entry = number_at(a, end + 16, 4);
    if (end >= LOCATOR_BYTES && has_mark(a, end - LOCATOR_BYTES, END_64_LOCATOR)) {
        end = number_at(a, end - LOCATOR_BYTES + 8, 8);
        if (!has_mark(a, end, END_64))
            fail_damaged(a);
        count = number_at(a, end + 32, 8);
        entry = number_at(a, end + 48, 8);
    }
    frit_zip_members members = {0};
    for (; count > 0; count--) {
        if (!has_mark(a, entry, ENTRY))
            fail_damaged(a);
        frit_str path = part_at(a, entry + ENTRY_BYTES, number_at(a, entry + 28, 2));
        if (!is_clutter(path))
            FRIT_PUSH(arena, members,
                      (frit_zip_member){frit_printable(arena, path, LONGEST_NAME), .body = read_member(a, entry)});
        entry += ENTRY_BYTES + path.size + number_at(a, entry + 30, 2) + number_at(a, entry + 32, 2);
    }
    return members;
}

/* Writes the mark, and then each number in as many bytes as its digit in `sizes` says. */
static void put(frit_text *text, const char *mark, const char *sizes, const uint64_t *numbers) {
    frit_text_append(text, frit_str_of(mark));
    for (size_t i = 0; sizes[i]; i++)
        frit_text_append(text, (frit_str){(const char *)&numbers[i], (size_t)(sizes[i] - '0')});
}

/* Every size is in zip64's form, so that large archives take no other path than small ones. */
void frit_write_zip(frit_arena *arena, frit_new_file *file, frit_zip_members members) {
    frit_text directory = {.arena = arena};
    uint64_t offset = 0, count = (uint64_t)members.count;
    for (int i = 0; i < members.count; i++) {
        const frit_zip_member *member = &members.at[i];
        uint64_t size = member->head.size + member->body.size,
                 crc = add_to_crc(add_to_crc(0, member->head), member->body);
        const uint64_t common[] = {ZIP64_VERSION,       0, STORED, 0, JANUARY_1980, crc, UINT32_MAX, UINT32_MAX,
                                   strlen(member->name)};
        frit_text start = {.arena = arena};
        put(&start, MEMBER, "222224442", common);
        put(&start, "", "2", (uint64_t[]){20});
        put(&start, member->name, "2288", (uint64_t[]){ZIP64_FIELD, 16, size, size});
        put(&directory, ENTRY, "2", common);
        put(&directory, "", "222224442", common);
        put(&directory, "", "222244", (uint64_t[]){28, 0, 0, 0, 0, UINT32_MAX});
        put(&directory, member->name, "22888", (uint64_t[]){ZIP64_FIELD, 24, size, size, offset});
        frit_write(file, frit_text_str(&start));
        frit_write(file, member->head);
        frit_write(file, member->body);
        offset += start.size + size;
    }
    uint64_t size = directory.size;
    if (count) {
        put(&directory, END_64, "822448888",
            (uint64_t[]){END_64_BYTES - 12, ZIP64_VERSION, ZIP64_VERSION, 0, 0, count, count, size, offset});
        put(&directory, END_64_LOCATOR, "484", (uint64_t[]){0, offset + size, 1});
    }
    uint64_t few = (uint64_t)frit_min(members.count, UINT16_MAX);
    put(&directory, END, "2222442",
        (uint64_t[]){0, 0, few, few, size, (uint64_t)frit_min((int64_t)offset, UINT32_MAX), 0});
    frit_write(file, frit_text_str(&directory));
}
