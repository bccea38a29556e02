/* Multiplies sparse rows of the type SCALAR, and defines NAME as the function for each instruction set. Unless
 * IS_VECTORIZED, one plain function serves them all. */
#define OWN(suffix) FRIT_PASTE(NAME, suffix)

FRIT_ALWAYS_INLINE SCALAR OWN(_term)(const sparse_row *row, int64_t i) {
    uint64_t k = (uint64_t)index_at(row->indices, row->wide_indices, i);
    return __builtin_expect(k < row->depth, 1) ? ((const SCALAR *)row->entries)[i] * ((const SCALAR *)row->dense)[k]
                                               : 0;
}

FRIT_ALWAYS_INLINE SCALAR OWN(_dot)(sparse_row row) {
    SCALAR sums[CHAINS] = {0};
    int64_t i = row.begin;
    for (; i + CHAINS <= row.end; i += CHAINS)
#pragma GCC unroll 4
        for (int j = 0; j < CHAINS; j++)
            sums[j] += OWN(_term)(&row, i + j);
    for (; i < row.end; i++)
        sums[0] += OWN(_term)(&row, i);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Makes as many blocks of this width as fit from column `first` on. Returns the column after them. */
FRIT_ALWAYS_INLINE int64_t OWN(_blocks)(const sparse_row *row, SCALAR *result, int64_t first, int width) {
    for (; first + width <= row->columns; first += width) {
        SCALAR sums[WIDEST_BLOCK];
#pragma GCC unroll 32
        for (int j = 0; j < width; j++)
            sums[j] = 0;
        for (int64_t i = row->begin; i < row->end; i++) {
            uint64_t k = (uint64_t)index_at(row->indices, row->wide_indices, i);
            if (k >= row->depth)
                continue;
            const SCALAR entry = ((const SCALAR *)row->entries)[i],
                         *terms = (const SCALAR *)row->dense + (int64_t)k * row->columns + first;
#pragma GCC unroll 32
            for (int j = 0; j < width; j++)
                sums[j] += entry * terms[j];
        }
#pragma GCC unroll 32
        for (int j = 0; j < width; j++)
            result[first + j] = sums[j];
    }
    return first;
}

static void OWN(_by_vector)(const sparse_job *job, int64_t begin, int64_t end) {
    SCALAR *result = job->call->results[0];
    if (job->product->wide_indices)
        for (int64_t r = begin; r < end; r++)
            result[r] = OWN(_dot)(row_of(job, r, true));
    else
        for (int64_t r = begin; r < end; r++)
            result[r] = OWN(_dot)(row_of(job, r, false));
}

FRIT_ALWAYS_INLINE void OWN(_rows)(const sparse_job *job, int64_t begin, int64_t end) {
    if (job->product->columns == 1) {
        OWN(_by_vector)(job, begin, end);
        return;
    }
    for (int64_t r = begin; r < end; r++) {
        sparse_row row = row_of(job, r, job->product->wide_indices);
        SCALAR *result = (SCALAR *)job->call->results[0] + r * row.columns;
        int64_t first = 0;
#ifdef IS_VECTORIZED
        first = OWN(_blocks)(&row, result, first, WIDEST_BLOCK);
        first = OWN(_blocks)(&row, result, first, WIDEST_BLOCK / 2);
        first = OWN(_blocks)(&row, result, first, WIDEST_BLOCK / 4);
#endif
        first = OWN(_blocks)(&row, result, first, 4);
        first = OWN(_blocks)(&row, result, first, 2);
        OWN(_blocks)(&row, result, first, 1);
    }
}

#ifdef IS_VECTORIZED
FRIT_FUNCTION_VARIANTS(NAME, void, (void *job, int64_t begin, int64_t end, void *scratch), (void)scratch;
                       OWN(_rows)(job, begin, end))
static const frit_batch_body NAME[FRIT_ISA_COUNT] = FRIT_BY_ISA(OWN(_portable), OWN(_avx2), OWN(_avx512));
#else
FRIT_VARIANT(NAME, _portable, void, (void *job, int64_t begin, int64_t end, void *scratch), (void)scratch;
             OWN(_rows)(job, begin, end))
static const frit_batch_body NAME[FRIT_ISA_COUNT] = FRIT_BY_ISA(OWN(_portable), OWN(_portable), OWN(_portable));
#endif

#undef OWN
#undef NAME
#undef SCALAR
#undef IS_VECTORIZED
