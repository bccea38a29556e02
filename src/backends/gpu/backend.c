#include "backends/gpu/backend.h"

#include "backends/cpu/backend.h"
#include "backends/gpu/cards.h"
#include "backends/gpu/cuda/attention.h"
#include "backends/gpu/cuda/libraries.h"
#include "backends/gpu/devices.h"
#include "backends/gpu/routines.h"
#include "backends/gpu/schedule.h"
#include "backends/gpu/source.h"
#include "base/table.h"
#include "ir/collectives.h"

enum { SLICE_BYTES = 256 << 20 }; /* A GPU gains nothing from smaller slices. */

typedef struct compiler {
    frit_codegen *g;
    const frit_gpu *gpu; /* The first, whose limits stand for all. */
    frit_text source;
    int count;
    frit_table known;
} compiler;

/* Nests that are alike share one. */
typedef struct printed_nest {
    const frit_function *nest;
    int64_t kernel;
} printed_nest;

static frit_capabilities capabilities(const frit_options *options) {
    return (frit_capabilities){.expands_sorts = true,
                               .groups_scatters = true,
                               .has_tensor_cores = options->gpus.kind == FRIT_CUDA,
                               .least_slice_bytes = SLICE_BYTES,
                               .reduces_across_devices = frit_reduces_on_cards(options),
                               .takes_attention = options->gpus.kind == FRIT_CUDA ? frit_cudnn_takes_attention : NULL,
                               .is_asynchronous = true};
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

/* A nest with more arrays than the driver can pass is compiled for the CPU. */
static void compile(frit_codegen *g) {
    compiler c = {g, frit_choose_cards(g->options).at[0], .source = {.arena = g->image->arena}};
    for (int id = 0; id < g->plan->step_count; id++) {
        frit_fused_nests nests = frit_nests_of(g->plan->steps[id]);
        FRIT_ASSERT(nests.count <= 1);
        if (nests.count && nests.at->arrays.count <= frit_min(c.gpu->most_arrays, FRIT_MAX_KERNEL_ARRAYS))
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
        const frit_function *nest = step->kind == FRIT_STEP_FUSION ? step->fusion.nests.at->function : NULL;
        if (frit_runs_on_host(loaded->routines[id]) && !only_moves_bytes(step))
            frit_note_refusal(placement, step->node, why_on_host(arena, step));
        else
            placement->device_ops += nest ? nest->node_count - nest->parameter_count : 1;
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
