/* A convolution in cuDNN's terms: a filter W slides over the images X, and gives Y. Given any two, cuDNN computes the
 * third, or its gradient. StableHLO writes all three as plain convolutions. */
#ifndef FRIT_BACKENDS_GPU_CUDA_CONVOLUTIONS_H
#define FRIT_BACKENDS_GPU_CUDA_CONVOLUTIONS_H

#include "ops/product.h"

/* cuDNN's functions take their two operands in this order. */
typedef enum frit_cudnn_tensor { FRIT_CUDNN_X, FRIT_CUDNN_W, FRIT_CUDNN_Y } frit_cudnn_tensor;

/* The dimensions that cuDNN calls n, c, h and w. */
typedef struct frit_cudnn_layout {
    int size[4], stride[4];
} frit_cudnn_layout;

typedef struct frit_cudnn_form {
    frit_cudnn_tensor result; /* Y if it is forward, X for backward data, and W for backward filter. */
    int arrays[FRIT_ARRAYS];  /* Which of the product's each tensor is. */
    frit_cudnn_layout layouts[FRIT_ARRAYS];
    int padding[2], stride[2], dilation[2];
    int before[2], after[2]; /* cuDNN pads opposite sides alike, so X needs these margins of zeros. */
    int groups;
    bool is_flipped;
} frit_cudnn_form;

/* Returns false if it is none of the three, for images and a small filter. */
bool frit_find_cudnn_form(const frit_product *convolution, frit_cudnn_form *form);

#endif
