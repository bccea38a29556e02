/* A loaded image as text:
 *
 *   0: dot_general p0 p1 -> b3; 4096 bytes of workspace
 *   1: fusion of 4 strips, in 2 tasks
 *       k0 b3 -> s0
 *       k1 s0 -> r0
 *   scratch: 5120 bytes
 *       b3: 1024 bytes at 4096, live from 1 to 2
 *
 * p is a parameter, r a result, c a constant, b a scratch buffer, s a strip buffer or a stage's tile, and k a kernel.
 */
#include "loader/load.h"

#include <inttypes.h>

typedef struct printer {
    frit_text *text;
    const frit_loaded_image *loaded;
    const frit_image *image;
} printer;

static void print_buffer(const printer *p, int64_t number) {
    frit_print_buffer_name(p->text, p->loaded->buffers, number);
}

/* An arrow comes before the buffer at `first_output`. */
static void print_buffers(const printer *p, frit_ints buffers, int64_t first_output) {
    for (int i = 0; i < buffers.count; i++) {
        frit_print(p->text, i == first_output ? " ->" : "");
        print_buffer(p, buffers.at[i]);
    }
}

static void print_kernel_call(const printer *p, const frit_image_step *step, const frit_kernel_call *call) {
    frit_ints slots = frit_image_list(p->image, call->slots);
    frit_text_printf(p->text, "k%" PRId64, call->kernel);
    for (int i = 0; i < slots.count; i++) {
        frit_print(p->text, i == call->input_count ? " ->" : "");
        if (slots.at[i] < 0)
            frit_text_printf(p->text, " s%" PRId64, ~slots.at[i]);
        else
            print_buffer(p, frit_image_list(p->image, step->arrays).at[slots.at[i]]);
    }
    frit_print(p->text, "\n");
}

static void print_heading(const printer *p, int64_t id) {
    const frit_image_step *step = &p->image->steps.at[id];
    const frit_loaded_step *loaded = &p->loaded->steps[id];
    switch (step->kind) {
    case FRIT_STEP_FUSION:
        frit_print(p->text, "fusion");
        if (step->fusion.strips > 1)
            frit_text_printf(p->text, " of %" PRId64 " strips", step->fusion.strips);
        if (loaded->tasks > 1)
            frit_text_printf(p->text, ", in %" PRId64 " tasks", loaded->tasks);
        break;
    case FRIT_STEP_LIBRARY:
        frit_print(p->text, strchr(frit_ops[step->op].name, '.') + 1);
        print_buffers(p, frit_image_list(p->image, (frit_image_slice){step->arrays.first, step->library.types.count}),
                      step->library.operand_count);
        frit_print(p->text, step->library.shifts.count ? ", reading slices in place" : "");
        break;
    case FRIT_STEP_COPY:
        frit_print(p->text, "copy");
        print_buffers(p, FRIT_INTS(step->copy.from, step->copy.to), 1);
        break;
    case FRIT_STEP_WHILE:
        frit_print(p->text, step->loop.sharing == FRIT_SHARE_RANGES ? "ranges of" : "while");
        print_buffer(p, step->loop.sharing == FRIT_SHARE_RANGES ? step->loop.counter : step->loop.predicate);
        if (step->loop.counted_trips)
            frit_text_printf(p->text, ", counted to %" PRId64 " by the host", step->loop.counted_trips);
        frit_print(p->text, step->loop.swaps.count ? ", swapping" : "");
        print_buffers(p, frit_image_list(p->image, step->loop.swaps), -1);
        if (loaded->shared)
            frit_text_printf(p->text, ", with %" PRId64 " trips shared among %d threads", step->loop.trips,
                             loaded->shared->workers);
        if (loaded->shared && loaded->shared->threads > 1)
            frit_text_printf(p->text, ", and their steps among %d", loaded->shared->threads);
        break;
    case FRIT_STEP_CASE:
        frit_print(p->text, "case");
        print_buffer(p, step->branch.index);
        break;
    case FRIT_STEP_SMALL_LOOP:
        frit_print(p->text, step->op == FRIT_OP_WHILE ? "small loop" : "short steps");
        frit_text_printf(p->text, " k%" PRId64, step->small_loop.kernel);
        break;
    default: break;
    }
    if (p->loaded->buffers.at[step->workspace].bytes)
        frit_text_printf(p->text, "; %" PRId64 " bytes of workspace", p->loaded->buffers.at[step->workspace].bytes);
    frit_print(p->text, "\n");
}

static void print_block(const printer *p, int64_t block, int indent) {
    frit_ints ids = p->loaded->blocks[block].steps;
    for (int i = 0; i < ids.count; i++) {
        const frit_image_step *step = &p->image->steps.at[ids.at[i]];
        frit_wave wave = p->loaded->steps[ids.at[i]].wave;
        if (wave.count)
            frit_text_printf(p->text, "%*sthe next %d run side by side, %d at a time\n", indent, "", wave.count,
                             (int)frit_min(wave.count, wave.seats));
        frit_text_printf(p->text, "%*s%" PRId64 ": ", indent, "", ids.at[i]);
        print_heading(p, ids.at[i]);
        for (int64_t c = 0; c < frit_calls_of(step).count; c++) {
            frit_text_printf(p->text, "%*s", indent + 4, "");
            print_kernel_call(p, step, &p->image->calls.at[frit_calls_of(step).first + c]);
        }
        frit_image_slice blocks = frit_blocks_within(step);
        for (int64_t b = 0; b < blocks.count; b++)
            print_block(p, blocks.first + b, indent + 4);
    }
}

void frit_print_loaded_image(frit_text *text, const frit_loaded_image *loaded) {
    print_block(&(printer){text, loaded, loaded->image}, loaded->image->facts.main, 0);
    frit_text_printf(text, "scratch: %" PRId64 " bytes\n", loaded->buffer_bytes);
    for (int i = 0; i < loaded->buffers.count; i++) {
        const frit_image_buffer *buffer = &loaded->buffers.at[i];
        if (frit_takes_scratch(buffer) && buffer->part_bytes)
            frit_text_printf(text, "    b%d: %" PRId64 " bytes at %" PRId64 ", live from %d to %d\n", i, buffer->bytes,
                             buffer->offset, buffer->first, buffer->last);
    }
}
