/* Replays timed tasks on simulated cores, as the pool would schedule them. */
#ifndef FRIT_REPORT_REPLAY_H
#define FRIT_REPORT_REPLAY_H

#include "base/arena.h"

/* A task runs some jobs in turn, with work of its own before each and after the last. Links are places in a score's
 * lists, or -1. */
typedef struct frit_timed_task {
    int first_job;
    double after; /* Seconds. */
} frit_timed_task;

typedef struct frit_timed_job {
    double before;
    int seats;
    int first_task, task_count;
    int next_job; /* Of the same task. */
} frit_timed_job;

/* Task 0 is the whole. */
typedef struct frit_score {
    frit_timed_task *tasks;
    frit_timed_job *jobs;
    int task_count, job_count;
} frit_score;

typedef struct frit_replayer frit_replayer;

/* `hand_over` is the seconds that starting and ending a job of two threads takes. Each doubling of a job's threads adds
 * as much again. Only this allocates. */
frit_replayer *frit_make_replayer(frit_arena *arena, int cores, double hand_over, int most_jobs);
/* Both return seconds. The second has as many cores as the tasks can use, which gives the critical path. */
double frit_replay(frit_replayer *replayer, const frit_score *score);
double frit_replay_unbounded(const frit_replayer *replayer, const frit_score *score);

#endif
