/* The kernel cache's limit. It needs no card. */
#include "backends/gpu/cache.h"
#include "backends/gpu/cache_room.h"
#include "base/files.h"
#include "gpu/caches.h"
#include "support/test.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* So many entries just fit. */
enum { BINARY_BYTES = 980, CAPACITY = 20, LIMIT = CAPACITY * 1010, DAY = 86400 };

static const frit_gpu card = {.name = "a card", .toolchain = "1.0"};

static frit_options new_cache(frit_arena *arena) {
    return (frit_options){.cache = new_cache_folder(arena), .cache_limit = LIMIT};
}

static frit_cache_entry find(frit_arena *arena, const frit_options *options, int number) {
    return frit_find_cache_entry(arena, options, &card, frit_str_of(frit_format(arena, "%04d", number)));
}

static const char *store(frit_arena *arena, const frit_options *options, int number) {
    frit_cache_entry entry = find(arena, options, number);
    entry.binary = (frit_str){FRIT_ARRAY(arena, char, BINARY_BYTES), BINARY_BYTES};
    frit_store_cache_entry(arena, options, &entry);
    return entry.path;
}

static void set_age(const char *path, int seconds) {
    struct timespec then = {time(NULL) - seconds, 0};
    CHECK(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, AT_SYMLINK_NOFOLLOW) == 0);
}

static const char *make_old_file(frit_arena *arena, const frit_options *options, const char *name, int age) {
    const char *path = frit_format(arena, "%s/%s", options->cache, name);
    frit_new_file *file = frit_begin_file(arena, path);
    frit_write(file, frit_str_of("text"));
    frit_finish_file(file, false);
    set_age(path, age);
    return path;
}

static bool exists(const char *path) {
    return lstat(path, &(struct stat){0}) == 0;
}

static int64_t bytes_held(frit_arena *arena, const frit_options *options) {
    glob_t found = {0};
    int64_t bytes = 0;
    (void)glob(frit_format(arena, "%s/*" FRIT_CACHE_SUFFIX, options->cache), 0, NULL, &found);
    struct stat status;
    for (size_t i = 0; i < found.gl_pathc; i++)
        bytes += stat(found.gl_pathv[i], &status) == 0 ? status.st_size : 0;
    globfree(&found);
    return bytes;
}

TEST(the_entries_used_longest_ago_go_first) {
    frit_options options = new_cache(arena);
    const char *paths[CAPACITY];
    for (int i = 0; i < CAPACITY; i++)
        set_age(paths[i] = store(arena, &options, i), DAY - i);
    CHECK_EQ(find(arena, &options, 0).binary.size, BINARY_BYTES);
    CHECK(exists(paths[1]) && exists(store(arena, &options, CAPACITY)));
    for (int i = 0; i < CAPACITY; i++)
        CHECK_EQ(exists(paths[i]), i == 0 || i > CAPACITY / 4 + 1);
}

TEST(only_its_own_files_are_removed) {
    frit_options options = new_cache(arena);
    const char *link = frit_format(arena, "%s/00000000000000aa.kernels", options.cache);
    const char *kept[] = {make_old_file(arena, &options, "my.kernels", DAY),
                          make_old_file(arena, &options, "0123456789abcdef.kernels.bak", DAY),
                          make_old_file(arena, &options, ".frit-1-notes", DAY),
                          make_old_file(arena, &options, ".frit-77-0", 1), link};
    CHECK(symlink(kept[0], link) == 0);
    const char *stale = make_old_file(arena, &options, ".frit-78-0", DAY);
    for (int i = 0; i < 3 * CAPACITY; i++)
        store(arena, &options, i);
    for (size_t i = 0; i < FRIT_COUNT(kept); i++)
        CHECK(exists(kept[i]));
    CHECK(!exists(stale));
}

/* A stale temporary vanishes just when the folder is scanned. */
TEST(the_folder_is_scanned_once_for_each_quarter_of_the_limit) {
    frit_options options = new_cache(arena);
    int scans = 0;
    for (int i = 0; i < 5 * CAPACITY; i++) {
        const char *witness = make_old_file(arena, &options, ".frit-78-0", DAY);
        store(arena, &options, i);
        scans += !exists(witness);
        CHECK(bytes_held(arena, &options) <= LIMIT);
    }
    CHECK(scans > 1 && scans <= 1 + 4 * 4);
}

TEST(a_folder_with_no_ledger_or_a_lower_limit_is_cut_at_the_next_entry) {
    frit_options options = new_cache(arena);
    for (int has_ledger = 0; has_ledger < 2; has_ledger++) {
        options.cache_limit = INT64_MAX;
        for (int i = 0; i < 2 * CAPACITY; i++)
            store(arena, &options, i);
        CHECK(has_ledger || unlink(frit_format(arena, "%s/.frit.ledger", options.cache)) == 0);
        options.cache_limit = LIMIT;
        CHECK(exists(store(arena, &options, 99)) && bytes_held(arena, &options) <= LIMIT);
    }
}

TEST(an_entry_over_the_limit_is_not_stored_and_costs_no_other) {
    frit_options options = new_cache(arena);
    const char *first = store(arena, &options, 0);
    options.cache_limit = BINARY_BYTES;
    CHECK(!exists(store(arena, &options, 1)) && exists(first));
}

TEST(a_writer_that_never_lets_go_stops_no_other_for_long) {
    frit_options options = new_cache(arena);
    store(arena, &options, 0);
    frit_arena *writer = frit_arena_child(arena);
    frit_reserve_cache_room(writer, options.cache, 1, LIMIT);
    CHECK(!exists(store(arena, &options, 1)) && find(arena, &options, 0).binary.size);
    frit_arena_end(writer);
    CHECK(exists(store(arena, &options, 1)));
}

TEST(processes_share_the_limit) {
    frit_options options = new_cache(arena);
    for (int child = 0; child < 4; child++) {
        if (fork() != 0)
            continue;
        for (int i = 0; i < 10 * CAPACITY; i++)
            store(arena, &options, 1000 * child + i);
        _exit(0);
    }
    for (int child = 0, status = -1; child < 4; child++)
        CHECK(wait(&status) > 0 && status == 0);
    CHECK(bytes_held(arena, &options) <= LIMIT && bytes_held(arena, &options) > LIMIT / 2);
}
