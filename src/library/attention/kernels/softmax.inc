/* The kernels between the two products. See template.inc. */

INLINE float sum_lanes(vector x) {
    UNROLLED for (int step = 0; step < LANE_BITS; step++) x = interleave(x, x, 0) + interleave(x, x, 1);
    return x[0];
}

INLINE float largest_lane(vector x) {
    UNROLLED for (int step = 0; step < LANE_BITS; step++) x = larger(interleave(x, x, 0), interleave(x, x, 1));
    return x[0];
}

/* Minimax fits of 2^x on [0, 1] that are exact at 0. Their relative errors are under 0.9e-7, and for the rough one,
 * which is for weights that become bf16, under 0.9e-4. */
INLINE vector power_of_fraction(vector x, bool is_rough) {
    static const float fine[] = {0x1.e97502p-10F, 0x1.277852p-7F, 0x1.c91ce6p-5F, 0x1.ebdb56p-3F, 0x1.62e4bap-1F, 1};
    static const float rough[] = {0.0770671F, 0.2276450F, 0.6951168F, 1};
    const float *coefficients = is_rough ? rough : fine;
    vector sum = splat(coefficients[0]);
    size_t count = is_rough ? FRIT_COUNT(rough) : FRIT_COUNT(fine);
    UNROLLED for (size_t i = 1; i < count; i++) {
        sum = multiply_add(sum, x, splat(coefficients[i]));
    }
    return sum;
}

/* Of x <= 0. The rounding of x * log2(e) moves a weight w by about w * log(w) ulps of 1, which is under half of one. */
INLINE vector exponential_to(vector x, bool is_rough) {
    x *= (float)M_LOG2E;
#ifdef HAS_SCALING
    return scale_by_floor(power_of_fraction(fraction_of(x), is_rough), x);
#else
    /* Adding this leaves the floor in the low bits, with the exponent's bias. An exponent of 0 makes a scale of 0. */
    const float shifter = 0x1.8p23F + 127;
    x = larger(splat(-126.75F), x);
    vector shifted = x - 0.499999F + shifter;
    return power_of_fraction(x - (shifted - shifter), is_rough) * (vector)((words)shifted << 23);
#endif
}

INLINE vector exponential(vector x) {
    return exponential_to(x, false);
}

/* Taylor's series near 0, and otherwise (1 - e) / (1 + e) for e = exp(-2 |x|). */
INLINE vector hyperbolic_tangent(vector x) {
    static const float coefficients[] = {21844.0F / 6081075, -1382.0F / 155925, 62.0F / 2835,
                                         -17.0F / 315,       2.0F / 15,         -1.0F / 3};
    vector square = x * x, sum = splat(-0.00145583439F);
    UNROLLED for (size_t i = 0; i < FRIT_COUNT(coefficients); i++) {
        sum = multiply_add(sum, square, splat(coefficients[i]));
    }
    words sign = (words)x & 0x80000000;
    vector e = exponential((vector)((words)x | 0x80000000) * 2);
    return choose(square < 0.25F, multiply_add(sum * square, x, x), (vector)((words)((1 - e) / (1 + e)) | sign));
}

INLINE vector round_to(frit_dtype dtype, vector x) {
    char halves[VECTOR_BYTES];
    if (dtype != FRIT_F16)
        return dtype == FRIT_F32 ? x : (vector)(round_to_bf16(x) & 0xffff0000);
    store_f16(halves, x);
    return load_f16(halves);
}

/* `x` where the tile is NULL or is not 0, and otherwise 0. */
INLINE vector keep_where(const float *tile, int64_t at, vector x) {
    return tile ? choose(load(tile + at) != 0, x, (vector){0}) : x;
}

TARGET static void mark_ranges(frit_word_tile live, bool has_mask, const int32_t *first, const int32_t *end,
                               int32_t key) {
    EACH_LINE (live) {
        integers keys = (integers){0} + key + (int32_t)line;
        EACH_VECTOR (live) {
            vector mask = has_mask ? load(live.at + at) : splat(1);
            mask = choose(keys >= (integers)load(first + lane), mask, (vector){0});
            store(live.at + at, choose(keys < (integers)load(end + lane), mask, (vector){0}));
        }
    }
}

TARGET static void finish_scores(frit_word_tile scores, const frit_score_terms *terms) {
    frit_score_terms t = *terms;
    vector fill = splat(t.fill);
    EACH_LINE (scores) {
        EACH_VECTOR (scores) {
            vector s = load(scores.at + at);
            if (t.has_cap) {
                s = hyperbolic_tangent(s);
                if (t.slopes)
                    store(t.slopes + at, (1 - s) * (1 + s) * t.cap);
                s *= t.cap;
            }
            if (t.live && t.masking == FRIT_FILL_BEFORE_BIAS)
                s = choose(load(t.live + at) != 0, s, fill);
            if (t.bias)
                s = round_to(t.bias_dtype, s + load(t.bias + at));
            if (t.live && t.masking != FRIT_FILL_BEFORE_BIAS)
                s = choose(load(t.live + at) != 0, s,
                           t.masking == FRIT_FILL_ADDS ? round_to(t.bias_dtype, s + fill) : fill);
            store(scores.at + at, s);
        }
    }
}

/* What is subtracted from a row's scores. While they are all minus infinity, their weights must be 0 and not NaN. */
INLINE vector offset_for(vector maximum) {
    return choose(maximum == -INFINITY, (vector){0}, maximum);
}

/* A weight lies in [0, 1] or is NaN, and a NaN is in the row's sum too. So it needs no care in rounding. */
INLINE words round_weight(vector weight) {
    return (words)weight + 0x8000;
}

INLINE void weigh_vector(frit_word_tile scores, const float *kept, int64_t lane, frit_row_statistics *statistics,
                         float *factors, bool pairs) {
    float *at = scores.at + lane;
    int64_t stride = scores.stride, line = 0;
    vector before = load(statistics->maximum + lane), most[] = {before, before, before, before};
    for (; line + 4 <= scores.lines; line += 4) {
        UNROLLED for (int i = 0; i < 4; i++) most[i] = larger(most[i], load(at + (line + i) * stride));
    }
    for (; line < scores.lines; line++)
        most[0] = larger(most[0], load(at + line * stride));
    vector maximum = larger(larger(most[0], most[1]), larger(most[2], most[3]));
    vector offset = offset_for(maximum), factor = exponential(before - offset), sum = {0};
    for (line = 0; line + 1 < scores.lines; line += 2) {
        vector first = exponential_to(load(at + line * stride) - offset, pairs);
        vector second = exponential_to(load(at + (line + 1) * stride) - offset, pairs);
        sum += first + second;
        first = keep_where(kept, lane + line * stride, first);
        second = keep_where(kept, lane + (line + 1) * stride, second);
        store(at + (pairs ? line / 2 : line) * stride, pairs ? pair(round_weight(first), round_weight(second)) : first);
        if (!pairs)
            store(at + (line + 1) * stride, second);
    }
    if (line < scores.lines) {
        vector last = exponential_to(load(at + line * stride) - offset, pairs);
        sum += last;
        last = keep_where(kept, lane + line * stride, last);
        store(at + (pairs ? line / 2 : line) * stride, pairs ? pair(round_weight(last), (words){0}) : last);
    }
    store(statistics->maximum + lane, maximum);
    store(statistics->sum + lane, multiply_add(load(statistics->sum + lane), factor, sum));
    store(factors + lane, factor);
}

TARGET static void weigh_lanes(frit_word_tile scores, const float *kept, frit_row_statistics *statistics,
                               float *factors, bool pairs) {
    for (int64_t lane = 0; lane < scores.vectors * LANES; lane += LANES)
        if (kept)
            weigh_vector(scores, kept, lane, statistics, factors, pairs);
        else if (pairs)
            weigh_vector(scores, NULL, lane, statistics, factors, true);
        else
            weigh_vector(scores, NULL, lane, statistics, factors, false);
}

TARGET static void weigh_lines(frit_word_tile scores, const float *kept, frit_row_statistics *statistics,
                               float *factors) {
    EACH_LINE (scores) {
        vector before = splat(statistics->maximum[line]), maximum = before, sum = {0};
        EACH_VECTOR (scores) {
            maximum = larger(maximum, load(scores.at + at));
        }
        maximum = splat(largest_lane(maximum));
        vector offset = offset_for(maximum);
        EACH_VECTOR (scores) {
            vector weight = exponential(load(scores.at + at) - offset);
            sum += weight;
            store(scores.at + at, keep_where(kept, at, weight));
        }
        factors[line] = exponential(before - offset)[0];
        statistics->maximum[line] = maximum[0];
        statistics->sum[line] = statistics->sum[line] * factors[line] + sum_lanes(sum);
    }
}

INLINE void pull_back_vector(frit_word_tile scores, frit_score_gradients g, int64_t lane) {
    vector maximum = load(g.statistics->maximum + lane), share = 1 / load(g.statistics->sum + lane);
    vector delta = load(g.deltas + lane);
    EACH_LINE (scores) {
        int64_t at = line * scores.stride + lane;
        vector weight = exponential(load(scores.at + at) - maximum) * share;
        vector of_score = weight * (keep_where(g.kept, at, load(g.of_weights + at)) - delta);
        store(scores.at + at, keep_where(g.kept, at, weight));
        if (g.of_scores)
            store(g.of_scores + at, of_score);
        vector slope = g.slopes ? load(g.slopes + at) * g.scale : splat(g.scale);
        store(g.of_weights + at, keep_where(g.live, at, of_score * slope));
    }
}

TARGET static void pull_back(frit_word_tile scores, const frit_score_gradients *g) {
    for (int64_t lane = 0; lane < scores.vectors * LANES; lane += LANES)
        if (g->kept || g->live || g->slopes || g->of_scores)
            pull_back_vector(scores, *g, lane);
        else
            pull_back_vector(
                scores,
                (frit_score_gradients){g->statistics, g->deltas, .of_weights = g->of_weights, .scale = g->scale}, lane);
}
