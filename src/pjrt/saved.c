#include "pjrt/saved.h"

#include "base/table.h"

enum { FORMAT_VERSION = 1 };
static const char magic[8] = {'F', 'R', 'I', 'T', 'E', 'X', 'E', 'C'};

/* Little-endian. The program follows it, and then the options. */
typedef struct header {
    char magic[sizeof magic];
    uint64_t version;
    uint64_t program_bytes, options_bytes;
    uint64_t checksum; /* Of the program and the options. */
} header;

static pjrt_saved find_parts(frit_str whole, size_t program_bytes) {
    frit_str program = {whole.data + sizeof(header), program_bytes};
    frit_str options = {program.data + program.size, whole.size - sizeof(header) - program.size};
    uint64_t checksum = frit_hash_bytes(program.size, program.data, program.size + options.size);
    return (pjrt_saved){whole, program, options, checksum};
}

pjrt_saved frit_pjrt_save(frit_arena *arena, frit_str program, frit_str options, frit_str later_options) {
    header start = {.version = FORMAT_VERSION, program.size, options.size + later_options.size};
    size_t size = sizeof start + start.program_bytes + start.options_bytes;
    char *bytes = frit_arena_bytes(arena, size);
    const frit_str parts[] = {program, options, later_options};
    char *next = bytes + sizeof start;
    for (size_t i = 0; i < FRIT_COUNT(parts); i++)
        next = parts[i].size ? mempcpy(next, parts[i].data, parts[i].size) : next;
    pjrt_saved saved = find_parts((frit_str){bytes, size}, program.size);
    memcpy(start.magic, magic, sizeof magic);
    start.checksum = saved.checksum;
    memcpy(bytes, &start, sizeof start);
    return saved;
}

frit_status frit_pjrt_read_saved(frit_str whole, pjrt_saved *out) {
    header start;
    if (whole.size < sizeof start || memcmp(whole.data, magic, sizeof magic) != 0)
        return frit_errorf(FRIT_INVALID_ARGUMENT,
                           "this is not an executable that Frit saved; compile the program again");
    memcpy(&start, whole.data, sizeof start);
    if (start.version != FORMAT_VERSION)
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "the saved executable has format version %llu, and this Frit reads version %d; upgrade "
                           "Frit, or compile the program again",
                           (unsigned long long)start.version, FORMAT_VERSION);
    size_t rest = whole.size - sizeof start;
    if (start.program_bytes <= rest && start.options_bytes == rest - start.program_bytes) {
        *out = find_parts(whole, start.program_bytes);
        if (out->checksum == start.checksum)
            return NULL;
    }
    return frit_errorf(FRIT_DATA_LOSS, "the saved executable is cut short or damaged; compile the program again");
}
