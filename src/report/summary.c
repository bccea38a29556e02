/* A report in a screenful: the totals, and the few kernels, layers, lines and arrays that matter most. */
#include "ops/location.h"
#include "report/collectives.h"
#include "report/report.h"
#include "report/words.h"

#include <math.h>

enum { ROWS = 5, LONGEST_NAME = 80, TITLE_WIDTH = 28, PLACE_WIDTH = 20, LONGEST_SOURCE = 60 };
static const double BUSY_SHARE = 0.85; /* If a run's parts add up to less of it, the summary says why. */

/* The items with the highest scores above zero, highest first. */
typedef struct leaders {
    int at[ROWS + 1], count;
    double scores[ROWS + 1];
} leaders;

static void consider(leaders *best, int item, double score) {
    if (score <= 0)
        return;
    int place = best->count;
    for (; place > 0 && best->scores[place - 1] < score; place--) {
        best->at[place] = best->at[place - 1];
        best->scores[place] = best->scores[place - 1];
    }
    best->at[place] = item;
    best->scores[place] = score;
    best->count += best->count < ROWS;
}

static void print_heading(frit_text *text, bool in_colour, const leaders *rows, const char *heading) {
    if (rows->count)
        frit_text_printf(text, "\n%s\n", frit_styled(text->arena, in_colour, FRIT_BOLD, heading));
}

void frit_print_time(frit_text *text, const frit_timings *timings, double seconds) {
    frit_text_printf(text, "  %8s %3.0f%%", frit_say_seconds(text->arena, seconds),
                     fmin(100 * seconds / timings->steady_seconds, 100));
}

static const char *say_rate(frit_arena *arena, double work, double seconds, const char *unit) {
    return work > 0 ? frit_format(arena, "%s %s", frit_say_number(arena, 1e-9 * work / seconds), unit) : "";
}

static void print_kernels(frit_text *text, const frit_report *report, bool in_colour) {
    frit_arena *arena = text->arena;
    leaders best = {0};
    for (int e = 0; e < report->outline.count; e++)
        consider(&best, e, report->timings.seconds[report->outline.entries[e].step->id]);
    print_heading(text, in_colour, &best, "Slowest kernels");
    for (int i = 0; i < best.count; i++) {
        const frit_entry *entry = &report->outline.entries[best.at[i]];
        double each = best.scores[i] / (double)frit_max(report->timings.calls[entry->step->id], 1);
        frit_print_time(text, &report->timings, best.scores[i]);
        frit_text_printf(text, " %13s %10s  #%-4d %-*s %-20s %s\n", say_rate(arena, entry->flops, each, "GFLOP/s"),
                         say_rate(arena, entry->bytes, each, "GB/s"), entry->step->id, TITLE_WIDTH, entry->title,
                         entry->shape, frit_say_place(arena, entry->location));
    }
}

static void print_scaling(frit_text *text, const frit_report *report, bool in_colour) {
    frit_arena *arena = text->arena;
    const frit_scaling *scaling = &report->scaling;
    frit_scaled_step whole = scaling->whole;
    const char *heading = frit_format(arena, "A prediction for %s, and not a measurement",
                                      frit_say_many(arena, scaling->machine.cores, "core"));
    frit_text_printf(text, "\n%s\n", frit_styled(arena, in_colour, FRIT_BOLD, heading));
    if (!scaling->steps) {
        frit_text_printf(text, "  %s\n", scaling->why_unpredicted);
        return;
    }
    frit_text_printf(text, "  %8s for a run: a speed-up of %s over the %s that one core takes here\n",
                     frit_say_seconds(arena, whole.seconds),
                     frit_say_number(arena, whole.one_core_seconds / whole.seconds),
                     frit_say_seconds(arena, whole.one_core_seconds));
    frit_text_printf(text, "  %8s on the critical path, which no more cores would shorten\n",
                     frit_say_seconds(arena, whole.critical_seconds));
    frit_text_printf(text, "  It assumes %s of memory bandwidth, %s; and %s for a hand-over between two threads.\n",
                     say_rate(arena, scaling->machine.bytes_per_second, 1, "GB/s"),
                     scaling->is_bandwidth_stated ? "as stated" : "as much for each core as here",
                     frit_say_seconds(arena, scaling->hand_over));
    leaders best = {0};
    for (int e = 0; e < report->outline.count; e++)
        consider(&best, e, frit_lost_seconds(scaling, scaling->steps[report->outline.entries[e].step->id]));
    print_heading(text, in_colour, &best,
                  "Steps that would limit it, with their time, their own speed-up and the cause");
    for (int i = 0; i < best.count; i++) {
        const frit_entry *entry = &report->outline.entries[best.at[i]];
        frit_scaled_step step = scaling->steps[entry->step->id];
        frit_text_printf(text, "  %8s %3.0f%% %6.1fx  %-14s #%-4d %-*s %-20s %s\n",
                         frit_say_seconds(arena, step.seconds), 100 * step.seconds / whole.seconds,
                         step.one_core_seconds / step.seconds, frit_say_limit(scaling, step), entry->step->id,
                         TITLE_WIDTH, entry->title, entry->shape, frit_say_place(arena, entry->location));
    }
}

/* A library has many files of one name, so its places start at the package. */
static const char *say_library_place(frit_arena *arena, const frit_location *location) {
    frit_str file = frit_path_in_packages(location->file);
    return frit_format(arena, "%s:%d", frit_printable(arena, file, LONGEST_NAME), location->line);
}

static void print_lines(frit_text *text, const frit_report *report, bool of_libraries, bool in_colour) {
    frit_arena *arena = text->arena;
    const frit_sources *sources = of_libraries ? &report->library_sources : &report->sources;
    leaders best = {0};
    for (int i = 0; i < sources->lines.count; i++)
        consider(&best, i, sources->lines.at[i]->tally.seconds);
    print_heading(text, in_colour, &best, of_libraries ? "Slowest lines in libraries" : "Slowest lines");
    const char *places[ROWS];
    int width = PLACE_WIDTH;
    for (int i = 0; i < best.count; i++) {
        places[i] = (of_libraries ? say_library_place : frit_say_place)(arena, sources->lines.at[best.at[i]]->location);
        width = (int)frit_max(width, (int64_t)strlen(places[i]));
    }
    for (int i = 0; i < best.count; i++) {
        frit_str source = sources->lines.at[best.at[i]]->text;
        frit_print_time(text, &report->timings, best.scores[i]);
        frit_text_printf(text, "  %-*s %s\n", width, places[i],
                         frit_styled(arena, in_colour, FRIT_DIM, frit_printable(arena, source, LONGEST_SOURCE)));
    }
}

static void print_numbered_layers(frit_text *text, const frit_report *report, bool in_colour) {
    leaders best = {0};
    for (int i = 0; i < report->layers.all.count; i++)
        if (frit_is_numbered_block(report->layers.all.at[i]))
            consider(&best, i, report->layers.all.at[i]->tally.seconds);
    print_heading(text, in_colour, &best, "Slowest of the numbered layers");
    for (int i = 0; i < best.count; i++) {
        frit_print_time(text, &report->timings, best.scores[i]);
        frit_text_printf(text, "  %s\n", frit_layer_name(text->arena, report->layers.all.at[best.at[i]], NULL));
    }
}

static void print_collectives(frit_text *text, const frit_report *report, bool in_colour) {
    frit_arena *arena = text->arena;
    const frit_timings *timings = &report->timings;
    leaders best = {0};
    for (int e = 0; e < report->outline.count; e++) {
        const frit_step *step = report->outline.entries[e].step;
        if (frit_is_exchange(step))
            consider(&best, e, timings->runs ? timings->seconds[step->id] : (double)frit_exchanged_bytes(step));
    }
    print_heading(text, in_colour, &best, timings->runs ? "Slowest collectives" : "Largest collectives");
    for (int i = 0; i < best.count; i++) {
        const frit_entry *entry = &report->outline.entries[best.at[i]];
        if (timings->runs)
            frit_print_time(text, timings, best.scores[i]);
        frit_text_printf(text, "  %9s  #%-4d %-*s %-20s %s\n",
                         frit_say_bytes(arena, (double)frit_exchanged_bytes(entry->step)), entry->step->id, TITLE_WIDTH,
                         entry->title, entry->shape, frit_say_place(arena, entry->location));
    }
}

static void print_devices(frit_text *text, const frit_report *report) {
    frit_arena *arena = text->arena;
    int64_t count = 0, bytes = 0;
    for (int i = 0; i < report->plan->step_count; i++) {
        bool is_exchange = frit_is_exchange(report->plan->steps[i]);
        count += is_exchange;
        bytes += is_exchange ? frit_exchanged_bytes(report->plan->steps[i]) : 0;
    }
    frit_text_printf(text, "Devices %d, each running this program, with %s of %s; shapes and memory are those of one\n",
                     report->devices, frit_say_many(arena, count, "collective"), frit_say_bytes(arena, (double)bytes));
    if (!report->timings.runs)
        return;
    frit_device_times least = report->timings.devices[0], most = least;
    for (int device = 1; device < report->devices; device++) {
        frit_device_times own = report->timings.devices[device];
        least = (frit_device_times){fmin(least.computing, own.computing), fmin(least.exchanging, own.exchanging)};
        most = (frit_device_times){fmax(most.computing, own.computing), fmax(most.exchanging, own.exchanging)};
    }
    frit_text_printf(text, "        each computes for %s to %s", frit_say_seconds(arena, least.computing),
                     frit_say_seconds(arena, most.computing));
    if (count)
        frit_text_printf(text, ", and is in collectives, or waits there, for %s to %s",
                         frit_say_seconds(arena, least.exchanging), frit_say_seconds(arena, most.exchanging));
    frit_print(text, "\n");
}

static void print_arrays(frit_text *text, const frit_report *report, bool in_colour) {
    frit_arena *arena = text->arena;
    leaders best = {0};
    for (int b = 0; b < report->plan->buffers.count; b++) {
        frit_buffer_span span = report->outline.spans[b];
        if (span.first <= report->memory.fullest && report->memory.fullest <= span.last &&
            report->plan->buffers.at[b].kind <= FRIT_BUFFER_CONSTANT)
            consider(&best, b, (double)report->plan->buffers.at[b].bytes);
    }
    print_heading(text, in_colour, &best, "Largest arrays alive at the peak");
    for (int i = 0; i < best.count; i++) {
        const frit_node *value = frit_buffer_value(report, best.at[i]);
        const char *place = value && value->op != FRIT_OP_PARAMETER ? frit_say_place(arena, value->location) : "";
        frit_text_printf(text, "  %9s  %-20s %s%s%s\n", frit_say_bytes(arena, best.scores[i]),
                         value ? frit_say_type(arena, value->type) : "", frit_buffer_name(arena, report, best.at[i]),
                         *place ? ", " : "", place);
    }
}

static void print_memory(frit_text *text, const frit_report *report) {
    frit_arena *arena = text->arena;
    const frit_memory_use *memory = &report->memory;
    frit_text_printf(text, "Memory  %s at the peak: %s of arguments, %s of results, %s of scratch\n",
                     frit_say_bytes(arena, (double)memory->peak), frit_say_bytes(arena, (double)memory->arguments),
                     frit_say_bytes(arena, (double)memory->results), frit_say_bytes(arena, (double)memory->scratch));
    frit_text_printf(text, "        %s allocated in total, counting memory each time that it is used\n",
                     frit_say_bytes(arena, (double)memory->total));
    if (report->options.memory_limit)
        frit_text_printf(text, "        %s is the limit, from %s\n",
                         frit_say_bytes(arena, (double)report->options.memory_limit),
                         frit_limit_source(&report->options));
}

void frit_print_placement(frit_text *text, const frit_placement *placement) {
    frit_arena *arena = text->arena;
    frit_text_printf(text, "%s on %s%s%s; %s on the CPU\n", frit_say_many(arena, placement->device_ops, "op"),
                     frit_printable(arena, frit_str_of(placement->device), LONGEST_NAME),
                     placement->parts.count ? ", in " : "",
                     placement->parts.count ? frit_say_many(arena, placement->parts.count, "part") : "",
                     frit_say_many(arena, placement->host_ops, "op"));
    for (int i = 0; i < placement->refusals.count; i++) {
        const frit_refusal *refusal = &placement->refusals.at[i];
        const char *place = frit_say_place(arena, refusal->location);
        frit_text_printf(text, "  %5d %s%s%s: %s\n", refusal->count, frit_ops[refusal->op].name,
                         !*place              ? ""
                         : refusal->count > 1 ? ", first at "
                                              : ", at ",
                         place, frit_printable(arena, frit_str_of(refusal->reason), 3 * LONGEST_NAME));
    }
}

void frit_print_summary(frit_text *text, frit_report *report, bool in_colour) {
    frit_arena *arena = text->arena;
    const frit_timings *timings = &report->timings;
    frit_text_printf(text, "%s: %s in %s (%d native, %d library, %d interpreted), compiled in %s for %s and %s\n\n",
                     frit_styled(arena, in_colour, FRIT_BOLD, frit_printable(arena, report->name, LONGEST_NAME)),
                     frit_say_many(arena, report->ops, "op"),
                     frit_say_many(arena, report->native + report->library + report->interpreted, "kernel"),
                     report->native, report->library, report->interpreted,
                     frit_say_seconds(arena, report->compile_seconds), frit_target_name(&report->options),
                     frit_say_many(arena, report->options.threads, "thread"));
    if (timings->limits.flops_per_second > 0)
        frit_text_printf(text, "Time    %s, the median of %s, on a machine that reaches %s and %s\n",
                         frit_say_seconds(arena, timings->run_seconds), frit_say_many(arena, timings->runs, "run"),
                         say_rate(arena, timings->limits.flops_per_second, 1, "GFLOP/s"),
                         say_rate(arena, timings->limits.bytes_per_second, 1, "GB/s"));
    else if (timings->runs)
        frit_text_printf(text, "Time    %s, the median of %s\n", frit_say_seconds(arena, timings->run_seconds),
                         frit_say_many(arena, timings->runs, "run"));
    else
        frit_text_printf(text, "Time    %s\n", report->why_untimed);
    if (timings->steady_seconds < BUSY_SHARE * timings->run_seconds)
        frit_text_printf(text,
                         "        %s without interruptions, since the machine was busy; percentages are of this\n",
                         frit_say_seconds(arena, timings->steady_seconds));
    if (report->devices > 1)
        print_devices(text, report);
    print_memory(text, report);
    if (report->placement) {
        frit_text_printf(text, "Placed  ");
        frit_print_placement(text, report->placement);
    }
    if (timings->runs) {
        print_kernels(text, report, in_colour);
        if (frit_print_layers(text, report, in_colour))
            print_numbered_layers(text, report, in_colour);
        print_lines(text, report, false, in_colour);
        print_lines(text, report, true, in_colour);
    }
    print_collectives(text, report, in_colour);
    print_arrays(text, report, in_colour);
    if (report->scaling.machine.cores)
        print_scaling(text, report, in_colour);
}
