#include "image/accesses.h"

void frit_visit_written(const frit_image *image, const frit_image_step *step,
                        void (*visit)(void *context, int64_t buffer), void *context) {
    frit_ints arrays = frit_image_list(image, step->kind == FRIT_STEP_WHILE ? step->loop.swaps : step->arrays);
    frit_image_slice calls = frit_calls_of(step);
    for (int64_t c = 0; c < calls.count; c++) {
        const frit_kernel_call *call = &image->calls.at[calls.first + c];
        frit_ints slots = frit_image_list(image, call->slots);
        for (int64_t i = call->input_count; i < slots.count; i++)
            if (slots.at[i] >= 0)
                visit(context, arrays.at[slots.at[i]]);
    }
    frit_image_slice written = {0, step->kind == FRIT_STEP_FUSION ? 0 : arrays.count};
    if (step->kind == FRIT_STEP_SMALL_LOOP)
        written = (frit_image_slice){step->small_loop.read_count, arrays.count - step->small_loop.read_count};
    if (step->kind == FRIT_STEP_LIBRARY)
        written =
            (frit_image_slice){step->library.operand_count, step->library.types.count - step->library.operand_count};
    for (int64_t i = 0; i < written.count; i++)
        visit(context, arrays.at[written.first + i]);
    if (step->kind == FRIT_STEP_COPY)
        visit(context, step->copy.to);
}
