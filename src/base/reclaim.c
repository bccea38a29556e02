#include "base/reclaim.h"

#include "base/clock.h"
#include "base/os/memory.h"
#include "base/os/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    SECOND = 1000 * 1000 * 1000,
    TRIMMED_BYTES = 8 << 20, /* Less is not worth a walk over the whole process's heap. */
};

/* Neither mutex is held across fork, since shrinkers take their own locks under one. A child makes them anew, and finds
 * the list whole because one store changes it. */
static pthread_mutex_t shrinkers_mutex = PTHREAD_MUTEX_INITIALIZER;
static frit_shrinker *shrinkers;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t thread;
    bool is_started, is_wanted, is_stopped;
} reclaimer;

static struct {
    _Atomic int64_t bytes, peak; /* The peak is since the last trim. */
    atomic_bool is_watched;
} heap;

/* What the reclaimer remembers from tick to tick. */
typedef struct history {
    int quiet_ticks, untrimmed_ticks;
    int64_t heap_bytes;
} history;

static void reset(void) {
    frit_begin_condition(&reclaimer.changed);
    pthread_mutex_init(&reclaimer.mutex, NULL);
    pthread_mutex_init(&shrinkers_mutex, NULL);
    reclaimer.is_started = reclaimer.is_wanted = false;
    atomic_store(&heap.is_watched, false);
}

static void begin(void) {
    reset();
    pthread_atfork(NULL, NULL, reset);
    frit_stop_reclaimer_at_exit();
}

static void acquire(pthread_mutex_t *mutex) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin);
    pthread_mutex_lock(mutex);
}

void frit_add_shrinker(frit_shrinker *shrinker) {
    acquire(&shrinkers_mutex);
    shrinker->next = shrinkers;
    atomic_signal_fence(memory_order_release);
    shrinkers = shrinker;
    pthread_mutex_unlock(&shrinkers_mutex);
}

void frit_remove_shrinker(frit_shrinker *shrinker) {
    acquire(&shrinkers_mutex);
    frit_shrinker **link = &shrinkers;
    while (*link != shrinker)
        link = &(*link)->next;
    *link = shrinker->next;
    pthread_mutex_unlock(&shrinkers_mutex);
}

frit_holdings frit_count_holdings(void) {
    frit_holdings sum = {0};
    acquire(&shrinkers_mutex);
    for (frit_shrinker *shrinker = shrinkers; shrinker; shrinker = shrinker->next)
        shrinker->count(shrinker, &sum);
    pthread_mutex_unlock(&shrinkers_mutex);
    return sum;
}

static bool has_slack(void) {
    return atomic_load(&heap.peak) - atomic_load(&heap.bytes) >= TRIMMED_BYTES;
}

static void trim_heap(void) {
    atomic_store(&heap.peak, atomic_load(&heap.bytes));
    frit_trim_malloc();
}

bool frit_release_kept_memory(void) {
    bool found = false;
    acquire(&shrinkers_mutex);
    for (frit_shrinker *shrinker = shrinkers; shrinker; shrinker = shrinker->next)
        found |= shrinker->release(shrinker);
    pthread_mutex_unlock(&shrinkers_mutex);
    if (!has_slack())
        return found;
    trim_heap();
    return true;
}

void frit_count_heap(int64_t bytes) {
    int64_t now = atomic_fetch_add(&heap.bytes, bytes) + bytes;
    if (now > atomic_load(&heap.peak))
        atomic_store(&heap.peak, now);
    if (bytes < 0 && has_slack() && !atomic_exchange(&heap.is_watched, true) && !frit_wake_reclaimer()) {
        trim_heap();
        atomic_store(&heap.is_watched, false);
    }
}

/* A compiler that is still at work would only take the pages again, so it gets as long as a shrinker does. */
static bool tick_heap(history *h) {
    int64_t before = h->heap_bytes;
    h->heap_bytes = atomic_load(&heap.bytes);
    atomic_store(&heap.is_watched, false);
    h->untrimmed_ticks = has_slack() ? h->untrimmed_ticks + 1 : 0;
    if (h->untrimmed_ticks && (h->heap_bytes == before || h->untrimmed_ticks == FRIT_KEPT_TICKS)) {
        trim_heap();
        h->untrimmed_ticks = 0;
    }
    return h->untrimmed_ticks > 0;
}

static bool tick(history *h) {
    bool was_busy = false, wants_more = false;
    acquire(&shrinkers_mutex);
    for (frit_shrinker *shrinker = shrinkers; shrinker; shrinker = shrinker->next)
        was_busy |= shrinker->was_busy(shrinker);
    h->quiet_ticks = was_busy ? 1 : (int)frit_min(h->quiet_ticks + 1, FRIT_KEPT_TICKS);
    for (frit_shrinker *shrinker = shrinkers; shrinker; shrinker = shrinker->next)
        wants_more |= shrinker->tick(shrinker, h->quiet_ticks == FRIT_KEPT_TICKS);
    pthread_mutex_unlock(&shrinkers_mutex);
    return tick_heap(h) || wants_more;
}

/* Waits until a tick is wanted and due. Returns false if the reclaimer is stopped instead. */
static bool await_tick(bool wants_more, int64_t *due) {
    acquire(&reclaimer.mutex);
    reclaimer.is_wanted |= wants_more;
    while (!reclaimer.is_wanted && !reclaimer.is_stopped)
        pthread_cond_wait(&reclaimer.changed, &reclaimer.mutex);
    int64_t now = frit_nanoseconds(), period = SECOND / FRIT_TICKS_PER_SECOND;
    *due = wants_more ? frit_max(*due + period, now) : now + period;
    while (!reclaimer.is_stopped && frit_wait_until(&reclaimer.changed, &reclaimer.mutex, *due))
        continue;
    reclaimer.is_wanted = false;
    bool goes_on = !reclaimer.is_stopped;
    pthread_mutex_unlock(&reclaimer.mutex);
    return goes_on;
}

static void *reclaim(void *unused) {
    frit_set_thread_name("frit-reclaimer");
    history h = {0};
    int64_t due = 0;
    for (bool wants_more = false; await_tick(wants_more, &due);)
        wants_more = tick(&h);
    return unused;
}

bool frit_wake_reclaimer(void) {
    acquire(&reclaimer.mutex);
    if (!reclaimer.is_started && !reclaimer.is_stopped)
        reclaimer.is_started = frit_start_thread(&reclaimer.thread, reclaim, NULL);
    bool is_running = reclaimer.is_wanted = reclaimer.is_started;
    pthread_cond_signal(&reclaimer.changed);
    pthread_mutex_unlock(&reclaimer.mutex);
    return is_running;
}

/* This also runs when the library is unloaded, after which the thread would have no code. */
void frit_stop_reclaimer(void) {
    acquire(&reclaimer.mutex);
    bool was_started = reclaimer.is_started;
    reclaimer.is_started = false;
    reclaimer.is_stopped = true;
    pthread_cond_signal(&reclaimer.changed);
    pthread_mutex_unlock(&reclaimer.mutex);
    if (was_started)
        pthread_join(reclaimer.thread, NULL);
}

void frit_stop_reclaimer_at_exit(void) {
    (void)atexit(frit_stop_reclaimer);
}
