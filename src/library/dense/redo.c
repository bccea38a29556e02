/* Computes again, by the plain sum, each output of a convolution that is NaN. That is slow, but a sum stops at its
 * first NaN, and most of these outputs have one. */
#include "library/dense/convolution.h"

#include <math.h>
#include <stdatomic.h>

typedef struct redo {
    const frit_conv_geometry *conv;
    const char *input, *filter;
    char *output;
    int64_t positions[FRIT_MAX_RANK + 2]; /* Of the output, in each dimension. */
} redo;

static double load(const redo *r, const char *element) {
    return r->conv->kernels->element_bytes == sizeof(float) ? *(const float *)element : *(const double *)element;
}

/* Over the terms of the dimensions from `index` on. The input features count as taps that meet every element. */
static double sum_terms(const redo *r, int index, frit_offsets at) {
    if (index == r->conv->dimension_count)
        return load(r, r->input + at.in[FRIT_A]) * load(r, r->filter + at.in[FRIT_B]);
    const frit_conv_dimension *dim = &r->conv->dimensions[index];
    double sum = 0;
    for (int64_t tap = 0; tap < dim->size[FRIT_B] && !isnan(sum); tap++) {
        int64_t place = r->positions[index] * dim->window_stride + tap * dim->tap_dilation - dim->padding;
        int64_t element = place / dim->input_dilation;
        if (place < 0 || place % dim->input_dilation || element >= dim->size[FRIT_A])
            continue;
        frit_offsets term = at;
        term.in[FRIT_A] += element * dim->stride[FRIT_A];
        term.in[FRIT_B] += tap * dim->stride[FRIT_B];
        sum += sum_terms(r, index + 1, term);
    }
    return sum;
}

static void redo_output(const redo *r, frit_offsets at, char *element) {
    if (!isnan(load(r, element)))
        return;
    double sum = sum_terms(r, FRIT_INPUT_FEATURES, at);
    if (r->conv->kernels->element_bytes == sizeof(float))
        *(float *)element = (float)sum;
    else
        *(double *)element = sum;
}

static void redo_outputs(redo *r, int index, frit_offsets at) {
    if (index == r->conv->dimension_count) {
        redo_output(r, at, r->output + at.in[FRIT_C]);
        return;
    }
    const frit_conv_dimension *dim = &r->conv->dimensions[index];
    for (int64_t position = 0; position < dim->size[FRIT_C]; position++) {
        r->positions[index] = position;
        frit_offsets next = at;
        for (int array = index < FRIT_INPUT_FEATURES ? FRIT_A : FRIT_C; array < FRIT_ARRAYS; array++)
            next.in[array] += position * dim->stride[array];
        redo_outputs(r, index + 1, next);
    }
}

void frit_redo_nan_outputs(const frit_conv_geometry *conv, const frit_call *call) {
    redo r = {conv, call->operands[conv->input], call->operands[1 - conv->input], .output = call->results[0]};
    redo_outputs(&r, 0, conv->origin);
}

frit_finiteness frit_check_filter(const frit_conv_geometry *conv, const frit_call *call) {
    return conv->kernels->all_finite(call->operands[1 - conv->input], conv->elements[FRIT_B]) ? FRIT_FINITE
                                                                                              : FRIT_NOT_FINITE;
}

typedef struct redoing_stage {
    frit_stage stage;
    const frit_stage *epilogue;
    frit_conv_geometry conv;
} redoing_stage;

/* For the output at this offset in C, whose sum is at `element`. */
static void redo_at(redo *r, int64_t offset, char *element) {
    frit_offsets at = r->conv->origin;
    for (int i = 0; i < r->conv->dimension_count; i++) {
        const frit_conv_dimension *dim = &r->conv->dimensions[i];
        r->positions[i] = dim->size[FRIT_C] > 1 ? offset / dim->stride[FRIT_C] % dim->size[FRIT_C] : 0;
        for (int array = FRIT_A; array < FRIT_C && i < FRIT_INPUT_FEATURES; array++)
            at.in[array] += r->positions[i] * dim->stride[array];
    }
    redo_output(r, at, element);
}

static void redo_and_finish(const frit_stage *self, const frit_call *call, const frit_stage_tile *tile, void *frame) {
    const redoing_stage *s = (const redoing_stage *)self;
    _Atomic frit_finiteness *filter = ((const frit_checked_call *)call)->filter;
    for (int64_t row = 0; row < tile->rows && atomic_load(filter) != FRIT_FINITE; row++) {
        char *sums = (char *)tile->address + row * tile->pitch;
        if (s->conv.kernels->all_finite(sums, tile->columns))
            continue;
        if (atomic_load(filter) == FRIT_NOT_CHECKED)
            atomic_store(filter, frit_check_filter(&s->conv, call));
        redo r = {.conv = &s->conv, call->operands[FRIT_A], call->operands[FRIT_B]};
        int64_t first = (tile->row + row) * self->columns + tile->column;
        for (int64_t i = 0; i < tile->columns && atomic_load(filter) == FRIT_NOT_FINITE; i++)
            redo_at(&r, (first + i) * self->element_bytes, sums + i * self->element_bytes);
    }
    s->epilogue->run(s->epilogue, call, tile, frame);
}

const frit_stage *frit_redo_before_epilogue(frit_arena *arena, const frit_conv_geometry *conv) {
    FRIT_ASSERT(conv->input == FRIT_A);
    redoing_stage s = {*conv->stages->at[FRIT_C], conv->stages->at[FRIT_C], *conv};
    s.stage.run = redo_and_finish;
    return &FRIT_COPY(arena, redoing_stage, &s, 1)->stage;
}
