/* Prepares attention: its tiles, its tasks and its workspace. */
#include "library/attention/plan.h"

#include "library/narrow.h"

enum {
    CHUNK_ROWS = 256,      /* Enough to repay staging each block of keys. */
    TASKS_PER_THREAD = 4,  /* A causal mask makes tasks unequal, so each thread needs several. */
    TASKS_OF_FEW_ROWS = 8, /* With fewer heads, their keys are cut into parts. */
    OWNED_KEYS = 512,      /* Of a task that sums only the gradients of keys and values. */
    MOST_KEY_SUM_BYTES = 24 << 20,
};

/* Hands out a workspace, or with no base only counts it. */
typedef struct carver {
    char *base;
    size_t bytes;
} carver;

static void *take_bytes(carver *c, int64_t bytes) {
    void *at = c->base && bytes ? c->base + c->bytes : NULL;
    c->bytes += (size_t)frit_round_up(bytes, FRIT_ALIGNMENT);
    return at;
}

static float *take(carver *c, bool is_needed, int64_t words) {
    return take_bytes(c, is_needed ? words * (int64_t)sizeof(float) : 0);
}

static frit_row_panel *carve_panels(carver *c, const frit_attention_plan *p, int count) {
    frit_row_panel *panels = take_bytes(c, count * (int64_t)sizeof(frit_row_panel)), counted;
    int64_t rows = p->has_few_rows ? p->rows.size : p->panel_rows;
    int64_t deep = rows * p->depth.stride, wide = rows * p->width.stride;
    bool is_gradient = p->op.is_gradient;
    for (int i = 0; i < count; i++) {
        frit_row_panel *panel = panels ? &panels[i] : &counted;
        panel->queries = take(c, true, deep);
        panel->sums = take(c, true, is_gradient ? deep : wide);
        panel->cotangent = take(c, is_gradient, wide);
        panel->query_lines = take(c, is_gradient, deep);
        panel->cotangent_lines = take(c, is_gradient, wide);
        panel->fill_share = take(c, is_gradient, p->width.stride);
    }
    return panels;
}

static frit_attention_worker carve_worker(carver *c, const frit_attention_plan *p) {
    const frit_attention *op = &p->op;
    int64_t tile = (int64_t)p->panel_rows * FRIT_KEY_BLOCK, longer = frit_max(p->depth.stride, p->width.stride);
    bool has_bias = frit_attention_has(op, FRIT_ATTENTION_BIAS);
    frit_attention_worker w = {.normed_head = -1};
    take_bytes(c, sizeof w);
    w.scratch = take(c, true, frit_max(FRIT_KEY_BLOCK * longer, tile));
    /* With few rows a staged block is used once, so the keys and the values take turns in one tile. */
    w.keys = take(c, true, FRIT_KEY_BLOCK * (p->has_few_rows ? longer : p->depth.stride));
    w.values = p->has_few_rows ? w.keys : take(c, true, FRIT_KEY_BLOCK * p->width.stride);
    w.key_pairs = take(c, op->is_gradient, FRIT_KEY_BLOCK * p->depth.stride);
    w.scores = take(c, true, tile);
    w.of_weights = take(c, op->is_gradient, tile);
    w.pairs = take(c, op->is_gradient && p->of_weights.pairs, tile);
    w.live = take(c, p->has_masking, tile);
    w.bias_lines = take(c, has_bias, tile);
    w.bias = take(c, has_bias && !p->has_few_rows, tile);
    w.kept = take(c, frit_attention_has(op, FRIT_ATTENTION_KEPT), tile);
    w.slopes = take(c, op->is_gradient && frit_attention_has(op, FRIT_ATTENTION_CAP), tile);
    w.of_scores = take(c, frit_attention_has(op, FRIT_ATTENTION_BIAS_GRADIENT), tile);
    w.panels = carve_panels(c, p, p->chunk_panels * p->group_heads);
    w.key_sums[0] = take(c, p->sums_apart[0], p->owned_keys * p->depth.stride);
    w.key_sums[1] = take(c, p->sums_apart[1], p->owned_keys * p->width.stride);
    return w;
}

static size_t part_bytes(const frit_attention_plan *p) {
    carver c = {0};
    carve_panels(&c, p, 1);
    return c.bytes;
}

static size_t worker_bytes(const frit_attention_plan *p) {
    carver c = {0};
    carve_worker(&c, p);
    return c.bytes;
}

frit_row_panel *frit_part_panel(const frit_attention_job *job, int64_t part) {
    const frit_attention_plan *p = job->plan;
    size_t offset = (size_t)p->threads * p->worker_bytes + (size_t)part * p->part_bytes;
    return (frit_row_panel *)((char *)job->call->workspace + offset);
}

frit_row_panel *frit_new_part_panel(const frit_attention_job *job, int64_t part) {
    return carve_panels(&(carver){(char *)frit_part_panel(job, part), 0}, job->plan, 1);
}

static float scalar_of(const frit_attention_job *job, frit_attention_role role) {
    return job->arrays[role] ? *(const float *)job->arrays[role] : 0;
}

static frit_status run(const void *state, const frit_call *call) {
    const frit_attention_plan *p = state;
    frit_attention_job job = {.plan = p, .call = call};
    for (int role = 0; role < FRIT_ATTENTION_ROLES; role++) {
        int position = p->op.arrays[role].position, result = position - p->op.operand_count;
        if (p->op.arrays[role].is_present)
            job.arrays[role] = result < 0 ? call->operands[position] : call->results[result];
    }
    for (const frit_attention_pick *pick = p->op.picks; pick < p->op.picks + p->op.pick_count; pick++)
        job.arrays[pick->role] += frit_picked_offset(pick, call->operands[pick->position]);
    job.scale = scalar_of(&job, FRIT_ATTENTION_SCALE);
    job.cap = scalar_of(&job, FRIT_ATTENTION_CAP);
    job.fill = scalar_of(&job, FRIT_ATTENTION_FILL);
    for (int worker = 0; worker < p->threads; worker++) {
        frit_attention_worker *w = frit_attention_worker_of(&job, worker);
        *w = carve_worker(&(carver){(char *)w, 0}, p);
    }
    frit_threads *threads = frit_threads_narrow(call->threads, p->threads);
    (p->op.is_gradient ? frit_pull_back_attention : frit_attend)(&job, threads);
    return NULL;
}

static const frit_attention_kernels *kernels_for(frit_isa isa) {
    static const frit_attention_kernels *const kernels[FRIT_ISA_COUNT] = {
        [FRIT_ISA_PORTABLE] = &frit_portable_attention_kernels,
        [FRIT_ISA_NEON] = &frit_neon_attention_kernels,
#ifdef __x86_64__
        [FRIT_ISA_AVX2] = &frit_avx2_attention_kernels,
        [FRIT_ISA_AVX512] = &frit_avx512_attention_kernels,
#endif
    };
    FRIT_ASSERT(kernels[isa]);
    return kernels[isa];
}

static bool is_bf16(const frit_attention *op, frit_attention_role role) {
    return !frit_attention_has(op, role) || op->arrays[role].dtype == FRIT_BF16;
}

static void choose_formats(frit_attention_plan *p, const frit_library_options *options) {
    const frit_attention *op = &p->op;
    frit_tile_format plain = {false, p->kernels->multiply}, paired = plain;
#ifdef __x86_64__
    if (options->isa == FRIT_ISA_AVX512 && !p->has_few_rows && frit_has_narrow_kernels(options, FRIT_BF16, FRIT_BF16))
        paired = (frit_tile_format){true, frit_multiply_bf16_tiles};
#endif
    (void)options;
    bool has_narrow_scores = is_bf16(op, FRIT_ATTENTION_QUERIES) && is_bf16(op, FRIT_ATTENTION_KEYS);
    bool has_narrow_weights = op->weight_dtype == FRIT_BF16 && is_bf16(op, FRIT_ATTENTION_VALUES) &&
                              is_bf16(op, FRIT_ATTENTION_COTANGENT) && (has_narrow_scores || !op->is_gradient);
    p->of_scores = has_narrow_scores ? paired : plain;
    p->of_weights = has_narrow_weights ? paired : plain;
}

static bool masking_varies(const frit_attention *op, int axis) {
    return op->arrays[FRIT_ATTENTION_FIRST].strides[axis] || op->arrays[FRIT_ATTENTION_END].strides[axis] ||
           op->arrays[FRIT_ATTENTION_MASK].strides[axis] || op->arrays[FRIT_ATTENTION_BIAS].strides[axis];
}

/* Rows that see the same keys go together, so that a panel's range is narrow. Otherwise the order is the memory's. */
static bool is_more_minor(const frit_attention *op, int axis, int other) {
    if (masking_varies(op, axis) != masking_varies(op, other) && !(op->head_axes >> axis & 1))
        return masking_varies(op, other);
    const int64_t *strides =
        op->arrays[op->head_axes >> axis & 1 ? FRIT_ATTENTION_KEYS : FRIT_ATTENTION_QUERIES].strides;
    return strides[axis] < strides[other];
}

static frit_axis_list list_axes(const frit_attention *op, unsigned axes) {
    frit_axis_list list = {.size = 1};
    for (int axis = FRIT_AXIS_OUTER; axis < FRIT_ATTENTION_AXES; axis++) {
        if (!(axes >> axis & 1) || op->sizes[axis] == 1)
            continue;
        int place = list.count++;
        for (; place && is_more_minor(op, axis, list.at[place - 1]); place--)
            list.at[place] = list.at[place - 1];
        list.at[place] = axis;
        list.size *= op->sizes[axis];
    }
    return list;
}

static frit_head_size head_size(const frit_attention_plan *p, int axis) {
    int size = (int)p->op.sizes[axis], vectors = (int)frit_ceil_div(size, p->kernels->lanes);
    return (frit_head_size){size, vectors, (int64_t)vectors * p->kernels->lanes};
}

static bool must_sum_apart(const frit_attention_plan *p, frit_attention_role role, int axis, frit_head_size size) {
    const frit_attention_array *array = &p->op.arrays[role];
    return array->is_present &&
           (array->dtype != FRIT_F32 || array->strides[axis] != sizeof(float) || size.stride != size.size);
}

static bool exceeds_limit(const frit_attention_plan *p, const frit_library_options *options) {
    return options->workspace_limit && (int64_t)worker_bytes(p) * p->threads > options->workspace_limit;
}

/* A task of the gradient takes a whole head, and computes each score once. But if there are too few heads, or their
 * sums need too much room, some tasks take rows and others take keys, and each score is computed twice. */
static void share_gradient(frit_attention_plan *p, const frit_library_options *options) {
    p->sums_apart[0] = must_sum_apart(p, FRIT_ATTENTION_KEY_GRADIENT, FRIT_AXIS_DEPTH, p->depth);
    p->sums_apart[1] = must_sum_apart(p, FRIT_ATTENTION_VALUE_GRADIENT, FRIT_AXIS_WIDTH, p->width);
    p->owned_keys = p->keys;
    int64_t busy = frit_min(p->threads, p->heads.size);
    int64_t sum_words = p->keys * (p->sums_apart[0] * p->depth.stride + p->sums_apart[1] * p->width.stride);
    bool is_uneven = 5 * frit_round_up(p->heads.size, p->threads) > 7 * p->heads.size; /* 5 products against 7. */
    if (is_uneven || busy * sum_words * (int64_t)sizeof(float) > MOST_KEY_SUM_BYTES || exceeds_limit(p, options))
        p->owned_keys = frit_min(OWNED_KEYS, frit_round_up(frit_ceil_div(p->keys, p->threads), FRIT_KEY_BLOCK));
    p->owned_keys = frit_min(p->owned_keys, p->keys);
    if (p->owned_keys == p->keys)
        p->threads = (int)busy;
}

/* A cache often has the heads of one position side by side. To take those together is to read it in order. */
static void group_heads(frit_attention_plan *p) {
    const int64_t *strides = p->op.arrays[FRIT_ATTENTION_KEYS].strides;
    if (p->heads.count && strides[p->heads.at[0]] < strides[FRIT_AXIS_KEY])
        for (p->group_heads = FRIT_LARGEST_GROUP; p->op.sizes[p->heads.at[0]] % p->group_heads;)
            p->group_heads--;
    int64_t parts = frit_ceil_div(TASKS_OF_FEW_ROWS, p->heads.size / p->group_heads);
    p->key_parts = (int)frit_max(frit_min(parts, p->keys / FRIT_LEAST_PART_KEYS), 1);
}

static void share_work(frit_attention_plan *p, const frit_library_options *options) {
    const frit_machine *machine = frit_library_machine(options);
    double cycles = machine->costs.flop * frit_attention_flops(&p->op);
    if (p->has_few_rows)
        cycles += machine->costs.l3_byte * (double)(p->heads.size * p->keys * (p->depth.size + p->width.size)) *
                  frit_dtypes[p->op.arrays[FRIT_ATTENTION_KEYS].dtype].bytes;
    double tasks = frit_tasks_worth(machine, cycles);
    p->least_keys = 2 * (double)p->keys / tasks;
    p->threads = tasks < 2 ? 1 : tasks < options->threads ? (int)tasks : options->threads;
    p->key_parts = p->group_heads = 1;
    if (p->has_few_rows)
        group_heads(p);

    int64_t panels = frit_ceil_div(p->rows.size, p->panel_rows);
    int64_t chunks = frit_ceil_div(panels, frit_min(CHUNK_ROWS / p->panel_rows, FRIT_LONGEST_CHUNK));
    if (p->threads > 1 && !p->op.is_gradient)
        chunks = frit_max(chunks, frit_ceil_div((int64_t)TASKS_PER_THREAD * p->threads, p->heads.size));
    p->chunk_panels = (int)frit_ceil_div(panels, chunks);
    if (p->op.is_gradient)
        share_gradient(p, options);
    while (p->chunk_panels > 1 && exceeds_limit(p, options))
        p->chunk_panels /= 2;
    p->chunks = frit_ceil_div(panels, p->chunk_panels);
    p->worker_bytes = worker_bytes(p);
    p->threads = (int)frit_min(p->threads, frit_affordable_threads(options, p->worker_bytes));
    if (!p->op.is_gradient)
        p->threads = (int)frit_min(p->threads, p->heads.size * p->chunks * p->key_parts);
}

frit_routine frit_prepare_attention(frit_arena *arena, const frit_library_options *options,
                                    const frit_operation *operation) {
    frit_attention_plan *p = FRIT_NEW(arena, frit_attention_plan);
    const frit_attention *op = &p->op;
    const char *fault = frit_describe_attention(operation, &p->op);
    if (fault)
        frit_fail_at(operation, FRIT_INVALID_ARGUMENT, "%s", fault);
    p->kernels = kernels_for(options->isa);
    p->heads = list_axes(op, op->head_axes);
    p->rows = list_axes(op, ~op->head_axes);
    p->keys = op->sizes[FRIT_AXIS_KEY];
    p->depth = head_size(p, FRIT_AXIS_DEPTH);
    p->width = head_size(p, FRIT_AXIS_WIDTH);
    /* The gradient must find the very scores that gave it the maximum, and it has only the transposed form. */
    p->has_few_rows = p->rows.size <= FRIT_FEW_ROWS && !frit_attention_has(op, FRIT_ATTENTION_MAXIMUM);
    p->panel_rows = p->has_few_rows ? FRIT_FEW_ROWS : p->kernels->panel_rows;
    p->has_masking = frit_attention_has(op, FRIT_ATTENTION_MASK) || frit_attention_has(op, FRIT_ATTENTION_FIRST) ||
                     frit_attention_has(op, FRIT_ATTENTION_END);
    p->hides_fill_only = op->masking != FRIT_FILL_ADDS && !frit_attention_has(op, FRIT_ATTENTION_BIAS) &&
                         !frit_attention_has(op, FRIT_ATTENTION_KEPT) &&
                         !frit_attention_has(op, FRIT_ATTENTION_BIAS_GRADIENT);
    for (const int *axis = p->heads.at; axis < p->heads.at + p->heads.count; axis++)
        for (int role = 0; role < FRIT_ATTENTION_ROLES; role++)
            p->roles_by_head |= op->arrays[role].strides[*axis] ? 1U << role : 0;
    choose_formats(p, options);
    share_work(p, options);
    p->part_bytes = part_bytes(p);
    size_t parts = p->key_parts > 1 ? (size_t)(p->heads.size * p->key_parts) : 0;
    return (frit_routine){run, p, .workspace_bytes = (size_t)p->threads * p->worker_bytes + parts * p->part_bytes};
}
