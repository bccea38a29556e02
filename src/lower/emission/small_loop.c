/* Emits a whole `while` loop of the plan, or a run of its steps, as one kernel: the control flow, the copies and the
 * nests. */
#include "lower/emission/emission.h"

enum {
    MAX_UNROLLED_MOVES = 16, /* A copy of more vectors than this is a loop. */
    MAX_UNPOLLED_RUNS =
        1024, /* Of an inner loop's body in one trip of the outermost, with no look at the flag to cancel. */
};

typedef struct loop_emitter {
    frit_emitter *e;
    const frit_small_loop_schedule *schedule;
    frit_array *arrays; /* As the step's buffers. */
    int next_nest;
} loop_emitter;

static void emit_block(loop_emitter *s, frit_block block);

static const frit_array *array_of(const loop_emitter *s, int buffer) {
    return &s->arrays[frit_small_loop_argument(s->schedule, buffer)];
}

static void emit_nest(loop_emitter *s) {
    const frit_scheduled_nest *scheduled = s->schedule->nests.at[s->next_nest++];
    const frit_function *nest = scheduled->domain.nest;
    const frit_array **arrays = FRIT_ARRAY(s->e->arena, const frit_array *, nest->parameter_count + nest->result_count);
    for (int i = 0; i < nest->parameter_count + nest->result_count; i++)
        arrays[i] = &s->arrays[scheduled->arguments[i]];
    frit_emission em = frit_begin_emission(s->e, nest, arrays);
    frit_begin_fence(s->e);
    frit_emit_loops(&em, &scheduled->domain, &scheduled->schedule, NULL);
    frit_end_fence(s->e);
}

static frit_emission begin_moves(loop_emitter *s) {
    return frit_begin_emission(s->e, &(frit_function){0}, NULL);
}

static void emit_copy(loop_emitter *s, const frit_array *from, const frit_array *to, const frit_image_buffer *buffer) {
    frit_emission em = begin_moves(s);
    frit_dtype dtype = frit_integer_dtype(FRIT_KIND_UNSIGNED, 8 * buffer->part_bytes);
    int64_t count = buffer->bytes / buffer->part_bytes, lanes = from->variables || to->variables ? 1 : s->e->lanes;
    int64_t trips = count / lanes > MAX_UNROLLED_MOVES ? count / lanes : 0;
    for (int64_t done = 0; done < count; done += trips ? trips * lanes : lanes, trips = 0) {
        em.active = (int)frit_min(lanes, count - done);
        const frit_index *index =
            frit_index_leaf(em.x, (frit_atom){.kind = FRIT_ATOM_LANE, .max = em.active - 1, .varying = true});
        index = frit_index_affine(em.x, index, 1, done);
        if (trips) {
            frit_value trip =
                frit_emit_loop(s->e, frit_emit_bits(s->e, FRIT_T_INDEX, 0), frit_emit_bits(s->e, FRIT_T_INDEX, trips));
            index = frit_index_add(
                em.x, index, lanes,
                frit_index_leaf(em.x, (frit_atom){.kind = FRIT_ATOM_COUNTER, .max = trips - 1, .value = trip}));
        }
        frit_store_element(&em, to, dtype, index, frit_load_element(&em, from, dtype, index, true));
        if (trips)
            frit_emit_end(s->e);
    }
}

static void copy_buffer(loop_emitter *s, int from, int to) {
    emit_copy(s, array_of(s, from), array_of(s, to), &s->schedule->plan->buffers.at[to]);
}

/* As an INDEX. */
static frit_value read_scalar(loop_emitter *s, const frit_array *array, frit_dtype dtype) {
    frit_emission em = begin_moves(s);
    return frit_emit1(s->e, FRIT_K_FIRST_LANE,
                      frit_load_element(&em, array, dtype, frit_index_constant(em.x, 0), true).real);
}

static frit_value word_of(const loop_emitter *s, enum frit_small_loop_word word) {
    return frit_emit_argument(s->e, s->schedule->plan->buffers.count + (int)word);
}

static frit_value read_flag(loop_emitter *s, enum frit_small_loop_word word) {
    return read_scalar(s, &(frit_array){.address = word_of(s, word)}, FRIT_U8);
}

/* Another thread may clear the request at any time, so the kernel itself reports that it has paused. */
static void pause_if_asked(loop_emitter *s) {
    frit_emitter *e = s->e;
    frit_value is_asked = read_flag(s, FRIT_WORD_PAUSE);
    frit_emit_if(e, is_asked);
    frit_emission em = begin_moves(s);
    frit_store_element(&em, &(frit_array){.address = word_of(s, FRIT_WORD_PAUSED)}, FRIT_U8,
                       frit_index_constant(em.x, 0), (frit_element){.real = frit_emit_bits(e, FRIT_T_I32, 1)});
    frit_emit_end(e);
    frit_emit1(e, FRIT_K_WHILE, frit_emit2(e, FRIT_K_EQ, is_asked, frit_emit_bits(e, FRIT_T_INDEX, 0)));
}

static frit_value is_within_range(loop_emitter *s, int counter) {
    frit_dtype dtype = s->schedule->plan->buffers.at[counter].bytes == sizeof(int32_t) ? FRIT_I32 : FRIT_I64;
    return frit_emit2(s->e, FRIT_K_LT, read_scalar(s, array_of(s, counter), dtype), word_of(s, FRIT_WORD_END));
}

/* The planner multiplies `runs` only by the trip counts that it knows. */
static bool ends_soon(const loop_emitter *s, const frit_step *loop) {
    frit_block test = s->schedule->step->small_loop.wrapped.steps[0]->loop.condition;
    double outermost_runs = test.count ? test.steps[0]->runs : s->schedule->step->runs;
    double runs = loop->loop.body.count ? loop->loop.body.steps[0]->runs : 0;
    return runs > loop->runs && runs <= MAX_UNPOLLED_RUNS * outermost_runs;
}

/* Only the outermost loop can pause, because only its state is all in the carries. */
static void emit_while(loop_emitter *s, const frit_step *step) {
    frit_emitter *e = s->e;
    frit_value zero = frit_emit_bits(e, FRIT_T_INDEX, 0);
    frit_emit_loop(e, zero, frit_emit_bits(e, FRIT_T_INDEX, INT64_MAX));
    bool is_outermost = step == s->schedule->step->small_loop.wrapped.steps[0];
    emit_block(s, step->loop.condition);
    frit_emit1(e, FRIT_K_WHILE,
               step->loop.parallel.trips ? is_within_range(s, step->loop.parallel.counter)
                                         : read_scalar(s, array_of(s, step->loop.predicate), FRIT_U8));
    emit_block(s, step->loop.body);
    for (int i = 0; i < step->loop.swap_count; i++)
        copy_buffer(s, step->loop.swaps[i].next, step->loop.swaps[i].carry);
    if (is_outermost || !ends_soon(s, step))
        frit_emit1(e, FRIT_K_WHILE, frit_emit2(e, FRIT_K_EQ, read_flag(s, FRIT_WORD_CANCEL), zero));
    if (is_outermost)
        pause_if_asked(s);
    frit_emit_end(e);
}

/* An index that is out of range takes the last branch. */
static frit_value takes_branch(frit_emitter *e, frit_value index, int branch, int count) {
    if (branch + 1 < count)
        return frit_emit2(e, FRIT_K_EQ, index, frit_emit_bits(e, FRIT_T_INDEX, branch));
    if (count == 2)
        return index;
    frit_value is_negative = frit_emit2(e, FRIT_K_LT, index, frit_emit_bits(e, FRIT_T_INDEX, 0));
    return frit_emit2(e, FRIT_K_OR, is_negative,
                      frit_emit2(e, FRIT_K_LT, frit_emit_bits(e, FRIT_T_INDEX, branch - 1), index));
}

static void emit_case(loop_emitter *s, const frit_step *step) {
    frit_value index = read_scalar(s, array_of(s, step->branch.index), FRIT_I32);
    for (int b = 0; b < frit_count_blocks(step); b++) {
        if (!frit_block_of(step, b).count)
            continue;
        frit_emit_if(s->e, takes_branch(s->e, index, b, frit_count_blocks(step)));
        emit_block(s, frit_block_of(step, b));
        frit_emit_end(s->e);
    }
}

static void emit_block(loop_emitter *s, frit_block block) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        switch (step->kind) {
        case FRIT_STEP_FUSION: emit_nest(s); break;
        case FRIT_STEP_COPY: copy_buffer(s, step->copy.from, step->copy.to); break;
        case FRIT_STEP_WHILE: emit_while(s, step); break;
        case FRIT_STEP_CASE: emit_case(s, step); break;
        default: emit_block(s, step->small_loop.wrapped); break;
        }
    }
}

static void declare_variables(frit_emitter *e, frit_array *array, const frit_image_buffer *buffer) {
    int count = (int)(buffer->bytes / buffer->part_bytes);
    frit_value *variables = FRIT_ARRAY(e->arena, frit_value, count + 1);
    for (int i = 0; i < count; i++)
        variables[i] =
            frit_emit_variable(e, frit_emit_bits(e, buffer->part_bytes == 8 ? FRIT_T_I64 : FRIT_T_I32, 0), false);
    array->variables = variables;
    array->variable_count = count;
    array->variable_bytes = buffer->part_bytes;
}

void frit_emit_small_loop_kernel(frit_emitter *e, const frit_small_loop_schedule *schedule) {
    const frit_step *step = schedule->step;
    int count = schedule->buffers.count;
    loop_emitter s = {.e = e, .schedule = schedule, .arrays = FRIT_ARRAY(e->arena, frit_array, count)};
    for (int i = 0; i < count; i++) {
        s.arrays[i].address = frit_emit_argument(e, (int)schedule->buffers.at[i]);
        if (schedule->in_registers[i])
            declare_variables(e, &s.arrays[i], &schedule->plan->buffers.at[schedule->buffers.at[i]]);
    }
    /* Only the carries hold anything before the loop or after it. */
    frit_emission moves = begin_moves(&s);
    for (int i = 0; i < step->small_loop.carry_count; i++)
        if (array_of(&s, step->small_loop.buffers.at[i])->variables)
            frit_reload_array(&moves, array_of(&s, step->small_loop.buffers.at[i]));
    emit_block(&s, step->small_loop.wrapped);
    for (int i = 0; i < step->small_loop.carry_count; i++)
        if (array_of(&s, step->small_loop.buffers.at[i])->variables)
            frit_spill_array(&moves, array_of(&s, step->small_loop.buffers.at[i]));
}
