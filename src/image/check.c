#include "image/check.h"

#include "ops/sub_byte.h"

#include "kernel/kernel.h"
#include "ops/operation.h"

/* The planner's clock ticks a few times for each step and each block. */
enum { TICKS_PER_RECORD = 8 };
/* No type is larger, and sums of a few of these cannot overflow. */
#define MAX_BYTES (FRIT_MAX_ELEMENTS * 16)
#define MAX_KERNEL_BYTES (INT64_C(1) << 40)

typedef struct checker {
    const frit_image *image;
    int64_t last_time;
    int *depths;     /* Of the steps within each step. */
    bool *is_listed; /* For each step: a block has it. */
} checker;

void frit_require_of_image(bool holds, const char *rule) {
    if (!holds)
        frit_fail(FRIT_DATA_LOSS,
                  "the saved machine code is damaged (it is not true that %s); compile the program again", rule);
}

static bool is_between(int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
}

static void check_index(int64_t index, int64_t count) {
    frit_require_of_image(is_between(index, 0, count - 1), "each index is within its table");
}

static void check_slice(frit_image_slice slice, int64_t count) {
    frit_require_of_image(is_between(slice.first, 0, count) && is_between(slice.count, 0, count - slice.first),
                          "each slice is within its table");
}

void frit_check_string(const frit_image *image, frit_image_slice string) {
    check_slice(string, image->data.count - 1);
    frit_require_of_image(!image->data.at[string.first + string.count], "each string has an end");
}

static frit_ints checked_list(const frit_image *image, frit_image_slice list) {
    check_slice(list, image->numbers.count);
    return frit_image_list(image, list);
}

static frit_ints checked_buffers(const frit_image *image, frit_image_slice list) {
    frit_ints buffers = checked_list(image, list);
    for (int i = 0; i < buffers.count; i++)
        check_index(buffers.at[i], image->buffers.count);
    return buffers;
}

static frit_type checked_type(const frit_image *image, int64_t index) {
    check_index(index, image->types.count);
    check_index(image->types.at[index].dtype, FRIT_DTYPE_COUNT);
    frit_type type = {(frit_dtype)image->types.at[index].dtype, checked_list(image, image->types.at[index].shape)};
    frit_require_of_image(type.shape.count <= FRIT_MAX_RANK && !frit_type_fault(type), "each type is valid");
    return type;
}

static void check_signature(const frit_image *image) {
    frit_check_string(image, image->facts.name);
    check_index(image->facts.parameter_count, (int64_t)image->values.count + 1);
    for (int i = 0; i < image->values.count; i++) {
        const frit_image_value *value = &image->values.at[i];
        int rank = checked_type(image, i).shape.count;
        frit_ints layout = checked_list(image, value->layout);
        frit_require_of_image(!layout.count || layout.count == rank, "each layout has its array's rank");
        for (int d = 0; d < layout.count; d++)
            frit_require_of_image(frit_ints_find(layout, d) >= 0, "each layout is a permutation");
        frit_check_string(image, value->memory_kind);
        frit_check_string(image, value->name);
        if (value->alias != -1)
            check_index(value->alias, image->facts.parameter_count);
    }
}

static void check_attribute(const frit_image *image, int index) {
    const frit_image_attribute *attribute = &image->attributes.at[index];
    check_index(attribute->kind, FRIT_ATTRIBUTE_DICTIONARY + 1);
    check_index(attribute->type, image->types.count);
    frit_check_string(image, attribute->name);
    frit_check_string(image, attribute->bytes);
    check_slice(attribute->entries, index);
}

static void check_buffer(const checker *c, const frit_image_buffer *buffer) {
    const frit_image *image = c->image;
    int64_t parameters = image->facts.parameter_count;
    check_index(buffer->kind, FRIT_BUFFER_CONSTANT + 1);
    frit_require_of_image(is_between(buffer->bytes, 0, MAX_BYTES) && is_between(buffer->part_bytes, 0, 8),
                          "each buffer has a valid size");
    frit_require_of_image(buffer->first >= 0 && is_between(buffer->last, -1, c->last_time),
                          "each buffer has a valid lifetime");
    if (buffer->kind == FRIT_BUFFER_CONSTANT) {
        check_index(buffer->index, image->buffers.count);
        check_slice((frit_image_slice){buffer->offset, buffer->bytes}, image->facts.constant_bytes);
    } else if (buffer->kind != FRIT_BUFFER_SCRATCH) {
        bool is_result = buffer->kind == FRIT_BUFFER_RESULT;
        check_index(buffer->index, is_result ? image->values.count - parameters : parameters);
        frit_type type = checked_type(image, buffer->index + (is_result ? parameters : 0));
        frit_require_of_image(buffer->bytes == frit_stored_bytes(type, image->facts.packs_sub_bytes),
                              "each buffer has the size of its value");
    }
}

static void check_kernel(const frit_image *image, const frit_image_kernel *record) {
    frit_require_of_image(record->form == FRIT_MACHINE_CODE || record->form == FRIT_KERNEL_IR,
                          "each kernel is for the host");
    const frit_host_kernel *kernel = &record->host;
    check_slice(kernel->code, image->code.count);
    frit_require_of_image(kernel->code.count && kernel->code.first % FRIT_ALIGNMENT == 0, "each kernel is aligned");
    frit_require_of_image(is_between(kernel->instruction_bytes, 0, kernel->code.count) &&
                              is_between(kernel->frame_bytes, 0, MAX_KERNEL_BYTES) &&
                              is_between(kernel->lanes, 1, FRIT_MAX_LANES) &&
                              is_between(kernel->first_table, 0, FRIT_MAX_OPS_AND_VALUES) && kernel->cycles >= 0,
                          "each kernel has valid sizes");
    check_index(kernel->grid_rank, FRIT_MAX_GRID_RANK + 1);
    frit_type grid = {FRIT_BOOL, {kernel->grid, (int)kernel->grid_rank}};
    frit_require_of_image(!frit_type_fault(grid), "each grid is valid");
    frit_ints tables = checked_list(image, kernel->tables);
    frit_require_of_image(tables.count % 2 == 0, "each table has a size");
    for (int i = 0; i < tables.count; i += 2)
        frit_check_string(image, (frit_image_slice){tables.at[i], tables.at[i + 1]});
}

static void check_calls(const frit_image *image, const frit_image_step *step, int64_t own_buffers) {
    frit_image_slice calls = frit_calls_of(step);
    check_slice(calls, image->calls.count);
    for (int64_t i = 0; i < calls.count; i++) {
        const frit_kernel_call *call = &image->calls.at[calls.first + i];
        check_index(call->kernel, image->kernels.count);
        frit_ints slots = checked_list(image, call->slots);
        check_index(call->input_count, (int64_t)slots.count + 1);
        for (int k = 0; k < slots.count; k++)
            frit_require_of_image(is_between(slots.at[k], -own_buffers, step->arrays.count - 1),
                                  "each slot names an array");
    }
}

static void check_fusion(const frit_image *image, const frit_image_step *step) {
    frit_require_of_image(step->fusion.calls.count && is_between(step->fusion.strips, 1, FRIT_MAX_ELEMENTS),
                          "each fusion has kernels and strips");
    frit_ints strip_bytes = checked_list(image, step->fusion.strip_bytes);
    for (int64_t i = 0, total = 0; i < strip_bytes.count; total += strip_bytes.at[i++])
        frit_require_of_image(is_between(strip_bytes.at[i], 0, MAX_KERNEL_BYTES - total),
                              "each strip has a valid size");
    check_calls(image, step, strip_bytes.count);
}

static void check_shifts(const frit_image *image, const frit_image_step *step) {
    frit_require_of_image(checked_list(image, step->library.shifts).count % FRIT_SHIFT_NUMBERS == 0,
                          "each shift is whole");
    const frit_image_shift *shifts = frit_image_shifts(image, step);
    for (const frit_image_shift *shift = shifts; shift < shifts + frit_count_shifts(step); shift++) {
        check_index(shift->operand, step->library.operand_count);
        check_index(shift->dtype, FRIT_DTYPE_COUNT);
        frit_require_of_image(is_between(shift->start, -1, step->arrays.count - 1) &&
                                  is_between(shift->stride, 1, MAX_BYTES) &&
                                  is_between(shift->limit, 0, MAX_BYTES / shift->stride),
                              "each shift is in range");
    }
}

static void check_stages(const frit_image *image, const frit_image_step *step) {
    bool is_product = (step->op == FRIT_OP_DOT || step->op == FRIT_OP_CONVOLUTION) &&
                      step->library.types.count == FRIT_PRODUCT_STAGES;
    for (int64_t s = 0, next = frit_calls_of(step).first; s < FRIT_PRODUCT_STAGES; s++) {
        if (step->library.stages[s] == -1)
            continue;
        frit_require_of_image(is_product && step->library.stages[s] == next, "a product's stages are in order");
        check_index(next, image->calls.count);
        check_index(image->calls.at[next].kernel, image->kernels.count);
        const frit_host_kernel *kernel = &image->kernels.at[image->calls.at[next++].kernel].host;
        int64_t elements = frit_type_elements(checked_type(image, step->library.types.first + s));
        frit_require_of_image(kernel->grid_rank && kernel->grid[0] && elements && elements % kernel->grid[0] == 0 &&
                                  is_between(kernel->grain, 1, FRIT_MAX_ELEMENTS),
                              "each stage has rows");
    }
    check_calls(image, step, 1);
}

static void check_library_call(const frit_image *image, const frit_image_step *step) {
    check_slice(step->library.types, image->types.count);
    check_index(step->library.operand_count, step->library.types.count + 1);
    frit_require_of_image(step->library.types.count <= step->arrays.count, "an op has an array for each type");
    checked_list(image, step->library.attributes);
    if (step->library.comparator != -1)
        check_index(step->library.comparator, image->kernels.count);
    check_shifts(image, step);
    check_stages(image, step);
}

static void check_loop(const checker *c, const frit_image_step *step) {
    const frit_image *image = c->image;
    check_index(step->loop.condition, image->blocks.count);
    frit_require_of_image(step->loop.body == step->loop.condition + 1, "a loop's body follows its condition");
    check_index(step->loop.predicate, image->buffers.count);
    frit_require_of_image(checked_buffers(image, step->loop.swaps).count % 2 == 0, "swaps come in pairs");
    frit_require_of_image(step->loop.trips >= 0 && step->loop.counted_trips >= 0, "no loop has a negative count");
    check_index(step->loop.counter, image->buffers.count);
    check_index(step->loop.sharing, FRIT_SHARE_RANGES + 1);
}

static void check_small_loop(const frit_image *image, const frit_image_step *step) {
    check_index(step->small_loop.kernel, image->kernels.count);
    check_index(step->small_loop.read_count, step->arrays.count + 1);
    frit_require_of_image(image->kernels.at[step->small_loop.kernel].host.first_table ==
                              image->buffers.count + FRIT_SMALL_LOOP_WORDS,
                          "a small loop takes every buffer");
}

/* Returns how deep its steps nest. They must come before the step of this number. */
static int check_block(const checker *c, int64_t block, int before) {
    check_index(block, c->image->blocks.count);
    frit_ints steps = checked_list(c->image, c->image->blocks.at[block]);
    int depth = 0;
    for (int i = 0; i < steps.count; i++) {
        check_index(steps.at[i], before);
        frit_require_of_image(!c->is_listed[steps.at[i]], "each step is in one block");
        c->is_listed[steps.at[i]] = true;
        depth = (int)frit_max(depth, c->depths[steps.at[i]] + 1);
    }
    return depth;
}

static void check_step(const checker *c, int id) {
    const frit_image *image = c->image;
    const frit_image_step *step = &image->steps.at[id];
    check_index(step->kind, FRIT_STEP_ABSORBED + 1);
    check_index(step->op, FRIT_OP_COUNT);
    frit_check_string(image, step->file);
    frit_check_string(image, step->name);
    checked_buffers(image, step->arrays);
    check_index(step->workspace, image->buffers.count);
    switch (step->kind) {
    case FRIT_STEP_FUSION: check_fusion(image, step); break;
    case FRIT_STEP_LIBRARY: check_library_call(image, step); break;
    case FRIT_STEP_WHILE: check_loop(c, step); break;
    case FRIT_STEP_SMALL_LOOP: check_small_loop(image, step); break;
    case FRIT_STEP_COPY:
        check_index(step->copy.from, image->buffers.count);
        check_index(step->copy.to, image->buffers.count);
        break;
    case FRIT_STEP_CASE:
        check_index(step->branch.index, image->buffers.count);
        frit_require_of_image(step->branch.branches.count > 0, "each case has a branch");
        break;
    default: break;
    }
    frit_image_slice blocks = frit_blocks_within(step);
    check_slice(blocks, image->blocks.count);
    for (int64_t b = 0; b < blocks.count; b++)
        c->depths[id] = (int)frit_max(c->depths[id], check_block(c, blocks.first + b, id));
    /* Fitting to a memory limit adds loops to those that a program may have. */
    frit_require_of_image(c->depths[id] <= 2 * FRIT_MAX_NESTING, "steps nest within the limit");
}

void frit_check_image(frit_arena *arena, const frit_image *image) {
    frit_arena *scratch = frit_arena_child(arena);
    checker c = {image, TICKS_PER_RECORD * ((int64_t)image->steps.count + image->blocks.count),
                 FRIT_ARRAY(scratch, int, image->steps.count), FRIT_ARRAY(scratch, bool, image->steps.count)};
    for (int i = 0; i < image->types.count; i++)
        checked_type(image, i);
    check_signature(image);
    for (int i = 0; i < image->attributes.count; i++)
        check_attribute(image, i);
    for (int i = 0; i < image->buffers.count; i++)
        check_buffer(&c, &image->buffers.at[i]);
    for (int i = 0; i < image->kernels.count; i++)
        check_kernel(image, &image->kernels.at[i]);
    for (int i = 0; i < image->steps.count; i++)
        check_step(&c, i);
    check_block(&c, image->facts.main, image->steps.count);
    frit_arena_end(scratch);
}
