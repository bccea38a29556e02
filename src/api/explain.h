/* Reports on executables, with the times of their kernels. */
#ifndef FRIT_API_EXPLAIN_H
#define FRIT_API_EXPLAIN_H

#include "api/timing.h"

typedef struct frit_explain_request {
    bool runs;
    const void *const *arguments; /* These four are as in a frit_trial_request. */
    frit_threads *threads;
    const atomic_bool *cancel;
    const frit_group *group;
    frit_source_reader reader;        /* May be zero. */
    frit_simulated_machine simulated; /* May be zero. */
} frit_explain_request;

/* A program that is not timed has the reason in its report. The report needs the executable. */
frit_report frit_explain(frit_arena *arena, const frit_executable *executable, const frit_explain_request *request);
/* Whether it does more than compute, draw seeds and exchange arrays, so that an explanation must not run it. */
bool frit_has_outside_effects(const frit_function *function);
/* Not timed, and still to be completed. */
frit_report frit_report_of(const frit_executable_info *info);

#endif
