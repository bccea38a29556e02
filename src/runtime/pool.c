/* Memory comes from the system in regions, which are cut into blocks. A block knows its neighbours in its region, and
 * joins them when both are free. Free blocks sit in a treap by size and address, which yields the best fit. The records
 * live apart from the memory, so the pool never touches a page. */
#include "runtime/pool.h"

#include "base/table.h"
#include "runtime/lock.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) (void)0
#endif

enum {
    SMALLEST_REGION = 16 << 20, /* Keeps mappings few. A page costs nothing until it is touched. */
    SMALL_ARRAY = 256 << 10,    /* Smaller ones keep together, so that a scalar never pins a large region. */
};
#define LARGEST_REQUEST ((size_t)1 << 60)

/* Each region serves one of these. */
typedef enum shelf { SMALL_ARRAYS, LARGE_ARRAYS, SCRATCH, SHELF_COUNT } shelf;

struct frit_pool_block {
    char *address;
    size_t bytes;
    size_t used; /* What was asked for; 0 if the block is free. */
    size_t warm; /* Of a free block: only so many of its first bytes may be resident. */
    shelf shelf;
    frit_pool_block *before, *after;   /* NULL at the ends of the region. */
    frit_pool_block *smaller, *larger; /* In the treap. Spare records are listed through `larger`. */
};

struct frit_pool {
    frit_lock lock;
    frit_allocator *heap;
    frit_gpu *gpu; /* NULL for the host's memory. */
    size_t limit;
    frit_pool_block *free_blocks[SHELF_COUNT];
    frit_pool_block *spare_records;
    frit_pool_stats stats;
};

static void mark_for_sanitizer(const frit_pool *pool, const char *address, size_t bytes, bool may_be_used) {
    (void)address;
    (void)bytes;
    if (!pool->gpu && may_be_used)
        ASAN_UNPOISON_MEMORY_REGION(address, bytes);
    else if (!pool->gpu)
        ASAN_POISON_MEMORY_REGION(address, bytes);
}

static bool precedes(const frit_pool_block *a, const frit_pool_block *b) {
    return a->bytes != b->bytes ? a->bytes < b->bytes : (uintptr_t)a->address < (uintptr_t)b->address;
}

static uint64_t priority(const frit_pool_block *block) {
    return frit_hash_word(0, (uintptr_t)block);
}

static void add_free(frit_pool *pool, frit_pool_block *block) {
    frit_pool_block **link = &pool->free_blocks[block->shelf];
    while (*link && priority(*link) > priority(block))
        link = precedes(block, *link) ? &(*link)->smaller : &(*link)->larger;
    /* What hung here is split into the block's two subtrees. */
    frit_pool_block **smaller = &block->smaller;
    frit_pool_block **larger = &block->larger;
    for (frit_pool_block *rest = *link; rest;) {
        if (precedes(rest, block)) {
            *smaller = rest;
            smaller = &rest->larger;
            rest = *smaller;
        } else {
            *larger = rest;
            larger = &rest->smaller;
            rest = *larger;
        }
    }
    *smaller = *larger = NULL;
    *link = block;
}

static void remove_free(frit_pool *pool, const frit_pool_block *block) {
    frit_pool_block **link = &pool->free_blocks[block->shelf];
    while (*link != block)
        link = precedes(block, *link) ? &(*link)->smaller : &(*link)->larger;
    /* Its two subtrees are zipped together in its place. */
    frit_pool_block *smaller = block->smaller;
    frit_pool_block *larger = block->larger;
    while (smaller && larger) {
        if (priority(smaller) > priority(larger)) {
            *link = smaller;
            link = &smaller->larger;
            smaller = *link;
        } else {
            *link = larger;
            link = &larger->smaller;
            larger = *link;
        }
    }
    *link = smaller ? smaller : larger;
}

/* The first free block that the bound precedes, or NULL. */
static frit_pool_block *first_after(frit_pool_block *tree, const frit_pool_block *bound) {
    frit_pool_block *first = NULL;
    while (tree) {
        bool follows = precedes(bound, tree);
        first = follows ? tree : first;
        tree = follows ? tree->smaller : tree->larger;
    }
    return first;
}

static void spare_record(frit_pool *pool, frit_pool_block *record) {
    record->larger = pool->spare_records;
    pool->spare_records = record;
}

static frit_pool_block *take_record(frit_pool *pool) {
    frit_pool_block *record = pool->spare_records;
    pool->spare_records = record->larger;
    return record;
}

/* An allocation takes at most two records: a new region's, and its remainder's. */
static bool stock_records(frit_pool *pool) {
    while (!pool->spare_records || !pool->spare_records->larger) {
        frit_pool_block *record = pool->heap->allocate(pool->heap, sizeof *record);
        if (!record)
            return false;
        spare_record(pool, record);
    }
    return true;
}

static void unmap_free_regions(frit_pool *pool, shelf from) {
    frit_pool_block bound = {.bytes = SMALLEST_REGION};
    for (frit_pool_block *block; (block = first_after(pool->free_blocks[from], &bound));) {
        bound = *block;
        if (block->before || block->after)
            continue;
        remove_free(pool, block);
        mark_for_sanitizer(pool, block->address, block->bytes, true);
        if (pool->gpu)
            pool->gpu->driver->unmap(pool->gpu, block->address, block->bytes);
        else
            munmap(block->address, block->bytes + (size_t)sysconf(_SC_PAGESIZE));
        pool->stats.mapped_bytes -= block->bytes;
        pool->stats.kept_bytes -= block->warm;
        spare_record(pool, block);
    }
}

static void unmap_all_free_regions(frit_pool *pool) {
    for (shelf from = 0; from < SHELF_COUNT; from++)
        unmap_free_regions(pool, from);
}

static void return_pages(frit_pool *pool, frit_pool_block *tree) {
    if (!tree)
        return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)tree->address % page;
    if (tree->warm >= lead + page)
        (void)madvise(tree->address + lead, (tree->bytes - lead) / page * page, MADV_DONTNEED);
    pool->stats.kept_bytes -= tree->warm;
    tree->warm = 0;
    return_pages(pool, tree->smaller);
    return_pages(pool, tree->larger);
}

/* Gives free pages back to the system, if they and what is in use together pass the limit. */
static void keep_within_limit(frit_pool *pool) {
    if (!pool->limit || pool->stats.bytes_in_use + pool->stats.kept_bytes <= pool->limit + FRIT_HUGE_PAGE_BYTES)
        return;
    unmap_all_free_regions(pool);
    for (shelf from = 0; from < SHELF_COUNT && !pool->gpu; from++)
        return_pages(pool, pool->free_blocks[from]);
}

static bool passes_limit(const frit_pool *pool, size_t bytes) {
    return pool->limit && bytes > pool->limit - pool->stats.bytes_in_use;
}

/* Regions are whole huge pages, which take 512 times fewer faults and TLB entries. One small page follows each, since
 * OpenBLAS may read a little past the end of an array. */
static char *map_huge_pages(size_t bytes) {
    char *mapping =
        mmap(NULL, bytes + FRIT_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t lead = -(uintptr_t)mapping % FRIT_HUGE_PAGE_BYTES, page = (size_t)sysconf(_SC_PAGESIZE);
    if (lead)
        munmap(mapping, lead);
    if (lead + page < FRIT_HUGE_PAGE_BYTES)
        munmap(mapping + lead + bytes + page, FRIT_HUGE_PAGE_BYTES - lead - page);
    (void)madvise(mapping + lead, bytes, MADV_HUGEPAGE);
    ASAN_POISON_MEMORY_REGION(mapping + lead, bytes);
    return mapping + lead;
}

static char *map(const frit_pool *pool, size_t bytes) {
    return pool->gpu ? pool->gpu->driver->map(pool->gpu, bytes) : map_huge_pages(bytes);
}

static size_t larger_of(size_t a, size_t b) {
    return a > b ? a : b;
}

/* The shelf's empty regions have proved too small, and give way to the new one. Regions thus only grow, so a
 * repeated pattern of requests settles. */
static frit_pool_block *map_region(frit_pool *pool, shelf on, size_t least) {
    size_t bytes = larger_of((size_t)frit_round_up((int64_t)least, FRIT_HUGE_PAGE_BYTES), SMALLEST_REGION);
    unmap_free_regions(pool, on);
    char *address = map(pool, bytes);
    if (!address) {
        unmap_all_free_regions(pool);
        address = map(pool, bytes);
    }
    if (!address)
        return NULL;
    pool->stats.mappings++;
    pool->stats.mapped_bytes += bytes;
    pool->stats.peak_mapped_bytes = larger_of(pool->stats.peak_mapped_bytes, pool->stats.mapped_bytes);
    frit_pool_block *region = take_record(pool);
    *region = (frit_pool_block){.address = address, .bytes = bytes, .shelf = on};
    return region;
}

static void free_remainder(frit_pool *pool, frit_pool_block *block, size_t kept) {
    frit_pool_block *rest = take_record(pool);
    *rest = (frit_pool_block){
        block->address + kept, block->bytes - kept,  0, block->warm > kept ? block->warm - kept : 0, block->shelf,
        .before = block,       .after = block->after};
    if (rest->after)
        rest->after->before = rest;
    block->after = rest;
    block->bytes = kept;
    add_free(pool, rest);
}

static void count_use(frit_pool *pool, size_t bytes) {
    pool->stats.bytes_in_use += bytes;
    pool->stats.peak_bytes_in_use = larger_of(pool->stats.peak_bytes_in_use, pool->stats.bytes_in_use);
}

static frit_pool_block *take_block(frit_pool *pool, shelf from, size_t used) {
    if (used > LARGEST_REQUEST || !stock_records(pool))
        return NULL;
    size_t bytes = (size_t)frit_round_up((int64_t)used, FRIT_ALIGNMENT);
    frit_pool_block *block = first_after(pool->free_blocks[from], &(frit_pool_block){.bytes = bytes});
    if (block)
        remove_free(pool, block);
    else
        block = map_region(pool, from, bytes);
    if (!block)
        return NULL;
    if (block->bytes > bytes)
        free_remainder(pool, block, bytes);
    block->used = used;
    mark_for_sanitizer(pool, block->address, used, true);
    frit_pool_stats *stats = &pool->stats;
    stats->allocations++;
    count_use(pool, used);
    stats->kept_bytes -= block->warm < bytes ? block->warm : bytes;
    if (block->warm < bytes)
        keep_within_limit(pool);
    stats->largest_allocation = larger_of(stats->largest_allocation, used);
    return block;
}

static frit_status refuse(size_t bytes, const char *purpose, size_t in_use, size_t limit) {
    const double mebibyte = 1 << 20;
    if (limit)
        return frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                           "out of memory: %zu bytes (%.1f MiB) for %s, with %.1f MiB already in use, would pass the "
                           "limit of %.1f MiB; raise FRIT_MEMORY_LIMIT, use smaller arrays, or drop some that are held",
                           bytes, (double)bytes / mebibyte, purpose, (double)in_use / mebibyte,
                           (double)limit / mebibyte);
    return frit_errorf(FRIT_RESOURCE_EXHAUSTED,
                       "out of memory: the system refused %zu bytes (%.1f MiB) for %s, with %.1f MiB already in use; "
                       "use smaller arrays, or drop some that are held",
                       bytes, (double)bytes / mebibyte, purpose, (double)in_use / mebibyte);
}

frit_status frit_pool_allocate(frit_pool *pool, size_t bytes, frit_purpose purpose, frit_pool_block **out) {
    *out = NULL;
    if (bytes == 0)
        return NULL;
    shelf for_array = bytes < SMALL_ARRAY ? SMALL_ARRAYS : LARGE_ARRAYS;
    frit_lock_acquire(&pool->lock);
    bool is_over = passes_limit(pool, bytes);
    *out = is_over ? NULL : take_block(pool, purpose == FRIT_FOR_SCRATCH ? SCRATCH : for_array, bytes);
    size_t in_use = pool->stats.bytes_in_use;
    frit_lock_release(&pool->lock);
    return *out ? NULL
                : refuse(bytes, purpose == FRIT_FOR_SCRATCH ? "a program's scratch" : "an array", in_use,
                         is_over ? pool->limit : 0);
}

frit_status frit_pool_borrow(frit_pool *pool, size_t bytes) {
    frit_lock_acquire(&pool->lock);
    size_t in_use = pool->stats.bytes_in_use;
    bool is_over = passes_limit(pool, bytes);
    if (!is_over) {
        count_use(pool, bytes);
        keep_within_limit(pool);
    }
    frit_lock_release(&pool->lock);
    return is_over ? refuse(bytes, "an array", in_use, pool->limit) : NULL;
}

void frit_pool_give_back(frit_pool *pool, size_t bytes) {
    frit_lock_acquire(&pool->lock);
    pool->stats.bytes_in_use -= bytes;
    frit_lock_release(&pool->lock);
}

static void absorb_next(frit_pool *pool, frit_pool_block *block) {
    frit_pool_block *next = block->after;
    if (next->warm) {
        pool->stats.kept_bytes += block->bytes - block->warm;
        block->warm = block->bytes + next->warm;
    }
    block->bytes += next->bytes;
    block->after = next->after;
    if (block->after)
        block->after->before = block;
    spare_record(pool, next);
}

void frit_pool_free(frit_pool *pool, frit_pool_block *block) {
    if (!block)
        return;
    frit_lock_acquire(&pool->lock);
    assert(block->used);
    mark_for_sanitizer(pool, block->address, block->bytes, false);
    pool->stats.bytes_in_use -= block->used;
    block->used = 0;
    block->warm = block->bytes;
    pool->stats.kept_bytes += block->warm;
    if (block->after && !block->after->used) {
        remove_free(pool, block->after);
        absorb_next(pool, block);
    }
    if (block->before && !block->before->used) {
        block = block->before;
        remove_free(pool, block);
        absorb_next(pool, block);
    }
    add_free(pool, block);
    frit_lock_release(&pool->lock);
}

void *frit_block_address(const frit_pool_block *block) {
    static _Alignas(FRIT_ALIGNMENT) char nowhere;
    return block ? block->address : &nowhere;
}

frit_pool_stats frit_pool_describe(frit_pool *pool) {
    frit_lock_acquire(&pool->lock);
    frit_pool_stats stats = pool->stats;
    for (shelf from = 0; from < SHELF_COUNT; from++)
        for (const frit_pool_block *block = pool->free_blocks[from]; block; block = block->larger)
            stats.largest_free_block = larger_of(stats.largest_free_block, block->bytes);
    frit_lock_release(&pool->lock);
    return stats;
}

frit_status frit_pool_create(frit_allocator *heap, frit_gpu *gpu, size_t limit, frit_pool **out) {
    *out = heap->allocate(heap, sizeof **out);
    if (!*out)
        return frit_out_of_memory();
    **out = (frit_pool){.heap = heap, .gpu = gpu, .limit = limit};
    frit_lock_begin(&(*out)->lock, NULL, NULL);
    return NULL;
}

void frit_pool_destroy(frit_pool *pool) {
    if (!pool)
        return;
    frit_lock_end(&pool->lock);
    unmap_all_free_regions(pool);
    assert(pool->stats.mapped_bytes == 0);
    while (pool->spare_records)
        pool->heap->release(pool->heap, take_record(pool));
    pool->heap->release(pool->heap, pool);
}
