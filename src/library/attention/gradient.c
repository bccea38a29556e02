/* The gradient. It computes each tile of scores again, and has four more products for it:
 *
 *   of_weights[key, row]       = values[key, :] . cotangent[:, row]      which then becomes the product's gradient
 *   value gradient[key, :]    += weights[key, rows] . cotangent[rows, :]
 *   key gradient[key, :]      += of_weights[key, rows] . queries[rows, :]
 *   query gradient[:, row]    += keys[keys, :] . of_weights[keys, row]
 */
#include "library/attention/tiles.h"

#include <math.h>
#include <string.h>

enum { OF_KEYS, OF_VALUES };
static const frit_attention_role key_roles[] = {FRIT_ATTENTION_KEY_GRADIENT, FRIT_ATTENTION_VALUE_GRADIENT};

/* One task. It sums the gradients of the keys that it owns, and may write those of its rows. */
typedef struct puller {
    frit_head h;
    frit_key_range keys;
    bool writes_rows;
    frit_word_tile key_sums[2]; /* From the first of its keys on; at NULL if not wanted. */
} puller;

static void load_column(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, float *column,
                        float padding) {
    int64_t offsets[FRIT_WIDEST_PANEL];
    frit_strided_rows rows = frit_rows_of(h, panel, role, -1, offsets);
    for (int row = 0; row < h->plan->panel_rows; row++)
        column[row] = row < panel->rows ? *(const float *)(rows.at + offsets[row]) : padding;
}

static void pack_operand(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, int columns,
                         float *lanes, float *lines, bool pairs) {
    frit_word_tile tile = frit_load_lines(h, panel, role, lines);
    frit_pack_lanes(h, lanes, tile, columns, pairs);
    if (h->plan->of_weights.pairs)
        h->kernels->pair_lines(lines, tile);
}

static void pack(const frit_head *h, frit_row_panel *panel) {
    const frit_attention_plan *p = h->plan;
    pack_operand(h, panel, FRIT_ATTENTION_QUERIES, p->depth.size, panel->queries, panel->query_lines,
                 p->of_scores.pairs);
    pack_operand(h, panel, FRIT_ATTENTION_COTANGENT, p->width.size, panel->cotangent, panel->cotangent_lines,
                 p->of_weights.pairs);
    load_column(h, panel, FRIT_ATTENTION_DELTA, panel->deltas, 0);
    panel->is_packed = true;
}

static frit_word_tile key_sums_of(const puller *u, int which, frit_key_range range) {
    frit_word_tile sums = u->key_sums[which];
    sums.at += (range.start - u->keys.start) * sums.stride;
    sums.lines = frit_key_count(range);
    return sums;
}

static void add_to_key_sums(const puller *u, int which, const frit_row_panel *panel, frit_key_range range,
                            frit_word_tile weights) {
    const frit_attention_plan *p = u->h.plan;
    if (!u->key_sums[which].at)
        return;
    if (p->of_weights.pairs) {
        u->h.kernels->pair_columns(u->h.w->pairs, weights, panel->rows);
        weights.at = u->h.w->pairs;
    }
    p->of_weights.multiply(&(frit_tile_product){
        weights.at, which == OF_KEYS ? panel->query_lines : panel->cotangent_lines, weights.stride, 1,
        which == OF_KEYS ? p->depth.stride : p->width.stride, frit_words_for(p->of_weights, panel->rows),
        key_sums_of(u, which, range), .accumulates = true});
}

static void add_to_query_sums(frit_head *h, frit_row_panel *panel, frit_key_range range, frit_word_tile gradient) {
    const frit_attention_plan *p = h->plan;
    frit_word_tile keys = p->of_scores.pairs
                              ? frit_stage_keys(h, &h->key_pairs, h->w->key_pairs, FRIT_ATTENTION_KEYS, range,
                                                p->of_weights.pairs ? FRIT_PAIRS_LINES : FRIT_UNPAIRED)
                              : frit_stage_keys(h, &h->keys, h->w->keys, FRIT_ATTENTION_KEYS, range, FRIT_UNPAIRED);
    if (p->of_weights.pairs)
        h->kernels->pair_lines(gradient.at, gradient);
    frit_word_tile sums = {panel->sums, p->panel_rows, p->depth.size, panel->vectors};
    p->of_weights.multiply(&(frit_tile_product){keys.at, gradient.at, 1, keys.stride, gradient.stride,
                                                frit_words_for(p->of_weights, keys.lines), sums, panel->has_sums,
                                                .scale = 1, .ahead = &h->ahead});
    panel->has_sums = true;
}

/* With a stride of 0, it stores the same line in every row. */
static void store_bias_gradient(const frit_head *h, const frit_row_panel *panel, frit_key_range range,
                                const float *lines, int64_t stride) {
    int64_t offsets[FRIT_WIDEST_PANEL];
    frit_strided_rows rows = frit_rows_of(h, panel, FRIT_ATTENTION_BIAS_GRADIENT, FRIT_AXIS_KEY, offsets);
    rows.at += range.start * rows.column_stride;
    rows.columns = frit_key_count(range);
    h->kernels->store(&rows, lines, stride);
}

static void write_bias_gradient(const frit_head *h, const frit_row_panel *panel, const frit_sight *sight) {
    frit_word_tile tile = {h->w->of_scores, h->plan->panel_rows, frit_key_count(sight->visible), panel->vectors};
    if (sight->is_mixed && h->plan->op.masking == FRIT_FILL_REPLACES)
        h->kernels->finish_scores(tile, &(frit_score_terms){.live = h->w->live, .masking = FRIT_FILL_REPLACES});
    h->kernels->transpose(h->w->scratch, FRIT_KEY_BLOCK, tile);
    store_bias_gradient(h, panel, sight->visible, h->w->scratch, FRIT_KEY_BLOCK);
}

static void pull_back_tile(puller *u, frit_row_panel *panel, const frit_sight *sight) {
    frit_head *h = &u->h;
    const frit_attention_plan *p = h->plan;
    frit_key_range range = sight->visible;
    if (!panel->is_packed)
        pack(h, panel);
    frit_word_tile weights = frit_find_scores(h, panel, sight), gradient = weights;
    gradient.at = h->w->of_weights;
    frit_word_tile values = frit_stage_keys(h, &h->values, h->w->values, FRIT_ATTENTION_VALUES, range,
                                            p->of_weights.pairs ? FRIT_PAIRS_COLUMNS : FRIT_UNPAIRED);
    p->of_weights.multiply(&(frit_tile_product){values.at, panel->cotangent, values.stride, 1, p->panel_rows,
                                                frit_words_for(p->of_weights, p->width.size), gradient, .scale = 1,
                                                .ahead = &h->ahead});
    const float *live = sight->is_mixed && p->op.masking != FRIT_FILL_ADDS ? h->w->live : NULL;
    h->kernels->pull_back(weights, &(frit_score_gradients){&panel->statistics, panel->deltas, h->w->kept, live,
                                                           h->w->slopes, gradient.at, h->w->of_scores, h->job->scale});
    add_to_key_sums(u, OF_VALUES, panel, range, weights);
    add_to_key_sums(u, OF_KEYS, panel, range, gradient);
    if (u->writes_rows && h->w->of_scores)
        write_bias_gradient(h, panel, sight);
    if (u->writes_rows && h->arrays[FRIT_ATTENTION_QUERY_GRADIENT])
        add_to_query_sums(h, panel, range, gradient);
}

/* Keys whose score is the fill have one weight in each row, and no gradient but their values'. */
static void share_fill(puller *u, frit_row_panel *panel, frit_key_range range) {
    const frit_head *h = &u->h;
    float weights[FRIT_KEY_BLOCK > FRIT_WIDEST_PANEL ? FRIT_KEY_BLOCK : FRIT_WIDEST_PANEL];
    if (!u->key_sums[OF_VALUES].at)
        return;
    if (!panel->has_fill_share) {
        for (int row = 0; row < panel->rows; row++)
            weights[row] = expf(h->job->fill - panel->statistics.maximum[row]) / panel->statistics.sum[row];
        frit_word_tile lines = frit_load_lines(h, panel, FRIT_ATTENTION_COTANGENT, h->w->scratch);
        frit_word_tile share = {panel->fill_share, 0, 1, lines.vectors};
        h->kernels->multiply(
            &(frit_tile_product){weights, lines.at, 0, 1, lines.stride, panel->rows, share, .scale = 1});
        panel->has_fill_share = true;
    }
    for (int i = 0; i < frit_key_count(range); i++)
        weights[i] = 1;
    if (frit_key_count(range))
        h->kernels->add_to_lines(key_sums_of(u, OF_VALUES, range), weights, panel->fill_share);
}

static void pull_back_block(puller *u, frit_row_panel *panel, frit_key_range block) {
    frit_sight sight = frit_survey(&u->h, panel, block);
    if (frit_key_count(sight.visible) < frit_key_count(block) && !frit_underflows(panel, sight.ceiling)) {
        if (u->h.plan->hides_fill_only) {
            share_fill(u, panel, (frit_key_range){block.start, sight.visible.start});
            share_fill(u, panel, (frit_key_range){sight.visible.end, block.end});
        } else {
            sight = (frit_sight){block, .is_mixed = u->h.plan->has_masking};
        }
    }
    if (frit_key_count(sight.visible))
        pull_back_tile(u, panel, &sight);
}

/* Returns the keys that count for the panel. */
static frit_key_range begin_rows(puller *u, frit_row_panel *panel) {
    static const float zeros[FRIT_KEY_BLOCK];
    frit_head *h = &u->h;
    frit_key_range all = {0, h->plan->keys};
    panel->has_fill_share = false;
    load_column(h, panel, FRIT_ATTENTION_MAXIMUM, panel->statistics.maximum, INFINITY);
    load_column(h, panel, FRIT_ATTENTION_SUM, panel->statistics.sum, 1);
    if (u->writes_rows && h->w->of_scores)
        FRIT_EACH_BLOCK (block, all)
            store_bias_gradient(h, panel, block, zeros, 0);
    return frit_underflows(panel, frit_outer_ceiling(h, panel)) ? panel->any : all;
}

static void pull_back_chunk(puller *u, int64_t chunk) {
    frit_head *h = &u->h;
    frit_key_range keys, counted[FRIT_LONGEST_CHUNK];
    int count = frit_begin_chunk(h, chunk, &keys);
    for (int i = 0; i < count; i++) {
        counted[i] = begin_rows(u, &h->w->panels[i]);
        keys = frit_key_count(counted[i]) == h->plan->keys ? counted[i] : keys;
    }
    keys = frit_overlap(keys, u->keys);
    FRIT_EACH_BLOCK (block, keys) {
        frit_look_past(h, block, keys);
        for (int i = 0; i < count; i++)
            if (frit_key_count(frit_overlap(block, counted[i])) > 0)
                pull_back_block(u, &h->w->panels[i], frit_overlap(block, counted[i]));
    }
    for (int i = 0; u->writes_rows && h->arrays[FRIT_ATTENTION_QUERY_GRADIENT] && i < count; i++) {
        const frit_row_panel *panel = &h->w->panels[i];
        int64_t offsets[FRIT_WIDEST_PANEL];
        frit_word_tile sums = frit_unpack_lanes(h, panel, panel->sums, h->plan->depth);
        frit_strided_rows rows = frit_rows_of(h, panel, FRIT_ATTENTION_QUERY_GRADIENT, FRIT_AXIS_DEPTH, offsets);
        h->kernels->store(&rows, sums.at, sums.stride);
    }
}

static void begin_key_sums(puller *u, int which) {
    const frit_attention_plan *p = u->h.plan;
    frit_head_size size = which == OF_KEYS ? p->depth : p->width;
    frit_strided_rows rows = frit_key_rows_of(&u->h, key_roles[which], u->keys);
    frit_word_tile sums = {u->h.w->key_sums[which], size.stride, rows.rows, size.vectors};
    if (!p->sums_apart[which])
        sums = (frit_word_tile){(float *)rows.at, rows.row_stride / (int64_t)sizeof(float), rows.rows, size.vectors};
    for (int line = 0; line < sums.lines; line++)
        memset(sums.at + line * sums.stride, 0, (size_t)size.stride * sizeof(float));
    u->key_sums[which] = sums;
}

static void pull_back_keys(puller *u) {
    const frit_attention_plan *p = u->h.plan;
    for (int which = OF_KEYS; which <= OF_VALUES; which++)
        if (u->h.arrays[key_roles[which]])
            begin_key_sums(u, which);
    for (int64_t chunk = 0; chunk < p->chunks; chunk++)
        pull_back_chunk(u, chunk);
    for (int which = OF_KEYS; which <= OF_VALUES; which++) {
        if (!p->sums_apart[which])
            continue;
        frit_strided_rows rows = frit_key_rows_of(&u->h, key_roles[which], u->keys);
        u->h.kernels->store(&rows, u->key_sums[which].at, u->key_sums[which].stride);
    }
}

static bool has_either(const frit_attention *op, frit_attention_role first, frit_attention_role second) {
    return frit_attention_has(op, first) || frit_attention_has(op, second);
}

static int64_t count_key_tasks(const frit_attention_plan *p) {
    bool is_wanted = has_either(&p->op, FRIT_ATTENTION_KEY_GRADIENT, FRIT_ATTENTION_VALUE_GRADIENT);
    return is_wanted ? frit_ceil_div(p->keys, p->owned_keys) : 0;
}

static int64_t count_tasks_of_head(const frit_attention_plan *p) {
    bool is_wanted = has_either(&p->op, FRIT_ATTENTION_QUERY_GRADIENT, FRIT_ATTENTION_BIAS_GRADIENT);
    return count_key_tasks(p) + (is_wanted && count_key_tasks(p) != 1 ? p->chunks : 0);
}

static void run_task(void *context, int64_t task, int worker) {
    const frit_attention_job *job = context;
    const frit_attention_plan *p = job->plan;
    int64_t tasks = count_tasks_of_head(p), key_tasks = count_key_tasks(p);
    FRIT_ASSERT(tasks > 0);
    int64_t number = task % tasks;
    puller u = {.keys = {0, p->keys}, .writes_rows = key_tasks == 1 || number >= key_tasks};
    frit_begin_head(&u.h, job, worker, task / tasks);
    if (number >= key_tasks) {
        pull_back_chunk(&u, number - key_tasks);
        return;
    }
    u.keys = (frit_key_range){number * p->owned_keys, frit_min((number + 1) * p->owned_keys, p->keys)};
    pull_back_keys(&u);
}

void frit_pull_back_attention(const frit_attention_job *job, frit_threads *threads) {
    frit_parallel_for(threads, job->plan->heads.size * count_tasks_of_head(job->plan), run_task, (void *)job);
}
