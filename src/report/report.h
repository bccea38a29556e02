/* All that is known of one compiled program, and the forms in which it is shown. */
#ifndef FRIT_REPORT_REPORT_H
#define FRIT_REPORT_REPORT_H

#include "backends/cpu/kernels.h"
#include "base/options.h"
#include "passes/place.h"
#include "report/layers.h"
#include "report/limits.h"
#include "report/outline.h"
#include "report/scaling.h"
#include "report/sources.h"

typedef struct frit_device_times {
    double computing, exchanging; /* The second is in collectives, with the waits for other devices. */
} frit_device_times;

/* Medians over some runs. */
typedef struct frit_timings {
    int runs;
    double run_seconds;
    /* The medians of a run's parts, added up. It is less than that of the whole on a busy machine, where every run is
     * held up somewhere. Shares are of this. */
    double steady_seconds;
    /* For each of the plan's steps, over all devices. Where calls overlap, each counts for its part of the run. */
    const double *seconds;
    const int64_t *calls;
    const frit_device_times *devices;
    frit_machine_limits limits;
} frit_timings;

typedef struct frit_memory_use {
    int64_t arguments, results, constants, scratch;
    int64_t peak;
    int64_t total; /* If no array's memory were used again. */
    int fullest;   /* The entry at which most of the scratch is in use; or -1. */
} frit_memory_use;

/* The caller gives the fields before `library_sources`, and `frit_complete_report` works out the rest. */
typedef struct frit_report {
    frit_str name;
    const frit_function *main;
    const frit_placement *placement; /* May be NULL. */
    const frit_plan *plan;
    const frit_loaded_image *loaded;
    const frit_kernel_use *kernel_uses;
    frit_options options;
    int devices; /* Each runs the plan. */
    int ops, native, interpreted, library;
    double compile_seconds;
    frit_timings timings;    /* Zero if it was not run. */
    const char *why_untimed; /* A sentence, if it was not run. */
    frit_scaling scaling;    /* Zero unless it was asked for. */
    frit_memory_use memory;  /* Only the scratch and the peak are given. */
    frit_sources sources;    /* Only the reader is given. */

    frit_sources library_sources; /* The innermost frames, where those are in installed libraries. */
    frit_layers layers;
    frit_outline outline;
    frit_table kernels;
} frit_report;

void frit_complete_report(frit_arena *arena, frit_report *report);
/* The generated kernel of a fusion's nest, or of a small loop or a sort as nest 0. NULL if there is none. */
const frit_cpu_kernel *frit_kernel_of(const frit_report *report, const frit_step *step, int nest);
/* Its instructions where they run; empty if it is interpreted. */
frit_str frit_machine_code_of(const frit_report *report, const frit_cpu_kernel *kernel);
/* Each of the distinct kernels, by its number. Returns how many. */
int frit_list_kernels(frit_arena *arena, const frit_report *report, const frit_cpu_kernel ***out);
/* What the program calls a buffer, as in "argument 2 (weights[0])"; and the value that it holds, or NULL. */
const char *frit_buffer_name(frit_arena *arena, const frit_report *report, int buffer);
const frit_node *frit_buffer_value(const frit_report *report, int buffer);
/* "argument 2 (weights[0])" */
const char *frit_argument_name(frit_arena *arena, frit_str name, int index);
const char *frit_name_parameter(frit_arena *arena, const frit_report *report, int index);
/* The options of objdump that disassemble raw code of this ISA. */
const char *frit_objdump_options(frit_isa isa);

/* Some lines for a terminal. */
void frit_print_summary(frit_text *text, frit_report *report, bool in_colour);
/* Two of its parts. The first is a time with its share of a run. The second returns true if the tree was so
 * large that it merged the numbered blocks. */
void frit_print_time(frit_text *text, const frit_timings *timings, double seconds);
bool frit_print_layers(frit_text *text, const frit_report *report, bool in_colour);
/* What runs on a back end, and a line for each reason why the rest does not. */
void frit_print_placement(frit_text *text, const frit_placement *placement);
/* With listings, it also has each kernel's ops, its kernel IR and its machine code. */
void frit_print_report_json(frit_text *text, frit_report *report, bool with_listings);
void frit_print_page(frit_text *text, frit_report *report);
void frit_print_dot(frit_text *text, const frit_report *report);

#endif
