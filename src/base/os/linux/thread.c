#include "base/os/thread.h"

#include "base/os/system.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { SECOND = 1000 * 1000 * 1000 };

int frit_create_thread(pthread_t *thread, void *(*run)(void *context), void *context) {
    return pthread_create(thread, NULL, run, context);
}

void frit_set_thread_name(const char *name) {
    (void)pthread_setname_np(pthread_self(), name);
}

int frit_thread_id(void) {
    return (int)syscall(SYS_gettid);
}

void frit_begin_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, FRIT_STEADY_CLOCK);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool frit_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t due) {
    return pthread_cond_timedwait(condition, mutex, &(struct timespec){due / SECOND, due % SECOND}) == 0;
}
