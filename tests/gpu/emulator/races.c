/* Finds accesses of two threads that no barrier orders. Such a race is a fault in shared memory, or between two writes.
 * But a kernel may load an element that another thread writes, only to discard it, as one that clamps its indices
 * does. So a launch with a race between a read and a write is undone, and run again in the opposite order. It must then
 * leave the same bytes.
 *
 * Each thread has a new *stamp* in each phase, and stamps only grow. So comparing an access's stamp with the first of
 * this launch, this block and this phase tells whether anything orders it before what runs now. */
#include "kernel.h"

#include <stdlib.h>
#include <string.h>

/* What the launch overwrote. Once it is undone, what it wrote. */
typedef struct change {
    char *place;
    size_t bytes;
    uint64_t value;
} change;

static uint32_t launch_start = 1, block_start = 1, phase_start = 1;
static change *changes;
static size_t change_count, change_room, undone_count;
static bool has_raced;

void begin_phase(void) {
    phase_start += MOST_THREADS + 1;
}

void begin_block(void) {
    begin_phase();
    block_start = phase_start;
}

void begin_launch(void) {
    if (phase_start > UINT32_MAX / 2) {
        forget_histories();
        phase_start = 1;
    }
    begin_phase();
    launch_start = phase_start;
    change_count = 0;
    has_raced = false;
}

static void keep(char *place, size_t bytes) {
    if (change_count == change_room &&
        !(changes = reallocarray(changes, change_room += change_room + 64, sizeof *changes)))
        abort();
    change *c = &changes[change_count++];
    *c = (change){place, bytes, 0};
    memcpy(&c->value, place, bytes);
}

bool undo_if_raced(void) {
    if (!has_raced)
        return false;
    for (size_t i = change_count; i-- > 0;) {
        change *c = &changes[i], before = *c;
        memcpy(&c->value, c->place, c->bytes);
        memcpy(c->place, &before.value, c->bytes);
    }
    undone_count = change_count;
    begin_phase();
    launch_start = phase_start;
    return true;
}

bool has_done_the_same(void) {
    for (const change *c = changes; c < changes + undone_count; c++)
        if (memcmp(c->place, &c->value, c->bytes) != 0)
            return false;
    return change_count == 2 * undone_count;
}

/* Another block's shared memory is not this one's. */
static bool races(uint32_t stamp, bool is_shared) {
    if (stamp >= phase_start)
        return stamp != phase_start + running.thread;
    return !is_shared && stamp >= launch_start && stamp < block_start;
}

/* Only the first byte of an access has its history kept. Of the readers, that keeps one who races if any does. */
void check_order(const region *r, bool is_shared, char *place, size_t bytes, bool writes) {
    history *h = &r->histories[place - r->start];
    bool with_writer = races(h->writer, is_shared), with_reader = races(h->reader, is_shared);
    if ((with_writer || (writes && with_reader)) && (is_shared || (writes && with_writer)))
        trap(LAUNCH_FAILED, "races: it %s byte %td of %s, which another thread %s", writes ? "writes" : "reads",
             place - r->start, is_shared ? "a shared variable" : "an allocation", with_writer ? "writes" : "reads");
    has_raced |= with_writer || (writes && with_reader);
    for (size_t at = 0; writes && !is_shared && h->writer < launch_start && at < bytes; at += sizeof(uint64_t))
        keep(place + at, bytes - at < sizeof(uint64_t) ? bytes - at : sizeof(uint64_t));
    if (writes)
        h->writer = phase_start + running.thread;
    else if (!with_reader)
        h->reader = phase_start + running.thread;
    else if (h->reader >= phase_start)
        h->reader = phase_start + MOST_THREADS; /* It stands for several. */
}
