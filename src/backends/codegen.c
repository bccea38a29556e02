/* An image has the plan's steps and buffers, under the same numbers. Where a step of the plan has a nest, the image has
 * a kernel; and where it has a node, the image has the op's types and attributes. */
#include "backends/codegen.h"

#include "ir/library_operation.h"
#include "passes/counted_loops.h"
#include "plan/cost.h"

typedef FRIT_VECTOR(int64_t) number_list;

static frit_image_slice add_numbers(frit_image_builder *b, number_list list) {
    return frit_add_list(b, (frit_ints){list.at, list.count});
}

static void append_buffers(frit_arena *arena, number_list *list, frit_buffer_ids buffers) {
    for (int i = 0; i < buffers.count; i++)
        FRIT_PUSH(arena, *list, buffers.at[i]);
}

/* Returns the block's number. */
static int64_t write_block(frit_image_builder *b, frit_block block) {
    frit_image_slice ids = {b->numbers.count, block.count};
    for (int i = 0; i < block.count; i++)
        FRIT_PUSH(b->arena, b->numbers, block.steps[i]->id);
    FRIT_PUSH(b->arena, b->blocks, ids);
    return b->blocks.count - 1;
}

/* Adds the nest's buffers to the step's arrays, and returns the call's number. */
static int64_t write_call(frit_image_builder *b, number_list *arrays, const frit_fused_nest *nest, int64_t kernel) {
    frit_kernel_call call = {kernel, {b->numbers.count, nest->arrays.count}, nest->function->parameter_count};
    for (const int *array = nest->arrays.at; array < nest->arrays.at + nest->arrays.count; array++) {
        FRIT_PUSH(b->arena, b->numbers, *array < 0 ? *array : arrays->count);
        if (*array >= 0)
            FRIT_PUSH(b->arena, *arrays, *array);
    }
    FRIT_PUSH(b->arena, b->calls, call);
    return b->calls.count - 1;
}

static void write_fusion(frit_image_builder *b, frit_image_step *record, const frit_fusion_step *fusion,
                         frit_ints kernels) {
    number_list arrays = {0};
    record->fusion.calls = (frit_image_slice){b->calls.count, fusion->nests.count};
    for (int n = 0; n < fusion->nests.count; n++)
        write_call(b, &arrays, &fusion->nests.at[n], kernels.at[n]);
    record->arrays = add_numbers(b, arrays);
    record->fusion.strip_bytes = frit_add_list(b, fusion->strip_bytes);
    record->fusion.strips = fusion->strips;
}

/* The starts of slices go after the results. */
static void write_library_call(frit_image_builder *b, frit_image_step *record, const frit_step *step,
                               frit_ints kernels) {
    number_list arrays = {0};
    frit_buffer_ids inputs = step->library.operands;
    int operands = step->node->operand_count;
    append_buffers(b->arena, &arrays, (frit_buffer_ids){inputs.at, operands});
    append_buffers(b->arena, &arrays, step->library.results);
    append_buffers(b->arena, &arrays, (frit_buffer_ids){inputs.at + operands, inputs.count - operands});
    frit_shifts shifts = step->library.shifts;
    record->library.shifts = (frit_image_slice){b->numbers.count, shifts.count * (int64_t)FRIT_SHIFT_NUMBERS};
    for (int i = 0; i < shifts.count; i++) {
        frit_image_shift shift = shifts.at[i];
        shift.start += shift.start < 0 ? 0 : step->library.results.count;
        frit_add_list(b, FRIT_INTS(shift.operand, shift.stride, shift.limit, shift.start, shift.dtype));
    }
    frit_fused_nests stages = step->library.stages;
    for (int s = 0; s < FRIT_PRODUCT_STAGES; s++)
        record->library.stages[s] = -1;
    for (int n = 0; n < stages.count; n++)
        record->library.stages[stages.at[n].stage.array] = write_call(b, &arrays, &stages.at[n], kernels.at[n]);
    record->arrays = add_numbers(b, arrays);
    record->library.comparator = kernels.count > stages.count ? kernels.at[0] : -1;
    frit_encode_operation(b, record, frit_library_operation(b->arena, step->node));
}

static void write_loop(frit_image_builder *b, frit_image_step *record, const frit_loop_step *loop) {
    record->loop.condition = write_block(b, loop->condition);
    record->loop.body = write_block(b, loop->body);
    record->loop.predicate = loop->predicate;
    record->loop.swaps = (frit_image_slice){b->numbers.count, 2 * (int64_t)loop->swap_count};
    for (int i = 0; i < loop->swap_count; i++)
        frit_add_list(b, FRIT_INTS(loop->swaps[i].carry, loop->swaps[i].next));
    record->loop.trips = loop->parallel.trips;
    record->loop.first = loop->parallel.first;
    record->loop.counter = loop->parallel.counter;
    record->loop.start = loop->parallel.start;
    record->loop.sharing = loop->parallel.sharing;
}

static bool has_inner_loop(const frit_step *step) {
    for (int b = 0; b < frit_count_blocks(step); b++) {
        frit_block block = frit_block_of(step, b);
        for (int i = 0; i < block.count; i++)
            if (block.steps[i]->kind == FRIT_STEP_WHILE || has_inner_loop(block.steps[i]))
                return true;
    }
    return false;
}

static void write_small_loop(frit_image_builder *b, frit_image_step *record, const frit_step *step, int64_t kernel) {
    number_list arrays = {0};
    bool *is_written;
    frit_ints buffers = frit_list_small_loop_buffers(b->arena, step, &is_written);
    for (int written = 0; written < 2; written++) {
        record->small_loop.read_count = arrays.count;
        for (int i = 0; i < buffers.count; i++)
            if (is_written[i] == written)
                FRIT_PUSH(b->arena, arrays, buffers.at[i]);
    }
    record->arrays = add_numbers(b, arrays);
    record->small_loop.kernel = kernel;
    record->small_loop.has_inner_loop = has_inner_loop(step->small_loop.wrapped.steps[0]);
}

/* The record starts as zeros. */
static void write_step(const frit_codegen *g, frit_image_step *record, const frit_step *step, bool counts_trips) {
    frit_image_builder *b = g->image;
    if (g->is_absorbed[step->id]) {
        record->kind = FRIT_STEP_ABSORBED;
        return;
    }
    record->kind = step->kind;
    record->workspace = step->workspace;
    record->flops = step->kind == FRIT_STEP_LIBRARY ? frit_library_flops(step->node) : 0;
    record->runs = step->runs;
    if (frit_has_routine(step->kind) && step->node)
        frit_encode_origin(b, record, step->node->op, step->node->location);
    switch (step->kind) {
    case FRIT_STEP_FUSION: write_fusion(b, record, &step->fusion, g->kernels[step->id]); break;
    case FRIT_STEP_LIBRARY: write_library_call(b, record, step, g->kernels[step->id]); break;
    case FRIT_STEP_WHILE:
        write_loop(b, record, &step->loop);
        record->loop.counted_trips = counts_trips ? frit_count_trips(b->arena, step->node).trips : 0;
        break;
    case FRIT_STEP_SMALL_LOOP: write_small_loop(b, record, step, g->kernels[step->id].at[0]); break;
    case FRIT_STEP_COPY:
        record->copy.from = step->copy.from;
        record->copy.to = step->copy.to;
        break;
    default:
        record->branch.index = step->branch.index;
        record->branch.branches = (frit_image_slice){b->blocks.count, step->branch.count};
        for (int i = 0; i < step->branch.count; i++)
            write_block(b, step->branch.branches[i]);
        break;
    }
}

/* It comes first, so that value i has type i. */
static void write_signature(frit_image_builder *b, const frit_codegen_request *request) {
    const frit_module *module = request->module;
    const frit_function *main = module->main;
    frit_entry_layouts layouts = request->layouts;
    for (int i = 0; i < main->parameter_count; i++) {
        const frit_location *location = main->nodes[i]->location;
        frit_add_type(b, request->types ? request->types[i] : main->nodes[i]->type);
        frit_image_value value = {.is_donated = module->parameters && module->parameters[i].donated, .alias = -1};
        value.layout = frit_add_list(b, layouts.parameters ? layouts.parameters[i] : FRIT_NO_INTS);
        value.name = frit_add_string(b, location ? location->name : (frit_str){0});
        FRIT_PUSH(b->arena, b->values, value);
    }
    for (int i = 0; i < main->result_count; i++) {
        frit_add_type(b, request->types ? request->types[main->parameter_count + i] : main->results[i]->type);
        frit_image_value value = {.alias = request->plan->result_aliases[i]};
        value.layout = frit_add_list(b, layouts.results ? layouts.results[i] : FRIT_NO_INTS);
        value.memory_kind =
            frit_add_string(b, module->result_memory_kinds ? module->result_memory_kinds[i] : (frit_str){0});
        FRIT_PUSH(b->arena, b->values, value);
    }
    b->facts.name = frit_add_string(b, module->name);
    b->facts.packs_sub_bytes = request->types != NULL;
    b->facts.parameter_count = main->parameter_count;
    b->facts.has_effects = main->has_effects;
}

/* The planner multiplies `runs` only by the trip counts that it knows. */
static bool has_unknown_trips(const frit_step *loop) {
    if (loop->loop.parallel.trips)
        return false;
    frit_block block = loop->loop.body.count ? loop->loop.body : loop->loop.condition;
    return !block.count || block.steps[0]->runs == loop->runs;
}

static void write_estimates(frit_image_facts *facts, const frit_plan *plan) {
    frit_cost cost = frit_plan_cost(plan);
    facts->flops = cost.flops;
    facts->transcendentals = cost.transcendentals;
    facts->bytes_accessed = cost.bytes_accessed;
    for (int i = 0; i < plan->step_count; i++) {
        const frit_step *step = plan->steps[i];
        facts->step_runs += step->runs;
        facts->has_loops |= step->kind == FRIT_STEP_WHILE;
        facts->has_unknown_trips |= step->kind == FRIT_STEP_WHILE && has_unknown_trips(step);
    }
}

/* A step comes after those within it, so a sweep backwards meets the outer one first. */
static const bool *find_absorbed(frit_arena *arena, const frit_plan *plan) {
    bool *is_absorbed = FRIT_ARRAY(arena, bool, plan->step_count);
    for (int id = plan->step_count - 1; id >= 0; id--) {
        const frit_step *step = plan->steps[id];
        for (int b = 0; b < frit_count_blocks(step); b++)
            for (int i = 0; i < frit_block_of(step, b).count; i++)
                is_absorbed[frit_block_of(step, b).steps[i]->id] =
                    is_absorbed[id] || step->kind == FRIT_STEP_SMALL_LOOP;
    }
    return is_absorbed;
}

frit_generated frit_generate_image(frit_arena *arena, const frit_codegen_request *request) {
    const frit_plan *plan = request->plan;
    frit_arena *scratch = frit_arena_child(arena);
    frit_image_builder b = frit_begin_image(scratch);
    b.facts = request->facts;
    b.facts.constant_bytes = plan->constant_bytes;
    write_signature(&b, request);
    write_estimates(&b.facts, plan);

    frit_codegen g = {arena,
                      request->options,
                      plan,
                      &b,
                      find_absorbed(scratch, plan),
                      .kernels = FRIT_ARRAY(scratch, frit_ints, plan->step_count)};
    request->target->compile(&g);

    b.buffers.at = plan->buffers.at;
    b.buffers.count = plan->buffers.count;
    b.steps.at = FRIT_ARRAY(scratch, frit_image_step, plan->step_count);
    /* To read a loop's condition, the host would have to wait for such a device. */
    bool counts_trips = request->target->capabilities(request->options).is_asynchronous;
    for (; b.steps.count < plan->step_count; b.steps.count++)
        write_step(&g, &b.steps.at[b.steps.count], plan->steps[b.steps.count], counts_trips);
    b.facts.main = write_block(&b, plan->main);
    const frit_image *image = frit_end_image(&b, arena, plan->constants);
    frit_arena_end(scratch);
    return (frit_generated){image, g.kernel_uses};
}
