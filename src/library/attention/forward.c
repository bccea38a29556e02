/* The forward op. */
#include "library/attention/tiles.h"

#include <math.h>
#include <string.h>

enum { FOLLOWED_STRIDE = 1024 }; /* The processor prefetches keys that are at most so many bytes apart. */

static void begin_sums(const frit_head *h, frit_row_panel *panel) {
    const frit_attention_plan *p = h->plan;
    for (int row = 0; row < p->panel_rows; row++) {
        panel->statistics.maximum[row] = -INFINITY;
        panel->statistics.sum[row] = 0;
    }
    panel->ceiling = -INFINITY;
    if (!p->has_few_rows) {
        frit_word_tile lines = frit_load_lines(h, panel, FRIT_ATTENTION_QUERIES, h->w->scratch);
        frit_pack_lanes(h, panel->queries, lines, p->depth.size, p->of_scores.pairs);
        return;
    }
    frit_load_lines(h, panel, FRIT_ATTENTION_QUERIES, panel->queries);
    memset(panel->sums, 0, (size_t)(panel->rows * p->width.stride) * sizeof(float));
}

/* With few rows. */
static frit_word_tile sums_of(const frit_head *h, const frit_row_panel *panel) {
    return (frit_word_tile){panel->sums, h->plan->width.stride, panel->rows, h->plan->width.vectors};
}

static void attend_to(frit_head *h, frit_row_panel *panel, const frit_sight *sight) {
    const frit_attention_plan *p = h->plan;
    if (!frit_key_count(sight->visible))
        return;
    float factors[FRIT_WIDEST_PANEL];
    frit_word_tile weights = frit_find_scores(h, panel, sight);
    if (p->has_few_rows)
        h->kernels->weigh_lines(weights, h->w->kept, &panel->statistics, factors);
    else
        h->kernels->weigh_lanes(weights, h->w->kept, &panel->statistics, factors, p->of_weights.pairs);
    frit_word_tile values = frit_stage_keys(h, &h->values, h->w->values, FRIT_ATTENTION_VALUES, sight->visible,
                                            p->of_weights.pairs ? FRIT_PAIRS_LINES : FRIT_UNPAIRED);
    if (p->has_few_rows) {
        h->kernels->scale_lines(sums_of(h, panel), factors);
        h->kernels->multiply(&(frit_tile_product){weights.at, values.at, weights.stride, 1, values.stride, values.lines,
                                                  sums_of(h, panel), .accumulates = true, .ahead = &h->ahead});
        return;
    }
    frit_word_tile sums = {panel->sums, p->panel_rows, p->width.size, panel->vectors};
    p->of_weights.multiply(&(frit_tile_product){values.at, weights.at, 1, values.stride, weights.stride,
                                                frit_words_for(p->of_weights, values.lines), sums, panel->has_sums,
                                                factors, 1, &h->ahead});
    panel->has_sums = true;
}

static void attend_to_visible(frit_head *h, frit_row_panel *panel, frit_key_range block) {
    frit_key_range own = frit_overlap(block, panel->any);
    if (own.start >= own.end)
        return;
    frit_sight sight = frit_survey(h, panel, own);
    panel->ceiling = sight.ceiling > panel->ceiling ? sight.ceiling : panel->ceiling;
    attend_to(h, panel, &sight);
}

/* The hidden keys of one score have one weight, so their values are only summed. */
typedef struct fill_keys {
    int64_t count;
    float values[FRIT_LARGEST_HEAD];
} fill_keys;

static void sum_values(frit_head *h, fill_keys *hidden, frit_key_range range) {
    static const float one = 1;
    frit_word_tile values =
        frit_stage_keys(h, &(frit_staged){0}, h->w->values, FRIT_ATTENTION_VALUES, range, FRIT_UNPAIRED);
    h->values.range = (frit_key_range){0};
    frit_word_tile sums = {hidden->values, 0, 1, values.vectors};
    h->kernels->multiply(
        &(frit_tile_product){&one, values.at, 0, 0, values.stride, values.lines, sums, hidden->count > 0, .scale = 1});
    hidden->count += values.lines;
}

static void attend_to_hidden(frit_head *h, frit_row_panel *panel, fill_keys *hidden) {
    FRIT_EACH_BLOCK (block, ((frit_key_range){0, h->plan->keys})) {
        frit_key_range visible = frit_survey(h, panel, block).visible;
        frit_key_range sides[] = {{block.start, visible.start}, {visible.end, block.end}};
        for (const frit_key_range *side = sides; side < sides + 2; side++)
            if (h->plan->hides_fill_only && frit_key_count(*side))
                sum_values(h, hidden, *side);
            else
                attend_to(h, panel, &(frit_sight){*side, .is_mixed = h->plan->has_masking});
    }
}

/* Takes in the statistics of more keys. Writes the factors for the row's own sums and for theirs. */
static void merge_statistics(frit_row_statistics *s, int row, float maximum, float sum, float *own, float *theirs) {
    float larger = maximum > s->maximum[row] ? maximum : s->maximum[row], offset = larger == -INFINITY ? 0 : larger;
    *own = expf(s->maximum[row] - offset);
    *theirs = expf(maximum - offset);
    s->maximum[row] = larger;
    s->sum[row] = s->sum[row] * *own + sum * *theirs;
}

static bool keeps_no_weight(const frit_head *h, const frit_row_panel *panel, int row) {
    int64_t stride = h->plan->op.arrays[FRIT_ATTENTION_KEPT].strides[FRIT_AXIS_KEY];
    for (int64_t key = 0; key < h->plan->keys; key++)
        if (h->arrays[FRIT_ATTENTION_KEPT][panel->kept_rows[row] + key * stride])
            return false;
    return true;
}

static void store_column(const frit_head *h, const frit_row_panel *panel, frit_attention_role role,
                         const float *column) {
    int64_t offsets[FRIT_WIDEST_PANEL];
    if (!h->arrays[role])
        return;
    frit_strided_rows rows = frit_rows_of(h, panel, role, -1, offsets);
    for (int row = 0; row < panel->rows; row++)
        *(float *)(rows.at + offsets[row]) = column[row];
}

static void finish(frit_head *h, frit_row_panel *panel) {
    const frit_attention_plan *p = h->plan;
    frit_row_statistics *statistics = &panel->statistics;
    float ceiling = fmaxf(frit_outer_ceiling(h, panel), panel->ceiling);
    fill_keys hidden;
    hidden.count = 0;
    if (ceiling > -INFINITY && !frit_underflows(panel, ceiling))
        attend_to_hidden(h, panel, &hidden);

    frit_word_tile sums = p->has_few_rows ? sums_of(h, panel) : frit_unpack_lanes(h, panel, panel->sums, p->width);
    float factors[FRIT_WIDEST_PANEL], shares[FRIT_WIDEST_PANEL];
    if (hidden.count) {
        for (int row = 0; row < panel->rows; row++)
            merge_statistics(statistics, row, h->job->fill, (float)hidden.count, &factors[row], &shares[row]);
        h->kernels->scale_lines(sums, factors);
        h->kernels->add_to_lines(sums, shares, hidden.values);
    }
    for (int row = 0; row < panel->rows; row++) {
        /* With no score above minus infinity, each weight is NaN; but one that is not kept is 0 even so. */
        statistics->sum[row] = statistics->sum[row] > 0 ? statistics->sum[row] : NAN;
        bool is_void = h->w->kept && isnan(statistics->sum[row]) && keeps_no_weight(h, panel, row);
        if (is_void)
            memset(sums.at + row * sums.stride, 0, (size_t)sums.stride * sizeof(float));
        factors[row] = is_void ? 0 : 1 / statistics->sum[row];
    }
    h->kernels->scale_lines(sums, factors);
    int64_t offsets[FRIT_WIDEST_PANEL];
    frit_strided_rows output = frit_rows_of(h, panel, FRIT_ATTENTION_OUTPUT, FRIT_AXIS_WIDTH, offsets);
    h->kernels->store(&output, sums.at, sums.stride);
    store_column(h, panel, FRIT_ATTENTION_MAXIMUM, statistics->maximum);
    store_column(h, panel, FRIT_ATTENTION_SUM, statistics->sum);
}

/* Under a causal mask the last rows cost most, so they go first. */
static void attend_chunk(void *context, int64_t task, int worker) {
    const frit_attention_job *job = context;
    frit_head h;
    frit_begin_head(&h, job, worker, task / job->plan->chunks);
    frit_key_range keys;
    int count = frit_begin_chunk(&h, job->plan->chunks - 1 - task % job->plan->chunks, &keys);
    for (int i = 0; i < count; i++)
        begin_sums(&h, &h.w->panels[i]);
    FRIT_EACH_BLOCK (block, keys) {
        frit_look_past(&h, block, keys);
        for (int i = 0; i < count; i++)
            attend_to_visible(&h, &h.w->panels[i], block);
    }
    for (int i = 0; i < count; i++)
        finish(&h, &h.w->panels[i]);
}

/* With few rows, a task takes a group of heads through one part of their keys. */
typedef struct parted_job {
    const frit_attention_job *job;
    int parts, group_heads;
} parted_job;

static frit_key_range part_of(frit_key_range keys, int64_t part, int parts) {
    int64_t first = keys.start / FRIT_KEY_BLOCK, blocks = frit_ceil_div(keys.end, FRIT_KEY_BLOCK) - first;
    return (frit_key_range){(first + blocks * part / parts) * FRIT_KEY_BLOCK,
                            (first + blocks * (part + 1) / parts) * FRIT_KEY_BLOCK};
}

static void attend_group(void *context, int64_t task, int worker) {
    const parted_job *parted = context;
    int count = parted->group_heads;
    int64_t all_heads = parted->job->plan->heads.size, first = task * count % all_heads;
    frit_head heads[FRIT_LARGEST_GROUP];
    frit_row_panel *panels[FRIT_LARGEST_GROUP];
    frit_key_range own[FRIT_LARGEST_GROUP], keys = {0};
    for (int i = 0; i < count; i++) {
        frit_begin_head(&heads[i], parted->job, worker, first + i);
        panels[i] = parted->parts > 1 ? frit_new_part_panel(parted->job, task * count + i) : &heads[0].w->panels[i];
        frit_begin_panel(&heads[i], panels[i], 0);
        begin_sums(&heads[i], panels[i]);
        own[i] = part_of(panels[i]->any, task * count / all_heads, parted->parts);
        keys = frit_hull(keys, own[i]);
    }
    FRIT_EACH_BLOCK (block, keys)
        for (int i = 0; i < count; i++) {
            if (parted->job->plan->op.arrays[FRIT_ATTENTION_KEYS].strides[FRIT_AXIS_KEY] > FOLLOWED_STRIDE)
                frit_look_past(&heads[i], block, frit_overlap(own[i], panels[i]->any));
            attend_to_visible(&heads[i], panels[i], frit_overlap(block, own[i]));
        }
    for (int i = 0; parted->parts == 1 && i < count; i++)
        finish(&heads[i], panels[i]);
}

static void merge_parts(const parted_job *parted, int64_t head) {
    frit_head h;
    frit_begin_head(&h, parted->job, 0, head);
    frit_row_panel *panel = frit_part_panel(parted->job, head);
    for (int part = 1; part < parted->parts; part++) {
        const frit_row_panel *other = frit_part_panel(parted->job, part * h.plan->heads.size + head);
        panel->ceiling = fmaxf(panel->ceiling, other->ceiling);
        for (int row = 0; row < panel->rows; row++) {
            float own, theirs;
            merge_statistics(&panel->statistics, row, other->statistics.maximum[row], other->statistics.sum[row], &own,
                             &theirs);
            frit_word_tile line = {panel->sums + row * h.plan->width.stride, 0, 1, h.plan->width.vectors};
            h.kernels->scale_lines(line, &own);
            h.kernels->add_to_lines(line, &theirs, other->sums + row * h.plan->width.stride);
        }
    }
    finish(&h, panel);
}

/* With few rows, the work depends on bounds that are known only now. Returns the most keys of a sample of heads. */
static int64_t count_live_keys(const frit_attention_job *job) {
    const frit_attention_plan *p = job->plan;
    int64_t most = 0;
    for (int64_t head = 0; head < frit_min(p->heads.size, FRIT_FEW_ROWS); head++) {
        frit_head h;
        frit_begin_head(&h, job, 0, head * frit_max(p->heads.size / FRIT_FEW_ROWS, 1));
        frit_begin_panel(&h, h.w->panels, 0);
        most = frit_max(most, frit_key_count(h.w->panels->any));
        if (!(p->roles_by_head & (1U << FRIT_ATTENTION_FIRST | 1U << FRIT_ATTENTION_END | 1U << FRIT_ATTENTION_MASK)))
            break;
    }
    return most;
}

void frit_attend(const frit_attention_job *job, frit_threads *threads) {
    const frit_attention_plan *p = job->plan;
    if (!p->has_few_rows) {
        frit_parallel_for(threads, p->heads.size * p->chunks, attend_chunk, (void *)job);
        return;
    }
    int64_t keys = count_live_keys(job);
    threads = (double)keys < p->least_keys ? NULL : threads;
    parted_job parted = {job, (int)frit_max(frit_min(p->key_parts, keys / FRIT_LEAST_PART_KEYS), 1), p->group_heads};
    /* An even number of parts suits more machines. */
    parted.parts -= parted.parts > 1 ? parted.parts % 2 : 0;
    /* Groups shrink until each thread has a task. */
    int64_t most_heads = frit_max(p->heads.size * parted.parts / frit_threads_count(threads), 1);
    while (parted.group_heads > most_heads || p->group_heads % parted.group_heads)
        parted.group_heads--;
    frit_parallel_for(threads, p->heads.size / parted.group_heads * parted.parts, attend_group, &parted);
    for (int64_t head = 0; parted.parts > 1 && head < p->heads.size; head++)
        merge_parts(&parted, head);
}
