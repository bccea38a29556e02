/* Fusion: decides which values are stored, and groups the ops into loop nests.
 *
 *     a = x * 2                  nest 1:   y = exp(x * 2)       stored, because the library reads it
 *     y = exp(a)         ->      library:  p = dot(y, w)
 *     p = dot(y, w)              nest 2:   q = y + 1            stored, because it is a result
 *     q = y + 1
 *
 * It is one sweep from the results back to the parameters. By the time it reaches a node, it knows every nest that
 * needs the node. It chooses between computing the node in each of them (producer-consumer fusion) and storing it once.
 * A stored node joins the nest of its first reader if it can, so that the reader finds it in a register. Failing that,
 * it may join a nest that reads the same inputs (sibling fusion). */
#include "plan/fuse.h"

#include "base/table.h"
#include "ir/thin_product.h"
#include "plan/nest.h"
#include "plan/slices.h"

#include <limits.h>
#include <math.h>

enum {
    MAX_NEST_SIZE = 1024,    /* Nodes in a nest, with their copies. It bounds the lowering's time. */
    MAX_DEPTH = 1024,        /* Of a chain of ops in a nest. It bounds the lowering's stack, */
    VIEW_DEPTH = 3,          /* of which an op that is not elementwise takes this many times as much. */
    MAX_COPIES = 8,          /* Places where one computation may be repeated. */
    MAX_REPEATED_NODES = 24, /* What a repeated computation may consist of. */
    MIN_LONG_SCATTER = 4096, /* See needs_stored_operand. */
    MAX_SLICES_OF_SLICES = 3,
    MAX_MASK_DEPTH = 4,
    MAX_THIN_PRODUCTS = 2, /* In a nest. They share the registers. */
    MAX_EPILOGUE_STEPS = 4,
    MIN_GROUP = 16,         /* Of the weights that share a scale. Fewer share only a word of codes. */
    MAX_SHARED_REPEATS = 4, /* So short a last dimension is unrolled, and its elements share what is broadcast. */
};

typedef struct nest {
    int time; /* The id of its last node. */
    int size;
    int64_t elements;
    bool is_map;
    bool precedes_update;       /* It only saves a slice, and will be ordered before the update of its array. */
    const frit_node *reduction; /* One of its long reductions, if it has any. */
    int reductions;
    uint64_t path_of_updates; /* If it is an update in place, that of the demand for its new elements. */
} nest;

/* A request for a node's elements, from one nest through one chain of views. */
typedef struct demand {
    nest *nest;
    uint64_t path;   /* A hash of the views on the way from the nest's results; 0 if it is element for element. */
    double elements; /* How many elements are asked for, counting repeats. */
    int copies;      /* How often the code is emitted, through unrolling. */
    int depth;       /* Of the longest chain of ops that asks for it. */
    int64_t weights; /* If it is for the weights of a thin product, how many those are; otherwise 0. */
    bool is_strided; /* A transpose on the way has moved the last dimension. */
} demand;

typedef struct node_state {
    FRIT_VECTOR(demand) demands;
    int uses;
    int needed_by;     /* The first op that needs it in memory: INT_MAX for a result, and 0 if none does. */
    int updated_by;    /* An op that would overwrite it, or 0. */
    nest *thin_reader; /* Of the rows of thin products, the first nest so far that has one of those. */
} node_state;

typedef struct fuser {
    frit_arena *arena;
    node_state *states;
    int *homes;
    const char **reasons;
    const frit_function *function;
    const frit_costs *costs;
    uint32_t *sliced;
    bool slices_in_place;
} fuser;

bool frit_stands_alone(const frit_node *node) {
    switch (node->op) {
    case FRIT_OP_PARAMETER:
    case FRIT_OP_AFTER_ALL:
    case FRIT_OP_OPTIMIZATION_BARRIER:
    case FRIT_OP_WHILE:
    case FRIT_OP_CASE: return true;
    case FRIT_OP_CONSTANT: return !frit_splat_of(node);
    default: return frit_has_trait(node, FRIT_TRAIT_LIBRARY);
    }
}

static node_state *state_of(const fuser *f, const frit_node *node) {
    return &f->states[frit_producer_of(node)->id];
}

/* Unlike the rest of its state, each result of an op has its own. */
static int *updater_of(const fuser *f, const frit_node *array) {
    return &f->states[frit_under_reshapes(array)->id].updated_by;
}

static int64_t elements_of(const frit_node *node) {
    return frit_type_elements(frit_result_type(node, 0));
}

static const frit_node *under_broadcast(const frit_node *node) {
    return node->op == FRIT_OP_BROADCAST ? node->operands[0] : node;
}

static void need_in_memory(const fuser *f, const frit_node *node, int time) {
    node_state *state = state_of(f, frit_under_reshapes(node));
    if (!state->needed_by || time < state->needed_by)
        state->needed_by = time;
}

static void add_demand(const fuser *f, const frit_node *node, demand wanted) {
    if (node->op == FRIT_OP_CONSTANT)
        return;
    node_state *state = state_of(f, node);
    /* With more than MAX_COPIES demands, a node is stored, or is a view that only passes them on. So duplicates beyond
     * those need not be found. */
    for (int i = 0; i < state->demands.count && i <= MAX_COPIES; i++) {
        demand *known = &state->demands.at[i];
        if (known->nest == wanted.nest && known->path == wanted.path) {
            known->depth = (int)frit_max(known->depth, wanted.depth);
            return;
        }
    }
    FRIT_PUSH(f->arena, state->demands, wanted);
}

static int64_t shared_repeats(const frit_node *broadcast) {
    frit_ints shape = broadcast->type.shape;
    bool repeats_last =
        shape.count && frit_ints_find(broadcast->attrs.broadcast->broadcast_dimensions, shape.count - 1) < 0;
    return repeats_last && shape.at[shape.count - 1] <= MAX_SHARED_REPEATS ? shape.at[shape.count - 1] : 1;
}

/* A short one is unrolled, and so has no stride. */
static bool moves_last_dimension(const frit_node *transpose) {
    frit_ints shape = transpose->type.shape;
    return shape.count && transpose->attrs.transpose->permutation.at[shape.count - 1] != shape.count - 1 &&
           shape.at[shape.count - 1] > MAX_SHARED_REPEATS &&
           transpose->operands[0]->type.shape.at[shape.count - 1] > MAX_SHARED_REPEATS;
}

/* Turns a demand for the node into a demand for one of its operands. */
static demand pass_on(const frit_node *node, int operand, demand wanted) {
    if (node->op == FRIT_OP_THIN_PRODUCT && operand == 1) {
        /* A weight is computed once for all the rows. */
        const frit_node *weights = under_broadcast(node->operands[1]);
        wanted.weights = elements_of(weights);
        wanted.elements *= (double)wanted.weights / (double)elements_of(node);
    }
    if (frit_reads_same_element(node, operand))
        return wanted;
    const frit_node *x = node->operands[operand];
    wanted.path = frit_hash_word(frit_attrs_hash(wanted.path + node->op, frit_ops[node->op].schema, node->attrs.any),
                                 (uint64_t)elements_of(x)) |
                  1;
    if (node->op == FRIT_OP_REDUCE) {
        int64_t length = frit_reduced_length(node);
        wanted.elements *= (double)length;
        wanted.copies *= frit_is_long_reduction(node) ? 1 : (int)length;
    } else if (node->op == FRIT_OP_TRANSPOSE) {
        wanted.is_strided ^= moves_last_dimension(node);
    } else if (node->op == FRIT_OP_BROADCAST) {
        wanted.elements /= (double)shared_repeats(node);
    } else if (node->operand_count > 1) {
        /* The index that is read depends on the other operands, or on which operand this is. */
        wanted.path = frit_hash_word(wanted.path, (uint64_t)node->id << 24 | (uint64_t)operand) | 1;
        bool is_picked_from = operand == 0 && (node->op == FRIT_OP_GATHER || node->op == FRIT_OP_DYNAMIC_SLICE);
        if (!is_picked_from)
            wanted.elements *= (double)elements_of(x) / (double)elements_of(node);
    }
    return wanted;
}

/* A scatter of single elements runs on one thread, unless it has batches and is on a CPU. So its computed operands are
 * stored first, by a nest that threads can share. */
static bool needs_stored_operand(const fuser *f, const frit_node *node, int operand) {
    if (node->op != FRIT_OP_SCATTER || node->attrs.scatter->update_window_dims.count ||
        frit_type_elements(frit_updates_of(node)->type) < MIN_LONG_SCATTER ||
        (f->slices_in_place && node->attrs.scatter->input_batching_dims.count))
        return false;
    const frit_node *x = frit_under_reshapes(node->operands[operand]);
    return frit_has_trait(x, FRIT_TRAIT_ELEMENTWISE) || x->op == FRIT_OP_CONCATENATE;
}

static const frit_node *rows_of(const frit_node *thin_product) {
    return frit_under_reshapes(under_broadcast(thin_product->operands[0]));
}

static bool is_epilogue_of_thin_product(const fuser *f, const frit_node *node, int steps) {
    node = frit_producer_of(frit_under_reshapes(node));
    bool passes = frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) && state_of(f, node)->uses == 1;
    for (int k = 0; steps && passes && k < node->operand_count; k++)
        if (is_epilogue_of_thin_product(f, node->operands[k], steps - 1))
            return true;
    return frit_sums_thin_product(node);
}

/* The rows of a thin product are read for every column, so they are stored, in an order of their own. If they are the
 * epilogue of other thin products, they are first stored in those products' order, so that they fuse with them. */
static void need_rows(const fuser *f, const frit_node *thin_product, nest *reader) {
    const frit_node *rows = rows_of(thin_product);
    need_in_memory(f, rows, thin_product->id);
    state_of(f, rows)->thin_reader = reader;
    while (rows->op == FRIT_OP_TRANSPOSE)
        rows = frit_under_reshapes(rows->operands[0]);
    if (is_epilogue_of_thin_product(f, rows, MAX_EPILOGUE_STEPS))
        need_in_memory(f, rows, thin_product->id);
}

static void compute_in(const fuser *f, const frit_node *node, demand wanted) {
    /* Gathers of each other's results can join one nest, so its size must bound their depth too. */
    wanted.nest->size += wanted.copies * (node->op == FRIT_OP_GATHER ? VIEW_DEPTH : 1);
    wanted.depth += frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) ? 1 : VIEW_DEPTH;
    if (frit_is_long_reduction(node)) {
        wanted.nest->reduction = node;
        wanted.nest->reductions++;
    }
    if (node->op == FRIT_OP_THIN_PRODUCT && !frit_splat_of(node->operands[0]))
        need_rows(f, node, wanted.nest);
    int updated = frit_updates_in_place(node) ? frit_result_count(node) : 0;
    for (int k = 0; k < node->operand_count; k++) {
        if (k < updated || needs_stored_operand(f, node, k))
            need_in_memory(f, node->operands[k], node->id);
        if (k >= updated)
            add_demand(f, node->operands[k], pass_on(node, k, wanted));
    }
}

static bool has_room_for(const nest *home, const frit_node *node) {
    if (!home->is_map || home->size >= MAX_NEST_SIZE || home->elements != elements_of(node))
        return false;
    const frit_node *other = home->reduction;
    if (!other || !frit_is_long_reduction(node))
        return true;
    bool is_thin = frit_sums_thin_product(node);
    return is_thin == frit_sums_thin_product(other) && !(is_thin && home->reductions == MAX_THIN_PRODUCTS) &&
           frit_ints_equal(other->operands[0]->type.shape, node->operands[0]->type.shape) &&
           frit_ints_equal(other->attrs.axes->dimensions, node->attrs.axes->dimensions);
}

/* Whether the nest can store the node. Every reader must either come later, or be in the nest and read the node element
 * for element. */
static bool can_join(const fuser *f, const frit_node *node, const nest *home) {
    const node_state *state = state_of(f, node);
    if (!has_room_for(home, node) || (state->needed_by && state->needed_by <= home->time))
        return false;
    for (int i = 0; i < state->demands.count; i++) {
        const demand *wanted = &state->demands.at[i];
        if (wanted->nest == home ? wanted->path != 0 : wanted->nest->time < home->time)
            return false;
    }
    return true;
}

/* Finds a nest that reads one of the node's operands in the same order, or something up to `steps` ops behind them. */
static nest *find_sibling(const fuser *f, const frit_node *node, const frit_node *reader, uint64_t path, int steps) {
    for (int k = 0; k < reader->operand_count && k < 3; k++) {
        const frit_node *x = frit_producer_of(reader->operands[k]);
        /* Sharing a broadcast or an iota saves next to no memory traffic. */
        bool is_data = x->op != FRIT_OP_IOTA && (x->op != FRIT_OP_BROADCAST || frit_is_reshape(x));
        if (!is_data || (reader != node && !frit_reads_same_element(reader, k)))
            continue;
        const node_state *state = state_of(f, x);
        for (int i = 0; i < state->demands.count && i <= MAX_COPIES; i++)
            if (state->demands.at[i].path == path && can_join(f, node, state->demands.at[i].nest))
                return state->demands.at[i].nest;
        nest *sibling =
            steps && !state->needed_by && !frit_stands_alone(x) ? find_sibling(f, node, x, path, steps - 1) : NULL;
        if (sibling)
            return sibling;
    }
    return NULL;
}

static nest *find_home(const fuser *f, const frit_node *node) {
    const node_state *state = state_of(f, node);
    nest *first = NULL;
    for (int i = 0; i < state->demands.count; i++)
        if (!first || state->demands.at[i].nest->time < first->time)
            first = state->demands.at[i].nest;
    if (first && can_join(f, node, first))
        return first;
    if (frit_sums_thin_product(node)) {
        nest *sibling = state_of(f, rows_of(node->operands[0]))->thin_reader;
        return sibling && can_join(f, node, sibling) ? sibling : NULL;
    }
    if (!frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) && node->op != FRIT_OP_REDUCE)
        return NULL;
    return find_sibling(f, node, node, pass_on(node, 0, (demand){0}).path, 2);
}

static void store(const fuser *f, const frit_node *node, bool may_join) {
    bool is_map = node->op != FRIT_OP_SCAN && !frit_updates_in_place(node);
    nest *home = is_map && may_join ? find_home(f, node) : NULL;
    if (!home) {
        home = FRIT_NEW(f->arena, nest);
        *home = (nest){.time = node->id, .elements = elements_of(node), .is_map = is_map, .precedes_update = !may_join};
    }
    f->homes[node->id] = home->time;
    if (frit_updates_in_place(node))
        home->path_of_updates =
            pass_on(node, node->op == FRIT_OP_SCATTER ? node->operand_count - 1 : 1, (demand){0}).path;
    compute_in(f, node, (demand){home, 0, (double)home->elements, .copies = 1});
}

/* The ops that one element of a node is computed from, back to values in memory. */
typedef struct cone {
    const frit_node *seen[MAX_REPEATED_NODES];
    int count;
    int64_t elements;
    double cycles;
} cone;

/* How many arrays of about its size an element of the node is read from, by as many views. */
static int count_loads(const fuser *f, const frit_node *node, int64_t elements, int *budget) {
    node = frit_producer_of(node);
    if (node->op == FRIT_OP_CONSTANT || 2 * elements_of(node) <= elements || --*budget < 0)
        return 0;
    if (frit_stands_alone(node) || state_of(f, node)->needed_by)
        return 1;
    int loads = 0;
    for (int k = 0; k < node->operand_count; k++)
        loads += count_loads(f, node->operands[k], elements, budget);
    return loads;
}

/* Adds up what so many elements of the node cost to compute from values in memory. False if that is too much to repeat.
 */
static bool measure_cone(const fuser *f, cone *c, const frit_node *node, double terms) {
    node = frit_producer_of(node);
    /* A smaller operand is broadcast. Whether to store it is decided when the sweep reaches it. */
    if (node->op == FRIT_OP_CONSTANT || (c->count && elements_of(node) < c->elements))
        return true;
    for (int i = 0; i < c->count; i++)
        if (c->seen[i] == node)
            return true;
    if (c->count == MAX_REPEATED_NODES)
        return false;
    c->seen[c->count++] = node;
    const node_state *state = state_of(f, node);
    bool is_costly = frit_has_trait(node, FRIT_TRAIT_COSTLY) || node->op == FRIT_OP_GATHER;
    if (c->count > 1 && (frit_stands_alone(node) || state->needed_by || (is_costly && state->uses > 1) ||
                         node->op == FRIT_OP_SCAN || frit_updates_in_place(node))) {
        c->cycles += terms * f->costs->load;
        return true;
    }
    if (frit_is_long_reduction(node))
        return false;
    terms *= node->op == FRIT_OP_REDUCE ? (double)frit_reduced_length(node) : 1;
    if (is_costly)
        c->cycles += terms * f->costs->costly_op;
    else if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) || (node->op == FRIT_OP_REDUCE && terms > 1))
        c->cycles += terms * f->costs->simple_op;
    for (int k = 0; k < node->operand_count; k++)
        if (!measure_cone(f, c, node->operands[k], terms))
            return false;
    return true;
}

/* Whether computing the node at each use costs less than storing it once and loading it. */
static bool is_worth_repeating(const fuser *f, const frit_node *node) {
    const node_state *state = state_of(f, node);
    double elements = (double)elements_of(node), wanted = 0, strided = 0;
    /* A single element is hoisted out of every loop. */
    for (int i = 0; i < state->demands.count; i++) {
        wanted += elements == 1 ? 1 : state->demands.at[i].elements;
        strided += state->demands.at[i].is_strided ? state->demands.at[i].elements : 0;
    }
    if (state->demands.count == 1 && wanted <= elements)
        return true;
    cone c = {.elements = elements_of(node)};
    if (state->demands.count > MAX_COPIES || !measure_cone(f, &c, node, 1))
        return false;
    double storing = elements * f->costs->store + wanted * f->costs->load + f->costs->kernel_call;
    /* As in `y + y.T`: one of the two orders gathers all its loads, where a stored `y` would need one gather. */
    if (strided > 0 && strided < wanted)
        storing -= fmin(strided, wanted - strided) * f->costs->lane_access *
                   (double)frit_max(count_loads(f, node, c.elements, &(int){2 * MAX_REPEATED_NODES}) - 1, 0);
    return (wanted - elements) * c.cycles <= storing;
}

static bool is_slice(const frit_node *node) {
    return node->op == FRIT_OP_SLICE || node->op == FRIT_OP_DYNAMIC_SLICE || node->op == FRIT_OP_GATHER;
}

/* Whether only thin products read it, as part of their weights. Storing those would multiply the memory traffic, which
 * is all that takes time. But a costly function of the scales is better computed once. */
static bool only_decodes_weights(const fuser *f, const frit_node *node) {
    const node_state *state = state_of(f, node);
    for (int i = 0; i < state->demands.count; i++) {
        int64_t weights = state->demands.at[i].weights;
        bool is_costly = frit_has_trait(node, FRIT_TRAIT_COSTLY) && elements_of(node) <= weights / MIN_GROUP;
        if (!weights || is_costly || (node->op == FRIT_OP_REDUCE && frit_reduced_length(node) > 1))
            return false;
    }
    return true;
}

/* A small slice of an array that is about to be updated in place is stored before the update. Otherwise the whole array
 * would have to be copied. Of a slice of a slice, only the smaller is stored. The update itself may read
 * some slices as it runs. */
static bool must_precede_update(const fuser *f, const frit_node *node) {
    const node_state *state = state_of(f, node);
    const frit_node *array = node;
    int update = 0;
    for (int depth = 0; !update && depth < MAX_SLICES_OF_SLICES && is_slice(array); depth++) {
        array = frit_under_reshapes(array->operands[0]);
        update = *updater_of(f, array);
    }
    for (int i = 0; update && i < state->demands.count; i++) {
        const nest *reader = state->demands.at[i].nest;
        if (reader->time == update && reader->path_of_updates &&
            frit_can_read_while_updating(f->function->nodes[update], node,
                                         node->operands[0] == array &&
                                             state->demands.at[i].path == reader->path_of_updates))
            continue;
        if (reader->time >= update && !reader->precedes_update)
            return 2 * elements_of(node) <= elements_of(array);
    }
    return false;
}

static const char *who_needs(const fuser *f, int needed_by) {
    if (needed_by == INT_MAX)
        return "it is a result";
    const frit_node *reader = f->function->nodes[needed_by];
    if (frit_has_trait(reader, FRIT_TRAIT_LIBRARY))
        return "a routine of the library reads it";
    if (reader->op == FRIT_OP_THIN_PRODUCT)
        return "a product reads it again for each column";
    if (reader->op == FRIT_OP_OPTIMIZATION_BARRIER)
        return "it passes a barrier";
    return frit_updates_in_place(reader) ? "an update in place needs it" : "it enters a loop or a branch";
}

/* Whether it is made of comparisons of iotas with what is broadcast. Writes whether it has an iota. */
static bool compares_positions(const frit_node *node, int depth, bool *has_iota) {
    while (node->op == FRIT_OP_BROADCAST || node->op == FRIT_OP_RESHAPE) {
        if (node->op == FRIT_OP_BROADCAST && !node->operands[0]->type.shape.count)
            return true;
        node = node->operands[0];
    }
    *has_iota |= node->op == FRIT_OP_IOTA;
    bool is_simple = node->op == FRIT_OP_COMPARE || node->op == FRIT_OP_AND || node->op == FRIT_OP_OR ||
                     node->op == FRIT_OP_NOT || node->op == FRIT_OP_ADD || node->op == FRIT_OP_CONVERT;
    for (int k = 0; is_simple && k < node->operand_count; k++)
        is_simple = depth < MAX_MASK_DEPTH && compares_positions(node->operands[k], depth + 1, has_iota);
    return is_simple || node->op == FRIT_OP_IOTA;
}

/* A mask of a range, and what it fills for a sum, stay in sight of the loops that they can bound. */
static bool bounds_loops(const fuser *f, const frit_node *node) {
    const node_state *state = state_of(f, node);
    bool fills = node->op == FRIT_OP_SELECT && (frit_splat_of(node->operands[1]) || frit_splat_of(node->operands[2]));
    for (int i = 0; fills && i < state->demands.count; i++)
        fills = state->demands.at[i].nest->reduction != NULL;
    const frit_node *mask = fills ? node->operands[0] : node;
    bool has_iota = false;
    return mask->type.dtype == FRIT_BOOL && state->demands.count <= MAX_COPIES &&
           compares_positions(mask, 0, &has_iota) && has_iota;
}

/* Returns NULL if the node can be computed in every nest that needs it. */
static const char *why_stored(const fuser *f, const frit_node *node) {
    const node_state *state = state_of(f, node);
    if (state->needed_by)
        return who_needs(f, state->needed_by);
    if (node->op == FRIT_OP_SCAN || frit_updates_in_place(node))
        return node->op == FRIT_OP_SCAN ? "it is a cumulative reduction" : "it is an update in place";
    if (frit_is_long_reduction(node))
        return state->demands.count == 1 && can_join(f, node, state->demands.at[0].nest)
                   ? NULL
                   : "it is a reduction that its readers do not use element for element in one kernel";
    /* Storing it would round it, and its sum might then differ from a copy of that sum in another kernel. */
    if (frit_is_unrounded_product(node))
        return NULL;
    /* These join even a full nest, since they cannot form a long chain. A broadcast that only transposes could, so it
     * is not among them. */
    bool repeats = node->op == FRIT_OP_BROADCAST && elements_of(node) > elements_of(node->operands[0]);
    if (repeats || frit_is_reshape(node) || node->op == FRIT_OP_IOTA)
        return NULL;
    for (int i = 0; i < state->demands.count; i++)
        if (state->demands.at[i].nest->size + state->demands.at[i].copies > MAX_NEST_SIZE ||
            state->demands.at[i].depth >= MAX_DEPTH)
            return "the kernel that reads it is full";
    /* A view of one array costs nothing, nor does widening a bf16, so the choice is made for the operand instead. */
    if (node->op == FRIT_OP_CONVERT && node->operands[0]->type.dtype == FRIT_BF16 && node->type.dtype == FRIT_F32)
        return NULL;
    bool is_free =
        (frit_has_trait(node, FRIT_TRAIT_VIEW) && node->operand_count == 1) || node->op == FRIT_OP_DYNAMIC_SLICE;
    return is_free || only_decodes_weights(f, node) || is_worth_repeating(f, node) || bounds_loops(f, node)
               ? NULL
               : "computing it at each use would cost more than storing it";
}

/* A slice is not read in place if its array is to be overwritten first. */
static void need_operand(const fuser *f, const frit_node *op, int operand) {
    const frit_node *slice = f->slices_in_place && operand < 32 ? frit_slice_in_place(op, operand) : NULL;
    int update = slice ? *updater_of(f, slice->operands[0]) : 0;
    if (!slice || (update && update < op->id)) {
        need_in_memory(f, op->operands[operand], op->id);
        return;
    }
    f->sliced[op->id] |= 1U << operand;
    for (int k = 0; k < slice->operand_count; k++)
        need_in_memory(f, slice->operands[k], op->id);
}

/* Such an index joins no other nest, since that one might have to wait for the update. */
static bool indexes_saved_slice(const frit_node *node, const node_state *state) {
    bool is_index = frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) && frit_dtype_is(node->type.dtype, FRIT_KIND_INTEGER);
    for (int i = 0; is_index && i < state->demands.count; i++)
        if (state->demands.at[i].nest->precedes_update)
            return true;
    return false;
}

static void decide(const fuser *f, const frit_node *node) {
    const node_state *state = state_of(f, node);
    if (frit_stands_alone(node)) {
        for (int k = 0; k < node->operand_count; k++)
            need_operand(f, node, k);
    } else if (!state->needed_by && !state->demands.count) {
        return; /* It is part of a slice that is read in place. */
    } else if (must_precede_update(f, node)) {
        f->reasons[node->id] = "the array that it is part of is about to be overwritten";
        store(f, node, false);
    } else if (!(f->reasons[node->id] = why_stored(f, node))) {
        for (int i = 0; i < state->demands.count; i++)
            compute_in(f, node, state->demands.at[i]);
    } else {
        store(f, node, !indexes_saved_slice(node, state));
    }
}

frit_nest_assignment frit_fuse(frit_arena *arena, const frit_machine *machine, const frit_function *function,
                               bool slices_in_place) {
    fuser f = {arena,
               FRIT_ARRAY(arena, node_state, function->node_count),
               FRIT_ARRAY(arena, int, function->node_count),
               FRIT_ARRAY(arena, const char *, function->node_count),
               function,
               &machine->costs,
               FRIT_ARRAY(arena, uint32_t, function->node_count),
               slices_in_place};
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        f.homes[i] = -1;
        for (int k = 0; k < node->operand_count && node->op != FRIT_OP_RESULT; k++)
            state_of(&f, node->operands[k])->uses++;
        for (int k = 0; frit_updates_in_place(node) && k < frit_result_count(node); k++)
            *updater_of(&f, node->operands[k]) = i;
        const frit_node *control = frit_producer_of(node);
        bool is_control = control != node && (control->op == FRIT_OP_WHILE || control->op == FRIT_OP_CASE);
        int overwritten = is_control ? frit_overwritten_operand(control, (int)node->attrs.position->index) : -1;
        if (overwritten >= 0)
            *updater_of(&f, control->operands[overwritten]) = control->id;
    }
    for (int i = 0; i < function->result_count; i++)
        need_in_memory(&f, function->results[i], INT_MAX);
    for (int i = function->node_count - 1; i >= function->parameter_count; i--) {
        const frit_node *node = function->nodes[i];
        if (node->op != FRIT_OP_RESULT && node->op != FRIT_OP_CONSTANT)
            decide(&f, node);
    }
    return (frit_nest_assignment){f.homes, f.reasons, f.sliced};
}
