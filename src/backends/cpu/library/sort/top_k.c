/* The k largest of each row. A vector scan skips every block in which nothing beats the k-th best so far. The rest
 * become candidates, which are cut back to k whenever their room is full. Keys descend, so the best is the least. */
#include "backends/cpu/library/sort/rows.h"

enum {
    BLOCK = 64,              /* Elements that the scan tests with one branch. */
    LEAST_SHARE = 16,        /* If k is more than one part in this many of a row, sorting it all is faster. */
    NETWORK_SHARE = 64,      /* The same, where a sorting network takes the rows. */
    SMALLEST_PART = 1 << 16, /* A scan of about ten microseconds. */
    LEAST_SPARE = 8,         /* Room for candidates beyond k. */
};

typedef struct selection {
    frit_rows rows;
    int64_t room;
    int64_t parts; /* Of a row, which threads share if there are too few rows. */
    frit_batch batch;
} selection;

typedef struct selection_job {
    const selection *plan;
    const frit_call *call;
    frit_row row; /* The one that is in parts. */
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

FRIT_ALWAYS_INLINE void scan_of_width(candidates *best, int64_t next, int64_t end, int width) {
    const frit_key_code code = best->row.rows->pieces[0].code;
    const char *elements = frit_row_element(&best->row, 0, 0);
    for (; next + BLOCK <= end; next += BLOCK) {
        uint64_t hits = test_block(&code, elements + next * width, best->threshold, width);
        for (; hits; hits &= hits - 1)
            offer(best, &code, elements, next + __builtin_ctzll(hits), width);
    }
    for (; next < end; next++)
        offer(best, &code, elements, next, width);
}

FRIT_VARIANTS(scan, void, (candidates * best, int64_t next, int64_t end),
              FRIT_WITH_WIDTH(best->row.rows->pieces[0].code.bytes, scan_of_width(best, next, end, width)));

/* Leaves the k best from `begin` up to `end` at the start of `items`, in order. */
static void select_in_range(const selection *plan, frit_row row, int64_t begin, int64_t end, uint64_t *items) {
    candidates best = {row, items, .room = plan->room};
    for (; best.count < best.room; best.count++)
        items[best.count] = (uint64_t)(begin + best.count);
    cut_candidates(&best);
    scan[plan->rows.isa](&best, begin + best.room, end);
    cut_candidates(&best);
}

static void select_in_rows(void *context, int64_t begin, int64_t end, void *scratch) {
    const selection_job *job = context;
    const frit_rows *rows = &job->plan->rows;
    for (int64_t i = begin; i < end; i++) {
        frit_row row = frit_row_at(rows, job->call, i);
        select_in_range(job->plan, row, 0, rows->length, scratch);
        frit_write_results(&row, scratch, 0, rows->kept);
    }
}

/* The parts' winners follow the slots in the workspace. */
static uint64_t *winners_of(const selection_job *job) {
    return (uint64_t *)((char *)job->call->workspace + frit_batch_bytes(&job->plan->batch));
}

static void select_in_parts(void *context, int64_t begin, int64_t end, void *scratch) {
    const selection_job *job = context;
    const selection *plan = job->plan;
    int64_t length = plan->rows.length, kept = plan->rows.kept, share = length / plan->parts;
    for (int64_t part = begin; part < end; part++) {
        select_in_range(plan, job->row, part * share, part + 1 == plan->parts ? length : (part + 1) * share, scratch);
        memcpy(winners_of(job) + part * kept, scratch, (size_t)kept * sizeof(uint64_t));
    }
}

static frit_status run_selection(const void *state, const frit_call *call) {
    const selection *plan = state;
    selection_job job = {.plan = plan, .call = call};
    if (plan->parts == 1) {
        frit_run_batch(&plan->batch, call->threads, call->workspace, select_in_rows, &job);
        return NULL;
    }
    uint64_t *winners = winners_of(&job);
    int64_t count = plan->parts * plan->rows.kept;
    for (int64_t i = 0; i < plan->rows.count; i++) {
        job.row = frit_row_at(&plan->rows, call, i);
        frit_run_batch(&plan->batch, call->threads, call->workspace, select_in_parts, &job);
        frit_sort_from_piece(&job.row, 0, winners, winners + count, count);
        frit_write_results(&job.row, winners, 0, plan->rows.kept);
    }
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
        return frit_prepare_key_sort(arena, target, &rows);
    selection *plan = FRIT_NEW(arena, selection);
    plan->rows = rows;
    plan->room = rows.kept + frit_max(rows.kept, LEAST_SPARE);
    int64_t worth = rows.length / (SMALLEST_PART + rows.kept * LEAST_SHARE);
    plan->parts = rows.count < target->threads ? frit_max(frit_min(target->threads, worth), 1) : 1;
    plan->batch = frit_plan_batch(target->threads, plan->parts > 1 ? plan->parts : rows.count,
                                  (double)rows.length / (double)plan->parts, 2 * (size_t)plan->room * sizeof(uint64_t));
    size_t winners_bytes = plan->parts > 1 ? 2 * (size_t)(plan->parts * rows.kept) * sizeof(uint64_t) : 0;
    return (frit_routine){run_selection, plan, frit_batch_bytes(&plan->batch) + winners_bytes};
}
