#ifndef FRIT_PLAN_TRIPS_H
#define FRIT_PLAN_TRIPS_H

#include "passes/counting.h"

/* Whether the loop's trips may run in any order, or at once. */
bool frit_has_free_trips(frit_arena *arena, const frit_counting *counting);

#endif
