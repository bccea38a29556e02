#include "runtime/lock.h"

#include <stddef.h>

/* The head of a ring of all locks. Its own mutex guards the ring. */
static frit_lock ring = {.mutex = PTHREAD_MUTEX_INITIALIZER, .previous = &ring, .next = &ring};

static void before_fork(void) {
    frit_lock_acquire(&ring);
    for (frit_lock *lock = ring.next; lock != &ring; lock = lock->next)
        frit_lock_acquire(lock);
}

static void after_fork(void) {
    for (frit_lock *lock = ring.next; lock != &ring; lock = lock->next)
        frit_lock_release(lock);
    frit_lock_release(&ring);
}

static void after_fork_in_child(void) {
    for (frit_lock *lock = ring.next; lock != &ring; lock = lock->next)
        if (lock->in_child)
            lock->in_child(lock->context);
    after_fork();
}

static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

void frit_lock_begin(frit_lock *lock, void (*in_child)(void *context), void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *lock = (frit_lock){.in_child = in_child, .context = context, .previous = &ring};
    pthread_mutex_init(&lock->mutex, NULL);
    frit_lock_acquire(&ring);
    lock->next = ring.next;
    ring.next->previous = lock;
    ring.next = lock;
    frit_lock_release(&ring);
}

void frit_lock_end(frit_lock *lock) {
    frit_lock_acquire(&ring);
    lock->previous->next = lock->next;
    lock->next->previous = lock->previous;
    frit_lock_release(&ring);
    pthread_mutex_destroy(&lock->mutex);
}
