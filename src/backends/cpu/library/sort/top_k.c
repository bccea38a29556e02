/* The k largest of each row. A vector scan skips every block in which nothing beats the k-th best so far. The rest
 * become candidates, which are cut back to k whenever their room is full. Keys descend, so the best is the least. */
#include "backends/cpu/library/sort/rows.h"

enum {
    BLOCK = 64,         /* Elements that the scan tests with one branch. */
    LEAST_SHARE = 16,   /* If k is more than one part in this many of a row, sorting it all is faster. */
    NETWORK_SHARE = 64, /* The same, where a sorting network takes the rows. */
    LEAST_SPARE = 8,    /* Room for candidates beyond k. */
};

typedef struct selection {
    frit_rows rows;
    int64_t room;
    frit_batch batch;
} selection;

typedef struct selection_job {
    const selection *plan;
    const frit_call *call;
} selection_job;

typedef struct candidates {
    frit_row row;
    uint64_t *items;
    int64_t count, room;
    const char *threshold; /* The k-th best at the last cut. An equal one comes later, and so loses. */
} candidates;

static void cut_candidates(candidates *best) {
    const frit_rows *rows = best->row.rows;

    frit_sort_from_piece(&best->row, 0, best->items, best->items + best->room, best->count);
    best->count = rows->kept;
    int64_t last = frit_item_index(rows->index_bits, best->items[rows->kept - 1]);
    best->threshold = frit_row_element(&best->row, 0, last);
}

/* The key of an element, as far as comparing it with the threshold goes: signed, and larger for a better one. Floats
 * need no more than a fixed mask for that, since the threshold's sign says which half of them can tie with it. */
FRIT_ALWAYS_INLINE int64_t rough_key(const frit_key_code *code, uint64_t flip, const char *element, int width) {
    uint64_t bits = frit_load_key_bits(element, width) ^ flip;
    switch (width) {
    case 1: return -(int32_t)frit_load_key(code, element, 1);
    case 2: return (int16_t)bits;
    case 4: return (int32_t)bits;
    default: return (int64_t)bits;
    }
}

/* A bit for each element of a block that beats the threshold. Most blocks have none, which is found first. */
FRIT_ALWAYS_INLINE uint64_t test_block(const frit_key_code *code, const char *block, const char *threshold, int width) {
    uint64_t top = code->mask ^ code->mask >> 1, flip = code->flip & top; /* Set for unsigned integers. */
    if (code->sign)
        flip = frit_load_key_bits(threshold, width) & top ? top - 1 : 0;
    int64_t limit = rough_key(code, flip, threshold, width), wide_any = 0;
    int32_t any = 0;
    for (int64_t i = 0; i < BLOCK; i++) {
        if (width == 8)
            wide_any |= -(int64_t)(rough_key(code, flip, block + i * width, width) > limit);
        else
            any |= -(int32_t)((int32_t)rough_key(code, flip, block + i * width, width) > (int32_t)limit);
    }
    if (!any && !wide_any)
        return 0;
    uint8_t beats[BLOCK];
    for (int64_t i = 0; i < BLOCK; i++) {
        int64_t key = rough_key(code, flip, block + i * width, width);
        beats[i] = width == 8 ? key > limit : (int32_t)key > (int32_t)limit;
    }
    uint64_t hits = 0;
    for (int i = 0; i < BLOCK; i += 8) {
        uint64_t word;
        memcpy(&word, beats + i, sizeof word);
        hits |= (word * UINT64_C(0x0102040810204080)) >> 56 << i; /* Packs eight flags into a byte. */
    }
    return hits;
}

FRIT_ALWAYS_INLINE void offer(candidates *best, const frit_key_code *code, const char *elements, int64_t index,
                              int width) {
    if (frit_load_key(code, elements + index * width, width) >= frit_load_key(code, best->threshold, width))
        return;
    best->items[best->count++] = (uint64_t)index;
    if (best->count == best->room)
        cut_candidates(best);
}

FRIT_ALWAYS_INLINE void scan_of_width(candidates *best, int64_t next, int width) {
    const frit_key_code code = best->row.rows->pieces[0].code;
    const char *elements = frit_row_element(&best->row, 0, 0);
    int64_t length = best->row.rows->length;
    for (; next + BLOCK <= length; next += BLOCK) {
        uint64_t hits = test_block(&code, elements + next * width, best->threshold, width);
        for (; hits; hits &= hits - 1)
            offer(best, &code, elements, next + __builtin_ctzll(hits), width);
    }
    for (; next < length; next++)
        offer(best, &code, elements, next, width);
}

FRIT_VARIANTS(scan, void, (candidates * best, int64_t next),
              FRIT_WITH_WIDTH(best->row.rows->pieces[0].code.bytes, scan_of_width(best, next, width)));

static void select_in_rows(void *context, int64_t begin, int64_t end, void *scratch) {
    const selection_job *job = context;
    const frit_rows *rows = &job->plan->rows;
    for (int64_t i = begin; i < end; i++) {
        candidates best = {frit_row_at(rows, job->call, i), scratch, .room = job->plan->room};
        for (; best.count < best.room; best.count++)
            best.items[best.count] = (uint64_t)best.count;
        cut_candidates(&best);
        scan[rows->isa](&best, best.room);
        cut_candidates(&best);
        frit_write_results(&best.row, best.items, 0, rows->kept);
    }
}

static frit_status run_selection(const void *state, const frit_call *call) {
    const selection *plan = state;
    frit_run_batch(&plan->batch, call->threads, call->workspace, select_in_rows, &(selection_job){plan, call});
    return NULL;
}

frit_routine frit_prepare_top_k(frit_arena *arena, const frit_cpu_target *target, const frit_node *node) {
    frit_type type = node->operands[0]->type;
    if (frit_dtype_is(type.dtype, FRIT_KIND_COMPLEX))
        frit_fail_at(node, FRIT_INVALID_ARGUMENT, "expected real elements, and got %s", frit_type_name(arena, type));
    frit_sort_keys keys = {{{.dtype = type.dtype, .descending = true}}, 1};
    frit_rows rows = frit_rows_of(arena, target->isa, node, type.shape.count - 1, &keys);
    if ((frit_suits_network(&rows) && rows.length <= rows.kept * NETWORK_SHARE + BLOCK) ||
        rows.length < rows.kept * LEAST_SHARE + BLOCK)
        return frit_prepare_key_sort(arena, target->threads, &rows);
    selection *plan = FRIT_NEW(arena, selection);
    plan->rows = rows;
    plan->room = rows.kept + frit_max(rows.kept, LEAST_SPARE);
    plan->batch =
        frit_plan_batch(target->threads, rows.count, (double)rows.length, 2 * (size_t)plan->room * sizeof(uint64_t));
    return (frit_routine){run_selection, plan, frit_batch_bytes(&plan->batch)};
}
