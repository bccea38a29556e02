/* A select between two versions of one array is an update of it. vmap makes such selects of a cond or a while.
 *
 *     select(p, x with [i] = u, x)   ->   x with [i] = select(p[i], u, x[i])
 *
 * If something else reads the updated array, as attention reads a cache, the update is made as written, and is undone
 * afterwards where p is false:
 *
 *     y = x with [i] = u                  old = x[i]
 *     a = f(y)                       ->   y = x with [i] = u
 *     z = select(p, y, x)                 a = f(y)
 *                                         z = y with [i] = select(p[i], y[i], old)
 */
#include "passes/updates/parts.h"

enum { MAX_LINKS = 64 };

/* The values from one side of the select back to the array that both sides come from, without that array. */
typedef struct branch {
    const frit_node *links[MAX_LINKS];
    int count;
    bool is_shared; /* Something else reads one of its updates. */
} branch;

typedef struct sides {
    const frit_node *origin;
    branch at[2];
} sides;

static const frit_node *step_back(const frit_node *value) {
    return frit_is_reshape(value) || frit_update_of(value) ? frit_producer_of(value)->operands[0] : NULL;
}

/* Steps back from the later of the two sides until they meet. */
static bool find_sides(const frit_node *select, sides *f) {
    const frit_node *at[] = {select->operands[1], select->operands[2]};
    f->at[0].count = f->at[1].count = 0;
    while (at[0] != at[1]) {
        int side = at[1]->id > at[0]->id;
        branch *later = &f->at[side];
        if (later->count == MAX_LINKS || !step_back(at[side]))
            return false;
        later->links[later->count++] = at[side];
        at[side] = step_back(at[side]);
    }
    f->origin = at[0];
    return true;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    sides f;
    if (node->op != FRIT_OP_SELECT || frit_type_elements(node->type) < FRIT_MIN_UPDATED_ELEMENTS ||
        !find_sides(node, &f))
        return NULL;
    int64_t cost = 0;
    for (branch *side = f.at; side < f.at + 2; side++) {
        bool is_read = side->is_shared = false;
        for (int i = 0; i < side->count; i++) {
            const frit_node *update = frit_update_of(side->links[i]);
            is_read |= s->uses[side->links[i]->id] > 1;
            side->is_shared |= is_read && update;
            cost += update ? frit_cost_of_update(update) : 0;
        }
    }
    return cost <= frit_type_elements(node->type) ? FRIT_COPY(s->scratch, sides, &f, 1) : NULL;
}

/* The link's update, with its operands in the new function. False for a reshape. */
static bool copied_update(const frit_sweep *s, const frit_node *link, frit_node *copy) {
    const frit_node *update = frit_update_of(link);
    if (!update)
        return false;
    *copy = *update;
    copy->operands = frit_copied_operands(s, update);
    return true;
}

/* Writes to the update's place in `array`: `values` where the select takes this side, and elsewhere what `other` has.
 */
static const frit_node *write_chosen(frit_builder *b, const frit_node *update, const frit_node *array,
                                     const frit_node *condition, int side, const frit_node *values,
                                     const frit_node *other) {
    const frit_node *choices[2];
    choices[side] = values;
    choices[!side] = frit_read_updated(b, update, other);
    const frit_node *chosen = frit_build_select(b, frit_read_updated(b, update, condition), choices[0], choices[1]);
    return frit_write_updated(b, update, array, chosen);
}

/* Starts from the side's own value, and restores the origin where the select does not take that side. */
static const frit_node *undo(const frit_sweep *s, const sides *f, int side, const frit_node *condition) {
    const branch *taken = &f->at[side];
    const frit_node *array = s->copies[taken->links[0]->id];
    frit_node update;
    for (int i = 0; i < taken->count; i++)
        if (copied_update(s, taken->links[i], &update))
            array = write_chosen(s->b, &update, array, condition, side, frit_read_updated(s->b, &update, array),
                                 s->copies[f->origin->id]);
    return array;
}

/* Applies the side's updates to an array that equals the origin where the select takes that side, and only there. */
static const frit_node *apply(const frit_sweep *s, const branch *taken, int side, const frit_node *condition,
                              const frit_node *array) {
    frit_builder *b = s->b;
    frit_node update;
    for (int i = taken->count - 1; i >= 0; i--) {
        if (!copied_update(s, taken->links[i], &update))
            continue;
        const frit_node *before = array, *values = frit_updates_of(&update);
        if (!frit_overwrites(&update)) {
            array = frit_build_reshape(b, array, update.operands[0]->type.shape);
            array = frit_build_update_like(b, &update, FRIT_NODES(array, update.operands[1], values));
            values = frit_read_updated(b, &update, array);
        }
        array = write_chosen(b, &update, array, condition, side, values, before);
    }
    return array;
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    const sides *f = matched;
    const frit_node *condition = s->copies[node->operands[0]->id];
    int first = f->at[1].is_shared;
    const frit_node *array = f->at[first].is_shared
                                 ? undo(s, f, first, condition)
                                 : apply(s, &f->at[first], first, condition, s->copies[f->origin->id]);
    array = apply(s, &f->at[!first], !first, condition, array);
    frit_replace_node(s, node, frit_build_reshape(s->b, array, node->type.shape));
}

const frit_function *frit_sweep_selects(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}
