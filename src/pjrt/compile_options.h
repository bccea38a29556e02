/* What Frit needs of XLA's CompileOptionsProto. */
#ifndef FRIT_PJRT_COMPILE_OPTIONS_H
#define FRIT_PJRT_COMPILE_OPTIONS_H

#include "base/options.h"
#include "ir/sharding.h"

typedef struct pjrt_compile_options {
    frit_options options;
    int64_t replicas, partitions;
    int64_t device_id;   /* Of the first. */
    frit_str assignment; /* The DeviceAssignmentProto, within the message; empty if there is none. */
} pjrt_compile_options;

/* The program's own options override the defaults. Of a field that comes twice, the last counts. */
frit_status frit_pjrt_read_compile_options(frit_str message, const frit_options *defaults, pjrt_compile_options *out);
/* The ids of the devices, replica by replica. With no assignment, they count up from the first. */
frit_ints frit_pjrt_assigned_devices(frit_arena *arena, const pjrt_compile_options *options);

#endif
