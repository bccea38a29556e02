#include "base/table.h"
#include "runtime/sweep.h"
#include "support/test.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static void destroy_pool(void *pool) {
    frit_pool_destroy(pool);
}

static frit_pool *make_limited_pool(frit_arena *arena, size_t limit) {
    frit_pool *pool;
    frit_require(frit_pool_create(arena->heap, &frit_host_driver, limit, &pool));
    frit_arena_defer(arena, destroy_pool, pool);
    return pool;
}

static frit_pool *make_pool(frit_arena *arena) {
    return make_limited_pool(arena, 0);
}

static frit_pool_block *take(frit_pool *pool, size_t bytes, frit_purpose purpose) {
    frit_pool_block *block;
    frit_require(frit_pool_allocate(pool, bytes, purpose, &block));
    return block;
}

static void free_all(frit_pool *pool, frit_pool_block **blocks, size_t count) {
    for (size_t i = 0; i < count; i++)
        frit_pool_free(pool, blocks[i]);
}

TEST(the_smallest_hole_that_fits_is_used) {
    frit_pool *pool = make_pool(arena);
    const size_t sizes[] = {4096, 1024, 2048};
    frit_pool_block *holes[3];
    frit_pool_block *walls[3];
    for (int i = 0; i < 3; i++) {
        holes[i] = take(pool, sizes[i], FRIT_FOR_ARRAY);
        walls[i] = take(pool, 1, FRIT_FOR_ARRAY);
    }
    void *best = frit_block_address(holes[2]);
    free_all(pool, holes, 3);
    frit_pool_block *block = take(pool, 1500, FRIT_FOR_ARRAY);
    void *chosen = frit_block_address(block);
    frit_pool_free(pool, block);
    free_all(pool, walls, 3);
    CHECK(chosen == best);
}

TEST(statistics_count_what_was_asked_for) {
    frit_pool *pool = make_pool(arena);
    frit_pool_block *blocks[] = {take(pool, 100, FRIT_FOR_ARRAY), take(pool, 3 * MIB + 1, FRIT_FOR_SCRATCH)};
    frit_pool_stats held = frit_pool_describe(pool);
    free_all(pool, blocks, 2);
    frit_pool_stats after = frit_pool_describe(pool);
    CHECK_EQ(held.bytes_in_use, 3 * MIB + 101);
    CHECK_EQ(after.bytes_in_use, 0);
    CHECK_EQ(after.peak_bytes_in_use, held.bytes_in_use);
    CHECK_EQ(after.largest_allocation, 3 * MIB + 1);
    CHECK_EQ(after.allocations, 2);
    CHECK_EQ(after.mapped_bytes, 2 * after.largest_free_block);
}

TEST(no_bytes_take_no_block) {
    frit_pool *pool = make_pool(arena);
    frit_pool_block *block = take(pool, 0, FRIT_FOR_ARRAY);
    CHECK(frit_block_address(block) != NULL);
    frit_pool_free(pool, block);
    CHECK_EQ(frit_pool_describe(pool).mapped_bytes, 0);
}

TEST(a_steady_step_maps_nothing) {
    frit_pool *pool = make_pool(arena);
    frit_pool_block *state[] = {NULL, NULL, NULL};
    int64_t settled = 0;
    for (int step = 0; step < 50; step++) {
        frit_pool_block *batch = take(pool, 7 * MIB, FRIT_FOR_ARRAY);
        frit_pool_block *scratch = take(pool, 100 * MIB, FRIT_FOR_SCRATCH);
        frit_pool_block *next[] = {take(pool, 13 * MIB, FRIT_FOR_ARRAY), take(pool, 30 * MIB, FRIT_FOR_ARRAY),
                                   take(pool, 4, FRIT_FOR_ARRAY)};
        frit_pool_free(pool, scratch);
        frit_pool_free(pool, batch);
        free_all(pool, state, 3);
        memcpy(state, next, sizeof next);
        settled = step == 5 ? frit_pool_describe(pool).mappings : settled;
    }
    free_all(pool, state, 3);
    CHECK_EQ(frit_pool_describe(pool).mappings, settled);
}

TEST(growing_requests_do_not_pile_up_segments) {
    frit_pool *pool = make_pool(arena);
    for (size_t bytes = 20 * MIB; bytes <= 100 * MIB; bytes += 20 * MIB)
        frit_pool_free(pool, take(pool, bytes, FRIT_FOR_ARRAY));
    CHECK_EQ(frit_pool_describe(pool).peak_mapped_bytes, 100 * MIB);
}

TEST(too_much_is_refused_and_the_pool_goes_on) {
    frit_pool *pool = make_pool(arena);
    const size_t sizes[] = {(size_t)1 << 58, SIZE_MAX};
    for (int i = 0; i < 2; i++) {
        frit_pool_block *block;
        frit_status error = frit_pool_allocate(pool, sizes[i], FRIT_FOR_SCRATCH, &block);
        CHECK_EQ(frit_status_code(error), FRIT_RESOURCE_EXHAUSTED);
        CHECK_ERROR(error, "for a program's scratch");
    }
    frit_pool_free(pool, take(pool, 1, FRIT_FOR_ARRAY));
}

/* Returns non-NULL if a block was misaligned, or another's owner wrote into it. */
static void *churn(void *pool) {
    enum { HELD = 200 };
    frit_pool_block *blocks[HELD] = {0};
    size_t sizes[HELD] = {0};
    uint64_t random = (uintptr_t)blocks;
    bool wrong = false;
    for (int round = 0; round < 20000; round++) {
        random = frit_hash_word(random, (uint64_t)round);
        size_t i = random % HELD;
        const unsigned char *old = frit_block_address(blocks[i]);
        for (size_t at = 0; at < sizes[i]; at += FRIT_ALIGNMENT)
            wrong |= old[at] != i;
        frit_pool_free(pool, blocks[i]);
        sizes[i] = (random >> 32) % ((size_t)1 << (random >> 16) % 15);
        blocks[i] = take(pool, sizes[i], FRIT_FOR_ARRAY);
        wrong |= (uintptr_t)memset(frit_block_address(blocks[i]), (int)i, sizes[i]) % FRIT_ALIGNMENT != 0;
    }
    free_all(pool, blocks, HELD);
    return wrong ? pool : NULL;
}

TEST(blocks_never_overlap_and_all_join_again) {
    frit_pool *pool = make_pool(arena);
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, churn, pool), 0);
    void *ours = churn(pool);
    void *theirs;
    pthread_join(other, &theirs);
    CHECK(!ours && !theirs);
    frit_pool_stats stats = frit_pool_describe(pool);
    CHECK_EQ(stats.largest_free_block, stats.mapped_bytes);
}

static void *release_often(void *is_done) {
    while (!atomic_load((atomic_bool *)is_done)) {
        frit_release_kept_memory();
        usleep(200);
    }
    return NULL;
}

TEST(giving_pages_back_harms_no_block_in_use) {
    frit_pool *pool = make_pool(arena);
    atomic_bool is_done = false;
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, release_often, &is_done), 0);
    void *wrong = churn(pool);
    atomic_store(&is_done, true);
    pthread_join(other, NULL);
    frit_release_kept_memory();
    frit_pool_stats stats = frit_pool_describe(pool);
    CHECK(!wrong && stats.kept_bytes == 0 && stats.mapped_bytes == 0);
}

TEST(what_is_borrowed_counts_against_the_limit) {
    frit_pool *pool = make_limited_pool(arena, 4 * MIB);
    frit_require(frit_pool_borrow(pool, 3 * MIB));
    frit_pool_block *block;
    CHECK_ERROR(frit_pool_allocate(pool, MIB + 1, FRIT_FOR_ARRAY, &block), "would pass the limit of 4.0 MiB");
    CHECK_ERROR(frit_pool_borrow(pool, MIB + 1), "would pass the limit");
    frit_pool_free(pool, take(pool, MIB, FRIT_FOR_ARRAY));
    frit_pool_give_back(pool, 3 * MIB);
    frit_pool_free(pool, take(pool, 4 * MIB, FRIT_FOR_SCRATCH));
}

static bool is_resident(char *address) {
    unsigned char state = 0;
    return mincore(address - (uintptr_t)address % (uintptr_t)sysconf(_SC_PAGESIZE), 1, (void *)&state) == 0 &&
           state & 1;
}

TEST(free_pages_go_back_only_when_the_limit_needs_them) {
    frit_pool *pool = make_limited_pool(arena, 16 * MIB);
    frit_pool_block *wall = take(pool, MIB, FRIT_FOR_ARRAY), *first = take(pool, 12 * MIB, FRIT_FOR_ARRAY);
    char *middle = (char *)memset(frit_block_address(first), 1, 12 * MIB) + 6 * MIB;
    frit_pool_free(pool, first);
    frit_pool_free(pool, take(pool, 2 * MIB, FRIT_FOR_SCRATCH));
    bool was_kept = is_resident(middle);
    frit_pool_free(pool, take(pool, 12 * MIB, FRIT_FOR_SCRATCH));
    bool is_kept = is_resident(middle);
    frit_pool_free(pool, wall);
    CHECK(was_kept && !is_kept);
}

static void add_shrinker(void *shrinker) {
    frit_add_shrinker(shrinker);
}

/* The test gives it its ticks, in the reclaimer's place. */
static frit_pool *make_ticked_pool(frit_arena *arena) {
    frit_pool *pool = make_pool(arena);
    frit_remove_shrinker(&pool->shrinker);
    frit_arena_defer(arena, add_shrinker, &pool->shrinker);
    return pool;
}

/* Returns the address of its last byte. */
static char *touch_and_free(frit_pool *pool, size_t bytes, frit_purpose purpose) {
    frit_pool_block *block = take(pool, bytes, purpose);
    char *address = memset(frit_block_address(block), 1, bytes);
    frit_pool_free(pool, block);
    return address + bytes - 1;
}

static void keep_busy(frit_pool *pool, int ticks, frit_purpose purpose) {
    for (int i = 0; i < ticks; i++) {
        touch_and_free(pool, MIB, purpose);
        pool->shrinker.tick(&pool->shrinker, false);
    }
}

TEST(small_blocks_that_are_cut_from_a_large_free_one_do_not_keep_it) {
    frit_pool *pool = make_ticked_pool(arena);
    for (frit_purpose purpose = FRIT_FOR_ARRAY; purpose <= FRIT_FOR_SCRATCH; purpose++) {
        char *large = touch_and_free(pool, 24 * MIB, purpose);
        keep_busy(pool, FRIT_KEPT_TICKS - 1, purpose);
        CHECK(is_resident(large));
        keep_busy(pool, 1, purpose);
        CHECK(!is_resident(large) && is_resident(large - 23 * MIB));
        CHECK_EQ(frit_pool_describe(pool).kept_bytes, MIB);
    }
}

TEST(a_loop_with_long_steps_keeps_its_pages_until_it_ends) {
    frit_pool *pool = make_ticked_pool(arena);
    char *large = NULL;
    for (int step = 0; step < 4; step++) {
        large = touch_and_free(pool, 24 * MIB, FRIT_FOR_SCRATCH);
        touch_and_free(pool, 13 * MIB, FRIT_FOR_SCRATCH);
        keep_busy(pool, 3 * FRIT_KEPT_TICKS + step, FRIT_FOR_SCRATCH);
        CHECK_EQ(is_resident(large), step > 0);
        CHECK_EQ(is_resident(large - 12 * MIB), step > 0);
    }
    pool->shrinker.tick(&pool->shrinker, true);
    CHECK(!is_resident(large));
    for (int i = 2; i < FRIT_KEPT_TICKS; i++)
        CHECK_EQ(pool->shrinker.tick(&pool->shrinker, true), i + 1 < FRIT_KEPT_TICKS);
    CHECK_EQ(frit_pool_describe(pool).mapped_bytes, 0);
}

TEST(requests_of_other_sizes_are_no_loop) {
    frit_pool *pool = make_ticked_pool(arena);
    for (size_t bytes = 20 * MIB; bytes > 17 * MIB; bytes -= MIB) {
        char *large = touch_and_free(pool, bytes, FRIT_FOR_ARRAY);
        keep_busy(pool, FRIT_KEPT_TICKS, FRIT_FOR_ARRAY);
        CHECK(!is_resident(large));
    }
}

static bool is_filled(const frit_pool_block *block, size_t bytes) {
    const char *address = frit_block_address(block);
    return address[0] == 1 && memcmp(address, address + 1, bytes - 1) == 0;
}

TEST(pages_and_addresses_go_back_from_between_blocks_that_stay_whole) {
    frit_pool *pool = make_pool(arena);
    const size_t kept = 300001, dropped[] = {1000003, 9 * MIB + 65};
    touch_and_free(pool, 16 * MIB, FRIT_FOR_ARRAY);
    frit_pool_block *walls[3], *holes[2];
    for (int i = 0; i < 3; i++) {
        memset(frit_block_address(walls[i] = take(pool, kept, FRIT_FOR_ARRAY)), 1, kept);
        if (i < 2)
            holes[i] = take(pool, dropped[i], FRIT_FOR_ARRAY);
    }
    char *middles[] = {(char *)frit_block_address(holes[0]) + kept, (char *)frit_block_address(holes[1]) + kept};
    free_all(pool, holes, 2);
    bool was_found = frit_release_kept_memory(), is_kept = is_resident(middles[0]) || is_resident(middles[1]);
    size_t mapped = frit_pool_describe(pool).mapped_bytes;
    bool are_whole = is_filled(walls[0], kept) && is_filled(walls[1], kept) && is_filled(walls[2], kept);
    free_all(pool, walls, 3);
    CHECK(was_found && !is_kept && are_whole && mapped < 7 * MIB);
}

TEST(what_is_taken_counts_before_it_is_touched) {
    frit_pool *pool = make_pool(arena);
    frit_pool_block *block = take(pool, 32 * MIB, FRIT_FOR_ARRAY);
    int64_t before = frit_count_holdings().untouched;
    memset(frit_block_address(block), 1, 8 * MIB);
    int64_t after = frit_count_holdings().untouched;
    frit_pool_free(pool, block);
    CHECK(before == 32 * MIB && after == 24 * MIB);
    CHECK_EQ(frit_count_holdings().untouched, 0);
}

TEST(a_forked_child_holds_no_free_pages) {
    frit_pool *pool = make_pool(arena);
    char *large = touch_and_free(pool, 4 * MIB, FRIT_FOR_ARRAY);
    pid_t child = fork();
    if (child == 0)
        _exit(is_resident(large));
    int status = -1;
    waitpid(child, &status, 0);
    CHECK_EQ(status, 0);
}

/* Its addresses are only numbers. */
typedef struct small_card {
    frit_driver driver;
    size_t free_bytes, next;
} small_card;

static void *map_on_card(frit_driver *driver, size_t bytes) {
    small_card *card = (small_card *)driver;
    if (bytes > card->free_bytes)
        return NULL;
    card->free_bytes -= bytes;
    return (void *)((card->next += bytes) - bytes);
}

static void unmap_on_card(frit_driver *driver, void *address, size_t bytes) {
    (void)address;
    ((small_card *)driver)->free_bytes += bytes;
}

TEST(a_small_array_pins_no_large_segment_of_a_card_and_another_pool_gets_it) {
    static const frit_driver_calls calls = {.map = map_on_card, .unmap = unmap_on_card};
    small_card *card = FRIT_COPY(arena, small_card, (&(small_card){{.calls = &calls}, 1000 * MIB, MIB}), 1);
    frit_pool *pools[2];
    for (int i = 0; i < 2; i++) {
        frit_require(frit_pool_create(arena->heap, &card->driver, 0, &pools[i]));
        frit_arena_defer(arena, destroy_pool, pools[i]);
    }
    frit_pool_free(pools[0], take(pools[0], 900 * MIB, FRIT_FOR_ARRAY));
    frit_pool_block *small = take(pools[0], MIB, FRIT_FOR_ARRAY);
    frit_pool_free(pools[1], take(pools[1], 950 * MIB, FRIT_FOR_SCRATCH));
    frit_pool_free(pools[0], small);
    frit_release_kept_memory();
    CHECK_EQ(card->free_bytes, 1000 * MIB);
}
