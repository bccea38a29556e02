/* An entry is a checksum of the rest, the key, and the binary. Its name is the key's hash. */
#include "backends/gpu/cache.h"

#include "backends/gpu/cache_room.h"
#include "base/files.h"
#include "base/log.h"
#include "base/table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct access {
    frit_arena *arena;
    frit_cache_entry entry;
    int64_t limit;
} access;

static const char *cache_folder(frit_arena *arena, const frit_options *options) {
    const char *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (options->cache)
        return *options->cache ? options->cache : NULL;
    if (shared && *shared == '/')
        return frit_format(arena, "%s/frit", shared);
    return home && *home ? frit_format(arena, "%s/.cache/frit", home) : NULL;
}

static uint64_t checksum_of(const frit_cache_entry *entry) {
    return frit_hash_bytes(frit_hash_bytes(0, entry->key.data, entry->key.size), entry->binary.data,
                           entry->binary.size);
}

static void read_entry(void *context) {
    access *a = context;
    frit_cache_entry found = a->entry;
    frit_str file = frit_read_path(a->arena, found.path);
    uint64_t checksum;
    size_t start = sizeof checksum + found.key.size;
    if (file.size <= start || memcmp(file.data + sizeof checksum, found.key.data, found.key.size) != 0)
        return;
    memcpy(&checksum, file.data, sizeof checksum);
    found.binary = frit_str_copy(a->arena, (frit_str){file.data + start, file.size - start});
    if (checksum != checksum_of(&found))
        return;
    a->entry = found;
    (void)utimensat(AT_FDCWD, found.path, NULL, 0); /* Marks it as used now. */
}

frit_cache_entry frit_find_cache_entry(frit_arena *arena, const frit_options *options, const frit_gpu *gpu,
                                       frit_str source) {
    access a = {arena, .entry.folder = cache_folder(arena, options)};
    if (!a.entry.folder)
        return a.entry;
    frit_text key = {.arena = arena};
    frit_text_printf(&key, "%s\n%s\n%zu\n", gpu->name, gpu->toolchain, source.size);
    frit_text_append(&key, source);
    a.entry.key = frit_text_str(&key);
    a.entry.path =
        frit_format(arena, "%s/%016" PRIx64 FRIT_CACHE_SUFFIX, a.entry.folder, frit_hash_bytes(0, key.data, key.size));
    frit_status_free(frit_catch(read_entry, &a));
    return a.entry;
}

static void write_entry(void *context) {
    const access *a = context;
    uint64_t checksum = checksum_of(&a->entry);
    frit_make_folder(a->arena, a->entry.folder);
    frit_reserve_cache_room(a->arena, a->entry.folder,
                            (int64_t)(sizeof checksum + a->entry.key.size + a->entry.binary.size), a->limit);
    frit_new_file *file = frit_begin_file(a->arena, a->entry.path);
    frit_write(file, (frit_str){(const char *)&checksum, sizeof checksum});
    frit_write(file, a->entry.key);
    frit_write(file, a->entry.binary);
    frit_finish_file(file, false);
}

bool frit_store_cache_entry(frit_arena *arena, const frit_options *options, const frit_cache_entry *entry) {
    if (!entry->path || !entry->binary.size)
        return false;
    access a = {frit_arena_child(arena), *entry, options->cache_limit};
    frit_status status = frit_catch(write_entry, &a);
    frit_arena_end(a.arena);
    if (status)
        frit_log(options->log, FRIT_LOG_WARNING, "the kernels are not cached: %s", frit_status_message(status));
    bool is_stored = !status;
    frit_status_free(status);
    return is_stored;
}
