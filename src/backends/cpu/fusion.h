#ifndef FRIT_BACKENDS_CPU_FUSION_H
#define FRIT_BACKENDS_CPU_FUSION_H

#include "backends/cpu/kernels.h"
#include "plan/plan.h"

/* The routine that runs a fusion's kernels, with its grid or its strips shared among the threads. */
frit_routine frit_prepare_fusion(frit_kernel_set *set, const frit_step *step);

#endif
