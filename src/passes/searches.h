/* Finds inner-product searches, whose scores need never be stored. */
#ifndef FRIT_PASSES_SEARCHES_H
#define FRIT_PASSES_SEARCHES_H

#include "passes/rewrite.h"

/* The rule for a top_k, once dots are legal. It applies only if the CPU's library will compute the products. */
bool frit_fuse_search(const frit_match *m);

#endif
