/* An array whose columns a loop reads or writes one at a time is held with its last dimension first. Each column is
 * then contiguous, and no trip touches a cache line for each element.
 *
 *     for j: y[:, j] = x[:, j] + y[:, j - 1]   ->   X = transpose(x);  Y = transpose(y)
 *                                                   for j: Y[j, :] = X[j, :] + Y[j - 1, :]
 *                                                   y = transpose(Y)
 *
 * A *web* is all the versions of one array, through updates, loops and cases. It is turned as a whole, if its slices
 * and updates gain more than the transposes cost where it begins and where anything else reads it. */
#include "ir/indexing.h"
#include "passes/counted_loops.h"
#include "passes/simplify.h"
#include "passes/updates/parts.h"
#include "passes/updates/updates.h"

enum {
    MIN_COLUMN = 8,         /* Fewer elements fill no vector. */
    MAX_SHUFFLED_ROW = 4,   /* Columns of such short rows are shuffled out of whole vectors, at half the cost. */
    CACHED_BYTES = 1 << 16, /* The columns of a larger array cost twice as much, since they leave the first cache. */
    UNKNOWN_TRIPS = 4,
};

/* For each element, as a share of the cost of an element of a column. */
static const double cost_of_transposing = 0.75;

/* A node at one place in the program. */
typedef struct member {
    int parent;      /* In a union-find forest of the webs. */
    double gain;     /* From turning it; at a web's root, that of them all. */
    bool is_carried; /* By a loop; likewise. */
    bool is_read_whole;
} member;

typedef struct webs {
    frit_arena *scratch;
    FRIT_VECTOR(member) members;
    int rebuilt; /* How many members the functions have that the second walk has reached. */
} webs;

static member *root_of(const webs *w, int index) {
    member *all = w->members.at;
    while (all[index].parent != index)
        index = all[index].parent = all[all[index].parent].parent;
    return &all[index];
}

static void join(const webs *w, int a, int b) {
    member *first = root_of(w, a), *second = root_of(w, b);
    if (first == second)
        return;
    second->parent = first->parent;
    first->gain += second->gain;
    first->is_carried |= second->is_carried;
}

static bool is_control(const frit_node *node) {
    return node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
}

/* The sizes of the window that the op takes of its first operand. Empty unless it could take it of the turned array. */
static frit_dims window_sizes(const frit_node *op) {
    if (op->op == FRIT_OP_SLICE || op->op == FRIT_OP_DYNAMIC_SLICE || op->op == FRIT_OP_DYNAMIC_UPDATE_SLICE)
        return frit_dims_of((op->op == FRIT_OP_DYNAMIC_UPDATE_SLICE ? op->operands[1] : op)->type.shape);
    if (op->op != FRIT_OP_GATHER && (op->op != FRIT_OP_SCATTER || op->result_count != 1))
        return (frit_dims){0};
    frit_indexing g = frit_indexing_of(op);
    if (frit_ints_find(g.collapsed_dims, g.operand_rank - 1) < 0)
        return (frit_dims){0};
    frit_dims sizes = frit_dims_filled(g.operand_rank, 1), kept = frit_operand_window_dims(&g);
    for (int i = 0; i < kept.count; i++)
        sizes.at[kept.at[i]] =
            (op->op == FRIT_OP_GATHER ? op : frit_updates_of(op))->type.shape.at[g.window_dims.at[i]];
    return sizes;
}

/* Of a window whose elements are not neighbours, if this is the array's last dimension; otherwise 0. */
static double strided_cost(const frit_node *op, frit_dims sizes, int last) {
    frit_type array = op->operands[0]->type;
    if (sizes.at[last] >= frit_min(array.shape.at[last], MIN_COLUMN) ||
        frit_ints_product(FRIT_VIEW(sizes)) < MIN_COLUMN)
        return 0;
    double elements =
        (double)frit_type_elements((frit_has_trait(op, FRIT_TRAIT_UPDATES) ? frit_updates_of(op) : op)->type);
    return elements * (array.shape.at[last] <= MAX_SHUFFLED_ROW ? 0.5 : frit_type_bytes(array) > CACHED_BYTES ? 2 : 1);
}

static double gain_of_turning(const frit_node *op) {
    frit_dims sizes = window_sizes(op);
    if (sizes.count < 2 || op->operands[0]->type.shape.at[sizes.count - 2] == 1)
        return 0;
    double gain = strided_cost(op, sizes, sizes.count - 1) - strided_cost(op, sizes, sizes.count - 2);
    /* A thicker window would be transposed itself. */
    return sizes.at[sizes.count - 1] == 1 ? gain : gain - (double)frit_ints_product(FRIT_VIEW(sizes));
}

/* Whether the value would be made turned, and not be transposed afterwards. */
static bool is_version(const frit_node *value, bool is_region) {
    const frit_node *op = frit_producer_of(value);
    return value->op == FRIT_OP_PARAMETER ? is_region
                                          : is_control(op) || (frit_update_of(value) && window_sizes(op).count);
}

static int survey(webs *w, const frit_function *function, bool is_region, double runs);

static void survey_control(webs *w, const frit_node *control, int base, int *results, double runs) {
    bool is_loop = control->op == FRIT_OP_WHILE;
    int64_t trips = is_loop ? frit_count_trips(w->scratch, control).trips : 0;
    runs *= is_loop ? (double)(trips ? trips : UNKNOWN_TRIPS) : 1.0 / control->region_count;
    for (int r = 0; r < control->region_count; r++) {
        const frit_function *region = control->regions[r];
        int inner = survey(w, region, true, runs);
        for (int k = 0; k < region->parameter_count; k++) {
            join(w, base + control->operands[k + !is_loop]->id, inner + k);
            root_of(w, inner + k)->is_carried |= is_loop;
        }
        for (int i = 0; i < region->result_count && (r || !is_loop); i++) {
            if (is_loop || r)
                join(w, is_loop ? inner + i : results[i], inner + region->results[i]->id);
            results[i] = inner + region->results[i]->id;
        }
    }
}

/* Returns the member of its first node. */
static int survey(webs *w, const frit_function *function, bool is_region, double runs) {
    int base = w->members.count, **results = FRIT_ARRAY(w->scratch, int *, function->node_count);
    for (int i = 0; i < function->node_count; i++)
        FRIT_PUSH(w->scratch, w->members, ((member){.parent = base + i}));
    FRIT_ASSERT(w->members.at || !function->result_count);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i], *op = frit_producer_of(node);
        if (is_control(node)) {
            survey_control(w, node, base, results[i] = FRIT_ARRAY(w->scratch, int, node->result_count), runs);
            continue;
        }
        if (is_version(node, is_region) && node->op != FRIT_OP_PARAMETER)
            join(w, is_control(op) ? results[op->id][node->attrs.position->index] : base + op->operands[0]->id,
                 base + i);
        bool takes_window = window_sizes(node).count;
        if (takes_window)
            root_of(w, base + node->operands[0]->id)->gain += runs * gain_of_turning(node);
        for (int k = takes_window; k < node->operand_count; k++)
            w->members.at[base + node->operands[k]->id].is_read_whole = true;
    }
    for (int i = 0; !is_region && i < function->result_count; i++)
        w->members.at[base + function->results[i]->id].is_read_whole = true;
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if (is_version(node, is_region) ? w->members.at[base + i].is_read_whole : node->op != FRIT_OP_BROADCAST)
            root_of(w, base + i)->gain -= runs * cost_of_transposing * (double)frit_type_elements(node->type);
    }
    return base;
}

static bool is_turned(const webs *w, int index) {
    return root_of(w, index)->is_carried && root_of(w, index)->gain > 0;
}

static frit_dims last_first(int rank) {
    frit_dims order = frit_dims_range(-1, rank);
    order.at[0] = rank - 1;
    return order;
}

static frit_dims turned_list(frit_ints list) {
    frit_dims order = last_first(list.count);
    return frit_dims_pick(list, FRIT_VIEW(order));
}

static const frit_node *turn(frit_builder *b, const frit_node *x) {
    frit_dims order = last_first(x->type.shape.count);
    return frit_build_transpose(b, x, FRIT_VIEW(order));
}

static const frit_node *turn_back(frit_builder *b, const frit_node *x) {
    frit_dims order = last_first(x->type.shape.count), back = frit_dims_inverse(FRIT_VIEW(order));
    return frit_build_transpose(b, x, FRIT_VIEW(back));
}

/* The numbers that these dimensions have in the turned array. */
static frit_dims renumbered(frit_ints dimensions, int rank) {
    frit_dims list = frit_dims_of(dimensions);
    for (int i = 0; i < list.count; i++)
        list.at[i] = (list.at[i] + 1) % rank;
    return list;
}

/* A gather or a scatter of windows that lack the last dimension. So only the numbers of dimensions change. */
static const frit_node *index_turned(frit_builder *b, const frit_node *op, const frit_node *const *operands) {
    frit_indexing g = frit_indexing_of(op);
    frit_dims map = renumbered(g.index_map, g.operand_rank),
              batching = renumbered(g.operand_batching_dims, g.operand_rank);
    frit_dims collapsed = renumbered(g.collapsed_dims, g.operand_rank);
    collapsed = frit_dims_ascending(g.operand_rank, FRIT_VIEW(collapsed));
    frit_node sketch = *op;
    if (op->op == FRIT_OP_GATHER) {
        frit_dims sizes = turned_list(op->attrs.gather->slice_sizes);
        sketch.attrs.gather =
            &(frit_gather_attrs){g.window_dims,  FRIT_VIEW(collapsed), FRIT_VIEW(batching), g.indices_batching_dims,
                                 FRIT_VIEW(map), g.index_vector_dim,   FRIT_VIEW(sizes)};
        return frit_build_like(b, &sketch, operands);
    }
    sketch.attrs.scatter = &(frit_scatter_attrs){g.window_dims,
                                                 FRIT_VIEW(collapsed),
                                                 FRIT_VIEW(batching),
                                                 g.indices_batching_dims,
                                                 FRIT_VIEW(map),
                                                 g.index_vector_dim,
                                                 .unique_indices = op->attrs.scatter->unique_indices};
    return frit_build_like(b, &sketch, operands);
}

/* The first operand is turned. So is the result of an update, but not that of a slice. */
static const frit_node *take_turned_window(frit_builder *b, const frit_node *op, const frit_node **operands) {
    if (op->op == FRIT_OP_GATHER || op->op == FRIT_OP_SCATTER)
        return index_turned(b, op, operands);
    if (op->op == FRIT_OP_SLICE) {
        const frit_slice_attrs *a = op->attrs.slice;
        frit_dims start = turned_list(a->start_indices), limit = turned_list(a->limit_indices),
                  strides = turned_list(a->strides);
        return turn_back(b, frit_build_slice(b, operands[0], FRIT_VIEW(start), FRIT_VIEW(limit), FRIT_VIEW(strides)));
    }
    int rank = op->type.shape.count;
    const frit_node **starts = operands + op->operand_count - rank, *last = starts[rank - 1];
    memmove(starts + 1, starts, (size_t)(rank - 1) * sizeof(const frit_node *));
    starts[0] = last;
    frit_dims sizes = turned_list(op->type.shape);
    if (op->op == FRIT_OP_DYNAMIC_SLICE)
        return turn_back(b, frit_build_slice_at(b, operands, FRIT_VIEW(sizes)));
    operands[1] = turn(b, operands[1]);
    return frit_build_like(b, op, operands);
}

/* Each value is built both ways if its web is turned, and what is not used is dropped. */
static const frit_function *rebuild(webs *w, frit_builder b, const frit_function *function, bool is_region) {
    int base = w->rebuilt;
    w->rebuilt += function->node_count;
    const frit_node **plain = FRIT_ARRAY(w->scratch, const frit_node *, function->node_count),
                    **held = FRIT_ARRAY(w->scratch, const frit_node *, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        frit_node node = *function->nodes[i];
        bool takes_turned = window_sizes(&node).count && is_turned(w, base + node.operands[0]->id);
        bool is_made_turned = is_turned(w, base + i) && is_version(function->nodes[i], is_region);
        const frit_node **operands = FRIT_ARRAY(w->scratch, const frit_node *, node.operand_count), *value;
        for (int k = 0; k < node.operand_count; k++)
            operands[k] = (is_control(&node) || (takes_turned && !k) ? held : plain)[node.operands[k]->id];
        b.location = node.location;
        if (is_control(&node)) {
            const frit_function **regions = FRIT_ARRAY(w->scratch, const frit_function *, node.region_count);
            for (int r = 0; r < node.region_count; r++)
                regions[r] = rebuild(w, frit_builder_nested(&b), node.regions[r], true);
            node.regions = regions;
        }
        if (node.op == FRIT_OP_PARAMETER) {
            frit_dims shape = is_made_turned ? turned_list(node.type.shape) : frit_dims_of(node.type.shape);
            value = frit_build_parameter(&b, (frit_type){node.type.dtype, FRIT_VIEW(shape)});
        } else {
            value = takes_turned ? take_turned_window(&b, &node, operands) : frit_build_like(&b, &node, operands);
        }
        plain[i] = is_made_turned ? turn_back(&b, value) : value;
        held[i] = is_turned(w, base + i) && !is_made_turned ? turn(&b, value) : value;
    }
    const frit_node **results = FRIT_ARRAY(w->scratch, const frit_node *, function->result_count);
    for (int i = 0; i < function->result_count; i++)
        results[i] = (is_region ? held : plain)[function->results[i]->id];
    return frit_builder_end(&b, function->name, results, function->result_count);
}

static bool takes_column(const frit_node *node) {
    return gain_of_turning(node) > 0;
}

static bool loops_over_columns(const frit_node *node) {
    return node->op == FRIT_OP_WHILE && frit_has_node(node->regions[1], takes_column);
}

const frit_function *frit_turn_columns(frit_arena *arena, const frit_function *function) {
    if (!frit_has_node(function, loops_over_columns))
        return function;
    webs w = {.scratch = frit_arena_child(arena)};
    survey(&w, function, false, 1);
    bool turns_any = false;
    for (int i = 0; i < w.members.count; i++)
        turns_any |= is_turned(&w, i);
    frit_builder b = frit_builder_begin(arena);
    b.simplify = frit_simplify;
    function = turns_any ? rebuild(&w, b, function, false) : function;
    frit_arena_end(w.scratch);
    return function;
}
