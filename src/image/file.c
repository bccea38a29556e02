/* The header, then each table, then each buffer's *origin*, and then the constants that have none. An origin is where a
 * constant is in the program's bytes. Each part is aligned to FRIT_ALIGNMENT. */
#include "image/file.h"

#include "base/table.h"
#include "image/check.h"

#include <limits.h>

enum { NO_ORIGIN = -1 };

typedef struct header {
    uint64_t key;
    uint64_t checksum; /* Of all that follows it. */
    frit_image_facts facts;
#define DECLARE_COUNT(type, name) int64_t name;
    FRIT_EACH_IMAGE_TABLE(DECLARE_COUNT)
} header;

static size_t aligned(size_t bytes) {
    return (size_t)frit_round_up((int64_t)bytes, FRIT_ALIGNMENT);
}

static uint64_t checksum_of(const char *bytes, size_t size) {
    return frit_hash_bytes(0, bytes + offsetof(header, facts), size - offsetof(header, facts));
}

static int64_t origin_of(const frit_image *image, const frit_image_buffer *buffer, const frit_excerpts *excerpts) {
    if (buffer->kind != FRIT_BUFFER_CONSTANT)
        return NO_ORIGIN;
    const frit_excerpt *excerpt =
        frit_find_excerpt(excerpts, (frit_str){image->constants[buffer->index], (size_t)buffer->bytes});
    return excerpt ? (int64_t)excerpt->offset : NO_ORIGIN;
}

/* With the header and the origins. */
static size_t table_bytes(const frit_image *image) {
    size_t size = aligned(sizeof(header)) + aligned(sizeof(int64_t) * (size_t)image->buffers.count);
#define ADD_SIZE(type, name) size += aligned(sizeof(type) * (size_t)image->name.count);
    FRIT_EACH_IMAGE_TABLE(ADD_SIZE)
    return size;
}

size_t frit_image_file_bytes(const frit_image *image, const frit_excerpts *excerpts) {
    size_t size = table_bytes(image);
    for (const frit_image_buffer *buffer = image->buffers.at; buffer < image->buffers.at + image->buffers.count;
         buffer++)
        if (buffer->kind == FRIT_BUFFER_CONSTANT && origin_of(image, buffer, excerpts) == NO_ORIGIN)
            size += aligned((size_t)buffer->bytes);
    return size;
}

/* Returns where the next part goes. */
static char *put_part(char *to, const void *part, size_t size) {
    if (size)
        memcpy(to, part, size);
    memset(to + size, 0, aligned(size) - size);
    return to + aligned(size);
}

/* Returns where the origins go. */
static char *put_tables(char *bytes, const frit_image *image, uint64_t key) {
#define GIVE_COUNT(type, name) .name = image->name.count,
    header start = {.key = key, .facts = image->facts, FRIT_EACH_IMAGE_TABLE(GIVE_COUNT)};
    char *next = put_part(bytes, &start, sizeof start);
#define PUT_TABLE(type, name) next = put_part(next, image->name.at, sizeof(type) * (size_t)image->name.count);
    FRIT_EACH_IMAGE_TABLE(PUT_TABLE)
    return next;
}

frit_str frit_write_image_tables(frit_arena *arena, const frit_image *image, const int64_t *origins) {
    frit_image tables = *image;
    tables.code.count = 0;
    char *bytes = frit_arena_bytes(arena, table_bytes(&tables));
    put_part(put_tables(bytes, &tables, 0), origins, sizeof *origins * (size_t)image->buffers.count);
    return (frit_str){bytes, table_bytes(&tables)};
}

void frit_write_image(char *bytes, const frit_image *image, const frit_excerpts *excerpts, uint64_t key) {
    char *next = put_tables(bytes, image, key);
    size_t origin_bytes = aligned(sizeof(int64_t) * (size_t)image->buffers.count);
    char *origins = memset(next, 0, origin_bytes);
    next += origin_bytes;
    for (int i = 0; i < image->buffers.count; i++) {
        const frit_image_buffer *buffer = &image->buffers.at[i];
        int64_t origin = origin_of(image, buffer, excerpts);
        memcpy(origins + (size_t)i * sizeof origin, &origin, sizeof origin);
        if (buffer->kind == FRIT_BUFFER_CONSTANT && origin == NO_ORIGIN)
            next = put_part(next, image->constants[buffer->index], (size_t)buffer->bytes);
    }
    frit_seal_image(bytes, (size_t)(next - bytes));
}

void frit_seal_image(char *bytes, size_t size) {
    if (size >= sizeof(header))
        memcpy(bytes + offsetof(header, checksum), &(uint64_t){checksum_of(bytes, size)}, sizeof(uint64_t));
}

bool frit_image_has_key(frit_str bytes, uint64_t key) {
    return bytes.size >= sizeof key && memcmp(bytes.data, &key, sizeof key) == 0;
}

static const void *take_part(frit_str *rest, int64_t count, size_t size) {
    frit_require_of_image(count >= 0 && count < INT_MAX && aligned((size_t)count * size) <= rest->size,
                          "each table is whole");
    const char *part = rest->data;
    *rest = (frit_str){part + aligned((size_t)count * size), rest->size - aligned((size_t)count * size)};
    return part;
}

static const char *take_constant(frit_str *rest, size_t size, int64_t origin, frit_str program,
                                 frit_excerpts *excerpts) {
    if (origin == NO_ORIGIN) {
        frit_require_of_image(size <= rest->size, "the constants are whole");
        return take_part(rest, 1, size);
    }
    frit_require_of_image(origin >= 0 && size && size <= program.size && (size_t)origin <= program.size - size,
                          "each constant is in the program");
    return frit_take_excerpt(excerpts, program, (frit_str){program.data + origin, size});
}

/* Takes the header and the tables, and returns the origins. */
static const int64_t *take_tables(frit_str *rest, frit_image *image) {
    const header *start = take_part(rest, 1, sizeof(header));
    image->facts = start->facts;
#define TAKE_TABLE(type, name)                                   \
    image->name.at = take_part(rest, start->name, sizeof(type)); \
    image->name.count = (int)start->name;
    FRIT_EACH_IMAGE_TABLE(TAKE_TABLE)
    return take_part(rest, image->buffers.count, sizeof(int64_t));
}

const frit_image *frit_view_image(frit_arena *arena, frit_str tables, const char *code, const char *constants) {
    frit_image *image = FRIT_NEW(arena, frit_image);
    const int64_t *origins = take_tables(&tables, image);
    const char **places = FRIT_ARRAY(arena, const char *, image->buffers.count);
    for (int i = 0; i < image->buffers.count; i++)
        if (image->buffers.at[i].kind == FRIT_BUFFER_CONSTANT)
            places[image->buffers.at[i].index] = constants + origins[i];
    image->constants = places;
    image->code.at = code;
    image->is_code_executable = true;
    return image;
}

const frit_image *frit_read_image_of(frit_arena *arena, frit_str bytes, frit_str program, frit_excerpts *excerpts) {
    frit_require_of_image(bytes.size >= aligned(sizeof(header)), "the header is whole");
    frit_str rest = {memcpy(frit_arena_bytes(arena, bytes.size), bytes.data, bytes.size), bytes.size};
    frit_require_of_image(((const header *)rest.data)->checksum == checksum_of(bytes.data, bytes.size),
                          "it has its checksum");
    frit_image *image = FRIT_NEW(arena, frit_image);
    const int64_t *origins = take_tables(&rest, image);
    frit_check_image(arena, image);

    const char **constants = FRIT_ARRAY(arena, const char *, image->buffers.count);
    for (const frit_image_buffer *buffer = image->buffers.at; buffer < image->buffers.at + image->buffers.count;
         buffer++)
        if (buffer->kind == FRIT_BUFFER_CONSTANT)
            constants[buffer->index] =
                take_constant(&rest, (size_t)buffer->bytes, origins[buffer - image->buffers.at], program, excerpts);
    frit_require_of_image(!rest.size, "nothing follows the constants");
    image->constants = constants;
    return image;
}

const frit_image *frit_read_image(frit_arena *arena, frit_str bytes) {
    return frit_read_image_of(arena, bytes, (frit_str){0}, &(frit_excerpts){.arena = arena});
}
