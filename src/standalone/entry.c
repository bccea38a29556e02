/* The entry points of a library: one for the calling thread alone, and one for a pool of threads. */
#include "base/os/processors.h"
#include "standalone/variant.h"

#include <pthread.h>
#include <stdalign.h>

#define NUMBER_ERROR(name, message) ERROR_##name,
enum { SUCCESS, FRIT_EACH_ENTRY_ERROR(NUMBER_ERROR) ERROR_COUNT };

/* Hands out an entry's room, and takes nothing back. */
typedef struct room_allocator {
    frit_allocator allocator;
    char *next, *end;
} room_allocator;

struct frit_entry_pool {
    frit_arena arena;
    pthread_mutex_t lock; /* It has one scratch block, so calls take turns. */
    const frit_opened_variant *opened;
    frit_threads *threads;
    void *scratch;
};

typedef struct opening {
    frit_arena *arena;
    const frit_entry_point *entry;
    const frit_variant *variant;
    int threads;
    frit_entry_pool *pool; /* Or NULL. */
    const frit_opened_variant *opened;
} opening;

static void *take_room(frit_allocator *self, size_t bytes) {
    room_allocator *room = (room_allocator *)self;
    bytes = (size_t)frit_round_up((int64_t)bytes, alignof(max_align_t));
    if (bytes > (size_t)(room->end - room->next))
        return NULL;
    room->next += bytes;
    return room->next - bytes;
}

static void keep_room(frit_allocator *self, void *memory) {
    (void)self;
    (void)memory;
}

static void open_alone(void *context) {
    opening *o = context;
    o->opened = frit_open_variant(o->arena, o->variant, o->entry->constants, 1);
    /* Only another LAPACK than the compiler's can ask for more. */
    if ((size_t)frit_scratch_bytes(o->opened->loaded) + FRIT_ALIGNMENT > o->entry->scratch_bytes)
        frit_fail(FRIT_UNAVAILABLE, "the scratch is too small");
    frit_pack_constants(o->arena, o->opened, NULL);
}

static bool runs_here(const frit_variant *variant) {
    const frit_variant_settings *settings = variant->settings;
    return !(settings->needed_features & ~frit_this_machine()->features);
}

void frit_open_entry(frit_entry_point *entry) {
    room_allocator room = {{take_room, keep_room, false}, entry->room, entry->room + entry->room_bytes};
    frit_arena arena = frit_arena_begin(&room.allocator);
    opening o = {&arena, entry, .variant = entry->variants};
    while (o.variant < entry->variants + entry->variant_count && !runs_here(o.variant))
        o.variant++;
    entry->error = ERROR_WRONG_PROCESSOR;
    if (o.variant == entry->variants + entry->variant_count)
        return;
    frit_status status = frit_catch(open_alone, &o);
    entry->opened = status ? NULL : o.opened;
    entry->error = !status ? SUCCESS : frit_status_code(status) == FRIT_UNAVAILABLE ? ERROR_NO_LAPACK : ERROR_FAILED;
    frit_status_free(status);
}

/* An entry has neither a variant nor an error if the caller's own constructor runs before the library's. */
int frit_run_entry(const frit_entry_point *entry, void *const *arrays, void *scratch) {
    if (!entry->opened)
        return entry->error ? entry->error : ERROR_FAILED;
    if (!scratch)
        return ERROR_NULL_ARGUMENT;
    char *aligned = (char *)scratch + -(uintptr_t)scratch % FRIT_ALIGNMENT;
    return frit_run_variant(entry->opened, arrays, aligned, NULL) ? SUCCESS : ERROR_FAILED;
}

static void destroy_threads(void *threads) {
    frit_threads_destroy(threads);
}

/* It takes fewer threads if their workspaces would break the memory limit. */
static void open_pool(void *context) {
    opening *o = context;
    frit_entry_pool *pool = o->pool;
    const frit_variant_settings *settings = o->variant->settings;
    for (;; o->threads /= 2) {
        frit_arena *attempt = frit_arena_child(o->arena);
        pool->opened = frit_open_variant(attempt, o->variant, o->entry->constants, o->threads);
        if (o->threads == 1 || frit_scratch_bytes(pool->opened->loaded) <= settings->scratch_limit)
            break;
        frit_arena_end(attempt);
    }
    frit_require(frit_threads_create_with(
        o->arena->heap, (frit_threads_request){o->threads, .processors = frit_allowed_processors()}, &pool->threads));
    frit_arena_defer(o->arena, destroy_threads, pool->threads);
    pool->scratch = frit_arena_bytes(o->arena, (size_t)frit_scratch_bytes(pool->opened->loaded));
    frit_pack_constants(o->arena, pool->opened, pool->threads);
}

frit_entry_pool *frit_create_entry_pool(const frit_entry_point *entry, int threads) {
    frit_allocator *heap = frit_system_allocator();
    bool is_valid = entry->opened && threads >= 0 && threads <= FRIT_MOST_THREADS;
    frit_entry_pool *pool = is_valid ? heap->allocate(heap, sizeof *pool) : NULL;
    if (!pool)
        return NULL;
    *pool = (frit_entry_pool){.arena = frit_arena_begin(heap)};
    pthread_mutex_init(&pool->lock, NULL);
    opening o = {&pool->arena, entry, entry->opened->variant, threads ? threads : frit_usable_processors(),
                 .pool = pool};
    frit_status status = frit_catch(open_pool, &o);
    if (!status)
        return pool;
    frit_status_free(status);
    frit_destroy_entry_pool(pool);
    return NULL;
}

void frit_destroy_entry_pool(frit_entry_pool *pool) {
    if (!pool)
        return;
    frit_arena_end(&pool->arena);
    pthread_mutex_destroy(&pool->lock);
    pool->arena.heap->release(pool->arena.heap, pool);
}

int frit_run_in_pool(frit_entry_pool *pool, void *const *arrays) {
    if (!pool)
        return ERROR_NULL_ARGUMENT;
    pthread_mutex_lock(&pool->lock);
    bool has_entered = frit_threads_try_enter(pool->threads);
    bool has_run = frit_run_variant(pool->opened, arrays, pool->scratch, pool->threads);
    if (has_entered)
        frit_threads_leave();
    pthread_mutex_unlock(&pool->lock);
    return has_run ? SUCCESS : ERROR_FAILED;
}

const char *frit_entry_message(int error) {
#define LIST_MESSAGE(name, message) message,
    static const char *const messages[] = {"success", FRIT_EACH_ENTRY_ERROR(LIST_MESSAGE)};
    return error >= 0 && error < ERROR_COUNT ? messages[error] : "no such error";
}
