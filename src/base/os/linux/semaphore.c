#include "base/os/semaphore.h"

#include <assert.h>
#include <errno.h>
#include <time.h>

void frit_os_semaphore_begin(frit_os_semaphore *semaphore) {
    sem_init(&semaphore->posix, 0, 0);
}

void frit_os_semaphore_end(frit_os_semaphore *semaphore) {
    sem_destroy(&semaphore->posix);
}

void frit_post(frit_os_semaphore *semaphore) {
    sem_post(&semaphore->posix);
}

void frit_wait_for_post(frit_os_semaphore *semaphore) {
    while (sem_wait(&semaphore->posix) != 0)
        assert(errno == EINTR);
}

bool frit_wait_for_post_within(frit_os_semaphore *semaphore, int64_t nanoseconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t end = now.tv_nsec + nanoseconds;
    return sem_timedwait(&semaphore->posix, &(struct timespec){now.tv_sec + end / 1000000000, end % 1000000000}) == 0;
}
