#include "api/cluster.h"

#include "api/devices.h"
#include "runtime/collectives/peers.h"

#include <stdio.h>

static void end_cluster(void *context) {
    frit_crew_destroy(((frit_cluster *)context)->crew);
}

static void join_job(frit_arena *arena, const frit_options *options, int process, int process_count) {
    int rank, size;
    frit_require(frit_network_join(options->timeout, &rank, &size));
    int64_t *ids = FRIT_ARRAY(arena, int64_t, size);
    for (int p = 0; p < size; p++)
        ids[p] = p;
    frit_status mismatch = NULL;
    if (rank != process || size != process_count)
        mismatch =
            frit_errorf(FRIT_INVALID_ARGUMENT, "it was told that it is process %d of %d, but in MPI it is %d of %d",
                        process, process_count, rank, size);
    frit_require(frit_peers_agree(&(frit_peers){ids, size, rank, 1}, mismatch, (uint64_t)options->devices,
                                  "their numbers of devices; give them all the same FRIT_DEVICES"));
}

frit_cluster *frit_make_cluster(frit_arena *arena, frit_options *options, int process, int process_count) {
    frit_cluster *cluster = FRIT_NEW(arena, frit_cluster);
    *cluster = (frit_cluster){frit_open_devices(arena, options), .process = process, .process_count = process_count};
    if (process_count > 1)
        join_job(arena, options, process, process_count);
    frit_arena_defer(arena, end_cluster, cluster);
    frit_require(frit_crew_create(arena->heap, &cluster->crew));
    return cluster;
}

static frit_status share(frit_message message) {
    frit_options options;
    int rank, size;
    FRIT_TRY(frit_options_from_environment(&options));
    FRIT_TRY(frit_network_join(options.timeout, &rank, &size));
    if (rank > 0)
        return frit_network_exchange(NULL, &message, 1);
    message.is_outgoing = true;
    for (message.process = 1; message.process < size; message.process++)
        FRIT_TRY(frit_network_exchange(NULL, &message, 1));
    return NULL;
}

bool frit_share_with_job(char *text, size_t bytes) {
    frit_status error = share((frit_message){.data = text, .bytes = (int64_t)bytes});
    if (!error)
        return true;
    (void)snprintf(text, bytes, "%s", frit_status_message(error));
    frit_status_free(error);
    return false;
}
