/* What steps of all kinds have in common. */
#include "plan/plan.h"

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
