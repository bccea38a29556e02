/* A convolution's *geometry*, and the methods that compute it.
 *
 * The geometry is the descriptor of ops/product.h, in bytes and with reversals as negative strides. Methods narrow it
 * to a part of the convolution, or point it at a copy of the input. Each ends in contractions, but for the depthwise
 * and Winograd's:
 *
 *   direct        reads the input in place                                convolution.c
 *   padded        copies the input with its padding, so it has one box    staging.c
 *   groups last   copies the input so that the groups fill the lanes      staging.c
 *   depthwise     slides along the rows, with a feature in each lane      depthwise.c
 *   by phases     cuts a transposed convolution into plain ones           convolution.c
 *   Winograd      multiplies less, and rounds differently                 winograd.h */
#ifndef FRIT_LIBRARY_DENSE_CONVOLUTION_H
#define FRIT_LIBRARY_DENSE_CONVOLUTION_H

#include "library/dense/contraction.h"
#include "library/prepare.h"

/* An axis or a window of the descriptor. An axis counts as a window with steps of 1 and no padding. */
typedef struct frit_conv_dimension {
    int64_t size[FRIT_ARRAYS];   /* 1 in an array that lacks the dimension. */
    int64_t stride[FRIT_ARRAYS]; /* In bytes; 0 in such an array. */
    int64_t window_stride, tap_dilation, input_dilation, padding;
} frit_conv_dimension;

/* Indices into `dimensions`. The first four are in the order of frit_role, and take those roles. */
enum { FRIT_GROUPS, FRIT_IMAGES, FRIT_OUTPUT_FEATURES, FRIT_INPUT_FEATURES, FRIT_FIRST_SPATIAL };

typedef struct frit_conv_geometry {
    const frit_dense_kernels *kernels;
    frit_conv_dimension *dimensions;
    int dimension_count;
    frit_offsets origin;
    int64_t elements[FRIT_ARRAYS]; /* Of the whole arrays, though the dimensions may cover only a part. */
    int64_t c_bytes;               /* As in a contraction. */
    int input;                     /* Which of the operation's operands A is. */
    bool wants_highest_precision;
    int64_t member_steps[2]; /* As in a contraction. Narrow kernels serve only the direct method. */
    frit_stages *stages;     /* Unless NULL, the direct, padded and depthwise methods take what they can of these. */
} frit_conv_geometry;

frit_conv_geometry frit_conv_geometry_of(frit_arena *arena, const frit_library_options *options,
                                         const frit_operation *operation);
frit_conv_geometry frit_copy_geometry(frit_arena *arena, const frit_conv_geometry *conv);
/* The same sums, with the filter as the input that windows slide over. That suits a filter's gradient. */
frit_conv_geometry frit_exchange_operands(frit_arena *arena, const frit_conv_geometry *conv);
/* With a dilated input, a dimension's positions fall into phases. Each is a convolution whose input is not dilated. */
int64_t frit_count_phases(const frit_conv_dimension *dimension);
/* Narrows one of the dimensions of `conv` to the phase of this index. */
void frit_keep_phase(frit_conv_geometry *conv, frit_conv_dimension *dimension, int64_t index);
/* As a contraction that is yet to be scheduled. */
frit_contraction_plan frit_plan_convolution(frit_arena *arena, const frit_conv_geometry *conv);

/* A method returns its estimate of one thread's cycles, which depends on no count of threads, or infinity if it does
 * not apply. If it does, and `out` is not NULL, it makes the routine. */
typedef double (*frit_convolution_method)(frit_arena *arena, const frit_library_options *options,
                                          const frit_conv_geometry *conv, frit_routine *out);

/* These two copy the input first; see staging.c. */
double frit_convolve_padded(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                            frit_routine *out);
double frit_convolve_groups_last(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                                 frit_routine *out);

double frit_convolve_depthwise(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                               frit_routine *out);
double frit_convolve_by_phases(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                               frit_routine *out);
double frit_convolve_by_winograd(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                                 frit_routine *out);

/* Padding adds nothing to a sum, but a method that multiplies it makes NaN of a filter that is not finite. This sums
 * each output that is NaN again, without the padding, and leaves the bits of the others alone. */
void frit_redo_nan_outputs(const frit_conv_geometry *conv, const frit_call *call);
/* An epilogue that does so for each tile, and then runs the convolution's own. Its call must be a frit_checked_call. */
const frit_stage *frit_redo_before_epilogue(frit_arena *arena, const frit_conv_geometry *conv);

typedef enum frit_finiteness { FRIT_NOT_CHECKED, FRIT_FINITE, FRIT_NOT_FINITE } frit_finiteness;

typedef struct frit_checked_call {
    frit_call call;
    _Atomic frit_finiteness *filter;
} frit_checked_call;

frit_finiteness frit_check_filter(const frit_conv_geometry *conv, const frit_call *call);

/* A method that multiplies more than the plain sum does may put NaN where that has none. It then returns false, and the
 * routine computes the convolution again, directly. */
typedef bool (*frit_conv_attempt)(const void *state, const frit_call *call);
frit_routine frit_with_fallback(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                                frit_conv_attempt attempt, const void *state, size_t workspace_bytes);

#endif
