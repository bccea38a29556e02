/* Numbers are little-endian, as on every processor that Frit runs on. A reader skips the sections that it does not
 * know, so the version changes only for what an older Frit would get wrong by skipping. */
#include "api/saved.h"

#include "base/table.h"

#include <inttypes.h>

#define MAGIC "FRITEXEC"
#define ADVICE "compile the program again"

enum { FORMAT_VERSION = 1, TAG_BYTES = 8 };

typedef struct header {
    char magic[sizeof MAGIC - 1];
    uint64_t version;
    uint64_t program_bytes, rest_bytes; /* The rest is sections. */
    uint64_t checksum;                  /* Of the program and the rest. */
} header;

typedef struct section_header {
    char tag[TAG_BYTES];
    uint64_t bytes;
} section_header;

static uint64_t checksum_of(frit_str whole, const header *start) {
    /* It covers the version too, since that says how to read the rest. */
    return frit_hash_bytes(start->program_bytes + start->version, whole.data + sizeof *start,
                           whole.size - sizeof *start);
}

static void add_section_header(frit_text *rest, const char *tag, size_t bytes) {
    section_header start = {.bytes = bytes};
    memcpy(start.tag, tag, strnlen(tag, TAG_BYTES));
    frit_text_append(rest, (frit_str){(const char *)&start, sizeof start});
}

static void add_section(frit_text *rest, const char *tag, frit_str content) {
    add_section_header(rest, tag, content.size);
    frit_text_append(rest, content);
}

/* The image is the last section, and is written in place, since it may hold the weights of a program in text. */
frit_str frit_save(frit_arena *arena, const frit_saved *saved, const frit_executable *executable) {
    size_t image_bytes = executable ? frit_executable_image_bytes(executable) : 0;
    frit_pieces program = executable ? frit_executable_program(executable) : (frit_pieces){0};
    if (!program.count)
        program = (frit_pieces){&saved->program, 1, saved->program.size};
    frit_text rest = {.arena = arena};
    add_section(&rest, "source", saved->source_name);
    add_section(&rest, "pjrt", saved->pjrt_options);
    if (saved->answers.size)
        add_section(&rest, "answers", saved->answers);
    if (saved->program_hash)
        add_section(&rest, "hash", (frit_str){(const char *)&saved->program_hash, sizeof saved->program_hash});
    if (saved->strict)
        add_section(&rest, "strict", (frit_str){0});
    if (image_bytes && saved->shardings.size)
        add_section(&rest, "sharding", saved->shardings);
    if (image_bytes)
        add_section_header(&rest, "image", image_bytes);
    header start = {.version = FORMAT_VERSION, program.size, rest.size + image_bytes};
    size_t size = sizeof start + program.size + start.rest_bytes;
    char *bytes = frit_arena_bytes(arena, size);
    frit_join_pieces(program, bytes + sizeof start);
    memcpy(bytes + sizeof start + program.size, rest.data, rest.size);
    if (image_bytes)
        frit_write_executable_image(executable, bytes + size - image_bytes);
    memcpy(start.magic, MAGIC, sizeof start.magic);
    start.checksum = checksum_of((frit_str){bytes, size}, &start);
    memcpy(bytes, &start, sizeof start);
    return (frit_str){bytes, size};
}

bool frit_is_saved(frit_str whole) {
    return frit_str_starts_with(whole, MAGIC);
}

static bool read_sections(frit_str rest, frit_saved *out) {
    for (section_header start; rest.size >= sizeof start;) {
        memcpy(&start, rest.data, sizeof start);
        if (start.bytes > rest.size - sizeof start)
            return false;
        frit_str tag = {start.tag, strnlen(start.tag, TAG_BYTES)}, content = {rest.data + sizeof start, start.bytes};
        if (frit_str_is(tag, "source"))
            out->source_name = content;
        else if (frit_str_is(tag, "pjrt"))
            out->pjrt_options = content;
        else if (frit_str_is(tag, "answers"))
            out->answers = content;
        else if (frit_str_is(tag, "sharding"))
            out->shardings = content;
        else if (frit_str_is(tag, "image"))
            out->image = content;
        else if (frit_str_is(tag, "hash") && content.size == sizeof out->program_hash)
            memcpy(&out->program_hash, content.data, content.size);
        out->strict |= frit_str_is(tag, "strict");
        rest = (frit_str){content.data + content.size, rest.size - sizeof start - content.size};
    }
    return rest.size == 0;
}

frit_status frit_read_saved(frit_str whole, frit_saved *out) {
    header start;
    if (!frit_is_saved(whole))
        return frit_errorf(FRIT_INVALID_ARGUMENT, "this is not an executable that Frit saved; " ADVICE);
    if (whole.size >= sizeof start) {
        memcpy(&start, whole.data, sizeof start);
        if (start.version > FORMAT_VERSION)
            return frit_errorf(FRIT_FAILED_PRECONDITION,
                               "the saved executable has format version %" PRIu64
                               ", and this Frit reads up to version %d; upgrade Frit, or " ADVICE,
                               start.version, FORMAT_VERSION);
        size_t body = whole.size - sizeof start;
        if (start.program_bytes <= body && start.rest_bytes == body - start.program_bytes &&
            start.checksum == checksum_of(whole, &start)) {
            frit_str program = {whole.data + sizeof start, start.program_bytes};
            frit_str rest = {program.data + program.size, start.rest_bytes};
            *out = (frit_saved){.program = program};
            if (read_sections(rest, out))
                return NULL;
        }
    }
    return frit_errorf(FRIT_DATA_LOSS, "the saved executable is cut short or damaged; " ADVICE);
}
