/* What the loader expects steps to cost, and which blocks get a tuner for that. */
#ifndef FRIT_LOADER_ESTIMATES_H
#define FRIT_LOADER_ESTIMATES_H

#include "loader/load.h"

/* Of one run on one thread, without the steps within it. */
double frit_estimate_cycles(const frit_machine *machine, const frit_image *image, const frit_image_step *step);
bool frit_is_product_step(const frit_image_step *step);
/* After the steps are bound: marks the short ones, and gives a tuner (runtime/tuner.h) to each block that repeats and
 * spends much of its time in those. */
void frit_assign_tuners(frit_loader *loader);

#endif
