/* Finds the dots that resample an image. */
#ifndef FRIT_PASSES_BANDS_H
#define FRIT_PASSES_BANDS_H

#include "passes/rewrite.h"

/* The rule for a dot, once dots are legal. It only leaves a hint for the CPU's library, which checks the values. */
bool frit_mark_banded_operand(const frit_match *m);

#endif
