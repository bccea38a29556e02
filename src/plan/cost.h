/* Estimates of the work in a plan. Each branch counts once, as does the body of a loop whose trips are not known. */
#ifndef FRIT_PLAN_COST_H
#define FRIT_PLAN_COST_H

#include "plan/plan.h"

typedef struct frit_cost {
    double flops, transcendentals, bytes_accessed;
} frit_cost;

frit_cost frit_plan_cost(const frit_plan *plan);
double frit_library_flops(const frit_node *node);

#endif
