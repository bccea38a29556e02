/* Three has no factor in common with the count of lanes. So the three vectors have a colour in different lanes, and it
 * takes two blends to bring it together, and one permutation to order it. All lane numbers are loop invariants. */
#include "lower/emission/channels.h"

/* Three times this is 1, modulo any count of lanes. */
enum { INVERSE_OF_THREE = 11 };

static frit_value with_constant(frit_emitter *e, frit_opcode op, frit_value x, int64_t constant) {
    return frit_emit2(e, op, x, frit_emit_bits(e, FRIT_T_I32, constant));
}

/* factor * lane + offset */
static frit_value lane_numbers(frit_emitter *e, int factor, int offset) {
    return with_constant(e, FRIT_K_ADD, with_constant(e, FRIT_K_MUL, frit_emit_lane(e), factor), offset);
}

/* The lanes in which this vector of memory has this channel. The quotient is exact for numbers below 64. */
static frit_value lanes_of_channel(frit_emitter *e, int vector, int channel, int count) {
    frit_value pixels = with_constant(e, FRIT_K_SHR_U, lane_numbers(e, (int)frit_ceil_div(256, count), 0), 8);
    frit_value channels = frit_emit2(e, FRIT_K_SUB, frit_emit_lane(e), with_constant(e, FRIT_K_MUL, pixels, count));
    return with_constant(e, FRIT_K_EQ, channels, (channel + (count - 1) * vector * e->lanes) % count);
}

static frit_instruction whole_vector(const frit_emitter *e, frit_instruction access, int vector) {
    access.access.stride = access.access.bytes;
    access.immediate += (int64_t)vector * e->lanes * access.access.bytes;
    return access;
}

frit_value frit_emit_colour_load(frit_emitter *e, frit_instruction load, int colour) {
    int step = load.access.stride < 0 ? -FRIT_COLOURS : FRIT_COLOURS;
    int first = colour + (step < 0 ? FRIT_COLOURS * (e->lanes - 1) : 0); /* Of the first lane, in the three vectors. */
    load.immediate -= (int64_t)first * load.access.bytes;
    frit_value blended = frit_emit(e, whole_vector(e, load, 0));
    for (int vector = 1; vector < FRIT_COLOURS; vector++)
        blended = frit_emit_select(e, lanes_of_channel(e, vector, colour, FRIT_COLOURS),
                                   frit_emit(e, whole_vector(e, load, vector)), blended);
    return frit_emit2(e, FRIT_K_PERMUTE, blended, lane_numbers(e, step, first));
}

/* For each lane of this vector of memory, the pixel that it has if it has this channel. */
static frit_value pixels_of(frit_emitter *e, int vector, int channel, int count) {
    if (count == FRIT_COLOURS)
        return lane_numbers(e, INVERSE_OF_THREE, -INVERSE_OF_THREE * channel);
    return with_constant(e, FRIT_K_SHR_U, lane_numbers(e, 1, vector * e->lanes), __builtin_ctz((unsigned)count));
}

void frit_emit_channel_stores(frit_emitter *e, frit_instruction store, const frit_value *channels, int count) {
    for (int vector = 0; vector < count; vector++) {
        for (int channel = 0; channel < count; channel++) {
            frit_value placed = frit_emit2(e, FRIT_K_PERMUTE, channels[channel], pixels_of(e, vector, channel, count));
            store.c =
                channel ? frit_emit_select(e, lanes_of_channel(e, vector, channel, count), placed, store.c) : placed;
        }
        frit_emit(e, whole_vector(e, store, vector));
    }
}
