#include "plan/print.h"

#include "ops/product.h"

#include <inttypes.h>

static const char *short_name(const frit_node *node) {
    return strchr(frit_ops[node->op].name, '.') + 1;
}

static void print_nest(frit_text *text, const frit_function *nest) {
    for (int i = 0; i < nest->result_count; i++)
        frit_text_printf(text, "%s ", frit_type_name(text->arena, nest->results[i]->type));
    frit_text_printf(text, "=");
    for (int i = nest->parameter_count; i < nest->node_count; i++) {
        frit_op op = nest->nodes[i]->op;
        if (op != FRIT_OP_CONSTANT && op != FRIT_OP_RESULT && op != FRIT_OP_BROADCAST && op != FRIT_OP_RESHAPE)
            frit_text_printf(text, " %s", short_name(nest->nodes[i]));
    }
    frit_text_printf(text, "\n");
}

static void print_heading(frit_text *text, const frit_plan *plan, const frit_step *step) {
    switch (step->kind) {
    case FRIT_STEP_FUSION: frit_text_printf(text, "fusion"); break;
    case FRIT_STEP_COPY: frit_text_printf(text, "copy %" PRId64 " bytes", plan->buffers.at[step->copy.to].bytes); break;
    case FRIT_STEP_SMALL_LOOP: frit_text_printf(text, "one kernel"); break;
    default: frit_text_printf(text, "%s", short_name(step->node)); break;
    }
    for (int k = 0; step->kind == FRIT_STEP_LIBRARY && k < step->node->operand_count; k++)
        frit_text_printf(text, " %s", frit_type_name(text->arena, step->node->operands[k]->type));
    if (step->kind == FRIT_STEP_LIBRARY && step->library.shifts.count)
        frit_print(text, ", reading slices in place");
    if (step->kind == FRIT_STEP_FUSION && step->fusion.strips > 1)
        frit_text_printf(text, " in %" PRId64 " strips", step->fusion.strips);
    frit_text_printf(text, "\n");
}

static void print_block(frit_text *text, const frit_plan *plan, frit_block block, int indent) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        frit_text_printf(text, "%*s%d: ", indent, "", step->id);
        print_heading(text, plan, step);
        for (int n = 0; n < frit_nests_of(step).count; n++) {
            frit_text_printf(text, "%*s", indent + 4, "");
            if (step->kind == FRIT_STEP_LIBRARY)
                frit_print(text, frit_nests_of(step).at[n].stage.array == FRIT_C ? "epilogue " : "prologue ");
            print_nest(text, frit_nests_of(step).at[n].function);
        }
        for (int b = 0; b < frit_count_blocks(step); b++)
            print_block(text, plan, frit_block_of(step, b), indent + 4);
    }
}

void frit_print_plan(frit_text *text, const frit_plan *plan) {
    print_block(text, plan, plan->main, 0);
}
