/* Opens the devices that the options name, for every front end. */
#ifndef FRIT_API_DEVICES_H
#define FRIT_API_DEVICES_H

#include "runtime/device.h"

/* The arena holds a reference to them. For devices with memory of their own, the options get those that were found, and
 * their memory as the limit unless one is stated. Each of those must pass the self-check. It may raise. */
frit_devices *frit_open_devices(frit_arena *arena, frit_options *options);

#endif
