/* Which keys of a block a panel sees, and their scores. */
#include "library/attention/tiles.h"

#include <math.h>
#include <string.h>

/* The exponential of anything less is 0 in f32. */
static const float underflow = -104;
/* A block whose bias is all below this is probably masked by it. It is only a guess, which the ceiling then checks. */
static const float low_bias = -1000;
/* To add this much masks a key for good, as minus infinity does. Bounding its product would mean reading it. */
static const float bottomless = -1e30F;

static frit_strided_rows score_rows(const frit_head *h, const frit_row_panel *panel, frit_attention_role role,
                                    const int64_t *offsets, frit_key_range range) {
    const frit_attention_array *array = &h->plan->op.arrays[role];
    return (frit_strided_rows){h->arrays[role] + range.start * array->strides[FRIT_AXIS_KEY],
                               array->dtype,
                               offsets,
                               .column_stride = array->strides[FRIT_AXIS_KEY],
                               .rows = panel->rows,
                               .columns = frit_key_count(range)};
}

/* With a line for each row. */
static frit_word_tile load_lines(const frit_head *h, float *to, frit_strided_rows rows, float padding) {
    h->kernels->load(to, FRIT_KEY_BLOCK, &rows, padding);
    return (frit_word_tile){to, FRIT_KEY_BLOCK, rows.rows, (int)frit_ceil_div(rows.columns, h->kernels->lanes)};
}

static frit_word_tile load_bias(const frit_head *h, const frit_row_panel *panel, frit_key_range range) {
    return load_lines(h, h->w->bias_lines, score_rows(h, panel, FRIT_ATTENTION_BIAS, panel->bias_rows, range),
                      -INFINITY);
}

static float largest_key_norm(const frit_head *h) {
    if (h->w->normed_head == h->index)
        return h->w->key_norm;
    float most = 0;
    FRIT_EACH_BLOCK (block, ((frit_key_range){0, h->plan->keys})) {
        frit_strided_rows rows = frit_key_rows_of(h, FRIT_ATTENTION_KEYS, block);
        frit_word_tile tile = {h->w->scratch, h->plan->depth.stride, rows.rows, h->plan->depth.vectors};
        h->kernels->load(tile.at, tile.stride, &rows, 0);
        most = fmaxf(most, h->kernels->largest_square_norm(tile));
    }
    h->w->normed_head = h->index;
    return h->w->key_norm = sqrtf(most);
}

/* Allows for the roundings of a sum, and makes NaN count as infinity. */
static float sum_above(float x, float y) {
    float sum = x + y;
    return isnan(sum) ? INFINITY : sum * (sum < 0 ? 0.98F : 1.02F);
}

/* The ceiling of a product plus a term. By Cauchy and Schwarz, no product exceeds that of the norms. */
static float ceiling_with_product(const frit_head *h, frit_row_panel *panel, float term) {
    if (term <= bottomless)
        return term / 2;
    if (h->arrays[FRIT_ATTENTION_CAP])
        return sum_above(fabsf(h->job->cap), term);
    if (panel->query_norm < 0)
        panel->query_norm =
            sqrtf(h->kernels->largest_square_norm(frit_load_lines(h, panel, FRIT_ATTENTION_QUERIES, h->w->scratch)));
    return sum_above(1.02F * fabsf(h->job->scale) * panel->query_norm * largest_key_norm(h), term);
}

static float masked_ceiling_with_bias(const frit_head *h, frit_row_panel *panel, float bias) {
    float fill = isnan(h->job->fill) ? INFINITY : h->job->fill;
    switch (h->plan->op.masking) {
    case FRIT_FILL_REPLACES: return fill;
    case FRIT_FILL_BEFORE_BIAS: return sum_above(fill, bias);
    default: return ceiling_with_product(h, panel, sum_above(fill, bias > 0 ? 1.02F * bias : 0));
    }
}

/* Of keys that are live for no row. */
static float masked_ceiling(const frit_head *h, frit_row_panel *panel, frit_key_range range) {
    if (range.start >= range.end)
        return -INFINITY;
    if (!h->arrays[FRIT_ATTENTION_BIAS] || h->plan->op.masking == FRIT_FILL_REPLACES || h->job->fill <= bottomless)
        return masked_ceiling_with_bias(h, panel, 0);
    float bias = -INFINITY;
    FRIT_EACH_BLOCK (block, range)
        bias = fmaxf(bias, h->kernels->largest(load_bias(h, panel, block)));
    return masked_ceiling_with_bias(h, panel, bias);
}

static float ceiling_around(const frit_head *h, frit_row_panel *panel, frit_key_range inner, frit_key_range outer) {
    float before = masked_ceiling(h, panel, (frit_key_range){outer.start, inner.start});
    float after = masked_ceiling(h, panel, (frit_key_range){inner.end, outer.end});
    return before > after ? before : after;
}

float frit_outer_ceiling(const frit_head *h, frit_row_panel *panel) {
    return ceiling_around(h, panel, panel->any, (frit_key_range){0, h->plan->keys});
}

bool frit_underflows(const frit_row_panel *panel, float ceiling) {
    bool all = true;
    for (int row = 0; row < panel->rows; row++)
        all &= ceiling - panel->statistics.maximum[row] < underflow;
    return all;
}

typedef uint8_t block_bytes __attribute__((vector_size(FRIT_KEY_BLOCK)));

/* Trims the visible keys to those that the mask leaves to some row. Rows often share a row of the mask. */
static void survey_mask(const frit_head *h, const frit_row_panel *panel, frit_sight *sight) {
    frit_strided_rows rows = score_rows(h, panel, FRIT_ATTENTION_MASK, panel->mask_rows, sight->visible);
    block_bytes any = {0}, all = ~any, line = any;
    for (int row = 0; row < rows.rows; row++) {
        const char *at = rows.at + rows.offsets[row];
        if (row && rows.offsets[row] == rows.offsets[row - 1])
            continue;
        if (rows.column_stride == 1 && rows.columns == FRIT_KEY_BLOCK) {
            memcpy(&line, at, sizeof line);
        } else {
            uint8_t bytes[FRIT_KEY_BLOCK] = {0};
            for (int i = 0; i < rows.columns; i++)
                bytes[i] = (uint8_t)at[i * rows.column_stride];
            memcpy(&line, bytes, sizeof line);
        }
        any |= line;
        all &= line;
    }
    uint8_t some[FRIT_KEY_BLOCK], every[FRIT_KEY_BLOCK];
    memcpy(some, &any, sizeof any);
    memcpy(every, &all, sizeof all);
    static const uint8_t none[FRIT_KEY_BLOCK];
    int first = 0, end = memcmp(some, none, sizeof none) ? rows.columns : 0;
    while (first < end && !some[first])
        first++;
    while (first < end && !some[end - 1])
        end--;
    sight->is_mixed = memchr(every + first, 0, (size_t)(end - first));
    sight->visible = (frit_key_range){sight->visible.start + first, sight->visible.start + end};
}

frit_sight frit_survey(const frit_head *h, frit_row_panel *panel, frit_key_range block) {
    const frit_key_range none = {block.end, block.end};
    frit_sight sight = {.visible = frit_overlap(block, panel->any)};
    if (h->arrays[FRIT_ATTENTION_MASK] && frit_key_count(sight.visible) > 0)
        survey_mask(h, panel, &sight);
    if (frit_key_count(sight.visible) <= 0)
        return (frit_sight){none, .ceiling = masked_ceiling(h, panel, block)};
    sight.is_mixed |= sight.visible.start < panel->all.start || sight.visible.end > panel->all.end;
    sight.ceiling = ceiling_around(h, panel, sight.visible, block);
    if (!h->arrays[FRIT_ATTENTION_BIAS])
        return sight;
    float bias = h->kernels->largest(load_bias(h, panel, sight.visible));
    sight.has_bias_lines = true;
    if (bias > low_bias)
        return sight;
    float masked = sight.is_mixed ? masked_ceiling_with_bias(h, panel, 0) : -INFINITY;
    return (frit_sight){none, .ceiling = fmaxf(fmaxf(sight.ceiling, masked), ceiling_with_product(h, panel, bias))};
}

/* Loads an array of bools in the form of the scores. */
static void load_like_scores(const frit_head *h, float *to, frit_strided_rows rows) {
    if (h->plan->has_few_rows)
        load_lines(h, to, rows, 0);
    else
        h->kernels->transpose(to, h->plan->panel_rows, load_lines(h, h->w->scratch, rows, 0));
}

static void mark_live(const frit_head *h, const frit_row_panel *panel, frit_word_tile live, frit_key_range range) {
    bool has_mask = h->arrays[FRIT_ATTENTION_MASK];
    if (has_mask)
        load_like_scores(h, live.at, score_rows(h, panel, FRIT_ATTENTION_MASK, panel->mask_rows, range));
    if (!h->plan->has_few_rows) {
        h->kernels->mark_ranges(live, has_mask, panel->first, panel->end, (int32_t)range.start);
        return;
    }
    for (int row = 0; row < panel->rows; row++) {
        float *line = live.at + row * live.stride;
        for (int64_t i = 0, key = range.start; key < range.end; i++, key++)
            line[i] = key < panel->first[row] || key >= panel->end[row] ? 0 : has_mask ? line[i] : 1;
    }
}

static frit_word_tile multiply_keys(frit_head *h, const frit_row_panel *panel, frit_key_range range) {
    const frit_attention_plan *p = h->plan;
    frit_word_tile keys = frit_stage_keys(h, &h->keys, h->w->keys, FRIT_ATTENTION_KEYS, range,
                                          p->of_scores.pairs ? FRIT_PAIRS_COLUMNS : FRIT_UNPAIRED);
    if (p->has_few_rows) {
        frit_word_tile scores = {h->w->scores, FRIT_KEY_BLOCK, panel->rows,
                                 (int)frit_ceil_div(keys.lines, h->kernels->lanes)};
        h->kernels->multiply_rows(scores, panel->queries, keys, h->job->scale, &h->ahead);
        return scores;
    }
    frit_word_tile scores = {h->w->scores, p->panel_rows, keys.lines, panel->vectors};
    p->of_scores.multiply(&(frit_tile_product){keys.at, panel->queries, keys.stride, 1, p->panel_rows,
                                               frit_words_for(p->of_scores, p->depth.size), scores,
                                               .scale = h->job->scale, .ahead = &h->ahead});
    return scores;
}

frit_word_tile frit_find_scores(frit_head *h, const frit_row_panel *panel, const frit_sight *sight) {
    const frit_attention_plan *p = h->plan;
    frit_key_range range = sight->visible;
    if (h->arrays[FRIT_ATTENTION_BIAS] && !p->op.table_length && range.end < panel->any.end)
        frit_look_ahead(h, score_rows(h, panel, FRIT_ATTENTION_BIAS, panel->bias_rows,
                                      frit_first_block(range.end, panel->any.end)));
    frit_word_tile scores = multiply_keys(h, panel, range);
    frit_score_terms terms = {.slopes = h->w->slopes,
                              .has_cap = h->arrays[FRIT_ATTENTION_CAP],
                              .cap = h->job->cap,
                              .fill = h->job->fill,
                              .masking = p->op.masking,
                              .bias_dtype = p->op.bias_dtype};
    if (h->arrays[FRIT_ATTENTION_BIAS]) {
        if (!sight->has_bias_lines)
            load_bias(h, panel, range);
        int vectors = (int)frit_ceil_div(frit_key_count(range), h->kernels->lanes);
        if (!p->has_few_rows)
            h->kernels->transpose(h->w->bias, p->panel_rows,
                                  (frit_word_tile){h->w->bias_lines, FRIT_KEY_BLOCK, panel->rows, vectors});
        terms.bias = p->has_few_rows ? h->w->bias_lines : h->w->bias;
    }
    if (sight->is_mixed) {
        mark_live(h, panel, (frit_word_tile){h->w->live, scores.stride, scores.lines, scores.vectors}, range);
        terms.live = h->w->live;
    }
    if (terms.has_cap || terms.bias || terms.live)
        h->kernels->finish_scores(scores, &terms);
    if (h->w->kept)
        load_like_scores(h, h->w->kept, score_rows(h, panel, FRIT_ATTENTION_KEPT, panel->kept_rows, range));
    for (int row = 0; p->has_few_rows && row < panel->rows; row++)
        for (int i = frit_key_count(range); i < scores.vectors * h->kernels->lanes; i++)
            scores.at[row * scores.stride + i] = -INFINITY;
    return scores;
}
