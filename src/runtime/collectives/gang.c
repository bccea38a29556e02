#include "runtime/collectives/gang.h"

#include "base/os/semaphore.h"
#include "base/os/thread.h"
#include "runtime/lock.h"

/* One thread of the gang, and the part that it has been given. */
typedef struct member {
    pthread_t thread;
    frit_os_semaphore begun, done;
    void (*run)(void *context, int part); /* NULL ends the thread. */
    void *context;
    int part;
    struct member *next;
} member;

struct frit_gang {
    frit_allocator *heap;
    frit_lock lock;
    member *idle;
    member *lost; /* Those whose threads a fork left behind. */
};

static void *serve(void *context) {
    member *h = context;
    frit_set_thread_name("frit-device");
    for (frit_wait_for_post(&h->begun); h->run; frit_wait_for_post(&h->begun)) {
        h->run(h->context, h->part);
        frit_post(&h->done);
    }
    return NULL;
}

static void free_member(const frit_gang *gang, member *h) {
    frit_os_semaphore_end(&h->begun);
    frit_os_semaphore_end(&h->done);
    gang->heap->release(gang->heap, h);
}

static frit_status hire(const frit_gang *gang, member **out) {
    member *h = gang->heap->allocate(gang->heap, sizeof *h);
    if (!h)
        return frit_out_of_memory();
    frit_os_semaphore_begin(&h->begun);
    frit_os_semaphore_begin(&h->done);
    int error = frit_create_thread(&h->thread, serve, h);
    if (error) {
        free_member(gang, h);
        return frit_errorf(FRIT_RESOURCE_EXHAUSTED, "the system gave no thread for a device (error %d)", error);
    }
    *out = h;
    return NULL;
}

static void move_first(member **from, member **to) {
    member *h = *from;
    *from = h->next;
    h->next = *to;
    *to = h;
}

static void forget_threads(void *context) {
    frit_gang *gang = context;
    while (gang->idle)
        move_first(&gang->idle, &gang->lost);
}

frit_status frit_gang_create(frit_allocator *heap, frit_gang **out) {
    *out = heap->allocate(heap, sizeof **out);
    if (!*out)
        return frit_out_of_memory();
    **out = (frit_gang){.heap = heap};
    frit_lock_begin(&(*out)->lock, forget_threads, *out);
    return NULL;
}

void frit_gang_destroy(frit_gang *gang) {
    if (!gang)
        return;
    frit_lock_end(&gang->lock);
    while (gang->idle) {
        gang->idle->run = NULL;
        frit_post(&gang->idle->begun);
        pthread_join(gang->idle->thread, NULL);
        move_first(&gang->idle, &gang->lost);
    }
    for (member *h = gang->lost, *next; h; h = next) {
        next = h->next;
        free_member(gang, h);
    }
    gang->heap->release(gang->heap, gang);
}

frit_status frit_gang_run(frit_gang *gang, int count, void (*run)(void *context, int part), void *context) {
    member *members = NULL;
    int missing = count - 1;
    frit_lock_acquire(&gang->lock);
    for (; missing > 0 && gang->idle; missing--)
        move_first(&gang->idle, &members);
    frit_lock_release(&gang->lock);
    frit_status status = NULL;
    for (member *h; missing > 0 && !(status = hire(gang, &h)); missing--) {
        h->next = members;
        members = h;
    }
    if (!status) {
        int part = 1;
        for (member *h = members; h; h = h->next) {
            h->run = run;
            h->context = context;
            h->part = part++;
            frit_post(&h->begun);
        }
        run(context, 0);
        for (member *h = members; h; h = h->next)
            frit_wait_for_post(&h->done);
    }
    frit_lock_acquire(&gang->lock);
    while (members)
        move_first(&members, &gang->idle);
    frit_lock_release(&gang->lock);
    return status;
}
