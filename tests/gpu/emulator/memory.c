/* Device memory. Its addresses lie in a span that is never mapped, so the host crashes if it uses one. The bytes are
 * kept at the same offset in a second span, and their histories in a third. */
#include "kernel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SPAN ((size_t)1 << 38)
#define GRANULE ((size_t)1 << 21)

/* An allocation has whole granules, and starts so far into its first that it is aligned no better than CUDA promises.
 */
enum { ALIGNMENT = 256, GRANULES = SPAN / GRANULE };

typedef struct allocation {
    region region;
    const emulated_card *card;
} allocation;

static char *addresses;
static allocation *owners[GRANULES];
static size_t rover; /* The search goes on from here, so freed addresses stay invalid for a long time. */

char *place_of(const void *address) {
    return (char *)((uintptr_t)address + SPAN);
}

const region *find_allocation(const emulated_card *card, const char *place) {
    size_t offset = (uintptr_t)place - (uintptr_t)place_of(addresses);
    const allocation *a = offset < SPAN ? owners[offset / GRANULE] : NULL;
    return a && a->card == card && holds(&a->region, place) ? &a->region : NULL;
}

void forget_histories(void) {
    if (addresses)
        (void)madvise(addresses + 2 * SPAN, SPAN * sizeof(history), MADV_DONTNEED);
}

static bool is_allocated(const emulated_card *card, const void *address, size_t bytes) {
    const region *r = find_allocation(card, place_of(address));
    return r && bytes <= r->bytes - (size_t)(place_of(address) - r->start);
}

void *emulated_reach(emulated_card *card, const void *address, size_t bytes, size_t alignment, const char *user) {
    if (bytes && !card->fault && !is_allocated(card, address, bytes))
        card->fault = emulated_misuse(ILLEGAL_ADDRESS, "%s uses %zu bytes at %p, which card %d has not allocated", user,
                                      bytes, address, card->number);
    if (bytes && !card->fault && (uintptr_t)address % alignment)
        card->fault = emulated_misuse(MISALIGNED_ADDRESS, "%s needs %p aligned to %zu", user, address, alignment);
    return card->fault ? NULL : place_of(address);
}

static char *map(char *start, size_t bytes, int protection) {
    start =
        mmap(start, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0), -1, 0);
    if (start == MAP_FAILED)
        abort();
    return start;
}

static size_t granules_for(size_t bytes) {
    return (ALIGNMENT + bytes) / GRANULE + 1;
}

/* With NULL, it gives the pages back. */
static void set_owner(size_t first, size_t count, allocation *owner) {
    int protection = owner ? PROT_READ | PROT_WRITE : PROT_NONE;
    map(addresses + SPAN + first * GRANULE, count * GRANULE, protection);
    map(addresses + 2 * SPAN + first * GRANULE * sizeof(history), count * GRANULE * sizeof(history), protection);
    for (size_t i = 0; i < count; i++)
        owners[first + i] = owner;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    ENTER();
    if (!bytes)
        return emulated_misuse(INVALID_VALUE, "cuMemAlloc was asked for no bytes");
    if (bytes > emulated_memory_bytes() - call.card->used_bytes)
        return OUT_OF_MEMORY;
    if (!addresses)
        addresses = map(NULL, SPAN * (2 + sizeof(history)), PROT_NONE);
    size_t count = granules_for(bytes);
    for (size_t vacant = 0, tries = 0; vacant < count; rover++) {
        if (++tries > (size_t)2 * GRANULES)
            return OUT_OF_MEMORY;
        if (rover == GRANULES)
            rover = vacant = 0;
        vacant = owners[rover] ? 0 : vacant + 1;
    }
    size_t offset = (rover - count) * GRANULE + ALIGNMENT;
    allocation *a = emulated_new(sizeof *a);
    *a = (allocation){{addresses + SPAN + offset, bytes, (history *)(addresses + 2 * SPAN) + offset}, call.card};
    set_owner(rover - count, count, a);
    (void)madvise(a->region.start - ALIGNMENT, count * GRANULE, MADV_HUGEPAGE); /* Which are far quicker to fill. */
    memset(a->region.start, GARBAGE, bytes);
    call.card->used_bytes += bytes;
    *address = (uintptr_t)(addresses + offset);
    return 0;
}

/* It need not wait for queued work, and so does not. */
CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER();
    const region *r = find_allocation(call.card, place_of((void *)address));
    if (!r || r->start != place_of((void *)address))
        return emulated_misuse(INVALID_VALUE, "cuMemFree was given %#llx, which no allocation starts at", address);
    size_t first = (address - (uintptr_t)addresses) / GRANULE;
    allocation *a = owners[first];
    call.card->used_bytes -= r->bytes;
    set_owner(first, granules_for(r->bytes), NULL);
    free(a);
    return 0;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    ENTER();
    *total = emulated_memory_bytes();
    *free_bytes = *total - call.card->used_bytes;
    return 0;
}

typedef struct copy {
    void *to;
    const void *from;
    size_t bytes;
    bool is_to_card, is_from_card;
} copy;

static void run_copy(emulated_card *card, void *argument) {
    const copy *c = argument;
    void *to = c->is_to_card ? emulated_reach(card, c->to, c->bytes, 1, "a copy") : c->to;
    const void *from = c->is_from_card ? emulated_reach(card, c->from, c->bytes, 1, "a copy") : c->from;
    if (to && from)
        memcpy(to, from, c->bytes);
}

static CUresult add_copy(const emulated_card *card, emulated_stream *stream, copy c) {
    if (c.bytes && ((c.is_to_card && !is_allocated(card, c.to, c.bytes)) ||
                    (c.is_from_card && !is_allocated(card, c.from, c.bytes))))
        return emulated_misuse(INVALID_VALUE, "a copy of %zu bytes leaves its allocation", c.bytes);
    if (emulated_overlap(c.to, c.bytes, c.from, c.bytes))
        return emulated_misuse(INVALID_VALUE, "a copy's source and destination overlap");
    if (stream)
        emulated_enqueue(stream, run_copy, &c, sizeof c);
    return 0;
}

CUresult copy_within(const emulated_card *card, emulated_stream *stream, CUdeviceptr to, CUdeviceptr from,
                     size_t bytes) {
    return add_copy(card, stream, (copy){(void *)to, (void *)from, bytes, true, true});
}

/* The host's side too is read or written only when the copy runs. */
static CUresult enqueue_copy(copy c, CUstream handle) {
    ENTER();
    emulated_stream *stream = emulated_stream_of(call.card, handle);
    return stream ? add_copy(call.card, stream, c) : INVALID_HANDLE;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return enqueue_copy((copy){(void *)to, from, bytes, true, false}, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return enqueue_copy((copy){to, (void *)from, bytes, false, true}, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return enqueue_copy((copy){(void *)to, (void *)from, bytes, true, true}, stream);
}
