#include "loader/estimates.h"

enum {
    SHORT_TASKS = 16,        /* A longer step gains from threads on any machine. */
    LONGEST_TUNED = 400,     /* In tasks. A trial of a longer block would be felt. */
    FEWEST_TUNED_TRIPS = 16, /* A loop with fewer is tuned as part of the block around it. */
    LEAST_SHORT_SHARE = 4,   /* Short steps must take one part in so many of a block's time. */
};

bool frit_is_product_step(const frit_image_step *step) {
    return step->kind == FRIT_STEP_LIBRARY && (step->op == FRIT_OP_DOT || step->op == FRIT_OP_CONVOLUTION);
}

double frit_estimate_cycles(const frit_machine *machine, const frit_image *image, const frit_image_step *step) {
    double cycles = 0;
    frit_image_slice calls = frit_calls_of(step);
    for (int64_t c = 0; c < calls.count; c++) {
        const frit_image_kernel *kernel = &image->kernels.at[image->calls.at[calls.first + c].kernel];
        cycles += kernel->form == FRIT_DEVICE_SOURCE ? 0 : kernel->host.cycles;
    }
    if (step->kind == FRIT_STEP_SMALL_LOOP)
        return image->kernels.at[step->small_loop.kernel].host.cycles;
    if (step->kind != FRIT_STEP_LIBRARY)
        return cycles;
    bool multiplies = frit_is_product_step(step) || step->op == FRIT_OP_RAGGED_DOT || step->op == FRIT_OP_SEARCH ||
                      step->op == FRIT_OP_ATTENTION || step->op == FRIT_OP_ATTENTION_GRADIENT;
    for (int64_t i = 0; i < step->library.types.count; i++) {
        const frit_image_type *type = &image->types.at[step->library.types.first + i];
        cycles += machine->costs.copied_byte *
                  (double)frit_type_bytes((frit_type){(frit_dtype)type->dtype, frit_image_list(image, type->shape)});
    }
    return cycles + step->flops * (multiplies ? machine->costs.flop : machine->costs.instruction);
}

typedef struct load {
    double cycles, short_cycles;
} load;

static load weigh_block(frit_loader *loader, int64_t block);

/* Returns false if the block is not worth one. */
static bool assign_tuner(frit_loader *loader, int64_t block, load weight) {
    bool is_worth_it = weight.short_cycles > 0 && LEAST_SHORT_SHARE * weight.short_cycles >= weight.cycles &&
                       frit_tasks_worth(frit_machine_of(loader->request.options), weight.cycles) <= LONGEST_TUNED;
    if (is_worth_it)
        loader->blocks[block].tuner = FRIT_NEW(loader->arena, frit_tuner);
    return is_worth_it;
}

static load weigh_loop(frit_loader *loader, int64_t id) {
    const frit_image_step *loop = &loader->image->steps.at[id];
    frit_ints ids = loader->blocks[loop->loop.body].steps;
    double trips = ids.count ? loader->image->steps.at[ids.at[0]].runs / loop->runs : 1;
    load body = weigh_block(loader, loop->loop.body);
    bool is_part = trips > 1 && trips < FEWEST_TUNED_TRIPS;
    if (loader->steps[id].shared || (!is_part && assign_tuner(loader, loop->loop.body, body)))
        body.short_cycles = 0;
    trips = trips > 1 ? trips : FEWEST_TUNED_TRIPS;
    return (load){trips * body.cycles, trips * body.short_cycles};
}

/* A step, or a wave. */
static load weigh_steps(frit_loader *loader, const int64_t *ids, int count) {
    const frit_machine *machine = frit_machine_of(loader->request.options);
    const frit_image_step *step = &loader->image->steps.at[*ids];
    double cycles = 0;
    for (int i = 0; i < count; i++)
        cycles += loader->steps[ids[i]].cycles;
    bool is_shared = count > 1 || loader->steps[*ids].tasks > 1 ||
                     (step->kind == FRIT_STEP_LIBRARY && frit_tasks_worth(machine, cycles) >= 1);
    bool is_short = step->op != FRIT_OP_CUSTOM_CALL && frit_tasks_worth(machine, cycles) < SHORT_TASKS;
    for (int i = 0; i < count; i++)
        loader->steps[ids[i]].is_short = is_short;
    return (load){cycles, is_shared && is_short ? cycles : 0};
}

static load weigh_block(frit_loader *loader, int64_t block) {
    load sum = {0};
    frit_ints ids = loader->blocks[block].steps;
    for (int i = 0, count; i < ids.count; i += count) {
        const frit_image_step *step = &loader->image->steps.at[ids.at[i]];
        count = (int)frit_max(loader->steps[ids.at[i]].wave.count, 1);
        load own =
            step->kind == FRIT_STEP_WHILE ? weigh_loop(loader, ids.at[i]) : weigh_steps(loader, ids.at + i, count);
        for (int64_t b = 0; step->kind == FRIT_STEP_CASE && b < step->branch.branches.count; b++) {
            load branch = weigh_block(loader, step->branch.branches.first + b);
            own = branch.cycles > own.cycles ? branch : own;
        }
        sum = (load){sum.cycles + own.cycles, sum.short_cycles + own.short_cycles};
    }
    return sum;
}

void frit_assign_tuners(frit_loader *loader) {
    assign_tuner(loader, loader->image->facts.main, weigh_block(loader, loader->image->facts.main));
}
