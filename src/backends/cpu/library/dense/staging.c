/* Convolutions that first copy their input, because the copy is cheap beside what it gains.
 *
 * A padded copy has no edges, so all its positions and taps can share tiles, or be the lanes. That suits few features.
 * A copy with the groups last lets the lanes follow the groups, which suits a depthwise convolution in any layout.
 * A large input is copied and convolved in slices, of groups or of images, each by one thread while it is in cache. */
#include "backends/cpu/library/dense/convolution.h"
#include "backends/cpu/library/dense/walk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLICE_BYTES = 128 << 10, /* Leaves most of the second-level cache to the kernel and the output. */
    FEWEST_SLICES = 8,       /* With fewer the threads would be unevenly loaded, so they share one whole copy. */
    PIECE_BYTES = 32 << 10,  /* Of a shared copy, for one task. */
    MOST_GROWTH = 8,         /* Of a padded copy, over the input and the output together. */
    MOST_GROUPS = 64,        /* In a slice that has them last: the lanes of the widest tile. */
};

/* Costs in cycles, as in plan.c. */
static const double ROW_COPY = 20;
static const double VECTOR_COPY = 6;

typedef struct slice {
    frit_contraction_plan plan;
    /* A is the source of these, and C the copy. A row is `row_bytes` adjacent bytes, or else one element of each group.
     */
    frit_axes rows;
    frit_place origin;
    int64_t row_bytes, groups;
    int64_t copy_bytes;
} slice;

typedef struct staging {
    slice usual, last;
    int64_t slice_count;
    frit_place slice_step;
    int64_t group_stride; /* In the source, if the groups go last; or else 0. */
    int64_t worker_bytes;
    int input, workers;
    int64_t kernel_elements, output_elements; /* The second is past any count if only a part of the output is set. */
} staging;

typedef struct job {
    const staging *staging;
    const slice *slice;
    const char *input, *kernel;
    char *output, *memory;
} job;

static int64_t piece_rows(const slice *s) {
    return frit_ceil_div(PIECE_BYTES, s->row_bytes);
}

static void clear_piece(void *context, int64_t index, int worker) {
    (void)worker;
    const job *j = context;
    frit_range bytes = frit_piece(j->slice->copy_bytes, PIECE_BYTES, index);
    memset(j->memory + bytes.first, 0, (size_t)bytes.count);
}

static void copy_rows(const job *j, frit_range rows) {
    frit_place places[FRIT_CHUNK_ROWS];
    frit_list_places(j->slice->rows, rows, j->slice->origin, places);
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(j->memory + places[i].in[FRIT_C], j->input + places[i].in[FRIT_A], (size_t)j->slice->row_bytes);
}

static void gather_groups(const job *j, frit_range rows) {
    const slice *s = j->slice;
    const frit_dense_kernels *kernels = s->plan.kernels;
    frit_place lanes[MOST_GROUPS];
    for (int64_t group = 0; group < s->groups; group++)
        lanes[group].in[FRIT_A] = s->origin.in[FRIT_A] + group * j->staging->group_stride;
    frit_run runs[FRIT_CHUNK_ROWS];
    frit_packing packing = {frit_list_source(s->rows, rows, FRIT_A, runs), lanes, FRIT_A, (int)s->groups,
                            (int)(s->row_bytes / kernels->element_bytes),  false, 0};
    kernels->pack(&packing, j->input, j->memory + rows.first * s->row_bytes);
}

static void copy_piece(void *context, int64_t index, int worker) {
    (void)worker;
    const job *j = context;
    frit_range rows = frit_piece(j->slice->rows.size, piece_rows(j->slice), index);
    for (int64_t done = 0; done < rows.count; done += FRIT_CHUNK_ROWS) {
        frit_range chunk = {rows.first + done, frit_min(FRIT_CHUNK_ROWS, rows.count - done)};
        (j->staging->group_stride ? gather_groups : copy_rows)(j, chunk);
    }
}

static void convolve_slice(job *j, frit_threads *threads) {
    const slice *s = j->slice;
    if (!j->staging->group_stride)
        frit_parallel_for(threads, frit_ceil_div(s->copy_bytes, PIECE_BYTES), clear_piece, j);
    frit_parallel_for(threads, frit_ceil_div(s->rows.size, piece_rows(s)), copy_piece, j);
    frit_contract(&s->plan, j->memory, j->kernel, j->output, j->memory + s->copy_bytes, threads);
}

static void run_slice(void *context, int64_t index, int worker) {
    job j = *(const job *)context;
    const staging *s = j.staging;
    j.slice = index == s->slice_count - 1 ? &s->last : &s->usual;
    j.input += index * s->slice_step.in[FRIT_A];
    j.kernel += index * s->slice_step.in[FRIT_B];
    j.output += index * s->slice_step.in[FRIT_C];
    j.memory += worker * s->worker_bytes;
    convolve_slice(&j, NULL);
}

static frit_status run_staged(const void *state, const frit_call *call) {
    const staging *s = state;
    job j = {s, &s->last, call->operands[s->input], call->operands[1 - s->input], call->results[0], call->workspace};
    frit_threads *threads = s->workers > 1 ? call->threads : NULL;
    if (s->slice_count == 1)
        convolve_slice(&j, threads);
    else
        frit_parallel_for(threads, s->slice_count, run_slice, &j);
    return NULL;
}

/* Padding should add nothing, but its zeros make NaN of a kernel that is not finite. The kernel and the output both
 * show that, so the smaller is checked. */
static bool attempt_padded(const void *state, const frit_call *call) {
    const staging *s = state;
    run_staged(state, call);
    const void *array = s->kernel_elements < s->output_elements ? call->operands[1 - s->input] : call->results[0];
    return s->last.plan.kernels->all_finite(array, frit_min(s->kernel_elements, s->output_elements));
}

static double array_bytes(const frit_convolution *conv, int array) {
    return (double)(conv->elements[array] * conv->kernels->element_bytes);
}

/* The elements that the windows cover, which may start before the input and end after it. */
static frit_range covered(const frit_extent *e) {
    int64_t reach = (e->size[FRIT_C] - 1) * e->window_stride + (e->size[FRIT_B] - 1) * e->tap_dilation - e->padding;
    int64_t first = frit_ceil_div(-e->padding, e->input_dilation);
    return (frit_range){first, frit_floor_div(reach, e->input_dilation) + 1 - first};
}

/* The extent with the smallest stride in the input, of those not yet taken. */
static int take_minor_extent(const frit_convolution *conv, bool *taken) {
    int minor = -1;
    for (int i = 0; i < conv->extent_count; i++) {
        if (!taken[i] &&
            (minor < 0 || llabs(conv->extents[i].stride[FRIT_A]) < llabs(conv->extents[minor].stride[FRIT_A])))
            minor = i;
    }
    if (minor >= 0)
        taken[minor] = true;
    return minor;
}

/* Pads an extent, and trims the axis that copies it to what is both there and covered. */
static void pad_extent(frit_extent *e, frit_axis *axis, frit_place *origin) {
    frit_range range = covered(e);
    int64_t first = frit_max(0, range.first);
    axis->size = frit_min(axis->size, range.first + range.count) - first;
    origin->in[FRIT_A] += first * axis->stride[FRIT_A];
    origin->in[FRIT_C] += (first - range.first) * axis->stride[FRIT_C];
    e->size[FRIT_A] = range.count;
    e->padding += range.first * e->input_dilation;
}

static void plan_rows(slice *s, frit_axis *axes, int count, int64_t element_bytes) {
    count = frit_simplify_axes(axes, count);
    const int64_t *minor = count > 0 ? axes[count - 1].stride : NULL;
    if (s->groups == 0 && minor && minor[FRIT_A] == element_bytes && minor[FRIT_C] == element_bytes)
        s->row_bytes *= axes[--count].size;
    if (count == 0)
        axes[count++] = (frit_axis){.size = 1};
    s->rows = (frit_axes){axes, count, 1};
    for (int i = 0; i < count; i++)
        s->rows.size *= axes[i].size;
}

/* Plans for `count` of the extent that is cut. The copy keeps the order of the input's dimensions. */
static slice plan_slice(frit_arena *arena, const frit_convolution *whole, int cut, int64_t count, bool groups_last) {
    frit_convolution conv = frit_copy_convolution(arena, whole);
    int64_t element = conv.kernels->element_bytes;
    if (count < conv.extents[cut].size[FRIT_A])
        conv.c_bytes = 0;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        conv.extents[cut].size[array] = frit_min(conv.extents[cut].size[array], count);
    slice s = {.origin = {{conv.origin.in[FRIT_A]}}, .row_bytes = element};
    conv.origin.in[FRIT_A] = 0;
    bool *taken = FRIT_ARRAY(arena, bool, conv.extent_count);
    if (groups_last) {
        taken[FRIT_GROUPS] = true;
        s.groups = count;
        s.row_bytes = frit_round_up(count, conv.kernels->lanes) * element;
        conv.extents[FRIT_GROUPS].stride[FRIT_A] = element;
    }
    frit_axis *axes = FRIT_ARRAY(arena, frit_axis, conv.extent_count);
    int axis_count = 0;
    int64_t stride = s.row_bytes;
    for (int i = take_minor_extent(whole, taken); i >= 0; i = take_minor_extent(whole, taken)) {
        frit_extent *e = &conv.extents[i];
        frit_axis *axis = &axes[axis_count++];
        *axis = (frit_axis){FRIT_ROLE_ROW, e->size[FRIT_A], {e->stride[FRIT_A], 0, stride}, NULL};
        if (i >= FRIT_FIRST_SPATIAL && !groups_last)
            pad_extent(e, axis, &s.origin);
        e->stride[FRIT_A] = i == FRIT_OUTPUT_FEATURES ? 0 : stride;
        stride *= e->size[FRIT_A];
    }
    s.copy_bytes = frit_round_up(stride, FRIT_ALIGNMENT);
    plan_rows(&s, axes, axis_count, element);
    s.plan = frit_plan_convolution(arena, &conv);
    s.plan.cycles += (groups_last ? 0 : ROW_COPY * (double)s.rows.size) +
                     VECTOR_COPY * (double)s.copy_bytes / (double)(element * conv.kernels->lanes);
    return s;
}

static int64_t schedule_slice(slice *s, int threads) {
    frit_schedule_contraction(&s->plan, threads);
    return s->copy_bytes + (int64_t)frit_contraction_workspace_bytes(&s->plan);
}

static double stage(frit_arena *arena, const frit_cpu_target *target, const frit_convolution *conv, int cut,
                    int64_t count, bool groups_last, frit_routine *out) {
    const frit_extent *e = &conv->extents[cut];
    staging *s = FRIT_NEW(arena, staging);
    s->input = conv->input;
    s->group_stride = groups_last ? e->stride[FRIT_A] : 0;
    s->slice_count = frit_ceil_div(e->size[FRIT_A], count);
    for (int array = 0; array < FRIT_ARRAYS; array++)
        s->slice_step.in[array] = count * e->stride[array];
    int64_t rest = e->size[FRIT_A] - (s->slice_count - 1) * count;
    s->last = plan_slice(arena, conv, cut, rest, groups_last);
    s->usual = rest == count || s->slice_count == 1 ? s->last : plan_slice(arena, conv, cut, count, groups_last);
    double cycles = s->last.plan.cycles + (double)(s->slice_count - 1) * s->usual.plan.cycles;
    if (!out)
        return cycles;
    s->kernel_elements = conv->elements[FRIT_B];
    s->output_elements = conv->c_bytes > 0 ? conv->elements[FRIT_C] : INT64_MAX;
    s->workers = frit_useful_workers(cycles, target->threads) > 1 ? target->threads : 1;
    int sharers = s->slice_count == 1 ? s->workers : 1;
    s->worker_bytes = frit_max(schedule_slice(&s->usual, sharers), schedule_slice(&s->last, sharers));
    size_t bytes = (size_t)(s->worker_bytes * (s->workers / sharers));
    *out = groups_last ? (frit_routine){run_staged, s, bytes}
                       : frit_with_fallback(arena, target, conv, attempt_padded, s, bytes);
    return cycles;
}

double frit_convolve_padded(frit_arena *arena, const frit_cpu_target *target, const frit_convolution *conv,
                            frit_routine *out) {
    double bytes = array_bytes(conv, FRIT_A);
    bool has_edges = false;
    for (const frit_extent *e = conv->extents + FRIT_FIRST_SPATIAL; e < conv->extents + conv->extent_count; e++) {
        frit_range range = covered(e);
        if (frit_max(0, range.first) >= frit_min(e->size[FRIT_A], range.first + range.count))
            return INFINITY;
        has_edges |= range.first < 0 || range.first + range.count > e->size[FRIT_A];
        bytes *= (double)range.count / (double)e->size[FRIT_A];
    }
    if (!has_edges || bytes > MOST_GROWTH * (array_bytes(conv, FRIT_A) + array_bytes(conv, FRIT_C)))
        return INFINITY;
    /* Slices are cut from whichever is the more major, so that each is a compact piece of the input. */
    const frit_extent *groups = &conv->extents[FRIT_GROUPS];
    const frit_extent *images = &conv->extents[FRIT_IMAGES];
    bool by_images = images->size[FRIT_A] >= FEWEST_SLICES &&
                     (groups->size[FRIT_A] == 1 || images->stride[FRIT_A] > groups->stride[FRIT_A]);
    int cut = by_images ? FRIT_IMAGES : FRIT_GROUPS;
    const frit_extent *e = &conv->extents[cut];
    int64_t size = e->size[FRIT_A];
    int64_t count = (int64_t)fmax(1, fmin((double)size, (double)size * SLICE_BYTES / bytes));
    if (size < FEWEST_SLICES * count || e->stride[FRIT_A] < FRIT_ALIGNMENT)
        count = size;
    return stage(arena, target, conv, cut, count, false, out);
}

double frit_convolve_groups_last(frit_arena *arena, const frit_cpu_target *target, const frit_convolution *conv,
                                 frit_routine *out) {
    const frit_extent *groups = &conv->extents[FRIT_GROUPS];
    int64_t lanes = conv->kernels->lanes;
    if (groups->size[FRIT_A] <= lanes / 2 || groups->stride[FRIT_A] == conv->kernels->element_bytes)
        return INFINITY;
    double vector_bytes = array_bytes(conv, FRIT_A) / (double)groups->size[FRIT_A] * (double)lanes;
    int64_t vectors = (int64_t)fmax(1, fmin(FRIT_TILE_VECTORS, SLICE_BYTES / vector_bytes));
    return stage(arena, target, conv, FRIT_GROUPS, frit_min(groups->size[FRIT_A], vectors * lanes), true, out);
}
