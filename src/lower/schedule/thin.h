/* The schedule of a nest of thin products (ir/thin_product.h). It has a loop for each axis, and chooses the *tile*: how
 * much of each axis one trip covers. The sums of a tile stay in registers, so a weight is decoded once for all the
 * tile's rows, and a row's element is loaded once for all its columns. */
#ifndef FRIT_LOWER_SCHEDULE_THIN_H
#define FRIT_LOWER_SCHEDULE_THIN_H

#include "base/machine.h"
#include "ir/thin_product.h"
#include "lower/analysis/domain.h"

/* Threads share the batches, the splits and the columns. */
enum { FRIT_THIN_GRID_RANK = FRIT_THIN_COLUMN + 1 };

typedef struct frit_thin_schedule {
    bool by_columns;
    int64_t extents[FRIT_THIN_AXES], spans[FRIT_THIN_AXES];
    int lanes;
    int chains;      /* The partial sums of each result, which take its terms in turn to hide the additions' latency. */
    bool prefetches; /* The weights are too large to stay in the core's cache. */
    double cycles;
} frit_thin_schedule;

static inline frit_thin_axis frit_vectorized_axis(const frit_thin_schedule *schedule) {
    return schedule->by_columns ? FRIT_THIN_COLUMN : FRIT_THIN_TERM;
}

frit_thin_schedule frit_schedule_thin_products(const frit_domain *domain, const frit_machine *machine, int lanes);
void frit_print_thin_schedule(frit_text *text, frit_thin_schedule schedule);

#endif
