#include "runtime/sweep.h"

#include "base/os/segments.h"

enum {
    SMALLEST_HOLE = 8 << 20, /* A smaller free part of a segment gives back its pages, but not its addresses. */
    KEPT_RECORDS = 1024,     /* Spare ones, which a sweep leaves. */
};

void frit_drop_span(frit_pool *pool, frit_page_span **link) {
    frit_page_span *span = *link;
    *link = span->next;
    pool->stats.kept_bytes -= span->bytes;
    frit_spare_record(&pool->blocks, span);
}

bool frit_unmap_block(frit_pool *pool, frit_pool_block *block) {
    if (frit_is_whole_segment(block))
        pool->driver->calls->unmap(pool->driver, block->address, block->bytes);
    else if (!frit_is_host_pool(pool) || block->bytes < SMALLEST_HOLE ||
             !frit_unmap_segment(block->address, block->bytes, !block->before, !block->after))
        return false;
    frit_remove_free_block(&pool->blocks, block);
    while (block->spans)
        frit_drop_span(pool, &block->spans);
    if (block->before)
        block->before->after = NULL;
    if (block->after)
        block->after->before = NULL;
    pool->stats.mapped_bytes -= block->bytes;
    frit_spare_record(&pool->blocks, block);
    return true;
}

/* The tick at which the span goes back. */
static int64_t deadline_of(const frit_pool *pool, const frit_page_span *span, frit_sweep_kind kind) {
    if (kind == FRIT_SWEEP_ALL || (kind == FRIT_SWEEP_UNEXPECTED && !span->patience))
        return pool->now;
    return span->freed_at + frit_max(FRIT_KEPT_TICKS, kind == FRIT_SWEEP_IDLE ? 0 : span->patience);
}

/* Drops the spans that are due. Pages go back from one span that stays to the next, since spans may share a page. */
static void sweep_block(frit_pool *pool, frit_pool_block *block, frit_sweep_kind kind) {
    char *gap = block->address;
    bool gap_has_pages = false;
    for (frit_page_span **link = &block->spans; *link;) {
        frit_page_span *span = *link;
        int64_t deadline = deadline_of(pool, span, kind);
        if (deadline <= pool->now) {
            if (kind == FRIT_SWEEP_OVERDUE || kind == FRIT_SWEEP_UNEXPECTED)
                frit_note_return(&pool->recurrences, span);
            frit_drop_span(pool, link);
            gap_has_pages = true;
            continue;
        }
        if (gap_has_pages && frit_is_host_pool(pool))
            frit_discard_pages(gap, span->address);
        gap = span->address + span->bytes;
        gap_has_pages = false;
        pool->next_sweep = frit_min(pool->next_sweep, deadline);
        block->last_span = span;
        link = &span->next;
    }
    if (!block->spans && (gap_has_pages || kind == FRIT_SWEEP_ALL) && frit_unmap_block(pool, block))
        return;
    if (gap_has_pages && frit_is_host_pool(pool))
        frit_discard_pages(gap, block->address + block->bytes);
}

void frit_sweep_pool(frit_pool *pool, frit_sweep_kind kind) {
    pool->next_sweep = pool->now + FRIT_KEPT_TICKS;
    for (frit_shelf shelf = 0; shelf < FRIT_SHELF_COUNT && !pool->is_inherited; shelf++)
        for (frit_pool_block *block = frit_next_free_block(&pool->blocks, shelf, 0, NULL), *next; block; block = next) {
            next = frit_next_free_block(&pool->blocks, shelf, block->bytes, block->address);
            sweep_block(pool, block, kind);
        }
}

static void release_spare_records(frit_pool *pool, int64_t kept) {
    int64_t count = frit_max(pool->blocks.spare_count - kept, 0);
    for (int64_t i = 0; i < count; i++)
        pool->heap->release(pool->heap, frit_take_record(&pool->blocks));
    frit_count_heap(-count * (int64_t)sizeof(frit_pool_record));
}

static bool was_busy(frit_shrinker *shrinker) {
    frit_pool *pool = (frit_pool *)shrinker;
    frit_lock_acquire(&pool->lock);
    bool is_busy = pool->running || pool->stats.allocations != pool->allocations_at_tick;
    pool->allocations_at_tick = pool->stats.allocations;
    frit_lock_release(&pool->lock);
    return is_busy;
}

static bool tick(frit_shrinker *shrinker, bool is_idle) {
    frit_pool *pool = (frit_pool *)shrinker;
    frit_lock_acquire(&pool->lock);
    pool->now++;
    if (is_idle)
        pool->recurrences.count = 0;
    frit_age_recurrences(&pool->recurrences, pool->now);
    size_t kept = pool->stats.kept_bytes;
    if (kept && (is_idle || pool->now >= pool->next_sweep))
        frit_sweep_pool(pool, is_idle ? FRIT_SWEEP_IDLE : FRIT_SWEEP_OVERDUE);
    if (pool->stats.kept_bytes < kept || !kept)
        release_spare_records(pool, KEPT_RECORDS);
    bool wants_more = pool->is_watched = !pool->is_inherited && (pool->stats.kept_bytes || pool->recurrences.count);
    frit_lock_release(&pool->lock);
    return wants_more;
}

static bool release(frit_shrinker *shrinker) {
    frit_pool *pool = (frit_pool *)shrinker;
    frit_lock_acquire(&pool->lock);
    size_t before = pool->stats.kept_bytes + pool->stats.mapped_bytes;
    frit_sweep_pool(pool, FRIT_SWEEP_ALL);
    bool found = pool->stats.kept_bytes + pool->stats.mapped_bytes < before;
    frit_lock_release(&pool->lock);
    return found;
}

static void count(frit_shrinker *shrinker, frit_holdings *sum) {
    frit_pool *pool = (frit_pool *)shrinker;
    if (!frit_is_host_pool(pool))
        return;
    frit_lock_acquire(&pool->lock);
    sum->in_use += (int64_t)(pool->stats.bytes_in_use - pool->borrowed_bytes);
    sum->kept += (int64_t)pool->stats.kept_bytes;
    sum->mapped += (int64_t)pool->stats.mapped_bytes;
    for (frit_pool_block *block = pool->blocks.fresh; block; block = block->larger) {
        int64_t untouched = frit_untouched_bytes(block->address, block->address + block->used);
        sum->untouched += untouched;
        if (!untouched)
            frit_set_fresh(&pool->blocks, block, false);
    }
    frit_lock_release(&pool->lock);
}

/* A child has no reclaimer, and as long as it kept the free pages its parent could not give them back either. */
static void sweep_in_child(void *context) {
    frit_pool *pool = context;
    pool->is_inherited = !frit_is_host_pool(pool);
    pool->is_watched = false;
    frit_sweep_pool(pool, FRIT_SWEEP_ALL);
}

/* Without a reclaimer, the pool keeps only a little. It asks for one again at the next free. */
void frit_watch_pool(frit_pool *pool) {
    if (frit_wake_reclaimer())
        return;
    frit_lock_acquire(&pool->lock);
    pool->is_watched = false;
    if (pool->stats.kept_bytes > FRIT_SMALLEST_SEGMENT)
        frit_sweep_pool(pool, FRIT_SWEEP_ALL);
    frit_lock_release(&pool->lock);
}

void frit_begin_sweeping(frit_pool *pool) {
    pool->shrinker = (frit_shrinker){was_busy, tick, release, count, NULL};
    frit_lock_begin(&pool->lock, sweep_in_child, pool);
    frit_add_shrinker(&pool->shrinker);
    if (!frit_is_host_pool(pool))
        frit_stop_reclaimer_at_exit(); /* It must not call a driver that has shut down. */
}

void frit_end_sweeping(frit_pool *pool) {
    frit_remove_shrinker(&pool->shrinker);
    frit_lock_end(&pool->lock);
    frit_sweep_pool(pool, FRIT_SWEEP_ALL);
    assert(pool->stats.mapped_bytes == 0 || pool->is_inherited);
    release_spare_records(pool, 0);
}
