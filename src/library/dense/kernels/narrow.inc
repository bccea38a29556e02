/* What narrow kernels do differently. Part of template.inc. Their C file defines
 *
 *   NARROW_BYTES, EXCHANGED_KERNELS
 *   DOT_WORDS(a, b, sums)    adds the products of each lane's two words to its sum; all three are an `integers`
 *   FLIPS_A                  see below
 *
 * and the instruction set's header defines `integers`, and `widen(from)`, which loads one narrow element into each
 * lane.
 *
 * x86 multiplies only an unsigned byte by a signed one. So if A and B have the same signedness, the top bit of each
 * byte of one is flipped, which adds a constant to it: 128, or else -128. What that adds to a sum is what flipped zeros
 * would give:
 *
 *   sum of (a + 128) * b   -   sum of (0 + 128) * b   =   sum of a * b
 *
 * The inner form flips A as it goes. For the outer form B is flipped when it is packed, and the corrections are found
 * once for each row, so its micro-kernels do no more than any others.
 *
 * All of it wraps at 32 bits, so it is exact whenever the true sum fits. */

enum { CORRECTS_SUMS = FLIPS_A, MEMBERS = sizeof(real) / NARROW_BYTES };

typedef uint32_t words __attribute__((vector_size(sizeof(vector))));

INLINE vector broadcast_term(const char *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (vector)(word - (words){0});
}

INLINE vector add_products(vector a, vector b, vector sums) {
    integers first = (integers)((words)a ^ (FLIPS_A ? 0x80808080U : 0));
    return (vector)DOT_WORDS(first, (integers)b, (integers)sums);
}

/* B is flipped already. */
INLINE vector add_packed_products(vector a, vector b, vector sums) {
    return (vector)(FLIPS_A ? DOT_WORDS((integers)b, (integers)a, (integers)sums)
                            : DOT_WORDS((integers)a, (integers)b, (integers)sums));
}

INLINE vector add_signed(vector sign, vector value, vector sums) {
    return sign * value + sums;
}

INLINE real total_of(vector sums) {
    real lanes[LANES];
    memcpy(lanes, &sums, sizeof lanes);
    UNROLLED for (int round = 1; round <= __builtin_ctz(LANES); round++) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) lanes[i] += i < LANES >> round ? lanes[i + (LANES >> round)] : 0;
    }
    return lanes[0];
}

TARGET static void flip(char *panels, int64_t bytes) {
    for (char *at = panels; at < panels + bytes; at += VECTOR_BYTES)
        store(at, (vector)((words)load(at) ^ 0x80808080U));
}

TARGET static void find_corrections(const frit_k_runs *terms, const char *a, frit_offsets *rows, int count) {
    for (frit_offsets *row = rows; row < rows + count; row++) {
        vector sums = {0}, others = {0};
        for (const frit_k_run *run = terms->runs; run < terms->end; run++) {
            const char *from = a + row->in[FRIT_A] + run->a;
            int64_t left = run->count, together = terms->a_step == REAL_BYTES ? LANES : 1;
            for (; together > 1 && left >= 2 * LANES; left -= 2 * LANES, from += 2 * VECTOR_BYTES) {
                sums = add_products((vector){0}, load(from), sums);
                others = add_products((vector){0}, load(from + VECTOR_BYTES), others);
            }
            for (; left > 0; left -= together, from += together * terms->a_step)
                sums = add_products((vector){0}, load_masked(from, first_lanes((int)frit_min(left, together))), sums);
        }
        row->in[FRIT_B] = (int64_t)-total_of(sums + others);
    }
}

/* For a whole vector of adjacent lanes. */
INLINE vector load_words(const char *from, int64_t member_step) {
    words all = (words)widen(from);
    UNROLLED for (int m = 1; m < MEMBERS; m++) all |= (words)widen(from + m * member_step) << (8 * NARROW_BYTES * m);
    return (vector)all;
}

/* One vector of each term, from the lanes that start at this one. */
TARGET static void gather_words(const frit_packing *p, const char *source, int first, char *panels) {
    int count = (int)frit_min(LANES, p->lane_count - first);
    int64_t offsets[LANES] = {0};
    bool is_whole = count == LANES;
    for (int i = 0; i < count; i++) {
        offsets[i] =
            p->adjacent ? p->lanes->in[p->array] + (first + i) * NARROW_BYTES : p->lanes[first + i].in[p->array];
        is_whole &= offsets[i] == offsets[0] + i * NARROW_BYTES;
    }
    char *to = panels + first / p->width * p->panel_bytes + first % p->width * REAL_BYTES;
    for (const frit_k_run *run = p->terms.runs; run < p->terms.end; run++) {
        for (int64_t term = 0; term < run->count; term++, to += p->width * REAL_BYTES) {
            const char *from = source + run->a + term * p->terms.a_step;
            store(to, is_whole ? load_words(from + offsets[0], p->member_step) : (vector){0});
            for (int i = 0; !is_whole && i < count; i++)
                for (int m = 0; m < MEMBERS; m++)
                    memcpy(to + i * REAL_BYTES + m * NARROW_BYTES, from + offsets[i] + m * p->member_step,
                           NARROW_BYTES);
        }
    }
}

/* The first `vectors` of each term. It reads the source in its own order, as `pack_adjacent` does. */
TARGET static void pack_adjacent_words(const frit_packing *packing, const char *source, int vectors, char *to) {
    enum { VECTORS_PER_LINE = FRIT_ALIGNMENT / (LANES * NARROW_BYTES) };
    frit_packing p = *packing;
    int64_t width = p.width * REAL_BYTES;
    int64_t ahead = (1 + LINES_AHEAD / (1 + vectors * VECTOR_BYTES / FRIT_ALIGNMENT)) * p.terms.a_step;
    source += p.lanes[0].in[p.array];
    for (const frit_k_run *run = p.terms.runs; run < p.terms.end; run++) {
        for (int64_t term = 0; term < run->count; term++, to += width) {
            const char *from = source + run->a + term * p.terms.a_step;
            char *panel = to;
            int64_t within = 0;
            for (int v = 0; v < vectors; v++, from += LANES * NARROW_BYTES) {
                if (v % VECTORS_PER_LINE == 0) {
                    UNROLLED for (int m = 0; m < MEMBERS; m++) __builtin_prefetch(from + ahead + m * p.member_step);
                }
                store(panel + within, load_words(from, p.member_step));
                within += VECTOR_BYTES;
                if (within == width) {
                    within = 0;
                    panel += p.panel_bytes;
                }
            }
        }
    }
}

TARGET static void pack_words(const frit_packing *packing, const char *source, char *panels) {
    int whole = packing->adjacent ? packing->lane_count / LANES : 0;
    if (whole)
        pack_adjacent_words(packing, source, whole, panels);
    for (int first = whole * LANES; first < packing->lane_count; first += LANES)
        gather_words(packing, source, first, panels);
}
