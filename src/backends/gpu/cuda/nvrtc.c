/* Compiles kernels to a card's machine code. */
#include "backends/gpu/cuda/card.h"

#include <stdio.h>

enum { MOST_ARCHITECTURES = 128, LONGEST_LOG = 2000 };

static bool is_tegra(int architecture) {
    return frit_ints_find(FRIT_INTS(62, 72, 87, 88, 101, 110), architecture) >= 0;
}

/* A binary also runs on the later cards of its own generation, but never to or from a Tegra. */
static bool runs_on(int architecture, int card) {
    return architecture == card ||
           (architecture < card && architecture / 10 == card / 10 && !is_tegra(architecture) && !is_tegra(card));
}

frit_status frit_choose_architecture(frit_cuda_card *card, int capability) {
    int known[MOST_ARCHITECTURES] = {0}, count = 0, major = 0, minor = 0;
    if (capability < FRIT_OLDEST_CAPABILITY)
        return frit_errorf(
            FRIT_FAILED_PRECONDITION,
            "%s is too old, with compute capability %d.%d where Frit needs 6.0; use a newer card, or the CPU",
            card->gpu.name, capability / 10, capability % 10);
    FRIT_TRY(frit_load_nvrtc());
    frit_cuda.nvrtcVersion(&major, &minor);
    if (!frit_cuda.nvrtcGetNumSupportedArchs(&count) && count <= MOST_ARCHITECTURES)
        frit_cuda.nvrtcGetSupportedArchs(known);
    for (int i = 0; i < MOST_ARCHITECTURES; i++)
        if (runs_on(known[i], capability))
            card->architecture = (int)frit_max(card->architecture, known[i]);
    if (!card->architecture)
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "NVRTC %d.%d does not compile for %s, which is sm_%d; install a later NVRTC", major, minor,
                           card->gpu.name, capability);
    (void)snprintf(card->gpu.toolchain, sizeof card->gpu.toolchain, "NVRTC %d.%d, for sm_%d", major, minor,
                   card->architecture);
    return NULL;
}

static void destroy_program(void *program) {
    frit_cuda.nvrtcDestroyProgram(&program);
}

/* Contraction is off, because the kernels say where they want it. NVRTC would also raise the process's limit on
 * stacks and then restore it, which goes wrong when compiles overlap. */
frit_str frit_run_nvrtc(frit_arena *arena, frit_str source, int architecture) {
    nvrtcProgram program;
    size_t size = 0;
    if (frit_cuda.nvrtcCreateProgram(&program, source.data, "kernels.cu", 0, NULL, NULL))
        frit_raise(frit_out_of_memory());
    frit_arena_defer(arena, destroy_program, program);
    const char *options[] = {frit_format(arena, "--gpu-architecture=sm_%d", architecture), "--fmad=false",
                             "--modify-stack-limit=false"};
    if (frit_cuda.nvrtcCompileProgram(program, FRIT_COUNT(options), options) ||
        frit_cuda.nvrtcGetCUBINSize(program, &size)) {
        frit_cuda.nvrtcGetProgramLogSize(program, &size);
        char *log = FRIT_ARRAY(arena, char, size + 1);
        frit_cuda.nvrtcGetProgramLog(program, log);
        frit_fail(FRIT_INTERNAL, "NVRTC did not compile the kernels; FRIT_DUMP writes their source: %.*s", LONGEST_LOG,
                  log);
    }
    char *bytes = frit_arena_bytes(arena, size);
    frit_cuda.nvrtcGetCUBIN(program, bytes);
    return (frit_str){bytes, size};
}
