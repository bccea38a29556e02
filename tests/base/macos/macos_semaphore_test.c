/* The semaphore for macOS. A model stands in for the kernel's two calls, so this runs anywhere. */
#include "base/os/macos/semaphore.c"
#include "support/test.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 2000 };

typedef struct sleeper {
    const void *word; /* NULL once it is woken. */
    struct sleeper *next;
} sleeper;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    sleeper *sleepers;
    int wakes, signals;
} kernel = {PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* Any limit passes at once. */
int __ulock_wait2(uint32_t operation, void *word, uint64_t value, uint64_t nanoseconds, uint64_t unused) {
    (void)operation, (void)unused;
    pthread_mutex_lock(&kernel.mutex);
    int outcome = 0;
    sleeper self = {word, kernel.sleepers};
    if (kernel.signals) {
        kernel.signals--;
        outcome = -EINTR;
    } else if (atomic_load((_Atomic uint64_t *)word) == value && nanoseconds) {
        outcome = -ETIMEDOUT;
    } else if (atomic_load((_Atomic uint64_t *)word) == value) {
        kernel.sleepers = &self;
        pthread_cond_broadcast(&kernel.changed);
        while (self.word)
            pthread_cond_wait(&kernel.changed, &kernel.mutex);
    }
    pthread_mutex_unlock(&kernel.mutex);
    return outcome; /* NOLINT(clang-analyzer-core.StackAddressEscape): its waker has taken it off the list. */
}

int __ulock_wake(uint32_t operation, void *word, uint64_t unused) {
    (void)operation, (void)unused;
    pthread_mutex_lock(&kernel.mutex);
    kernel.wakes++;
    sleeper **link = &kernel.sleepers;
    while (*link && (*link)->word != word)
        link = &(*link)->next;
    int outcome = *link ? 0 : -ENOENT;
    if (*link) {
        (*link)->word = NULL;
        *link = (*link)->next;
        pthread_cond_broadcast(&kernel.changed);
    }
    pthread_mutex_unlock(&kernel.mutex);
    return outcome;
}
/* NOLINTEND(bugprone-reserved-identifier) */

TEST(posts_are_counted_and_wake_nobody_after_a_wait_has_given_up) {
    frit_os_semaphore semaphore;
    frit_os_semaphore_begin(&semaphore);
    kernel.wakes = 0;
    CHECK(!frit_wait_for_post_within(&semaphore, 0));
    frit_post(&semaphore);
    frit_post(&semaphore);
    frit_wait_for_post(&semaphore);
    CHECK(frit_wait_for_post_within(&semaphore, 1));
    CHECK(!frit_wait_for_post_within(&semaphore, 1));
    CHECK_EQ(kernel.wakes, 0);
    frit_os_semaphore_end(&semaphore);
}

static void *post_to_sleeper(void *semaphore) {
    pthread_mutex_lock(&kernel.mutex);
    while (!kernel.sleepers)
        pthread_cond_wait(&kernel.changed, &kernel.mutex);
    pthread_mutex_unlock(&kernel.mutex);
    frit_post(semaphore);
    return NULL;
}

TEST(a_signal_ends_only_a_wait_with_a_limit) {
    frit_os_semaphore semaphore;
    frit_os_semaphore_begin(&semaphore);
    kernel.signals = 3;
    CHECK(!frit_wait_for_post_within(&semaphore, 1));
    CHECK_EQ(kernel.signals, 2);
    pthread_t poster;
    CHECK_EQ(pthread_create(&poster, NULL, post_to_sleeper, &semaphore), 0);
    frit_wait_for_post(&semaphore);
    CHECK_EQ(kernel.signals, 0);
    CHECK_EQ(pthread_join(poster, NULL), 0);
    CHECK_EQ(atomic_load(&semaphore.word), 0);
}

static frit_os_semaphore work, done;

static void *serve(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2 || !frit_wait_for_post_within(&work, 1))
            frit_wait_for_post(&work);
        frit_post(&done);
    }
    return unused;
}

TEST(no_post_is_lost_among_several_waiters) {
    frit_os_semaphore_begin(&work);
    frit_os_semaphore_begin(&done);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, serve, NULL), 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < THREADS; i++)
            frit_post(&work);
        for (int i = 0; i < THREADS; i++)
            frit_wait_for_post(&done);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    CHECK_EQ(atomic_load(&work.word) | atomic_load(&done.word), 0);
}
