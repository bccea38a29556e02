#include "runtime/tuner.h"

/* Each way first runs until the workers are awake and the data is in the right caches. */
enum stage { BETWEEN, WARMING_OTHER, TIMING_OTHER, WARMING_OWN, TIMING_OWN };

enum {
    WARMING_NS = 100 * 1000,
    TIMING_NS = 200 * 1000,
    FIRST_RUNS = 2,     /* They take page faults, and make packings. */
    LONGEST_STREAK = 8, /* The time between trials doubles with each, up to 2^8 times that of a trial. */
    CLEAR_STREAK = 3,   /* What a clear result counts for. */
};

/* The other way must be quicker by this factor, so that noise seldom turns the choice. */
static const double MARGIN = 1.05, CLEAR_MARGIN = 1.2;

frit_tuned_run frit_next_tuned_run(frit_tuner *t) {
    if (t->stage == BETWEEN && --t->runs_left < (t->trial_nanoseconds ? 0 : -FIRST_RUNS)) {
        t->stage = WARMING_OTHER;
        t->trial_nanoseconds = 0;
    }
    bool is_other = t->stage == WARMING_OTHER || t->stage == TIMING_OTHER;
    return (frit_tuned_run){atomic_load_explicit(&t->prefers_alone, memory_order_relaxed) != is_other,
                            t->stage != BETWEEN};
}

static void conclude(frit_tuner *t, double own_time) {
    bool changes = t->other_time * MARGIN < own_time;
    if (changes)
        t->prefers_alone = !t->prefers_alone;
    bool is_clear = t->other_time > CLEAR_MARGIN * own_time;
    t->streak = changes ? 0 : (int)frit_min(t->streak + (is_clear ? CLEAR_STREAK : 1), LONGEST_STREAK);
    t->runs_left = (int64_t)((double)t->trial_nanoseconds / own_time) << t->streak;
}

void frit_note_tuned_run(frit_tuner *t, int64_t nanoseconds) {
    t->runs++;
    t->trial_nanoseconds += nanoseconds;
    t->nanoseconds += nanoseconds;
    if (t->nanoseconds < (t->stage == WARMING_OTHER || t->stage == WARMING_OWN ? WARMING_NS : TIMING_NS))
        return;
    double time = (double)t->nanoseconds / (double)t->runs;
    if (t->stage == TIMING_OTHER)
        t->other_time = time;
    if (t->stage == TIMING_OWN)
        conclude(t, time);
    t->stage = t->stage == TIMING_OWN ? BETWEEN : t->stage + 1;
    t->runs = t->nanoseconds = 0;
}
