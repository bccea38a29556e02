/* A loop whose trips depend on nothing but its counter can give each thread trips of its own. Every thread but the
 * first then needs its own copy of the counter, and of the buffers that live within one trip. */
#include "plan/trips.h"

#include "passes/carries.h"
#include "plan/buffers.h"
#include "plan/nest.h"

/* A handler need not be safe to call from two threads. */
static bool calls_out(const frit_function *function) {
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if (node->op == FRIT_OP_CUSTOM_CALL && !frit_is_unset(node))
            return true;
        for (int r = 0; r < node->region_count; r++)
            if (calls_out(node->regions[r]))
                return true;
    }
    return false;
}

bool frit_has_free_trips(frit_arena *arena, const frit_counting *counting) {
    const frit_node *loop = counting->loop;
    if (counting->trips < 2 || calls_out(loop->regions[1]))
        return false;
    for (int k = 0; k < loop->operand_count; k++) {
        if (k == counting->counter || frit_is_invariant(loop, k))
            continue;
        if (frit_tiling_of(arena, counting, k) == FRIT_TILES_NOT ||
            !frit_updates_in_place(loop->regions[1]->results[k]))
            return false;
    }
    return true;
}

void frit_find_free_trips(frit_planner *p, frit_step *loop, const frit_counting *counting, const int *carries,
                          int start) {
    if (!frit_has_free_trips(p->scratch, counting))
        return;
    frit_free_trips trips = {
        .first = counting->first, .count = counting->trips, .counter = carries[counting->counter], .start = start};
    loop->free_trips = FRIT_COPY(p->arena, frit_free_trips, &trips, 1);
    loop->workspace = frit_add_buffer(p, (frit_plan_buffer){.kind = FRIT_BUFFER_SCRATCH}, 0);
    frit_hold_buffer_since(p, loop->workspace, start);
}

typedef struct census {
    frit_arena *arena;
    const frit_plan *plan;
    const frit_free_trips *trips;
    bool *seen;
    frit_buffer_list own, shared;
} census;

static void count_buffer(census *c, int number) {
    const frit_plan_buffer *buffer = &c->plan->buffers[number];
    if (c->seen[number])
        return;
    c->seen[number] = true;
    bool is_own =
        number == c->trips->counter || (buffer->kind == FRIT_BUFFER_SCRATCH && buffer->first > c->trips->start);
    FRIT_PUSH(c->arena, *(is_own ? &c->own : &c->shared), number);
}

static void count_block(census *c, frit_block block) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        count_buffer(c, step->workspace);
        for (int k = 0; k < step->buffer_count; k++)
            count_buffer(c, step->buffers[k]);
        for (int b = 0; b < step->block_count; b++)
            count_block(c, step->blocks[b]);
    }
}

void frit_lay_out_trips(frit_arena *arena, const frit_plan *plan, const frit_step *loop) {
    frit_free_trips *trips = loop->free_trips;
    frit_arena *scratch = frit_arena_child(arena);
    census c = {scratch, plan, trips, FRIT_ARRAY(scratch, bool, plan->buffer_count), {0}, {0}};
    count_buffer(&c, trips->counter);
    count_block(&c, loop->blocks[1]);
    frit_plan own = {.buffers = FRIT_ARRAY(scratch, frit_plan_buffer, c.own.count), .buffer_count = c.own.count};
    for (int i = 0; i < c.own.count; i++) {
        own.buffers[i] = plan->buffers[c.own.at[i]];
        own.buffers[i].kind = FRIT_BUFFER_SCRATCH;
    }
    frit_assign_offsets(scratch, &own);
    frit_check_offsets(scratch, &own);

    trips->buffer_count = c.own.count + c.shared.count;
    frit_trip_buffer *buffers = FRIT_ARRAY(arena, frit_trip_buffer, trips->buffer_count);
    for (int i = 0; i < trips->buffer_count; i++)
        buffers[i] = i < c.own.count ? (frit_trip_buffer){c.own.at[i], own.buffers[i].offset}
                                     : (frit_trip_buffer){c.shared.at[i - c.own.count], -1};
    trips->buffers = buffers;
    trips->bytes = own.scratch_bytes;
    frit_arena_end(scratch);
}
