/* An ISA gets a variant for the features that all its processors have. If this processor has more that the program
 * gains from, such as dot products of narrow types, it gets one for those too. */
#include "api/aot/contents.h"

#include "api/pipeline.h"
#include "image/file.h"
#include "ir/callbacks.h"
#include "plan/fit/limit.h"
#include "report/words.h"

#include <limits.h>
#include <stdalign.h>

enum { SPARE_ROOM = 16 << 10 };
/* Code reaches its data by offsets of 32 bits. */
static const int64_t MOST_DATA_BYTES = INT64_C(1900) << 20;

typedef struct placed_constant {
    frit_str bytes;
    int64_t origin;
} placed_constant;

typedef struct counting_allocator {
    frit_allocator allocator, *heap;
    int64_t bytes; /* Ever. */
} counting_allocator;

static void *allocate_counted(frit_allocator *self, size_t bytes) {
    counting_allocator *counter = (counting_allocator *)self;
    counter->bytes += frit_round_up((int64_t)bytes, alignof(max_align_t));
    return counter->heap->allocate(counter->heap, bytes);
}

static void release_counted(frit_allocator *self, void *memory) {
    counting_allocator *counter = (counting_allocator *)self;
    counter->heap->release(counter->heap, memory);
}

static bool refuse_call(void *context, frit_arena *arena, const frit_operation *operation, frit_routine *out) {
    (void)context, (void)out;
    frit_str target = operation->attrs.custom_call->call_target_name;
    if (frit_str_is(target, "frit.seed"))
        frit_fail_at(operation, FRIT_UNIMPLEMENTED,
                     "a library makes no system call, and so cannot draw a seed; pass a key");
    if (frit_str_is(target, FRIT_CALLBACK_TARGET))
        frit_fail_at(operation, FRIT_UNIMPLEMENTED, "a library cannot call back into Python; remove the callback");
    frit_fail_at(operation, FRIT_UNIMPLEMENTED, "a library cannot make the custom call \"%s\", which is not Frit's own",
                 frit_printable(arena, target, PATH_MAX));
}

static bool has_bytes(const void *item, const void *bytes) {
    return frit_str_equal(((const placed_constant *)item)->bytes, *(const frit_str *)bytes);
}

static int64_t place_constant(frit_library_contents *contents, frit_str bytes) {
    uint64_t hash = frit_hash_bytes(0, bytes.data, bytes.size);
    placed_constant *placed = frit_table_find(&contents->origins, hash, has_bytes, &bytes);
    if (!placed) {
        placed = FRIT_COPY(contents->arena, placed_constant, (&(placed_constant){bytes, contents->constant_bytes}), 1);
        frit_table_add(contents->arena, &contents->origins, hash, placed);
        FRIT_PUSH(contents->arena, contents->constants, bytes);
        contents->constant_bytes += frit_round_up((int64_t)bytes.size, FRIT_ALIGNMENT);
    }
    return placed->origin;
}

static frit_str write_tables(frit_library_contents *contents, const frit_image *image) {
    int64_t *origins = FRIT_ARRAY(contents->arena, int64_t, image->buffers.count);
    for (int i = 0; i < image->buffers.count; i++) {
        const frit_image_buffer *buffer = &image->buffers.at[i];
        if (buffer->kind == FRIT_BUFFER_CONSTANT)
            origins[i] = place_constant(contents, (frit_str){image->constants[buffer->index], (size_t)buffer->bytes});
    }
    return frit_write_image_tables(contents->arena, image, origins);
}

/* Cores with AMX only make other choices, which suit any core. */
static frit_compiled_variant compile_variant(frit_library_contents *contents, frit_compiled_entry *entry,
                                             frit_compile_request request, uint64_t features) {
    const frit_options *options = &request.options;
    frit_variant_settings settings = {frit_isa_available(options->isa) ? frit_this_machine()->caches
                                                                       : frit_reference_machine.caches,
                                      features,
                                      features & ~frit_feature_bit(FRIT_FEATURE_AMX_BF16),
                                      options->isa,
                                      options->strict,
                                      options->winograd,
                                      .memory_limit = options->memory_limit};
    frit_machine machine = frit_machine_of_variant(&settings);
    request.options.machine = FRIT_COPY(contents->arena, frit_machine, &machine, 1);
    const frit_executable_info *info = frit_executable_describe(frit_compile_in(contents->arena, &request));
    if (info->interpreted)
        frit_fail(FRIT_FAILED_PRECONDITION, "a library holds machine code, and Frit can make none on this processor");
    entry->signature = info->signature;
    settings.scratch_limit = frit_usable_share(frit_scratch_limit_of(contents->arena, options, request.module));
    return (frit_compiled_variant){settings, info->loaded->image, write_tables(contents, info->loaded->image)};
}

static uint64_t optional_features(frit_isa isa) {
#define BIT(name) frit_feature_bit(FRIT_FEATURE_##name)
    return isa == FRIT_ISA_AVX2     ? BIT(AVX_VNNI)
           : isa == FRIT_ISA_AVX512 ? BIT(AVX512_VNNI) | BIT(AVX512_BF16) | BIT(AMX_BF16)
                                    : BIT(NEON_DOT) | BIT(NEON_I8MM) | BIT(NEON_BF16);
}

static bool has_narrow_products(const frit_image *image) {
    for (const frit_image_step *step = image->steps.at; step < image->steps.at + image->steps.count; step++)
        for (int64_t i = 0; step->kind == FRIT_STEP_LIBRARY && i < step->library.operand_count; i++) {
            frit_dtype dtype = (frit_dtype)image->types.at[step->library.types.first + i].dtype;
            if (dtype == FRIT_BF16 || dtype == FRIT_I8 || dtype == FRIT_U8)
                return true;
        }
    return false;
}

static frit_str code_of(const frit_compiled_variant *variant) {
    return (frit_str){variant->image->code.at, (size_t)variant->image->code.count};
}

static void end_arena(void *arena) {
    frit_arena_end(arena);
}

/* Opens the variant as the library will, and notes how much memory that and a run take. */
static void add_variant(frit_library_contents *contents, frit_compiled_entry *entry, frit_compiled_variant variant) {
    frit_arena *scratch = frit_arena_child(contents->arena), *counted = FRIT_NEW(scratch, frit_arena);
    counting_allocator *counter = FRIT_NEW(scratch, counting_allocator);
    *counter = (counting_allocator){{allocate_counted, release_counted, false}, .heap = scratch->heap};
    *counted = frit_arena_begin(&counter->allocator);
    frit_arena_defer(scratch, end_arena, counted);
    /* The constants are not read, so they need only addresses. */
    const char *constants = frit_arena_bytes(scratch, (size_t)contents->constant_bytes);
    frit_variant parts = {&variant.settings, variant.tables.data, variant.image->code.at, variant.tables.size};
    const frit_loaded_image *loaded = frit_open_variant(counted, &parts, constants, 1)->loaded;
    int64_t packing_bytes = 0;
    for (int id = 0; id < variant.image->steps.count; id++)
        packing_bytes =
            frit_max(packing_bytes, loaded->routines[id].packer ? loaded->routines[id].packer->scratch_bytes : 0);
    entry->scratch_bytes =
        frit_max(entry->scratch_bytes, frit_round_up(frit_scratch_bytes(loaded), FRIT_ALIGNMENT) + FRIT_ALIGNMENT);
    entry->room_bytes =
        frit_max(entry->room_bytes, counter->bytes + (int64_t)counted->block_bytes + 2 * packing_bytes + SPARE_ROOM);
    frit_arena_end(scratch);
    FRIT_PUSH(contents->arena, entry->variants, variant);
}

static void check_contents(const frit_library_contents *contents) {
    int64_t bytes = contents->constant_bytes;
    for (int e = 0; e < contents->entries.count; e++)
        bytes += contents->entries.at[e].room_bytes;
    if (bytes > MOST_DATA_BYTES)
        frit_fail(FRIT_RESOURCE_EXHAUSTED,
                  "the library's weights take %s with their packed copies, and it can hold %s; pass them as arguments",
                  frit_say_bytes(contents->arena, (double)bytes),
                  frit_say_bytes(contents->arena, (double)MOST_DATA_BYTES));
}

/* The caller owns the arguments, so nothing is donated. The memory that this machine has free is no limit elsewhere. */
void frit_add_entry(frit_library_contents *contents, const char *name, const frit_module *module, frit_options options,
                    unsigned isas) {
    frit_module *own = FRIT_COPY(contents->arena, frit_module, module, 1);
    own->parameters = NULL;
    frit_choose_cpu(&options);
    options.memory_limit = frit_stated_memory_limit(&options);
    options.memory_limit_source = NULL;
    options.threads = 1;
    frit_compile_request request = {.module = own, .options = options, .resolver.find = refuse_call};
    frit_compiled_entry entry = {.name = name};
    for (frit_isa isa = FRIT_ISA_COUNT - 1; isa > FRIT_ISA_PORTABLE; isa--) {
        if (!(isas >> isa & 1))
            continue;
        request.options.isa = isa;
        frit_compiled_variant plain = compile_variant(contents, &entry, request, frit_isa_features(isa));
        uint64_t extras = frit_this_machine()->features & optional_features(isa);
        if (extras) {
            frit_compiled_variant rich = compile_variant(contents, &entry, request, frit_isa_features(isa) | extras);
            if (has_narrow_products(rich.image) || !frit_str_equal(rich.tables, plain.tables) ||
                !frit_str_equal(code_of(&rich), code_of(&plain)))
                add_variant(contents, &entry, rich);
        }
        add_variant(contents, &entry, plain);
    }
    for (int i = 0; i < entry.signature.parameter_count + entry.signature.result_count; i++)
        if (entry.variants.at->image->types.at[i].dtype == FRIT_TOKEN)
            frit_fail(FRIT_UNIMPLEMENTED, "the program takes or returns a token, and a library has only arrays");
    FRIT_PUSH(contents->arena, contents->entries, entry);
    check_contents(contents);
}
