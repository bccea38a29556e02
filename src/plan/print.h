#ifndef FRIT_PLAN_PRINT_H
#define FRIT_PLAN_PRINT_H

#include "plan/plan.h"

/* A line for each step, and for each stage of a fusion its results and the ops that compute. */
void frit_print_plan(frit_text *text, const frit_plan *plan);

#endif
