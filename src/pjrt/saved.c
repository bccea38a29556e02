#include "pjrt/saved.h"

#include "base/table.h"
#include "pjrt/compile_options.h"

/* A CompileOptionsProto that sets frit_strict, for what another front end saved. */
static const char strict_options[] = "\x3A\x11\x0A\x0B"
                                     "frit_strict\x12\x02\x10\x01";

/* Options that are wrong are refused when the program is compiled. */
static bool asks_for_strict(frit_str options) {
    pjrt_compile_options wanted = {0};
    frit_status_free(frit_pjrt_read_compile_options(options, &(frit_options){.threads = 1}, &wanted));
    return wanted.options.strict;
}

frit_saved frit_pjrt_copy_source(frit_arena *arena, const frit_saved *source, frit_str later_options) {
    frit_text options = {.arena = arena};
    frit_text_append(&options, source->pjrt_options);
    frit_text_append(&options, later_options);
    return (frit_saved){.program_hash = source->program_hash
                                            ? source->program_hash
                                            : frit_hash_bytes(0, source->program.data, source->program.size),
                        .pjrt_options = frit_text_str(&options),
                        .strict = asks_for_strict(frit_text_str(&options))};
}

uint64_t frit_pjrt_fingerprint(const frit_saved *source) {
    uint64_t hash = frit_hash_bytes(source->program_hash, source->pjrt_options.data, source->pjrt_options.size);
    return frit_hash_bytes(hash, source->answers.data, source->answers.size);
}

frit_status frit_pjrt_read_saved(frit_str whole, frit_saved *out) {
    FRIT_TRY(frit_read_saved(whole, out));
    if (out->strict && !out->pjrt_options.size)
        out->pjrt_options = frit_str_of(strict_options);
    return NULL;
}
