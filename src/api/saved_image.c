#include "api/saved_image.h"

#include "api/pipeline.h"
#include "base/log.h"
#include "base/table.h"
#include "image/file.h"

/* The threads are not in it, since the loader deals with those. */
uint64_t frit_image_key(const frit_compile_request *request) {
    const frit_options *options = &request->options;
    const int64_t facts[] = {(int64_t)frit_machine_fingerprint(frit_machine_of(options)),
                             options->isa,
                             options->strict,
                             options->winograd,
                             request->follows_layouts,
                             request->packs_sub_bytes,
                             request->constants_are_data,
                             request->grid.replicas,
                             request->grid.partitions};
    return frit_hash_bytes(frit_hash_bytes(0, frit_build_id, strlen(frit_build_id)), facts, sizeof facts);
}

static const char *why_not_to_read(const frit_compile_request *request) {
    const frit_options *options = &request->options;
    if (!frit_target_of(options)->capabilities(options).saves_images ||
        !frit_image_has_key(request->image, frit_image_key(request)))
        return "it was made by another build of Frit, for another processor, or with other options";
    if (options->dump || options->profile || options->perf_map || options->log >= FRIT_LOG_DEBUG)
        return "dumps, profiles and the debug log describe the compile";
    return NULL;
}

/* Returns NULL unless the image is what a compile would give under this memory limit. */
static const frit_loaded_image *load_if_it_fits(frit_arena *arena, const frit_compile_request *request,
                                                frit_excerpts *excerpts) {
    *excerpts = (frit_excerpts){.arena = arena};
    const frit_image *image = frit_read_image_of(arena, request->image, request->program, excerpts);
    frit_arena *scratch = frit_arena_child(arena);
    frit_image_decoder decoder = frit_begin_decoding(scratch, image);
    frit_program_signature signature = frit_decode_signature(&decoder);
    frit_arena_end(scratch);
    int64_t limit =
        frit_scratch_limit(&request->options, frit_add_saturating(signature.argument_bytes, signature.result_bytes));
    if (limit <= 0 || (image->facts.fitted_limit && image->facts.fitted_limit != limit))
        return NULL;
    const frit_loaded_image *loaded = frit_load_within(arena, request, image, limit, false);
    return frit_scratch_bytes(loaded) <= limit ? loaded : NULL;
}

const frit_loaded_image *frit_load_saved_image(frit_arena *arena, const frit_compile_request *request,
                                               frit_excerpts *excerpts) {
    if (!request->image.size)
        return NULL;
    const char *reason = why_not_to_read(request);
    if (!reason) {
        frit_arena *own = frit_arena_child(arena);
        const frit_loaded_image *loaded = load_if_it_fits(own, request, excerpts);
        if (loaded)
            return loaded;
        frit_arena_end(own);
        reason = "it was planned for another memory limit";
    }
    frit_log(request->options.log, FRIT_LOG_INFO, "the saved machine code is not used, because %s", reason);
    return NULL;
}
