/* Hands out blocks, within the limits. */
#include "runtime/pool.h"

#include "base/os/segments.h"
#include "runtime/headroom.h"
#include "runtime/sweep.h"

enum {
    SMALL_ARRAY = 256 << 10, /* Smaller ones keep together, so that a scalar never pins a large segment. */
    NEEDED_RECORDS = 3,      /* By an allocation: for a new segment, its remainder, and a span. */
};
#define LARGEST_REQUEST ((size_t)1 << 60)

static size_t larger_of(size_t a, size_t b) {
    return a > b ? a : b;
}

static void mark_for_sanitizer(const frit_pool *pool, const char *address, size_t bytes, bool may_be_used) {
    (void)address;
    (void)bytes;
    if (frit_is_host_pool(pool) && may_be_used)
        ASAN_UNPOISON_MEMORY_REGION(address, bytes);
    else if (frit_is_host_pool(pool))
        ASAN_POISON_MEMORY_REGION(address, bytes);
}

static bool is_crowded(const frit_pool *pool, size_t bytes) {
    return pool->limit &&
           pool->stats.bytes_in_use + pool->stats.kept_bytes + bytes > pool->limit + FRIT_HUGE_PAGE_BYTES;
}

static bool passes_limit(const frit_pool *pool, size_t bytes) {
    return pool->limit && bytes > pool->limit - pool->stats.bytes_in_use;
}

/* The shelf's empty segments that have proved too small give way to the new one. Segments thus only grow, so a repeated
 * pattern of requests settles. */
static frit_pool_block *map_segment(frit_pool *pool, frit_shelf shelf, size_t least) {
    size_t bytes = larger_of((size_t)frit_round_up((int64_t)least, FRIT_HUGE_PAGE_BYTES), FRIT_SMALLEST_SEGMENT);
    if (pool->driver->largest_segment && bytes > pool->driver->largest_segment)
        bytes = larger_of(pool->driver->largest_segment, least);
    for (frit_pool_block *block = frit_next_free_block(&pool->blocks, shelf, FRIT_SMALLEST_SEGMENT, NULL), *next;
         block && block->bytes < least && frit_is_host_pool(pool); block = next) {
        next = frit_next_free_block(&pool->blocks, shelf, block->bytes, block->address);
        if (frit_is_whole_segment(block))
            frit_unmap_block(pool, block);
    }
    char *address = pool->driver->calls->map(pool->driver, bytes);
    if (!address)
        return NULL;
    pool->stats.mappings++;
    pool->stats.mapped_bytes += bytes;
    pool->stats.peak_mapped_bytes = larger_of(pool->stats.peak_mapped_bytes, pool->stats.mapped_bytes);
    frit_pool_block *segment = &frit_take_record(&pool->blocks)->block;
    *segment = (frit_pool_block){.address = address, .bytes = bytes, .shelf = shelf};
    return segment;
}

/* A device with memory of its own takes back only whole segments. So a large one is never shared, and serves only
 * requests of about its size; or scratch, if there is no room for another. */
static bool is_unshared(const frit_pool *pool, const frit_pool_block *block) {
    return !frit_is_host_pool(pool) && block->bytes > FRIT_SMALLEST_SEGMENT;
}

static frit_pool_block *find_block(frit_pool *pool, frit_shelf shelf, size_t bytes) {
    frit_pool_block *block = frit_next_free_block(&pool->blocks, shelf, bytes, NULL);
    if (!block || (is_unshared(pool, block) && block->bytes > bytes + bytes / 8 + FRIT_HUGE_PAGE_BYTES &&
                   !(shelf == FRIT_SCRATCH && is_crowded(pool, bytes))))
        return map_segment(pool, shelf, bytes);
    frit_remove_free_block(&pool->blocks, block);
    return block;
}

/* Makes one span of a free block's first bytes, in place of those that lie there. `cold` gets the bytes that had
 * none. */
static frit_page_span *cut_span(frit_pool *pool, frit_pool_block *block, size_t bytes, size_t *cold) {
    frit_page_span *cut = block->spans;
    if (cut && cut->address == block->address && cut->bytes == bytes) { /* As in a steady loop. */
        block->spans = cut->next;
        cut->next = NULL;
        pool->stats.kept_bytes -= bytes;
        *cold = 0;
        return cut;
    }
    cut = &frit_take_record(&pool->blocks)->span;
    *cut = (frit_page_span){.address = block->address, .bytes = bytes};
    *cold = bytes;
    for (char *end = block->address + bytes; block->spans && block->spans->address < end;) {
        frit_page_span *span = block->spans;
        size_t part = (size_t)frit_min((int64_t)span->bytes, end - span->address);
        cut->request = span->request;
        cut->patience = (int)frit_max(cut->patience, span->patience);
        *cold -= part;
        pool->stats.kept_bytes -= part;
        span->address += part;
        span->bytes -= part;
        if (!span->bytes)
            frit_drop_span(pool, &block->spans);
    }
    if (*cold) {
        cut->request = bytes + block->shelf; /* The size is aligned, which leaves room for the shelf. */
        cut->patience = (int)frit_max(cut->patience,
                                      frit_learn_patience(&pool->recurrences, cut->request, (int64_t)*cold, pool->now));
    }
    return cut;
}

/* The heap is called without the lock, because it asks the pools for their free memory before it fails. */
static bool stock_records(frit_pool *pool) {
    while (pool->blocks.spare_count < NEEDED_RECORDS) {
        frit_lock_release(&pool->lock);
        frit_pool_record *record = pool->heap->allocate(pool->heap, sizeof *record);
        frit_lock_acquire(&pool->lock);
        if (!record)
            return false;
        frit_count_heap(sizeof *record);
        frit_spare_record(&pool->blocks, record);
    }
    return true;
}

/* The outcome of an allocation. */
typedef struct taking {
    frit_pool_block *block; /* NULL if it was refused. */
    bool was_not_mapped;    /* It needed a segment, which the system refused. */
    size_t cold;            /* Of its bytes, those that the host has yet to make resident. */
    size_t in_use;          /* Before it. */
    size_t limit;           /* That refused it; 0 if the system did. */
    const char *source;     /* Of that limit, unless it is the pool's own. */
} taking;

static void count_allocation(frit_pool *pool, size_t used) {
    pool->stats.allocations++;
    pool->stats.peak_bytes_in_use = larger_of(pool->stats.peak_bytes_in_use, pool->stats.bytes_in_use);
    pool->stats.largest_allocation = larger_of(pool->stats.largest_allocation, used);
}

static void use_block(frit_pool *pool, size_t used, size_t bytes, taking *t) {
    frit_pool_block *block = t->block;
    bytes = is_unshared(pool, block) ? block->bytes : bytes;
    frit_page_span *span = cut_span(pool, block, bytes, &t->cold);
    if (block->bytes > bytes)
        frit_split_block(&pool->blocks, block, bytes);
    block->spans = block->last_span = span;
    block->used = used;
    mark_for_sanitizer(pool, block->address, used, true);
    pool->stats.bytes_in_use += used;
    pool->running += block->shelf == FRIT_SCRATCH;
    if (t->cold && is_crowded(pool, 0))
        frit_sweep_pool(pool, FRIT_SWEEP_ALL);
    t->cold = frit_is_host_pool(pool) ? t->cold : 0;
    if (!t->cold)
        count_allocation(pool, used);
    else if (used >= SMALL_ARRAY)
        frit_set_fresh(&pool->blocks, block, true);
}

static taking take_block(frit_pool *pool, frit_shelf shelf, size_t used) {
    frit_lock_acquire(&pool->lock);
    bool has_records = stock_records(pool);
    taking t = {.in_use = pool->stats.bytes_in_use, .limit = passes_limit(pool, used) ? pool->limit : 0};
    if (has_records && !t.limit && used <= LARGEST_REQUEST) {
        size_t bytes = (size_t)frit_round_up((int64_t)used, FRIT_ALIGNMENT);
        if ((t.block = find_block(pool, shelf, bytes)))
            use_block(pool, used, bytes, &t);
        t.was_not_mapped = !t.block;
    }
    frit_lock_release(&pool->lock);
    return t;
}

/* The caller holds the lock. */
static void free_block(frit_pool *pool, frit_pool_block *block) {
    assert(block->used);
    mark_for_sanitizer(pool, block->address, block->bytes, false);
    if (block->is_fresh)
        frit_set_fresh(&pool->blocks, block, false);
    pool->stats.bytes_in_use -= block->used;
    pool->stats.kept_bytes += block->bytes;
    pool->running -= block->shelf == FRIT_SCRATCH;
    block->used = 0;
    block->spans->freed_at = pool->now;
    frit_join_free_block(&pool->blocks, block);
}

/* Holds a block with cold pages against the default limit. A limit that the user stated takes that one's place. */
static void admit(frit_pool *pool, taking *t) {
    frit_pool_block *block = t->block;
    size_t used = block->used;
    frit_prefer_huge_pages(block->address, block->address + used);
    frit_headroom room = frit_claim_headroom((int64_t)t->cold, used < SMALL_ARRAY);
    frit_lock_acquire(&pool->lock);
    if (room.bytes >= 0 || pool->limit) {
        count_allocation(pool, used);
    } else {
        free_block(pool, block);
        frit_sweep_pool(pool, FRIT_SWEEP_ALL);
        *t = (taking){.in_use = t->in_use,
                      .limit = (size_t)frit_max((int64_t)(t->in_use + used) + room.bytes, 1),
                      .source = room.source};
    }
    frit_lock_release(&pool->lock);
}

static frit_status refuse(size_t bytes, const char *purpose, taking t) {
    const double mebibyte = 1 << 20;
    double size = (double)bytes / mebibyte, in_use = (double)t.in_use / mebibyte;
    if (t.limit)
        return frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                           "out of memory: %zu bytes (%.1f MiB) for %s, with %.1f MiB already in use, would pass the "
                           "limit of %.1f MiB%s%s; %s, use smaller arrays, or drop some that are held",
                           bytes, size, purpose, in_use, (double)t.limit / mebibyte, t.source ? ", set by " : "",
                           t.source ? t.source : "",
                           t.source ? "give the process more memory" : "raise FRIT_MEMORY_LIMIT");
    return frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                       "out of memory: the system refused %zu bytes (%.1f MiB) for %s, with %.1f MiB already in use; "
                       "use smaller arrays, or drop some that are held",
                       bytes, size, purpose, in_use);
}

frit_status frit_pool_allocate(frit_pool *pool, size_t bytes, frit_purpose purpose, frit_pool_block **out) {
    *out = NULL;
    if (bytes == 0)
        return NULL;
    const char *use = purpose == FRIT_FOR_SCRATCH ? "a program's scratch" : "an array";
    if (pool->driver->largest_segment && bytes > pool->driver->largest_segment)
        return frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                           "out of memory: %zu bytes for %s are more than the %zu that the device allows in one piece; "
                           "use smaller arrays",
                           bytes, use, pool->driver->largest_segment);
    frit_shelf for_array = bytes < SMALL_ARRAY ? FRIT_SMALL_ARRAYS : FRIT_LARGE_ARRAYS;
    frit_shelf shelf = purpose == FRIT_FOR_SCRATCH ? FRIT_SCRATCH : for_array;
    taking t = take_block(pool, shelf, bytes);
    if (t.was_not_mapped && frit_release_kept_memory())
        t = take_block(pool, shelf, bytes);
    if (t.cold)
        admit(pool, &t);
    *out = t.block;
    if (*out)
        return NULL;
    FRIT_TRY(frit_driver_failure(pool->driver));
    return refuse(bytes, use, t);
}

void frit_pool_free(frit_pool *pool, frit_pool_block *block) {
    if (!block)
        return;
    frit_lock_acquire(&pool->lock);
    bool is_unexpected = block->bytes >= SMALL_ARRAY && !block->spans->patience;
    free_block(pool, block);
    if (is_unexpected && frit_is_host_pool(pool) && pool->stats.kept_bytes > FRIT_SMALLEST_SEGMENT &&
        frit_is_short_of((int64_t)pool->stats.kept_bytes))
        frit_sweep_pool(pool, FRIT_SWEEP_UNEXPECTED);
    bool was_watched = pool->is_watched;
    pool->is_watched = true;
    frit_lock_release(&pool->lock);
    if (!was_watched)
        frit_watch_pool(pool);
}

frit_status frit_pool_borrow(frit_pool *pool, size_t bytes) {
    frit_lock_acquire(&pool->lock);
    taking t = {.in_use = pool->stats.bytes_in_use, .limit = passes_limit(pool, bytes) ? pool->limit : 0};
    if (!t.limit) {
        pool->borrowed_bytes += bytes;
        pool->stats.bytes_in_use += bytes;
        pool->stats.peak_bytes_in_use = larger_of(pool->stats.peak_bytes_in_use, pool->stats.bytes_in_use);
        frit_spend_headroom((int64_t)bytes);
        if (is_crowded(pool, 0))
            frit_sweep_pool(pool, FRIT_SWEEP_ALL);
    }
    frit_lock_release(&pool->lock);
    return t.limit ? refuse(bytes, "an array", t) : NULL;
}

void frit_pool_give_back(frit_pool *pool, size_t bytes) {
    frit_lock_acquire(&pool->lock);
    pool->borrowed_bytes -= bytes;
    pool->stats.bytes_in_use -= bytes;
    frit_lock_release(&pool->lock);
}

void *frit_block_address(const frit_pool_block *block) {
    static _Alignas(FRIT_ALIGNMENT) char nowhere;
    return block ? block->address : &nowhere;
}

frit_pool_stats frit_pool_describe(frit_pool *pool) {
    frit_lock_acquire(&pool->lock);
    frit_pool_stats stats = pool->stats;
    for (frit_shelf shelf = 0; shelf < FRIT_SHELF_COUNT; shelf++)
        for (const frit_pool_block *block = pool->blocks.free[shelf]; block; block = block->larger)
            stats.largest_free_block = larger_of(stats.largest_free_block, block->bytes);
    frit_lock_release(&pool->lock);
    return stats;
}

frit_status frit_pool_create(frit_allocator *heap, frit_driver *driver, size_t limit, frit_pool **out) {
    *out = heap->allocate(heap, sizeof **out);
    if (!*out)
        return frit_out_of_memory();
    **out = (frit_pool){.heap = heap, .driver = driver, .limit = limit};
    frit_begin_sweeping(*out);
    return NULL;
}

void frit_pool_destroy(frit_pool *pool) {
    if (!pool)
        return;
    frit_end_sweeping(pool);
    pool->heap->release(pool->heap, pool);
}
