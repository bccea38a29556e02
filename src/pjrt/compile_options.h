/* What Frit needs of XLA's CompileOptionsProto. */
#ifndef FRIT_PJRT_COMPILE_OPTIONS_H
#define FRIT_PJRT_COMPILE_OPTIONS_H

#include "base/options.h"

typedef struct pjrt_compile_options {
    frit_options options;
    int64_t replicas, partitions;
    int64_t device_id;   /* Of the first. */
    frit_str assignment; /* The DeviceAssignmentProto, within the message; empty if there is none. */
} pjrt_compile_options;

/* The program's own options override the defaults. Of a field that comes twice, the last counts. */
frit_status frit_pjrt_read_compile_options(frit_str message, const frit_options *defaults, pjrt_compile_options *out);

#endif
