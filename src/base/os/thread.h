/* Starting threads, their timed waits, and what debuggers and profilers call them. */
#ifndef FRIT_BASE_OS_THREAD_H
#define FRIT_BASE_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* As `pthread_create`, with a stack of some megabytes. */
int frit_create_thread(pthread_t *thread, void *(*run)(void *context), void *context);
/* The same, for a thread that leaves signals to the host's own threads. Returns false if the system refuses. */
bool frit_start_thread(pthread_t *thread, void *(*run)(void *context), void *context);

enum { FRIT_THREAD_NAME_BYTES = 16 }; /* With the final NUL. */

/* These are about the calling thread. */
void frit_set_thread_name(const char *name);
void frit_get_thread_name(char name[FRIT_THREAD_NAME_BYTES]);
/* The system's number for it. */
int frit_thread_id(void);

/* A condition variable for `frit_wait_until`. */
void frit_begin_condition(pthread_cond_t *condition);
/* As `pthread_cond_wait`, but returns false once `frit_nanoseconds` has reached `due`. */
bool frit_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t due);

#endif
