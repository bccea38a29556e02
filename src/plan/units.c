/* Extracts each nest that fusion chose as a function of its own, and lists the nests with the ops that stand alone. */
#include "plan/units.h"

#include "ir/builder.h"
#include "plan/fuse.h"
#include "plan/nest.h"
#include "plan/slices.h"

#include <stdlib.h>

typedef struct extractor {
    frit_arena *arena, *scratch;
    const int *homes;
    const char *const *reasons;
    const uint32_t *sliced;
    const frit_node ***results; /* For an op with many, its RESULT nodes. */
    frit_node_list *members;    /* For a nest's last node, the nodes that the nest stores. */
    int *visited_by;
    const frit_node **copies;
    frit_node_list reached;
} extractor;

const frit_node *frit_storage_of(const frit_node *node) {
    for (;;) {
        if (frit_is_reshape(node))
            node = node->operands[0];
        else if (node->op == FRIT_OP_RESULT && node->operands[0]->op == FRIT_OP_OPTIMIZATION_BARRIER)
            node = node->operands[0]->operands[node->attrs.position->index];
        else
            return node;
    }
}

static const frit_node *output_of(const extractor *x, const frit_node *node, int index) {
    return frit_has_trait(node, FRIT_TRAIT_MANY) ? x->results[node->id][index] : node;
}

static bool is_input(const extractor *x, const frit_node *node, int nest) {
    node = frit_producer_of(node);
    return frit_stands_alone(node) || (x->homes[node->id] >= 0 && x->homes[node->id] != nest);
}

static void reach(extractor *x, const frit_node *node, int nest) {
    if (x->visited_by[node->id] != nest + 1)
        FRIT_PUSH(x->scratch, x->reached, node);
    x->visited_by[node->id] = nest + 1;
}

static int by_id(const void *a, const void *b) {
    return (*(const frit_node *const *)a)->id - (*(const frit_node *const *)b)->id;
}

/* Lists the nest's outputs, and leaves in `reached` its nodes and inputs, in order. */
static void gather_nest(extractor *x, frit_unit *unit) {
    int nest = unit->node->id;
    frit_node_list outputs = {0};
    x->reached.count = 0;
    for (int m = 0; m < x->members[nest].count; m++) {
        const frit_node *member = x->members[nest].at[m];
        reach(x, member, nest);
        for (int i = 0; i < frit_result_count(member); i++) {
            const frit_node *output = output_of(x, member, i);
            if (output)
                reach(x, output, nest);
            if (output || unit->updated_count)
                FRIT_PUSH(x->scratch, outputs, output);
        }
    }
    for (int i = 0; i < x->reached.count; i++) {
        const frit_node *node = x->reached.at[i];
        for (int k = node == unit->node ? unit->updated_count : 0; k < node->operand_count && !is_input(x, node, nest);
             k++)
            reach(x, node->operands[k], nest);
    }
    FRIT_ASSERT(x->reached.at);
    qsort(x->reached.at, (size_t)x->reached.count, sizeof(const frit_node *), by_id);
    unit->outputs = outputs.at;
    unit->output_count = outputs.count;
}

static void extract_nest(extractor *x, frit_unit *unit) {
    const frit_node *last = unit->node;
    unit->updated_count = frit_updates_in_place(last) ? frit_result_count(last) : 0;
    gather_nest(x, unit);

    frit_builder b = frit_builder_begin(x->arena);
    unit->inputs = FRIT_ARRAY(x->scratch, const frit_node *, unit->updated_count + x->reached.count);
    const frit_node **updated = FRIT_ARRAY(x->scratch, const frit_node *, unit->updated_count);
    for (int k = 0; k < unit->updated_count; k++) {
        unit->inputs[unit->input_count++] = frit_storage_of(last->operands[k]);
        updated[k] = frit_build_parameter(&b, last->operands[k]->type);
    }
    for (int i = 0; i < x->reached.count; i++) {
        const frit_node *node = x->reached.at[i];
        b.location = node->location;
        if (is_input(x, node, last->id)) {
            unit->inputs[unit->input_count++] = frit_storage_of(node);
            x->copies[node->id] = frit_build_parameter(&b, node->type);
            continue;
        }
        const frit_node **operands = FRIT_ARRAY(x->scratch, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = node == last && k < unit->updated_count ? updated[k] : x->copies[node->operands[k]->id];
        x->copies[node->id] = frit_build_like(&b, node, operands);
    }

    const frit_node **results = FRIT_ARRAY(x->scratch, const frit_node *, unit->output_count);
    unit->reasons = FRIT_ARRAY(x->arena, const char *, unit->output_count);
    for (int i = 0; i < unit->output_count; i++) {
        const frit_node *output = unit->outputs[i];
        results[i] = output ? x->copies[output->id] : frit_build_result(&b, x->copies[last->id], i);
        unit->reasons[i] = x->reasons[(output ? frit_producer_of(output) : last)->id];
    }
    unit->nest = frit_builder_end(&b, (frit_str){0}, results, unit->output_count);
}

static void describe_lone_op(const extractor *x, frit_unit *unit) {
    const frit_node *node = unit->node;
    int count = node->operand_count;
    frit_node_list inputs = {FRIT_COPY(x->scratch, const frit_node *, node->operands, count), count, count};
    frit_shift_list shifts = {0};
    for (uint32_t left = x->sliced[node->id]; left; left &= left - 1) {
        int k = __builtin_ctz(left);
        const frit_node *slice = frit_slice_in_place(node, k);
        inputs.at[k] = slice->operands[0];
        frit_list_shifts(x->scratch, slice, k, &shifts, &inputs);
    }
    for (int k = 0; k < inputs.count; k++)
        inputs.at[k] = frit_storage_of(inputs.at[k]);
    unit->inputs = inputs.at;
    unit->input_count = inputs.count;
    unit->shifts = (frit_shifts){FRIT_COPY(x->arena, frit_image_shift, shifts.at, shifts.count), shifts.count};
    unit->output_count = frit_result_count(node);
    unit->outputs = FRIT_ARRAY(x->scratch, const frit_node *, unit->output_count);
    for (int i = 0; i < unit->output_count; i++)
        unit->outputs[i] = output_of(x, node, i);
}

frit_units frit_find_units(frit_arena *arena, frit_arena *scratch, const frit_machine *machine,
                           const frit_function *function, bool slices_in_place) {
    int count = function->node_count;
    frit_nest_assignment homes = frit_fuse(scratch, machine, function, slices_in_place);
    extractor x = {.arena = arena,
                   .scratch = scratch,
                   .homes = homes.nests,
                   .reasons = homes.reasons,
                   .sliced = homes.sliced,
                   .results = FRIT_ARRAY(scratch, const frit_node **, count),
                   .members = FRIT_ARRAY(scratch, frit_node_list, count),
                   .visited_by = FRIT_ARRAY(scratch, int, count),
                   .copies = FRIT_ARRAY(scratch, const frit_node *, count)};
    for (int i = 0; i < count; i++) {
        const frit_node *node = function->nodes[i];
        if (frit_has_trait(node, FRIT_TRAIT_MANY))
            x.results[i] = FRIT_ARRAY(scratch, const frit_node *, node->result_count);
        if (node->op == FRIT_OP_RESULT)
            x.results[node->operands[0]->id][node->attrs.position->index] = node;
        if (x.homes[i] >= 0)
            FRIT_PUSH(scratch, x.members[x.homes[i]], node);
    }

    FRIT_VECTOR(frit_unit) units = {0};
    for (int i = function->parameter_count; i < count; i++) {
        frit_unit unit = {.node = function->nodes[i], .strips = 1};
        if (x.homes[i] == i)
            extract_nest(&x, &unit);
        else if (frit_stands_alone(unit.node) && unit.node->op != FRIT_OP_CONSTANT &&
                 unit.node->op != FRIT_OP_OPTIMIZATION_BARRIER)
            describe_lone_op(&x, &unit);
        else
            continue;
        FRIT_PUSH(scratch, units, unit);
    }
    for (int u = 0; u < units.count; u++) {
        frit_unit *unit = &units.at[u];
        if (unit->node->op != FRIT_OP_WHILE && unit->node->op != FRIT_OP_CASE)
            continue;
        unit->regions = FRIT_ARRAY(scratch, frit_units, unit->node->region_count);
        for (int r = 0; r < unit->node->region_count; r++)
            unit->regions[r] = frit_find_units(arena, scratch, machine, unit->node->regions[r], slices_in_place);
    }
    return (frit_units){function, units.at, units.count};
}
