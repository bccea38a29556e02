/* The kernels of matrix.h for one element type and one instruction set. A file that includes this has defined the
 * shape of a tile, TILE_VECTORS by TILE_COLUMNS, and these functions:
 *
 *     load_first, store_first   touch only so many lanes; the others load as 0
 *     multiply_add              a * b + c
 *     square_root
 *     larger                    x > y ? x : y
 *     pick_lanes                lane i takes lane numbers[i] mod LANES
 *     bits_of                   a bit for each lane of a mask
 *
 * There are two families. In the first, a vector holds neighbouring elements of one matrix. In the second, whose files
 * start with "lane", each lane has a matrix of its own. */
// clang-format off
#include "library/linalg/kernels/moves.inc"
#include "library/linalg/kernels/tiles.inc"
#include "library/linalg/kernels/lines.inc"
#include "library/linalg/kernels/vector_products.inc"
#include "library/linalg/kernels/triangles.inc"
#include "library/linalg/kernels/panels.inc"
#include "library/linalg/kernels/tridiagonal.inc"
#include "library/linalg/kernels/lane_numbers.inc"
#include "library/linalg/kernels/lane_solves.inc"
#include "library/linalg/kernels/lane_reflectors.inc"
#include "library/linalg/kernels/lane_rotations.inc"
#include "library/linalg/kernels/lane_eigh.inc"
#include "library/linalg/kernels/lane_svd.inc"
// clang-format on

static const frit_lane_kernels lane_kernels = {
    .lanes = LANES,
    .load = load_lanes,
    .store = store_lanes,
    .cholesky = cholesky_in_lanes,
    .solve_triangle = solve_triangle_in_lanes,
    .lu = lu_in_lanes,
    .solve = solve_in_lanes,
    .qr = qr_in_lanes,
    .form_q = form_q_in_lanes,
    .eigh = eigh_in_lanes,
    .svd = svd_in_lanes,
};

const frit_matrix_kernels KERNELS = {
    .cholesky = cholesky,
    .solve_triangle = solve_triangle,
    .solve_vector = solve_vector,
    .subtract_product = subtract_product,
    .lu_panel = lu_panel,
    .exchange_rows = exchange_rows,
    .solve_tridiagonal = solve_tridiagonal,
#if !IS_COMPLEX
    .multiply_rows = multiply_rows,
    .combine_rows = combine_rows,
    .multiply_both_sides = multiply_both_sides,
#endif
    .in_lanes = &lane_kernels,
};
