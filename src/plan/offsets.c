/* Lays the scratch buffers out in one block. It replays their lifetimes in order, and puts each in the smallest gap
 * that holds it, which is often the one that was just left and is still in the cache. */
#include "plan/plan.h"

#include <stdlib.h>

typedef struct gap {
    int64_t offset, bytes;
} gap;

typedef struct layout {
    gap *gaps; /* Ascending, and never adjacent. */
    int gap_count;
    int64_t end;
} layout;

static int by_start_then_size(const void *a, const void *b) {
    const frit_plan_buffer *x = *(frit_plan_buffer *const *)a, *y = *(frit_plan_buffer *const *)b;
    if (x->first != y->first)
        return x->first - y->first;
    return x->bytes != y->bytes ? (x->bytes < y->bytes) - (x->bytes > y->bytes) : (x > y) - (x < y);
}

static int by_end(const void *a, const void *b) {
    return (*(frit_plan_buffer *const *)a)->last - (*(frit_plan_buffer *const *)b)->last;
}

static void remove_gap(layout *l, int index) {
    memmove(&l->gaps[index], &l->gaps[index + 1], (size_t)(--l->gap_count - index) * sizeof(gap));
}

static int64_t take(layout *l, int64_t bytes) {
    int best = -1;
    for (int i = 0; i < l->gap_count; i++)
        if (l->gaps[i].bytes >= bytes && (best < 0 || l->gaps[i].bytes < l->gaps[best].bytes))
            best = i;
    if (best < 0) {
        const gap *last = l->gap_count ? &l->gaps[l->gap_count - 1] : NULL;
        int64_t offset = l->end;
        if (last && last->offset + last->bytes == l->end)
            offset = l->gaps[--l->gap_count].offset;
        if (__builtin_add_overflow(offset, bytes, &l->end))
            frit_fail(FRIT_RESOURCE_EXHAUSTED, "the program needs more scratch memory than can be addressed");
        return offset;
    }
    int64_t offset = l->gaps[best].offset;
    l->gaps[best] = (gap){offset + bytes, l->gaps[best].bytes - bytes};
    if (!l->gaps[best].bytes)
        remove_gap(l, best);
    return offset;
}

static void give_back(layout *l, gap freed) {
    int next = 0;
    while (next < l->gap_count && l->gaps[next].offset < freed.offset)
        next++;
    if (next < l->gap_count && freed.offset + freed.bytes == l->gaps[next].offset) {
        freed.bytes += l->gaps[next].bytes;
        remove_gap(l, next);
    }
    if (next && l->gaps[next - 1].offset + l->gaps[next - 1].bytes == freed.offset) {
        l->gaps[next - 1].bytes += freed.bytes;
        return;
    }
    memmove(&l->gaps[next + 1], &l->gaps[next], (size_t)(l->gap_count++ - next) * sizeof(gap));
    l->gaps[next] = freed;
}

void frit_assign_offsets(frit_arena *arena, frit_plan *plan) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_plan_buffer **starts = FRIT_ARRAY(scratch, frit_plan_buffer *, plan->buffer_count);
    size_t count = 0;
    for (int i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].kind == FRIT_BUFFER_SCRATCH && plan->buffers[i].bytes)
            starts[count++] = &plan->buffers[i];
    frit_plan_buffer **ends = FRIT_COPY(scratch, frit_plan_buffer *, starts, count);
    qsort(starts, count, sizeof(frit_plan_buffer *), by_start_then_size);
    qsort(ends, count, sizeof(frit_plan_buffer *), by_end);

    layout l = {.gaps = FRIT_ARRAY(scratch, gap, count)};
    for (size_t i = 0; i < count; i++) {
        for (; (*ends)->last < starts[i]->first; ends++)
            give_back(&l, (gap){(*ends)->offset, frit_round_up((*ends)->bytes, FRIT_ALIGNMENT)});
        starts[i]->offset = take(&l, frit_round_up(starts[i]->bytes, FRIT_ALIGNMENT));
    }
    plan->scratch_bytes = l.end;
    frit_arena_end(scratch);
}
