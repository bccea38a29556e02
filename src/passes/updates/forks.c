/* A *fork* is several versions of one array that exist at once, and that selects and sums join into one again. The
 * gradient of a select between an array and its update is one, and so is a vmap of a switch whose branches read what
 * they wrote.
 *
 *     a = select(p, x, 0);  b = select(p, 0, x)            old = x[is]
 *     a = a with [i] = f(a[j])                      ->     x[is] = select(p, old, 0);  x[i] = f(x[j])
 *     y = a + b                                            x[is] = x[is] + select(p, 0, old)
 *
 * Here `is` is the footprint (footprints.h), which is i and j. Each version is kept as its elements in the footprint
 * alone. To be updated, it is first written into the array, which takes care of places that coincide.
 *
 * Outside the footprint, the result must be the array as it was. If a truth table of the selects' conditions does not
 * show that, the program tests it, and makes a pass over the array when the test fails. */
#include "passes/updates/footprints.h"
#include "passes/updates/sparse_terms.h"

#include "ir/lookups.h"

enum {
    MAX_VERSIONS = 128,
    MAX_TABULATED_CONDITIONS = 6,
    MAX_SHORT_FOOTPRINT = 1024, /* A longer one has long windows, which are quicker to move whole. */
    COST_OF_MOVE = 128, /* Of reading or writing a footprint, beside its elements. In the units of frit_update_cost. */
    DENSE_PASSES = 4,   /* About how many a fork makes as it is written. */
};

typedef struct array_fork {
    const frit_node *origin, *end; /* The last is NULL until all versions have joined. */
    frit_node_list versions;       /* After the origin, with the end and with the sparse terms that are added in. */
    frit_node_list reads;          /* Of those before the end. */
    int open_uses;                 /* How many more versions are made directly from those so far. */
    bool escapes, splits, is_chosen, needs_test;
    int first_need; /* The first node that the new function cannot just copy. */

    /* In the new function. */
    const frit_node *numbers, *array, *resident;
    int64_t *starts;          /* For each read, in the footprint. */
    const frit_node **values; /* For the origin and then each version, in the footprint. */
} array_fork;

typedef struct value_facts {
    array_fork *fork;  /* That it is a version of, but not the end; or that it is a read of. */
    array_fork *ended; /* That it is the end of. */
    array_fork *begun; /* That it is the origin of. */
    int deriving_uses, reads;
    bool is_sparse;
} value_facts;

typedef struct finder {
    frit_sweep *s;
    value_facts *facts;
    bool *is_version; /* Of any fork. */
} finder;

static bool is_large(const frit_node *node) {
    return frit_type_elements(node->type) >= COST_OF_MOVE && frit_type_elements(node->type) <= INT32_MAX;
}

static bool is_join(const frit_node *node) {
    return node->op == FRIT_OP_SELECT || node->op == FRIT_OP_ADD;
}

static bool is_control(const frit_node *node) {
    return node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
}

/* The arrays that the node may be a version of. */
static int sources_of(const frit_sweep *s, const frit_node *node, const frit_node **sources) {
    if (!is_large(node) || (node->op == FRIT_OP_ADD && !frit_may_keep_negative_zeros(s, node->type.dtype)))
        return 0;
    if (!is_join(node))
        return (sources[0] = frit_previous_version(node)) != NULL;
    memcpy(sources, node->operands + node->operand_count - 2, 2 * sizeof(const frit_node *));
    return 2;
}

static int index_of(const array_fork *f, const frit_node *value) {
    int index = 0;
    while (index < f->versions.count && f->versions.at[index] != value)
        index++;
    return index < f->versions.count ? index + 1 : value == f->origin ? 0 : -1;
}

static void add_sparse_term(const finder *w, array_fork *f, const frit_node *term, int depth) {
    const frit_node *sources[2];
    f->escapes |= depth + f->versions.count >= MAX_VERSIONS;
    if (f->escapes || index_of(f, term) >= 0)
        return;
    for (int k = frit_is_zeros(term) ? 0 : sources_of(w->s, term, sources); k > 0; k--)
        add_sparse_term(w, f, sources[k - 1], depth + 1);
    FRIT_PUSH(w->s->scratch, f->versions, term);
}

/* The fork that a version made of this source is in. */
static array_fork *fork_after(const finder *w, const frit_node *source) {
    value_facts *facts = &w->facts[source->id];
    if (!facts->fork && !facts->begun) {
        facts->begun = FRIT_NEW(w->s->scratch, array_fork);
        *facts->begun = (array_fork){source, .open_uses = facts->deriving_uses};
    }
    return facts->fork ? facts->fork : facts->begun;
}

static void add_version(const finder *w, array_fork *f, const frit_node *node) {
    value_facts *facts = &w->facts[node->id];
    f->escapes |= f->versions.count >= MAX_VERSIONS;
    FRIT_PUSH(w->s->scratch, f->versions, node);
    if (!f->open_uses) {
        f->end = node;
        facts->ended = f;
        return;
    }
    facts->fork = f;
    f->open_uses += facts->deriving_uses;
    f->escapes |= w->s->uses[node->id] > facts->deriving_uses + facts->reads;
}

static void follow(const finder *w, const frit_node *node) {
    const frit_node *sources[2];
    int count = sources_of(w->s, node, sources);
    array_fork *forks[2] = {0};
    for (int k = 0; k < count; k++) {
        forks[k] = w->facts[sources[k]->id].is_sparse ? NULL : fork_after(w, sources[k]);
        if (forks[k])
            forks[k]->open_uses--;
    }
    array_fork *f = forks[0] ? forks[0] : forks[1];
    w->facts[node->id].is_sparse = frit_is_zeros(node) || (count && !f && !is_control(frit_producer_of(node)));
    if (!f || w->facts[node->id].is_sparse)
        return;
    if (forks[0] && forks[1] && forks[0] != forks[1]) {
        for (int k = 0; k < 2; k++)
            forks[k]->escapes |= sources[k] != forks[k]->origin;
        return;
    }
    for (int k = 0; k < count; k++)
        if (!forks[k]) {
            add_sparse_term(w, f, sources[k], 0);
            f->splits |= node->op == FRIT_OP_SELECT;
        }
    add_version(w, f, node);
}

static void find_forks(const finder *w) {
    const frit_function *function = w->s->function;
    const frit_node *sources[2];
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int k = sources_of(w->s, node, sources); k > 0; k--)
            w->facts[sources[k - 1]->id].deriving_uses++;
        if (frit_reads_part(node))
            w->facts[node->operands[0]->id].reads++;
    }
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        array_fork *read = frit_reads_part(node) ? w->facts[node->operands[0]->id].fork : NULL;
        if (read)
            FRIT_PUSH(w->s->scratch, read->reads, node);
        follow(w, node);
        w->is_version[i] = w->facts[i].fork || w->facts[i].ended;
    }
}

/* Lists the footprint. `known` has the nodes before the fork's first need. */
static bool find_footprint(const finder *w, array_fork *f, frit_footprint *footprint, const frit_node **known) {
    frit_compute_ahead(footprint, w->s->function, f->first_need, w->is_version, known);
    f->starts = FRIT_ARRAY(w->s->scratch, int64_t, f->reads.count);
    for (int i = 0; i < f->reads.count; i++)
        if ((f->starts[i] = frit_add_place(footprint, f->reads.at[i], known)) < 0)
            return false;
    for (int i = 0; i < f->versions.count; i++) {
        const frit_node *version = f->versions.at[i], *op = frit_producer_of(version);
        if (is_control(op) ? !frit_add_places_within(footprint, op, (int)version->attrs.position->index, known)
                           : frit_update_of(version) && frit_add_place(footprint, op, known) < 0)
            return false;
    }
    return true;
}

/* The elements of the footprint, found with stand-ins for the nodes before it; -1 if it cannot be listed. */
static int64_t measure_footprint(const finder *w, array_fork *f) {
    frit_arena *arena = frit_arena_child(w->s->scratch);
    frit_builder b = frit_builder_begin(arena);
    frit_footprint footprint = {.b = &b, .scratch = arena};
    const frit_node **known = FRIT_ARRAY(arena, const frit_node *, w->s->function->node_count);
    for (int i = 0; i < f->first_need; i++) {
        const frit_node *node = w->s->function->nodes[i];
        if (node->op == FRIT_OP_CONSTANT)
            known[i] = frit_build_like(&b, node, NULL);
        else if (!frit_has_trait(node, FRIT_TRAIT_MANY))
            known[i] = frit_build_parameter(&b, node->type);
    }
    int64_t elements = find_footprint(w, f, &footprint, known) ? footprint.elements : -1;
    frit_arena_end(arena);
    return elements;
}

static const frit_node *under_broadcast(const frit_node *node) {
    return node->op == FRIT_OP_BROADCAST ? node->operands[0] : node;
}

/* For each outcome of the conditions, a bit. Outside the footprint, a version is then the origin, or zero, or neither.
 */
typedef struct outcomes {
    uint64_t origin, zero;
} outcomes;

/* Whether the end is the origin outside the footprint, whatever the conditions are. */
static bool always_rejoins(const frit_sweep *s, const array_fork *f) {
    outcomes *table = FRIT_ARRAY(s->scratch, outcomes, f->versions.count + 1);
    const frit_node *conditions[MAX_TABULATED_CONDITIONS], *sources[2];
    int condition_count = 0;
    table[0].origin = UINT64_MAX;
    for (int i = 0; i < f->versions.count; i++) {
        const frit_node *node = f->versions.at[i];
        int count = frit_is_zeros(node) ? 0 : sources_of(s, node, sources);
        outcomes x = count ? table[index_of(f, sources[0])] : (outcomes){0, UINT64_MAX};
        outcomes y = count == 2 ? table[index_of(f, sources[1])] : x;
        table[i + 1] =
            node->op == FRIT_OP_ADD ? (outcomes){(x.origin & y.zero) | (x.zero & y.origin), x.zero & y.zero} : x;
        if (node->op != FRIT_OP_SELECT || (x.origin == y.origin && x.zero == y.zero))
            continue;
        int number = 0;
        while (number < condition_count && conditions[number] != node->operands[0])
            number++;
        if (number == MAX_TABULATED_CONDITIONS)
            return false;
        conditions[number] = node->operands[0];
        condition_count += number == condition_count;
        uint64_t holds = UINT64_MAX / ((UINT64_C(1) << (1 << number)) + 1);
        table[i + 1] = (outcomes){(holds & x.origin) | (~holds & y.origin), (holds & x.zero) | (~holds & y.zero)};
    }
    return table[f->versions.count].origin == UINT64_MAX;
}

/* One of the conditions, if the rest are scalars or are broadcast as it is, from as few elements. Otherwise NULL. */
static const frit_node *model_condition(const array_fork *f) {
    const frit_node *model = NULL;
    for (int i = 0; i < f->versions.count; i++) {
        const frit_node *condition = f->versions.at[i]->op == FRIT_OP_SELECT ? f->versions.at[i]->operands[0] : NULL;
        if (!condition)
            continue;
        frit_type source = under_broadcast(condition)->type;
        if (frit_update_cost(frit_type_elements(source), 1) > frit_type_elements(condition->type))
            return NULL;
        if (!model || !model->operands[0]->type.shape.count)
            model = condition;
        if (source.shape.count &&
            !(frit_same_operation(model, condition) && frit_type_equal(model->operands[0]->type, source)))
            return NULL;
    }
    return model;
}

/* How often a version has to be written into the array. Writes whether a loop or a case takes two. */
static int count_switches(const array_fork *f, bool *shares_control) {
    int switches = 0;
    const frit_node *resident = f->origin;
    for (int i = 0; i < f->versions.count; i++) {
        const frit_node *version = f->versions.at[i], *op = frit_producer_of(version);
        if (!is_control(op) && !frit_update_of(version))
            continue;
        switches += frit_under_reshapes(frit_previous_version(version)) != frit_under_reshapes(resident);
        resident = version;
        for (int j = 0; j < i; j++)
            *shares_control |= frit_producer_of(f->versions.at[j]) == op;
    }
    return switches + (frit_under_reshapes(f->end) != frit_under_reshapes(resident));
}

/* selects.c doubles the updates for each select that they pass through. But only its chains can move into a stack. */
static bool has_nested_selects(const array_fork *f) {
    if (frit_is_window_slice(frit_under_reshapes(f->origin)))
        return false;
    int selects = 0;
    for (int i = 0; i < f->versions.count; i++)
        selects += f->versions.at[i]->op == FRIT_OP_SELECT;
    return selects > 1;
}

/* `x + 0` is how programs turn -0 into +0, all over the array. */
static bool adds_plain_zeros(const array_fork *f) {
    for (int i = 0; i < f->versions.count; i++) {
        const frit_node *version = f->versions.at[i];
        if (version->op == FRIT_OP_ADD && (frit_is_zeros(version->operands[0]) || frit_is_zeros(version->operands[1])))
            return true;
    }
    return false;
}

static bool is_worth_it(const finder *w, array_fork *f, bool only_if_hard) {
    if (f->escapes || f->versions.count < 2 || (only_if_hard && !f->splits && !has_nested_selects(f)))
        return false;
    if (!f->splits && adds_plain_zeros(f))
        return false;
    bool shares_control = false;
    int switches = count_switches(f, &shares_control);
    if (!switches || shares_control)
        return false;
    f->needs_test = !always_rejoins(w->s, f);
    if (f->needs_test && (f->end->op != FRIT_OP_ADD || !model_condition(f)))
        return false;
    f->first_need = f->reads.count && f->reads.at[0]->id < f->end->id ? f->reads.at[0]->id : f->end->id;
    for (int i = 0; i < f->versions.count; i++)
        if (is_control(frit_producer_of(f->versions.at[i])))
            f->first_need = (int)frit_min(f->first_need, frit_producer_of(f->versions.at[i])->id);
    int64_t elements = measure_footprint(w, f);
    if (only_if_hard && !f->splits && elements > MAX_SHORT_FOOTPRINT)
        return false;
    return elements >= 0 && 2 * switches * (frit_update_cost(elements, 0) + COST_OF_MOVE) <=
                                DENSE_PASSES * frit_type_elements(f->end->type);
}

static const frit_node *flattened(frit_builder *b, const frit_node *x) {
    return frit_build_reshape(b, x, FRIT_INTS(frit_type_elements(x->type)));
}

static const frit_node *read_footprint(frit_builder *b, const array_fork *f, const frit_node *array) {
    return frit_build_take_along_last(b, flattened(b, array), f->numbers);
}

static void begin_fork(const finder *w, array_fork *f) {
    frit_sweep *s = w->s;
    frit_footprint footprint = {.b = s->b, .scratch = s->scratch};
    const frit_node **known = FRIT_ARRAY(s->scratch, const frit_node *, s->function->node_count);
    memcpy(known, s->copies, (size_t)f->first_need * sizeof(const frit_node *));
    bool is_listed = find_footprint(w, f, &footprint, known);
    FRIT_ASSERT(is_listed);
    f->array = s->copies[f->origin->id];
    f->resident = frit_under_reshapes(f->origin);
    f->numbers = footprint.elements ? frit_build_concatenate(s->b, footprint.parts.at, footprint.parts.count, 0) : NULL;
    f->values = FRIT_ARRAY(s->scratch, const frit_node *, f->versions.count + 1);
    f->values[0] = f->numbers ? read_footprint(s->b, f, f->array) : NULL;
}

static const frit_node *values_of(frit_sweep *s, array_fork *f, const frit_node *version);

static void write_footprint(frit_builder *b, array_fork *f, const frit_node *values) {
    const frit_function *region = frit_build_overwriter(b, values->type.dtype);
    frit_scatter_attrs attrs = {
        .inserted_window_dims = FRIT_INTS(0), .scatter_dims_to_operand_dims = FRIT_INTS(0), .index_vector_dim = 1};
    frit_node scatter = {.op = FRIT_OP_SCATTER,
                         FRIT_OPERANDS(flattened(b, f->array), f->numbers, values),
                         .regions = &region,
                         .region_count = 1,
                         .attrs.scatter = &attrs};
    f->array = frit_build_result(b, frit_build(b, scatter), 0);
}

/* The array, with this version in its footprint. */
static const frit_node *holding(frit_sweep *s, array_fork *f, const frit_node *version) {
    const frit_node *values = f->numbers ? values_of(s, f, version) : NULL;
    if (values && f->resident != frit_under_reshapes(version))
        write_footprint(s->b, f, values);
    f->resident = frit_under_reshapes(version);
    return frit_build_reshape(s->b, f->array, version->type.shape);
}

static void take_version(frit_sweep *s, array_fork *f, const frit_node *version, const frit_node *array) {
    f->array = array;
    f->resident = version;
    f->values[index_of(f, version)] = f->numbers ? read_footprint(s->b, f, array) : NULL;
}

/* Versions are made when they are first needed, so that the updates of one branch follow each other. */
static const frit_node *values_of(frit_sweep *s, array_fork *f, const frit_node *version) {
    const frit_node **values = &f->values[index_of(f, version)], *update = frit_update_of(version);
    if (*values)
        return *values;
    FRIT_ASSERT(f->values[0]); /* The origin's, which the fork began with. */
    if (frit_is_zeros(version))
        return *values = frit_build_splat(s->b, f->values[0]->type, frit_splat_of(version));
    if (frit_is_reshape(version))
        return *values = values_of(s, f, version->operands[0]);
    const frit_node **operands = frit_copied_operands(s, update ? update : version);
    if (update) {
        operands[0] = holding(s, f, update->operands[0]);
        take_version(s, f, version, frit_build_update_like(s->b, update, operands));
        return *values;
    }
    for (int k = 0; k < version->operand_count; k++)
        operands[k] = k + 2 < version->operand_count ? read_footprint(s->b, f, operands[k])
                                                     : values_of(s, f, version->operands[k]);
    return *values = frit_build_like(s->b, version, operands);
}

/* What the joins make of `origin` if nothing is updated. `conditions` has one for each select, in any shape with as
 * many elements. */
static const frit_node *join_again(const frit_sweep *s, frit_builder *b, const array_fork *f, const frit_node *origin,
                                   const frit_node *const *conditions) {
    const frit_node **made = FRIT_ARRAY(s->scratch, const frit_node *, f->versions.count + 1), *sources[2] = {0};
    made[0] = origin;
    for (int i = 0; i < f->versions.count; i++) {
        const frit_node *node = f->versions.at[i];
        int count = frit_is_zeros(node) ? 0 : sources_of(s, node, sources);
        const frit_node *x = count ? made[index_of(f, sources[0])] : frit_build_number(b, origin->type, 0);
        if (node->op == FRIT_OP_SELECT)
            x = frit_build_select(b, frit_build_reshape(b, *conditions++, origin->type.shape), x,
                                  made[index_of(f, sources[1])]);
        made[i + 1] = node->op == FRIT_OP_ADD ? frit_build_binary(b, FRIT_OP_ADD, x, made[index_of(f, sources[1])]) : x;
    }
    return made[f->versions.count];
}

/* Counts how often the origin is in the end, for each element of the conditions before they are broadcast. Unless that
 * is always once, it computes the end outside the footprint as the program did. */
static void test_rejoining(frit_sweep *s, array_fork *f) {
    frit_builder *b = s->b, dense = frit_builder_nested(b), kept = dense;
    frit_ints batch = model_condition(f)->operands[0]->type.shape;
    frit_node_list operands = {0}, small = {0}, large = {0};
    FRIT_PUSH(s->scratch, operands, NULL);
    FRIT_PUSH(s->scratch, operands, f->array);
    const frit_node *origin = frit_build_parameter(&dense, f->array->type),
                    *same = frit_build_parameter(&kept, f->array->type);
    for (int i = 0; i < f->versions.count; i++) {
        if (f->versions.at[i]->op != FRIT_OP_SELECT)
            continue;
        const frit_node *condition = f->versions.at[i]->operands[0], *source = s->copies[condition->operands[0]->id];
        const frit_node *inner = frit_build_parameter(&dense, source->type);
        frit_build_parameter(&kept, source->type);
        FRIT_PUSH(s->scratch, operands, source);
        FRIT_PUSH(s->scratch, small,
                  source->type.shape.count ? source : frit_build_broadcast(b, source, batch, FRIT_NO_INTS));
        FRIT_PUSH(s->scratch, large, frit_build_like(&dense, condition, &inner));
    }
    const frit_node *once = frit_build_number(b, (frit_type){FRIT_F32, batch}, 1);
    const frit_node *rejoins = frit_build_compare(b, FRIT_EQ, join_again(s, b, f, once, small.at), once);
    operands.at[0] =
        frit_build_convert(b, frit_build_reduce(b, FRIT_OP_AND, flattened(b, rejoins), FRIT_INTS(0)), FRIT_I32);
    const frit_node *joined = join_again(s, &dense, f, origin, large.at);
    const frit_function *branches[] = {frit_builder_end(&dense, (frit_str){0}, &joined, 1),
                                       frit_builder_end(&kept, (frit_str){0}, &same, 1)};
    frit_node test = {.op = FRIT_OP_CASE,
                      .operands = operands.at,
                      .operand_count = operands.count,
                      .regions = branches,
                      .region_count = 2};
    f->array = frit_build_result(b, frit_build(b, test), 0);
    f->resident = NULL;
}

static const frit_node *end_fork(frit_sweep *s, array_fork *f) {
    for (int i = 0; f->numbers && i < f->reads.count; i++)
        values_of(s, f, f->reads.at[i]->operands[0]);
    if (f->numbers)
        values_of(s, f, f->end);
    if (f->needs_test)
        test_rejoining(s, f);
    return holding(s, f, f->end);
}

static const frit_node *read_version(frit_sweep *s, array_fork *f, const frit_node *read) {
    int number = 0;
    while (f->reads.at[number] != read)
        number++;
    int64_t start = f->starts[number];
    const frit_node *values = values_of(s, f, read->operands[0]);
    return frit_build_reshape(
        s->b, frit_build_slice_along(s->b, values, 0, start, start + frit_type_elements(read->type)), read->type.shape);
}

static array_fork *chosen(array_fork *f) {
    return f && f->is_chosen ? f : NULL;
}

static array_fork *chosen_fork_of(const finder *w, const frit_node *version) {
    const value_facts *facts = &w->facts[version->id];
    return chosen(facts->fork ? facts->fork : facts->ended);
}

/* `results` are the versions that the loop or the case makes. */
static void copy_control(const finder *w, const frit_node *control, frit_node_list results) {
    frit_sweep *s = w->s;
    const frit_node **operands = frit_copied_operands(s, control);
    for (int i = 0; i < results.count; i++) {
        int k = frit_updated_operand(control, (int)results.at[i]->attrs.position->index);
        operands[k] = holding(s, chosen_fork_of(w, results.at[i]), control->operands[k]);
    }
    s->copies[control->id] = frit_build_like(s->b, control, operands);
    for (int i = 0; i < results.count; i++)
        take_version(s, chosen_fork_of(w, results.at[i]), results.at[i],
                     frit_build_like(s->b, results.at[i], &s->copies[control->id]));
}

typedef FRIT_VECTOR(array_fork *) fork_list;

/* The versions are also copied as they were, and are then dead. */
static const frit_function *rewrite(const finder *w, fork_list forks) {
    frit_sweep *s = w->s;
    const frit_function *function = s->function;
    frit_node_list *results = FRIT_ARRAY(s->scratch, frit_node_list, function->node_count);
    for (int i = 0; i < function->node_count; i++)
        if (is_control(frit_producer_of(function->nodes[i])) && chosen_fork_of(w, function->nodes[i]))
            FRIT_PUSH(s->scratch, results[frit_producer_of(function->nodes[i])->id], function->nodes[i]);
    frit_begin_sweep(s);
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        s->b->location = node->location;
        for (int k = 0; k < forks.count; k++)
            if (forks.at[k]->first_need == i)
                begin_fork(w, forks.at[k]);
        array_fork *read = frit_reads_part(node) ? chosen(w->facts[node->operands[0]->id].fork) : NULL;
        if (read)
            s->copies[i] = read_version(s, read, node);
        else if (results[i].count)
            copy_control(w, node, results[i]);
        else if (chosen(w->facts[i].ended))
            s->copies[i] = end_fork(s, w->facts[i].ended);
        else
            frit_copy_node(s, node);
    }
    return frit_end_sweep(s);
}

static bool has_places(const frit_function *function) {
    for (int i = function->parameter_count; i < function->node_count; i++)
        if (frit_has_trait(function->nodes[i], FRIT_TRAIT_UPDATES) || function->nodes[i]->op == FRIT_OP_SELECT)
            return true;
    return false;
}

static const frit_function *sweep_forks(frit_sweep *s, bool only_if_hard) {
    int count = s->function->node_count;
    if (!has_places(s->function))
        return s->function;
    finder w = {s, FRIT_ARRAY(s->scratch, value_facts, count), FRIT_ARRAY(s->scratch, bool, count)};
    find_forks(&w);
    fork_list forks = {0};
    for (int i = 0; i < count; i++) {
        array_fork *f = w.facts[i].ended;
        if (f && (f->is_chosen = is_worth_it(&w, f, only_if_hard)))
            FRIT_PUSH(s->scratch, forks, f);
    }
    return forks.count ? rewrite(&w, forks) : s->function;
}

const frit_function *frit_sweep_hard_forks(frit_sweep *s) {
    return sweep_forks(s, true);
}

const frit_function *frit_sweep_forks(frit_sweep *s) {
    return sweep_forks(s, false);
}
