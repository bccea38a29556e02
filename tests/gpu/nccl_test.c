/* How Frit calls NCCL, with stand-ins for it and for the driver. This is no evidence that a collective works on cards.
 */
#include "gpu/stand_ins.h"
#include "ir/collectives.h"
#include "support/test.h"

#include <unistd.h>

enum { CARDS = 2, ELEMENTS = 6 };

static frit_cuda_card all_cards[4][CARDS], *cards; /* Communicators are kept, so each case has cards of its own. */
static _Thread_local int contexts;
static atomic_int groups_in_a_context, sums_with_all_cards_held;

static CUresult push_context(CUcontext context) {
    (void)context;
    contexts++;
    return 0;
}

static CUresult pop_context(CUcontext *context) {
    *context = NULL;
    contexts--;
    return 0;
}

static ncclResult_t make_id(ncclUniqueId *id) {
    *id = (ncclUniqueId){{0}};
    return 0;
}

static ncclResult_t connect_rank(ncclComm_t *communicator, int count, ncclUniqueId id, int rank) {
    (void)id;
    *communicator = &cards[rank];
    return count != CARDS;
}

static const char *describe_error(ncclResult_t code) {
    (void)code;
    return "a call had a wrong argument";
}

static ncclResult_t end_group(void) {
    groups_in_a_context += contexts > 0;
    return 0;
}

static bool is_held(frit_cuda_card *card) {
    return pthread_mutex_trylock(&card->mutex) != 0 || pthread_mutex_unlock(&card->mutex) != 0;
}

/* Each card's arrays and stream are the card's own address, as its communicator is. */
static ncclResult_t all_reduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t communicator, CUstream stream) {
    sums_with_all_cards_held += is_held(&cards[0]) && is_held(&cards[1]);
    return from != communicator || to != communicator || stream != communicator || count != ELEMENTS ||
           type != ncclFloat32 || op != ncclSum;
}

typedef struct device_run {
    frit_routine routine;
    frit_participant *self;
    frit_cuda_card *card;
} device_run;

static void *run_device(void *context) {
    const device_run *run = context;
    run->card->streams[FRIT_COMPUTE_QUEUE] = run->card;
    void *arrays[] = {run->card, run->card};
    frit_threads *threads = NULL;
    frit_status status = frit_threads_create(frit_system_allocator(), 1, &threads);
    if (!status && frit_threads_try_enter(threads)) {
        frit_call call = {arrays, arrays + 1, .threads = threads, .host_context = run->self,
                          .driver = &run->card->gpu.driver};
        status = run->routine.run(run->routine.state, &call);
        frit_threads_leave();
    }
    frit_threads_destroy(threads);
    frit_rendezvous_leave(run->self, status);
    return NULL;
}

static void install(void) {
    static int cases;
    cards = all_cards[cases++];
    for (int i = 0; i < CARDS; i++)
        cards[i] = (frit_cuda_card){.gpu.number = CARDS - 1 - i, .mutex = PTHREAD_MUTEX_INITIALIZER};
    install_stand_ins();
    frit_cuda.cuCtxPushCurrent_v2 = push_context;
    frit_cuda.cuCtxPopCurrent_v2 = pop_context;
    frit_cuda.ncclGetErrorString = describe_error;
    frit_cuda.ncclGetUniqueId = make_id;
    frit_cuda.ncclCommInitRank = connect_rank;
    frit_cuda.ncclGroupEnd = end_group;
    frit_cuda.ncclAllReduce = all_reduce;
}

static frit_status run_sum(frit_arena *arena, int timeout) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *x = frit_build_parameter(&b, (frit_type){FRIT_F32, FRIT_INTS(ELEMENTS)});
    const frit_node *sum = frit_build_collective(&b, FRIT_ALL_REDUCE, (frit_groups){FRIT_INTS(0, 1), CARDS}, x);
    frit_device_assignment assignment = frit_make_device_assignment(arena, FRIT_INTS(0, 1), 0, CARDS);
    frit_routine routine;
    CHECK(frit_find_nccl_collective(arena, &(frit_options){.timeout = timeout}, &assignment,
                                    frit_operation_of(arena, sum->operands[0]), &routine));

    frit_rendezvous rendezvous;
    frit_participant participants[CARDS];
    atomic_bool cancel = false;
    frit_rendezvous_begin(&rendezvous, participants, CARDS, &cancel);
    device_run runs[] = {{routine, &participants[0], &cards[0]}, {routine, &participants[1], &cards[1]}};
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, run_device, &runs[1]), 0);
    run_device(&runs[0]);
    pthread_join(other, NULL);
    return frit_rendezvous_end(&rendezvous);
}

TEST(a_sum_is_queued_within_a_cards_context_and_with_all_its_cards_held) {
    install();
    frit_require(run_sum(arena, 0));
    CHECK_EQ(groups_in_a_context, 2); /* One connects the cards, and one adds. */
    CHECK_EQ(sums_with_all_cards_held, CARDS);
    CHECK(contexts == 0 && !is_held(&cards[0]) && !is_held(&cards[1]));
}

static atomic_int events_made, events_destroyed, aborts;

static CUresult make_event(CUevent *event) {
    *event = (CUevent)(uintptr_t)++events_made;
    return 0;
}

static CUresult destroy_event(void) {
    events_destroyed++;
    return 0;
}

/* The card gets to each collective, but never past it. */
static CUresult query_stuck_card(CUevent event) {
    return (uintptr_t)event % 2 ? 0 : CUDA_ERROR_NOT_READY;
}

static ncclResult_t count_abort(ncclComm_t communicator) {
    aborts += (communicator == &cards[0] || communicator == &cards[1]) &&
              atomic_load(&((frit_cuda_card *)communicator)->gpu.driver.failure);
    return 0;
}

static void wait_until(const atomic_int *count, int wanted) {
    while (*count < wanted)
        (void)usleep(1000);
}

static void install_events(void) {
    install();
    events_made = events_destroyed = aborts = 0;
    STAND_IN(cuEventCreate, make_event) STAND_IN(cuEventDestroy_v2, destroy_event) STAND_IN(ncclCommAbort, count_abort);
}

TEST(a_sum_that_ends_is_watched_no_longer) {
    install_events();
    frit_require(run_sum(arena, 4096));
    wait_until(&events_destroyed, 2 * CARDS);
    CHECK(events_made == 2 * CARDS && !aborts && !atomic_load(&cards[0].gpu.driver.failure));
}

TEST(a_sum_that_passes_the_timeout_is_aborted_after_its_cards_have_failed) {
    install_events();
    frit_require(run_sum(arena, 0));
    frit_cuda.cuEventQuery = query_stuck_card;
    frit_status_free(run_sum(arena, 1));
    wait_until(&aborts, CARDS);
    wait_until(&events_destroyed, 2 * CARDS);
    CHECK_ERROR(run_sum(arena, 1), "NCCL waited for another card for the 1 s of FRIT_TIMEOUT");
}

static ncclResult_t never_connect(void) {
    return pause();
}

TEST(a_connection_that_passes_the_timeout_fails) {
    install();
    STAND_IN(ncclCommInitRank, never_connect);
    CHECK_ERROR(run_sum(arena, 1), "NCCL waited for another card for the 1 s of FRIT_TIMEOUT");
}
