#include "report/outline.h"

#include "ops/product.h"
#include "plan/cost.h"
#include "plan/nest.h"
#include "report/words.h"

enum { OPS_IN_TITLE = 3, LONGEST_TARGET = 60, MOST_PROMINENT = 4 };

typedef struct outliner {
    frit_arena *arena;
    frit_outline outline;
    int *writers;  /* For each buffer, the latest entry to write it; or -1. */
    bool *is_read; /* For each entry. */
} outliner;

const char *frit_short_op_name(frit_arena *arena, const frit_node *node) {
    if (node->op == FRIT_OP_CUSTOM_CALL)
        return frit_printable(arena, node->attrs.custom_call->call_target_name, LONGEST_TARGET);
    return strchr(frit_ops[node->op].name, '.') + 1;
}

/* How much an op says about the kernel that it is in. */
static int prominence_of(const frit_node *node) {
    if (node->region_count || frit_has_trait(node, FRIT_TRAIT_LIBRARY | FRIT_TRAIT_UPDATES) ||
        node->op == FRIT_OP_GATHER)
        return MOST_PROMINENT;
    if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return frit_has_trait(node, FRIT_TRAIT_COSTLY) ? 3 : 2;
    return node->op != FRIT_OP_BROADCAST && node->op != FRIT_OP_RESHAPE;
}

double frit_op_weight(const frit_node *node) {
    static const double per_element[MOST_PROMINENT + 1] = {0.01, 0.5, 1, 4, 2};
    if (node->op == FRIT_OP_DOT || node->op == FRIT_OP_CONVOLUTION)
        return frit_library_flops(node);
    const frit_node *sized = node;
    if (frit_has_trait(node, FRIT_TRAIT_UPDATES))
        sized = frit_updates_of(node);
    else if (frit_has_trait(node, FRIT_TRAIT_MANY) && node->operand_count)
        sized = node->operands[0];
    return per_element[prominence_of(node)] * (double)frit_max(frit_type_elements(sized->type), 1);
}

static void collect_ops(frit_arena *arena, frit_entry *entry, const frit_step *step) {
    if (step->kind == FRIT_STEP_LIBRARY)
        FRIT_PUSH(arena, entry->ops, step->node);
    for (int n = 0; n < frit_nests_of(step).count; n++) {
        const frit_function *nest = frit_nests_of(step).at[n].function;
        for (int i = nest->parameter_count; i < nest->node_count; i++)
            if (nest->nodes[i]->op != FRIT_OP_CONSTANT && nest->nodes[i]->op != FRIT_OP_RESULT)
                FRIT_PUSH(arena, entry->ops, nest->nodes[i]);
    }
    for (int b = 0; entry->step->kind == FRIT_STEP_SMALL_LOOP && b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            collect_ops(arena, entry, frit_block_of(step, b).steps[i]);
}

static const char *name_ops(frit_arena *arena, const frit_entry *entry) {
    frit_text title = {.arena = arena};
    bool is_named[FRIT_OP_COUNT] = {0};
    int named = 0;
    for (int level = MOST_PROMINENT; level >= (named ? 1 : 0); level--)
        for (int i = 0; i < entry->ops.count && named < OPS_IN_TITLE; i++) {
            const frit_node *node = entry->ops.at[i];
            if (prominence_of(node) != level || is_named[node->op])
                continue;
            is_named[node->op] = true;
            frit_text_printf(&title, "%s%s", named++ ? " " : "", frit_short_op_name(arena, node));
        }
    return named ? title.data : "fill";
}

static const frit_location *weightiest_place(const frit_entry *entry) {
    const frit_location *place = entry->step->node ? entry->step->node->location : NULL;
    double most = 0;
    for (int i = 0; i < entry->ops.count; i++) {
        const frit_node *node = entry->ops.at[i];
        if (node->location && node->location->file.size && frit_op_weight(node) >= most) {
            most = frit_op_weight(node);
            place = node->location;
        }
    }
    return place;
}

static void keep_larger(frit_type *largest, frit_type type) {
    if (frit_type_bytes(type) > frit_type_bytes(*largest))
        *largest = type;
}

static const char *largest_result(frit_arena *arena, const frit_plan *plan, const frit_step *step) {
    if (step->kind == FRIT_STEP_COPY)
        return frit_say_bytes(arena, (double)plan->buffers.at[step->copy.from].bytes);
    frit_type largest = {FRIT_TOKEN, FRIT_NO_INTS};
    for (int i = 0; step->node && i < frit_result_count(step->node); i++)
        keep_larger(&largest, frit_result_type(step->node, i));
    frit_fused_nests nests = frit_nests_of(step);
    const frit_fused_nest *last = nests.count ? &nests.at[nests.count - 1] : NULL;
    const frit_function *nest = last && (!last->stage.rows || last->stage.array == FRIT_C) ? last->function : NULL;
    largest = nest && last->stage.rows ? nest->results[0]->type : largest;
    for (int i = 0; nest && i < nest->result_count; i++)
        keep_larger(&largest, nest->results[i]->type);
    return largest.dtype == FRIT_TOKEN ? "" : frit_say_type(arena, largest);
}

/* A slice, a gather and an update in place touch only a part of their array. A strip buffer stays in the cache. */
static double nest_traffic(frit_arena *arena, const frit_fused_nest *fused) {
    const frit_function *nest = fused->function;
    int64_t *wanted = FRIT_ARRAY(arena, int64_t, nest->node_count), bytes = 0;
    for (int i = 0; i < nest->result_count; i++) {
        const frit_node *result = nest->results[i], *producer = frit_producer_of(result);
        wanted[result->id] = frit_type_bytes(result->type);
        if (fused->arrays.at[nest->parameter_count + i] >= 0)
            bytes += frit_type_bytes((frit_updates_in_place(producer) ? frit_updates_of(producer) : result)->type);
    }
    for (int i = nest->node_count - 1; i >= 0; i--) {
        const frit_node *node = nest->nodes[i];
        int64_t whole = frit_type_bytes(node->type), part = frit_min(wanted[i], whole);
        if (i < nest->parameter_count && fused->arrays.at[i] >= 0)
            bytes += part;
        for (int k = frit_updates_in_place(node); k < node->operand_count; k++)
            wanted[node->operands[k]->id] +=
                frit_has_trait(node, FRIT_TRAIT_VIEW) ? part : frit_type_bytes(node->operands[k]->type);
    }
    return (double)bytes;
}

static void describe(outliner *o, frit_entry *entry) {
    const frit_step *step = entry->step;
    frit_cost cost = frit_step_cost(o->outline.plan, step);
    entry->flops = cost.flops + cost.transcendentals;
    entry->bytes = step->kind == FRIT_STEP_FUSION ? 0 : cost.bytes_accessed;
    for (int n = 0; step->kind == FRIT_STEP_FUSION && n < frit_nests_of(step).count; n++)
        entry->bytes += nest_traffic(o->arena, &frit_nests_of(step).at[n]);

    collect_ops(o->arena, entry, step);
    entry->location = weightiest_place(entry);
    entry->shape = largest_result(o->arena, o->outline.plan, step);
    entry->title = name_ops(o->arena, entry);
    switch (step->kind) {
    case FRIT_STEP_FUSION: entry->kind = "fusion"; break;
    case FRIT_STEP_LIBRARY: entry->kind = "library"; break;
    case FRIT_STEP_SMALL_LOOP:
        entry->kind = step->node ? "small loop" : "short steps";
        entry->title = step->node ? frit_format(o->arena, "while: %s", entry->title) : entry->title;
        break;
    case FRIT_STEP_COPY: entry->kind = entry->title = "copy"; break;
    case FRIT_STEP_CASE: entry->kind = "branch", entry->title = "case"; break;
    default: entry->kind = "loop", entry->title = "while"; break;
    }
}

static void add_once(frit_arena *arena, frit_int_list *list, int value) {
    for (int i = 0; i < list->count; i++)
        if (list->at[i] == value)
            return;
    FRIT_PUSH(arena, *list, value);
}

static void link_entries(outliner *o, int from, int to) {
    add_once(o->arena, &o->outline.entries[to].inputs, from);
    o->is_read[from] = true;
}

/* What was written within a finished loop or branch comes out through that entry. */
static int outermost_writer(outliner *o, int buffer) {
    int writer = o->writers[buffer];
    for (int outer; writer >= 0 && (outer = o->outline.entries[writer].within) >= 0; writer = outer)
        link_entries(o, writer, outer);
    return writer;
}

static void note_read(outliner *o, int entry, int buffer) {
    const frit_image_buffer *read = &o->outline.plan->buffers.at[buffer];
    int writer = outermost_writer(o, buffer);
    if (writer >= 0 && writer != entry)
        link_entries(o, writer, entry);
    else if (writer < 0 && read->kind == FRIT_BUFFER_PARAMETER)
        add_once(o->arena, &o->outline.entries[entry].arguments, read->index);
}

static void note_write(outliner *o, int entry, int buffer) {
    if (!o->outline.plan->buffers.at[buffer].bytes)
        return;
    o->writers[buffer] = entry;
    if (o->outline.spans[buffer].writer < 0)
        o->outline.spans[buffer].writer = entry;
}

static void note_each(outliner *o, int entry, frit_buffer_ids buffers, int reads) {
    for (int i = 0; i < buffers.count; i++)
        if (buffers.at[i] >= 0)
            (i < reads ? note_read : note_write)(o, entry, buffers.at[i]);
}

/* The steps within a small loop count as its own. */
static void note_accesses(outliner *o, int entry, const frit_step *step) {
    for (int b = 0; o->outline.entries[entry].step->kind == FRIT_STEP_SMALL_LOOP && b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            note_accesses(o, entry, frit_block_of(step, b).steps[i]);
    if (step->kind == FRIT_STEP_LIBRARY)
        note_each(o, entry, step->library.operands, step->library.operands.count);
    for (int n = 0; n < frit_nests_of(step).count; n++)
        note_each(o, entry, frit_nests_of(step).at[n].arrays, frit_nests_of(step).at[n].function->parameter_count);
    switch (step->kind) {
    case FRIT_STEP_LIBRARY: note_each(o, entry, step->library.results, 0); break;
    case FRIT_STEP_COPY:
        note_read(o, entry, step->copy.from);
        note_write(o, entry, step->copy.to);
        break;
    case FRIT_STEP_WHILE:
        note_read(o, entry, step->loop.predicate);
        for (int i = 0; i < step->loop.swap_count; i++) {
            note_write(o, entry, step->loop.swaps[i].carry);
            note_write(o, entry, step->loop.swaps[i].next);
        }
        break;
    case FRIT_STEP_CASE: note_read(o, entry, step->branch.index); break;
    default: break;
    }
}

static void add_block(outliner *o, frit_block block) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        int first = o->outline.count;
        for (int b = 0; step->kind != FRIT_STEP_SMALL_LOOP && b < frit_count_blocks(step); b++)
            add_block(o, frit_block_of(step, b));
        int entry = o->outline.count++;
        o->outline.entries[entry] = (frit_entry){step, .within = -1};
        describe(o, &o->outline.entries[entry]);
        note_accesses(o, entry, step);
        for (int inner = first; inner < entry; inner++) {
            if (o->outline.entries[inner].within < 0)
                o->outline.entries[inner].within = entry;
            if (!o->is_read[inner])
                link_entries(o, inner, entry);
        }
    }
}

static void mark_results(outliner *o, int result_count) {
    const frit_plan *plan = o->outline.plan;
    for (int b = 0; b < plan->buffers.count; b++) {
        const frit_image_buffer *buffer = &plan->buffers.at[b];
        int result = buffer->kind == FRIT_BUFFER_RESULT ? buffer->index : -1;
        for (int i = 0; buffer->kind == FRIT_BUFFER_PARAMETER && i < result_count; i++)
            result = plan->result_aliases[i] == buffer->index ? i : result;
        if (result >= 0 && o->writers[b] >= 0)
            add_once(o->arena, &o->outline.entries[outermost_writer(o, b)].results, result);
    }
}

/* How many of the ascending times come before this one. */
static int count_before(const int *times, int count, int64_t time) {
    int low = 0;
    for (int high = count; low < high;) {
        int middle = low + (high - low) / 2;
        if (times[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Lifetimes are in the planner's times. A step that computes runs when its workspace starts to be used. */
static void find_spans(outliner *o) {
    const frit_plan *plan = o->outline.plan;
    int count = o->outline.count, *times = FRIT_ARRAY(o->arena, int, count);
    for (int e = 0, now = 0; e < count; e++) {
        const frit_step *step = o->outline.entries[e].step;
        int own = step->kind == FRIT_STEP_COPY ? (int)frit_max(now + 1, plan->buffers.at[step->copy.to].first)
                  : step->workspace            ? plan->buffers.at[step->workspace].first
                                               : now;
        times[e] = now = (int)frit_max(now, own);
    }
    int64_t *changes = FRIT_ARRAY(o->arena, int64_t, count + 1), live = 0;
    for (int b = 0; b < plan->buffers.count; b++) {
        const frit_image_buffer *buffer = &plan->buffers.at[b];
        frit_buffer_span *span = &o->outline.spans[b];
        bool is_scratch = buffer->kind == FRIT_BUFFER_SCRATCH;
        span->first = is_scratch ? count_before(times, count, buffer->first) : 0;
        span->last = (is_scratch ? count_before(times, count, (int64_t)buffer->last + 1) : count) - 1;
        if (is_scratch && span->first <= span->last) {
            changes[span->first] += buffer->bytes;
            changes[span->last + 1] -= buffer->bytes;
        }
    }
    for (int e = 0; e < count; e++)
        o->outline.entries[e].live_bytes = live += changes[e];
}

frit_outline frit_make_outline(frit_arena *arena, const frit_plan *plan, int result_count) {
    outliner o = {arena,
                  {plan, FRIT_ARRAY(arena, frit_entry, plan->step_count), 0,
                   FRIT_ARRAY(arena, frit_buffer_span, plan->buffers.count)},
                  FRIT_ARRAY(arena, int, plan->buffers.count),
                  FRIT_ARRAY(arena, bool, plan->step_count)};
    for (int b = 0; b < plan->buffers.count; b++)
        o.writers[b] = o.outline.spans[b].writer = -1;
    add_block(&o, plan->main);
    mark_results(&o, result_count);
    find_spans(&o);
    return o.outline;
}
