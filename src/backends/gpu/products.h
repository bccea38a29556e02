/* Matmul and convolution, as one tiled product in local memory. */
#ifndef FRIT_BACKENDS_GPU_PRODUCTS_H
#define FRIT_BACKENDS_GPU_PRODUCTS_H

#include "backends/gpu/source.h"
#include "ops/product.h"

/* The first kernel takes the two operands, the result, and then the stages' arrays. If there are partial sums, it takes
 * those in the result's place, and a second kernel takes them in the first operand's. */
typedef struct frit_gpu_product {
    int kernel_count;
    int64_t groups[2];
    int group_sizes[2];
    int64_t partial_bytes;
} frit_gpu_product;

typedef struct frit_gpu_stages {
    const frit_gpu_stage *at[FRIT_ARRAYS]; /* Any may be NULL. */
    int array_count;                       /* Theirs, without the product's three. */
    bool drops_sums;                       /* Only the epilogue reads them. */
} frit_gpu_stages;

/* They do not depend on the stages. */
frit_gpu_product frit_launches_of_gpu_product(const frit_operation *operation, int largest_group);
/* For a dot or a convolution of f32 or f64, of f16 or bf16 with a result of that type or f32, or of i8 with a result
 * of i32. The kernels are numbered from `number`. */
frit_gpu_product frit_print_gpu_product(frit_text *text, int number, const frit_operation *operation,
                                        const frit_gpu_stages *stages, int largest_group, bool strict);

#endif
