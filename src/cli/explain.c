/* `frit explain`: what the compiler made of a program, and where its time and memory go. */
#include "api/explain.h"

#include "cli/session.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

/* A program with no locations of its own points into its text, which may have come by a pipe or in an executable. */
static const char *read_own_text(void *context, const char *file) {
    const frit_session *session = context;
    frit_str program = session->source.program;
    if (!frit_str_is(session->source.source_name, file) || memchr(program.data, '\0', program.size))
        return NULL;
    return frit_str_copy(session->arena, program).data;
}

static frit_status check_usage(const frit_invocation *invocation) {
    const char *cores = invocation->flags[FRIT_FLAG_CORES], *bandwidth = invocation->flags[FRIT_FLAG_BANDWIDTH];
    double count = frit_read_positive(cores);
    if (cores && (count < 1 || count != floor(count) || count > FRIT_MOST_THREADS))
        return frit_errorf(FRIT_INVALID_ARGUMENT, "--cores: expected a number from 1 to %d, but got '%s'",
                           FRIT_MOST_THREADS, cores);
    if (bandwidth && frit_read_positive(bandwidth) == 0)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "--bandwidth: expected GB a second, such as 400, but got '%s'",
                           bandwidth);
    if (bandwidth && !cores)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "--bandwidth is for a prediction, and so needs --cores");
    return cores && invocation->flags[FRIT_FLAG_NO_RUN]
               ? frit_errorf(FRIT_INVALID_ARGUMENT, "give --cores or --no-run, but not both: a prediction takes a run")
               : NULL;
}

static int explain_program(const frit_invocation *invocation) {
    frit_arena *arena = invocation->arena;
    frit_session *session = frit_open_program(invocation, false);
    const void **arguments = FRIT_ARRAY(arena, const void *, session->signature->parameter_count);
    if (invocation->operand_count > 1) {
        frit_load_arguments(session, invocation->operands + 1, invocation->operand_count - 1,
                            invocation->flags[FRIT_FLAG_RANDOM]);
        for (int i = 0; i < session->signature->parameter_count; i++)
            arguments[i] = frit_buffer_on_host(arena, session->arguments[i]);
    }
    frit_explain_request request = {.runs = !invocation->flags[FRIT_FLAG_NO_RUN],
                                    .arguments = arguments,
                                    .threads =
                                        frit_threads_narrow(session->devices->threads, session->info->options.threads),
                                    .cancel = frit_catch_interrupts(),
                                    .reader = {read_own_text, session},
                                    .simulated = {(int)frit_read_positive(invocation->flags[FRIT_FLAG_CORES]),
                                                  1e9 * frit_read_positive(invocation->flags[FRIT_FLAG_BANDWIDTH])}};
    frit_new_file *file = invocation->flags[FRIT_FLAG_OUTPUT] ? frit_begin_output(invocation, true) : NULL;
    frit_report report = frit_explain(arena, session->executable, &request);

    frit_text text = {.arena = arena}, page = text;
    if (invocation->flags[FRIT_FLAG_JSON]) {
        frit_print_report_json(&text, &report, false);
        frit_text_printf(&text, "\n");
    } else if (!frit_outputs_to_stdout(invocation)) {
        frit_print_summary(&text, &report, frit_wants_colour(STDOUT_FILENO));
    }
    if (file) {
        frit_print_page(&page, &report);
        frit_write(file, frit_text_str(&page));
        frit_finish_file(file, true);
    }
    frit_print_text(&text);
    return FRIT_EXIT_SUCCESS;
}

const frit_command frit_explain_command = {
    .name = "explain",
    .operands = "PROGRAM [INPUT...]",
    .summary = "Show a program's kernels, and where its time and memory go.",
    .details = FRIT_ABOUT_PROGRAMS FRIT_ABOUT_INPUTS
    "With no INPUT they are random. The program runs for about a second, and at least twice.\n",
    .examples = "  frit explain step.mlir\n"
                "  frit explain step.mlir inputs.npz -o step.html\n"
                "  frit explain --cores 64 step.mlir\n"
                "  frit explain --no-run --memory-limit 2G step.mlir\n",
    .flags = {[FRIT_FLAG_OUTPUT] =
                  "Also writes a page of HTML, with the graph, each kernel's code and memory over time.",
              [FRIT_FLAG_RANDOM] = "Makes up the arguments that the files leave.",
              [FRIT_FLAG_NO_RUN] = "Leaves out the times, and so needs no memory for the program's arrays.",
              [FRIT_FLAG_CORES] = "Also predicts the speed-up on so many cores, and the steps that would limit it.",
              [FRIT_FLAG_BANDWIDTH] = "Of the memory of those cores. Default: as much for each core as here.",
              [FRIT_FLAG_JSON] = "Prints every step, line and array as JSON, in place of the summary."},
    .least_operands = 1,
    .most_operands = INT_MAX,
    .check_usage = check_usage,
    .run = explain_program,
};
