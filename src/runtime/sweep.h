/* The inside of a pool, and how long its free pages stay. They go back to the system
 * - when they have been free for FRIT_KEPT_TICKS, or for longer if a loop keeps coming back to them and Frit is busy;
 * - at once, if an allocation would otherwise fail or pass a limit;
 * - as they are freed, if the rest of the process is short of memory and no loop is known to want them. */
#ifndef FRIT_RUNTIME_SWEEP_H
#define FRIT_RUNTIME_SWEEP_H

#include "base/reclaim.h"
#include "runtime/lock.h"
#include "runtime/recurrence.h"

enum { FRIT_SMALLEST_SEGMENT = 16 << 20 }; /* Keeps mappings few. A page costs nothing until it is touched. */

struct frit_pool {
    frit_shrinker shrinker;
    frit_lock lock;
    frit_allocator *heap;
    frit_driver *driver;
    bool is_inherited; /* In a forked child, which may call no driver but the host's. */
    size_t limit, borrowed_bytes;
    frit_blocks blocks;
    frit_pool_stats stats;
    int64_t running;             /* Blocks of scratch that are in use. */
    bool is_watched;             /* The reclaimer will tick again. */
    int64_t now, next_sweep;     /* In ticks. */
    int64_t allocations_at_tick; /* At the last. */
    frit_recurrences recurrences;
};

/* Which free pages a sweep gives back. */
typedef enum frit_sweep_kind {
    FRIT_SWEEP_OVERDUE,    /* Those that have been free for too long. */
    FRIT_SWEEP_UNEXPECTED, /* Those that no loop is known to want. */
    FRIT_SWEEP_IDLE,       /* Like the first, but no loop is running any more. */
    FRIT_SWEEP_ALL,
} frit_sweep_kind;

/* These begin and end the pool's lock too. At the end, every block must be free. */
void frit_begin_sweeping(frit_pool *pool);
void frit_end_sweeping(frit_pool *pool);
/* Asks for ticks, after a free has set `is_watched`. The caller must not hold the lock. */
void frit_watch_pool(frit_pool *pool);

/* The caller of these three holds the lock. */
void frit_sweep_pool(frit_pool *pool, frit_sweep_kind kind);
/* Takes a free block out of the pool, unless it is too small a part of its segment. Only the host takes back a part. */
bool frit_unmap_block(frit_pool *pool, frit_pool_block *block);
void frit_drop_span(frit_pool *pool, frit_page_span **link);

static inline bool frit_is_host_pool(const frit_pool *pool) {
    return pool->driver->is_host_memory;
}

static inline bool frit_is_whole_segment(const frit_pool_block *block) {
    return !block->before && !block->after;
}

#endif
