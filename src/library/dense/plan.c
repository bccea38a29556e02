/* Chooses how to compute a contraction: which operand is broadcast, which index is vectorized, what is packed, and how
 * K is blocked. Every strategy that applies is priced by a rough count of cycles. These choices set the order of a
 * sum, so they know neither the count of threads nor the machine's caches, only the ISA. */
#include "library/dense/contraction.h"

#include <math.h>
#include <stdlib.h>

enum {
    BLOCK_TERMS = 512,          /* Enough to hide the update of C, and few enough to keep rounding errors small. */
    WHOLE_TERMS = 768,          /* A sum this short is one block, so that C is written once. */
    PACKED_A_TERMS = 128,       /* So a packed chunk of A stays in the first-level cache. */
    INNER_BLOCK_TERMS = 4096,   /* Each lane sums only its own share of these. */
    STREAMED_TERMS = 32,        /* Rows of a large B that are read side by side; the prefetcher follows this many. */
    STREAMED_TERMS_PER_ROW = 4, /* With more rows, updating C weighs more and reading B less. */
    IN_PLACE_ROWS = 24,         /* With more rows, a large B repays packing. */
    SPLIT_TERMS = 1024,         /* The fewest that repay writing a copy of C and adding it up. */
    FEW_PANELS = 5,             /* With more, one panel over matters little. */
    WIDE_COLUMNS = 256,         /* So many give several threads some panels each. */
    WIDE_TERMS = 16,            /* For each of those columns. A longer sum has more work than they can share out. */
    FAR_STEP_BYTES = 512,       /* Steps this long use few sets of the cache, and cross a page every few terms. */
    NEAR_BYTES = 32 << 10,      /* An operand this small stays in the first-level cache. */
    PACKING_TILES = 4,          /* Packing an operand pays once this many micro-tiles read it. */
};

/* Costs in cycles, on a core that starts two loads and two multiply-adds in each. */
static const double LATENCY = 4; /* Of a multiply-add. */
static const double TILE_CALL = 24;
static const double RUN_START = 2;
static const double RUN_LISTING = 16;
static const double BOX_START = 100;
static const double LANE_SUM = 5;
static const double SCALAR_MOVE = 1.5;
static const double VECTOR_MOVE = 2;
static const double VECTOR_TRANSPOSE = 4;
static const double FAR_LINE = 20; /* From memory, where the prefetcher cannot follow. */

/* One way to compute a contraction. */
typedef struct strategy {
    frit_microkernel_form form;
    bool swapped;
    bool one_column_axis; /* The other column axes count as batches, so that B and C may be used in place. */
} strategy;

static const strategy strategies[] = {
    {FRIT_FORM_OUTER, false, false},    {FRIT_FORM_OUTER, true, false},  {FRIT_FORM_OUTER, false, true},
    {FRIT_FORM_OUTER, true, true},      {FRIT_FORM_INNER, false, false}, {FRIT_FORM_INNER, true, false},
    {FRIT_FORM_LANEWISE, false, false},
};

/* Axes are ordered by role, and then as the array that is read or written in place has them. */
static bool comes_before(const frit_contraction_axis *x, const frit_contraction_axis *y) {
    if (x->role != y->role)
        return x->role < y->role;
    int array = x->role == FRIT_ROLE_M || x->role == FRIT_ROLE_K ? FRIT_A : FRIT_C;
    if ((x->size == 1) != (y->size == 1))
        return x->size == 1;
    return llabs(x->stride[array]) > llabs(y->stride[array]);
}

static bool continues(const frit_contraction_axis *major, const frit_contraction_axis *minor) {
    bool joined = major->role == minor->role && !major->window && !minor->window;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        joined = joined && major->stride[array] == minor->stride[array] * minor->size;
    return joined;
}

int frit_simplify_axes(frit_contraction_axis *axes, int count) {
    int sorted = 0;
    for (int i = 0; i < count; i++) {
        frit_contraction_axis axis = axes[i];
        if (axis.size == 1 && !axis.window)
            continue;
        int at = sorted++;
        for (; at > 0 && comes_before(&axis, &axes[at - 1]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    int kept = 0;
    for (int i = 0; i < sorted; i++) {
        frit_contraction_axis axis = axes[i];
        if (kept > 0 && continues(&axes[kept - 1], &axis))
            axis.size *= axes[--kept].size;
        axes[kept++] = axis;
    }
    return kept;
}

/* Transposes the product: C' = B' A'. Returns false if there is a window, which only A can have. */
static bool swap_axes(frit_contraction_axis *axes, int count) {
    for (frit_contraction_axis *axis = axes; axis < axes + count; axis++) {
        if (axis->window)
            return false;
        frit_swap_operands(axis->stride);
        if (axis->role == FRIT_ROLE_M || axis->role == FRIT_ROLE_N)
            axis->role = axis->role == FRIT_ROLE_M ? FRIT_ROLE_N : FRIT_ROLE_M;
    }
    return true;
}

/* Makes the longest axis that can be read as vectors from `array` the only column axis, if there is one. */
static bool choose_lanes(frit_contraction_axis *axes, int count, int array, int64_t element_bytes) {
    frit_contraction_axis *lanes = NULL;
    int columns = 0;
    for (frit_contraction_axis *axis = axes; axis < axes + count; axis++) {
        bool allowed = array == FRIT_B ? axis->role == FRIT_ROLE_N : axis->role != FRIT_ROLE_K;
        if (allowed && !axis->window && axis->stride[array] == element_bytes && (!lanes || axis->size > lanes->size))
            lanes = axis;
        if (axis->role == FRIT_ROLE_N) {
            axis->role = FRIT_ROLE_BATCH;
            columns++;
        }
    }
    if (!lanes || (array == FRIT_B && columns == 1))
        return false;
    lanes->role = FRIT_ROLE_N;
    return true;
}

/* Gives the plan the sorted axes, by role. A role that has none gets one of size 1, after the others. */
static void group_axes(frit_contraction_plan *plan, frit_contraction_axis *axes, int count) {
    frit_contraction_axes *const groups[FRIT_ROLE_COUNT] = {&plan->batch, &plan->rows, &plan->columns, &plan->terms};
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        *groups[role] = (frit_contraction_axes){.size = 1};
    plan->box_count = 1;
    for (const frit_contraction_axis *axis = axes; axis < axes + count; axis++) {
        frit_contraction_axes *group = groups[axis->role];
        if (group->count++ == 0)
            group->at = axis;
        group->size *= axis->size;
        if (axis->window && axis->role == FRIT_ROLE_M)
            plan->box_count *= axis->window->span_count;
    }
    int64_t element = plan->kernels->element_bytes;
    for (int role = 0; role < FRIT_ROLE_COUNT; role++) {
        if (groups[role]->count > 0)
            continue;
        axes[count] = (frit_contraction_axis){role, 1, {element, element, element}, NULL};
        *groups[role] = (frit_contraction_axes){&axes[count++], 1, 1};
    }
}

bool frit_axes_adjacent(frit_contraction_axes axes, int array, int64_t element_bytes) {
    int64_t stride = element_bytes;
    for (int i = axes.count - 1; i >= 0; i--) {
        if (axes.at[i].stride[array] != stride)
            return false;
        stride *= axes.at[i].size;
    }
    return true;
}

/* Narrow kernels read A in place, so its words must be whole. Only the outer form can put B's together. */
static bool arrange_words(frit_contraction_plan *plan, const frit_contraction *contraction, strategy how) {
    int narrow = plan->kernels->narrow_bytes;
    int64_t in_a = contraction->member_steps[how.swapped], in_b = contraction->member_steps[!how.swapped];
    plan->kernels = how.swapped ? plan->kernels->exchanged : plan->kernels;
    plan->b_member_step = in_b == narrow ? 0 : in_b;
    return in_a == narrow && (how.form == FRIT_FORM_OUTER || (how.form == FRIT_FORM_INNER && !plan->b_member_step));
}

/* Returns false if the strategy does not apply. */
static bool arrange(frit_contraction_plan *plan, const frit_contraction *contraction, strategy how,
                    frit_contraction_axis *axes) {
    int count = contraction->axis_count;
    int64_t element = plan->kernels->element_bytes;
    if (plan->kernels->narrow_bytes && !arrange_words(plan, contraction, how))
        return false;
    for (int i = 0; i < count; i++)
        axes[i] = contraction->axes[i];
    if (how.swapped && !swap_axes(axes, count))
        return false;
    if (how.swapped)
        frit_swap_operands(plan->origin.in);
    if (how.one_column_axis && !choose_lanes(axes, count, FRIT_B, frit_b_element_bytes(plan)))
        return false;
    if (how.form == FRIT_FORM_LANEWISE && !choose_lanes(axes, count, FRIT_A, element))
        return false;
    group_axes(plan, axes, frit_simplify_axes(axes, count));
    if (plan->batch.count > FRIT_MAX_RANK)
        return false;
    const frit_contraction_axis *terms = frit_minor_axis(plan->terms);
    return how.form != FRIT_FORM_INNER ||
           (terms->stride[FRIT_A] == element && (!terms->window || terms->window->tap_step == 1));
}

/* The boxes of one batch, summed up for the cost model. */
typedef struct box_totals {
    double terms; /* Of all boxes together. */
    double rows;  /* Of a box, on average over those terms. So there are `terms * rows` products for each column. */
    double packed_run;   /* The usual length of a run, if B is packed, */
    double in_place_run; /* and if it is read in place. */
} box_totals;

/* The taps of all an axis's spans together. If `per_position`, each counts once for each of its span's positions. */
static double count_taps(const frit_contraction_axis *axis, bool per_position) {
    if (!axis->window)
        return (double)axis->size;
    double taps = 0;
    for (int64_t i = 0; i < axis->window->span_count; i++) {
        const frit_window_span *span = &axis->window->spans[i];
        taps += (double)span->taps * (per_position ? (double)span->positions : 1);
    }
    return taps;
}

/* A run covers the minor axis of terms, and goes on through each next axis that continues it in both operands. A packed
 * B continues along every axis. */
static void measure_runs(frit_contraction_axes terms, box_totals *totals) {
    const frit_contraction_axis *minor = frit_minor_axis(terms);
    double spans = minor->window ? (double)minor->window->span_count : 1;
    totals->packed_run = totals->in_place_run = fmax(1, count_taps(minor, false) / spans);
    int64_t continuing_stride = minor->stride[FRIT_A] * minor->size; /* In A; 0 once the run has broken. */
    bool b_continues = true;
    for (int i = terms.count - 2; i >= 0; i--) {
        const frit_contraction_axis *axis = &terms.at[i], *inner = axis + 1;
        bool a_continues = axis->stride[FRIT_A] == continuing_stride;
        continuing_stride = a_continues ? continuing_stride * axis->size : 0;
        b_continues &= axis->stride[FRIT_B] == inner->stride[FRIT_B] * inner->size;
        if (a_continues && !axis->window)
            totals->packed_run *= (double)axis->size;
        if (b_continues)
            totals->in_place_run = totals->packed_run;
    }
}

/* A box is one span from each window, so a total over the boxes is a product of totals over each window's spans. */
static box_totals total_boxes(const frit_contraction_plan *plan) {
    box_totals totals = {.terms = 1, .rows = 1};
    for (int i = 0; i < plan->rows.count; i++)
        totals.rows *= plan->rows.at[i].window ? 1 : (double)plan->rows.at[i].size;
    for (int i = plan->terms.count - 1; i >= 0; i--) {
        double taps = count_taps(&plan->terms.at[i], false);
        double mean_positions = count_taps(&plan->terms.at[i], true) / fmax(1, taps);
        totals.terms *= taps;
        totals.rows *= fmax(1, mean_positions);
    }
    measure_runs(plan->terms, &totals);
    return totals;
}

/* Whether B comes from memory, with long rows. It is then read fastest in blocks that are wide and not deep. */
static bool streams_b(const frit_contraction_plan *plan) {
    int64_t element = plan->kernels->element_bytes;
    int64_t row_bytes = plan->columns.size * element;
    return plan->form == FRIT_FORM_OUTER && plan->box_count == 1 && row_bytes >= FAR_STEP_BYTES &&
           frit_axes_adjacent(plan->columns, FRIT_B, frit_b_element_bytes(plan)) &&
           frit_axes_adjacent(plan->columns, FRIT_C, element) &&
           plan->terms.size > 2 * plan->kernels->block_bytes / row_bytes;
}

/* B is packed if its vectors are not adjacent, or if enough micro-tiles read it to repay a better layout. A is packed
 * only if it is transposed, so that each term of a row would come from another cache line. */
static void choose_packing(frit_contraction_plan *plan, box_totals boxes) {
    int64_t element = plan->kernels->element_bytes;
    const frit_contraction_axis *terms = frit_minor_axis(plan->terms);
    if (plan->form == FRIT_FORM_INNER) {
        plan->packs_b = terms->stride[FRIT_B] != element ||
                        (boxes.in_place_run < plan->kernels->lanes && boxes.packed_run > boxes.in_place_run);
        return;
    }
    /* How many micro-tiles read each element of B. */
    double readers = boxes.terms / (double)plan->terms.size * ceil(boxes.rows / plan->microtile.rows);
    bool in_panels = plan->columns.size <= plan->microtile.columns && terms->stride[FRIT_B] < FAR_STEP_BYTES;
    bool near = (double)plan->terms.size * (double)llabs(terms->stride[FRIT_B]) <= NEAR_BYTES;
    bool ragged = plan->columns.size % plan->kernels->lanes != 0 && plan->columns.size > plan->kernels->lanes;
    bool reads_well = in_panels || near || plan->form == FRIT_FORM_LANEWISE;
    bool changes_b = plan->b_member_step || frit_flips_b(plan);
    plan->streams_b_in_place = !changes_b && streams_b(plan) && plan->rows.size <= IN_PLACE_ROWS;
    plan->packs_b =
        !plan->streams_b_in_place && (changes_b || !frit_axes_adjacent(plan->columns, FRIT_B, element) ||
                                      streams_b(plan) || (readers >= PACKING_TILES && (ragged || !reads_well)));
    plan->packs_a = plan->form == FRIT_FORM_OUTER && llabs(terms->stride[FRIT_A]) >= FAR_STEP_BYTES &&
                    frit_minor_axis(plan->rows)->stride[FRIT_A] == element && boxes.rows >= plan->kernels->lanes &&
                    plan->columns.size > plan->microtile.columns;
    plan->scatters = !frit_axes_adjacent(plan->columns, FRIT_C, element);
}

/* Cuts the terms into blocks of about one size, which the splits of K can share evenly. */
static void block_k(frit_contraction_plan *plan) {
    int64_t terms = plan->terms.size;
    int64_t most = plan->form == FRIT_FORM_INNER ? INNER_BLOCK_TERMS : terms <= WHOLE_TERMS ? WHOLE_TERMS : BLOCK_TERMS;
    const frit_contraction_axis *minor = frit_minor_axis(plan->terms);
    if (streams_b(plan))
        most =
            frit_min(most, STREAMED_TERMS + (plan->streams_b_in_place ? 0 : STREAMED_TERMS_PER_ROW * plan->rows.size));
    if (plan->packs_a)
        most = frit_min(most, PACKED_A_TERMS);
    /* Runs are listed one stretch of the minor axis at a time, and their list must stay small. */
    most = frit_min(most, BLOCK_TERMS * minor->size);
    /* With few rows and many columns, threads that share out the columns read B once between them too. */
    bool is_wide = plan->form == FRIT_FORM_OUTER && !plan->packs_a && !plan->streams_b_in_place &&
                   plan->columns.size >= frit_max(frit_max(WIDE_COLUMNS, plan->rows.size), terms / WIDE_TERMS);
    double operand_bytes = (double)plan->batch.size * (double)terms * (double)(plan->rows.size + plan->columns.size) *
                           plan->kernels->element_bytes;
    plan->k_splits = is_wide ? 1 : frit_count_k_splits(terms / SPLIT_TERMS, plan->c_bytes, operand_bytes);
    int64_t blocks = frit_round_up(frit_ceil_div(terms, most), plan->k_splits);
    int64_t grain = minor->size <= most / 4 ? minor->size : plan->kernels->lanes;
    plan->block_terms = frit_min(terms, frit_round_up(frit_ceil_div(terms, blocks), grain));
    plan->k_splits = frit_min(plan->k_splits, frit_ceil_div(terms, plan->block_terms));
}

/* For each vector of B that is packed. */
static double packing_cycles(const frit_contraction_plan *plan) {
    int64_t element = plan->kernels->element_bytes;
    double lanes = plan->kernels->lanes;
    bool inner = plan->form == FRIT_FORM_INNER;
    const frit_contraction_axis *along = frit_minor_axis(inner ? plan->terms : plan->columns);
    const frit_contraction_axis *across = frit_minor_axis(inner ? plan->columns : plan->terms);
    double gather = SCALAR_MOVE * fmin(lanes, (double)(inner ? plan->terms : plan->columns).size);
    if (plan->b_member_step) {
        bool is_whole = along->stride[FRIT_B] == plan->kernels->narrow_bytes && along->size >= plan->kernels->lanes;
        return (is_whole ? VECTOR_MOVE : gather) * (double)element / plan->kernels->narrow_bytes;
    }
    if (along->stride[FRIT_B] == element || along->stride[FRIT_B] == 0) {
        bool straddles = (inner ? plan->terms : plan->columns).count > 1 && along->size % plan->kernels->lanes != 0;
        return VECTOR_MOVE + (straddles ? gather * fmin(1, lanes / (double)along->size) : 0);
    }
    if (across->stride[FRIT_B] == element)
        return fmin(gather, VECTOR_TRANSPOSE * fmax(1, lanes / (double)across->size));
    return gather;
}

/* For each element of C that is scattered. */
static double scattering_cycles(const frit_contraction_plan *plan) {
    const frit_contraction_axis *rows = frit_minor_axis(plan->rows);
    double lanes = plan->kernels->lanes;
    if (rows->stride[FRIT_C] != plan->kernels->element_bytes)
        return SCALAR_MOVE;
    return fmin(SCALAR_MOVE, (VECTOR_TRANSPOSE + VECTOR_MOVE) / fmin(lanes, (double)rows->size));
}

/* `rows` and `width` are those of an average micro-tile. */
static double estimate_cycles(const frit_contraction_plan *plan, box_totals boxes) {
    bool inner = plan->form == FRIT_FORM_INNER;
    double lanes = plan->kernels->lanes;
    double columns = (double)plan->columns.size;
    double panels = ceil(columns / plan->microtile.columns);
    double vectors = inner ? columns : ceil(columns / lanes);
    double width = vectors / panels;
    double tiles = ceil(boxes.rows / plan->microtile.rows);
    double rows = boxes.rows / tiles;

    /* The micro-kernels. A step is bound by its multiply-adds, by its loads, or by the latency of one sum. */
    double loads = width + (plan->form == FRIT_FORM_LANEWISE ? rows * width : rows);
    double step = fmax(LATENCY, fmax(rows * width, loads) / 2);
    double run = fmin(plan->packs_b ? boxes.packed_run : boxes.in_place_run, (double)plan->block_terms);
    double run_cycles = RUN_START + step * (inner ? ceil(run / lanes) : run);
    double cycles = boxes.terms / run * tiles * panels * run_cycles;

    /* Calls and stores, once for each block of terms; and packing. */
    double blocks = ceil((double)plan->terms.size / (double)plan->block_terms);
    double stores =
        inner ? vectors * (LANE_SUM + SCALAR_MOVE) : vectors + (plan->scatters ? columns * scattering_cycles(plan) : 0);
    cycles += blocks * (double)plan->rows.size * (panels * TILE_CALL / rows + stores);
    if (plan->packs_b)
        cycles += (double)plan->terms.size * (inner ? columns / lanes : vectors) * packing_cycles(plan);
    if (plan->packs_a)
        cycles += boxes.terms * boxes.rows / lanes * VECTOR_MOVE;

    /* Cache misses, if a large A is read in place with long steps. */
    double a_bytes = boxes.terms * boxes.rows * plan->kernels->element_bytes;
    if (llabs(frit_minor_axis(plan->terms)->stride[FRIT_A]) >= FAR_STEP_BYTES && plan->box_count == 1 &&
        !plan->packs_a && a_bytes > 4.0 * (double)plan->kernels->block_bytes)
        cycles += a_bytes / FRIT_ALIGNMENT * FAR_LINE;

    /* Listing the runs of each box, which a group of batches does once. */
    double listing =
        blocks * BOX_START + (double)plan->terms.size / (double)frit_minor_axis(plan->terms)->size * RUN_LISTING;
    double batches = (double)plan->batch.size;
    return batches * cycles + ceil(batches / FRIT_GROUP_BATCHES) * (double)plan->box_count * listing;
}

/* Threads cannot share a few odd panels evenly. If the rows are few too, a narrower and taller micro-tile may halve
 * them. */
static frit_microtile_shape choose_microtile(const frit_contraction_plan *plan) {
    frit_microtile_shape widest = frit_choose_microtile(plan->kernels, plan->form, plan->columns.size);
    int64_t panels = frit_ceil_div(plan->columns.size, widest.columns), rows = plan->rows.size;
    if (plan->form != FRIT_FORM_OUTER || widest.width < FRIT_MICROTILE_VECTORS || panels % 2 == 0 || panels == 1 ||
        panels > FEW_PANELS || rows >= FRIT_CHUNK_ROWS)
        return widest;
    frit_microtile_shape narrower =
        frit_choose_microtile(plan->kernels, plan->form, widest.columns - plan->kernels->lanes);
    return rows % (2 * narrower.rows) == 0 ? narrower : widest;
}

static frit_contraction_plan plan_strategy(const frit_contraction *contraction, strategy how,
                                           frit_contraction_axis *storage) {
    frit_contraction_plan plan = {.kernels = contraction->kernels,
                                  .origin = contraction->origin,
                                  .store = contraction->store,
                                  .c_bytes = contraction->c_bytes,
                                  .form = how.form,
                                  .swapped = how.swapped,
                                  .cycles = INFINITY};
    if (!arrange(&plan, contraction, how, storage))
        return plan;
    box_totals boxes = total_boxes(&plan);
    plan.microtile = choose_microtile(&plan);
    choose_packing(&plan, boxes);
    block_k(&plan);
    plan.cycles = estimate_cycles(&plan, boxes);
    return plan;
}

frit_contraction_plan frit_plan_contraction(frit_contraction *contraction, frit_contraction_axis *storage) {
    contraction->axis_count = frit_simplify_axes(contraction->axes, contraction->axis_count);
    size_t best = 0;
    double fewest = INFINITY;
    for (size_t i = 0; i < FRIT_COUNT(strategies); i++) {
        double cycles = plan_strategy(contraction, strategies[i], storage).cycles;
        if (cycles < fewest) {
            best = i;
            fewest = cycles;
        }
    }
    return plan_strategy(contraction, strategies[best], storage);
}
