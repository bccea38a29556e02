/* Loads and stores of interleaved *channels*, such as an image's colours, where each lane has a pixel. Memory is moved
 * in whole vectors, which are shuffled in registers:
 *
 *     memory   r0 g0 b0 r1 | g1 b1 r2 g2 | b2 r3 g3 b3       registers   r0 r1 r2 r3 | g0 g1 g2 g3 | b0 b1 b2 b3
 *
 * Both take the strided access that they stand for, of all the lanes, and of at most 4 bytes. */
#ifndef FRIT_LOWER_EMISSION_CHANNELS_H
#define FRIT_LOWER_EMISSION_CHANNELS_H

#include "lower/emit.h"

enum { FRIT_COLOURS = 3, FRIT_MOST_CHANNELS = 4 };

/* It reads all the colours of the lanes' pixels, which may run backward. The emitter merges the colours' loads. */
frit_value frit_emit_colour_load(frit_emitter *e, frit_instruction load, int colour);
/* The store is the first channel's. */
void frit_emit_channel_stores(frit_emitter *e, frit_instruction store, const frit_value *channels, int count);

#endif
