/* Shorthands for gathers and scatters. */
#ifndef FRIT_IR_LOOKUPS_H
#define FRIT_IR_LOOKUPS_H

#include "ir/compose.h"

/* x[.., places[.., i]] */
const frit_node *frit_build_take_along_last(frit_builder *b, const frit_node *x, const frit_node *places);
/* Its inverse, for rows of places that are permutations: y[.., places[.., i]] = x[.., i] */
const frit_node *frit_build_put_along_last(frit_builder *b, const frit_node *x, const frit_node *places);
/* The same into a given array, whose rows may have another length. No place comes twice in a row. */
const frit_node *frit_build_put_into(frit_builder *b, const frit_node *y, const frit_node *x, const frit_node *places);
/* The region of a scatter that overwrites. */
const frit_function *frit_build_overwriter(const frit_builder *b, frit_dtype dtype);

#endif
