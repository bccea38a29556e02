/* `frit bench`: times calls of a program, one after another. */
#include "api/timing.h"
#include "base/clock.h"
#include "cli/session.h"
#include "report/json.h"
#include "report/words.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_RUNS = 10 * 1000 * 1000, LEAST_RUNS = 5, BAR_WIDTH = 30, LONGEST_NAME = 80 };
static const double DEFAULT_SECONDS = 3, LONGEST_WARM_UP_SECONDS = 0.2, REDRAW_SECONDS = 0.1;
static const int percentiles[] = {50, 90, 95, 99};

typedef struct benchmark {
    frit_session *session;
    frit_buffer **arguments; /* The session's own, or copies of those that the program donates. */
    int runs;                /* 0 if the time decides. */
    double seconds;
    bool shows_progress;
    double first_seconds;
    FRIT_VECTOR(double) latencies;
} benchmark;

static frit_status check_usage(const frit_invocation *invocation) {
    const char *runs = invocation->flags[FRIT_FLAG_RUNS], *seconds = invocation->flags[FRIT_FLAG_SECONDS];
    double count = frit_read_positive(runs);
    if (runs && (count < 1 || count != floor(count) || count > MOST_RUNS))
        return frit_errorf(FRIT_INVALID_ARGUMENT, "--runs: expected a number from 1 to %d, but got '%s'", MOST_RUNS,
                           runs);
    if (seconds && frit_read_positive(seconds) == 0)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "--seconds: expected a number such as 10 or 0.5, but got '%s'",
                           seconds);
    return runs && seconds ? frit_errorf(FRIT_INVALID_ARGUMENT, "give --runs or --seconds, but not both") : NULL;
}

static void drop_copies(void *context) {
    const benchmark *b = context;
    for (int i = 0; i < b->session->signature->parameter_count; i++)
        if (b->arguments[i] != b->session->arguments[i])
            frit_drop_buffers(&b->arguments[i], 1);
}

/* Every call gets the same arguments. The copies that it consumes are made before its clock starts. */
static double time_call(const benchmark *b) {
    frit_session *session = b->session;
    frit_drop_buffers(session->results, session->signature->result_count);
    for (int i = 0; i < session->signature->parameter_count; i++) {
        if (session->signature->is_donated[i])
            frit_require(frit_buffer_copy(session->arguments[i], session->devices->at, &b->arguments[i]));
        else
            b->arguments[i] = session->arguments[i];
    }
    int64_t begun = frit_nanoseconds();
    frit_launch_session(session, b->arguments);
    double seconds = frit_seconds_since(begun);
    drop_copies((void *)b);
    return seconds;
}

static void draw_progress(const benchmark *b, double done) {
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH ? '#' : '.';
    (void)fprintf(stderr, "\r[%s] %3.0f%%  %d runs", bar, 100 * done, b->latencies.count);
}

static void measure(void *context) {
    benchmark *b = context;
    if (b->shows_progress)
        draw_progress(b, 0);
    b->first_seconds = time_call(b);
    double warm_up = fmin(LONGEST_WARM_UP_SECONDS, b->seconds / 10) - b->first_seconds, drawn = 0;
    for (int64_t begun = frit_nanoseconds(); frit_seconds_since(begun) < warm_up;)
        time_call(b);
    for (int64_t begun = frit_nanoseconds();;) {
        double seconds = time_call(b), elapsed = frit_seconds_since(begun);
        FRIT_PUSH(b->session->arena, b->latencies, seconds);
        double count = b->latencies.count;
        double done =
            b->runs ? count / b->runs : fmax(fmin(elapsed / b->seconds, count / LEAST_RUNS), count / MOST_RUNS);
        if (done >= 1)
            return;
        if (b->shows_progress && elapsed > drawn + REDRAW_SECONDS) {
            draw_progress(b, done);
            drawn = elapsed;
        }
    }
}

static double latency_at(const benchmark *b, int percentile) {
    return frit_percentile(b->latencies.at, b->latencies.count, percentile / 100.0);
}

static void print_json(frit_text *text, const benchmark *b, double mean) {
    const frit_executable_info *info = b->session->info;
    frit_json_open(text, NULL, '{');
    frit_json_str(text, "name", frit_program_name(info));
    frit_json_string(text, "isa", frit_target_name(&info->options));
    frit_json_int(text, "threads", info->options.threads);
    frit_json_number(text, "compile_seconds", info->compile_seconds);
    frit_json_number(text, "first_run_seconds", b->first_seconds);
    frit_json_int(text, "runs", b->latencies.count);
    frit_json_number(text, "runs_per_second", 1 / mean);
    frit_json_open(text, "latency_seconds", '{');
    frit_json_number(text, "mean", mean);
    for (size_t i = 0; i < FRIT_COUNT(percentiles); i++)
        frit_json_number(text, frit_format(text->arena, "p%d", percentiles[i]), latency_at(b, percentiles[i]));
    frit_text_printf(text, "}}\n");
}

static void print_table(frit_text *text, const benchmark *b, double mean) {
    frit_arena *arena = text->arena;
    const frit_executable_info *info = b->session->info;
    const char *name = frit_printable(arena, frit_program_name(info), LONGEST_NAME);
    frit_text_printf(text, "%s: %s with %s and %s\n",
                     frit_styled(arena, frit_wants_colour(STDOUT_FILENO), FRIT_BOLD, name),
                     frit_say_many(arena, b->latencies.count, "run"), frit_target_name(&info->options),
                     frit_say_many(arena, info->options.threads, "thread"));
    frit_text_printf(text, "compile     %s\n", frit_say_seconds(arena, info->compile_seconds));
    frit_text_printf(text, "first run   %s\n", frit_say_seconds(arena, b->first_seconds));
    frit_text_printf(text, "throughput  %s runs/s\n", frit_say_number(arena, 1 / mean));
    frit_text_printf(text, "latency     mean %s", frit_say_seconds(arena, mean));
    for (size_t i = 0; i < FRIT_COUNT(percentiles); i++)
        frit_text_printf(text, ", p%d %s", percentiles[i], frit_say_seconds(arena, latency_at(b, percentiles[i])));
    frit_text_printf(text, "\n");
}

static int run_benchmark(const frit_invocation *invocation) {
    frit_session *session = frit_open_program(invocation, true);
    frit_load_arguments(session, invocation->operands + 1, invocation->operand_count - 1,
                        invocation->operand_count == 1 || invocation->flags[FRIT_FLAG_RANDOM]);
    const char *seconds = invocation->flags[FRIT_FLAG_SECONDS];
    benchmark b = {.session = session,
                   .arguments = FRIT_ARRAY(invocation->arena, frit_buffer *, session->signature->parameter_count),
                   .runs = (int)frit_read_positive(invocation->flags[FRIT_FLAG_RUNS]),
                   .seconds = seconds ? frit_read_positive(seconds) : DEFAULT_SECONDS,
                   .shows_progress = frit_is_terminal(STDERR_FILENO)};
    frit_status error = frit_catch(measure, &b);
    drop_copies(&b);
    if (b.shows_progress)
        (void)fputs("\r\033[K", stderr);
    if (error && !(frit_was_interrupted() && b.latencies.count)) /* After Ctrl-C, the runs so far still count. */
        frit_raise(error);
    frit_status_free(error);

    double sum = 0;
    for (int i = 0; i < b.latencies.count; i++)
        sum += b.latencies.at[i];
    frit_text text = {.arena = invocation->arena};
    (invocation->flags[FRIT_FLAG_JSON] ? print_json : print_table)(&text, &b, sum / b.latencies.count);
    frit_print_text(&text);
    return FRIT_EXIT_SUCCESS;
}

const frit_command frit_bench_command = {
    .name = "bench",
    .operands = "PROGRAM [INPUT...]",
    .summary = "Measure a program's compile time, throughput and latency.",
    .details = FRIT_ABOUT_PROGRAMS FRIT_ABOUT_INPUTS
    "With no INPUT they are random. The calls follow one another, after a short warm-up. Ctrl-C ends them early.\n",
    .examples = "  frit bench step.mlir\n"
                "  frit bench step.frit inputs.npz --threads 1 --runs 1000 --json\n",
    .flags = {[FRIT_FLAG_RANDOM] = "Makes up the arguments that the files leave.",
              [FRIT_FLAG_RUNS] = "Times this many calls.",
              [FRIT_FLAG_SECONDS] = "Times calls for this long, and at least 5 of them. Default: 3.",
              [FRIT_FLAG_JSON] = "Prints the figures as JSON."},
    .least_operands = 1,
    .most_operands = INT_MAX,
    .check_usage = check_usage,
    .run = run_benchmark,
};
