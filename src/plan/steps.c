/* What steps of all kinds have in common. */
#include "plan/plan.h"

#include <stdlib.h>

int frit_count_blocks(const frit_step *step) {
    switch (step->kind) {
    case FRIT_STEP_WHILE: return 2;
    case FRIT_STEP_CASE: return step->branch.count;
    case FRIT_STEP_SMALL_LOOP: return 1;
    default: return 0;
    }
}

frit_block frit_block_of(const frit_step *step, int index) {
    switch (step->kind) {
    case FRIT_STEP_WHILE: return index ? step->loop.body : step->loop.condition;
    case FRIT_STEP_CASE: return step->branch.branches[index];
    default: return step->small_loop.wrapped;
    }
}

static void visit_list(frit_buffer_ids list, void (*visit)(void *context, int *buffer), void *context) {
    for (int i = 0; i < list.count; i++)
        if (list.at[i] >= 0)
            visit(context, &list.at[i]);
}

void frit_visit_buffers(frit_step *step, void (*visit)(void *context, int *buffer), void *context) {
    for (int n = 0; n < frit_nests_of(step).count; n++)
        visit_list(frit_nests_of(step).at[n].arrays, visit, context);
    switch (step->kind) {
    case FRIT_STEP_FUSION: break;
    case FRIT_STEP_LIBRARY:
        visit_list(step->library.operands, visit, context);
        visit_list(step->library.results, visit, context);
        break;
    case FRIT_STEP_COPY:
        visit(context, &step->copy.from);
        visit(context, &step->copy.to);
        break;
    case FRIT_STEP_WHILE:
        visit(context, &step->loop.predicate);
        for (int i = 0; i < step->loop.swap_count; i++) {
            visit(context, &step->loop.swaps[i].carry);
            visit(context, &step->loop.swaps[i].next);
        }
        break;
    case FRIT_STEP_CASE: visit(context, &step->branch.index); break;
    default: visit_list(step->small_loop.buffers, visit, context); break;
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int frit_find_small_loop_buffer(frit_ints buffers, int buffer) {
    const int64_t *found = bsearch(&(int64_t){buffer}, buffers.at, (size_t)buffers.count, sizeof(int64_t), by_value);
    FRIT_ASSERT(found);
    return (int)(found - buffers.at);
}

static void note_writes(const frit_step *step, frit_ints buffers, bool *is_written) {
    for (const frit_fused_nest *n = frit_nests_of(step).at; n && n < frit_nests_of(step).at + frit_nests_of(step).count;
         n++)
        for (int i = n->function->parameter_count; i < n->arrays.count; i++)
            is_written[frit_find_small_loop_buffer(buffers, n->arrays.at[i])] = true;
    if (step->kind == FRIT_STEP_COPY)
        is_written[frit_find_small_loop_buffer(buffers, step->copy.to)] = true;
    for (int i = 0; step->kind == FRIT_STEP_WHILE && i < step->loop.swap_count; i++)
        is_written[frit_find_small_loop_buffer(buffers, step->loop.swaps[i].carry)] = true;
    for (int b = 0; b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            note_writes(frit_block_of(step, b).steps[i], buffers, is_written);
}

frit_ints frit_list_small_loop_buffers(frit_arena *arena, const frit_step *step, bool **is_written) {
    frit_buffer_ids used = step->small_loop.buffers;
    int64_t *sorted = FRIT_ARRAY(arena, int64_t, used.count);
    for (int i = 0; i < used.count; i++)
        sorted[i] = used.at[i];
    qsort(sorted, (size_t)used.count, sizeof *sorted, by_value);
    frit_ints buffers = {sorted, 0};
    for (int i = 0; i < used.count; i++)
        if (!buffers.count || sorted[i] != sorted[buffers.count - 1])
            sorted[buffers.count++] = sorted[i];
    if (is_written)
        note_writes(step, buffers, *is_written = FRIT_ARRAY(arena, bool, buffers.count));
    return buffers;
}
