/* NCCL's stand-in, for the cards of one process. One group must hold every rank's part of a collective. The first
 * stream to reach a collective runs the others up to it, and then does it for them all. */
#include "emulator.h"

#include <stdlib.h>
#include <string.h>

enum { CUDA_FAILED = 1, INVALID_ARGUMENT = 4, INVALID_USAGE = 5, MOST_PARTS = 4096 };
enum { UINT8 = 1, INT32 = 2, INT64 = 4, FLOAT32 = 7, FLOAT64 = 8 };

typedef enum kind { ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER } kind;

typedef struct communicator {
    emulated_card *card;
    uint64_t id;
    int rank, ranks;
} communicator;

/* One rank's call. */
typedef struct part {
    kind kind;
    ncclDataType_t type;
    const void *from;
    void *to;
    size_t count;
    const communicator *communicator; /* NULL once it is queued. */
    CUstream stream;
} part;

typedef struct collective {
    int ranks, arrivals;
    part parts[MOST_CARDS];
    emulated_stream *streams[MOST_CARDS];
    uint64_t earlier[MOST_CARDS]; /* The works that precede it in each. */
} collective;

static _Atomic uint64_t last_id;
static _Thread_local part grouped[MOST_PARTS];
static _Thread_local int grouped_count, depth;

const char *ncclGetErrorString(ncclResult_t code) {
    return code == CUDA_FAILED ? "a CUDA call failed" : code ? "invalid usage" : "no error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    *id = (ncclUniqueId){{0}};
    memcpy(id, &(uint64_t){++last_id}, sizeof(uint64_t));
    return 0;
}

ncclResult_t ncclCommInitRank(ncclComm_t *handle, int ranks, ncclUniqueId id, int rank) {
    ENTER_OR_RETURN(CUDA_FAILED);
    if (rank < 0 || rank >= ranks || ranks > MOST_CARDS || (ranks > 1 && !depth))
        return emulated_misuse(INVALID_ARGUMENT, "NCCL refuses rank %d of %d, or needs a group", rank, ranks);
    communicator *c = *handle = emulated_new(sizeof *c);
    *c = (communicator){call.card, 0, rank, ranks};
    memcpy(&c->id, &id, sizeof c->id);
    return 0;
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
    free(handle);
    return 0;
}

/* No collective here can be stuck. */
ncclResult_t ncclCommAbort(ncclComm_t handle) {
    return ncclCommDestroy(handle);
}

static size_t bytes_of(ncclDataType_t type) {
    return type == UINT8 ? 1 : type == INT32 || type == FLOAT32 ? 4 : type == INT64 || type == FLOAT64 ? 8 : 0;
}

static void add(ncclDataType_t type, void *sums, const void *terms, size_t bytes) {
#define ADD(code, element)                                                 \
    for (size_t i = 0; type == (code) && i < bytes / sizeof(element); i++) \
    ((element *)sums)[i] += ((const element *)terms)[i]
    ADD(UINT8, uint8_t);
    ADD(INT32, uint32_t);
    ADD(INT64, uint64_t);
    ADD(FLOAT32, float);
    ADD(FLOAT64, double);
}

static void exchange(const collective *c) {
    const part *p = c->parts;
    size_t each = bytes_of(p->type), bytes = p->count * each,
           whole = p->kind == ALL_REDUCE ? bytes : bytes * (size_t)c->ranks;
    char *result = emulated_new(whole);
    for (int r = 0; r < c->ranks; r++) {
        size_t given = p->kind == ALL_GATHER ? bytes : whole;
        const void *from = emulated_reach(c->streams[r]->card, p[r].from, given, each, "NCCL's source");
        if (from && (p->kind == ALL_GATHER || r == 0))
            memcpy(result + (size_t)r * bytes, from, given);
        else if (from)
            add(p->type, result, from, whole);
    }
    for (int r = 0; r < c->ranks; r++) {
        size_t taken = p->kind == REDUCE_SCATTER ? bytes : whole;
        void *to = emulated_reach(c->streams[r]->card, p[r].to, taken, each, "NCCL's destination");
        if (to)
            memcpy(to, result + (p->kind == REDUCE_SCATTER ? (size_t)r * bytes : 0), taken);
    }
    free(result);
}

static void arrive(emulated_card *card, void *argument) {
    (void)card;
    collective *c = *(collective **)argument;
    for (int r = 0; r < c->ranks && !c->arrivals; r++)
        emulated_run_until(c->streams[r], c->earlier[r]);
    if (!c->arrivals)
        exchange(c);
    if (++c->arrivals == c->ranks)
        free(c);
}

static part *find_earliest(uint64_t id, int rank) {
    for (part *p = grouped; p < grouped + grouped_count; p++)
        if (p->communicator && p->communicator->id == id && p->communicator->rank == rank)
            return p;
    return NULL;
}

/* Takes each rank's part from the group. Returns what is wrong, or NULL. */
static const char *match_parts(collective *c, part first) {
    for (int r = 0; r < c->ranks; r++) {
        part *p = find_earliest(first.communicator->id, r);
        if (!p)
            return "a rank is missing from the group";
        if (p->kind != first.kind || p->count != first.count || p->type != first.type)
            return "the ranks disagree";
        if (!(c->streams[r] = emulated_stream_of(p->communicator->card, p->stream)))
            return "a stream is not its communicator's";
        for (int other = 0; other < r; other++)
            if (c->streams[other]->card == c->streams[r]->card)
                return "two ranks share a card";
        c->parts[r] = *p;
        p->communicator = NULL;
    }
    return NULL;
}

static ncclResult_t enqueue_group(void) {
    if (!grouped_count)
        return 0;
    ENTER_OR_RETURN(CUDA_FAILED);
    for (const part *p = grouped; p < grouped + grouped_count; p++) {
        if (!p->communicator)
            continue;
        collective c = {.ranks = p->communicator->ranks};
        const char *fault = match_parts(&c, *p);
        if (fault)
            return emulated_misuse(INVALID_USAGE, "NCCL refuses a collective: %s", fault);
        for (int r = 0; r < c.ranks; r++)
            c.earlier[r] = c.streams[r]->added;
        collective *kept = memcpy(emulated_new(sizeof c), &c, sizeof c);
        for (int r = 0; r < c.ranks; r++)
            emulated_enqueue(c.streams[r], arrive, (const void *)&kept, sizeof kept);
    }
    return 0;
}

ncclResult_t ncclGroupStart(void) {
    depth++;
    return 0;
}

ncclResult_t ncclGroupEnd(void) {
    if (!depth)
        return emulated_misuse(INVALID_USAGE, "NCCL has no group to end");
    if (--depth)
        return 0;
    ncclResult_t error = enqueue_group();
    grouped_count = 0;
    return error;
}

static ncclResult_t add_part(part p, ncclRedOp_t op) {
    if (op || !bytes_of(p.type) || !p.communicator || grouped_count == MOST_PARTS)
        return emulated_misuse(INVALID_ARGUMENT, "NCCL's stand-in refuses an op, a type or a communicator");
    ncclGroupStart();
    grouped[grouped_count++] = p;
    return ncclGroupEnd();
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t c,
                           CUstream stream) {
    return add_part((part){ALL_REDUCE, type, from, to, count, c, stream}, op);
}

ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t c, CUstream stream) {
    return add_part((part){REDUCE_SCATTER, type, from, to, count, c, stream}, op);
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t c,
                           CUstream stream) {
    return add_part((part){ALL_GATHER, type, from, to, count, c, stream}, 0);
}
