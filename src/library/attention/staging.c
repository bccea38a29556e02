/* Finds the rows of a head in its arrays, and moves them into tiles. */
#include "library/attention/tiles.h"

#include <string.h>

void frit_begin_head(frit_head *h, const frit_attention_job *job, int worker, int64_t index) {
    const frit_attention_plan *p = h->plan = job->plan;
    h->job = job;
    h->kernels = p->kernels;
    h->w = frit_attention_worker_of(job, worker);
    h->index = index;
    h->keys.range = h->values.range = h->key_pairs.range = (frit_key_range){0};
    h->ahead.count = 0;
    memcpy(h->arrays, job->arrays, sizeof h->arrays);
    for (const int *axis = p->heads.at; index; index /= p->op.sizes[*axis++]) {
        int64_t along = index % p->op.sizes[*axis];
        for (unsigned roles = p->roles_by_head; roles; roles &= roles - 1)
            h->arrays[__builtin_ctz(roles)] += along * p->op.arrays[__builtin_ctz(roles)].strides[*axis];
    }
}

static void find_offsets(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, int64_t *offsets) {
    const frit_axis_list *axes = &h->plan->rows;
    const int64_t *sizes = h->plan->op.sizes, *strides = h->plan->op.arrays[role].strides;
    int64_t index[FRIT_ATTENTION_AXES] = {0}, offset = 0;
    for (int64_t i = 0, rest = panel->first_row; i < axes->count; rest /= sizes[axes->at[i++]]) {
        index[i] = rest % sizes[axes->at[i]];
        offset += index[i] * strides[axes->at[i]];
    }
    int64_t length = axes->count ? sizes[axes->at[0]] : 1, step = axes->count ? strides[axes->at[0]] : 0;
    for (int64_t row = 0, rows = panel->rows; row < rows; index[0] = 0) {
        int64_t run = frit_min(length - index[0], rows - row);
        for (int64_t i = 0; i < run; i++)
            offsets[row++] = offset + i * step;
        offset -= index[0] * step;
        for (int i = 1; i < axes->count; i++) {
            offset += strides[axes->at[i]];
            if (++index[i] < sizes[axes->at[i]])
                break;
            offset -= index[i] * strides[axes->at[i]];
            index[i] = 0;
        }
    }
}

frit_strided_rows frit_rows_of(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, int axis,
                               int64_t *offsets) {
    const frit_attention_array *array = &h->plan->op.arrays[role];
    find_offsets(h, panel, role, offsets);
    return (frit_strided_rows){h->arrays[role],
                               array->dtype,
                               offsets,
                               .column_stride = axis < 0 ? 0 : array->strides[axis],
                               .rows = panel->rows,
                               .columns = axis < 0 ? 1 : (int)h->plan->op.sizes[axis]};
}

frit_strided_rows frit_key_rows_of(const frit_head *h, frit_attention_role role, frit_key_range range) {
    const frit_attention_array *array = &h->plan->op.arrays[role];
    int axis = role == FRIT_ATTENTION_KEYS || role == FRIT_ATTENTION_KEY_GRADIENT ? FRIT_AXIS_DEPTH : FRIT_AXIS_WIDTH;
    return (frit_strided_rows){h->arrays[role] + range.start * array->strides[FRIT_AXIS_KEY],
                               array->dtype,
                               .row_stride = array->strides[FRIT_AXIS_KEY],
                               .column_stride = array->strides[axis],
                               .rows = frit_key_count(range),
                               .columns = (int)h->plan->op.sizes[axis]};
}

void frit_look_ahead(frit_head *h, frit_strided_rows rows) {
    if (h->ahead.count < FRIT_MOST_PREFETCHES && rows.rows > 0 && rows.column_stride == frit_dtypes[rows.dtype].bytes)
        h->ahead.at[h->ahead.count++] = rows;
}

void frit_look_past(frit_head *h, frit_key_range block, frit_key_range keys) {
    h->ahead.count = 0;
    if (block.end >= keys.end)
        return;
    frit_key_range next = frit_first_block(block.end, keys.end);
    frit_look_ahead(h, frit_key_rows_of(h, FRIT_ATTENTION_VALUES, next));
    frit_look_ahead(h, frit_key_rows_of(h, FRIT_ATTENTION_KEYS, next));
}

static void load_bounds(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, int64_t otherwise,
                        int32_t *bounds) {
    int64_t offsets[FRIT_WIDEST_PANEL];
    if (h->arrays[role])
        find_offsets(h, panel, role, offsets);
    for (int row = 0; row < panel->rows; row++) {
        int64_t bound = h->arrays[role] ? *(const int64_t *)(h->arrays[role] + offsets[row]) : otherwise;
        bounds[row] = (int32_t)frit_max(frit_min(bound, h->plan->keys), 0);
    }
    memset(bounds + panel->rows, 0, (size_t)(h->plan->panel_rows - panel->rows) * sizeof(int32_t));
}

enum { SCANNED_BYTES = 32 };

static bool are_all_false(const char *mask) {
    uint64_t words[SCANNED_BYTES / 8];
    memcpy(words, mask, sizeof words);
    return !(words[0] | words[1] | words[2] | words[3]);
}

/* Narrows a row's range to what its mask leaves. To scan a row is much faster than to survey its blocks. */
static void trim_to_mask(const char *mask, int32_t *first, int32_t *end) {
    int32_t low = *first, high = *end;
    while (high - low >= SCANNED_BYTES && are_all_false(mask + high - SCANNED_BYTES))
        high -= SCANNED_BYTES;
    while (high - low >= SCANNED_BYTES && are_all_false(mask + low))
        low += SCANNED_BYTES;
    while (low < high && !mask[high - 1])
        high--;
    while (low < high && !mask[low])
        low++;
    *first = low;
    *end = high;
}

static void trim_to_masks(const frit_head *h, frit_row_panel *panel) {
    int32_t *first = panel->first, *end = panel->end;
    for (int row = 0, next = 0; row < panel->rows; row = next) {
        while (next < panel->rows && panel->mask_rows[next] == panel->mask_rows[row] && first[next] == first[row] &&
               end[next] == end[row])
            next++;
        trim_to_mask(h->arrays[FRIT_ATTENTION_MASK] + panel->mask_rows[row], &first[row], &end[row]);
        for (int alike = row + 1; alike < next; alike++) {
            first[alike] = first[row];
            end[alike] = end[row];
        }
    }
}

static void find_ranges(const frit_head *h, frit_row_panel *panel) {
    load_bounds(h, panel, FRIT_ATTENTION_FIRST, 0, panel->first);
    load_bounds(h, panel, FRIT_ATTENTION_END, h->plan->keys, panel->end);
    if (h->arrays[FRIT_ATTENTION_MASK] && h->plan->op.arrays[FRIT_ATTENTION_MASK].strides[FRIT_AXIS_KEY] == 1)
        trim_to_masks(h, panel);
    frit_key_range any = {0}, all = panel->all;
    for (int row = 0; row < panel->rows; row++) {
        any = frit_hull(any, (frit_key_range){panel->first[row], panel->end[row]});
        all = frit_overlap(all, (frit_key_range){panel->first[row], panel->end[row]});
    }
    panel->any = any;
    panel->all = all;
}

static void shift_bias(const frit_head *h, frit_row_panel *panel) {
    int64_t offsets[FRIT_WIDEST_PANEL];
    find_offsets(h, panel, FRIT_ATTENTION_SHIFT, offsets);
    for (int row = 0; row < panel->rows; row++)
        panel->bias_rows[row] += frit_shifted_offset(&h->plan->op, h->arrays[FRIT_ATTENTION_SHIFT] + offsets[row]);
}

void frit_begin_panel(const frit_head *h, frit_row_panel *panel, int64_t number) {
    const frit_attention_plan *p = h->plan;
    panel->first_row = number * p->panel_rows;
    panel->rows = (int)frit_min(p->panel_rows, p->rows.size - panel->first_row);
    panel->vectors = (int)frit_ceil_div(panel->rows, h->kernels->lanes);
    panel->is_packed = panel->has_sums = false;
    panel->query_norm = -1;
    panel->any = panel->all = (frit_key_range){0, p->keys};
    if (h->arrays[FRIT_ATTENTION_BIAS])
        find_offsets(h, panel, FRIT_ATTENTION_BIAS, panel->bias_rows);
    if (h->arrays[FRIT_ATTENTION_SHIFT])
        shift_bias(h, panel);
    if (h->arrays[FRIT_ATTENTION_MASK])
        find_offsets(h, panel, FRIT_ATTENTION_MASK, panel->mask_rows);
    if (h->arrays[FRIT_ATTENTION_KEPT])
        find_offsets(h, panel, FRIT_ATTENTION_KEPT, panel->kept_rows);
    if (p->has_masking)
        find_ranges(h, panel);
}

int frit_begin_chunk(const frit_head *h, int64_t chunk, frit_key_range *keys) {
    const frit_attention_plan *p = h->plan;
    int64_t first = chunk * p->chunk_panels;
    int count = (int)frit_min(p->chunk_panels, frit_ceil_div(p->rows.size, p->panel_rows) - first);
    *keys = (frit_key_range){0};
    for (int i = 0; i < count; i++) {
        frit_begin_panel(h, &h->w->panels[i], first + i);
        *keys = frit_hull(*keys, h->w->panels[i].any);
    }
    return count;
}

frit_word_tile frit_load_lines(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, float *to) {
    bool is_deep = role == FRIT_ATTENTION_QUERIES;
    frit_head_size size = is_deep ? h->plan->depth : h->plan->width;
    int64_t offsets[FRIT_WIDEST_PANEL];
    frit_strided_rows rows = frit_rows_of(h, panel, role, is_deep ? FRIT_AXIS_DEPTH : FRIT_AXIS_WIDTH, offsets);
    h->kernels->load(to, size.stride, &rows, 0);
    return (frit_word_tile){to, size.stride, panel->rows, size.vectors};
}

void frit_pack_lanes(const frit_head *h, float *to, frit_word_tile lines, int columns, bool pairs) {
    int lanes = h->kernels->lanes;
    if (pairs) {
        h->kernels->pair_columns(h->w->scratch, lines, columns);
        lines.at = h->w->scratch;
        lines.vectors = (int)frit_ceil_div(columns, 2 * lanes);
    }
    int64_t idle = frit_round_up(lines.lines, lanes) - lines.lines;
    memset(lines.at + lines.lines * lines.stride, 0, (size_t)(idle * lines.stride) * sizeof(float));
    h->kernels->transpose(to, h->plan->panel_rows, lines);
}

frit_word_tile frit_unpack_lanes(const frit_head *h, const frit_row_panel *panel, float *from, frit_head_size size) {
    if (panel->has_sums)
        h->kernels->transpose(h->w->scratch, size.stride,
                              (frit_word_tile){from, h->plan->panel_rows, size.size, panel->vectors});
    else
        memset(h->w->scratch, 0, (size_t)(panel->rows * size.stride) * sizeof(float));
    return (frit_word_tile){h->w->scratch, size.stride, panel->rows, size.vectors};
}

/* A pair of lines must not take in a key outside the range, whose value might be NaN. */
static bool holds(const frit_staged *staged, frit_key_range range, frit_pairing pairing) {
    if (range.start < staged->range.start || range.end > staged->range.end)
        return false;
    return pairing != FRIT_PAIRS_LINES || ((range.start - staged->range.start) % 2 == 0 &&
                                           (frit_key_count(range) % 2 == 0 || range.end == staged->range.end));
}

/* For an array whose keys are adjacent in memory. */
static void load_transposed(const frit_head *h, frit_word_tile to, frit_strided_rows rows) {
    frit_strided_rows columns = {rows.at,         rows.dtype,   NULL,     rows.column_stride,
                                 rows.row_stride, rows.columns, rows.rows};
    h->kernels->load(h->w->scratch, FRIT_KEY_BLOCK, &columns, 0);
    memset(h->w->scratch + (int64_t)rows.columns * FRIT_KEY_BLOCK, 0,
           (size_t)(to.stride - rows.columns) * FRIT_KEY_BLOCK * sizeof(float));
    int vectors = (int)frit_ceil_div(rows.rows, h->kernels->lanes);
    h->kernels->transpose(to.at, to.stride, (frit_word_tile){h->w->scratch, FRIT_KEY_BLOCK, rows.columns, vectors});
}

static frit_word_tile load_keys(const frit_head *h, float *to, frit_strided_rows rows, frit_pairing pairing) {
    const frit_attention_kernels *k = h->kernels;
    int vectors = (int)frit_ceil_div(rows.columns, k->lanes), bytes = frit_dtypes[rows.dtype].bytes;
    frit_word_tile tile = {to, (int64_t)vectors * k->lanes, rows.rows, vectors};
    bool is_contiguous = rows.column_stride == bytes;
    /* Few rows use a key too little to repay a copy. They read whole vectors, of as many keys at once. */
    if (h->plan->has_few_rows && is_contiguous && rows.dtype == FRIT_F32 && rows.columns % k->lanes == 0 &&
        rows.rows >= k->lanes)
        return (frit_word_tile){(float *)rows.at, rows.row_stride / bytes, rows.rows, vectors};
    if (pairing == FRIT_PAIRS_COLUMNS && is_contiguous && rows.columns % 2 == 0) {
        frit_strided_rows words = {rows.at,   FRIT_F32,        NULL, rows.row_stride, sizeof(float),
                                   rows.rows, rows.columns / 2};
        tile.stride = frit_round_up(words.columns, k->lanes);
        k->load(to, tile.stride, &words, 0);
        return tile;
    }
    if (!is_contiguous && rows.row_stride == bytes)
        load_transposed(h, tile, rows);
    else
        k->load(to, tile.stride, &rows, 0);
    if (pairing == FRIT_PAIRS_COLUMNS)
        k->pair_columns(to, tile, rows.columns);
    else if (pairing == FRIT_PAIRS_LINES)
        k->pair_lines(to, tile);
    return tile;
}

frit_word_tile frit_stage_keys(const frit_head *h, frit_staged *staged, float *to, frit_attention_role role,
                               frit_key_range range, frit_pairing pairing) {
    if (h->plan->has_few_rows || !holds(staged, range, pairing))
        *staged = (frit_staged){range, load_keys(h, to, frit_key_rows_of(h, role, range), pairing)};
    frit_word_tile tile = staged->tile;
    tile.at += (range.start - staged->range.start) / (pairing == FRIT_PAIRS_LINES ? 2 : 1) * tile.stride;
    tile.lines = frit_key_count(range);
    return tile;
}
