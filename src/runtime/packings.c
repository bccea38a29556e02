#include "runtime/packings.h"

#include "base/reclaim.h"
#include "runtime/headroom.h"
#include "runtime/lock.h"
#include "runtime/pool.h"

#include <stdlib.h>

enum {
    MOST_ENTRIES = 512, /* Of one owner, which bounds the search. */
    MOST_COPIES = 3,    /* Of one array: a layout for each direction, with room for ragged panels. */
    FREE_SHARE = 3,     /* The free memory must be this many times what all packings take. */
    UNUSED_TICKS = 10 * FRIT_TICKS_PER_SECOND, /* So long may a packing lie unused while the process is busy. */
};

typedef enum entry_state { WANTED_ONCE, BEING_PACKED, PACKED } entry_state;

struct frit_packing_entry {
    frit_packing_owner *owner;           /* NULL once it is dropped. Its last borrower then frees it. */
    frit_packing_entry *sibling;         /* The owner's next. */
    frit_packing_entry *previous, *next; /* Among all. */
    int64_t array, offset, bytes;
    entry_state state;
    int borrowers;
    int64_t used_at;
    frit_pool_block *block;
    int layout_count;
    int64_t layout[];
};

/* The lock guards the entries too. The pool is called without it. */
static struct {
    frit_shrinker shrinker;
    frit_lock lock;
    frit_pool *pool; /* NULL if it could not be made. */
    frit_packing_entry *first;
    int64_t bytes, now;
    bool was_used, is_watched;
} all;

static void free_entries(frit_packing_entry *list) {
    for (frit_packing_entry *next; list; list = next) {
        next = list->next;
        frit_pool_free(all.pool, list->block);
        free(list);
    }
}

/* Takes the entry out of both lists, and adds it to `freed` unless it is borrowed. */
static void unlink_entry(frit_packing_entry *entry, frit_packing_entry **freed) {
    frit_packing_entry *before = entry->owner->first;
    while (before != entry && before->sibling != entry)
        before = before->sibling;
    if (before != entry)
        before->sibling = entry->sibling;
    else
        entry->owner->first = entry->sibling; /* Once this is NULL, the owner may go at any time. */
    *(entry->previous ? &entry->previous->next : &all.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    all.bytes -= entry->bytes;
    entry->owner = NULL;
    entry->next = entry->borrowers ? NULL : *freed;
    *freed = entry->borrowers ? *freed : entry;
}

/* Drops what was last used before that time. Returns whether there was any. */
static bool drop_unused(int64_t time) {
    frit_packing_entry *freed = NULL;
    frit_lock_acquire(&all.lock);
    for (frit_packing_entry *entry = all.first, *next; entry; entry = next) {
        next = entry->next;
        if (entry->used_at < time)
            unlink_entry(entry, &freed);
    }
    frit_lock_release(&all.lock);
    bool found = freed != NULL;
    free_entries(freed);
    return found;
}

static bool was_busy(frit_shrinker *self) {
    (void)self;
    frit_lock_acquire(&all.lock);
    bool was_used = all.was_used;
    all.was_used = false;
    frit_lock_release(&all.lock);
    return was_used;
}

static bool tick(frit_shrinker *self, bool is_idle) {
    (void)self;
    drop_unused(is_idle ? INT64_MAX : all.now - UNUSED_TICKS);
    frit_lock_acquire(&all.lock);
    all.now++;
    bool wants_more = all.is_watched = all.first != NULL;
    frit_lock_release(&all.lock);
    return wants_more;
}

static bool release(frit_shrinker *self) {
    (void)self;
    return drop_unused(INT64_MAX);
}

/* The pool has counted them as in use. */
static void count(frit_shrinker *self, frit_holdings *sum) {
    (void)self;
    int64_t bytes = frit_kept_packing_bytes();
    sum->in_use -= bytes;
    sum->kept += bytes;
}

static void forget_reclaimer(void *unused) {
    (void)unused;
    all.is_watched = false;
}

/* Shrinkers are asked latest first, so what this one frees, the pool's gives back in the same round. */
static void begin(void) {
    frit_lock_begin(&all.lock, forget_reclaimer, NULL);
    frit_status_free(frit_pool_create(frit_system_allocator(), &frit_host_driver, 0, &all.pool));
    all.shrinker = (frit_shrinker){was_busy, tick, release, count, NULL};
    frit_add_shrinker(&all.shrinker);
}

static void acquire(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin);
    frit_lock_acquire(&all.lock);
}

int64_t frit_kept_packing_bytes(void) {
    acquire();
    int64_t bytes = all.bytes;
    frit_lock_release(&all.lock);
    return bytes;
}

static void add_entry(frit_packing_owner *owner, const frit_packing_source *source, frit_ints layout) {
    size_t layout_bytes = sizeof(int64_t) * (size_t)layout.count;
    frit_packing_entry *entry = malloc(sizeof *entry + layout_bytes);
    if (!entry)
        return;
    *entry = (frit_packing_entry){owner,
                                  owner->first,
                                  NULL,
                                  all.first,
                                  source->array,
                                  source->offset,
                                  .used_at = all.now,
                                  .layout_count = layout.count};
    memcpy(entry->layout, layout.at, layout_bytes);
    if (all.first)
        all.first->previous = entry;
    owner->first = all.first = entry;
}

/* Returns the entry, borrowed, if it is packed or if the caller is to pack it. */
static frit_packing_entry *look_up(frit_packing_owner *owner, const frit_packing_source *source,
                                   const frit_packer *packer, bool *must_pack) {
    int64_t entries = 0, array_bytes = packer->bytes;
    frit_packing_entry *found = NULL;
    for (frit_packing_entry *entry = owner->first; entry && !(found && found->state == PACKED);
         entry = entry->sibling, entries++) {
        array_bytes += entry->array == source->array ? entry->bytes : 0;
        if (entry->array == source->array && entry->offset == source->offset &&
            frit_ints_equal((frit_ints){entry->layout, entry->layout_count}, packer->layout))
            found = entry;
    }
    if (!found && entries < MOST_ENTRIES)
        add_entry(owner, source, packer->layout);
    if (!found || found->state == BEING_PACKED)
        return NULL;
    found->used_at = all.now;
    *must_pack = found->state == WANTED_ONCE;
    if (*must_pack) {
        if (array_bytes > MOST_COPIES * source->array_bytes ||
            frit_is_short_of(FREE_SHARE * (all.bytes + packer->bytes)))
            return NULL;
        found->state = BEING_PACKED;
        found->bytes = packer->bytes;
        all.bytes += packer->bytes;
    }
    found->borrowers++;
    return found;
}

/* If there is no memory, the entry stays as being packed, and so is not tried again until it has been dropped. */
static bool pack(frit_packing_entry *entry, const void *elements, const frit_packer *packer, frit_threads *threads) {
    frit_pool_block *scratch;
    frit_status refused = frit_pool_allocate(all.pool, (size_t)packer->scratch_bytes, FRIT_FOR_SCRATCH, &scratch);
    refused = refused ? refused : frit_pool_allocate(all.pool, (size_t)packer->bytes, FRIT_FOR_ARRAY, &entry->block);
    if (!refused)
        packer->pack(packer, elements, frit_block_address(entry->block), frit_block_address(scratch), threads);
    frit_status_free(refused);
    frit_pool_free(all.pool, scratch);
    acquire();
    if (entry->block) {
        entry->state = PACKED;
    } else {
        all.bytes -= entry->owner ? entry->bytes : 0;
        entry->bytes = 0;
    }
    frit_lock_release(&all.lock);
    return entry->block != NULL;
}

frit_packing_entry *frit_borrow_packing(frit_packing_owner *owner, const frit_packing_source *source,
                                        const frit_packer *packer, frit_threads *threads) {
    if (!atomic_load(&owner->was_asked) && !atomic_exchange(&owner->was_asked, true))
        return NULL;
    bool must_pack = false;
    acquire();
    frit_packing_entry *entry = all.pool && !owner->is_barred ? look_up(owner, source, packer, &must_pack) : NULL;
    bool was_watched = all.is_watched;
    all.was_used = all.is_watched = true;
    frit_lock_release(&all.lock);
    if (!was_watched)
        (void)frit_wake_reclaimer();
    if (!entry || !must_pack || pack(entry, source->elements, packer, threads))
        return entry;
    frit_give_packing_back(entry);
    return NULL;
}

const void *frit_packed_bytes(const frit_packing_entry *entry) {
    return entry ? frit_block_address(entry->block) : NULL;
}

void frit_give_packing_back(frit_packing_entry *entry) {
    if (!entry)
        return;
    acquire();
    bool is_last = --entry->borrowers == 0 && !entry->owner;
    frit_lock_release(&all.lock);
    if (is_last)
        free_entries(entry);
}

void frit_drop_packings(frit_packing_owner *owner) {
    if (!owner->first)
        return;
    frit_packing_entry *freed = NULL;
    acquire();
    while (owner->first)
        unlink_entry(owner->first, &freed);
    frit_lock_release(&all.lock);
    free_entries(freed);
}

/* An entry that another thread adds meanwhile is never used, and goes with the owner. */
void frit_bar_packings(frit_packing_owner *owner) {
    owner->is_barred = true;
    frit_drop_packings(owner);
}
