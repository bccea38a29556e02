/* An ordinary store first reads its cache line. A *streaming* store does not, and so saves a third of the traffic of a
 * map that is too large for the caches. */
#ifndef FRIT_LOWER_SCHEDULE_STREAMING_H
#define FRIT_LOWER_SCHEDULE_STREAMING_H

#include "lower/schedule/schedule.h"

/* For a schedule that is otherwise complete. */
bool frit_should_stream(const frit_schedule *schedule, const frit_domain *domain, const frit_machine *machine);

#endif
