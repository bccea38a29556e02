/* Drops the guards around an index whose range shows that it needs none. JAX wraps each index in case it is negative,
 * converts it, and writes through a scatter that drops what is out of bounds. Without those, a read and a write of one
 * place have the same start, and a trip does little more than the program says.
 *
 *     for i in 0..n:                                       for i in 0..n:
 *       j = i32(select(i < 0, i + n, i))            ->       x[i] = x[i] + u
 *       x = scatter_add(x, [j], u)
 */
#include "ir/indexing.h"
#include "passes/simplify.h"
#include "passes/updates/intervals.h"
#include "passes/updates/parts.h"
#include "passes/updates/updates.h"

/* The operand that an elementwise op is known to pass on as it is; or NULL. */
static const frit_node *passed_operand(const frit_interval *known, const frit_node *node) {
    if (!frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) || !frit_has_interval(node->operands[0]->type.dtype))
        return NULL;
    const frit_node *const *x = node->operands;
    frit_interval first = known[x[0]->id], last = known[x[node->operand_count - 1]->id];
    switch (node->op) {
    case FRIT_OP_SELECT: return first.min == first.max ? x[first.min ? 1 : 2] : NULL;
    case FRIT_OP_MINIMUM: return first.max <= last.min ? x[0] : last.max <= first.min ? x[1] : NULL;
    case FRIT_OP_MAXIMUM: return first.min >= last.max ? x[0] : last.min >= first.max ? x[1] : NULL;
    case FRIT_OP_CLAMP: return frit_lies_within(known[x[1]->id], (frit_interval){first.max, last.min}) ? x[1] : NULL;
    case FRIT_OP_REMAINDER: return first.min >= 0 && first.max < last.min ? x[0] : NULL;
    default: return NULL;
    }
}

/* The first value that a single integer equals, perhaps in another type and shape. */
static const frit_node *source_of(const frit_interval *known, const frit_node *x) {
    for (;;) {
        bool keeps_value = x->op == FRIT_OP_CONVERT && frit_dtype_is(x->operands[0]->type.dtype, FRIT_KIND_SIGNED) &&
                           frit_has_interval(x->type.dtype) &&
                           frit_lies_within(known[x->operands[0]->id], frit_interval_of_type(x->type.dtype));
        const frit_node *before = keeps_value || frit_is_reshape(x) ? x->operands[0] : passed_operand(known, x);
        if (!before)
            return x;
        x = before;
    }
}

/* A slice or an update of one window. */
typedef struct access {
    frit_dims sizes;
    const frit_node *starts[FRIT_MAX_RANK]; /* NULL stands for 0. */
    frit_dtype dtype;                       /* Holds them all. */
} access;

/* False unless a gather or a scatter has one window, which is known to be in bounds. */
static bool find_window(const frit_interval *known, const frit_node *node, access *a) {
    frit_indexing g = frit_indexing_of(node);
    frit_ints shape = node->operands[0]->type.shape;
    frit_type slices = (node->op == FRIT_OP_GATHER ? node : frit_updates_of(node))->type;
    if (g.operand_batching_dims.count || frit_elements_along(slices.shape, g.window_dims) != frit_type_elements(slices))
        return false;
    a->sizes = frit_dims_filled(shape.count, 1);
    frit_dims kept = frit_dims_other(shape.count, g.collapsed_dims, FRIT_NO_INTS);
    for (int i = 0; i < kept.count; i++)
        a->sizes.at[kept.at[i]] = slices.shape.at[g.window_dims.at[i]];
    bool is_dynamic = !g.index_map.count;
    for (int i = 0; i < g.index_map.count; i++) {
        int64_t d = g.index_map.at[i];
        const frit_node *start = a->starts[d] = frit_component_of(node->operands[1], i);
        if (!start || !frit_lies_within(known[start->id], (frit_interval){0, shape.at[d] - a->sizes.at[d]}))
            return false;
        is_dynamic |= !frit_splat_of(start);
    }
    return is_dynamic;
}

static bool find_access(const frit_interval *known, const frit_node *node, access *a) {
    bool is_scatter = node->op == FRIT_OP_SCATTER && node->result_count == 1 &&
                      (frit_overwrites(node) || frit_monoid_of(node->regions[0]) != FRIT_OP_COUNT);
    bool gains = is_scatter || node->op == FRIT_OP_GATHER;
    if (gains ? !find_window(known, node, a)
              : node->op != FRIT_OP_DYNAMIC_SLICE && node->op != FRIT_OP_DYNAMIC_UPDATE_SLICE)
        return false;
    int rank = node->operands[0]->type.shape.count;
    if (!gains) {
        a->sizes = frit_dims_of((node->op == FRIT_OP_DYNAMIC_SLICE ? node : node->operands[1])->type.shape);
        memcpy(a->starts, node->operands + node->operand_count - rank, (size_t)rank * sizeof(const frit_node *));
    }
    a->dtype = FRIT_I32;
    for (int d = 0; d < rank; d++) {
        if (!a->starts[d])
            continue;
        if (!frit_has_interval(a->starts[d]->type.dtype))
            return false;
        const frit_node *source = source_of(known, a->starts[d]);
        gains |= source->type.dtype != a->starts[d]->type.dtype;
        a->starts[d] = source;
        frit_interval values = frit_splat_of(source) ? known[source->id] : frit_interval_of_type(source->type.dtype);
        a->dtype = frit_lies_within(values, frit_interval_of_type(FRIT_I32)) ? a->dtype : FRIT_I64;
    }
    return gains;
}

static const frit_node *build_access(const frit_sweep *s, const frit_node *node, const access *a) {
    frit_builder *b = s->b;
    const frit_node *array = s->copies[node->operands[0]->id], *operands[2 + FRIT_MAX_RANK] = {array, array};
    for (int d = 0; d < a->sizes.count; d++)
        operands[2 + d] =
            a->starts[d]
                ? frit_build_convert(b, frit_build_reshape(b, s->copies[a->starts[d]->id], FRIT_NO_INTS), a->dtype)
                : frit_build_bits(b, frit_scalar_type(a->dtype), 0);
    const frit_node *old = frit_build_slice_at(b, operands + 1, FRIT_VIEW(a->sizes));
    if (!frit_has_trait(node, FRIT_TRAIT_UPDATES))
        return frit_build_reshape(b, old, node->type.shape);
    operands[1] = frit_build_reshape(b, s->copies[frit_updates_of(node)->id], FRIT_VIEW(a->sizes));
    if (!frit_overwrites(node))
        operands[1] = frit_build_binary(b, frit_monoid_of(node->regions[0]), old, operands[1]);
    return frit_build(
        b, (frit_node){.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, .operands = operands, .operand_count = 2 + a->sizes.count});
}

/* What becomes of a node. If it has none of these, it is the constant. */
typedef struct change {
    const frit_function *const *regions;
    const access *access;
    const frit_node *operand;
    int64_t constant;
} change;

static const frit_function *simplify_function(frit_arena *arena, const frit_function *function,
                                              const frit_interval *parameters);

static const frit_function *const *simplify_regions(const frit_sweep *s, const frit_interval *known,
                                                    const frit_node *control) {
    const frit_interval *inside = frit_intervals_inside(s->scratch, control, known);
    const frit_function **regions =
        FRIT_COPY(s->scratch, const frit_function *, control->regions, control->region_count);
    bool changed = false;
    for (int r = control->op == FRIT_OP_WHILE; r < control->region_count; r++) {
        regions[r] = simplify_function(s->b->arena, regions[r], inside);
        changed |= regions[r] != control->regions[r];
    }
    return changed ? regions : NULL;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    const frit_interval *known = context, own = known[node->id];
    change c = {.constant = own.min};
    access a;
    if (node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE) {
        c.regions = simplify_regions(s, known, node);
    } else if (frit_has_trait(node, FRIT_TRAIT_VIEW | FRIT_TRAIT_UPDATES)) {
        a = (access){0};
        c.access = find_access(known, node, &a) ? FRIT_COPY(s->scratch, access, &a, 1) : NULL;
    } else {
        c.operand = passed_operand(known, node);
    }
    bool is_decided = node->op == FRIT_OP_COMPARE && own.min == own.max;
    return c.regions || c.access || c.operand || is_decided ? FRIT_COPY(s->scratch, change, &c, 1) : NULL;
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    const change *c = matched;
    if (c->regions) {
        frit_take_regions(s, node, (const void *)c->regions);
    } else if (c->access) {
        frit_replace_node(s, node, build_access(s, node, c->access));
    } else {
        s->copies[node->id] =
            c->operand ? s->copies[c->operand->id] : frit_build_bits(s->b, node->type, (uint64_t)c->constant);
    }
}

static const frit_function *simplify_function(frit_arena *arena, const frit_function *function,
                                              const frit_interval *parameters) {
    frit_builder b = frit_builder_begin(arena);
    frit_sweep s = {.scratch = frit_arena_child(arena), .function = function, .b = &b};
    function = frit_sweep_with(&s, frit_find_intervals(s.scratch, function, parameters), match, rewrite);
    frit_arena_end(s.scratch);
    return function;
}

static bool is_loop(const frit_node *node) {
    return node->op == FRIT_OP_WHILE;
}

const frit_function *frit_simplify_indices(frit_arena *arena, const frit_function *function) {
    if (!frit_has_node(function, is_loop))
        return function;
    return simplify_function(arena, frit_pass_sources_of_patterns(arena, function), NULL);
}
