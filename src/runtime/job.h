/* One job's tasks, and how threads claim them without a lock.
 *
 * The tasks are dealt out as one contiguous *share* for each *seat*. A thread takes a seat, claims tasks from the front
 * of that share, and then steals from the back of the others, nearest first. The job ends when its tasks are done,
 * whoever did them, so nobody waits for a thread that has claimed nothing.
 *
 * Opening a job writes one word, its *notice*. Each share is tagged with the job's generation when it is first touched,
 * so one with an older tag is whole, and one with a newer tag tells a late thread that its job is over. Finished tasks
 * are counted up a tree. So neither the start nor the end takes more than the logarithm of the seats. */
#ifndef FRIT_RUNTIME_JOB_H
#define FRIT_RUNTIME_JOB_H

#include "base/common.h"

#include <stdatomic.h>

enum {
    FRIT_LINE_PAIR = 128, /* Processors fetch cache lines in pairs. */
    FRIT_SPARE_SEATS = 4, /* A job's array has so many more than it uses, for the upper levels of the tree. */
};

typedef struct frit_seat {
    _Alignas(FRIT_LINE_PAIR) _Atomic uint64_t share;
    _Alignas(FRIT_LINE_PAIR) _Atomic uint64_t finished; /* A node of the tree. */
} frit_seat;

/* A job's generation, seats and units, which a thread reads at once. It is 0 for no job. */
typedef uint64_t frit_job_notice;

/* A *unit* is one task; or a run of them, if there are more than this. */
enum { FRIT_MOST_UNITS = (1 << 15) - 1 };

static inline int frit_seats_of(frit_job_notice notice) {
    return (int)(notice >> 16 & UINT16_MAX);
}

static inline int frit_units_of(frit_job_notice notice) {
    return (int)(notice & UINT16_MAX);
}

/* Returns the notice of the next job on these seats, of which there are `capacity`. `generation` starts as 0. */
frit_job_notice frit_next_notice(frit_seat *seats, int capacity, uint32_t *generation, int seat_count, int64_t tasks);

/* A thread's part in a job. */
typedef struct frit_claimer {
    frit_seat *seats;
    frit_job_notice notice;
    int seat;
    int distance;   /* Of the share that it is at: that is the share of `seat ^ distance`. */
    int unreported; /* Units of that share. While there are any, the job cannot end. */
    bool ended_job; /* Its report was the last. */
    int begin, end; /* The units that it claimed last. */
} frit_claimer;

/* Returns false if another thread has the seat, or the job is over. */
bool frit_take_seat(frit_claimer *claimer);
/* Counts its claims as done, and goes on to the next share that has units. Returns false if none has. */
bool frit_claim_units(frit_claimer *claimer);
/* Claims from the share that it is at, if that has more. */
bool frit_claim_more(frit_claimer *claimer);
/* Counts its claims as done, and frees the seat although units may be left. */
void frit_leave_seat(frit_claimer *claimer);
bool frit_is_job_done(const frit_seat *seats, frit_job_notice notice);

/* In a build for ThreadSanitizer, holds the thread up now and then, so that tests meet rare orders of events. */
#ifdef FRIT_RANDOM_DELAYS
void frit_random_delay(void);
#else
static inline void frit_random_delay(void) {}
#endif

#endif
