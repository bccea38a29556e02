#include "runtime/watchdog.h"

#include "base/os/semaphore.h"
#include "base/os/thread.h"
#include "runtime/lock.h"

enum {
    IDLE_TICKS = 25, /* It ticks on for so long, so that a loop of short calls need not wake it for each. */
    PATROL_NANOSECONDS = 20 * 1000 * 1000,
};

static struct {
    frit_lock lock;
    frit_deadline *deadlines;
    int ticks_left; /* At 0, it must be woken for a new deadline. */
    atomic_bool is_started;
    bool (*_Atomic patrol)(void);
    frit_os_semaphore alarm;
} dog;

/* Returns whether to tick again. */
static bool tick(bool has_elapsed) {
    frit_lock_acquire(&dog.lock);
    for (frit_deadline *deadline = dog.deadlines; deadline && has_elapsed; deadline = deadline->next)
        if (deadline->ticks_left-- <= 0)
            deadline->has_passed = true;
    bool is_needed = false;
    for (const frit_deadline *deadline = dog.deadlines; deadline; deadline = deadline->next)
        is_needed |= !deadline->has_passed;
    dog.ticks_left = is_needed ? IDLE_TICKS : (int)frit_max(dog.ticks_left - 1, 0);
    bool ticks_again = dog.ticks_left > 0;
    frit_lock_release(&dog.lock);
    return ticks_again;
}

static void *watch(void *context) {
    (void)context;
    frit_set_thread_name("frit-watchdog");
    for (bool has_elapsed = false;;) {
        bool (*patrol)(void) = dog.patrol;
        bool ticks = tick(has_elapsed), patrols = patrol && patrol();
        has_elapsed = false;
        if (ticks || patrols)
            has_elapsed =
                !frit_wait_for_post_within(&dog.alarm, ticks ? FRIT_WATCHDOG_TICK_NANOSECONDS : PATROL_NANOSECONDS);
        else
            frit_wait_for_post(&dog.alarm);
    }
    return NULL;
}

static void reset(void *context) {
    (void)context;
    dog.deadlines = NULL;
    dog.ticks_left = 0;
    dog.is_started = false;
    frit_os_semaphore_begin(&dog.alarm);
}

static void begin(void) {
    reset(NULL);
    frit_lock_begin(&dog.lock, reset, NULL);
}

/* Returns with the lock held. */
static bool lock_and_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin);
    frit_lock_acquire(&dog.lock);
    pthread_t thread;
    if (!dog.is_started && frit_start_thread(&thread, watch, NULL)) {
        pthread_detach(thread);
        dog.is_started = true;
    }
    return dog.is_started;
}

bool frit_deadline_begin(frit_deadline *deadline, int64_t nanoseconds) {
    bool is_started = lock_and_start(), is_asleep = !dog.ticks_left;
    *deadline = (frit_deadline){.ticks_left = frit_ceil_div(nanoseconds, FRIT_WATCHDOG_TICK_NANOSECONDS),
                                .next = dog.deadlines};
    dog.deadlines = deadline;
    dog.ticks_left = IDLE_TICKS;
    frit_lock_release(&dog.lock);
    if (is_asleep)
        frit_watchdog_alert();
    return is_started;
}

void frit_deadline_end(frit_deadline *deadline) {
    frit_lock_acquire(&dog.lock);
    frit_deadline **place = &dog.deadlines;
    while (*place && *place != deadline)
        place = &(*place)->next;
    if (*place)
        *place = deadline->next;
    frit_lock_release(&dog.lock);
}

bool frit_watchdog_start(bool (*patrol)(void)) {
    dog.patrol = patrol;
    if (dog.is_started)
        return true;
    bool is_started = lock_and_start();
    frit_lock_release(&dog.lock);
    return is_started;
}

void frit_watchdog_alert(void) {
    if (dog.is_started)
        frit_post(&dog.alarm);
}
