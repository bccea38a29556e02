/* Finds the loops whose trips would be mostly the overhead of going from step to step. */
#include "plan/buffers.h"
#include "plan/nest.h"

/* For one trip. Beyond these the overhead of the steps is small beside their work, or the kernel would be huge. */
enum { MAX_ELEMENTS = 8192, MAX_NODES = 2048 };

typedef struct loop_size {
    int64_t elements, nodes;
    frit_buffer_list buffers;
} loop_size;

static void measure_nest(loop_size *size, const frit_function *nest) {
    const frit_node *root = frit_producer_of(nest->results[0]);
    int64_t elements =
        frit_type_elements(frit_updates_in_place(root) ? frit_updates_of(root)->type : nest->results[0]->type);
    for (int i = 0; i < nest->node_count; i++)
        if (frit_is_long_reduction(nest->nodes[i]))
            elements = frit_type_elements(nest->nodes[i]->operands[0]->type);
    size->elements += elements;
    size->nodes += nest->node_count;
}

static bool measure_step(const frit_planner *p, loop_size *size, const frit_step *step) {
    if (step->kind == FRIT_STEP_LIBRARY || step->strips > 1)
        return false;
    for (int s = 0; s < step->stage_count; s++)
        measure_nest(size, step->stages[s].nest);
    for (int i = 0; i < step->buffer_count && step->kind != FRIT_STEP_SMALL_LOOP; i++) {
        const frit_plan_buffer *buffer = &frit_buffer_at(p, step->buffers[i])->buffer;
        /* In one kernel, a carry is copied where it would have traded places. */
        if (step->kind != FRIT_STEP_FUSION && i % 2)
            size->elements += buffer->bytes / buffer->part_bytes;
        FRIT_PUSH(p->scratch, size->buffers, step->buffers[i]);
    }
    for (int b = 0; b < step->block_count; b++)
        for (int i = 0; i < step->blocks[b].count; i++)
            if (!measure_step(p, size, step->blocks[b].steps[i]))
                return false;
    return size->elements <= MAX_ELEMENTS && ++size->nodes <= MAX_NODES;
}

bool frit_wrap_small_loop(frit_planner *p, frit_step_list *block, const int *carries, int count, int start) {
    loop_size size = {0};
    for (int k = 0; k < count; k++)
        FRIT_PUSH(p->scratch, size.buffers, carries[k]);
    frit_step *loop = block->at[block->count - 1];
    if (!measure_step(p, &size, loop))
        return false;
    block->count--;
    frit_block inner = {FRIT_COPY(p->arena, frit_step *, &loop, 1), 1};
    const frit_step *wrapper = frit_add_step(p, block,
                                             (frit_step){.kind = FRIT_STEP_SMALL_LOOP,
                                                         .node = loop->node,
                                                         .buffers = size.buffers.at,
                                                         .buffer_count = size.buffers.count,
                                                         .carry_count = count,
                                                         .blocks = FRIT_COPY(p->arena, frit_block, &inner, 1),
                                                         .block_count = 1});
    frit_hold_buffer_since(p, wrapper->workspace, start);
    return true;
}
