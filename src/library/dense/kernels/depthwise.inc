/* The kernels of depthwise.c. Part of template.inc. */

/* Each of a row's elements is loaded once, and goes to every position whose window has it. */
INLINE void add_row(const frit_depthwise_tile *tile, const char *input, const char *filter, vector *sums,
                    uint32_t present, int taps, int stride) {
    vector weights[FRIT_MOST_DEPTHWISE_TAPS];
    UNROLLED for (int t = 0; t < taps; t++) weights[t] = load(filter + t * tile->tap_step);
    UNROLLED for (int at = 0; at < (FRIT_DEPTHWISE_POSITIONS - 1) * stride + taps; at++) {
        if (__builtin_expect(present >> at & 1, 1)) {
            vector element = load(input);
            UNROLLED for (int t = 0; t < taps; t++) {
                int position = (at - t) / stride;
                if (at >= t && (at - t) % stride == 0 && position < FRIT_DEPTHWISE_POSITIONS)
                    sums[position] = multiply_add(element, weights[t], sums[position]);
            }
        }
        input += tile->input_step;
    }
}

INLINE void depthwise_kernel(const frit_depthwise_tile *tile, const char *input, const char *filter, char *output,
                             int taps, int stride) {
    for (int64_t at = 0; at < tile->feature_bytes; at += VECTOR_BYTES) {
        vector sums[FRIT_DEPTHWISE_POSITIONS];
        UNROLLED for (int p = 0; p < FRIT_DEPTHWISE_POSITIONS; p++) sums[p] = (vector){0};
        for (int64_t row = 0; row < tile->rows; row++) {
            uint32_t present = tile->present;
            KEEP_AS_INDEX(present);
            add_row(tile, input + at + row * tile->input_row_step, filter + at + row * tile->tap_row_step, sums,
                    present, taps, stride);
        }
        UNROLLED for (int p = 0; p < FRIT_DEPTHWISE_POSITIONS; p++) {
            if (p < tile->positions)
                store(output + at + p * tile->output_step, sums[p]);
        }
    }
}

#define DEFINE_DEPTHWISE_KERNEL(taps, stride)                                                             \
    TARGET static void depthwise_##taps##_by_##stride(const frit_depthwise_tile *tile, const char *input, \
                                                      const char *filter, char *output) {                 \
        frit_depthwise_tile own = *tile;                                                                  \
        depthwise_kernel(&own, input, filter, output, taps, stride);                                      \
    }
EACH_DEPTHWISE_KERNEL(DEFINE_DEPTHWISE_KERNEL)
#define LIST_DEPTHWISE_KERNEL(taps, stride) [taps][stride] = depthwise_##taps##_by_##stride,
