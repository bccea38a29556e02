#include "backends/gpu/backend.h"

#include "backends/cpu/backend.h"
#include "backends/gpu/cards.h"
#include "backends/gpu/cuda/attention.h"
#include "backends/gpu/cuda/libraries.h"
#include "backends/gpu/devices.h"
#include "backends/gpu/products.h"
#include "backends/gpu/routines.h"
#include "backends/gpu/schedule.h"
#include "backends/gpu/source.h"
#include "base/table.h"
#include "ir/collectives.h"
#include "ir/library_operation.h"

enum { SLICE_BYTES = 256 << 20 }; /* A GPU gains nothing from smaller slices. */

typedef struct compiler {
    frit_codegen *g;
    const frit_gpu *gpu; /* The first, whose limits stand for all. */
    frit_text source;
    int count;
    frit_table known, products;
} compiler;

/* Nests that are alike share one. */
typedef struct printed_nest {
    const frit_function *nest;
    int64_t kernel;
} printed_nest;

/* So do products with stages, if their kernels have the same text. */
typedef struct printed_product {
    frit_str text;
    int64_t kernels[FRIT_ARRAYS];
} printed_product;

static int most_arrays(const frit_gpu *gpu) {
    return (int)frit_min(gpu->most_arrays, FRIT_MAX_KERNEL_ARRAYS);
}

/* A product that may go to a library has no stages. */
static int room_for_stages(const frit_options *options, frit_op op) {
    frit_gpu *gpu = frit_choose_cards(options).at[0];
    return frit_offers_to_cuda_library(gpu, options, op) ? 0 : most_arrays(gpu) - FRIT_ARRAYS;
}

static frit_capabilities capabilities(const frit_options *options) {
    return (frit_capabilities){.expands_sorts = true,
                               .groups_scatters = true,
                               .has_tensor_cores = options->gpus.kind == FRIT_CUDA,
                               .least_slice_bytes = SLICE_BYTES,
                               .reduces_across_devices = frit_reduces_on_cards(options),
                               .takes_attention = options->gpus.kind == FRIT_CUDA ? frit_cudnn_takes_attention : NULL,
                               .is_asynchronous = true,
                               .room_for_stages = room_for_stages};
}

static bool is_printed_from(const void *item, const void *nest) {
    return frit_function_equal(((const printed_nest *)item)->nest, nest);
}

static int64_t print_nest(compiler *c, const frit_function *nest) {
    frit_arena *arena = frit_arena_child(c->source.arena);
    frit_gpu_nest lowered = frit_lower_nest_for_gpu(arena, nest, c->gpu->largest_group, c->g->options->strict);
    frit_verify_kernel(arena, &lowered.kernel);
    frit_print_gpu_kernel(&c->source, c->count, &lowered.kernel, nest->parameter_count + nest->result_count,
                          lowered.group_size, lowered.prefetch);
    frit_arena_end(arena);
    return frit_add_device_kernel(c->g->image, (frit_device_kernel){c->count++, lowered.groups, lowered.group_size});
}

static const printed_nest *print_once(compiler *c, const frit_function *nest) {
    uint64_t hash = 0;
    for (int i = 0; i < nest->node_count; i++)
        hash = frit_hash_word(hash, frit_operation_hash(nest->nodes[i]));
    printed_nest *known = frit_table_find(&c->known, hash, is_printed_from, nest);
    if (!known) {
        known = FRIT_COPY(c->source.arena, printed_nest, (&(printed_nest){nest, print_nest(c, nest)}), 1);
        frit_table_add(c->source.arena, &c->known, hash, known);
    }
    return known;
}

/* The stages' arrays are numbered as the image lists them. */
static frit_gpu_stages lower_stages(frit_arena *arena, const frit_buffer_table *buffers, const frit_step *step,
                                    bool strict) {
    int sums = step->library.results.at[0];
    frit_gpu_stages stages = {.drops_sums = !buffers->at[sums].bytes};
    for (int n = 0; n < step->library.stages.count; n++) {
        const frit_fused_nest *nest = &step->library.stages.at[n];
        int64_t *slots = FRIT_ARRAY(arena, int64_t, nest->arrays.count);
        for (int i = 0; i < nest->arrays.count; i++) {
            slots[i] = nest->arrays.at[i] < 0 ? -1 : FRIT_ARRAYS + stages.array_count++;
            /* The plan lets sums that nothing else reads wait in a result of the epilogue. */
            stages.drops_sums |= i >= nest->function->parameter_count && nest->arrays.at[i] == sums;
        }
        int array = nest->stage.array;
        frit_gpu_stage stage = {frit_lower_stage_for_gpu(arena, nest->function, strict),
                                {slots, nest->arrays.count},
                                (array == FRIT_C ? step->node : step->node->operands[array])->type,
                                array};
        frit_verify_kernel(arena, &stage.kernel);
        stages.at[array] = FRIT_COPY(arena, frit_gpu_stage, &stage, 1);
    }
    return stages;
}

static bool has_text(const void *item, const void *text) {
    return frit_str_equal(((const printed_product *)item)->text, *(const frit_str *)text);
}

/* Returns, for each stage, the kernel that starts the product. */
static frit_ints print_staged_product(compiler *c, const frit_step *step) {
    frit_arena *arena = frit_arena_child(c->source.arena);
    bool strict = c->g->options->strict;
    frit_gpu_stages stages = lower_stages(arena, &c->g->plan->buffers, step, strict);
    const frit_operation *operation = frit_library_operation(arena, step->node);
    frit_text draft = {.arena = arena};
    frit_gpu_product made = frit_print_gpu_product(&draft, 0, operation, &stages, c->gpu->largest_group, strict);
    frit_str text = frit_text_str(&draft);
    uint64_t hash = frit_hash_bytes(0, text.data, text.size);
    printed_product *known = frit_table_find(&c->products, hash, has_text, &text);
    if (!known) {
        int64_t first = c->g->image->kernels.count;
        known = FRIT_NEW(c->source.arena, printed_product);
        *known = (printed_product){frit_str_copy(c->source.arena, text), {first, first, first}};
        frit_table_add(c->source.arena, &c->products, hash, known);
        frit_print_gpu_product(&c->source, c->count, operation, &stages, c->gpu->largest_group, strict);
        for (int k = 0; k < made.kernel_count; k++)
            frit_add_device_kernel(c->g->image, (frit_device_kernel){c->count++, made.groups[k], made.group_sizes[k]});
    }
    frit_arena_end(arena);
    return (frit_ints){known->kernels, step->library.stages.count};
}

/* A nest with more arrays than the driver can pass is compiled for the CPU. */
static void compile(frit_codegen *g) {
    compiler c = {g, frit_choose_cards(g->options).at[0], .source = {.arena = g->image->arena}};
    for (int id = 0; id < g->plan->step_count; id++) {
        frit_fused_nests nests = frit_nests_of(g->plan->steps[id]);
        FRIT_ASSERT(nests.count <= 1 || nests.at->stage.rows);
        if (nests.count && nests.at->stage.rows)
            g->kernels[id] = print_staged_product(&c, g->plan->steps[id]);
        else if (nests.count && nests.at->arrays.count <= most_arrays(c.gpu))
            g->kernels[id] = (frit_ints){&print_once(&c, nests.at->function)->kernel, 1};
    }
    frit_add_source(g->image, frit_text_str(&c.source));
    frit_compile_for_cpu(g);
}

static const char *why_on_host(frit_arena *arena, const frit_step *step) {
    if (step->kind == FRIT_STEP_FUSION)
        return "its kernel has more arrays than the driver can pass";
    if (step->node->op == FRIT_OP_SORT || step->node->op == FRIT_OP_TOP_K)
        return "it is too large for the card";
    if (step->node->op != FRIT_OP_CUSTOM_CALL)
        return "it has no GPU kernel";
    return frit_format(arena, "%.*s has no GPU kernel", FRIT_STR_ARG(step->node->attrs.custom_call->call_target_name));
}

static bool only_moves_bytes(const frit_step *step) {
    frit_collective_kind kind = frit_collective_kind_of(step->node);
    return step->kind == FRIT_STEP_LIBRARY && kind >= FRIT_ALL_GATHER && kind != FRIT_NO_COLLECTIVE;
}

static const frit_placement *explain_placement(frit_arena *arena, const frit_plan *plan,
                                               const frit_loaded_image *loaded) {
    const frit_gpu_program *program = loaded->target_state;
    frit_placement *placement = FRIT_NEW(arena, frit_placement);
    *placement = (frit_placement){frit_choose_cards(&program->options).at[0]->name, .arena = arena};
    for (int id = 0; id < plan->step_count; id++) {
        const frit_step *step = plan->steps[id];
        if (!frit_has_routine(step->kind))
            continue;
        if (frit_runs_on_host(loaded->routines[id]) && !only_moves_bytes(step)) {
            frit_note_refusal(placement, step->node, why_on_host(arena, step));
            continue;
        }
        placement->device_ops += step->kind != FRIT_STEP_FUSION;
        frit_fused_nests nests = frit_nests_of(step);
        for (int n = 0; n < nests.count; n++)
            placement->device_ops += nests.at[n].function->node_count - nests.at[n].function->parameter_count;
    }
    return placement;
}

static void list_sources(frit_arena *arena, const frit_loaded_image *loaded, frit_source_receiver receive,
                         void *context) {
    frit_str kernels = frit_text_str(&((const frit_gpu_program *)loaded->target_state)->kernels);
    receive(context, "kernels.cl", frit_gpu_source(arena, FRIT_OPENCL, kernels));
    receive(context, "kernels.cu", frit_gpu_source(arena, FRIT_CUDA, kernels));
}

static bool find_collective(frit_arena *arena, const frit_options *options, const frit_device_assignment *assignment,
                            const frit_operation *operation, frit_routine *out) {
    return frit_reduces_on_cards(options) && frit_find_nccl_collective(arena, options, assignment, operation, out);
}

const frit_target frit_gpu_target = {.device_type = "Gpu",
                                     .has_own_memory = true,
                                     .find_devices = frit_find_gpu_devices,
                                     .repeat_device = frit_repeat_gpu_device,
                                     .capabilities = capabilities,
                                     .compile = compile,
                                     .load = frit_load_for_gpu,
                                     .build_kernels = frit_build_gpu_kernels,
                                     .find_collective = find_collective,
                                     .explain_placement = explain_placement,
                                     .list_sources = list_sources};
