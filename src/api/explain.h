/* Reports on executables, with the times of their kernels. */
#ifndef FRIT_API_EXPLAIN_H
#define FRIT_API_EXPLAIN_H

#include "api/executable.h"
#include "report/report.h"

typedef struct frit_explain_request {
    bool runs;
    /* Each parameter's elements, which are only read. For NULL, in the list or as the list, they are random. */
    const void *const *arguments;
    frit_threads *threads;
    const atomic_bool *cancel; /* May be NULL. */
    frit_source_reader reader; /* May be zero. */
} frit_explain_request;

/* Runs the program for about a second, or at least twice, unless it has effects. The report needs the executable. */
frit_report frit_explain(frit_arena *arena, const frit_executable *executable, const frit_explain_request *request);
/* Not timed, and still to be completed. */
frit_report frit_report_of(const frit_executable_info *info);
frit_str frit_program_name(const frit_executable_info *info);

/* Floats from 0 to 1, and whole numbers from 0 to 9 as far as the type has them, which suit logarithms, labels and
 * counts of trips. They depend only on the seed. */
void frit_fill_randomly(frit_type type, void *elements, uint64_t seed);
/* Sorts the values, and gives the least that this share of them do not exceed. */
double frit_percentile(double *values, int count, double share);

#endif
