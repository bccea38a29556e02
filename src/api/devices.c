#include "api/devices.h"

#include "api/self_check.h"
#include "backends/target.h"

static void close_devices(void *resource) {
    frit_devices_release(resource);
}

frit_devices *frit_open_devices(frit_arena *arena, frit_options *options) {
    const frit_target *target = frit_target_of(options);
    frit_found_devices found = target->find_devices(arena, options);
    for (int i = 0; found.drivers && i < options->devices; i++) {
        frit_options alone = *options;
        frit_require(target->repeat_device(&alone, i, 1));
        frit_check_device_once(arena, &alone, found.drivers[i], found.names[i]);
    }
    frit_devices *devices;
    frit_require(frit_devices_create(arena->heap, options, found.drivers, &devices));
    frit_arena_defer(arena, close_devices, devices);
    devices->kind = found.kind;
    return devices;
}
