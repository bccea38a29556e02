/* The kernels of kernels.h, for the ISA of the including file. That includes vectors.inc, names the table KERNELS, and
 * defines these:
 *
 *   VECTORS                    of a register tile, and so of a panel
 *   multiply_add(a, b, c)      a * b + c
 *   larger(a, b)               NaN if b is; either one if a is NaN
 *   interleave(a, b, half)     a[0], b[0], a[1], b[1] and so on, from the low or the high half of each
 *   load_bytes, load_shorts, store_shorts, load_f16, store_f16      a vector of narrower elements
 *   load_part, store_part           fewer bytes than a vector has, if it defines HAS_MASKS
 *   fraction_of, scale_by_floor     x - floor(x) and value * 2^floor(x), if it defines HAS_SCALING */

#define add_product multiply_add
#define MULTIPLY static void multiply
#include "library/attention/kernels/multiply.inc"

#define EACH_LINE(tile) for (int64_t line = 0; line < (tile).lines; line++)
/* `at` is the offset of each vector of a line. */
#define EACH_VECTOR(tile) \
    for (int64_t lane = 0, at = line * (tile).stride; lane < (tile).vectors * LANES; lane += LANES, at += LANES)

#include "library/attention/kernels/moves.inc"
#include "library/attention/kernels/softmax.inc"

/* Lane i gets the sum of vector i's lanes. */
INLINE vector sum_each(vector *sums) {
    UNROLLED for (int step = 1; step <= LANE_BITS; step++) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            int other = i + (LANES >> step);
            if (i < LANES >> step)
                sums[i] = interleave(sums[i], sums[other], 0) + interleave(sums[i], sums[other], 1);
        }
    }
    return sums[0];
}

TARGET static void multiply_rows(frit_word_tile c, const float *queries, frit_word_tile keys, float scale,
                                 frit_prefetches *ahead) {
    int64_t depth = keys.vectors * LANES, lines_ahead = 0;
    for (const frit_strided_rows *rows = ahead->at; rows < ahead->at + ahead->count; rows++)
        lines_ahead += rows->rows * rows->columns * rows->column_stride / CACHE_LINE;
    lines_ahead = lines_ahead / (c.vectors * c.lines + 1) + 1;
    for (int64_t start = 0; start < keys.lines; start += LANES) {
        int64_t key = frit_max(frit_min(start, keys.lines - LANES), 0);
        EACH_LINE (c) {
            prefetch(ahead, lines_ahead);
            vector sums[LANES];
            UNROLLED for (int i = 0; i < LANES; i++) sums[i] = (vector){0};
            for (int64_t d = 0; d < depth; d += LANES) {
                vector query = load(queries + line * depth + d);
                const float *from = keys.at + key * keys.stride + d;
                UNROLLED for (int i = 0; i < LANES; i++) {
                    sums[i] = multiply_add(query, load(from + i * keys.stride), sums[i]);
                }
            }
            store(c.at + line * c.stride + key, sum_each(sums) * scale);
        }
    }
}

TARGET static void add_to_lines(frit_word_tile tile, const float *factors, const float *terms) {
    EACH_LINE (tile) {
        vector factor = splat(factors[line]);
        EACH_VECTOR (tile) {
            store(tile.at + at, multiply_add(factor, load(terms + lane), load(tile.at + at)));
        }
    }
}

TARGET static void scale_lines(frit_word_tile tile, const float *factors) {
    EACH_LINE (tile) {
        vector factor = splat(factors[line]);
        EACH_VECTOR (tile) {
            store(tile.at + at, load(tile.at + at) * factor);
        }
    }
}

TARGET static float largest(frit_word_tile tile) {
    vector most = splat(-INFINITY);
    EACH_LINE (tile) {
        vector of_line = splat(-INFINITY);
        EACH_VECTOR (tile) {
            vector x = load(tile.at + at);
            of_line = larger(of_line, choose(x < INFINITY, x, splat(INFINITY)));
        }
        most = larger(most, of_line);
    }
    return largest_lane(most);
}

TARGET static float largest_square_norm(frit_word_tile tile) {
    float most = 0;
    EACH_LINE (tile) {
        vector squares = {0};
        EACH_VECTOR (tile) {
            squares = multiply_add(load(tile.at + at), load(tile.at + at), squares);
        }
        float norm = sum_lanes(squares);
        most = norm <= most ? most : isnan(norm) ? INFINITY : norm;
    }
    return most;
}

const frit_attention_kernels KERNELS = {
    .lanes = LANES,
    .panel_rows = VECTORS * LANES,
    .multiply = multiply,
    .multiply_rows = multiply_rows,
    .load = load_rows,
    .store = store_rows,
    .transpose = transpose,
    .pair_lines = pair_lines,
    .pair_columns = pair_columns,
    .add_to_lines = add_to_lines,
    .scale_lines = scale_lines,
    .largest = largest,
    .largest_square_norm = largest_square_norm,
    .mark_ranges = mark_ranges,
    .finish_scores = finish_scores,
    .weigh_lanes = weigh_lanes,
    .weigh_lines = weigh_lines,
    .pull_back = pull_back,
};
