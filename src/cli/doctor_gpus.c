/* The doctor's look at each GPU driver, card and optional library. */
#include "api/devices.h"
#include "backends/gpu/cards.h"
#include "backends/gpu/cuda/libraries.h"
#include "cli/doctor.h"
#include "report/words.h"

typedef struct card_trial {
    frit_examination *examination;
    frit_gpu_kind kind;
    int number;
    const char *name;
    frit_gpu *gpu; /* Once it is open. */
} card_trial;

/* An error of a driver's gives its cause, and then its remedy. */
static void add_fault(frit_examination *e, const char *name, frit_health health, frit_status error) {
    const char *message = frit_format(e->arena, "%s", frit_status_message(error)), *remedy = strrchr(message, ';');
    frit_status_free(error);
    const char *cause = message + (strncmp(message, name, strlen(name)) == 0 ? strlen(name) + strlen(": ") : 0);
    frit_add_finding(e, name, health, remedy ? frit_format(e->arena, "%.*s", (int)(remedy - cause), cause) : cause,
                     remedy ? remedy + 2 : NULL);
}

static void try_card(void *context) {
    card_trial *t = context;
    frit_examination *e = t->examination;
    frit_options options = e->invocation->options;
    options.backend = NULL;
    options.gpus = (frit_gpu_choice){t->kind, 1, {(uint8_t)t->number}};
    frit_gpu *gpu = t->gpu = frit_choose_cards(&options).at[0];
    frit_open_devices(e->arena, &options);
    frit_add_finding(e, t->name, FRIT_HEALTH_OK,
                     frit_format(e->arena, "a checked program passed on %s (%s), with %s free", gpu->name,
                                 gpu->toolchain, frit_say_bytes(e->arena, (double)gpu->calls->free_bytes(gpu))),
                     NULL);
}

static void examine_libraries(frit_examination *e, frit_gpu *gpu) {
    for (frit_cuda_library library = 0; library < FRIT_CUDA_LIBRARY_COUNT; library++) {
        const char *name = frit_cuda_library_names[library];
        frit_status error = frit_try_cuda_library(gpu, &e->invocation->options, library);
        if (error)
            add_fault(e, name, FRIT_HEALTH_ABSENT, error);
        else
            frit_add_finding(e, name, FRIT_HEALTH_OK,
                             frit_format(e->arena, "%s passed a trial", frit_cuda_library_file(library)), NULL);
    }
}

/* Cards that nobody asked for are no failure. */
static void examine_cards(frit_examination *e, frit_gpu_kind kind) {
    const char *name = kind == FRIT_CUDA ? "cuda" : "opencl";
    frit_health otherwise = e->invocation->options.gpus.kind == kind ? FRIT_HEALTH_FAILED : FRIT_HEALTH_ABSENT;
    int count;
    frit_status error = frit_count_cards(kind, &count);
    if (error)
        add_fault(e, name, otherwise, error);
    frit_gpu *first = NULL;
    for (int number = 0; number < count; number++) {
        card_trial trial = {e, kind, number, .name = frit_format(e->arena, "%s:%d", name, number)};
        if ((error = frit_catch(try_card, &trial)))
            add_fault(e, trial.name, otherwise, error);
        if (!first && trial.gpu && !atomic_load(&trial.gpu->driver.failure))
            first = trial.gpu;
    }
    if (kind == FRIT_CUDA && first)
        examine_libraries(e, first);
}

void frit_examine_accelerators(frit_examination *e) {
    examine_cards(e, FRIT_OPENCL);
    examine_cards(e, FRIT_CUDA);
}
