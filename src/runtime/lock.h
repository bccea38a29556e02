/* A mutex that is held across fork, so that a child finds what it guards whole and unlocked. None is taken while
 * another is held. */
#ifndef FRIT_RUNTIME_LOCK_H
#define FRIT_RUNTIME_LOCK_H

#include <pthread.h>

typedef struct frit_lock {
    pthread_mutex_t mutex;
    void (*in_child)(void *context);
    void *context;
    struct frit_lock *previous, *next;
} frit_lock;

/* `in_child`, unless NULL, runs in a forked child while that still has one thread. The lock must not move. */
void frit_lock_begin(frit_lock *lock, void (*in_child)(void *context), void *context);
void frit_lock_end(frit_lock *lock);

static inline void frit_lock_acquire(frit_lock *lock) {
    pthread_mutex_lock(&lock->mutex);
}

static inline void frit_lock_release(frit_lock *lock) {
    pthread_mutex_unlock(&lock->mutex);
}

#endif
