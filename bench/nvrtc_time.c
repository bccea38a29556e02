/* Times the compile of the StableHLO on stdin for an sm_90 card, with the real NVRTC, no cache and no card.
 * Stand-ins for cuBLAS and cuDNN take every product that Frit offers them, unless FRIT_WITHOUT turns them off.
 *
 *   PYTHONPATH=bench python -c "import jax, networks; w = networks.inception_v3(); \
 *       print(jax.jit(w.function).lower(*w.arguments).as_text())" | build/test/bench/nvrtc_time */
#include "api/executable.h"
#include "base/files.h"
#include "gpu/stand_ins.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* The linker puts this in the place of the functions that load and try those libraries and the driver. */
frit_status stand_in_passes(void);

frit_status stand_in_passes(void) {
    return NULL;
}

static void measure(void *arena) {
    frit_compile_request request = {frit_read_to_end(arena, STDIN_FILENO, "stdin"),
                                    .source_name = frit_str_of("stdin")};
    frit_require(frit_options_from_environment(&request.options));
    request.options.gpus = (frit_gpu_choice){FRIT_CUDA, .count = 1};
    request.options.cache = "";
    request.options.without |= 1U << FRIT_CUFFT | 1U << FRIT_CUSOLVER; /* They have no stand-ins. */
    clock_t begun = clock();
    double seconds = frit_executable_describe(frit_compile_in(arena, &request))->compile_seconds;
    printf("%.1f s on %d threads, and %.1f s of CPU time\n", seconds, request.options.threads,
           (double)(clock() - begun) / CLOCKS_PER_SEC);
}

int main(void) {
    install_stand_ins();
    frit_arena arena = frit_arena_begin(frit_system_allocator());
    frit_status status = frit_catch(measure, &arena);
    frit_arena_end(&arena);
    if (status)
        (void)fprintf(stderr, "%s\n", frit_status_message(status));
    return status != NULL;
}
