/* Guessing the word that was meant. */
#ifndef FRIT_BASE_SPELLING_H
#define FRIT_BASE_SPELLING_H

#include "base/text.h"

/* The word that takes the fewest slips of the finger to become `typed`, whatever the case; NULL if none is close.
 * NULL entries are skipped. */
const char *frit_closest_word(frit_str typed, const char *const *words, int count);

#endif
