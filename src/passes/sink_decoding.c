/* What enters a loop or a branch is stored. If that is weights which were decoded from something far smaller, and only
 * thin products read them, then the decoding moves inside, where it fuses with those products:
 *
 *     w = f32(q) * s;  for i: x = dot(x, w)   ->   for i: x = dot(x, f32(q) * s)
 *
 * So does the unpacking of an array of 2 or 4 bits, whatever reads it. */
#include "ops/sub_byte.h"
#include "passes/counted_loops.h"
#include "passes/passes.h"
#include "passes/thin_products.h"
#include "passes/weight_sources.h"

enum { MAX_DECODING_NODES = 64, MAX_COPIED_CONSTANT = 256 /* Bytes. */ };

/* The ops that compute a value, each after its operands, from the *sources* among them. */
typedef struct decoding {
    const frit_node *nodes[MAX_DECODING_NODES];
    int count, entered;
    int64_t source_bytes;
} decoding;

typedef struct sinker {
    frit_builder *outer;
    const frit_node *op;
    const decoding **decodings; /* For each parameter of the regions, or NULL. */
    int first, count;           /* The operands that are those parameters. */
    frit_node_list sources;     /* They become further operands. */
} sinker;

static bool sink_into(frit_builder *b, const frit_node *op, const frit_node **results);

static bool is_control(const frit_node *node) {
    return node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
}

static bool is_source(const frit_node *node) {
    if (node->op == FRIT_OP_CONSTANT)
        return frit_type_bytes(node->type) > MAX_COPIED_CONSTANT;
    return node->op != FRIT_OP_IOTA && !frit_reduces_nothing(frit_producer_of(node)) &&
           !frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW);
}

static int find_node(const frit_node *const *nodes, int count, const frit_node *node) {
    while (count-- && nodes[count] != node)
        continue;
    return count;
}

/* False if it is too long. */
static bool add_nodes(decoding *d, const frit_node *node) {
    if (find_node(d->nodes, d->count, node) >= 0)
        return true;
    if (++d->entered > MAX_DECODING_NODES)
        return false;
    for (int k = 0; k < node->operand_count && !is_source(node); k++)
        if (!add_nodes(d, node->operands[k]))
            return false;
    d->nodes[d->count++] = node;
    d->source_bytes += is_source(node) ? frit_type_bytes(node->type) : 0;
    return true;
}

/* Returns NULL unless the value is cheap to compute from an array of codes, and half as large again as its sources. */
static const decoding *find_decoding(frit_arena *arena, const frit_node *value) {
    decoding d = {.count = 0};
    if (is_source(value) || !add_nodes(&d, value) || 3 * d.source_bytes > 2 * frit_type_bytes(value->type))
        return NULL;
    const frit_node *codes = frit_find_weight_source(value, 0).array;
    bool is_decoded = codes && frit_type_elements(value->type) <= 8 * frit_type_bytes(codes->type);
    return is_decoded ? FRIT_COPY(arena, decoding, &d, 1) : NULL;
}

static const bool *find_stored_parameters(frit_arena *arena, const frit_node *op);

/* Marks the nodes that something other than a thin product or a gather reads, directly or through cheap ops. */
static const bool *find_stored_nodes(frit_arena *arena, const frit_function *region, bool is_body) {
    bool *is_stored = FRIT_ARRAY(arena, bool, region->node_count);
    for (int i = 0; i < region->result_count; i++)
        is_stored[region->results[i]->id] |= !is_body || region->results[i] != region->nodes[i];
    for (int i = region->node_count - 1; i >= region->parameter_count; i--) {
        const frit_node *node = region->nodes[i];
        const bool *inner = is_control(node) ? find_stored_parameters(arena, node) : NULL;
        if (node->op == FRIT_OP_RESULT && node->operands[0]->op == FRIT_OP_WHILE)
            is_stored[node->operands[0]->operands[node->attrs.position->index]->id] |= is_stored[i];
        for (int k = 0; k < node->operand_count; k++) {
            bool stores = is_source(node) || is_stored[i];
            if (inner)
                stores = k < (node->op == FRIT_OP_CASE) || inner[k - (node->op == FRIT_OP_CASE)];
            else if (node->op == FRIT_OP_DOT)
                stores = frit_thin_weights_of(node) != k;
            else if (node->op == FRIT_OP_GATHER && k == 0)
                stores = false;
            is_stored[node->operands[k]->id] |= stores;
        }
    }
    return is_stored;
}

static const bool *find_stored_parameters(frit_arena *arena, const frit_node *op) {
    int count = op->regions[0]->parameter_count;
    bool *is_stored = FRIT_ARRAY(arena, bool, count);
    for (int r = 0; r < op->region_count; r++) {
        const bool *within = find_stored_nodes(arena, op->regions[r], op->op == FRIT_OP_WHILE && r == 1);
        for (int i = 0; i < count; i++)
            is_stored[i] |= within[i] || (op->op == FRIT_OP_WHILE && !frit_is_invariant(op, i));
    }
    return is_stored;
}

static const frit_node *decode_inside(const sinker *s, frit_builder *b, const decoding *d,
                                      const frit_node *const *sources) {
    const frit_node *copies[MAX_DECODING_NODES] = {0};
    for (int i = 0; i < d->count; i++) {
        const frit_node *node = d->nodes[i], **operands = FRIT_ARRAY(b->arena, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count && !is_source(node); k++)
            operands[k] = copies[find_node(d->nodes, i, node->operands[k])];
        b->location = node->location;
        copies[i] = is_source(node) ? sources[find_node(s->sources.at, s->sources.count, node)]
                                    : frit_build_like(b, node, operands);
    }
    return copies[d->count - 1];
}

/* Copies the region's ops, and lets the decoding sink further into any of its own loops and branches. */
static void copy_ops(frit_builder *b, const frit_function *region, const frit_node **copies) {
    const frit_node ***results = FRIT_ARRAY(b->arena, const frit_node **, region->node_count);
    for (int i = region->parameter_count; i < region->node_count; i++) {
        frit_node node = *region->nodes[i];
        const frit_node **operands = FRIT_ARRAY(b->arena, const frit_node *, node.operand_count);
        for (int k = 0; k < node.operand_count; k++)
            operands[k] = copies[node.operands[k]->id];
        b->location = node.location;
        if (node.op == FRIT_OP_RESULT && results[node.operands[0]->id]) {
            copies[i] = results[node.operands[0]->id][node.attrs.position->index];
            continue;
        }
        node.operands = operands;
        const frit_node **sunk = is_control(&node) ? FRIT_ARRAY(b->arena, const frit_node *, node.result_count) : NULL;
        if (sunk && sink_into(b, &node, sunk))
            results[i] = sunk;
        else
            copies[i] = frit_build_like(b, &node, operands);
    }
}

static const frit_function *rebuild_region(const sinker *s, const frit_function *region, bool is_body) {
    frit_builder b = frit_builder_nested(s->outer);
    const frit_node **copies = FRIT_ARRAY(b.arena, const frit_node *, region->node_count);
    const frit_node **sources = FRIT_ARRAY(b.arena, const frit_node *, s->sources.count);
    for (int i = 0; i < s->count; i++)
        if (!s->decodings[i])
            copies[i] = frit_build_parameter(&b, region->nodes[i]->type);
    for (int i = 0; i < s->sources.count; i++)
        sources[i] = frit_build_parameter(&b, s->sources.at[i]->type);
    for (int i = 0; i < s->count; i++)
        if (s->decodings[i])
            copies[i] = decode_inside(s, &b, s->decodings[i], sources);
    copy_ops(&b, region, copies);
    frit_node_list results = {0};
    for (int i = 0; i < region->result_count; i++)
        if (!is_body || !s->decodings[i])
            FRIT_PUSH(b.arena, results, copies[region->results[i]->id]);
    for (int i = 0; is_body && i < s->sources.count; i++)
        FRIT_PUSH(b.arena, results, sources[i]);
    return frit_builder_end(&b, region->name, results.at, results.count);
}

static void choose_decodings(sinker *s) {
    frit_arena *arena = s->outer->arena;
    const bool *is_stored = NULL;
    for (int i = 0; i < s->count; i++) {
        const frit_node *value = s->op->operands[s->first + i];
        const decoding *d =
            s->op->op == FRIT_OP_CASE || frit_is_invariant(s->op, i) ? find_decoding(arena, value) : NULL;
        if (d && !frit_is_sub_byte(value->type.dtype)) {
            is_stored = is_stored ? is_stored : find_stored_parameters(arena, s->op);
            d = is_stored[i] ? NULL : d;
        }
        s->decodings[i] = d;
        for (int n = 0; d && n < d->count; n++)
            if (is_source(d->nodes[n]) && find_node(s->sources.at, s->sources.count, d->nodes[n]) < 0)
                FRIT_PUSH(arena, s->sources, d->nodes[n]);
    }
}

static bool sink_into(frit_builder *b, const frit_node *op, const frit_node **results) {
    int first = op->op == FRIT_OP_CASE, count = op->operand_count - first;
    sinker s = {b, op, FRIT_ARRAY(b->arena, const decoding *, count), first, .count = count};
    choose_decodings(&s);
    if (!s.sources.count)
        return false;
    frit_node_list operands = {0};
    for (int k = 0; k < op->operand_count; k++)
        if (k < first || !s.decodings[k - first])
            FRIT_PUSH(b->arena, operands, op->operands[k]);
    for (int i = 0; i < s.sources.count; i++)
        FRIT_PUSH(b->arena, operands, s.sources.at[i]);
    const frit_function **regions = FRIT_ARRAY(b->arena, const frit_function *, op->region_count);
    for (int r = 0; r < op->region_count; r++)
        regions[r] = rebuild_region(&s, op->regions[r], op->op == FRIT_OP_WHILE && r == 1);
    const frit_node *sunk = frit_build(b, (frit_node){.op = op->op,
                                                      .operands = operands.at,
                                                      .operand_count = operands.count,
                                                      .regions = regions,
                                                      .region_count = op->region_count});
    for (int i = 0, next = 0; i < op->result_count; i++)
        results[i] = op->op == FRIT_OP_WHILE && s.decodings[i] ? op->operands[i] : frit_build_result(b, sunk, next++);
    return true;
}

static bool sink_decoding(const frit_match *m) {
    return sink_into(m->b, m->node, m->results);
}

static const frit_rule rules[] = {
    {FRIT_OP_WHILE, "sink-into-loop", sink_decoding},
    {FRIT_OP_CASE, "sink-into-branch", sink_decoding},
};

const frit_pass frit_sink_decoding_pass = FRIT_PASS("sink-decoding", rules);
