/* The rule of the expand pass that finds arrays which scatters interleave. */
#ifndef FRIT_PASSES_EXPAND_INTERLEAVING_H
#define FRIT_PASSES_EXPAND_INTERLEAVING_H

#include "passes/rewrite.h"

bool frit_expand_interleaving(const frit_match *m);

#endif
