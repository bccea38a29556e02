#include "backends/gpu/cuda/watchdog.h"

#include "base/clock.h"
#include "base/os/thread.h"

#include <stdlib.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 20 * 1000 };

struct frit_nccl_watch {
    frit_cuda_card *card;
    int seconds;
    void (*give_up)(int seconds);
    CUevent before, after;
    atomic_bool is_queued; /* Until then, `after` is not recorded, and the caller has the watch. */
    int64_t reached_at;    /* The nanosecond at which `before` was first seen done; or 0. */
    bool is_late;
    frit_nccl_watch *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static frit_nccl_watch *added; /* Since the thread last looked. */
static bool is_running;

static bool is_pending(CUevent event) {
    return frit_cuda.cuEventQuery(event) == CUDA_ERROR_NOT_READY;
}

static void destroy(frit_nccl_watch *watch) {
    frit_enter_card(&watch->card->gpu);
    if (watch->before)
        frit_cuda.cuEventDestroy_v2(watch->before);
    if (watch->after)
        frit_cuda.cuEventDestroy_v2(watch->after);
    frit_leave_card();
    free(watch);
}

/* Returns whether the watch is over. */
static bool look_at(frit_nccl_watch *watch) {
    bool is_queued = atomic_load(&watch->is_queued);
    if (watch->is_late || atomic_load(&watch->card->gpu.driver.failure))
        return is_queued;
    frit_enter_card(&watch->card->gpu);
    bool has_ended = is_queued && !is_pending(watch->after);
    if (!has_ended && !watch->reached_at && !is_pending(watch->before))
        watch->reached_at = frit_nanoseconds();
    frit_leave_card();
    watch->is_late = !has_ended && watch->reached_at && frit_seconds_since(watch->reached_at) > watch->seconds;
    if (watch->is_late)
        watch->give_up(watch->seconds);
    return has_ended;
}

/* It ends when nothing is left to watch. */
static void *run_watchdog(void *unused) {
    (void)unused;
    frit_set_thread_name("frit-nccl");
    for (frit_nccl_watch *watches = NULL;;) {
        (void)usleep(POLL_MICROSECONDS);
        frit_nccl_watch **link = &watches;
        while (*link) {
            frit_nccl_watch *watch = *link;
            if (look_at(watch)) {
                *link = watch->next;
                destroy(watch);
            } else {
                link = &watch->next;
            }
        }
        pthread_mutex_lock(&mutex);
        *link = added;
        added = NULL;
        is_running = watches;
        pthread_mutex_unlock(&mutex);
        if (!watches)
            return NULL;
    }
}

static bool hand_over(frit_nccl_watch *watch) {
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    if (!is_running && (is_running = frit_start_thread(&thread, run_watchdog, NULL)))
        pthread_detach(thread);
    bool is_watched = is_running;
    if (is_watched) {
        watch->next = added;
        added = watch;
    }
    pthread_mutex_unlock(&mutex);
    return is_watched;
}

frit_status frit_begin_nccl_watch(frit_cuda_card *card, int seconds, void (*give_up)(int seconds),
                                  frit_nccl_watch **out) {
    frit_nccl_watch *watch = malloc(sizeof *watch);
    if (!watch)
        return frit_out_of_memory();
    *watch = (frit_nccl_watch){card, seconds, .give_up = give_up};
    frit_enter_card(&card->gpu);
    bool has_events = !frit_cuda.cuEventCreate(&watch->before, CU_EVENT_DISABLE_TIMING) &&
                      !frit_cuda.cuEventCreate(&watch->after, CU_EVENT_DISABLE_TIMING) &&
                      !frit_cuda.cuEventRecord(watch->before, card->streams[FRIT_COMPUTE_QUEUE]);
    frit_leave_card();
    if (has_events && hand_over(watch)) {
        *out = watch;
        return NULL;
    }
    destroy(watch);
    return frit_errorf(FRIT_RESOURCE_EXHAUSTED, "there is no event or no thread to hold NCCL to FRIT_TIMEOUT");
}

void frit_end_nccl_watch(frit_nccl_watch *watch) {
    frit_cuda.cuEventRecord(watch->after, frit_enter_card(&watch->card->gpu)->streams[FRIT_COMPUTE_QUEUE]);
    frit_leave_card();
    atomic_store(&watch->is_queued, true);
}
