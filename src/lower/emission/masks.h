/* Emits the range of a loop's counter that its masks leave (analysis/masks.h). */
#ifndef FRIT_LOWER_EMISSION_MASKS_H
#define FRIT_LOWER_EMISSION_MASKS_H

#include "lower/analysis/masks.h"
#include "lower/emission/emission.h"

/* Two INDEX values, each from 0 to the loop's extent. Both are 0, which is no value, if there is no bound. */
typedef struct frit_counter_range {
    frit_value begin, end;
} frit_counter_range;

frit_counter_range frit_emit_mask_range(frit_emission *em, const frit_domain *domain, frit_masked_loop loop);
/* Takes trips that each cover `span` values from `start` on, and are numbered from `first`. Writes the begin and the
 * end of those that reach into the range. */
void frit_emit_trips_in_range(frit_emitter *e, frit_counter_range range, int64_t start, int64_t span, int64_t first,
                              frit_value *trips);

#endif
