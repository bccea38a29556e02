/* Follows the product of queries and keys forward, through the *members*: the elementwise ops, views and sums that
 * depend on it. Each dot that reads a member must be one of attention's results. Any other reader would need the scores
 * to be stored after all, and then there is no match. */
#include "passes/attention/algebra.h"

#include <math.h>

enum { MOST_MEMBERS = 256, OUTER = (1 << FRIT_ATTENTION_AXES) - (1 << FRIT_AXIS_OUTER) };

typedef struct member {
    frit_labelled value;
    bool is_labelled; /* It has an element for each score. */
    bool is_needed;   /* By something that the op does not replace. */
} member;

typedef struct walk {
    frit_attention_match *m;
    const frit_readers *readers;
    frit_algebra algebra;
    member members[MOST_MEMBERS]; /* In the order of the function. */
    int count;
    const frit_node *dots[FRIT_ATTENTION_ROLES]; /* Those that became exits. */
} walk;

#define EACH_READER(w, reader, node)                                                             \
    for (const frit_node *const *(reader) = (w)->readers->at + (w)->readers->starts[(node)->id]; \
         (reader) < (w)->readers->at + (w)->readers->starts[(node)->id + 1]; (reader)++)

static member *find_member(walk *w, const frit_node *node) {
    for (member *at = w->members + w->count; at-- > w->members && at->value.node->id >= node->id;)
        if (at->value.node == node)
            return at;
    return NULL;
}

static bool is_replaced(const walk *w, const frit_node *node) {
    for (int role = FRIT_ATTENTION_OUTPUT; role <= FRIT_ATTENTION_BIAS_GRADIENT; role++)
        if (node == w->dots[role] || (w->m->exits[role].count && node == w->m->exits[role].aliases[0].node))
            return true;
    return false;
}

static const frit_node *sole_reader(const walk *w, const frit_node *node) {
    const int *start = &w->readers->starts[node->id];
    return start[1] == start[0] + 1 ? w->readers->at[start[0]] : NULL;
}

/* The op writes its result in the layout and the type in which the program goes on to use it. */
static void follow_aliases(walk *w, frit_attention_exit *exit, frit_labelled value) {
    for (exit->count = 0; exit->count < FRIT_MOST_ALIASES;) {
        exit->aliases[exit->count++] = value;
        const frit_node *reader = sole_reader(w, value.node);
        if (!reader)
            return;
        bool narrows = reader->op == FRIT_OP_CONVERT && value.node->type.dtype == FRIT_F32 &&
                       frit_is_attention_dtype(reader->type.dtype);
        if ((frit_has_trait(reader, FRIT_TRAIT_ELEMENTWISE) && !narrows) ||
            !frit_label_reader(&w->m->sizes, reader, value.axes, &value.axes))
            return;
        value.node = reader;
    }
}

/* A dot of a member with another array, which has one more axis. */
typedef struct weighted_sum {
    frit_labelled weights, other, result;
    unsigned summed;
} weighted_sum;

static bool label_sum(walk *w, const frit_node *dot, int side, int axis, weighted_sum *sum) {
    const frit_dot_attrs *attrs = dot->attrs.dot;
    const frit_ints batching[] = {attrs->lhs_batching_dimensions, attrs->rhs_batching_dimensions};
    const frit_ints contracting[] = {attrs->lhs_contracting_dimensions, attrs->rhs_contracting_dimensions};
    frit_ints shape = dot->operands[!side]->type.shape, own = dot->operands[side]->type.shape;
    frit_axis_sizes *sizes = &w->m->sizes;
    frit_grouped_axes grouped;
    if (!frit_group_axes(sizes, sum->weights.axes, own, &grouped))
        return false;
    frit_labelled other = {.node = dot->operands[!side]};
    int64_t size = 0;
    for (int d = 0; d < shape.count; d++) {
        int batch = frit_ints_find(batching[!side], d), summed = frit_ints_find(contracting[!side], d);
        if (batch >= 0 || summed >= 0) {
            frit_append_group(&other.axes, &grouped,
                              batch >= 0 ? batching[side].at[batch] : contracting[side].at[summed]);
        } else if (shape.at[d] != 1) {
            if (size)
                return false;
            size = shape.at[d];
            other.axes.at[other.axes.count++] = (int8_t)axis;
        }
    }
    if (!size || (sizes->of[axis] && sizes->of[axis] != size))
        return false;
    sizes->of[axis] = size;
    sum->other = frit_origin_of(sizes, other);
    sum->result = (frit_labelled){.node = dot};
    frit_axis_order *axes = &sum->result.axes;
    frit_dims free = frit_dims_other(own.count, batching[side], contracting[side]);
    for (int i = 0; i < batching[side].count; i++)
        frit_append_group(axes, &grouped, batching[side].at[i]);
    if (side == 1)
        axes->at[axes->count++] = (int8_t)axis;
    for (int i = 0; i < free.count; i++)
        frit_append_group(axes, &grouped, free.at[i]);
    if (side == 0)
        axes->at[axes->count++] = (int8_t)axis;
    sum->summed = frit_axis_set(sum->weights.axes) & ~frit_axis_set(*axes);
    return frit_is_attention_dtype(sum->other.node->type.dtype) && frit_is_attention_dtype(dot->type.dtype);
}

/* Some programs divide by the softmax's sum only after the product with the values. */
static bool find_division(walk *w, frit_labelled *result, double *factor) {
    frit_attention_exit before;
    follow_aliases(w, &before, *result);
    frit_labelled last = before.aliases[before.count - 1];
    const frit_node *divide = sole_reader(w, last.node);
    double of_sum;
    if (!divide || divide->op != FRIT_OP_DIVIDE ||
        !frit_follows_formula(&w->algebra, (frit_labelled){divide->operands[1], last.axes}, FRIT_IS_SUM, &of_sum))
        return false;
    *result = (frit_labelled){divide, last.axes};
    *factor /= of_sum;
    return true;
}

static frit_attention_role role_of(walk *w, weighted_sum *sum, int axis, double *factor) {
    frit_attention_match *m = w->m;
    bool sums_keys = sum->summed == 1U << FRIT_AXIS_KEY;
    if (!sums_keys && (sum->summed & ~(unsigned)OUTER))
        return FRIT_ATTENTION_ROLES;
    if (axis == FRIT_AXIS_DEPTH) {
        if (frit_same_labelled(sum->other, sums_keys ? m->keys : m->queries) &&
            frit_follows_formula(&w->algebra, sum->weights, FRIT_IS_PRODUCT_GRADIENT, factor))
            return sums_keys ? FRIT_ATTENTION_QUERY_GRADIENT : FRIT_ATTENTION_KEY_GRADIENT;
        return FRIT_ATTENTION_ROLES;
    }
    if (sums_keys == frit_has_axis(sum->other, FRIT_AXIS_KEY) &&
        (frit_follows_formula(&w->algebra, sum->weights, FRIT_IS_WEIGHTS, factor) ||
         (sums_keys && frit_follows_formula(&w->algebra, sum->weights, FRIT_IS_EXPONENTIALS, factor) &&
          find_division(w, &sum->result, factor))) &&
        frit_claim_origin(sums_keys ? &m->values : &m->cotangent, sum->other))
        return sums_keys ? FRIT_ATTENTION_OUTPUT : FRIT_ATTENTION_VALUE_GRADIENT;
    return FRIT_ATTENTION_ROLES;
}

static void try_dot(walk *w, const frit_node *dot) {
    frit_attention_match *m = w->m;
    int side = find_member(w, dot->operands[1]) != NULL;
    const member *weights = find_member(w, dot->operands[side]);
    for (int axis = FRIT_AXIS_DEPTH; weights->is_labelled && axis <= FRIT_AXIS_WIDTH; axis++) {
        weighted_sum sum = {.weights = weights->value};
        double factor = 1;
        frit_attention_role role =
            label_sum(w, dot, side, axis, &sum) ? role_of(w, &sum, axis, &factor) : FRIT_ATTENTION_ROLES;
        if (role == FRIT_ATTENTION_ROLES || w->dots[role])
            continue;
        w->dots[role] = dot;
        m->exits[role].factor = factor;
        follow_aliases(w, &m->exits[role], sum.result);
        frit_dtype dtype = frit_origin_of(&m->sizes, sum.weights).node->type.dtype;
        frit_dtype *known = &m->weight_dtypes[role != FRIT_ATTENTION_OUTPUT];
        *known = *known == FRIT_DTYPE_COUNT || *known == dtype ? dtype : FRIT_F32;
        return;
    }
}

static bool may_be_member(const frit_node *node) {
    frit_op op = node->op;
    return frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) || op == FRIT_OP_RESHAPE || op == FRIT_OP_TRANSPOSE ||
           op == FRIT_OP_BROADCAST || op == FRIT_OP_REDUCE || op == FRIT_OP_RESULT;
}

static void add_member(walk *w, const frit_node *node) {
    member added = {.value.node = node};
    for (int k = 0; !added.is_labelled && k < node->operand_count; k++) {
        const member *operand = find_member(w, node->operands[k]);
        added.is_labelled = operand && operand->is_labelled &&
                            frit_label_reader(&w->m->sizes, node, operand->value.axes, &added.value.axes);
    }
    w->members[w->count++] = added;
}

/* The first reader of a member that comes after this node. */
static const frit_node *next_reader(const walk *w, const frit_node *after) {
    const frit_node *next = NULL;
    for (const member *at = w->members; at < w->members + w->count; at++)
        EACH_READER (w, reader, at->value.node)
            if (*reader && (*reader)->id > after->id && (!next || (*reader)->id < next->id))
                next = *reader;
    return next;
}

static void need(walk *w, frit_labelled value) {
    member *needed = value.node ? find_member(w, value.node) : NULL;
    if (needed)
        needed->is_needed = true;
}

static bool has_bias(const frit_attention_match *m) {
    bool found = false;
    for (int i = 0; i < m->step_count; i++)
        found |= m->steps[i].op == FRIT_OP_ADD || m->steps[i].op == FRIT_OP_SUBTRACT;
    return found;
}

/* Of the members, only a bias's gradient may stay. */
static bool is_product_needed(walk *w) {
    frit_attention_match *m = w->m;
    frit_attention_exit *of_bias = &m->exits[FRIT_ATTENTION_BIAS_GRADIENT];
    for (member *at = w->members + w->count; at-- > w->members;) {
        const frit_node *node = at->value.node;
        EACH_READER (w, reader, node)
            at->is_needed |= !*reader || (!find_member(w, *reader) && !is_replaced(w, *reader));
        if (!at->is_needed)
            continue;
        if (at->is_labelled && !of_bias->count && has_bias(m) &&
            frit_follows_formula(&w->algebra, at->value, FRIT_IS_SCORE_GRADIENT, &of_bias->factor)) {
            of_bias->aliases[of_bias->count++] = at->value;
            continue;
        }
        for (int k = 0; k < node->operand_count; k++)
            need(w, (frit_labelled){.node = node->operands[k]});
    }
    return w->members[0].is_needed;
}

/* Returns the id of the last node that the ops read, having marked any member among those as needed. */
static int need_operands(walk *w, bool of_gradient) {
    const frit_attention_match *m = w->m;
    const frit_labelled origins[] = {m->queries, m->keys, m->values, m->kept[0], m->kept[1], m->cotangent};
    int last = m->scores.node->id;
    for (size_t i = 0; i < FRIT_COUNT(origins) - !of_gradient; i++) {
        need(w, origins[i]);
        last = origins[i].node ? (int)frit_max(last, origins[i].node->id) : last;
    }
    for (int i = 0; i < m->step_count; i++) {
        need(w, m->steps[i].operand);
        need(w, m->steps[i].fill);
    }
    return last;
}

static unsigned outer_axes(frit_labelled value) {
    return value.node ? frit_axis_set(value.axes) & OUTER : 0;
}

unsigned frit_head_axes(const frit_attention_match *m) {
    return outer_axes(m->keys) | outer_axes(m->values) | outer_axes(m->exits[FRIT_ATTENTION_KEY_GRADIENT].aliases[0]) |
           outer_axes(m->exits[FRIT_ATTENTION_VALUE_GRADIENT].aliases[0]);
}

/* Whether the arrays have the axes that the op asks of them. */
static bool has_right_axes(const frit_attention_match *m) {
    frit_labelled of_keys = m->exits[FRIT_ATTENTION_KEY_GRADIENT].aliases[0];
    frit_labelled of_values = m->exits[FRIT_ATTENTION_VALUE_GRADIENT].aliases[0];
    unsigned heads = frit_head_axes(m);
    return frit_has_axis(m->queries, FRIT_AXIS_DEPTH) && frit_has_axis(m->keys, FRIT_AXIS_DEPTH) &&
           frit_has_axis(m->keys, FRIT_AXIS_KEY) && frit_has_axis(m->values, FRIT_AXIS_KEY) &&
           frit_has_axis(m->values, FRIT_AXIS_WIDTH) &&
           (outer_axes(m->queries) | outer_axes(m->keys)) == outer_axes(m->scores) &&
           (!of_keys.node || outer_axes(of_keys) == heads) && (!of_values.node || outer_axes(of_values) == heads);
}

bool frit_match_exits(frit_arena *scratch, frit_attention_match *m, const frit_readers *readers) {
    walk *w = FRIT_NEW(scratch, walk);
    w->m = m;
    w->readers = readers;
    w->algebra = frit_begin_algebra(m);
    w->members[w->count++] = (member){m->product, .is_labelled = true};
    m->weight_dtypes[0] = m->weight_dtypes[1] = FRIT_DTYPE_COUNT;
    for (const frit_node *node = m->product.node; w->count < MOST_MEMBERS && (node = next_reader(w, node));) {
        if (node->op == FRIT_OP_DOT)
            try_dot(w, node);
        else if (may_be_member(node) && !is_replaced(w, node))
            add_member(w, node);
    }
    if (!m->values.node)
        return false;
    need_operands(w, true);
    if (is_product_needed(w))
        return false;
    for (int role = FRIT_ATTENTION_OUTPUT; role <= FRIT_ATTENTION_BIAS_GRADIENT; role++) {
        const frit_attention_exit *exit = &m->exits[role];
        if (exit->count && (exit->aliases[0].node->id <= need_operands(w, role != FRIT_ATTENTION_OUTPUT) ||
                            !isnormal((float)exit->factor)))
            return false;
    }
    /* The gradient reads the output, which must then not be rounded any more than its dot rounds it. */
    frit_attention_exit *output = &m->exits[FRIT_ATTENTION_OUTPUT];
    while (frit_has_gradient(m) && output->count &&
           output->aliases[output->count - 1].node->type.dtype != output->aliases[0].node->type.dtype)
        output->count--;
    return has_right_axes(m);
}
