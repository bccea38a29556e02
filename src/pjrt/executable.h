#ifndef FRIT_PJRT_EXECUTABLE_H
#define FRIT_PJRT_EXECUTABLE_H

#include "api/forecast.h"
#include "api/group.h"
#include "api/saved.h"
#include "pjrt/client.h"

/* What PJRT asks about the parameters, or about the results. Each list has an entry for each of them. */
typedef struct pjrt_values {
    size_t count;
    int64_t bytes;
    int *memory_kinds;
    const char **memory_kind_names;
    size_t *memory_kind_sizes;
    const pjrt_layout **layouts;
    const char **shardings; /* NULL unless the program has several partitions. */
    size_t *sharding_sizes, sharding_count;
} pjrt_values;

enum { PJRT_COSTS = 3 };

struct pjrt_executable {
    frit_arena arena;
    atomic_int references;
    atomic_bool deleted;
    pjrt_client *client; /* It holds a reference. */
    frit_forecast forecast;
    frit_executable *compiled;
    const frit_executable_info *info;
    const frit_group *group; /* NULL if the program is for one device of this process. */
    pjrt_device **devices;   /* Those of this process, */
    int (*logical_ids)[2];   /* and the replica and the partition that each is. */
    size_t device_count;
    frit_saved source;   /* What Executable_Serialize saves beside the program and its image. */
    frit_str assignment; /* Within its options. */
    const char *fingerprint;
    pjrt_values parameters, results;
    pjrt_named_value costs[PJRT_COSTS];
};

/* A queued call holds a reference, so that the executable and its client outlive it. */
pjrt_executable *frit_pjrt_retain_executable(pjrt_executable *executable);
void frit_pjrt_release_executable(pjrt_executable *executable);

/* Fills in what the functions of reports.c give out, and the source's shardings. An executable that was loaded takes
 * the shardings that were saved with its image. May raise. */
void frit_pjrt_prepare_reports(pjrt_executable *executable, frit_str saved_shardings);

#endif
