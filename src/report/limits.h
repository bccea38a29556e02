/* The most that the machine can do, as measured now. */
#ifndef FRIT_REPORT_LIMITS_H
#define FRIT_REPORT_LIMITS_H

#include "base/options.h"
#include "runtime/threads.h"

typedef struct frit_machine_limits {
    double flops_per_second; /* Of f32 multiply-adds on registers alone, each counted as two. */
    double bytes_per_second; /* Read plus written, by an update in place of an array too large for the caches. */
} frit_machine_limits;

/* On all the threads, and the best of some rounds of a few milliseconds each. */
double frit_measure_flops(frit_threads *threads, frit_isa isa, int rounds);
/* The seconds that a job takes if two threads must each do a task that is next to nothing. With one thread, it is the
 * machine description's estimate. */
double frit_measure_hand_over(frit_threads *threads, const frit_machine *machine);
/* These take a few tenths of a second. */
double frit_measure_bandwidth(frit_arena *arena, frit_threads *threads, frit_isa isa);
frit_machine_limits frit_measure_limits(frit_arena *arena, frit_threads *threads, const frit_options *options);

#endif
