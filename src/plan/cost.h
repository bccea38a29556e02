/* Estimates of the work in a plan. Each loop's body, and each branch, counts once. */
#ifndef FRIT_PLAN_COST_H
#define FRIT_PLAN_COST_H

#include "plan/plan.h"

typedef struct frit_cost {
    double flops, transcendentals, bytes_accessed;
} frit_cost;

frit_cost frit_plan_cost(const frit_plan *plan);

#endif
