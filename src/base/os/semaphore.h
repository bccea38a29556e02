/* The system's semaphore, on which a thread sleeps until another posts. It holds no resource of the kernel's, so
 * beginning one cannot fail, and a forked child may begin it anew. A thread may end one as soon as its wait returns. */
#ifndef FRIT_BASE_OS_SEMAPHORE_H
#define FRIT_BASE_OS_SEMAPHORE_H

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

typedef union frit_os_semaphore {
    sem_t posix;
    _Atomic uint64_t word; /* For macOS, where `sem_init` always fails. */
} frit_os_semaphore;

/* It starts with no posts. */
void frit_os_semaphore_begin(frit_os_semaphore *semaphore);
void frit_os_semaphore_end(frit_os_semaphore *semaphore);

/* A signal's handler may call this. */
void frit_post(frit_os_semaphore *semaphore);
/* A signal does not end the wait. */
void frit_wait_for_post(frit_os_semaphore *semaphore);
/* Returns false after that long, or after a signal. */
bool frit_wait_for_post_within(frit_os_semaphore *semaphore, int64_t nanoseconds);

#endif
