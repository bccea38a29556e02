/* Prunes what passes into loops and cases. Constants move into the regions that read them, equal carries become one,
 * and other induction variables are computed from the counter:
 *
 *     j = 1; p = 2
 *     for i: x[j] = y[j] ** p; j += 1      ->      for i: x[i + 1] = y[i + 1] ** 2
 *
 * It works from the outside in, so that a constant reaches any depth. */
#include "passes/counted_loops.h"
#include "passes/loops/loops.h"
#include "passes/rewrite.h"
#include "passes/simplify.h"
#include "passes/sweep.h"

/* The operand that is the first parameter of the regions. */
static int first_passed(const frit_node *node) {
    return node->op == FRIT_OP_CASE;
}

/* What stands for one parameter of the old regions. */
typedef struct source {
    enum { KEPT, CONSTANT, COPY, INDUCTION } kind;
    int place;      /* Among the new parameters: its own, its original's, or the counter's. */
    uint64_t step;  /* An induction variable is the counter times this, */
    uint64_t first; /* plus this. */
} source;

/* A loop or a case that is being rebuilt. */
typedef struct rebuilding {
    frit_arena *scratch;
    const frit_node *old;
    const frit_node *const *passed; /* For each old parameter, its value outside. */
    source *sources;
    int count;
    frit_node_list operands;
} rebuilding;

static bool only_computes_with(const frit_function *region, int parameter) {
    for (int i = region->parameter_count; i < region->node_count; i++)
        for (int k = 0; k < region->nodes[i]->operand_count; k++)
            if (region->nodes[i]->operands[k] == region->nodes[parameter] &&
                !frit_has_trait(region->nodes[i], FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW))
                return false;
    return true;
}

/* A large splat or iota moves in only where it will not have to be stored. */
static bool may_move_in(const rebuilding *r, int k) {
    const frit_node *value = r->passed[k];
    if (value->op == FRIT_OP_CONSTANT)
        return frit_type_elements(value->type) <= FRIT_MAX_FOLDED_ELEMENTS;
    bool is_free = value->op == FRIT_OP_IOTA || frit_splat_of(value);
    for (int i = 0; is_free && i < r->old->region_count; i++)
        is_free = only_computes_with(r->old->regions[i], k);
    return is_free;
}

static bool are_equal_splats(const frit_node *a, const frit_node *b) {
    const void *x = frit_splat_of(a), *y = frit_splat_of(b);
    return x && y && memcmp(x, y, (size_t)frit_dtypes[a->type.dtype].bytes) == 0;
}

static bool stays_as_passed(const rebuilding *r, int k) {
    return r->old->op == FRIT_OP_CASE || frit_is_invariant(r->old, k) ||
           are_equal_splats(r->passed[k], r->old->regions[1]->results[k]);
}

static bool is_copy_of(const rebuilding *r, int k, int original) {
    if (r->passed[k] != r->passed[original] || r->sources[original].kind != KEPT)
        return false;
    return (stays_as_passed(r, k) && stays_as_passed(r, original)) ||
           r->old->regions[1]->results[k] == r->old->regions[1]->results[original];
}

static bool find_induction(const rebuilding *r, const frit_counted_loop *counting, int k, source *out) {
    if (!counting->trips || k == counting->counter)
        return false;
    const frit_node *start = r->passed[k], *next = r->old->regions[1]->results[k];
    bool is_index = !start->type.shape.count && (start->type.dtype == FRIT_I32 || start->type.dtype == FRIT_I64);
    int64_t first, step;
    if (!is_index || next->op != FRIT_OP_ADD || next->operands[0] != r->old->regions[1]->nodes[k] ||
        !frit_constant_index(start, &first) || !frit_constant_index(next->operands[1], &step))
        return false;
    *out = (source){INDUCTION, .step = (uint64_t)step, (uint64_t)first - (uint64_t)step * (uint64_t)counting->first};
    return true;
}

/* The new starts may be constants where the old ones were not. */
static frit_counted_loop count_trips(const rebuilding *r) {
    if (r->old->op != FRIT_OP_WHILE)
        return (frit_counted_loop){0};
    frit_node *loop = FRIT_COPY(r->scratch, frit_node, r->old, 1);
    loop->operands = r->passed;
    return frit_count_trips(r->scratch, loop);
}

static void find_sources(rebuilding *r) {
    frit_counted_loop counting = count_trips(r);
    for (int k = 0; k < r->count; k++) {
        source *s = &r->sources[k];
        if (find_induction(r, &counting, k, s))
            continue;
        s->kind = stays_as_passed(r, k) && may_move_in(r, k) ? CONSTANT : KEPT;
        s->place = r->operands.count - first_passed(r->old);
        for (int original = 0; s->kind == KEPT && original < k; original++)
            if (is_copy_of(r, k, original))
                *s = (source){COPY, .place = r->sources[original].place};
        if (s->kind == KEPT)
            FRIT_PUSH(r->scratch, r->operands, r->passed[k]);
    }
    for (int k = 0; k < r->count; k++)
        if (r->sources[k].kind == INDUCTION)
            r->sources[k].place = r->sources[counting.counter].place;
}

static const frit_node *copy_constant(frit_builder *b, const frit_node *value) {
    const frit_node *operand = value->operand_count ? copy_constant(b, value->operands[0]) : NULL;
    return frit_build_like(b, value, &operand);
}

/* The value of an old parameter, from those of the new ones. */
static const frit_node *recover(frit_builder *b, const rebuilding *r, int k, const frit_node *const *kept) {
    source s = r->sources[k];
    if (s.kind != INDUCTION)
        return s.kind == CONSTANT ? copy_constant(b, r->passed[k]) : kept[s.place];
    frit_type type = r->passed[k]->type;
    const frit_node *counter = frit_build_convert(b, kept[s.place], type.dtype);
    return frit_build_binary(b, FRIT_OP_ADD,
                             frit_build_binary(b, FRIT_OP_MULTIPLY, counter, frit_build_bits(b, type, s.step)),
                             frit_build_bits(b, type, s.first));
}

static const frit_function *rebuild_region(const frit_builder *outer, const rebuilding *r, int region) {
    const frit_function *old = r->old->regions[region];
    frit_builder b = frit_builder_nested(outer);
    const frit_node **kept = FRIT_ARRAY(r->scratch, const frit_node *, r->count);
    const frit_node **arguments = FRIT_ARRAY(r->scratch, const frit_node *, r->count);
    const frit_node **results = FRIT_ARRAY(r->scratch, const frit_node *, old->result_count);
    for (int k = 0; k < r->count; k++)
        if (r->sources[k].kind == KEPT)
            kept[r->sources[k].place] = frit_build_parameter(&b, old->nodes[k]->type);
    for (int k = 0; k < r->count; k++)
        arguments[k] = recover(&b, r, k, kept);
    frit_build_inline(&b, old, arguments, results);
    int count = 0;
    for (int i = 0; i < old->result_count; i++)
        if (r->old->op == FRIT_OP_CASE || region == 0 || r->sources[i].kind == KEPT)
            results[count++] = results[i];
    return frit_builder_end(&b, old->name, results, count);
}

static rebuilding plan_pruning(frit_arena *scratch, const frit_node *node, const frit_node *const *operands) {
    int count = node->operand_count - first_passed(node);
    rebuilding r = {scratch, node, operands + first_passed(node), FRIT_ARRAY(scratch, source, count), count, {0}};
    if (node->op == FRIT_OP_CASE)
        FRIT_PUSH(scratch, r.operands, operands[0]);
    find_sources(&r);
    return r;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    bool is_control = node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
    return is_control && plan_pruning(s->scratch, node, node->operands).operands.count < node->operand_count ? node
                                                                                                             : NULL;
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    (void)matched;
    rebuilding r = plan_pruning(s->scratch, node, frit_copied_operands(s, node));
    const frit_function **regions = FRIT_ARRAY(s->scratch, const frit_function *, node->region_count);
    for (int i = 0; i < node->region_count; i++)
        regions[i] = rebuild_region(s->b, &r, i);
    const frit_node **kept = FRIT_ARRAY(s->scratch, const frit_node *, node->result_count);
    const frit_node **results = s->results[node->id] = FRIT_ARRAY(s->scratch, const frit_node *, node->result_count);
    frit_build_results(s->b,
                       (frit_node){.op = node->op,
                                   .operands = r.operands.at,
                                   .operand_count = r.operands.count,
                                   .regions = regions,
                                   .region_count = node->region_count},
                       kept);
    for (int i = 0; i < node->result_count; i++)
        results[i] = node->op == FRIT_OP_CASE     ? kept[i]
                     : frit_is_invariant(node, i) ? r.passed[i]
                                                  : recover(s->b, &r, i, kept);
}

static const frit_function *sweep_controls(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}

const frit_function *frit_prune_carries(frit_arena *arena, const frit_function *function) {
    return frit_run_sweeps(arena, function, &(frit_sweepers){.outside_in = sweep_controls});
}
