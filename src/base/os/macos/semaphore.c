/* One word counts the posts in its upper half, and the waiters in its lower half. So one atomic add both posts and
 * tells whether to wake a thread, and the word is not touched again.
 *
 * Mach's semaphores and libdispatch's would not do: making one can fail, and a forked child loses them. */
#include "base/os/semaphore.h"

#include "base/common.h"
#include "base/os/macos/ulock.h"

#include <errno.h>
#include <stdatomic.h>

#define POST (UINT64_C(1) << 32)

enum { WAITER = 1, NO_LIMIT = 0 };

void frit_os_semaphore_begin(frit_os_semaphore *semaphore) {
    atomic_init(&semaphore->word, 0);
}

void frit_os_semaphore_end(frit_os_semaphore *semaphore) {
    (void)semaphore;
}

void frit_post(frit_os_semaphore *semaphore) {
    if (atomic_fetch_add(&semaphore->word, POST) % POST)
        (void)__ulock_wake(FRIT_ULOCK_OPERATION, (void *)&semaphore->word, 0);
}

static bool take_post(_Atomic uint64_t *word, uint64_t nanoseconds) {
    for (uint64_t seen = atomic_fetch_add(word, WAITER) + WAITER;; seen = atomic_load(word)) {
        while (seen >= POST)
            if (atomic_compare_exchange_weak(word, &seen, seen - POST - WAITER))
                return true;
        int outcome = __ulock_wait2(FRIT_ULOCK_OPERATION, (void *)word, seen, nanoseconds, 0);
        if (nanoseconds != NO_LIMIT && (outcome == -ETIMEDOUT || outcome == -EINTR)) {
            atomic_fetch_sub(word, WAITER);
            return false;
        }
    }
}

void frit_wait_for_post(frit_os_semaphore *semaphore) {
    (void)take_post(&semaphore->word, NO_LIMIT);
}

bool frit_wait_for_post_within(frit_os_semaphore *semaphore, int64_t nanoseconds) {
    return take_post(&semaphore->word, (uint64_t)frit_max(nanoseconds, 1));
}
