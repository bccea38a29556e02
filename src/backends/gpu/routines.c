#include "backends/gpu/routines.h"

#include "backends/gpu/cards.h"
#include "backends/gpu/cuda/attention.h"
#include "backends/gpu/cuda/libraries.h"
#include "backends/gpu/cuda/numerics.h"
#include "backends/gpu/products.h"
#include "base/table.h"

typedef struct binding {
    frit_gpu_program *program;
    frit_gpu *gpu; /* The first, whose limits stand for all. */
    frit_table products;
    bool has_taken_attention;
} binding;

typedef struct fusion {
    const frit_gpu_program *program;
    const frit_device_kernel *kernel;
    int array_count;
} fusion;

/* A product's kernels are printed from its operation, as the CPU's library plans one. Equal products share them.
 * Only one that has stages has its kernels in the image. */
typedef struct printed_product {
    const frit_operation *operation;
    const frit_gpu_program *program;
    int number;
    frit_gpu_product launches;
    int stage_arrays;
} printed_product;

/* Without strips, a fusion has one kernel, whose slots are the step's arrays in order. */
static frit_status run_fusion(const void *state, const frit_call *call) {
    const fusion *f = state;
    frit_gpu_launch launch = {NULL, f->kernel->groups, (int)f->kernel->group_size, call->operands, f->array_count};
    return frit_launch_kernel(f->program, frit_gpu_of(call->driver), (int)f->kernel->number, launch);
}

static frit_status launch_product(const printed_product *p, int which, frit_gpu *gpu, void *const *arrays) {
    frit_gpu_launch launch = {NULL, p->launches.groups[which], p->launches.group_sizes[which], arrays,
                              FRIT_ARRAYS + p->stage_arrays};
    return frit_launch_kernel(p->program, gpu, p->number + which, launch);
}

static frit_status run_product(const void *state, const frit_call *call) {
    const printed_product *p = state;
    bool has_parts = p->launches.kernel_count > 1;
    void *arrays[FRIT_MAX_KERNEL_ARRAYS];
    memcpy(arrays, call->arrays, (size_t)(FRIT_ARRAYS + p->stage_arrays) * sizeof *arrays);
    arrays[FRIT_C] = has_parts ? call->workspace : call->results[0];
    FRIT_TRY(launch_product(p, 0, frit_gpu_of(call->driver), arrays));
    arrays[FRIT_A] = call->workspace;
    arrays[FRIT_C] = call->results[0];
    return has_parts ? launch_product(p, 1, frit_gpu_of(call->driver), arrays) : NULL;
}

static bool is_printed_from(const void *item, const void *key) {
    const frit_operation *a = ((const printed_product *)item)->operation, *b = key;
    return a->op == b->op && frit_attrs_equal(frit_ops[a->op].schema, a->attrs.any, b->attrs.any) &&
           frit_type_equal(a->operand_types[0], b->operand_types[0]) &&
           frit_type_equal(a->operand_types[1], b->operand_types[1]) &&
           frit_type_equal(a->result_types[0], b->result_types[0]);
}

static const printed_product *print_once(binding *b, const frit_loader *loader, const frit_operation *operation) {
    frit_gpu_program *program = b->program;
    uint64_t hash = frit_attrs_hash((uint64_t)frit_type_elements(operation->result_types[0]),
                                    frit_ops[operation->op].schema, operation->attrs.any);
    printed_product *known = frit_table_find(&b->products, hash, is_printed_from, operation);
    if (known)
        return known;
    known = FRIT_NEW(loader->arena, printed_product);
    *known = (printed_product){operation, program, program->kernel_count,
                               frit_print_gpu_product(&program->kernels, program->kernel_count, operation,
                                                      &(frit_gpu_stages){.drops_sums = false}, b->gpu->largest_group,
                                                      program->options.strict),
                               0};
    program->kernel_count += known->launches.kernel_count;
    frit_table_add(loader->scratch, &b->products, hash, known);
    return known;
}

static const printed_product *find_staged(const binding *b, const frit_loader *loader, const frit_image_step *step,
                                          const frit_operation *operation) {
    const frit_image_kernel *first =
        &loader->image->kernels.at[loader->image->calls.at[frit_calls_of(step).first].kernel];
    printed_product product = {operation, b->program, (int)first->device.number,
                               frit_launches_of_gpu_product(operation, b->gpu->largest_group),
                               (int)step->arrays.count - FRIT_ARRAYS};
    return FRIT_COPY(loader->arena, printed_product, &product, 1);
}

static frit_routine bind_product(binding *b, const frit_loader *loader, const frit_image_step *step, int64_t room) {
    const frit_operation *operation = frit_decode_operation(&loader->decoder, step);
    bool has_stages = frit_calls_of(step).count > 0;
    const printed_product *product =
        has_stages ? find_staged(b, loader, step, operation) : print_once(b, loader, operation);
    frit_routine own = {.run = run_product, product, (size_t)product->launches.partial_bytes};
    /* A library runs no stages. A product has them if none worked when it was planned, but one may work by now. */
    if (b->gpu->kind != FRIT_CUDA ||
        (has_stages && frit_offers_to_cuda_library(b->gpu, &b->program->options, operation->op)))
        return own;
    frit_routine routine = frit_prefer_cuda_library(loader->arena, b->gpu, &b->program->options, operation, own, room);
    if (routine.run != own.run)
        frit_defer_kernels(b->program, product->number, product->launches.kernel_count);
    return routine;
}

static frit_routine bind_step(void *context, frit_loader *loader, int id, frit_step_budget budget) {
    binding *b = context;
    const frit_image *image = loader->image;
    const frit_image_step *step = &image->steps.at[id];
    if (step->kind == FRIT_STEP_LIBRARY && (step->op == FRIT_OP_DOT || step->op == FRIT_OP_CONVOLUTION))
        return bind_product(b, loader, step, budget.workspace_bytes);
    const frit_image_kernel *kernel =
        step->kind == FRIT_STEP_FUSION ? &image->kernels.at[image->calls.at[step->fusion.calls.first].kernel] : NULL;
    if (kernel && kernel->form == FRIT_DEVICE_SOURCE) {
        fusion f = {b->program, &kernel->device, (int)step->arrays.count};
        return (frit_routine){.run = run_fusion, .state = FRIT_COPY(loader->arena, fusion, &f, 1)};
    }
    const frit_operation *operation =
        step->kind == FRIT_STEP_LIBRARY ? frit_decode_operation(&loader->decoder, step) : NULL;
    if (operation && operation->op == FRIT_OP_ATTENTION && b->has_taken_attention)
        return frit_bind_taken_attention(loader->arena, &b->program->options, operation);
    frit_routine routine;
    if (operation && b->gpu->kind == FRIT_CUDA &&
        frit_find_cuda_numerics(&(frit_numerics_request){b->program, b->gpu, operation, budget.workspace_bytes},
                                &routine))
        return routine;
    /* A workspace on the host does not count against the card's limit. */
    routine = frit_bind_on_host(loader, id, (frit_step_budget){budget.threads, INT64_MAX});
    if (operation && frit_operation_calls(operation, "frit.lu_permutation"))
        return frit_bind_gpu_permutation(b->program, operation);
    return frit_is_nccl_routine(routine) ? routine : frit_stage_through_host(loader->arena, image, step, routine);
}

static bool only_launches(frit_routine routine) {
    return routine.run == run_fusion || routine.run == run_product || frit_is_item_routine(routine);
}

frit_loaded_image *frit_load_for_gpu(frit_arena *arena, const frit_image *image, const frit_load_request *request) {
    binding b = {frit_begin_gpu_program(arena, image, request->options),
                 .gpu = frit_choose_cards(request->options).at[0]};
    b.has_taken_attention = request->has_taken_attention;
    frit_loaded_image *loaded = frit_load_image_with(arena, image, request, (frit_binder){bind_step, .context = &b});
    for (int id = 0; id < image->steps.count; id++)
        b.program->only_launches[id] = only_launches(loaded->routines[id]);
    loaded->has_taken_attention = b.has_taken_attention;
    loaded->run = frit_run_on_gpu;
    loaded->target_state = b.program;
    return loaded;
}
