/* Removes the passes over memory that JAX puts around factorizations and solves. All of it is exact.
 *
 *     tril(cholesky(a))                     ->   cholesky(a)
 *     triangular_solve(tril(a), b)          ->   triangular_solve(a, b)
 *     triangular_solve(transpose(a), b)     ->   triangular_solve(a, b), with the other triangle, transposed
 *     getrf(a).info >= 0                    ->   true
 *     transpose(transpose(x)), with reshapes between, of a solve's result x   ->   reshape(x)
 *
 * It also makes one call of a tiny system's LU and solves (tiny_solves.c). */
#include "ops/scalar.h"
#include "passes/linalg/linalg.h"

enum { MAX_VIEWS = 8, MIN_STORED_LENGTH = 32 };

static bool is_factorization(const frit_node *node) {
    return node->op == FRIT_OP_CHOLESKY || node->op == FRIT_OP_TRIANGULAR_SOLVE || frit_calls_lapack(node, "getrf_ffi");
}

bool frit_has_factorizations(const frit_function *function) {
    return frit_has_node(function, is_factorization);
}

static bool drop_mask_of_factor(const frit_match *m) {
    frit_triangle_mask mask = frit_triangle_mask_of(m->node);
    return mask.kept && mask.dropped <= 0 && frit_triangle_of(mask.kept) == mask.triangle && frit_replace(m, mask.kept);
}

/* The adjoint of a transpose is only a conjugate, which the op cannot say. */
static bool read_triangle_in_place(const frit_match *m) {
    frit_node solve = *m->node;
    frit_solve_attrs how = *solve.attrs.solve;
    const frit_node *a = solve.operands[0];
    for (;;) {
        frit_triangle_mask mask = frit_triangle_mask_of(a);
        if (mask.kept && mask.dropped <= how.unit_diagonal && mask.triangle == (how.lower ? FRIT_LOWER : FRIT_UPPER)) {
            a = mask.kept;
        } else if (frit_transposes_matrices(a) &&
                   (how.transpose_a != FRIT_ADJOINT || !frit_dtype_is(a->type.dtype, FRIT_KIND_COMPLEX))) {
            a = a->operands[0];
            how.lower = !how.lower;
            how.transpose_a = how.transpose_a == FRIT_NO_TRANSPOSE ? FRIT_TRANSPOSE : FRIT_NO_TRANSPOSE;
        } else {
            break;
        }
    }
    solve.attrs.solve = &how;
    return a != solve.operands[0] && frit_replace(m, frit_build_like(m->b, &solve, FRIT_NODES(a, solve.operands[1])));
}

/* A negative `info` is for a bad argument, which the library refuses when it loads the program. */
static bool trust_lu(const frit_match *m) {
    const frit_node *info = m->node->operands[0];
    const void *bound = frit_splat_of(m->node->operands[1]);
    return info->op == FRIT_OP_RESULT && info->attrs.position->index == 2 && info->type.dtype == FRIT_I32 &&
           frit_calls_lapack(info->operands[0], "getrf_ffi") &&
           m->node->attrs.compare->comparison_direction == FRIT_GE && bound &&
           frit_load_integer(FRIT_I32, bound) == 0 && frit_replace(m, frit_build_bits(m->b, m->node->type, 1));
}

static bool cancel_transposes(const frit_match *m) {
    frit_strided_axis own[FRIT_MAX_RANK], axes[FRIT_MAX_RANK];
    const frit_node *x = m->node;
    int rank = x->type.shape.count;
    for (int d = 0; d < rank; d++)
        own[d] = axes[d] = frit_axis_of(x, d);
    for (int i = 0; i < MAX_VIEWS && x->op != FRIT_OP_BROADCAST && frit_follow_axes(x, axes, rank); i++)
        x = x->operands[0];
    return (x->op == FRIT_OP_TRIANGULAR_SOLVE || frit_calls(frit_producer_of(x), "frit.solve")) &&
           memcmp(own, axes, (size_t)rank * sizeof *axes) == 0 &&
           frit_replace(m, frit_build_reshape(m->b, x, m->node->type.shape));
}

/* A gather would compute each element where it reads it, and so would turn every load of that formula into a gather. */
static bool store_permuted_vector(const frit_match *m) {
    const frit_node *x = m->node->operands[0], *formula = x, *indices = m->node->operands[1];
    while (formula->op == FRIT_OP_RESHAPE || formula->op == FRIT_OP_BROADCAST)
        formula = formula->operands[0];
    while (indices->op == FRIT_OP_RESHAPE || indices->op == FRIT_OP_BROADCAST || indices->op == FRIT_OP_SELECT)
        indices = indices->operands[indices->operand_count - 1];
    if (!frit_calls(frit_producer_of(indices), "frit.lu_permutation") ||
        !frit_has_trait(formula, FRIT_TRAIT_ELEMENTWISE) ||
        frit_type_elements(formula->type) != frit_type_elements(indices->type) || indices->type.shape.count != 1 ||
        indices->type.shape.at[0] < MIN_STORED_LENGTH)
        return false;
    frit_build_results(m->b, (frit_node){.op = FRIT_OP_OPTIMIZATION_BARRIER, FRIT_OPERANDS(x)}, &x);
    return frit_replace(m, frit_build_like(m->b, m->node, FRIT_NODES(x, m->node->operands[1])));
}

static const frit_rule rules[] = {
    {FRIT_OP_SELECT, "drop-mask-of-factor", drop_mask_of_factor},
    {FRIT_OP_COMPARE, "trust-lu", trust_lu},
    {FRIT_OP_TRIANGULAR_SOLVE, "fuse-tiny-solve", frit_fuse_tiny_solve},
    {FRIT_OP_TRIANGULAR_SOLVE, "read-triangle-in-place", read_triangle_in_place},
    {FRIT_OP_GATHER, "store-permuted-vector", store_permuted_vector},
    {FRIT_OP_TRANSPOSE, "cancel-transposes", cancel_transposes},
};

const frit_pass frit_factorizations_pass = FRIT_PASS("factorizations", rules);
