/* A ragged dot is one contraction for each group, planned when its rows are known. Small groups are tasks, which the
 * threads share. A group with much of the work gets all the threads. Its bits are the same either way.
 *
 * If a group of the usual size would pack its weights, all groups follow that one's plan. The weights can then be
 * packed once, and each group prefetches the next one's. */
#include "library/dense/operands.h"
#include "library/dense/walk.h"
#include "library/narrow.h"
#include "library/prepare.h"

#include <string.h>

enum {
    SHARE_PARTS = 2, /* A group gets all the threads if it has more than this part of one thread's share of the rows. */
    /* Groups of this many rows are planned as if they had many. Otherwise the weights might become A, which is packed
     * in every call. */
    FEWEST_PACKING_ROWS = 16,
    MANY_ROWS = 4096,
};

typedef struct ragged_dot {
    frit_ragged_dot_attrs how;
    int64_t batches, parts, rows, groups;
    /* The product of one group. It has an axis for each role. `ragged` is that of its rows, whose size is still to be
     * filled in. */
    frit_contraction group;
    frit_role ragged;
    const frit_contraction_plan *usual; /* The plan that all groups follow, or NULL. */
    int64_t weight_bytes;               /* Of a group's matrix: the rhs, or the result if the rows are contracted. */
    const frit_machine *machine;
    int workers;
    size_t worker_bytes;
} ragged_dot;

typedef struct job {
    const ragged_dot *dot;
    const frit_call *call;
    int64_t most_small_rows;
} job;

/* The groups of all batches and parts are numbered as the bounds are. */
static frit_range rows_of(const job *j, int64_t group) {
    const int64_t *starts = j->call->operands[2], *ends = j->call->operands[3], *positions = j->call->operands[4];
    int64_t first = frit_min(positions[0], INT64_MAX - j->dot->rows), last = first + j->dot->rows;
    int64_t start = frit_min(frit_max(starts[group], first), last), end = frit_min(frit_max(ends[group], start), last);
    return (frit_range){start - first, end - start};
}

/* The storage has room for two axes of each role. */
static frit_contraction_plan plan_group(const ragged_dot *dot, int64_t rows, frit_contraction_axis *storage) {
    if (dot->usual) {
        frit_contraction_plan plan = *dot->usual;
        *storage = *plan.rows.at;
        storage->size = rows;
        plan.cycles *= (double)rows / (double)plan.rows.size;
        plan.rows = (frit_contraction_axes){storage, 1, rows};
        return plan;
    }
    frit_contraction_axis axes[FRIT_ROLE_COUNT];
    frit_contraction contraction = dot->group;
    contraction.axes = memcpy(axes, dot->group.axes, sizeof axes);
    axes[dot->ragged].size = rows;
    return frit_plan_contraction(&contraction, storage);
}

static void multiply_group(const job *j, int64_t group, frit_store_mode store, void *workspace, frit_threads *threads) {
    const ragged_dot *dot = j->dot;
    frit_range rows = rows_of(j, group);
    int64_t part = group / dot->groups, row = part * dot->rows + rows.first;
    int64_t matrix = part / dot->parts * dot->groups + group % dot->groups, weights = matrix * dot->weight_bytes;
    const int64_t *row_bytes = dot->group.axes[dot->ragged].stride;
    char *a = (char *)j->call->operands[0] + row * row_bytes[FRIT_A];
    char *b = (char *)j->call->operands[1] + (dot->how.contracts_rows ? row * row_bytes[FRIT_B] : weights);
    char *c = (char *)j->call->results[0] + (dot->how.contracts_rows ? weights : row * row_bytes[FRIT_C]);

    frit_contraction_axis storage[2 * FRIT_ROLE_COUNT];
    frit_contraction_plan plan = plan_group(dot, rows.count, storage);
    plan.store = store;
    plan.is_prepacked = dot->usual && j->call->packed;
    frit_schedule_contraction(&plan, dot->machine, frit_threads_count(threads), 0);
    frit_call own = *j->call;
    frit_contraction_call call = {{a, b}, c, 0, workspace, threads, .call = &own};
    if (plan.is_prepacked) {
        int64_t next = group + 1;
        while (next % dot->groups && !rows_of(j, next).count)
            next++;
        own.packed = (const char *)j->call->packed + matrix * frit_prepacked_bytes(&plan);
        if (next % dot->groups && !threads)
            call.next_packed = (const char *)own.packed + (next - group) * frit_prepacked_bytes(&plan);
    }
    frit_run_contraction(&plan, &call);
}

/* An *item* sets a part of the result that no other touches. It is a group; or, if the rows are contracted, that group
 * in all the parts of a batch. These give the groups of an item, which are `dot->groups` apart. */
static int64_t groups_in_item(const ragged_dot *dot) {
    return dot->how.contracts_rows ? dot->parts : 1;
}

static int64_t group_of_item(const ragged_dot *dot, int64_t item, int64_t index) {
    return (item / dot->groups * groups_in_item(dot) + index) * dot->groups + item % dot->groups;
}

static bool is_small(const job *j, int64_t item) {
    int64_t rows = 0;
    for (int64_t i = 0; i < groups_in_item(j->dot); i++)
        rows += rows_of(j, group_of_item(j->dot, item, i)).count;
    return rows <= j->most_small_rows;
}

static void run_item(const job *j, int64_t item, void *workspace, frit_threads *threads) {
    const ragged_dot *dot = j->dot;
    frit_store_mode store = FRIT_STORE_SET;
    for (int64_t i = 0; i < groups_in_item(dot); i++) {
        if (!rows_of(j, group_of_item(dot, item, i)).count)
            continue;
        multiply_group(j, group_of_item(dot, item, i), store, workspace, threads);
        store = FRIT_STORE_ADD;
    }
    if (dot->how.contracts_rows && store == FRIT_STORE_SET)
        memset((char *)j->call->results[0] + item * dot->weight_bytes, 0, (size_t)dot->weight_bytes);
}

static void run_small_item(void *context, int64_t item, int worker) {
    const job *j = context;
    if (is_small(j, item))
        run_item(j, item, (char *)j->call->workspace + (size_t)worker * j->dot->worker_bytes, NULL);
}

static void clear_rows(const job *j, int64_t first, int64_t end) {
    int64_t row_bytes = j->dot->group.axes[j->dot->ragged].stride[FRIT_C];
    memset((char *)j->call->results[0] + first * row_bytes, 0, (size_t)((end - first) * row_bytes));
}

/* Clears the rows that no group has. Returns false, and stops, if a group starts before an earlier one ends, as it
 * can only after a negative size. */
static bool clear_between_groups(const job *j) {
    const ragged_dot *dot = j->dot;
    int64_t parts = dot->batches * dot->parts, done = 0;
    for (int64_t group = 0; group < parts * dot->groups; group++) {
        frit_range rows = rows_of(j, group);
        int64_t first = group / dot->groups * dot->rows + rows.first;
        if (!rows.count)
            continue;
        if (first < done)
            return false;
        clear_rows(j, done, first);
        done = first + rows.count;
    }
    clear_rows(j, done, parts * dot->rows);
    return true;
}

static frit_status run_ragged_dot(const void *state, const frit_call *call) {
    const ragged_dot *dot = state;
    frit_threads *threads = frit_threads_narrow(call->threads, dot->workers);
    int64_t parts = dot->batches * dot->parts, items = parts * dot->groups / groups_in_item(dot);
    job j = {dot, call, parts * dot->rows / SHARE_PARTS / dot->workers};
    if (!dot->how.contracts_rows && !clear_between_groups(&j)) {
        clear_rows(&j, 0, parts * dot->rows);
        for (int64_t group = 0; group < items; group++)
            if (rows_of(&j, group).count)
                multiply_group(&j, group, FRIT_STORE_ADD, call->workspace, threads);
        return NULL;
    }
    frit_parallel_for(threads, items, run_small_item, &j);
    for (int64_t item = 0; item < items; item++)
        if (!is_small(&j, item))
            run_item(&j, item, call->workspace, threads);
    return NULL;
}

/* The sizes are named as in ops/attrs.h. */
static void describe_group(frit_product *product, frit_ragged_dot_attrs how, int64_t i, int64_t j) {
    const frit_product_axis of_rows[] = {{1, {0, 0, 0}},
                                         {1, {i, 0, j}},
                                         {j, {0, how.transposes_rhs ? i : 1, 1}},
                                         {i, {1, how.transposes_rhs ? 1 : j, 0}}};
    const frit_product_axis of_weights[] = {{1, {0, 0, 0}}, {i, {1, 0, j}}, {j, {0, 1, 1}}, {1, {i, j, 0}}};
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        product->axes[role] = (frit_product_axes){1, {(how.contracts_rows ? of_weights : of_rows)[role]}};
}

static const frit_contraction_plan *plan_usual_group(frit_arena *arena, const ragged_dot *dot) {
    int64_t rows = frit_ceil_div(dot->rows, dot->groups);
    rows = rows >= FEWEST_PACKING_ROWS && !dot->how.transposes_rhs ? frit_max(rows, MANY_ROWS) : rows;
    frit_contraction_plan plan = plan_group(dot, rows, FRIT_ARRAY(arena, frit_contraction_axis, 2 * FRIT_ROLE_COUNT));
    bool packs_weights = plan.form == FRIT_FORM_OUTER && !plan.swapped && plan.packs_b && !plan.packs_a;
    return !dot->how.contracts_rows && rows > 1 && packs_weights ? FRIT_COPY(arena, frit_contraction_plan, &plan, 1)
                                                                 : NULL;
}

/* To the packer, the groups are a batch. */
static const frit_packer *offer_packer(frit_arena *arena, const ragged_dot *dot) {
    frit_contraction_plan plan = *dot->usual;
    frit_contraction_axis groups = {FRIT_ROLE_BATCH, dot->batches * dot->groups, .stride[FRIT_B] = dot->weight_bytes};
    plan.batch = (frit_contraction_axes){FRIT_COPY(arena, frit_contraction_axis, &groups, 1), 1, groups.size};
    frit_schedule_contraction(&plan, dot->machine, 1, 0);
    return frit_offer_packer(arena, &plan, dot->machine, 1, 0);
}

frit_routine frit_prepare_ragged_dot(frit_arena *arena, const frit_library_options *options,
                                     const frit_operation *operation) {
    frit_type lhs = operation->operand_types[0], result = operation->result_types[0];
    int64_t i = lhs.shape.at[3], j = result.shape.at[3];
    ragged_dot *dot = FRIT_NEW(arena, ragged_dot);
    *dot = (ragged_dot){*operation->attrs.ragged_dot,
                        lhs.shape.at[0],
                        lhs.shape.at[1],
                        lhs.shape.at[2],
                        .groups = operation->operand_types[2].shape.at[2],
                        .machine = frit_library_machine(options)};
    frit_product product = {{lhs.dtype, lhs.dtype, result.dtype}, .sum_dtype = result.dtype};
    describe_group(&product, dot->how, i, j);
    if (!frit_type_elements(lhs) || !dot->groups ||
        (lhs.dtype != result.dtype && !frit_takes_narrow_product(options, &product)) || lhs.dtype == FRIT_I32)
        frit_fail_at(operation, FRIT_UNIMPLEMENTED, "there are no kernels for an lhs of type %s",
                     frit_type_name(arena, lhs));
    frit_contraction group = frit_contraction_of(arena, options, &product);
    dot->group = group;
    dot->ragged = dot->how.contracts_rows ? FRIT_ROLE_K : FRIT_ROLE_M;
    dot->weight_bytes = i * j * frit_dtypes[dot->how.contracts_rows ? result.dtype : lhs.dtype].bytes;
    dot->worker_bytes = frit_largest_worker_bytes(group.kernels);
    /* Even one row makes its group read, or write, a whole matrix. */
    double vectors = (double)i * (double)j / group.kernels->lanes;
    double cycles =
        vectors * (double)(dot->batches * dot->parts) * (double)(dot->rows + frit_min(dot->rows, dot->groups));
    dot->workers = frit_useful_workers(dot->machine, cycles, frit_affordable_threads(options, dot->worker_bytes));
    dot->usual = plan_usual_group(arena, dot);
    return (frit_routine){.run = run_ragged_dot,
                          dot,
                          (size_t)dot->workers * dot->worker_bytes,
                          .packer = dot->usual && options->keeps_packings ? offer_packer(arena, dot) : NULL};
}
