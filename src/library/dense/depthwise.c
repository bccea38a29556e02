/* Depthwise convolutions of images with their features last. Each output takes only a few multiply-adds, so what counts
 * is to load little and to list nothing. A kernel slides along a row, and a task goes down a band of rows. Two tasks
 * read the rows between their bands, so an image with few rows is shared out by its features instead. */
#include "library/dense/convolution.h"
#include "library/dense/walk.h"

#include <math.h>

enum { FINISHED_BYTES = 8 << 10 }; /* An epilogue takes about so much at a time. */

/* Costs in cycles, as in plan.c. */
static const double TAP = 0.6;
static const double STORE = 1;

typedef struct depthwise {
    frit_conv_dimension images, rows, columns;
    frit_offsets origin;
    int64_t element_bytes, features;
    frit_depthwise_kernel kernel;
    const frit_stage *epilogue;
    bool keeps_sums_aside;
    int64_t block_features, bands, finished_rows;
    int64_t frame_offset, worker_bytes;
    bool is_shared;
} depthwise;

typedef struct job {
    const depthwise *d;
    const frit_call *call;
} job;

/* One row of the output. The addresses are those of the image and the first feature. */
static void convolve_row(const depthwise *d, frit_depthwise_tile *tile, int64_t row, const char *input,
                         const char *filter, char *output) {
    const frit_conv_dimension *down = &d->rows, *along = &d->columns;
    int64_t top = row * down->window_stride - down->padding;
    int64_t first_tap = frit_min(frit_max(-top, 0), down->size[FRIT_B]);
    tile->rows = frit_min(down->size[FRIT_B], down->size[FRIT_A] - top) - first_tap;
    input += (top + first_tap) * down->stride[FRIT_A];
    filter += first_tap * down->stride[FRIT_B];
    for (int64_t first = 0; first < along->size[FRIT_C]; first += FRIT_DEPTHWISE_POSITIONS) {
        tile->positions = frit_min(FRIT_DEPTHWISE_POSITIONS, along->size[FRIT_C] - first);
        int64_t left = first * along->window_stride - along->padding;
        int64_t covered = (tile->positions - 1) * along->window_stride + along->size[FRIT_B];
        int64_t low = frit_min(frit_max(-left, 0), covered);
        int64_t high = frit_max(frit_min(covered, along->size[FRIT_A] - left), low);
        tile->present = (1U << high) - (1U << low);
        d->kernel(tile, input + left * along->stride[FRIT_A], filter, output + first * tile->output_step);
    }
}

/* The index is a mixed-radix number. From its lowest digit: block of features, band, image. */
static void run_task(void *context, int64_t index, int worker) {
    const job *j = context;
    const depthwise *d = j->d;
    frit_range features = frit_piece(d->features, d->block_features,
                                     frit_take_digit(&index, frit_ceil_div(d->features, d->block_features)));
    frit_range band = frit_share(d->rows.size[FRIT_C], d->bands, frit_take_digit(&index, d->bands));
    int64_t offset = features.first * d->element_bytes, width = d->columns.size[FRIT_C];
    const char *input =
        (const char *)j->call->operands[FRIT_A] + d->origin.in[FRIT_A] + index * d->images.stride[FRIT_A];
    const char *filter = (const char *)j->call->operands[FRIT_B] + d->origin.in[FRIT_B];
    char *memory = (char *)j->call->workspace + worker * d->worker_bytes;
    frit_depthwise_tile tile = {features.count * d->element_bytes,
                                .input_step = d->columns.stride[FRIT_A],
                                d->columns.stride[FRIT_B],
                                d->features * d->element_bytes,
                                d->rows.stride[FRIT_A],
                                d->rows.stride[FRIT_B]};
    for (int64_t row = band.first; row < band.first + band.count; row += d->finished_rows) {
        int64_t rows = frit_min(d->finished_rows, band.first + band.count - row);
        int64_t position = (index * d->rows.size[FRIT_C] + row) * width;
        char *output =
            d->keeps_sums_aside ? memory : (char *)j->call->results[0] + position * tile.output_step + offset;
        for (int64_t r = 0; r < rows; r++)
            convolve_row(d, &tile, row + r, input + offset, filter + offset, output + r * width * tile.output_step);
        frit_stage_tile finished = {position, rows * width, features.first, features.count, output, tile.output_step};
        if (d->epilogue)
            d->epilogue->run(d->epilogue, j->call, &finished, memory + d->frame_offset);
    }
}

static frit_status run_depthwise(const void *state, const frit_call *call) {
    const depthwise *d = state;
    int64_t tasks = d->images.size[FRIT_C] * d->bands * frit_ceil_div(d->features, d->block_features);
    frit_parallel_for(d->is_shared ? call->threads : NULL, tasks, run_task, &(job){d, call});
    return NULL;
}

static bool is_plain(const frit_conv_dimension *dim) {
    return dim->tap_dilation == 1 && dim->input_dilation == 1;
}

/* A convolution along one dimension has one row. Returns false if this method does not apply. */
static bool describe(depthwise *d, const frit_conv_geometry *conv) {
    const frit_conv_dimension *dims = conv->dimensions, one_row = {{1, 1, 1}, {0}, 1, 1, 1, 0};
    int spatial = conv->dimension_count - FRIT_FIRST_SPATIAL;
    int64_t element = conv->kernels->element_bytes, features = dims[FRIT_GROUPS].size[FRIT_C];
    if (conv->input != FRIT_A || spatial < 1 || spatial > 2 || features % conv->kernels->lanes ||
        dims[FRIT_OUTPUT_FEATURES].size[FRIT_C] > 1 || dims[FRIT_INPUT_FEATURES].size[FRIT_A] > 1)
        return false;
    *d = (depthwise){dims[FRIT_IMAGES],
                     spatial == 2 ? dims[FRIT_FIRST_SPATIAL] : one_row,
                     dims[conv->dimension_count - 1],
                     conv->origin,
                     element,
                     .features = features};
    for (int array = 0; array < FRIT_ARRAYS; array++)
        if (dims[FRIT_GROUPS].stride[array] != element)
            return false;
    int64_t stride = features * element; /* C must be [image, row, column, feature]. */
    const frit_conv_dimension *const order[] = {&d->columns, &d->rows, &d->images};
    for (size_t i = 0; i < FRIT_COUNT(order); stride *= order[i++]->size[FRIT_C])
        if (order[i]->size[FRIT_C] > 1 && order[i]->stride[FRIT_C] != stride)
            return false;
    if (!is_plain(&d->rows) || !is_plain(&d->columns) || d->columns.size[FRIT_B] > FRIT_MOST_DEPTHWISE_TAPS ||
        d->columns.window_stride > FRIT_MOST_DEPTHWISE_STRIDE)
        return false;
    d->kernel = conv->kernels->depthwise[d->columns.size[FRIT_B]][d->columns.window_stride];
    return d->kernel != NULL;
}

static frit_routine schedule(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                             depthwise *d, double cycles) {
    const frit_machine *machine = frit_library_machine(options);
    const frit_stage *epilogue = conv->stages ? conv->stages->at[FRIT_C] : NULL;
    int64_t grain = conv->kernels->lanes, width = d->columns.size[FRIT_C];
    if (epilogue) {
        d->epilogue = epilogue;
        grain = frit_max(grain / frit_gcd(grain, epilogue->grain) * epilogue->grain, 1);
        cycles += epilogue->cycles;
        conv->stages->at[FRIT_C] = NULL;
    }
    int workers = frit_useful_workers(machine, cycles, options->threads);
    d->is_shared = workers > 1;
    int64_t images = d->images.size[FRIT_C], height = d->rows.size[FRIT_C];
    int64_t tasks = d->is_shared ? FRIT_TASKS_PER_WORKER * (int64_t)workers : 1;
    d->bands = frit_min(frit_ceil_div(tasks, images), frit_max(height / (2 * d->rows.size[FRIT_B] + 1), 1));
    int64_t blocks = images * d->bands < 2 * (int64_t)workers ? workers / frit_gcd(images * d->bands, workers) : 1;
    d->block_features = frit_min(frit_round_up(frit_ceil_div(d->features, frit_max(blocks, 1)), grain), d->features);
    int64_t row_bytes = width * d->block_features * d->element_bytes;
    d->finished_rows = frit_max(FINISHED_BYTES / row_bytes, 1);
    if (epilogue) {
        d->keeps_sums_aside = !conv->stages->is_stored[FRIT_C];
        d->frame_offset = d->keeps_sums_aside *
                          frit_round_up(d->finished_rows * width * d->features * d->element_bytes, FRIT_ALIGNMENT);
        d->worker_bytes = d->frame_offset + epilogue->frame_bytes;
    }
    return (frit_routine){.run = run_depthwise,
                          FRIT_COPY(arena, depthwise, d, 1),
                          (size_t)(d->worker_bytes * (d->is_shared ? options->threads : 1))};
}

double frit_convolve_depthwise(frit_arena *arena, const frit_library_options *options, const frit_conv_geometry *conv,
                               frit_routine *out) {
    depthwise d;
    if (!describe(&d, conv))
        return INFINITY;
    double vectors = (double)(d.images.size[FRIT_C] * d.rows.size[FRIT_C]) *
                     (double)frit_round_up(d.columns.size[FRIT_C], FRIT_DEPTHWISE_POSITIONS) * (double)d.features /
                     conv->kernels->lanes;
    double cycles = vectors * (TAP * (double)(d.rows.size[FRIT_B] * d.columns.size[FRIT_B]) + STORE);
    if (out)
        *out = schedule(arena, options, conv, &d, cycles);
    return cycles;
}
