#include "base/os/thread.h"

#include "base/common.h"

#include <signal.h>

bool frit_start_thread(pthread_t *thread, void *(*run)(void *context), void *context) {
    static const int own_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < FRIT_COUNT(own_signals); i++)
        sigdelset(&blocked, own_signals[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool is_started = frit_create_thread(thread, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

void frit_get_thread_name(char name[FRIT_THREAD_NAME_BYTES]) {
    if (pthread_getname_np(pthread_self(), name, FRIT_THREAD_NAME_BYTES) != 0)
        name[0] = '\0';
}
