#include "runtime/semaphore.h"

#include "base/clock.h"
#include "base/os/semaphore.h"

enum {
    SLICE_NS = 2 * 1000 * 1000, /* Long beside the cost of refilling the caches, and short for a person. */
    MOST_SLICES = 25,           /* A thread at the end of a long queue sleeps for this many. */
    BORROW_AFTER_NS = 50 * 1000 * 1000,
};

typedef struct frit_semaphore_waiter {
    struct frit_semaphore_waiter *next;
    frit_os_semaphore granted;
} waiter;

void frit_semaphore_reset(frit_semaphore *permits, frit_lock *lock, int free) {
    *permits = (frit_semaphore){.free = free, .lock = lock};
}

/* `debt` is how far below 0 the count may go. */
static bool take_one(frit_semaphore *permits, int debt) {
    int free = atomic_load(&permits->free);
    while (free + debt > 0)
        if (atomic_compare_exchange_weak(&permits->free, &free, free - 1))
            return true;
    return false;
}

bool frit_semaphore_try_acquire(frit_semaphore *permits) {
    return !atomic_load(&permits->waiting) && take_one(permits, 0);
}

static waiter **place_in_queue(frit_semaphore *permits, const waiter *wanted) {
    waiter **place = &permits->queue;
    while (*place && *place != wanted)
        place = &(*place)->next;
    return place;
}

static void leave_queue(frit_semaphore *permits, waiter **place) {
    *place = (*place)->next;
    permits->waiting--;
    permits->is_wanted = false;
}

/* The caller holds the lock. */
static void grant(frit_semaphore *permits, int debt) {
    for (waiter *first; (first = permits->queue) && take_one(permits, debt);) {
        leave_queue(permits, &permits->queue);
        frit_post(&first->granted);
    }
}

/* After a waiter's sleep times out: asks the holders to yield, and after a long wait borrows a permit. If the wait is
 * cancelled, it leaves the queue and returns that error. */
static frit_status after_timeout(frit_semaphore *permits, waiter *self, int64_t waited, const atomic_bool *cancel) {
    frit_lock_acquire(permits->lock);
    waiter **place = place_in_queue(permits, self);
    frit_status cancelled = *place ? frit_check_cancel(cancel) : NULL;
    if (cancelled) {
        leave_queue(permits, place);
    } else if (*place) {
        permits->is_wanted = true;
        grant(permits, waited > BORROW_AFTER_NS ? permits->stuck : 0);
    }
    frit_lock_release(permits->lock);
    return cancelled;
}

frit_status frit_semaphore_acquire(frit_semaphore *permits, const atomic_bool *cancel) {
    if (frit_semaphore_try_acquire(permits))
        return NULL;
    waiter self = {0};
    frit_os_semaphore_begin(&self.granted);
    frit_lock_acquire(permits->lock);
    *place_in_queue(permits, NULL) = &self;
    permits->waiting++;
    grant(permits, 0);
    frit_lock_release(permits->lock);
    frit_status cancelled = NULL;
    for (int64_t start = frit_nanoseconds(); !cancelled;) {
        bool is_long = frit_nanoseconds() - start > BORROW_AFTER_NS;
        int64_t slices = is_long ? MOST_SLICES : frit_min(frit_max(permits->waiting, 1), MOST_SLICES);
        if (frit_wait_for_post_within(&self.granted, SLICE_NS * slices))
            break;
        cancelled = after_timeout(permits, &self, frit_nanoseconds() - start, cancel);
    }
    frit_os_semaphore_end(&self.granted);
    return cancelled;
}

int frit_semaphore_release(frit_semaphore *permits) {
    permits->free++;
    if (permits->waiting) {
        frit_lock_acquire(permits->lock);
        grant(permits, 0);
        frit_lock_release(permits->lock);
    }
    return permits->free;
}
