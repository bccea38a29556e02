#include "runtime/collectives/rendezvous.h"

#include "runtime/collectives/network.h"

#include <errno.h>

/* A waiting participant is claimed by the one that does the work, and may not leave until that is over. */
enum { RUNNING, WAITING, CLAIMED, FAILED };

/* If the pool has a thread for each device, a device spins this often before it sleeps. That lasts about as long as a
 * wake-up takes. */
enum { LOOKS_BEFORE_SLEEP = 50 * 1000 };

void frit_rendezvous_begin(frit_rendezvous *rendezvous, frit_participant *participants, int count,
                           atomic_bool *cancel) {
    *rendezvous = (frit_rendezvous){participants, count, .cancel = cancel, .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < count; i++)
        participants[i] = (frit_participant){rendezvous, .wake = PTHREAD_COND_INITIALIZER};
}

frit_status frit_rendezvous_end(frit_rendezvous *rendezvous) {
    for (int i = 0; i < rendezvous->count; i++)
        pthread_cond_destroy(&rendezvous->participants[i].wake);
    pthread_mutex_destroy(&rendezvous->mutex);
    return rendezvous->failure;
}

static frit_status stopped(void) {
    return frit_errorf(FRIT_CANCELLED, "another device failed");
}

static frit_status mismatched(void) {
    return frit_errorf(FRIT_FAILED_PRECONDITION,
                       "the devices wait for each other in different collectives, or for one that has finished; all "
                       "the devices of a group must take the same branches and loop equally often around a collective");
}

static void set_state(frit_participant *participant, int state) {
    participant->local = NULL;
    atomic_store(&participant->state, state);
    pthread_cond_signal(&participant->wake);
}

/* The caller holds the mutex. A cancellation may be only the consequence of another failure, so any other cause
 * replaces it. */
static void fail(frit_rendezvous *rendezvous, frit_status cause) {
    if (!rendezvous->failure || frit_status_code(rendezvous->failure) == FRIT_CANCELLED) {
        frit_status_free(rendezvous->failure);
        rendezvous->failure = cause;
    } else {
        frit_status_free(cause);
    }
    atomic_store(rendezvous->cancel, true);
    for (int i = 0; i < rendezvous->count; i++)
        if (rendezvous->participants[i].state == WAITING)
            set_state(&rendezvous->participants[i], FAILED);
    rendezvous->waiting = 0;
}

static bool is_over(const frit_participant *self) {
    int state = atomic_load(&self->state);
    return state == RUNNING || state == FAILED;
}

/* The caller holds the mutex. Returns whether it slept for the whole time. It has to poll, because a signal handler
 * that cancels a run cannot wake anybody. */
static bool sleep_a_while(frit_participant *self) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + FRIT_CANCEL_AFTER_NANOSECONDS;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_cond_timedwait(&self->wake, &self->rendezvous->mutex, &until) == ETIMEDOUT;
}

/* A claimed participant ignores a cancellation, which the one that works for it will see. So does a participant without
 * a call. That one is only waiting for the others to allocate their memory, and the other processes must hear the
 * outcome. */
static frit_status wait_for_work(frit_participant *self, const frit_call *call) {
    frit_rendezvous *rendezvous = self->rendezvous;
    for (int i = 0;
         call && rendezvous->count <= frit_threads_at_once(call->threads) && i < LOOKS_BEFORE_SLEEP && !is_over(self);
         i++)
        ;
    if (!is_over(self)) {
        if (call)
            frit_threads_leave();
        pthread_mutex_lock(&rendezvous->mutex);
        while (!is_over(self))
            if (sleep_a_while(self) && call && self->state == WAITING && *rendezvous->cancel)
                fail(rendezvous, frit_check_cancel(rendezvous->cancel));
        pthread_mutex_unlock(&rendezvous->mutex);
        if (call)
            frit_threads_step_in(call->threads);
    }
    return self->state == FAILED ? stopped() : NULL;
}

static bool has_gathered(const frit_rendezvous *rendezvous, const frit_local_clique *local) {
    for (int i = 0; i < local->count; i++)
        if (rendezvous->participants[local->places[i]].local != local)
            return false;
    return true;
}

frit_status frit_rendezvous_arrive(frit_participant *self, const frit_local_clique *local, const frit_call *call,
                                   frit_joint_work work, const void *context) {
    frit_rendezvous *rendezvous = self->rendezvous;
    pthread_mutex_lock(&rendezvous->mutex);
    self->local = local;
    self->call = call;
    bool is_last = has_gathered(rendezvous, local);
    frit_status status = rendezvous->failure                                                           ? stopped()
                         : !is_last && rendezvous->waiting + rendezvous->gone + 1 == rendezvous->count ? mismatched()
                                                                                                       : NULL;
    if (status) {
        self->local = NULL;
    } else if (is_last) {
        for (int i = 0; i < local->count; i++)
            atomic_store(&rendezvous->participants[local->places[i]].state, CLAIMED);
        rendezvous->waiting -= local->count - 1;
    } else {
        atomic_store(&self->state, WAITING);
        rendezvous->waiting++;
    }
    pthread_mutex_unlock(&rendezvous->mutex);
    if (status || !is_last)
        return status ? status : wait_for_work(self, call);

    status = work(rendezvous, context, call);
    pthread_mutex_lock(&rendezvous->mutex);
    for (int i = 0; i < local->count; i++)
        set_state(&rendezvous->participants[local->places[i]], status ? FAILED : RUNNING);
    pthread_mutex_unlock(&rendezvous->mutex);
    return status;
}

void frit_rendezvous_leave(frit_participant *self, frit_status outcome) {
    frit_rendezvous *rendezvous = self->rendezvous;
    pthread_mutex_lock(&rendezvous->mutex);
    rendezvous->gone++;
    if (!outcome && rendezvous->waiting && rendezvous->waiting + rendezvous->gone == rendezvous->count)
        outcome = mismatched();
    if (outcome)
        fail(rendezvous, outcome);
    pthread_mutex_unlock(&rendezvous->mutex);
}
