#include "standalone/variant.h"

#include "image/file.h"
#include "runtime/float_mode.h"

/* A run may not allocate, so weights are packed when the library is loaded, and not at their third use. */
typedef struct frit_constant_packing {
    const frit_packer *packer;
    const char *constant;
    void *packed;
    const struct frit_constant_packing *next;
} packing;

typedef struct packed_routine {
    frit_routine inner;
    const void *packed;
} packed_routine;

static frit_status run_packed(const void *state, const frit_call *call) {
    const packed_routine *routine = state;
    frit_call own = *call;
    own.packed = routine->packed;
    return routine->inner.run(routine->inner.state, &own);
}

/* The constant that the step's routine offers to pack; or NULL, if that operand is none or moves from run to run. */
static const char *constant_to_pack(const frit_loaded_image *loaded, int id) {
    const frit_image *image = loaded->image;
    const frit_image_step *step = &image->steps.at[id];
    const frit_packer *packer = loaded->routines[id].packer;
    if (!packer)
        return NULL;
    const frit_image_buffer *buffer = &image->buffers.at[frit_image_list(image, step->arrays).at[packer->operand]];
    const char *constant = buffer->kind == FRIT_BUFFER_CONSTANT ? image->constants[buffer->index] : NULL;
    const frit_image_shift *shifts = frit_image_shifts(image, step);
    for (int64_t i = 0; constant && i < frit_count_shifts(step); i++)
        if (shifts[i].operand == packer->operand)
            constant = shifts[i].start < 0 ? constant + shifts[i].limit * shifts[i].stride : NULL;
    return constant;
}

static const packing *find_packing(frit_arena *arena, frit_opened_variant *opened, const frit_packer *packer,
                                   const char *constant) {
    for (const packing *p = opened->packings; p; p = p->next)
        if (p->constant == constant && frit_ints_equal(p->packer->layout, packer->layout))
            return p;
    packing made = {packer, constant, frit_arena_bytes(arena, (size_t)packer->bytes), opened->packings};
    return opened->packings = FRIT_COPY(arena, packing, &made, 1);
}

static const frit_routine *use_packings(frit_arena *arena, frit_opened_variant *opened) {
    const frit_loaded_image *loaded = opened->loaded;
    frit_routine *routines = FRIT_COPY(arena, frit_routine, loaded->routines, loaded->image->steps.count);
    for (int id = 0; id < loaded->image->steps.count; id++) {
        const char *constant = constant_to_pack(loaded, id);
        if (!constant)
            continue;
        packed_routine own = {routines[id], find_packing(arena, opened, routines[id].packer, constant)->packed};
        routines[id].run = run_packed;
        routines[id].state = FRIT_COPY(arena, packed_routine, &own, 1);
    }
    return routines;
}

frit_machine frit_machine_of_variant(const frit_variant_settings *settings) {
    frit_machine machine = frit_reference_machine;
    machine.features = settings->features;
    machine.caches = settings->caches;
    return machine;
}

const frit_opened_variant *frit_open_variant(frit_arena *arena, const frit_variant *variant, const char *constants,
                                             int threads) {
    const frit_variant_settings *settings = variant->settings;
    frit_machine machine = frit_machine_of_variant(settings);
    frit_options options = {.threads = threads,
                            .isa = (frit_isa)settings->isa,
                            .strict = settings->strict != 0,
                            .winograd = settings->winograd != 0,
                            .memory_limit = settings->memory_limit,
                            .machine = FRIT_COPY(arena, frit_machine, &machine, 1)};
    frit_load_request request = {FRIT_COPY(arena, frit_options, &options, 1), .scratch_limit = settings->scratch_limit};
    const frit_image *image =
        frit_view_image(arena, (frit_str){variant->tables, variant->table_bytes}, variant->code, constants);
    frit_opened_variant *opened = FRIT_NEW(arena, frit_opened_variant);
    *opened = (frit_opened_variant){variant, frit_load_image(arena, image, &request), .strict = options.strict};
    opened->routines = use_packings(arena, opened);
    return opened;
}

void frit_pack_constants(frit_arena *arena, const frit_opened_variant *opened, frit_threads *threads) {
    int64_t most = 0;
    for (const packing *p = opened->packings; p; p = p->next)
        most = frit_max(most, p->packer->scratch_bytes);
    void *scratch = frit_arena_bytes(arena, (size_t)most);
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(opened->strict));
    for (const packing *p = opened->packings; p; p = p->next)
        p->packer->pack(p->packer, p->constant, p->packed, scratch, threads);
    frit_set_float_mode(mode);
}

bool frit_run_variant(const frit_opened_variant *opened, void *const *arrays, void *scratch, frit_threads *threads) {
    frit_run_request request = {arrays, arrays + opened->loaded->image->facts.parameter_count, scratch,
                                .threads = threads};
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(opened->strict));
    frit_status status = frit_run_steps(opened->loaded, opened->routines, &request);
    frit_set_float_mode(mode);
    if (status)
        frit_status_free(status);
    return !status;
}
