/* Sums and all-gathers between cards. The last of a process's devices to arrive queues the collective for them all. */
#include "backends/gpu/cuda/communicators.h"
#include "backends/gpu/cuda/watchdog.h"
#include "base/log.h"
#include "base/table.h"

typedef struct collective {
    frit_collective_kind kind;
    const frit_operation *operation;
    const frit_device_assignment *assignment;
    const frit_clique *const *cliques;
    int timeout;
} collective;

static const frit_call *call_of(const frit_rendezvous *rendezvous, const frit_clique *clique, int local) {
    return rendezvous->participants[clique->local.places[local]].call;
}

static frit_status share_id(const frit_peers *peers, frit_threads *threads, const atomic_bool *cancel,
                            ncclUniqueId *id) {
    if (peers->self == 0)
        FRIT_TRY(frit_nccl_outcome(frit_cuda.ncclGetUniqueId(id)));
    for (int p = 1; p < peers->count; p++) {
        frit_message message = frit_message_between(peers->per_process, peers->ids[peers->self],
                                                    peers->ids[peers->self ? 0 : p], peers->self == 0, id, sizeof *id);
        if (peers->self == 0 || peers->self == p)
            FRIT_TRY(frit_network_exchange(threads, cancel, &message, 1));
    }
    return NULL;
}

static frit_status find_communicators(const collective *c, const frit_rendezvous *rendezvous, const frit_clique *clique,
                                      frit_threads *threads, const frit_communicators **out) {
    frit_communicators wanted = {.members = clique->members.count, clique->local.count};
    for (int rank = 0; rank < wanted.members; rank++)
        wanted.key = frit_hash_word(wanted.key, (uint64_t)c->assignment->ids.at[clique->members.at[rank]]);
    for (int i = 0; i < wanted.count; i++) {
        wanted.cards[i] = (frit_cuda_card *)call_of(rendezvous, clique, i)->driver;
        wanted.ranks[i] = clique->ranks[i];
        wanted.key = frit_hash_word(wanted.key, (uintptr_t)wanted.cards[i]);
    }
    if ((*out = frit_find_communicators(wanted.key)))
        return NULL;
    FRIT_TRY(share_id(&clique->peers, threads, rendezvous->cancel, &wanted.id));
    return frit_connect_cards(&wanted, c->timeout, out);
}

/* Unsigned integers add as signed ones do, and complex numbers as their parts. */
static ncclResult_t enqueue(const collective *c, int k, const frit_call *call, ncclComm_t communicator) {
    CUstream stream = ((const frit_cuda_card *)call->driver)->streams[FRIT_COMPUTE_QUEUE];
    frit_type type = c->kind == FRIT_ALL_GATHER ? c->operation->operand_types[k] : c->operation->result_types[k];
    size_t bytes = (size_t)frit_type_bytes(type), each = (size_t)frit_dtypes[frit_real_dtype(type.dtype)].bytes;
    if (c->kind == FRIT_ALL_GATHER)
        return frit_cuda.ncclAllGather(call->operands[k], call->results[k], bytes, ncclUint8, communicator, stream);
    ncclDataType_t as = frit_dtype_is(type.dtype, FRIT_KIND_INEXACT) ? (each == 4 ? ncclFloat32 : ncclFloat64)
                                                                     : (each == 4 ? ncclInt32 : ncclInt64);
    return (c->kind == FRIT_ALL_REDUCE ? frit_cuda.ncclAllReduce : frit_cuda.ncclReduceScatter)(
        call->operands[k], call->results[k], bytes / each, as, ncclSum, communicator, stream);
}

static const frit_clique *clique_of(const collective *c, const frit_participant *self) {
    return c->cliques[self - self->rendezvous->participants];
}

/* Locks or unlocks the cards, in the order of their numbers. */
static void for_each_mutex(const frit_communicators *group, int (*act)(pthread_mutex_t *)) {
    for (int number = 0; number < FRIT_MAX_GPUS; number++)
        for (int i = 0; i < group->count; i++)
            if (group->cards[i]->gpu.number == number)
                act(&group->cards[i]->mutex);
}

/* A card that has failed may have lost its communicator. */
static frit_status enqueue_all(const collective *c, const frit_rendezvous *rendezvous, const frit_clique *clique,
                               const frit_communicators *group, frit_nccl_watch **watches) {
    for (int i = 0; i < group->count; i++) {
        FRIT_TRY(frit_driver_failure(&group->cards[i]->gpu.driver));
        if (c->timeout)
            FRIT_TRY(frit_begin_nccl_watch(group->cards[i], c->timeout, frit_abort_communicators, &watches[i]));
    }
    ncclResult_t code = frit_begin_nccl_group(group);
    for (int i = 0; i < group->count; i++)
        for (int k = 0; k < c->operation->operand_count && !code; k++)
            code = enqueue(c, k, call_of(rendezvous, clique, i), group->at[i]);
    return frit_end_nccl_group(code);
}

/* Two threads may run programs on the same cards. A communicator serves only one at a time, and cards that queued
 * their two collectives in different orders would wait for each other for ever. So the cards are held meanwhile. */
static frit_status work(const frit_rendezvous *rendezvous, const void *context, const frit_call *call) {
    const collective *c = context;
    const frit_clique *clique = clique_of(c, call->host_context);
    const frit_communicators *group = NULL;
    frit_status status = find_communicators(c, rendezvous, clique, call->threads, &group);
    if (!group)
        return status;
    frit_nccl_watch *watches[FRIT_MAX_GPUS] = {0};
    for_each_mutex(group, pthread_mutex_lock);
    status = enqueue_all(c, rendezvous, clique, group, watches);
    for (int i = 0; i < group->count && watches[i]; i++)
        frit_end_nccl_watch(watches[i]);
    for_each_mutex(group, pthread_mutex_unlock);
    return status;
}

static frit_status run_collective(const void *state, const frit_call *call) {
    return frit_rendezvous_arrive(call->host_context, &clique_of(state, call->host_context)->local, call, work, state);
}

static bool decline(const frit_options *options, frit_collective_kind kind) {
    if (kind < FRIT_DEVICE_ID)
        frit_log(options->log, FRIT_LOG_INFO,
                 "NCCL is not used for a %s: it is given only sums and all-gathers, over groups of one size",
                 frit_collective_target(kind));
    return false;
}

bool frit_find_nccl_collective(frit_arena *arena, const frit_options *options, const frit_device_assignment *assignment,
                               const frit_operation *operation, frit_routine *out) {
    frit_collective_kind kind = frit_collective_kind_named(operation->attrs.custom_call->call_target_name);
    if (kind > FRIT_ALL_GATHER || frit_collective_monoid(operation->attrs.custom_call) != FRIT_OP_ADD)
        return decline(options, kind);
    frit_groups groups = frit_groups_of(arena, operation, assignment->ids.count);
    if (frit_ints_find(groups.devices, -1) >= 0)
        return decline(options, kind);
    collective c = {kind, operation, assignment, frit_make_cliques(arena, assignment, groups, false), options->timeout};
    *out = (frit_routine){.run = run_collective, FRIT_COPY(arena, collective, &c, 1), 0};
    return true;
}

bool frit_is_nccl_routine(frit_routine routine) {
    return routine.run == run_collective;
}
