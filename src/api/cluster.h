/* All the devices that a client's programs may run on: its own, and as many in each other process of its job. */
#ifndef FRIT_API_CLUSTER_H
#define FRIT_API_CLUSTER_H

#include "base/arena.h"
#include "runtime/collectives/crew.h"
#include "runtime/device.h"

/* Device i of process p has the id p * local->count + i. */
typedef struct frit_cluster {
    frit_devices *local;
    frit_crew *crew;
    int process, process_count;
    atomic_bool is_exchanging; /* A program that spans processes is running. */
} frit_cluster;

/* It ends with the arena, and completes the options as `frit_open_devices` does. With more than one process, all of
 * them must call this. */
frit_cluster *frit_make_cluster(frit_arena *arena, frit_options *options, int process, int process_count);

/* For the Python package. Joins the job, and gives every process the bytes of process 0; or else returns false, with a
 * message in their place. */
__attribute__((visibility("default"))) bool frit_share_with_job(char *text, size_t bytes);

#endif
