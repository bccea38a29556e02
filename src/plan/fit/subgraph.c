/* Grows a subgraph from a seed, in sweeps over the ids, up and down in turn. A sweep up adds readers of members, and a
 * sweep down adds their producers. Each sweep also marks the outside ops that depend on the subgraph, or that it
 * depends on. Nothing beyond such an op may join, which keeps the subgraph convex. */
#include "plan/fit/subgraph.h"

#include "plan/fit/selections.h"

enum {
    NEAR_RATIO = 4,  /* An array is *large* if it has at least a quarter of the seed's elements. */
    AMPLE_ROWS = 64, /* Only a large array may reduce the subgraph to fewer rows than this. */
    MAX_SWEEPS = 8,
    PHASE_RATIO = 16, /* See ends_phase. */
};

typedef struct grower {
    frit_subgraph *subgraph;
    const frit_facts *facts;
    frit_growth growth;
} grower;

const frit_mark *frit_mark_of(const frit_subgraph *subgraph, const frit_node *node) {
    static const frit_mark outside;
    return node->id >= subgraph->base && node->id < subgraph->end ? &subgraph->marks[node->id - subgraph->base]
                                                                  : &outside;
}

bool frit_cut_dimensions(const frit_subgraph *subgraph, const frit_node *op, int port, frit_per_cut factors,
                         frit_per_cut *out) {
    for (int c = 0; c < FRIT_MAX_CUTS; c++) {
        bool is_cut = c < subgraph->cut_count && factors.at[c] >= 0;
        out->at[c] = is_cut ? frit_led_dimension(subgraph->facts, op, port, factors.at[c]) : FRIT_LACKS_FACTOR;
        if (out->at[c] == FRIT_BURIES_FACTOR)
            return false;
    }
    return true;
}

/* Finds the factors that lead the dimensions at one port. Fails if another port buries them. */
static bool find_factors(const frit_subgraph *subgraph, const frit_node *op, int port, frit_per_cut dimensions,
                         frit_per_cut *out) {
    for (int c = 0; c < FRIT_MAX_CUTS; c++) {
        out->at[c] = dimensions.at[c] < 0 ? -1 : frit_leading_factor(subgraph->facts, op, port, dimensions.at[c]);
        if (dimensions.at[c] >= 0 && out->at[c] < 0)
            return false;
    }
    for (int other = -frit_result_count(op); other < op->operand_count; other++)
        if (!frit_cut_dimensions(subgraph, op, other, *out, &dimensions))
            return false;
    return true;
}

bool frit_cut_factors(const frit_subgraph *subgraph, const frit_node *value, frit_per_cut dimensions,
                      frit_per_cut *out) {
    const frit_node *op = frit_producer_of(value);
    if (!find_factors(subgraph, op, frit_port_of(value), dimensions, out))
        return false;
    for (int c = 0; c < subgraph->cut_count; c++)
        if (out->at[c] >= 0 && frit_rule_of(subgraph->facts, op)->factors[out->at[c]].size % subgraph->rows[c])
            return false;
    return true;
}

static frit_mark *mark_of(const grower *g, const frit_node *op) {
    FRIT_ASSERT(op->id >= g->subgraph->base && op->id < g->subgraph->end);
    return &g->subgraph->marks[op->id - g->subgraph->base];
}

/* For an operand or a result of a member, where no factor is buried. */
static frit_per_cut dimensions_at(const grower *g, const frit_node *op, int port, frit_per_cut factors) {
    frit_per_cut dimensions;
    frit_cut_dimensions(g->subgraph, op, port, factors, &dimensions);
    return dimensions;
}

static frit_per_cut dimensions_of(const grower *g, const frit_node *value) {
    const frit_node *op = frit_producer_of(value);
    return dimensions_at(g, op, frit_port_of(value), mark_of(g, op)->factors);
}

/* Whether producer and reader cut a value in the same way. A value that lacks the cuts, as a sum does, is not known
 * until the loop ends, and so cannot pass between members. */
static bool pass_in_slices(frit_per_cut a, frit_per_cut b) {
    return a.at[0] >= 0 && memcmp(&a, &b, sizeof a) == 0;
}

static bool is_large(const grower *g, const frit_node *value) {
    return NEAR_RATIO * frit_type_elements(value->type) >= frit_type_elements(g->growth.seed->type);
}

static bool can_sum(const grower *g, const frit_node *op) {
    return !op->region_count || frit_is_selection(g->facts, op) || frit_monoid_of(op->regions[0]) != FRIT_OP_COUNT;
}

/* Whether every value that passes between the op and a member is cut alike on both sides. */
static bool agrees_with_members(const grower *g, const frit_node *op, frit_per_cut factors) {
    for (int k = 0; k < op->operand_count; k++) {
        const frit_mark *from = frit_mark_of(g->subgraph, frit_producer_of(op->operands[k]));
        if (from->is_member && !pass_in_slices(dimensions_of(g, op->operands[k]), dimensions_at(g, op, k, factors)))
            return false;
    }
    for (int i = 0; i < frit_result_count(op); i++) {
        const frit_node *value = g->facts->of[op->id].values[i];
        for (int r = 0; value && r < g->facts->of[value->id].readers.count; r++) {
            const frit_node *reader = g->facts->of[value->id].readers.at[r];
            for (int k = 0; frit_is_member(g->subgraph, reader) && k < reader->operand_count; k++)
                if (reader->operands[k] == value &&
                    !pass_in_slices(dimensions_at(g, reader, k, mark_of(g, reader)->factors),
                                    dimensions_at(g, op, ~i, factors)))
                    return false;
        }
    }
    return true;
}

/* An op's several results are nodes of their own, which come after it, and need marks too. */
static bool has_marks_for_results(const grower *g, const frit_node *op) {
    for (int i = 0; i < frit_result_count(op); i++) {
        const frit_node *value = g->facts->of[op->id].values[i];
        if (value && value->id >= g->subgraph->end)
            return false;
    }
    return true;
}

/* Tries to add the op. `edge` is the value that links it to the subgraph, at this port of the op. */
static bool try_to_add(const grower *g, const frit_node *op, const frit_node *edge, int port, frit_per_cut dimensions) {
    frit_subgraph *subgraph = g->subgraph;
    frit_per_cut factors;
    for (int c = 0; c < subgraph->cut_count; c++)
        if (dimensions.at[c] < 0)
            return false;
    if (op->op == FRIT_OP_WHILE && (!g->growth.enters_loops || subgraph->cut_count > 1))
        return false;
    if (!has_marks_for_results(g, op) || !find_factors(subgraph, op, port, dimensions, &factors) ||
        !agrees_with_members(g, op, factors))
        return false;
    int64_t rows[FRIT_MAX_CUTS], summed = 0;
    for (int c = 0; c < subgraph->cut_count; c++) {
        const frit_factor *factor = &frit_rule_of(g->facts, op)->factors[factors.at[c]];
        summed += factor->kind == FRIT_FACTOR_REDUCED;
        rows[c] = frit_gcd(subgraph->rows[c], factor->size);
        if (rows[c] < 2 || (rows[c] < frit_min(subgraph->rows[c], AMPLE_ROWS) && !is_large(g, edge)))
            return false;
    }
    /* A sum must be over all the cuts. An update in place is never sliced, since its slices would copy the elements
     * that it leaves alone. */
    if (summed ? summed < subgraph->cut_count || !g->growth.may_sum || !can_sum(g, op)
               : op->op == FRIT_OP_DYNAMIC_UPDATE_SLICE && frit_updates_in_place(op))
        return false;
    memcpy(subgraph->rows, rows, sizeof(int64_t) * (size_t)subgraph->cut_count);
    *mark_of(g, op) = (frit_mark){.is_member = true, .is_summed = summed, .factors = factors};
    subgraph->has_sums |= summed > 0 || op->op == FRIT_OP_WHILE;
    subgraph->first = (int)frit_min(subgraph->first, op->id);
    subgraph->last = (int)frit_max(subgraph->last, op->id);
    return true;
}

/* A sweep stops at a sizeable array that depends on the subgraph, or that the subgraph depends on. Beyond it lies
 * another phase of the program, and adding ops from there would compute their results too early, or keep their operands
 * too long. */
static bool ends_phase(const grower *g, const frit_node *op) {
    return g->facts->of[op->id].is_stored && g->facts->of[op->id].is_anchored && frit_result_count(op) &&
           PHASE_RATIO * frit_type_elements(frit_result_type(op, 0)) >= frit_type_elements(g->growth.seed->type);
}

/* Ops with effects keep their order, so each depends on the one before. */
static bool sweep_up(const grower *g, bool may_add) {
    bool grew = false, effects_are_after = false;
    for (int id = g->subgraph->first; id < g->subgraph->end; id++) {
        const frit_node *op = g->facts->function->nodes[id];
        if (op->op == FRIT_OP_RESULT || mark_of(g, op)->is_member)
            continue;
        int edge = -1;
        bool is_blocked = effects_are_after && frit_has_effects(op);
        for (int k = 0; k < op->operand_count; k++) {
            const frit_mark *from = frit_mark_of(g->subgraph, frit_producer_of(op->operands[k]));
            edge = from->is_member ? k : edge;
            is_blocked |= from->is_after;
        }
        const frit_node *value = edge < 0 ? NULL : op->operands[edge];
        if (may_add && value && !is_blocked &&
            (!g->growth.stays_near || is_large(g, value) ||
             !frit_has_trait(op, FRIT_TRAIT_LIBRARY | FRIT_TRAIT_UPDATES)) &&
            try_to_add(g, op, value, edge, dimensions_of(g, value))) {
            grew = true;
            continue;
        }
        mark_of(g, op)->is_after = value || is_blocked;
        effects_are_after |= mark_of(g, op)->is_after && frit_has_effects(op);
        if (id > g->subgraph->last && mark_of(g, op)->is_after && ends_phase(g, op))
            break;
    }
    return grew;
}

/* An op that depends on no stored computation is left out. Each slice computes it again, as does any other reader. */
static bool is_worth_adding(const grower *g, const frit_node *op, const frit_node *value) {
    if (!g->facts->of[op->id].is_anchored || (g->growth.stays_near && !is_large(g, value)))
        return false;
    return op->op != FRIT_OP_BROADCAST || frit_is_reshape(op) || g->facts->of[op->id].is_stored ||
           !frit_mark_of(g->subgraph, frit_producer_of(op->operands[0]))->is_member;
}

/* Returns a member that reads one of the op's results, and notes whether anything before the subgraph does. */
static const frit_node *find_reader(const grower *g, const frit_node *op, const frit_node **value, bool *is_blocked) {
    const frit_node *member = NULL;
    for (int i = 0; i < frit_result_count(op); i++) {
        const frit_node *result = g->facts->of[op->id].values[i];
        for (int r = 0; result && r < g->facts->of[result->id].readers.count; r++) {
            const frit_node *reader = g->facts->of[result->id].readers.at[r];
            *is_blocked |= frit_mark_of(g->subgraph, reader)->is_before;
            if (frit_is_member(g->subgraph, reader)) {
                member = reader;
                *value = result;
            }
        }
    }
    return member;
}

static bool sweep_down(const grower *g) {
    bool grew = false, effects_are_before = false;
    for (int id = g->subgraph->last; id >= g->subgraph->base; id--) {
        const frit_node *op = g->facts->function->nodes[id], *value = NULL;
        if (op->op == FRIT_OP_RESULT || mark_of(g, op)->is_member)
            continue;
        bool is_blocked = effects_are_before && frit_has_effects(op);
        const frit_node *reader = find_reader(g, op, &value, &is_blocked);
        if (reader && !is_blocked && is_worth_adding(g, op, value)) {
            int k = 0;
            while (reader->operands[k] != value)
                k++;
            if (try_to_add(g, op, value, frit_port_of(value),
                           dimensions_at(g, reader, k, mark_of(g, reader)->factors))) {
                grew = true;
                continue;
            }
        }
        mark_of(g, op)->is_before = reader || is_blocked;
        effects_are_before |= mark_of(g, op)->is_before && frit_has_effects(op);
        if (id < g->subgraph->first && mark_of(g, op)->is_before && !reader && ends_phase(g, op))
            break;
    }
    return grew;
}

/* Whether the value is read from outside the subgraph or, if `outside` is false, by a member. A repeated member counts
 * as both. */
static bool is_read(const grower *g, const frit_node *value, bool outside) {
    const frit_node_facts *facts = &g->facts->of[value->id];
    for (int r = 0; r < facts->readers.count; r++) {
        const frit_mark *reader = frit_mark_of(g->subgraph, facts->readers.at[r]);
        if (outside ? !reader->is_member || reader->is_repeated : reader->is_member)
            return true;
    }
    return outside && facts->is_result;
}

/* Decides what happens to each value that is read outside. The loop stores it if it was stored anyway, or is smaller
 * than its operand; otherwise it is computed again outside. A member that only the outside needs is removed, since it
 * might stretch the subgraph's range of ids. */
static void find_outputs(const grower *g) {
    frit_subgraph *subgraph = g->subgraph;
    for (int id = subgraph->last; id >= subgraph->first; id--) {
        const frit_node *op = g->facts->function->nodes[id];
        frit_mark *mark = mark_of(g, op);
        bool serves_loop = false;
        for (int i = 0; mark->is_member && i < frit_result_count(op); i++) {
            const frit_node *value = g->facts->of[id].values[i];
            if (!value)
                continue;
            bool shrinks =
                op->operand_count && frit_type_elements(value->type) < frit_type_elements(op->operands[0]->type);
            if (is_read(g, value, true))
                *(g->facts->of[id].is_stored || mark->is_summed || shrinks ? &mark_of(g, value)->is_output
                                                                           : &mark->is_repeated) = true;
            serves_loop |= mark_of(g, value)->is_output || is_read(g, value, false);
        }
        if (mark->is_member && !serves_loop)
            *mark = (frit_mark){.is_after = true};
        subgraph->last -= id == subgraph->last && !mark->is_member;
    }
}

bool frit_grow_subgraph(frit_arena *arena, const frit_facts *facts, frit_growth growth, frit_subgraph *out) {
    const frit_node *op = frit_producer_of(growth.seed);
    *out = (frit_subgraph){facts,
                           op->id,
                           op->id,
                           growth.base,
                           growth.end,
                           FRIT_ARRAY(arena, frit_mark, growth.end - growth.base),
                           .cut_count = growth.dimensions.count};
    grower g = {out, facts, growth};
    frit_per_cut dimensions;
    for (int c = 0; c < FRIT_MAX_CUTS; c++)
        dimensions.at[c] = c < out->cut_count ? (int)growth.dimensions.at[c] : FRIT_LACKS_FACTOR;
    if (!try_to_add(&g, op, growth.seed, frit_port_of(growth.seed), dimensions))
        return false;
    sweep_up(&g, true);
    for (int sweeps = 0; sweep_down(&g) && sweep_up(&g, ++sweeps < MAX_SWEEPS);)
        continue;
    find_outputs(&g);
    return out->last >= out->first;
}

void frit_keep_subgraph(frit_arena *arena, frit_subgraph *subgraph) {
    int end = subgraph->end;
    while (end > subgraph->last + 1 && !subgraph->marks[end - 1 - subgraph->base].is_output)
        end--;
    subgraph->marks =
        FRIT_COPY(arena, frit_mark, subgraph->marks + subgraph->first - subgraph->base, end - subgraph->first);
    subgraph->base = subgraph->first;
    subgraph->end = end;
}
