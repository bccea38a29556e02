/* Makes what is done to images with their channels last, whose loads and stores are shuffled in whole vectors. */
#include "random/generator.h"

enum { MOST_CHANNELS = 4 };

static const frit_node *mix_channels(generator *g, const frit_node *image) {
    int count = (int)ROLL_AMONG(g->d, 2, 3, 3, MOST_CHANNELS), last = image->type.shape.count - 1;
    const frit_node *channels[MOST_CHANNELS];
    for (int i = 0; i < count; i++) {
        int64_t first = roll(g->d, 0, image->type.shape.at[last] - 1), second = roll(g->d, 0, first);
        channels[i] = frit_build_slice_along(g->b, image, last, first, first + 1);
        if (one_in(g->d, 2))
            channels[i] = frit_build_binary(g->b, FRIT_OP_ADD, channels[i],
                                            frit_build_slice_along(g->b, image, last, second, second + 1));
    }
    return frit_build_concatenate(g->b, channels, count, last);
}

static const frit_node *change_image(generator *g, const frit_node *image) {
    frit_ints shape = image->type.shape;
    switch (roll(g->d, 0, 5)) {
    case 0: return mix_channels(g, image);
    case 1: return frit_build_reverse(g->b, image, FRIT_INTS(roll(g->d, 1, 2)));
    case 2: return frit_build_slice_along(g->b, image, 1, roll(g->d, 0, shape.at[1] / 8), shape.at[1]);
    case 3: return frit_build_convert(g->b, image, roll_dtype(g->d, FRIT_KIND_ARRAY));
    case 4: {
        const frit_node *brightest = frit_build_reduce(g->b, FRIT_OP_MAXIMUM, image, FRIT_INTS(2));
        return frit_build_binary(g->b, FRIT_OP_ADD, image,
                                 frit_build_broadcast(g->b, brightest, shape, FRIT_INTS(0, 1)));
    }
    default: {
        const frit_node *gains = value_of(g, (frit_type){image->type.dtype, FRIT_INTS(shape.at[2])});
        return frit_build_binary(g->b, FRIT_OP_MULTIPLY, image, frit_build_broadcast(g->b, gains, shape, FRIT_INTS(2)));
    }
    }
}

void make_pixels(generator *g, const frit_node *x) {
    int64_t width = roll(g->d, 4, 70), channels = ROLL_AMONG(g->d, 2, 3, 3, 3, 4);
    int64_t height = roll(g->d, 1, g->limit / width / MOST_CHANNELS);
    frit_dtype dtype = (frit_dtype)ROLL_AMONG(g->d, FRIT_U8, FRIT_F32, x->type.dtype);
    const frit_node *image =
        one_in(g->d, 4)
            ? frit_build_transpose(g->b, value_of(g, (frit_type){dtype, FRIT_INTS(channels, height, width)}),
                                   FRIT_INTS(1, 2, 0))
            : value_of(g, (frit_type){dtype, FRIT_INTS(height, width, channels)});
    for (int64_t steps = roll(g->d, 1, 3); steps > 0; steps--)
        image = change_image(g, image);
    offer(g, one_in(g->d, 5) ? frit_build_transpose(g->b, image, FRIT_INTS(2, 0, 1)) : image);
}
