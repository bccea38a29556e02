/* Convolutions that first copy their input, because the copy is cheap beside what it gains.
 *
 * A padded copy has no edges, so all its positions and taps can share micro-tiles, or be the lanes. That suits few
 * features. A copy with the groups last lets the lanes follow the groups, which suits a depthwise convolution in any
 * layout. A large input is cut into slices, each of which one thread copies and convolves while it is in the cache. */
#include "library/dense/convolution.h"
#include "library/dense/walk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLICE_BYTES = 128 << 10,   /* Leaves most of the second-level cache to the filter and the output. */
    FEWEST_SLICES = 8,         /* With fewer the threads would be unevenly loaded, so they share one whole copy. */
    BAND_WINDOWS = 4,          /* A band is this many windows long, so that little of the input is copied twice. */
    MOST_COPY_BYTES = 8 << 20, /* Keeps the workspace small. */
    SMALL_SHARE = 16,          /* A lone copy may be larger, up to the filter and the output over this. */
    PIECE_BYTES = 32 << 10,    /* Of a shared copy, for one task. */
    MOST_GROUPS = 64,          /* In a slice that has them last: the lanes of the widest micro-tile. */
};

/* Slices are cut from the groups, from the images, and as bands from the most major spatial dimension. */
enum { CUTS = 3, BANDS = 2, MOST_DIMENSIONS = FRIT_MAX_RANK + 2 };

/* Costs in cycles, as in plan.c. */
static const double ROW_COPY = 20;
static const double VECTOR_COPY = 6;
static const double SLICE_START = 1000;

typedef struct cut {
    int dimension;
    int64_t size, slices; /* A slice has this many groups, images or positions, but for the last. */
    int64_t advance;      /* How far the next slice starts in the input. */
} cut;

typedef struct slice {
    frit_contraction_plan plan;
    const frit_conv_dimension *dimensions; /* With the copy as the input. */
    int64_t copy_bytes;
} slice;

typedef struct staging {
    frit_conv_geometry conv;
    bool groups_last;
    int64_t *starts; /* By dimension, where the first slice's copy starts in the input. It may be before it. */
    cut cuts[CUTS];
    int64_t slice_count;
    slice *slices[1 << CUTS]; /* A bit for each cut says that the slice is its last, and shorter. */
    int workers;
    int64_t worker_bytes;
} staging;

typedef struct job {
    const staging *staging;
    const slice *slice;
    const char *input, *filter;
    char *memory;
    const frit_call *call;
    int64_t output_offset;
    /* What is copied, with A as the source and C as the copy. A row is adjacent bytes, or an element of each group. */
    frit_contraction_axes rows;
    frit_offsets origin;
    int64_t row_bytes;
} job;

/* Trims each dimension of the copy to what the input has. Returns false if nothing is left. */
static bool find_rows(job *j, const int64_t *starts, frit_contraction_axis *axes) {
    const frit_conv_geometry *conv = &j->staging->conv;
    int64_t element = conv->kernels->element_bytes;
    j->origin = (frit_offsets){{conv->origin.in[FRIT_A]}};
    for (int i = 0; i < conv->dimension_count; i++) {
        const frit_conv_dimension *source = &conv->dimensions[i];
        const frit_conv_dimension *copy = &j->slice->dimensions[i];
        int64_t first = frit_max(0, starts[i]);
        int64_t size = frit_min(source->size[FRIT_A], starts[i] + copy->size[FRIT_A]) - first;
        if (size <= 0)
            return false;
        axes[i] = (frit_contraction_axis){FRIT_ROLE_M, size, {source->stride[FRIT_A], 0, copy->stride[FRIT_A]}, NULL};
        j->origin.in[FRIT_A] += first * source->stride[FRIT_A];
        j->origin.in[FRIT_C] += (first - starts[i]) * copy->stride[FRIT_A];
    }
    j->row_bytes = element;
    if (j->staging->groups_last) {
        j->row_bytes *= frit_round_up(j->slice->dimensions[FRIT_GROUPS].size[FRIT_A], conv->kernels->lanes);
        axes[FRIT_GROUPS].size = 1;
    }
    int count = frit_simplify_axes(axes, conv->dimension_count);
    if (count > 0 && axes[count - 1].stride[FRIT_A] == element && axes[count - 1].stride[FRIT_C] == element)
        j->row_bytes *= axes[--count].size;
    if (count == 0)
        axes[count++] = (frit_contraction_axis){.size = 1};
    j->rows = (frit_contraction_axes){axes, count, 1};
    for (int i = 0; i < count; i++)
        j->rows.size *= axes[i].size;
    return true;
}

static void clear_piece(void *context, int64_t index, int worker) {
    (void)worker;
    const job *j = context;
    frit_range bytes = frit_piece(j->slice->copy_bytes, PIECE_BYTES, index);
    memset(j->memory + bytes.first, 0, (size_t)bytes.count);
}

static void copy_rows(const job *j, frit_range rows) {
    frit_offsets offsets[FRIT_CHUNK_ROWS];
    frit_list_offsets(j->rows, rows, j->origin, offsets);
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(j->memory + offsets[i].in[FRIT_C], j->input + offsets[i].in[FRIT_A], (size_t)j->row_bytes);
}

static void gather_groups(const job *j, frit_range rows) {
    const frit_conv_geometry *conv = &j->staging->conv;
    int groups = (int)j->slice->dimensions[FRIT_GROUPS].size[FRIT_A];
    frit_offsets lanes[MOST_GROUPS];
    for (int i = 0; i < groups; i++)
        lanes[i].in[FRIT_A] = j->origin.in[FRIT_A] + i * conv->dimensions[FRIT_GROUPS].stride[FRIT_A];
    frit_k_run runs[FRIT_CHUNK_ROWS];
    frit_packing packing = {frit_list_source(j->rows, rows, FRIT_A, runs), lanes, FRIT_A, groups,
                            .width = (int)(j->row_bytes / conv->kernels->element_bytes)};
    conv->kernels->pack(&packing, j->input, j->memory + rows.first * j->row_bytes);
}

static int64_t piece_rows(const job *j) {
    return frit_round_up(frit_ceil_div(PIECE_BYTES, j->row_bytes), j->staging->groups_last ? FRIT_CHUNK_ROWS : 1);
}

static void copy_piece(void *context, int64_t index, int worker) {
    (void)worker;
    const job *j = context;
    frit_range rows = frit_piece(j->rows.size, piece_rows(j), index);
    for (int64_t done = 0; done < rows.count; done += FRIT_CHUNK_ROWS) {
        frit_range chunk = {rows.first + done, frit_min(FRIT_CHUNK_ROWS, rows.count - done)};
        (j->staging->groups_last ? gather_groups : copy_rows)(j, chunk);
    }
}

static void convolve_slice(job j, int64_t index, frit_threads *threads) {
    const staging *s = j.staging;
    int64_t starts[MOST_DIMENSIONS];
    memcpy(starts, s->starts, sizeof *starts * (size_t)s->conv.dimension_count);
    int kind = 0;
    for (int i = CUTS - 1; i >= 0; i--) {
        const cut *c = &s->cuts[i];
        const frit_conv_dimension *dim = &s->conv.dimensions[c->dimension];
        int64_t place = frit_take_digit(&index, c->slices);
        starts[c->dimension] += place * c->advance;
        j.filter += i == BANDS ? 0 : place * c->size * dim->stride[FRIT_B];
        j.output_offset += place * c->size * dim->stride[FRIT_C];
        kind |= ((place + 1) * c->size > dim->size[FRIT_C]) << i;
    }
    j.slice = s->slices[kind];
    if (!s->groups_last)
        frit_parallel_for(threads, frit_ceil_div(j.slice->copy_bytes, PIECE_BYTES), clear_piece, &j);
    frit_contraction_axis axes[MOST_DIMENSIONS];
    if (find_rows(&j, starts, axes))
        frit_parallel_for(threads, frit_ceil_div(j.rows.size, piece_rows(&j)), copy_piece, &j);
    frit_run_contraction(&j.slice->plan, &(frit_contraction_call){{j.memory, j.filter},
                                                                  j.call->results[0],
                                                                  j.output_offset,
                                                                  j.memory + j.slice->copy_bytes,
                                                                  threads,
                                                                  .call = j.call});
}

static void run_slice(void *context, int64_t index, int worker) {
    job j = *(const job *)context;
    j.memory += worker * j.staging->worker_bytes;
    convolve_slice(j, index, NULL);
}

static frit_status run_staged(const void *state, const frit_call *call) {
    const staging *s = state;
    job j = {s, .input = call->operands[s->conv.input], call->operands[1 - s->conv.input], call->workspace, call};
    frit_threads *threads = s->workers > 1 ? call->threads : NULL;
    if (s->slice_count == 1)
        convolve_slice(j, 0, threads);
    else
        frit_parallel_for(threads, s->slice_count, run_slice, &j);
    return NULL;
}

/* A filter that is not finite shows in the output too, so if that is all set and is smaller, it is checked first. */
static frit_status run_padded(const void *state, const frit_call *call) {
    const frit_conv_geometry *conv = &((const staging *)state)->conv;
    FRIT_TRY(run_staged(state, call));
    bool is_output_finite = conv->c_bytes > 0 && conv->elements[FRIT_C] < conv->elements[FRIT_B] &&
                            conv->kernels->all_finite(call->results[0], conv->elements[FRIT_C]);
    if (!is_output_finite && frit_check_filter(conv, call) == FRIT_NOT_FINITE)
        frit_redo_nan_outputs(conv, call);
    return NULL;
}

static frit_status run_padded_with_epilogue(const void *state, const frit_call *call) {
    const frit_conv_geometry *conv = &((const staging *)state)->conv;
    _Atomic frit_finiteness filter =
        conv->elements[FRIT_C] < conv->elements[FRIT_B] ? FRIT_NOT_CHECKED : frit_check_filter(conv, call);
    return run_staged(state, &(frit_checked_call){*call, &filter}.call);
}

/* The elements that the first windows cover, which may start before the input and end after it. */
static frit_range covered(const frit_conv_dimension *dim, int64_t positions) {
    int64_t reach = (positions - 1) * dim->window_stride + (dim->size[FRIT_B] - 1) * dim->tap_dilation - dim->padding;
    int64_t first = frit_ceil_div(-dim->padding, dim->input_dilation);
    return (frit_range){first, frit_max(1, frit_floor_div(reach, dim->input_dilation) + 1 - first)};
}

static bool is_padded(const staging *s, int dimension) {
    return dimension >= FRIT_FIRST_SPATIAL && !s->groups_last;
}

/* Of a slice that is no cut's last. It may be past the range of integers. */
static double copy_bytes(const staging *s) {
    double bytes = s->conv.kernels->element_bytes;
    for (int i = 0; i < s->conv.dimension_count; i++) {
        const frit_conv_dimension *dim = &s->conv.dimensions[i];
        if (is_padded(s, i))
            bytes *=
                (double)covered(dim, i == s->cuts[BANDS].dimension ? s->cuts[BANDS].size : dim->size[FRIT_C]).count;
        else
            bytes *= (double)(i < BANDS ? s->cuts[i].size : dim->size[FRIT_A]);
    }
    return bytes;
}

/* Makes a cut just fine enough, in steps of `grain`. */
static void shrink(const staging *s, cut *c, int64_t grain) {
    double fitting = (double)c->size * SLICE_BYTES / copy_bytes(s);
    if (fitting < (double)c->size)
        c->size = frit_min(c->size, frit_max(1, (int64_t)fitting / grain) * grain);
}

static int64_t input_stride(const staging *s, int dimension) {
    return s->conv.dimensions[dimension].size[FRIT_A] > 1 ? llabs(s->conv.dimensions[dimension].stride[FRIT_A]) : 0;
}

static void leave_uncut(staging *s) {
    for (cut *c = s->cuts; c < s->cuts + CUTS; c++)
        c->size = s->conv.dimensions[c->dimension].size[FRIT_C];
}

static void count_slices(staging *s) {
    s->slice_count = 1;
    for (cut *c = s->cuts; c < s->cuts + CUTS; c++) {
        const frit_conv_dimension *dim = &s->conv.dimensions[c->dimension];
        c->slices = frit_ceil_div(dim->size[FRIT_C], c->size);
        c->advance = c->size * dim->window_stride;
        s->slice_count *= c->slices;
    }
}

/* Only what is more major than the bands is cut, so that a slice is made of long stretches of the input. */
static void cut_padded(staging *s) {
    cut *bands = &s->cuts[BANDS];
    const frit_conv_dimension *dim = &s->conv.dimensions[bands->dimension];
    int major = input_stride(s, FRIT_IMAGES) > input_stride(s, FRIT_GROUPS) ? FRIT_IMAGES : FRIT_GROUPS;
    const int order[] = {major, FRIT_GROUPS + FRIT_IMAGES - major};
    for (size_t i = 0; i < FRIT_COUNT(order); i++) {
        if (input_stride(s, order[i]) > input_stride(s, bands->dimension))
            shrink(s, &s->cuts[order[i]], 1);
    }
    if (dim->input_dilation == 1)
        shrink(s, bands, BAND_WINDOWS * frit_ceil_div(covered(dim, 1).count, dim->window_stride));
    count_slices(s);
    if (s->slice_count < FEWEST_SLICES)
        leave_uncut(s);
}

static void cut_groups_last(staging *s) {
    cut *groups = &s->cuts[FRIT_GROUPS];
    groups->size = frit_min(groups->size, (int64_t)FRIT_MICROTILE_VECTORS * s->conv.kernels->lanes);
    shrink(s, groups, s->conv.kernels->lanes);
    shrink(s, &s->cuts[FRIT_IMAGES], 1);
}

/* The copy keeps the order of the input's dimensions. */
static int64_t lay_out_copy(const staging *s, frit_conv_dimension *dimensions) {
    int64_t stride = s->conv.kernels->element_bytes;
    bool taken[MOST_DIMENSIONS] = {[FRIT_GROUPS] = s->groups_last, [FRIT_OUTPUT_FEATURES] = true};
    if (s->groups_last) {
        dimensions[FRIT_GROUPS].stride[FRIT_A] = stride;
        stride *= frit_round_up(dimensions[FRIT_GROUPS].size[FRIT_A], s->conv.kernels->lanes);
    }
    for (;;) {
        int minor = -1;
        for (int i = s->conv.dimension_count - 1; i >= 0; i--) {
            if (!taken[i] && (minor < 0 || llabs(s->conv.dimensions[i].stride[FRIT_A]) <
                                               llabs(s->conv.dimensions[minor].stride[FRIT_A])))
                minor = i;
        }
        if (minor < 0)
            return frit_round_up(stride, FRIT_ALIGNMENT);
        taken[minor] = true;
        dimensions[minor].stride[FRIT_A] = stride;
        stride *= dimensions[minor].size[FRIT_A];
    }
}

/* Plans the slices of one kind, if there are any, and returns the cycles that they take together. */
static double plan_slices(frit_arena *arena, staging *s, int kind) {
    int64_t sizes[CUTS];
    int64_t count = 1;
    for (int i = 0; i < CUTS; i++) {
        int64_t whole = s->conv.dimensions[s->cuts[i].dimension].size[FRIT_C];
        sizes[i] = kind >> i & 1 ? whole % s->cuts[i].size : s->cuts[i].size;
        count *= kind >> i & 1 ? sizes[i] > 0 : whole / sizes[i];
    }
    if (count == 0)
        return 0;
    frit_conv_geometry conv = frit_copy_geometry(arena, &s->conv);
    conv.origin.in[FRIT_A] = 0;
    conv.c_bytes = s->slice_count == 1 ? conv.c_bytes : 0;
    for (int i = 0; i < CUTS; i++) {
        conv.dimensions[s->cuts[i].dimension].size[FRIT_C] = sizes[i];
        if (i < BANDS)
            conv.dimensions[i].size[FRIT_A] = sizes[i];
    }
    for (int i = 0; i < conv.dimension_count; i++) {
        frit_conv_dimension *dim = &conv.dimensions[i];
        if (!is_padded(s, i))
            continue;
        frit_range range = covered(dim, dim->size[FRIT_C]);
        s->starts[i] = range.first;
        dim->size[FRIT_A] = range.count;
        dim->padding += range.first * dim->input_dilation;
    }
    int64_t bytes = lay_out_copy(s, conv.dimensions);
    s->slices[kind] = FRIT_NEW(arena, slice);
    *s->slices[kind] = (slice){frit_plan_convolution(arena, &conv), conv.dimensions, bytes};

    int64_t row_bytes = bytes;
    for (int i = FRIT_FIRST_SPATIAL; i < conv.dimension_count && !s->groups_last; i++)
        row_bytes = frit_min(row_bytes, conv.dimensions[i].stride[FRIT_A] * conv.dimensions[i].size[FRIT_A]);
    double vectors = (double)bytes / (conv.kernels->element_bytes * conv.kernels->lanes);
    double copying = SLICE_START + ROW_COPY * (double)bytes / (double)row_bytes + VECTOR_COPY * vectors;
    return (double)count * (s->slices[kind]->plan.cycles + copying);
}

/* Either the slices of every kind run the epilogue, or none do. */
static bool take_epilogue(frit_arena *arena, staging *s) {
    frit_stages *stages = s->conv.stages;
    if (!stages || !stages->at[FRIT_C] || s->conv.input != FRIT_A)
        return false;
    for (size_t kind = 0; kind < FRIT_COUNT(s->slices); kind++)
        if (s->slices[kind] && !frit_can_run_epilogue(&s->slices[kind]->plan, stages->at[FRIT_C]))
            return false;
    const frit_stage *epilogue = frit_redo_before_epilogue(arena, &s->conv);
    for (size_t kind = 0; kind < FRIT_COUNT(s->slices); kind++) {
        frit_stages own = {.at[FRIT_C] = epilogue, .is_stored[FRIT_C] = stages->is_stored[FRIT_C]};
        if (s->slices[kind])
            frit_take_stages(&s->slices[kind]->plan, &own, FRIT_A);
        stages->is_stored[FRIT_C] = own.is_stored[FRIT_C];
    }
    stages->at[FRIT_C] = NULL;
    return true;
}

static frit_routine schedule(frit_arena *arena, const frit_library_options *options, staging *s, double cycles) {
    s->conv = frit_copy_geometry(arena, &s->conv);
    frit_routine routine = {.run = s->groups_last ? run_staged : run_padded};
    if (take_epilogue(arena, s))
        routine.run = run_padded_with_epilogue;
    s->workers =
        frit_useful_workers(frit_library_machine(options), cycles, options->threads) > 1 ? options->threads : 1;
    int sharers = s->slice_count == 1 ? s->workers : 1;
    for (size_t kind = 0; kind < FRIT_COUNT(s->slices); kind++) {
        slice *one = s->slices[kind];
        if (!one)
            continue;
        int64_t limit = options->workspace_limit;
        limit = limit > 0 ? frit_max(1, limit / (s->workers / sharers) - one->copy_bytes) : 0;
        frit_schedule_contraction(&one->plan, frit_library_machine(options), sharers, limit);
        if (sharers > 1)
            frit_share_packing(&one->plan, frit_library_machine(options), sharers, limit);
        frit_packer *packer =
            options->keeps_packings && s->slice_count == 1
                ? frit_offer_packer(arena, &one->plan, frit_library_machine(options), sharers, s->conv.input)
                : NULL;
        if (packer)
            packer->also_reads_operand = true;
        routine.packer = packer;
        s->worker_bytes =
            frit_max(s->worker_bytes, one->copy_bytes + (int64_t)frit_contraction_workspace_bytes(&one->plan));
    }
    routine.state = FRIT_COPY(arena, staging, s, 1);
    routine.workspace_bytes = (size_t)(s->worker_bytes * (s->workers / sharers));
    return routine;
}

static double stage(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                    bool groups_last, frit_routine *out) {
    staging s = {*conv, groups_last, FRIT_ARRAY(arena, int64_t, conv->dimension_count),
                 .cuts = {{.dimension = FRIT_GROUPS}, {.dimension = FRIT_IMAGES}, {.dimension = FRIT_FIRST_SPATIAL}}};
    for (int i = FRIT_FIRST_SPATIAL; i < conv->dimension_count; i++) {
        if (input_stride(&s, i) > input_stride(&s, s.cuts[BANDS].dimension))
            s.cuts[BANDS].dimension = i;
    }
    leave_uncut(&s);
    (groups_last ? cut_groups_last : cut_padded)(&s);
    count_slices(&s);
    int64_t others = (conv->elements[FRIT_B] + conv->elements[FRIT_C]) * conv->kernels->element_bytes;
    if (copy_bytes(&s) > (double)frit_max(MOST_COPY_BYTES, s.slice_count == 1 ? others / SMALL_SHARE : 0))
        return INFINITY;
    double cycles = 0;
    for (int kind = 0; kind < 1 << CUTS; kind++)
        cycles += plan_slices(arena, &s, kind);
    if (out)
        *out = schedule(arena, options, &s, cycles);
    return cycles;
}

double frit_convolve_padded(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                            frit_routine *out) {
    for (const frit_conv_dimension *dim = conv->dimensions + FRIT_FIRST_SPATIAL;
         dim < conv->dimensions + conv->dimension_count; dim++) {
        frit_range range = covered(dim, dim->size[FRIT_C]);
        if (range.first < 0 || range.first + range.count > dim->size[FRIT_A])
            return stage(arena, options, conv, false, out);
    }
    return INFINITY;
}

double frit_convolve_groups_last(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                                 frit_routine *out) {
    const frit_conv_dimension *groups = &conv->dimensions[FRIT_GROUPS];
    if (conv->dimension_count == FRIT_FIRST_SPATIAL || groups->size[FRIT_A] <= conv->kernels->lanes / 2 ||
        groups->stride[FRIT_A] == conv->kernels->element_bytes)
        return INFINITY;
    return stage(arena, options, conv, true, out);
}
