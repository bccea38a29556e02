/* The schedule of a nest of thin products (ir/thin_product.h). It has a loop for each axis, and chooses the *tile*: how
 * much of each axis one trip covers. The sums of a tile stay in registers, so a weight is decoded once for all the
 * tile's rows, and a row's element is loaded once for all its columns.
 *
 * By columns, a tile reads a little from each of many terms, which lie far apart. So for large weights the loop over
 * the groups moves outside that over the columns, and the sums *accumulate* in the results:
 *
 *     for columns:  for groups:  for terms   ->   for panels:  for groups:  for columns in the panel:  for terms */
#ifndef FRIT_LOWER_SCHEDULE_THIN_H
#define FRIT_LOWER_SCHEDULE_THIN_H

#include "base/machine.h"
#include "ir/thin_product.h"
#include "lower/analysis/domain.h"

/* Threads share the trips of so many outer loops. */
enum { FRIT_THIN_GRID_RANK = 3 };

/* It runs over the whole axis, or over what a trip of the loop around it covers of that axis. */
typedef struct frit_thin_loop {
    frit_thin_axis axis;
    int64_t extent, span;
} frit_thin_loop;

typedef struct frit_thin_schedule {
    bool by_columns, accumulates;
    bool prefetches;                          /* The weights are too large to stay in the core's cache. */
    frit_thin_loop loops[FRIT_THIN_AXES + 1]; /* Outermost first. */
    int count, outer_count;                   /* The sums of a tile last for one trip of the outer loops. */
    int lanes;
    int chains; /* The partial sums of each result, which take its terms in turn to hide the additions' latency. */
    double cycles;
} frit_thin_schedule;

static inline frit_thin_axis frit_vectorized_axis(const frit_thin_schedule *schedule) {
    return schedule->by_columns ? FRIT_THIN_COLUMN : FRIT_THIN_TERM;
}

static inline int64_t frit_thin_trips(const frit_thin_loop *loop) {
    return frit_ceil_div(loop->extent, loop->span);
}

/* The level of the innermost loop along the axis. */
static inline int frit_thin_level(const frit_thin_schedule *schedule, frit_thin_axis axis) {
    int level = schedule->count - 1;
    while (schedule->loops[level].axis != axis)
        level--;
    return level;
}

/* Which of the nest's results is the sum itself, or -1. */
int frit_result_of_sum(const frit_function *nest, const frit_node *sum);

frit_thin_schedule frit_schedule_thin_products(const frit_domain *domain, const frit_machine *machine, int lanes);
void frit_print_thin_schedule(frit_text *text, frit_thin_schedule schedule);

#endif
