#include "cli/command.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_bool interrupted;

bool frit_is_terminal(int descriptor) {
    const char *kind = getenv("TERM");
    return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0);
}

bool frit_wants_colour(int descriptor) {
    const char *refusal = getenv("NO_COLOR");
    return frit_is_terminal(descriptor) && !(refusal && *refusal);
}

void frit_print_error(frit_status error) {
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s %s\n",
                  frit_wants_colour(STDERR_FILENO) ? "\033[1;31mfrit:\033[0m" : "frit:", frit_status_message(error));
    frit_status_free(error);
}

static bool is_dash(const char *path) {
    return path && strcmp(path, "-") == 0;
}

const char *frit_name_of_path(const char *path) {
    return is_dash(path) ? "<stdin>" : path;
}

frit_str frit_read_file(frit_arena *arena, const char *path) {
    return is_dash(path) ? frit_read_to_end(arena, STDIN_FILENO, frit_name_of_path(path)) : frit_read_path(arena, path);
}

bool frit_outputs_to_stdout(const frit_invocation *invocation) {
    return is_dash(invocation->flags[FRIT_FLAG_OUTPUT]);
}

void frit_spare_inputs(const frit_invocation *invocation, const char *path, const char *flag) {
    struct stat output, input;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return;
    for (int i = 0; i < invocation->operand_count; i++) {
        const char *operand = invocation->operands[i];
        if ((is_dash(operand) ? fstat(STDIN_FILENO, &input) : stat(operand, &input)) == 0 &&
            input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            frit_fail(FRIT_INVALID_ARGUMENT, "%s is an input, and would be lost; give %s another file", path, flag);
    }
}

frit_new_file *frit_begin_output(const frit_invocation *invocation, bool is_text) {
    const char *path = invocation->flags[FRIT_FLAG_OUTPUT];
    if (is_dash(path) && !is_text && isatty(STDOUT_FILENO))
        frit_fail(FRIT_INVALID_ARGUMENT, "the output is binary, and standard output is a terminal; give -o a file");
    if (is_dash(path))
        return frit_begin_stream(invocation->arena, STDOUT_FILENO, "to standard output");
    frit_spare_inputs(invocation, path, "-o");
    return frit_begin_file(invocation->arena, path);
}

void frit_print_text(const frit_text *text) {
    (void)fwrite(frit_text_str(text).data, 1, text->size, stdout);
}

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
}

/* A shell has its background jobs ignore Ctrl-C, and so they go on doing. */
const atomic_bool *frit_catch_interrupts(void) {
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler == SIG_DFL && !interrupted)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART},
                  NULL);
    return &interrupted;
}

bool frit_was_interrupted(void) {
    return interrupted;
}

double frit_read_positive(const char *text) {
    char *end = NULL;
    double number = text ? strtod(text, &end) : 0;
    return end && !*end && number > 0 && isfinite(number) ? number : 0;
}
