#include "backends/gpu/faults.h"

#include "image/operations.h"

void frit_note_step(frit_gpu *gpu, const frit_image *image, int id) {
    frit_step_log *log = &gpu->steps;
    pthread_mutex_lock(&log->mutex);
    log->latest[log->queued++ % FRIT_NAMED_STEPS] = (struct frit_queued_step){image, id};
    pthread_mutex_unlock(&log->mutex);
}

void frit_forget_steps(frit_gpu *gpu, const frit_image *image) {
    frit_step_log *log = &gpu->steps;
    pthread_mutex_lock(&log->mutex);
    for (int i = 0; i < FRIT_NAMED_STEPS; i++)
        if (log->latest[i].image == image)
            log->latest[i].image = NULL;
    pthread_mutex_unlock(&log->mutex);
}

int64_t frit_count_queued_steps(frit_gpu *gpu) {
    pthread_mutex_lock(&gpu->steps.mutex);
    int64_t count = gpu->steps.queued;
    pthread_mutex_unlock(&gpu->steps.mutex);
    return count;
}

void frit_note_steps_done(frit_gpu *gpu, int64_t count) {
    pthread_mutex_lock(&gpu->steps.mutex);
    gpu->steps.done = frit_max(gpu->steps.done, count);
    pthread_mutex_unlock(&gpu->steps.mutex);
}

/* Consumes both, and returns their messages with some words between. */
static frit_status join(frit_status first, const char *words, frit_status second) {
    frit_status both =
        frit_errorf(FRIT_UNAVAILABLE, "%s%s%s", frit_status_message(first), words, frit_status_message(second));
    frit_status_free(first);
    frit_status_free(second);
    return both;
}

/* Its number is the one that `frit explain` and the timeline give it. */
static frit_status name_step(struct frit_queued_step queued) {
    const frit_image_step *step = &queued.image->steps.at[queued.id];
    frit_str program = frit_image_string(queued.image, queued.image->facts.name);
    frit_location place = frit_location_of_step(queued.image, step);
    frit_status name = frit_errorf(FRIT_UNAVAILABLE, "#%d of %.*s (%s", queued.id,
                                   FRIT_STR_ARG(program.size ? program : frit_str_of("main")), frit_ops[step->op].name);
    if (!place.file.size)
        return join(name, ")", NULL);
    return join(name, " at ", frit_errorf(FRIT_UNAVAILABLE, "%.*s:%d)", FRIT_STR_ARG(place.file), place.line));
}

frit_status frit_give_up_card(frit_gpu *gpu, frit_status cause) {
    frit_status none = NULL, failure = frit_errorf(FRIT_UNAVAILABLE,
                                                   "card %d, %s, has failed: %s; restart the process, which cannot use "
                                                   "the card again",
                                                   gpu->number, gpu->name, frit_status_message(cause));
    frit_status_free(cause);
    if (!atomic_compare_exchange_strong(&gpu->driver.failure, &none, failure))
        frit_status_free(failure);
    return frit_driver_failure(&gpu->driver);
}

frit_status frit_note_fault(frit_gpu *gpu, frit_status cause) {
    frit_step_log *log = &gpu->steps;
    frit_status names = NULL;
    pthread_mutex_lock(&log->mutex);
    long long count = log->queued - log->done;
    for (int64_t at = frit_max(log->done, log->queued - FRIT_NAMED_STEPS); at < log->queued; at++)
        if (log->latest[at % FRIT_NAMED_STEPS].image)
            names = join(names, names ? ", " : "", name_step(log->latest[at % FRIT_NAMED_STEPS]));
    pthread_mutex_unlock(&log->mutex);
    if (names && count == 1)
        cause = join(cause, ", in kernel ", names);
    else if (names)
        cause = join(cause, ", in one of ",
                     join(frit_errorf(FRIT_UNAVAILABLE, "%lld kernels, which FRIT_GUARD=end tells apart", count),
                          count > FRIT_NAMED_STEPS ? ". The last are " : ": ", names));
    return frit_give_up_card(gpu, cause);
}
