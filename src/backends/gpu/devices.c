#include "backends/gpu/devices.h"

#include "backends/gpu/cards.h"

enum {
    SPARED_SHARE = 16, /* Of a card's memory, left for kernels, constants and the driver. */
    LEAST_BYTES = 64 << 20,
};

/* Devices that are one card share its memory. */
static int64_t share_of_card(const frit_cards *cards, frit_gpu *gpu) {
    int64_t bytes = gpu->calls->free_bytes(gpu), sharers = 0;
    frit_require(frit_driver_failure(&gpu->driver));
    if (bytes < LEAST_BYTES)
        frit_fail(FRIT_RESOURCE_EXHAUSTED,
                  "card %d, %s, is full, with %lld MiB free; end what else uses it, or name another in FRIT_DEVICES",
                  gpu->number, gpu->name, (long long)(bytes >> 20));
    for (int i = 0; i < cards->count; i++)
        sharers += cards->at[i] == gpu;
    return (bytes - bytes / SPARED_SHARE) / frit_max(sharers, 1);
}

frit_found_devices frit_find_gpu_devices(frit_arena *arena, frit_options *options) {
    frit_cards cards = frit_choose_cards(options);
    frit_driver **drivers = FRIT_ARRAY(arena, frit_driver *, cards.count);
    const char **names = FRIT_ARRAY(arena, const char *, cards.count);
    int64_t limit = INT64_MAX;
    options->devices = options->gpus.count = cards.count;
    for (int i = 0; i < cards.count; i++) {
        frit_gpu *gpu = cards.at[i];
        drivers[i] = &gpu->driver;
        names[i] = frit_format(arena, "card %d, %s", gpu->number, gpu->name);
        options->gpus.numbers[i] = (uint8_t)gpu->number;
        limit = frit_min(limit, share_of_card(&cards, gpu));
    }
    if (options->memory_limit_source) {
        options->memory_limit = limit;
        options->memory_limit_source = "the card's free memory";
    }
    return (frit_found_devices){cards.at[0]->name, drivers, names};
}

frit_status frit_repeat_gpu_device(frit_options *options, int device, int count) {
    if (count > FRIT_MAX_GPUS)
        return frit_errorf(FRIT_UNIMPLEMENTED, "a grid of GPUs has at most %d devices", FRIT_MAX_GPUS);
    memset(options->gpus.numbers, options->gpus.numbers[device], (size_t)count);
    options->devices = options->gpus.count = count;
    return NULL;
}
