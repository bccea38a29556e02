/* Matmul and convolution, as one tiled product in local memory. */
#ifndef FRIT_BACKENDS_GPU_PRODUCTS_H
#define FRIT_BACKENDS_GPU_PRODUCTS_H

#include "ops/operation.h"

/* The first kernel takes the two operands and the result. If there are partial sums, it takes those in the result's
 * place, and a second kernel takes them and the result. */
typedef struct frit_gpu_product {
    int kernel_count;
    int64_t groups[2];
    int group_sizes[2];
    int64_t partial_bytes;
} frit_gpu_product;

/* For a dot or a convolution of f32 or f64, of f16 or bf16 with a result of that type or f32, or of i8 with a result
 * of i32. The kernels are numbered from `number`. */
frit_gpu_product frit_print_gpu_product(frit_text *text, int number, const frit_operation *operation, int largest_group,
                                        bool strict);

#endif
