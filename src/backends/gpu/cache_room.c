/* A ledger in the folder holds an upper bound on the entries' bytes, and is also the writers' lock. The folder is
 * scanned only when that bound would pass the limit, and is then cut to three quarters of it. So a scan comes once for
 * each quarter of the limit that is written, and filling the cache takes linear time. Readers need no lock. */
#include "backends/gpu/cache_room.h"

#include "base/os/system.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LEDGER ".frit.ledger"

enum {
    NAME_DIGITS = 16,
    FREED_SHARE = 4,
    LOCK_MILLISECONDS = 2000, /* A process that is stopped may hold the lock for ever. */
    STALE_SECONDS = 3600,     /* No temporary takes this long to write, so its writer was killed. */
};

typedef struct cached_file {
    const char *name;
    int64_t bytes;
    double used;
} cached_file;

/* As frit_begin_file names them. */
static bool is_temporary_name(const char *name) {
    int size = 0;
    return sscanf(name, ".frit-%*[0-9]-%*[0-9]%n", &size) == 0 && size && !name[size];
}

static _Noreturn void fail(const char *path) {
    frit_fail(FRIT_UNAVAILABLE, "cannot use %s: %s", path, strerror(errno));
}

/* Closing alone would leave the lock with a child that was forked meanwhile. */
static void unlock(void *resource) {
    const int *ledger = resource;
    (void)flock(*ledger, LOCK_UN);
    (void)close(*ledger);
}

/* On a file system with no locks, writers go ahead together, and the bound may miss some of their entries. */
static int lock_ledger(frit_arena *arena, const char *path) {
    int *ledger = FRIT_NEW(arena, int);
    if ((*ledger = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)) < 0)
        fail(path);
    frit_arena_defer(arena, unlock, ledger);
    for (int waited = 0; flock(*ledger, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; waited++) {
        if (waited == LOCK_MILLISECONDS)
            frit_fail(FRIT_UNAVAILABLE, "another process keeps %s locked", path);
        (void)usleep(1000);
    }
    return *ledger;
}

static void close_folder(void *listing) {
    (void)closedir(listing);
}

static int by_last_use(const void *a, const void *b) {
    double first = ((const cached_file *)a)->used, second = ((const cached_file *)b)->used;
    return (first > second) - (first < second);
}

static bool is_entry_name(const char *name) {
    return strspn(name, "0123456789abcdef") == NAME_DIGITS && strcmp(name + NAME_DIGITS, FRIT_CACHE_SUFFIX) == 0;
}

static bool remove_file(DIR *listing, const char *name) {
    return unlinkat(dirfd(listing), name, 0) == 0 || errno == ENOENT;
}

/* Removes stale temporaries, and then entries until at most `wanted` bytes are left. Returns what is left. */
static int64_t trim(frit_arena *arena, const char *folder, int64_t wanted) {
    DIR *listing = opendir(folder);
    if (!listing)
        fail(folder);
    frit_arena_defer(arena, close_folder, listing);
    FRIT_VECTOR(cached_file) entries = {0};
    int64_t total = 0;
    for (const struct dirent *found; (found = readdir(listing));) {
        bool is_entry = is_entry_name(found->d_name);
        struct stat status;
        if ((!is_entry && !is_temporary_name(found->d_name)) ||
            fstatat(dirfd(listing), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
            continue;
        cached_file file = {frit_format(arena, "%s", found->d_name), status.st_size,
                            (double)status.FRIT_MODIFIED.tv_sec + 1e-9 * (double)status.FRIT_MODIFIED.tv_nsec};
        if (is_entry)
            FRIT_PUSH(arena, entries, file);
        else if (time(NULL) - status.FRIT_MODIFIED.tv_sec > STALE_SECONDS && remove_file(listing, file.name))
            continue;
        total += file.bytes;
    }
    if (entries.count)
        qsort(entries.at, (size_t)entries.count, sizeof *entries.at, by_last_use);
    for (int i = 0; i < entries.count && total > wanted; i++)
        total -= remove_file(listing, entries.at[i].name) ? entries.at[i].bytes : 0;
    return total;
}

/* The bytes are entered before they are written, so the bound holds even if the writer is killed. */
void frit_reserve_cache_room(frit_arena *arena, const char *folder, int64_t bytes, int64_t limit) {
    if (bytes > limit)
        frit_fail(FRIT_RESOURCE_EXHAUSTED, "their %lld bytes exceed FRIT_CACHE_LIMIT", (long long)bytes);
    const char *path = frit_format(arena, "%s/" LEDGER, folder);
    int ledger = lock_ledger(arena, path);
    int64_t held;
    if (pread(ledger, &held, sizeof held, 0) != sizeof held || held < 0 || held > limit - bytes)
        held = trim(arena, folder, limit - limit / FREED_SHARE - bytes);
    if (held > limit - bytes)
        frit_fail(FRIT_RESOURCE_EXHAUSTED, "what cannot be removed from %s leaves no room within FRIT_CACHE_LIMIT",
                  folder);
    held += bytes;
    if (pwrite(ledger, &held, sizeof held, 0) != sizeof held)
        fail(path);
}
