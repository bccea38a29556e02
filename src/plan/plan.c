/* Buffer assignment. It walks each function's units in order, gives every stored value a buffer, and writes the steps.
 * A value takes over the buffer of an input that nothing needs afterwards, where its op can work in place.
 *
 *   %a = dot %x, %w        dot     x, w -> scratch 1
 *   %b = tanh %a      =>   fusion  scratch 1 -> scratch 1
 *   %c = dot %b, %v        dot     scratch 1, v -> result 0 */
#include "ops/product.h"
#include "passes/carries.h"
#include "plan/buffers.h"
#include "plan/nest.h"
#include "plan/units.h"

#include <limits.h>

/* The planning of one function, at one place in the program. */
typedef struct walk {
    frit_planner *p;
    int number;
    frit_step_list steps;
    int now; /* Counts the function's own steps. */
    /* For each value: its buffer, or its strip buffer's complement; the last step to read it; where it must end up, or
     * 0. */
    int *buffers, *last_reads, *destinations;
} walk;

typedef struct block_request {
    const frit_units *units;
    int number;
    const int *parameters;
    const int *destinations; /* NULL leaves the results where they are. */
    frit_swap_list *swaps;
} block_request;

/* If the request has no destinations, `first_result` gets the buffer of that result. */
static frit_block plan_block(frit_planner *p, block_request request, int *first_result);

static int new_buffer(const walk *w, frit_type type) {
    return frit_type_bytes(type) ? frit_add_buffer(w->p, frit_buffer_for(FRIT_BUFFER_SCRATCH, type, 0), w->number)
                                 : FRIT_NO_BYTES;
}

static int buffer_of(const walk *w, const frit_node *value) {
    if (value->op == FRIT_OP_CONSTANT && !w->buffers[value->id]) {
        w->buffers[value->id] = frit_add_buffer(w->p, frit_buffer_for(FRIT_BUFFER_CONSTANT, value->type, 0), 0);
        frit_buffer_at(w->p, w->buffers[value->id])->value = value;
    }
    return w->buffers[value->id];
}

/* The value may be NULL, for a result that nothing uses. */
static void define(const walk *w, const frit_node *value, int buffer) {
    frit_buffer_state *state = frit_buffer_at(w->p, buffer);
    if (state->owner == w->number)
        state->busy_until = (int)frit_max(state->busy_until, value ? w->last_reads[value->id] : w->now);
    if (!value)
        return;
    w->buffers[value->id] = buffer;
    if (!state->value || (frit_is_unset(frit_producer_of(state->value)) && value->op != FRIT_OP_PARAMETER))
        state->value = value;
}

/* Whether this walk may overwrite the buffer, and no later step needs what it holds. */
static bool is_expiring(const walk *w, int buffer) {
    const frit_buffer_state *state = frit_buffer_at(w->p, buffer);
    return state->owner == w->number && state->busy_until <= w->now;
}

static bool is_writable(const walk *w, const frit_unit *unit, int input) {
    int buffer = buffer_of(w, unit->inputs[input]);
    bool is_free = is_expiring(w, buffer);
    for (int k = 0; is_free && k < unit->input_count; k++)
        is_free = k == input || buffer_of(w, unit->inputs[k]) != buffer ||
                  (unit->updated_count == 1 && frit_can_share_updated(w->p->scratch, unit->nest, k));
    return is_free;
}

/* A buffer that holds the unit's input and may be overwritten: the input's own, or else a copy. */
static int writable_input(walk *w, const frit_unit *unit, int input) {
    int buffer = buffer_of(w, unit->inputs[input]);
    if (is_writable(w, unit, input))
        return buffer;
    int copy = new_buffer(w, unit->inputs[input]->type);
    frit_add_copy(w->p, &w->steps, buffer, copy);
    return copy;
}

typedef struct fusion {
    const frit_unit *units;
    const bool **same_element; /* For each nest and input. */
    int nest_count;
    frit_buffer_list claimed; /* The buffers that its outputs have taken so far. */
    FRIT_VECTOR(int64_t) strip_bytes;
} fusion;

/* The nest itself must read it element for element, and earlier ones only in the strip that they are at. */
static bool can_overwrite(const walk *w, const fusion *f, int nest, int buffer) {
    if (!is_expiring(w, buffer))
        return false;
    for (int i = 0; i < f->claimed.count; i++)
        if (f->claimed.at[i] == buffer)
            return false;
    for (int s = 0; s < f->nest_count; s++)
        for (int k = 0; k < f->units[s].input_count; k++)
            if (w->buffers[f->units[s].inputs[k]->id] == buffer &&
                (s > nest ||
                 !(f->same_element[s][k] || (s < nest && f->units[s].aligned_rows[k] % f->units->strips == 0))))
                return false;
    return true;
}

/* A destination is taken only by the value that is bound for it. Such a value takes no other buffer while its
 * destination is in use, since a later start gives it a better chance of being computed there. */
static int choose_output(const walk *w, const fusion *f, int nest, const frit_node *output) {
    int destination = w->destinations[output->id];
    bool waits = destination && frit_buffer_at(w->p, destination)->buffer.last >= 0;
    for (int s = nest; s >= 0; s--)
        for (int k = 0; k < f->units[s].input_count; k++) {
            int buffer = w->buffers[f->units[s].inputs[k]->id];
            if (buffer <= 0 || frit_buffer_at(w->p, buffer)->buffer.bytes != frit_type_bytes(output->type))
                continue;
            if (!w->p->options.reuses_across_types && f->units[s].inputs[k]->type.dtype != output->type.dtype)
                continue;
            bool suits = buffer == destination || (!waits && !frit_buffer_at(w->p, buffer)->is_destination);
            if (suits && can_overwrite(w, f, nest, buffer))
                return buffer;
        }
    return new_buffer(w, output->type);
}

static frit_fused_nest plan_nest(walk *w, fusion *f, int nest) {
    const frit_unit *unit = &f->units[nest];
    int count = unit->input_count + unit->output_count;
    int *inputs = FRIT_ARRAY(w->p->arena, int, count), *outputs = inputs + unit->input_count;
    for (int k = 0; k < unit->input_count; k++)
        inputs[k] = k < unit->updated_count ? writable_input(w, unit, k) : buffer_of(w, unit->inputs[k]);
    for (int i = 0; i < unit->output_count; i++) {
        const frit_node *output = unit->outputs[i];
        if (unit->strips > 1 && w->last_reads[output->id] <= w->now) {
            outputs[i] = w->buffers[output->id] = ~f->strip_bytes.count;
            FRIT_PUSH(w->p->arena, f->strip_bytes, frit_type_bytes(output->type) / unit->strips);
            continue;
        }
        outputs[i] = i < unit->updated_count ? inputs[i] : choose_output(w, f, nest, output);
        FRIT_PUSH(w->p->scratch, f->claimed, outputs[i]);
        define(w, output, outputs[i]);
    }
    return (frit_fused_nest){unit->nest, {inputs, count}, unit->reasons, unit->stage};
}

static void plan_fusion(walk *w, const frit_unit *units, int count) {
    fusion f = {.units = units, .same_element = FRIT_ARRAY(w->p->scratch, const bool *, count), .nest_count = count};
    frit_fused_nest *nests = FRIT_ARRAY(w->p->arena, frit_fused_nest, count);
    for (int n = 0; n < count; n++)
        f.same_element[n] = frit_overwritable_inputs(w->p->scratch, units[n].nest);
    for (int n = 0; n < count; n++)
        nests[n] = plan_nest(w, &f, n);
    frit_fusion_step step = {{nests, count}, units[0].strips, {f.strip_bytes.at, f.strip_bytes.count}};
    frit_add_step(w->p, &w->steps, (frit_step){FRIT_STEP_FUSION, .node = units[count - 1].node, .fusion = step});
}

/* The unit's input buffers, with room for its outputs' after them. */
static int *input_buffers(const walk *w, const frit_unit *unit) {
    int *buffers = FRIT_ARRAY(w->p->arena, int, unit->input_count + unit->output_count);
    for (int k = 0; k < unit->input_count; k++)
        buffers[k] = buffer_of(w, unit->inputs[k]);
    return buffers;
}

static void plan_library_call(walk *w, const frit_unit *unit) {
    int *buffers = input_buffers(w, unit), *results = buffers + unit->input_count;
    frit_ints aliases = unit->node->op == FRIT_OP_CUSTOM_CALL ? unit->node->attrs.custom_call->aliases : FRIT_NO_INTS;
    for (int i = 0; i < aliases.count; i += 2)
        results[aliases.at[i]] = buffers[aliases.at[i + 1]] = writable_input(w, unit, (int)aliases.at[i + 1]);
    for (int i = 0; i < unit->output_count; i++) {
        results[i] = results[i] ? results[i] : new_buffer(w, frit_result_type(unit->node, i));
        define(w, unit->outputs[i], results[i]);
    }
    frit_add_step(
        w->p, &w->steps,
        (frit_step){.kind = FRIT_STEP_LIBRARY,
                    .node = unit->node,
                    .library = {{buffers, unit->input_count}, {results, unit->output_count}, .shifts = unit->shifts}});
}

/* In a stage's list of arrays, the product's own. */
enum { TILE = -1 };

static frit_fused_nest plan_prologue(const walk *w, const frit_unit *unit) {
    int *arrays = input_buffers(w, unit);
    arrays[unit->input_count] = TILE;
    w->buffers[unit->outputs[0]->id] = FRIT_NO_BYTES;
    return (frit_fused_nest){unit->nest, {arrays, unit->input_count + 1}, unit->reasons, unit->stage};
}

/* The epilogue may overwrite nothing that the rest of the step reads. The sums get a buffer only if they are read
 * later, or if they can share a new one with a result of the epilogue. */
static frit_fused_nest plan_epilogue(walk *w, const frit_unit *units, int count, int *sums) {
    const frit_unit *unit = &units[count - 1];
    const frit_node *product = units[count - 2].node;
    fusion f = {unit, &(const bool *){frit_overwritable_inputs(w->p->scratch, unit->nest)}, .nest_count = 1};
    for (const frit_unit *other = units; other < unit; other++)
        for (int k = 0; k < other->input_count; k++)
            FRIT_PUSH(w->p->scratch, f.claimed, buffer_of(w, other->inputs[k]));
    int first_new = w->p->buffers.count;
    w->buffers[product->id] = TILE;
    frit_fused_nest nest = plan_nest(w, &f, 0);
    if (w->last_reads[product->id] > w->now)
        define(w, product, *sums = new_buffer(w, product->type));
    for (int i = unit->updated_count; i < unit->output_count && !*sums; i++) {
        int output = nest.arrays.at[unit->input_count + i];
        bool is_new = output >= first_new && frit_buffer_at(w->p, output)->buffer.kind == FRIT_BUFFER_SCRATCH;
        if (is_new && frit_type_bytes(unit->outputs[i]->type) == frit_type_bytes(product->type))
            *sums = output;
    }
    return nest;
}

/* The units are its prologues, the product, and then perhaps its epilogue. */
static void plan_staged_product(walk *w, const frit_unit *units, int count) {
    frit_fused_nest *stages = FRIT_ARRAY(w->p->arena, frit_fused_nest, count - 1);
    const frit_unit *product = units;
    for (; product->nest; product++)
        stages[product - units] = plan_prologue(w, product);
    int *buffers = input_buffers(w, product), *sums = buffers + product->input_count;
    if (units[count - 1].nest)
        stages[count - 2] = plan_epilogue(w, units, count, sums);
    else
        define(w, product->node, *sums = new_buffer(w, product->node->type));
    frit_add_step(
        w->p, &w->steps,
        (frit_step){.kind = FRIT_STEP_LIBRARY,
                    .node = product->node,
                    .library = {{buffers, product->input_count}, {sums, 1}, product->shifts, {stages, count - 1}}});
}

static void touch_all(frit_planner *p, const int *buffers, int count) {
    p->time++;
    for (int i = 0; i < count; i++)
        frit_touch_buffer(p, buffers[i]);
}

/* Lets an inner walk overwrite the buffer, where some value of its own must end up. Returns what to restore. */
static frit_buffer_state lend(frit_planner *p, int buffer, int borrower) {
    frit_buffer_state *state = frit_buffer_at(p, buffer), before = *state;
    if (buffer != FRIT_NO_BYTES)
        *state = (frit_buffer_state){state->buffer,     state->value,     state->merged_into,
                                     .owner = borrower, .busy_until = -1, .is_destination = true};
    return before;
}

static void take_back(frit_planner *p, int buffer, frit_buffer_state before) {
    frit_buffer_state *state = frit_buffer_at(p, buffer);
    before.buffer = state->buffer;
    before.value = state->value;
    *state = before;
}

static void plan_loop(walk *w, const frit_unit *unit) {
    frit_planner *p = w->p;
    int count = unit->input_count, *carries = input_buffers(w, unit), inner = ++p->walks;
    for (int k = 0; k < count; k++)
        if (!frit_is_invariant(unit->node, k))
            carries[k] = writable_input(w, unit, k);
    touch_all(p, carries, count);
    int start = p->time;
    frit_counted_loop counting = frit_count_trips(p->scratch, unit->node);
    double runs = p->runs;
    p->runs *= (double)frit_max(counting.trips, 1);

    frit_loop_step loop = {0};
    loop.condition =
        plan_block(p, (block_request){&unit->regions[0], ++p->walks, carries, NULL, NULL}, &loop.predicate);
    touch_all(p, &loop.predicate, 1);

    /* The body borrows the carries that it changes. */
    frit_buffer_state *before = FRIT_ARRAY(p->scratch, frit_buffer_state, count);
    for (int k = 0; k < count; k++)
        before[k] = frit_is_invariant(unit->node, k) ? *frit_buffer_at(p, carries[k]) : lend(p, carries[k], inner);
    frit_swap_list swaps = {0};
    loop.body = plan_block(p, (block_request){&unit->regions[1], inner, carries, carries, &swaps}, NULL);
    loop.swaps = swaps.at;
    loop.swap_count = swaps.count;
    p->runs = runs;
    touch_all(p, carries, count);
    for (int k = 0; k < count; k++)
        take_back(p, carries[k], before[k]);
    for (int k = 0; k < count; k++)
        define(w, unit->outputs[k], carries[k]);

    frit_add_step(p, &w->steps, (frit_step){FRIT_STEP_WHILE, .node = unit->node, .loop = loop});
    for (int i = 0; i < swaps.count; i++) {
        frit_hold_buffer_since(p, swaps.at[i].carry, start);
        frit_hold_buffer_since(p, swaps.at[i].next, start);
    }
    if (p->options.has_small_loops)
        frit_wrap_small_loop(p, &w->steps, carries, count, start);
    if (p->options.has_parallel_loops)
        frit_mark_parallel_loop(p, &w->steps, &counting, carries, start);
}

/* The input whose buffer a case's result takes over, or 0. Some branch passes it on to that result, or updates it. */
static int input_kept_as(const walk *w, const frit_unit *unit, int result, const bool *taken) {
    for (int r = 0; r < unit->node->region_count; r++) {
        const frit_node *root = frit_root_of_chain(unit->node->regions[r]->results[result]);
        if (root->op == FRIT_OP_PARAMETER && !taken[root->id + 1] && is_writable(w, unit, root->id + 1))
            return root->id + 1;
    }
    return 0;
}

static void plan_case(walk *w, const frit_unit *unit) {
    frit_planner *p = w->p;
    const frit_node *node = unit->node;
    int *buffers = input_buffers(w, unit), *results = buffers + unit->input_count;
    bool *taken = FRIT_ARRAY(p->scratch, bool, unit->input_count);
    for (int i = 0; i < unit->output_count; i++) {
        int input = input_kept_as(w, unit, i, taken);
        taken[input] = input != 0;
        results[i] = input ? buffers[input] : new_buffer(w, node->result_types[i]);
    }
    touch_all(p, buffers, unit->input_count);
    frit_block *blocks = FRIT_ARRAY(p->arena, frit_block, node->region_count);
    frit_buffer_state *before = FRIT_ARRAY(p->scratch, frit_buffer_state, unit->input_count);
    for (int r = 0; r < node->region_count; r++) {
        int inner = ++p->walks;
        for (int k = 0; k < unit->input_count; k++)
            if (taken[k])
                before[k] = lend(p, buffers[k], inner);
        blocks[r] = plan_block(p, (block_request){&unit->regions[r], inner, buffers + 1, results, NULL}, NULL);
        for (int k = 0; k < unit->input_count; k++)
            if (taken[k])
                take_back(p, buffers[k], before[k]);
    }
    touch_all(p, buffers, unit->input_count + unit->output_count);
    for (int i = 0; i < unit->output_count; i++)
        define(w, unit->outputs[i], results[i]);
    frit_add_step(p, &w->steps,
                  (frit_step){FRIT_STEP_CASE, .node = node, .branch = {buffers[0], blocks, node->region_count}});
}

static walk begin_walk(frit_planner *p, const block_request *request) {
    const frit_units *units = request->units;
    const frit_function *function = units->function;
    walk w = {.p = p,
              .number = request->number,
              .buffers = FRIT_ARRAY(p->scratch, int, function->node_count),
              .last_reads = FRIT_ARRAY(p->scratch, int, function->node_count),
              .destinations = FRIT_ARRAY(p->scratch, int, function->node_count)};
    for (int u = 0, step = 0; u < units->count; u++) {
        step += !units->at[u].joins_previous;
        for (int k = 0; k < units->at[u].input_count; k++)
            w.last_reads[units->at[u].inputs[k]->id] = step;
    }
    for (int i = 0; i < function->result_count; i++) {
        int value = frit_storage_of(function->results[i])->id;
        w.last_reads[value] = INT_MAX;
        w.destinations[value] = request->destinations ? request->destinations[i] : 0;
    }
    for (int i = 0; i < function->parameter_count; i++)
        define(&w, function->nodes[i], request->parameters[i]);
    return w;
}

static frit_block plan_block(frit_planner *p, block_request request, int *first_result) {
    frit_units units = *request.units;
    const frit_function *function = units.function;
    walk w = begin_walk(p, &request);
    for (int u = 0, nests; u < units.count; u += nests) {
        const frit_unit *unit = &units.at[u];
        for (nests = 1; u + nests < units.count && unit[nests].joins_previous;)
            nests++;
        w.now++;
        if (unit->stage.rows || unit[nests - 1].stage.rows)
            plan_staged_product(&w, unit, nests);
        else if (unit->nest)
            plan_fusion(&w, unit, nests);
        else if (unit->node->op == FRIT_OP_WHILE)
            plan_loop(&w, unit);
        else if (unit->node->op == FRIT_OP_CASE)
            plan_case(&w, unit);
        else if (frit_is_unset(unit->node))
            define(&w, unit->outputs[0], new_buffer(&w, unit->node->result_types[0]));
        else if (unit->node->op != FRIT_OP_AFTER_ALL)
            plan_library_call(&w, unit);
    }

    int *results = FRIT_ARRAY(p->scratch, int, function->result_count);
    for (int i = 0; i < function->result_count; i++)
        results[i] = buffer_of(&w, frit_storage_of(function->results[i]));
    if (request.destinations)
        frit_deliver(p, &w.steps,
                     (frit_delivery){w.number, results, request.destinations, function->result_count, request.swaps});
    else
        *first_result = results[0];
    return (frit_block){w.steps.at, w.steps.count};
}

frit_plan frit_make_plan(frit_arena *arena, frit_arena *scratch, const frit_module *module, const frit_units *units,
                         frit_plan_options options) {
    const frit_function *main = module->main;
    frit_planner p = {.arena = arena, .scratch = scratch, .walks = 1, .runs = 1, .options = options};
    frit_plan plan = {.result_aliases = frit_choose_aliases(arena, module), .result_count = main->result_count};
    frit_add_buffer(&p, (frit_image_buffer){.kind = FRIT_BUFFER_CONSTANT}, 0);

    int *parameters = FRIT_ARRAY(p.scratch, int, main->parameter_count),
        *results = FRIT_ARRAY(p.scratch, int, main->result_count);
    for (int k = 0; k < main->parameter_count; k++) {
        parameters[k] = frit_add_buffer(&p, frit_buffer_for(FRIT_BUFFER_PARAMETER, main->nodes[k]->type, k), 0);
        frit_touch_buffer(&p, parameters[k]);
    }
    for (int i = 0; i < main->result_count; i++) {
        frit_image_buffer result = frit_buffer_for(FRIT_BUFFER_RESULT, main->results[i]->type, i);
        results[i] = plan.result_aliases[i] >= 0 ? parameters[plan.result_aliases[i]] : frit_add_buffer(&p, result, 0);
        frit_buffer_at(&p, results[i])->owner = p.walks;
        frit_buffer_at(&p, results[i])->is_destination = true;
        frit_buffer_at(&p, results[i])->buffer.is_aliased = plan.result_aliases[i] >= 0;
    }
    plan.main = plan_block(&p, (block_request){units, p.walks, parameters, results, NULL}, NULL);
    if (options.has_small_loops)
        plan.main = frit_wrap_short_steps(&p, plan.main);
    frit_finish_plan(&p, &plan);
    return plan;
}
