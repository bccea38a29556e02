/* The thread pool. A pool of N starts N - 1 workers, because the thread that hands it a job computes too. */
#ifndef FRIT_RUNTIME_THREADS_H
#define FRIT_RUNTIME_THREADS_H

#include "base/allocator.h"
#include "runtime/semaphore.h"

typedef struct frit_threads frit_threads;

/* `worker` is under the pool's count, and no two tasks of a job have the same one at the same time. */
typedef void (*frit_task)(void *context, int64_t task, int worker);

/* Runs each job in a pool's place, on the calling thread. At most `seats` of its tasks could have run at once. */
typedef struct frit_stand_in {
    void (*run)(const struct frit_stand_in *self, int seats, int64_t count, frit_task task, void *context);
} frit_stand_in;

enum { FRIT_MOST_THREADS = 4096 };

typedef struct frit_threads_request {
    int count;
    int processors;                /* If not 0, no more threads compute at once, since they would only take turns. */
    const frit_stand_in *stand_in; /* May be NULL. */
} frit_threads_request;

frit_status frit_threads_create_with(frit_allocator *heap, frit_threads_request request, frit_threads **out);

static inline frit_status frit_threads_create(frit_allocator *heap, int count, frit_threads **out) {
    return frit_threads_create_with(heap, (frit_threads_request){.count = count}, out);
}

void frit_threads_destroy(frit_threads *threads);
/* 1 for NULL, which stands for the calling thread alone. */
int frit_threads_count(const frit_threads *threads);
/* How many of them compute at once. */
int frit_threads_at_once(const frit_threads *threads);
/* The same pool, with at most `count` of its threads in each job. It lives as long as the pool, and is not destroyed.
 */
frit_threads *frit_threads_narrow(frit_threads *threads, int count);

/* A calling thread takes a permit from the pool's semaphore before it computes. For each permit that is taken beyond
 * the first, one worker stops taking tasks. So the pool's count caps all callers and workers together. A thread holds
 * at most one permit. */
frit_status frit_threads_enter(frit_threads *threads, const atomic_bool *cancel);
/* Returns false if that would take a wait, or if this thread has a permit already. */
bool frit_threads_try_enter(frit_threads *threads);
void frit_threads_leave(void);
/* The semaphore whose permit this thread holds, or NULL. */
frit_semaphore *frit_threads_own_semaphore(void);
/* Gives up this thread's permit for a while, if it has one. The second takes what the first returned. */
frit_threads *frit_threads_step_out(void);
void frit_threads_step_in(frit_threads *permit);

/* Takes what `frit_threads_own_semaphore` returned. If another thread has waited long for a permit, this one yields its
 * own, and queues again. */
static inline void frit_threads_give_way(const frit_semaphore *own) {
    if (own && atomic_load_explicit(&own->is_wanted, memory_order_relaxed))
        frit_threads_step_in(frit_threads_step_out());
}

/* Runs tasks 0 to count - 1, in the caller's floating-point mode, and returns when all are done. A worker tends to get
 * the same run of neighbouring tasks each time, and so finds its data in its own cache. Any thread may call this, and
 * so may a task. The jobs that run at one time share the pool's threads. */
void frit_parallel_for(frit_threads *threads, int64_t count, frit_task task, void *context);

/* `worked` is called on each thread that helps with a job, after each run of tasks, with the nanosecond when that
 * began. */
typedef struct frit_job_watcher {
    void (*worked)(const struct frit_job_watcher *self, int64_t begun);
} frit_job_watcher;

/* For the jobs that this thread starts from now on. Takes NULL too, and returns the watcher that it replaces. */
const frit_job_watcher *frit_watch_jobs(const frit_job_watcher *watcher);

#endif
