/* Finds out by trial whether a block's short steps had better be shared among threads, or stay on one. What sharing
 * costs is mostly the moving of data between cores, which differs tenfold between machines, and even between two cores
 * of one. The results have the same bits either way.
 *
 * Now and then the tuner times some runs of the block in each way, and it keeps to the quicker. The longer that stays
 * the same, the rarer its trials are. */
#ifndef FRIT_RUNTIME_TUNER_H
#define FRIT_RUNTIME_TUNER_H

#include "base/common.h"

#include <stdatomic.h>

/* It starts as zeros. Any thread may use it, but only one at a time tunes. */
typedef struct frit_tuner {
    atomic_bool is_held, prefers_alone;
    int stage;                 /* Of a trial; 0 between trials. */
    int64_t runs_left;         /* Before the next trial. */
    int streak;                /* Trials that agreed with the one before. */
    int64_t runs, nanoseconds; /* Of this stage so far. */
    int64_t trial_nanoseconds;
    double other_time; /* Of a run in the way that it does not prefer. */
} frit_tuner;

/* Returns false if another thread is tuning. That way is then `prefers_alone`, and the three below are not called. */
static inline bool frit_hold_tuner(frit_tuner *tuner) {
    return !atomic_exchange_explicit(&tuner->is_held, true, memory_order_acquire);
}

static inline void frit_release_tuner(frit_tuner *tuner) {
    atomic_store_explicit(&tuner->is_held, false, memory_order_release);
}

/* How the next run is to go. */
typedef struct frit_tuned_run {
    bool is_alone, is_timed;
} frit_tuned_run;

frit_tuned_run frit_next_tuned_run(frit_tuner *tuner);
/* After each run that is timed. */
void frit_note_tuned_run(frit_tuner *tuner, int64_t nanoseconds);

#endif
