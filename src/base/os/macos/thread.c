#include "base/os/thread.h"

#include "base/clock.h"

enum {
    SECOND = 1000 * 1000 * 1000,
    /* As on Linux. macOS would give 512 KiB, which is too little for Python's callbacks and for OpenBLAS. */
    STACK_BYTES = 8 << 20,
};

int frit_create_thread(pthread_t *thread, void *(*run)(void *context), void *context) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return error;
}

void frit_set_thread_name(const char *name) {
    (void)pthread_setname_np(name);
}

int frit_thread_id(void) {
    uint64_t id = 0;
    (void)pthread_threadid_np(NULL, &id);
    return (int)(id & INT32_MAX);
}

void frit_begin_condition(pthread_cond_t *condition) {
    pthread_cond_init(condition, NULL);
}

bool frit_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t due) {
    int64_t left = due - frit_nanoseconds();
    return left > 0 &&
           pthread_cond_timedwait_relative_np(condition, mutex, &(struct timespec){left / SECOND, left % SECOND}) == 0;
}
