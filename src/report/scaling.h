/* A prediction of a run on other cores than those at hand. api/scaling.c makes it. */
#ifndef FRIT_REPORT_SCALING_H
#define FRIT_REPORT_SCALING_H

#include <stdbool.h>

typedef struct frit_simulated_machine {
    int cores;               /* 0 for no prediction. */
    double bytes_per_second; /* Of its memory. 0 gives each core as much as one has here. */
} frit_simulated_machine;

/* Seconds, for all of a step's calls in a run. */
typedef struct frit_scaled_step {
    double work;             /* Measured: that of all its tasks, as it is cut for those cores. */
    double seconds;          /* Predicted. */
    double critical_seconds; /* Predicted, if each task had a core. */
    double memory_seconds;   /* The part of `seconds` that more bandwidth would save. */
    double one_core_seconds; /* Measured, as it is cut for one thread. */
} frit_scaled_step;

typedef struct frit_scaling {
    frit_simulated_machine machine;
    bool is_bandwidth_stated;
    double hand_over; /* The seconds that a job of two threads takes to start and to end. */
    frit_scaled_step whole;
    const frit_scaled_step *steps; /* For each of the plan's. It is NULL if nothing was predicted. */
    const char *why_unpredicted;   /* Then a sentence, if a prediction was asked for. */
} frit_scaling;

/* The seconds by which the step is slower than if it gained in full from every core. */
static inline double frit_lost_seconds(const frit_scaling *scaling, frit_scaled_step step) {
    return step.seconds - step.one_core_seconds / scaling->machine.cores;
}

/* The chief cause of that, in a few words. */
const char *frit_say_limit(const frit_scaling *scaling, frit_scaled_step step);

#endif
