#include "backends/gpu/cuda/communicators.h"

#include "backends/gpu/faults.h"
#include "base/clock.h"
#include "base/os/thread.h"

#include <stdlib.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 1000 };

typedef struct connection {
    frit_communicators group;
    frit_status failure;
    atomic_bool has_ended, is_aborted;
    struct connection *next;
} connection;

static _Atomic(connection *) made;

frit_status frit_nccl_outcome(ncclResult_t code) {
    return code ? frit_errorf(FRIT_UNAVAILABLE,
                              "NCCL failed: %s; NCCL_DEBUG=WARN tells more, and FRIT_WITHOUT=nccl does without it",
                              frit_cuda.ncclGetErrorString(code))
                : NULL;
}

/* NCCL ends a group by selecting the card that the thread had. With none, it would open card 0, which may be another
 * process's. So a group is made within the context of one of its own cards. */
ncclResult_t frit_begin_nccl_group(const frit_communicators *group) {
    frit_enter_card(&group->cards[0]->gpu);
    return frit_cuda.ncclGroupStart();
}

frit_status frit_end_nccl_group(ncclResult_t so_far) {
    ncclResult_t ended = frit_cuda.ncclGroupEnd();
    frit_leave_card();
    return frit_nccl_outcome(so_far ? so_far : ended);
}

/* NCCL does not say which CUDA it was built for, but one that is too new for the driver makes no communicator. */
frit_status frit_try_nccl(frit_gpu *gpu) {
    ncclUniqueId id;
    ncclComm_t alone = NULL;
    frit_enter_card(gpu);
    ncclResult_t code = frit_cuda.ncclGetUniqueId(&id);
    code = code ? code : frit_cuda.ncclCommInitRank(&alone, 1, id, 0);
    if (!code)
        frit_cuda.ncclCommDestroy(alone);
    frit_leave_card();
    return code ? frit_errorf(FRIT_UNAVAILABLE,
                              "%s does not start, with \"%s\"; install an NCCL for this driver's release of CUDA, or "
                              "see what NCCL_DEBUG=WARN says",
                              frit_cuda_library_file(FRIT_NCCL), frit_cuda.ncclGetErrorString(code))
                : NULL;
}

const frit_communicators *frit_find_communicators(uint64_t key) {
    for (const connection *c = atomic_load(&made); c; c = c->next)
        if (c->group.key == key)
            return &c->group;
    return NULL;
}

static void give_up_cards(const frit_communicators *group, int seconds) {
    for (int i = 0; i < group->count; i++)
        frit_status_free(frit_give_up_card(&group->cards[i]->gpu,
                                           frit_errorf(FRIT_UNAVAILABLE,
                                                       "NCCL waited for another card for the %d s of FRIT_TIMEOUT, "
                                                       "which may be too short if that card is only slow",
                                                       seconds)));
}

static void *connect_group(void *context) {
    connection *c = context;
    frit_communicators *group = &c->group;
    ncclResult_t code = frit_begin_nccl_group(group);
    for (int i = 0; i < group->count && !code; i++) {
        frit_enter_card(&group->cards[i]->gpu);
        code = frit_cuda.ncclCommInitRank(&group->at[i], group->members, group->id, group->ranks[i]);
        frit_leave_card();
    }
    c->failure = frit_end_nccl_group(code);
    atomic_store(&c->has_ended, true);
    return NULL;
}

/* There is nothing to abort yet. So a thread of its own connects, and if it is late it is left behind, with `c`. */
static bool connects_in_time(connection *c, int timeout) {
    pthread_t thread;
    if (!timeout || !frit_start_thread(&thread, connect_group, c)) {
        connect_group(c);
        return true;
    }
    pthread_detach(thread);
    for (int64_t begun = frit_nanoseconds(); !atomic_load(&c->has_ended); (void)usleep(POLL_MICROSECONDS))
        if (frit_seconds_since(begun) > timeout)
            return false;
    return true;
}

frit_status frit_connect_cards(const frit_communicators *wanted, int timeout, const frit_communicators **out) {
    connection *c = malloc(sizeof *c);
    if (!c)
        return frit_out_of_memory();
    *c = (connection){.group = *wanted};
    if (!connects_in_time(c, timeout)) {
        give_up_cards(wanted, timeout);
        return frit_driver_failure(&wanted->cards[0]->gpu.driver);
    }
    frit_status failure = c->failure;
    if (failure) {
        free(c);
        return failure;
    }
    for (c->next = atomic_load(&made); !atomic_compare_exchange_weak(&made, &c->next, c);)
        continue;
    *out = &c->group;
    return NULL;
}

static void *abort_one(void *communicator) {
    frit_cuda.ncclCommAbort(communicator);
    return NULL;
}

/* The cards fail first, so that nobody takes what an aborted collective leaves for a result. An abort may wait for its
 * card, which another communicator may hold up, so each has a thread. */
void frit_abort_communicators(int seconds) {
    connection *all = atomic_load(&made);
    for (const connection *c = all; c; c = c->next)
        give_up_cards(&c->group, seconds);
    for (connection *c = all; c; c = c->next)
        for (int i = 0, count = atomic_exchange(&c->is_aborted, true) ? 0 : c->group.count; i < count; i++) {
            pthread_t thread;
            if (frit_start_thread(&thread, abort_one, c->group.at[i]))
                pthread_detach(thread);
            else
                abort_one(c->group.at[i]);
        }
}
