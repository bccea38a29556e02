/* Makes nests into the stages of products (library/stages.h). A nest that only a product reads becomes its prologue,
 * and the first nest to read a product element for element becomes its epilogue. They move next to it, and share its
 * step.
 *
 *     w = f32(q) * s
 *     z = exp(u)                     z = exp(u)
 *     p = dot(x, w)         ->       w = f32(q) * s;  p = dot(x, w);  y = p + z
 *     y = p + z
 *
 * The CPU runs a stage on the rows of a tile, and a GPU on single elements. So each has its own rules for what pays. */
#include "ir/library_operation.h"
#include "passes/carries.h"
#include "passes/counted_loops.h"
#include "plan/nest.h"
#include "plan/units.h"

#include <math.h>

enum {
    FEWEST_COLUMNS = 8,      /* A stage runs row by row, so shorter rows would leave its lanes empty. */
    CHAINED_COLUMNS = 32,    /* Long chains of instructions need so many, to have vectors to interleave. */
    CACHE_SHARE = 256,       /* Sums that fill less of the cache than this are not worth an epilogue. */
    NEAR_UNITS = 4,          /* A product moves past so few, though its operands then live longer. */
    ONE_BLOCK_COLUMNS = 256, /* With no more columns, A's prologue runs once for each element; */
    ONE_SHARE_ROWS = 1024,   /* and with no more rows, B's does. */
    RELOAD_SPAN = 64,        /* A GPU loads an operand again for each so many rows, or columns, of the result. */
    NODES_PER_BYTE = 2,      /* It computes about so many, with their indices, while its memory moves a byte. */
};

typedef struct value_facts {
    int made_at;             /* The place of the unit that makes it, or -1. */
    int maker;               /* That unit. */
    int first_reader, reads; /* A result of the function counts as a read. */
    bool is_overwritten;     /* Its last reader would like to work in place. */
} value_facts;

typedef struct unit_facts {
    int place;               /* Where it is to run. */
    int stages[FRIT_ARRAYS]; /* Of a product: units, or 0. They are counted from 1. */
    int unset;               /* The same, for the new array that its epilogue updates. */
    int product;             /* The same, for the product that has moved to this unit's place. */
    int arrays;              /* Of a product: those of its stages. */
    bool is_stage;
} unit_facts;

typedef struct stager {
    frit_arena *arena;
    const frit_options *options;
    int (*room)(const frit_options *, frit_op); /* NULL on the CPU. */
    const frit_caches *caches;
    frit_unit *units;
    value_facts *values;
    unit_facts *facts;
} stager;

static bool is_product(const frit_unit *unit) {
    return !unit->nest && (unit->node->op == FRIT_OP_DOT || unit->node->op == FRIT_OP_CONVOLUTION);
}

static bool reads(const frit_unit *unit, const frit_node *value) {
    for (int k = 0; k < unit->input_count; k++)
        if (unit->inputs[k] == value)
            return true;
    return false;
}

static bool overwrites(const frit_unit *unit, int input) {
    if (!unit->nest)
        return unit->node->op == FRIT_OP_WHILE && !frit_is_invariant(unit->node, input);
    bool may_replace = unit->inputs[input]->op == FRIT_OP_PARAMETER &&
                       frit_type_equal(unit->inputs[input]->type, unit->nest->results[0]->type);
    return input < unit->updated_count || may_replace;
}

static void gather_facts(const stager *s, const frit_units *units) {
    const frit_function *function = units->function;
    for (int i = 0; i < function->node_count; i++)
        s->values[i].made_at = s->values[i].maker = -1;
    for (int u = 0; u < units->count; u++) {
        const frit_unit *unit = &units->at[u];
        s->facts[u].place = u;
        for (int k = 0; k < unit->input_count; k++) {
            value_facts *value = &s->values[unit->inputs[k]->id];
            value->first_reader = value->reads++ ? value->first_reader : u;
            value->is_overwritten |= overwrites(unit, k);
        }
        for (int i = 0; i < unit->output_count; i++)
            if (unit->outputs[i])
                s->values[unit->outputs[i]->id].made_at = s->values[unit->outputs[i]->id].maker = u;
    }
    for (int i = 0; i < function->result_count; i++)
        s->values[frit_storage_of(function->results[i])->id].reads++;
}

/* Whether moving the unit could stand in the way of work in place. */
static bool is_tied(const stager *s, const frit_unit *unit) {
    for (int k = 0; k < unit->input_count; k++)
        if (s->values[unit->inputs[k]->id].is_overwritten && s->values[unit->inputs[k]->id].reads > 1)
            return true;
    return false;
}

static int64_t input_bytes(const frit_unit *unit, bool only_computed) {
    int64_t bytes = 0;
    for (int k = 0; k < unit->input_count; k++)
        if (!only_computed || (unit->inputs[k]->op != FRIT_OP_PARAMETER && unit->inputs[k]->op != FRIT_OP_CONSTANT))
            bytes += frit_type_bytes(unit->inputs[k]->type);
    return bytes;
}

static bool transposes(const frit_node *node) {
    frit_ints order = node->op == FRIT_OP_BROADCAST ? node->attrs.broadcast->broadcast_dimensions : FRIT_NO_INTS;
    for (int i = 1; i < order.count; i++)
        if (order.at[i] < order.at[i - 1])
            return true;
    return node->op == FRIT_OP_TRANSPOSE;
}

/* Rows cannot share what a transposition loads, nor can they be cut if they are reduced. */
static bool runs_well_by_rows(const frit_unit *unit) {
    if (!unit->nest || unit->strips > 1 || (unit->updated_count && unit->node->op != FRIT_OP_DYNAMIC_UPDATE_SLICE))
        return false;
    for (int i = 0; i < unit->nest->node_count; i++) {
        const frit_node *node = unit->nest->nodes[i];
        if (transposes(node) || node->op == FRIT_OP_SCAN || frit_is_long_reduction(node))
            return false;
    }
    return true;
}

static int64_t count_rows(frit_type type, int64_t columns) {
    int64_t rows = frit_type_elements(type) / columns;
    return columns >= FEWEST_COLUMNS && rows > 1 ? rows : 0;
}

/* 0 if the product's columns are not last. */
static int64_t count_result_rows(const frit_node *node) {
    frit_ints shape = node->type.shape;
    if (node->op == FRIT_OP_CONVOLUTION)
        return node->attrs.convolution->output_feature_dimension == shape.count - 1
                   ? count_rows(node->type, shape.at[shape.count - 1])
                   : 0;
    frit_product product;
    frit_describe_product_node(node, &product);
    return count_rows(node->type, frit_product_size(&product, FRIT_ROLE_N));
}

static int count_arrays(const frit_unit *nest) {
    return nest->input_count + nest->output_count;
}

static bool has_room(const stager *s, int product, const frit_unit *nest) {
    return !s->room || s->facts[product].arrays + count_arrays(nest) <= s->room(s->options, s->units[product].node->op);
}

/* 0 if the epilogue would not pay. On a GPU it does if its accesses coalesce, and its array is one row. */
static int64_t count_epilogue_rows(const stager *s, const frit_node *node, const frit_unit *nest) {
    if (s->room)
        return node->op == FRIT_OP_DOT ||
               node->attrs.convolution->output_feature_dimension == node->type.shape.count - 1;
    int64_t rows = count_result_rows(node);
    bool pays = frit_type_bytes(node->type) >= s->caches->l2 / CACHE_SHARE && rows &&
                (frit_type_elements(node->type) / rows >= CHAINED_COLUMNS || !frit_has_long_chains(nest->nest));
    return pays ? rows : 0;
}

/* Whether each element that the nest computes needs only the value's element of the same number. */
static bool reads_own_element(frit_arena *arena, const frit_unit *unit, const frit_node *value) {
    const frit_function *nest = unit->nest;
    const frit_node *domain = unit->updated_count ? frit_updates_of(nest->results[0]) : nest->results[0];
    bool *is_moved = FRIT_ARRAY(arena, bool, nest->node_count);
    for (int i = nest->node_count - 1; i >= 0; i--) {
        const frit_node *node = nest->nodes[i];
        bool is_root = unit->updated_count && node == nest->results[0];
        for (int k = 0; k < node->operand_count; k++)
            is_moved[node->operands[k]->id] |= is_moved[i] || !(is_root ? k == 1 : frit_reads_same_element(node, k));
    }
    for (int k = 0; k < unit->input_count; k++)
        if (unit->inputs[k] == value && is_moved[k])
            return false;
    return frit_type_elements(domain->type) == frit_type_elements(value->type);
}

/* The latest product that this nest is the first to read, and can be the epilogue of; or -1. */
static int find_product(const stager *s, int nest) {
    const frit_unit *unit = &s->units[nest];
    int found = -1;
    for (int k = 0; k < unit->input_count; k++) {
        const value_facts *value = &s->values[unit->inputs[k]->id];
        if (value->maker <= found || value->first_reader != nest || !is_product(&s->units[value->maker]))
            continue;
        const frit_unit *product = &s->units[value->maker];
        if (count_epilogue_rows(s, product->node, unit) && !(unit->updated_count && reads(product, unit->inputs[0])) &&
            runs_well_by_rows(unit) && reads_own_element(s->arena, unit, product->node) &&
            has_room(s, value->maker, unit))
            found = value->maker;
    }
    return found;
}

static bool is_unset(const stager *s, const frit_node *value) {
    return frit_is_unset(frit_producer_of(value)) && s->values[value->id].reads == 1;
}

static bool can_move_up(const stager *s, const frit_unit *nest, int product) {
    for (int k = 0; k < nest->input_count; k++)
        if (s->values[nest->inputs[k]->id].made_at > product &&
            !(k < nest->updated_count && is_unset(s, nest->inputs[k])))
            return false;
    return !is_tied(s, nest);
}

static void attach_epilogue(const stager *s, int nest) {
    frit_unit *unit = &s->units[nest];
    int found = unit->nest ? find_product(s, nest) : -1;
    if (found < 0)
        return;
    const frit_unit *product = &s->units[found];
    unit_facts *facts = &s->facts[found];
    if (nest == found + 1 || can_move_up(s, unit, found)) {
        int updated = unit->updated_count ? s->values[unit->inputs[0]->id].maker : -1;
        if (updated > found && is_unset(s, unit->inputs[0])) {
            facts->unset = updated + 1;
            s->facts[updated].is_stage = true;
        }
    } else if (!is_tied(s, product) &&
               (nest - found <= NEAR_UNITS || input_bytes(product, true) <= frit_type_bytes(product->node->type))) {
        facts->place = s->values[product->node->id].made_at = nest;
        s->facts[nest].product = found + 1;
    } else {
        return;
    }
    facts->stages[FRIT_C] = nest + 1;
    s->facts[nest].is_stage = true;
    facts->arrays += count_arrays(unit);
    unit->stage = (frit_stage_role){FRIT_C, count_epilogue_rows(s, product->node, unit)};
    for (int i = 0; i < unit->output_count; i++)
        s->values[unit->outputs[i]->id].made_at = facts->place;
}

static bool is_cheap(const frit_function *nest) {
    for (int i = 0; i < nest->node_count; i++)
        if (frit_has_trait(nest->nodes[i], FRIT_TRAIT_COSTLY) &&
            frit_type_elements(nest->nodes[i]->type) == frit_type_elements(nest->results[0]->type))
            return false;
    return true;
}

/* Whether it only narrows an argument or a constant, so that its result can be kept (library/stages.h). */
static bool can_be_kept(const frit_unit *nest) {
    return nest->input_count == 1 && !input_bytes(nest, true) &&
           frit_type_elements(nest->inputs[0]->type) == frit_type_elements(nest->outputs[0]->type) &&
           input_bytes(nest, false) >= frit_type_bytes(nest->outputs[0]->type);
}

/* Whether a GPU had better compute an element each time that it loads it, than write it and read it back. */
static bool pays_at_each_load(const frit_node *node, int array, const frit_unit *nest) {
    frit_product product;
    frit_describe_product_node(node, &product);
    frit_type type = node->operands[array]->type;
    double loads = 1 / (double)frit_type_elements(type); /* Of each element. */
    for (frit_role role = 0; role < FRIT_ROLE_COUNT; role++)
        loads *= (double)frit_ceil_div(frit_product_size(&product, role),
                                       frit_array_has_role(array, role) ? 1 : RELOAD_SPAN);
    int nodes = nest->nest->node_count - nest->nest->parameter_count;
    return round(loads) <= 1 || (is_cheap(nest->nest) && input_bytes(nest, false) <= frit_type_bytes(type) &&
                                 (loads - 1) * nodes <= 2 * NODES_PER_BYTE * frit_dtypes[type.dtype].bytes);
}

/* The operand's rows must be terms or, in B, columns. Returns 0 if they are not, or if storing it would cost less. */
static int64_t count_operand_rows(const stager *s, const frit_node *node, int array, const frit_unit *nest) {
    if (s->room)
        return pays_at_each_load(node, array, nest);
    frit_type type = node->operands[array]->type;
    bool is_kept = array == FRIT_B && can_be_kept(nest) && frit_type_bytes(type) >= s->caches->l2 / CACHE_SHARE;
    if (node->op == FRIT_OP_CONVOLUTION)
        return is_kept ? count_rows(type, type.shape.at[type.shape.count - 1]) : 0;
    frit_product product;
    frit_describe_product_node(node, &product);
    const frit_product_axes *terms = &product.axes[FRIT_ROLE_K], *columns = &product.axes[FRIT_ROLE_N];
    const frit_product_axis *along = terms->at->stride[array] == 1 ? terms->at : columns->at;
    if (terms->count > 1 || (array == FRIT_B && columns->count > 1) || along->stride[array] != 1)
        return 0;
    bool runs_once = array == FRIT_A ? frit_product_size(&product, FRIT_ROLE_N) <= ONE_BLOCK_COLUMNS
                                     : frit_product_size(&product, FRIT_ROLE_M) <= ONE_SHARE_ROWS;
    bool widens = is_cheap(nest->nest) && input_bytes(nest, false) < frit_type_bytes(type);
    bool leaves_cache = frit_type_bytes(type) >= s->caches->l2 / (array == FRIT_A ? 2 : 8);
    return (leaves_cache || is_kept) && (runs_once || widens) ? count_rows(type, along->size) : 0;
}

static void attach_prologue(const stager *s, int found, int array) {
    const frit_unit *product = &s->units[found];
    unit_facts *facts = &s->facts[found];
    const value_facts *value = &s->values[product->inputs[array]->id];
    if (value->maker < 0 || value->reads > 1 || s->facts[value->maker].is_stage ||
        product->inputs[array] != frit_storage_of(product->node->operands[array]))
        return;
    frit_unit *unit = &s->units[value->maker];
    const frit_unit *epilogue = facts->stages[FRIT_C] ? &s->units[facts->stages[FRIT_C] - 1] : NULL;
    if (unit->output_count > 1 || unit->updated_count || !runs_well_by_rows(unit) ||
        (epilogue && epilogue->updated_count && reads(unit, epilogue->inputs[0])))
        return;
    bool can_wait = !is_tied(s, unit) && input_bytes(unit, true) <= frit_type_bytes(unit->outputs[0]->type);
    int64_t rows = value->maker + 1 == facts->place || can_wait ? count_operand_rows(s, product->node, array, unit) : 0;
    if (!rows || !has_room(s, found, unit))
        return;
    facts->arrays += count_arrays(unit);
    facts->stages[array] = value->maker + 1;
    s->facts[value->maker].is_stage = true;
    unit->stage = (frit_stage_role){array, rows};
}

/* Returns the end of the list. */
static frit_unit *list_step(const stager *s, int main, frit_unit *list) {
    const unit_facts *facts = &s->facts[main];
    if (facts->unset)
        *list++ = s->units[facts->unset - 1];
    const int members[] = {facts->stages[FRIT_A], facts->stages[FRIT_B], main + 1, facts->stages[FRIT_C]};
    frit_unit *first = list;
    for (size_t i = 0; i < FRIT_COUNT(members); i++) {
        if (!members[i])
            continue;
        *list = s->units[members[i] - 1];
        list->joins_previous |= list > first;
        list++;
    }
    return list;
}

void frit_find_stages(frit_arena *scratch, const frit_options *options, int (*room)(const frit_options *, frit_op),
                      frit_units *units) {
    bool has_products = false;
    for (int u = 0; u < units->count; u++) {
        has_products |= is_product(&units->at[u]);
        for (int r = 0; r < frit_count_unit_regions(&units->at[u]); r++)
            frit_find_stages(scratch, options, room, &units->at[u].regions[r]);
    }
    if (!has_products)
        return;
    stager s = {scratch,
                options,
                room,
                &frit_machine_of(options)->caches,
                units->at,
                FRIT_ARRAY(scratch, value_facts, units->function->node_count),
                FRIT_ARRAY(scratch, unit_facts, units->count)};
    gather_facts(&s, units);
    for (int u = 0; u < units->count; u++)
        attach_epilogue(&s, u);
    for (int u = 0; u < units->count; u++)
        for (int array = FRIT_A; array < FRIT_C && is_product(&units->at[u]); array++)
            attach_prologue(&s, u, array);

    frit_unit *end = units->at = FRIT_ARRAY(scratch, frit_unit, units->count);
    for (int u = 0; u < units->count; u++) {
        if (s.facts[u].product)
            end = list_step(&s, s.facts[u].product - 1, end);
        else if (!s.facts[u].is_stage && s.facts[u].place == u)
            end = list_step(&s, u, end);
    }
    FRIT_ASSERT(end == units->at + units->count);
}
