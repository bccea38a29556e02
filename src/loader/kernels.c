#include "loader/kernels.h"

const frit_loaded_kernel *frit_load_kernels(frit_arena *arena, const frit_image *image, const char *code) {
    frit_loaded_kernel *kernels = FRIT_ARRAY(arena, frit_loaded_kernel, image->kernels.count);
    for (int k = 0; k < image->kernels.count; k++) {
        int64_t form = image->kernels.at[k].form;
        if (form == FRIT_DEVICE_SOURCE)
            continue;
        const frit_host_kernel *record = &image->kernels.at[k].host;
        frit_ints pairs = frit_image_list(image, record->tables);
        frit_str *tables = FRIT_ARRAY(arena, frit_str, pairs.count / 2);
        for (int i = 0; i < pairs.count; i += 2)
            tables[i / 2] = frit_image_string(image, (frit_image_slice){pairs.at[i], pairs.at[i + 1]});
        kernels[k] = (frit_loaded_kernel){record, .ir = {.lanes = (int)record->lanes,
                                                         .tables = tables,
                                                         .table_count = pairs.count / 2,
                                                         .first_table = (int)record->first_table}};
        if (form == FRIT_MACHINE_CODE) {
            kernels[k].entry = frit_kernel_at(code + record->code.first);
        } else {
            kernels[k].ir.instructions = (const frit_instruction *)(image->code.at + record->code.first);
            kernels[k].ir.count = (int)((size_t)record->code.count / sizeof(frit_instruction));
        }
    }
    return kernels;
}

/* The memory of a comparator holds the kernel's frame, and then its arguments. */
static int64_t arguments_offset(const frit_loaded_kernel *kernel) {
    return frit_round_up(kernel->record->frame_bytes, FRIT_ALIGNMENT);
}

static size_t memory_bytes(const frit_loaded_kernel *kernel) {
    return (size_t)(arguments_offset(kernel) + frit_kernel_argument_bytes(kernel));
}

typedef struct comparator {
    const frit_loaded_kernel *kernel;
    int element_count;
} comparator;

/* The kernel takes the address of each element, and then that of its answer, which is the word after those. */
static bool compare_elements(const void *state, const void *const *elements, void *frame) {
    const comparator *c = state;
    int64_t *arguments = (int64_t *)((char *)frame + arguments_offset(c->kernel));
    const uint8_t *answer = (const uint8_t *)&arguments[c->element_count + 1];
    for (int i = 0; i < c->element_count; i++)
        arguments[i] = (intptr_t)elements[i];
    arguments[c->element_count] = (intptr_t)answer;
    frit_run_kernel(c->kernel, arguments, frame);
    return *answer;
}

frit_comparator frit_bind_comparator(frit_loader *loader, int64_t kernel, int arrays) {
    comparator c = {&loader->kernels[kernel], 2 * arrays};
    return (frit_comparator){compare_elements, FRIT_COPY(loader->arena, comparator, &c, 1), memory_bytes(c.kernel)};
}

typedef struct small_loop {
    const frit_loaded_kernel *kernel;
    int64_t buffer_count;
    bool has_inner_loop;
} small_loop;

/* The kernel pauses between trips when another thread wants its permit. It cannot in an inner loop. */
static frit_status run_small_loop(const void *state, const frit_call *call) {
    static const atomic_bool never;
    const small_loop *loop = state;
    frit_semaphore *permits = call->permits;
    int64_t *arguments = (int64_t *)call->table, *words = arguments + loop->buffer_count;
    int64_t *paused = &words[FRIT_WORD_ROOM];
    words[FRIT_WORD_CANCEL] = (intptr_t)(call->cancel ? call->cancel : &never);
    words[FRIT_WORD_PAUSE] = (intptr_t)(permits ? &permits->is_wanted : &never);
    words[FRIT_WORD_PAUSED] = (intptr_t)paused;
    do {
        frit_threads_give_way(permits);
        *paused = 0;
        if (permits && loop->has_inner_loop)
            permits->stuck++;
        frit_run_kernel(loop->kernel, arguments, call->workspace);
        if (permits && loop->has_inner_loop)
            permits->stuck--;
    } while (*paused);
    return frit_check_cancel(call->cancel);
}

static frit_status run_short_steps(const void *state, const frit_call *call) {
    frit_run_kernel(state, (int64_t *)call->table, call->workspace);
    return NULL;
}

frit_routine frit_bind_small_loop(frit_loader *loader, int step) {
    const frit_image_step *record = &loader->image->steps.at[step];
    small_loop loop = {&loader->kernels[record->small_loop.kernel], loader->image->buffers.count,
                       record->small_loop.has_inner_loop != 0};
    size_t frame_bytes = (size_t)loop.kernel->record->frame_bytes;
    if (record->op != FRIT_OP_WHILE)
        return (frit_routine){.run = run_short_steps, loop.kernel, frame_bytes};
    return (frit_routine){.run = run_small_loop, FRIT_COPY(loader->arena, small_loop, &loop, 1), frame_bytes};
}
