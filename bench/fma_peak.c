/* Prints the GFLOP/s of f32 multiply-adds that all the threads reach on registers alone. */
#include "base/options.h"
#include "report/limits.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 80 };

int main(void) {
    frit_options options;
    frit_threads *threads = NULL;
    frit_status status = frit_options_from_environment(&options);
    if (status || (status = frit_threads_create(frit_system_allocator(), options.threads, &threads))) {
        (void)fprintf(stderr, "%s\n", frit_status_message(status));
        return EXIT_FAILURE;
    }
    printf("%.0f\n", frit_measure_flops(threads, options.isa, ROUNDS) / 1e9);
    frit_threads_destroy(threads);
    return EXIT_SUCCESS;
}
