#include "backends/gpu/item_kernels.h"

#include "backends/gpu/source.h"

enum { GROUP_SIZE = 64 };

frit_item_kernel frit_add_item_kernel(frit_gpu_program *program, int64_t items, const char *arrays, const char *body) {
    frit_item_kernel kernel = {program, program->kernel_count++, 1, items};
    for (const char *c = arrays; *c; c++)
        kernel.array_count += *c == ',';
    frit_text *text = &program->kernels;
    frit_begin_gpu_kernel(text, kernel.number, kernel.array_count, GROUP_SIZE);
    for (int i = 0; i < kernel.array_count; i++) {
        int type = (int)strcspn(arrays, " "), both = (int)strcspn(arrays, ",");
        frit_text_printf(text, "  GLOBAL %.*s *%.*s = (GLOBAL %.*s *)ADDRESS(%d);\n", type, arrays, both - type - 1,
                         arrays + type + 1, type, arrays, i);
        arrays += both + 1;
    }
    frit_text_printf(text, "  i64 item = GROUP * %d + LANE;\n  if (item >= %lld) return;\n%s}\n", GROUP_SIZE,
                     (long long)items, body);
    return kernel;
}

frit_status frit_launch_items(const frit_item_kernel *kernel, frit_driver *driver, void *const *arrays) {
    if (!kernel->program || !kernel->items)
        return NULL;
    frit_gpu_launch launch = {NULL, frit_ceil_div(kernel->items, GROUP_SIZE), GROUP_SIZE, arrays, kernel->array_count};
    return frit_launch_kernel(kernel->program, frit_gpu_of(driver), kernel->number, launch);
}

static frit_status run_items(const void *state, const frit_call *call) {
    return frit_launch_items(state, call->driver, call->arrays);
}

/* As library/linalg/permutation.c, with an item for each list of pivots. */
frit_routine frit_bind_gpu_permutation(frit_gpu_program *program, const frit_operation *operation) {
    frit_ints pivots = operation->operand_types[0].shape;
    long long count = pivots.at[pivots.count - 1], size = operation->result_types[0].shape.at[pivots.count - 1];
    frit_item_kernel kernel = frit_add_item_kernel(
        program, size ? frit_ints_product((frit_ints){pivots.at, pivots.count - 1}) : 0, "i32 pivots,i32 order",
        frit_format(program->arena,
                    "  const i64 count = %lld, size = %lld;\n"
                    "  pivots += item * count, order += item * size;\n"
                    "  for (i32 i = 0; i < size; i++) order[i] = i;\n"
                    "  for (i32 i = 0; i < count; i++) {\n"
                    "    i64 other = pivots[i] < 0 ? pivots[i] + size : pivots[i];\n"
                    "    i64 read = other < 0 ? 0 : other < size ? other : size - 1;\n"
                    "    i32 moved = order[i];\n"
                    "    order[i] = order[read];\n"
                    "    if (read == other) order[other] = moved;\n"
                    "  }\n",
                    count, size));
    return (frit_routine){.run = run_items, .state = FRIT_COPY(program->arena, frit_item_kernel, &kernel, 1)};
}

bool frit_is_item_routine(frit_routine routine) {
    return routine.run == run_items;
}
