/* A product's stages, as its routine calls them. */
#include "loader/kernels.h"

typedef struct loaded_stage {
    frit_stage stage;
    const frit_loaded_kernel *kernel;
    frit_ints slots;
    int64_t frame_offset; /* The arguments come first. */
} loaded_stage;

/* A kernel knows nothing of tiles: it gets the address at which the whole array would start. So it takes one row at a
 * time, unless the tile's rows are as far apart as the array's. */
static void run_stage(const frit_stage *self, const frit_call *call, const frit_stage_tile *tile, void *frame) {
    const loaded_stage *s = (const loaded_stage *)self;
    int64_t *arguments = frame, *bounds = arguments + s->slots.count;
    int64_t row_bytes = frit_stage_row_bytes(self), together = tile->pitch == row_bytes ? tile->rows : 1;
    bounds[2] = tile->column / self->grain;
    bounds[3] = frit_ceil_div(tile->column + tile->columns, self->grain);
    int64_t origin = (intptr_t)tile->address - tile->row * row_bytes - tile->column * self->element_bytes;
    for (int64_t row = tile->row; row < tile->row + tile->rows; row += together, origin += tile->pitch - row_bytes) {
        for (int i = 0; i < s->slots.count; i++)
            arguments[i] = s->slots.at[i] < 0 ? origin : (intptr_t)call->arrays[s->slots.at[i]];
        bounds[0] = row;
        bounds[1] = row + together;
        frit_run_kernel(s->kernel, arguments, (char *)frame + s->frame_offset);
    }
}

/* The micro-kernels prefetch the sums themselves. */
static void find_streams(const frit_loader *loader, frit_ints arrays, loaded_stage *s) {
    frit_stage *stage = &s->stage;
    int64_t elements = stage->rows * stage->columns, least = frit_machine_of(loader->request.options)->caches.l2 / 2;
    for (int i = 0; i < s->slots.count && stage->stream_count < FRIT_MOST_STREAMS; i++) {
        int64_t slot = s->slots.at[i];
        if (slot < 0)
            continue;
        const frit_image_buffer *buffer = &loader->image->buffers.at[arrays.at[slot]];
        bool is_listed = arrays.at[slot] == arrays.at[FRIT_C];
        for (int k = 0; k < stage->stream_count; k++)
            is_listed |= arrays.at[slot] == arrays.at[stage->streams[k].array];
        if (!is_listed && buffer->bytes >= least && buffer->bytes == elements * buffer->part_bytes)
            stage->streams[stage->stream_count++] = (frit_stage_stream){slot, buffer->part_bytes};
    }
}

static const frit_stage *bind_stage(frit_loader *loader, frit_ints arrays, const frit_kernel_call *call,
                                    frit_type type) {
    const frit_loaded_kernel *kernel = &loader->kernels[call->kernel];
    const frit_host_kernel *record = kernel->record;
    loaded_stage s = {.kernel = kernel,
                      frit_image_list(loader->image, call->slots),
                      frit_round_up(frit_kernel_argument_bytes(kernel), FRIT_ALIGNMENT)};
    s.stage = (frit_stage){record->grid[0], frit_type_elements(type) / record->grid[0],
                           record->grain,   frit_dtypes[type.dtype].bytes,
                           record->cycles,  s.frame_offset + frit_round_up(record->frame_bytes, FRIT_ALIGNMENT),
                           .run = run_stage};
    find_streams(loader, arrays, &s);
    bool has_source = s.slots.count == 2 && s.slots.at[0] >= 0 &&
                      loader->image->buffers.at[arrays.at[s.slots.at[0]]].bytes >= frit_type_bytes(type);
    s.stage.source = has_source ? (int)s.slots.at[0] : -1;
    return &FRIT_COPY(loader->arena, loaded_stage, &s, 1)->stage;
}

frit_stages frit_bind_stages(frit_loader *loader, const frit_image_step *step, const frit_operation *operation) {
    const frit_image *image = loader->image;
    frit_ints arrays = frit_image_list(image, step->arrays);
    frit_stages stages = {0};
    for (int array = 0; array < FRIT_ARRAYS; array++) {
        stages.is_stored[array] = true;
        if (step->library.stages[array] < 0)
            continue;
        frit_type type = array == FRIT_C ? operation->result_types[0] : operation->operand_types[array];
        stages.at[array] = bind_stage(loader, arrays, &image->calls.at[step->library.stages[array]], type);
        stages.is_stored[array] = image->buffers.at[arrays.at[array]].bytes > 0;
    }
    return stages;
}
