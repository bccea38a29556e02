#include "plan/buffers.h"

#include <limits.h>

/* Below this, copying a carry costs less than the bookkeeping of trading places. */
enum { MIN_SWAPPED_BYTES = 256 };

frit_image_buffer frit_buffer_for(frit_buffer_kind kind, frit_type type, int index) {
    return (frit_image_buffer){.kind = kind,
                               .bytes = frit_type_bytes(type),
                               .part_bytes = frit_dtypes[frit_real_dtype(type.dtype)].bytes,
                               .index = index};
}

int frit_add_buffer(frit_planner *p, frit_image_buffer buffer, int owner) {
    buffer.first = INT_MAX;
    buffer.last = -1;
    FRIT_PUSH(p->scratch, p->buffers,
              (frit_buffer_state){.buffer = buffer, .merged_into = p->buffers.count, .owner = owner, .busy_until = -1});
    return p->buffers.count - 1;
}

frit_buffer_state *frit_buffer_at(const frit_planner *p, int buffer) {
    while (p->buffers.at[buffer].merged_into != buffer)
        buffer = p->buffers.at[buffer].merged_into;
    return &p->buffers.at[buffer];
}

static void widen_lifetime(frit_image_buffer *buffer, int first, int last) {
    buffer->first = (int)frit_min(buffer->first, first);
    buffer->last = (int)frit_max(buffer->last, last);
}

void frit_hold_buffer_since(const frit_planner *p, int buffer, int time) {
    widen_lifetime(&frit_buffer_at(p, buffer)->buffer, time, p->time);
}

void frit_touch_buffer(const frit_planner *p, int buffer) {
    frit_hold_buffer_since(p, buffer, p->time);
}

static void touch(void *planner, int *buffer) {
    frit_touch_buffer(planner, *buffer);
}

frit_step *frit_add_step(frit_planner *p, frit_step_list *block, frit_step step) {
    p->time++;
    step.id = p->steps.count;
    step.time = p->time;
    step.runs = p->runs;
    if (frit_has_routine(step.kind)) {
        step.workspace = frit_add_buffer(p, (frit_image_buffer){.kind = FRIT_BUFFER_SCRATCH}, 0);
        frit_touch_buffer(p, step.workspace);
    }
    frit_visit_buffers(&step, touch, p);
    frit_step *added = FRIT_COPY(p->arena, frit_step, &step, 1);
    FRIT_PUSH(p->arena, p->steps, added);
    FRIT_PUSH(p->arena, *block, added);
    return added;
}

void frit_add_copy(frit_planner *p, frit_step_list *block, int from, int to) {
    if (frit_buffer_at(p, to)->buffer.bytes)
        frit_add_step(p, block, (frit_step){.kind = FRIT_STEP_COPY, .copy = {from, to}});
}

/* Whether the ending walk made the buffer for itself, so that nothing outside knows where it is. */
static bool is_local(const frit_buffer_state *state, int owner) {
    return state->owner == owner && !state->is_destination && state->buffer.kind == FRIT_BUFFER_SCRATCH;
}

static void merge_where_free(const frit_planner *p, const frit_delivery *d) {
    for (int i = 0; i < d->count; i++) {
        frit_buffer_state *source = frit_buffer_at(p, d->sources[i]),
                          *destination = frit_buffer_at(p, d->destinations[i]);
        if (is_local(source, d->owner) && destination->buffer.last < source->buffer.first) {
            widen_lifetime(&destination->buffer, source->buffer.first, source->buffer.last);
            source->merged_into = destination->merged_into;
        }
    }
}

void frit_deliver(frit_planner *p, frit_step_list *block, frit_delivery d) {
    p->time++;
    for (int i = 0; i < d.count; i++)
        frit_touch_buffer(p, d.sources[i]);
    merge_where_free(p, &d);

    int *sources = FRIT_COPY(p->scratch, int, d.sources, d.count);
    for (int i = 0; i < d.count; i++) {
        frit_buffer_state *source = frit_buffer_at(p, sources[i]), *destination = frit_buffer_at(p, d.destinations[i]);
        if (d.swaps && is_local(source, d.owner) && source->buffer.bytes >= MIN_SWAPPED_BYTES) {
            source->owner = 0;
            FRIT_PUSH(p->arena, *d.swaps, (frit_swap){d.destinations[i], sources[i]});
        } else {
            destination->awaits_copy = source != destination && destination->buffer.bytes;
        }
    }
    /* A source that is about to be overwritten is saved first. */
    for (int i = 0; i < d.count; i++) {
        const frit_buffer_state *source = frit_buffer_at(p, sources[i]);
        if (!source->awaits_copy)
            continue;
        frit_image_buffer spare = {
            .kind = FRIT_BUFFER_SCRATCH, .bytes = source->buffer.bytes, .part_bytes = source->buffer.part_bytes};
        sources[i] = frit_add_buffer(p, spare, 0);
        frit_add_copy(p, block, d.sources[i], sources[i]);
    }
    for (int i = 0; i < d.count; i++) {
        if (frit_buffer_at(p, d.destinations[i])->awaits_copy)
            frit_add_copy(p, block, sources[i], d.destinations[i]);
        frit_buffer_at(p, d.destinations[i])->awaits_copy = false;
    }
}

typedef struct renumbering {
    const frit_planner *p;
    int *numbers;
} renumbering;

static void renumber(void *context, int *buffer) {
    const renumbering *r = context;
    *buffer = r->numbers[frit_buffer_at(r->p, *buffer)->merged_into];
}

/* Lays the constants out one after another, as a file or a device's memory holds them. */
static void list_constants(const frit_planner *p, frit_plan *plan) {
    FRIT_VECTOR(const char *) constants = {0};
    for (int i = 0; i < plan->buffers.count; i++) {
        frit_image_buffer *buffer = &plan->buffers.at[i];
        if (buffer->kind != FRIT_BUFFER_CONSTANT)
            continue;
        buffer->index = constants.count;
        buffer->offset = plan->constant_bytes;
        plan->constant_bytes += frit_round_up(buffer->bytes, FRIT_ALIGNMENT);
        FRIT_PUSH(p->arena, constants, buffer->bytes ? plan->values[i]->attrs.constant->value.data : "");
    }
    plan->constants = constants.at;
}

void frit_finish_plan(frit_planner *p, frit_plan *plan) {
    renumbering r = {p, FRIT_ARRAY(p->scratch, int, p->buffers.count)};
    const frit_node **values = FRIT_ARRAY(p->arena, const frit_node *, p->buffers.count);
    plan->buffers.at = FRIT_ARRAY(p->arena, frit_image_buffer, p->buffers.count);
    for (int i = 0; i < p->buffers.count; i++) {
        if (p->buffers.at[i].merged_into != i)
            continue;
        r.numbers[i] = plan->buffers.count++;
        plan->buffers.at[r.numbers[i]] = p->buffers.at[i].buffer;
        values[r.numbers[i]] = p->buffers.at[i].value;
    }
    for (int s = 0; s < p->steps.count; s++) {
        frit_step *step = p->steps.at[s];
        frit_visit_buffers(step, renumber, &r);
        renumber(&r, &step->workspace);
        if (step->kind == FRIT_STEP_WHILE)
            renumber(&r, &step->loop.parallel.counter);
    }
    plan->values = values;
    plan->steps = p->steps.at;
    plan->step_count = p->steps.count;
    list_constants(p, plan);
}
