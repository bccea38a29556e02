/* What the scheduler for vectors may do with a scatter, any two of whose updates may write the same element. */
#ifndef FRIT_LOWER_SCHEDULE_SCATTERS_H
#define FRIT_LOWER_SCHEDULE_SCATTERS_H

#include "lower/schedule/schedule.h"

/* Whether each lane may take an update of its own, along the schedule's loop that ends with this plain loop. */
bool frit_can_scatter_by_lanes(const frit_accesses *accesses, int plain_level, int64_t extent);
/* Sets the level of the windows, and for a long scatter a grid of owned elements. */
void frit_schedule_windows(frit_schedule *schedule, const frit_accesses *accesses, const frit_machine *machine,
                           int lanes);
/* Whether threads may each take some of the updates. They must only overwrite, at places that are stated to differ. So
 * if that statement is false, each element still holds one of its updates. */
bool frit_can_share_updates(const frit_node *scatter, const frit_machine *machine);

#endif
