/* A program with memory of its own to run it on again and again, on one device or on a group. */
#ifndef FRIT_API_TRIAL_H
#define FRIT_API_TRIAL_H

#include "api/group.h"

typedef struct frit_trial_request {
    /* Each parameter's elements, which are only read. For NULL, in the list or as the list, they are random. A group
     * takes whole arrays, and each device gets its share. */
    const void *const *arguments;
    frit_threads *threads;
    const atomic_bool *cancel; /* May be NULL, but not with a group, in which a device that fails sets it. */
    const frit_group *group;   /* NULL for one device. All of it must be in this process. */
} frit_trial_request;

typedef struct frit_trial frit_trial;

/* These two raise. The second takes a table of routines for each device, and returns the seconds of the run. */
frit_trial *frit_prepare_trial(frit_arena *arena, const frit_executable_info *info, const frit_trial_request *request);
double frit_run_trial(frit_trial *trial, const frit_routine *const *routines);
/* Takes the page faults of its scratch and its results now. They must be on the host. */
void frit_touch_trial(const frit_trial *trial);

/* The type of the whole array that a request takes for a parameter. */
frit_type frit_whole_type(frit_arena *arena, const frit_executable_info *info, int parameter);

#endif
