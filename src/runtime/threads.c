/* The pool has a *board* of jobs (job.h). Each thread that starts one, its *leader*, takes the first free place on the
 * board, so jobs may nest and may come from many threads. Idle workers watch the board.
 *
 * In the job at the first place, worker i takes seat i, and so meets the same part of an array in step after step.
 * While several jobs run at once, a worker may also take any free seat in any of them. A leader that waits for
 * its last tasks helps only with the jobs that those have started, since any other could hold it up for long. */
#include "runtime/threads.h"

#include "base/clock.h"
#include "base/os/processors.h"
#include "base/os/semaphore.h"
#include "base/os/thread.h"
#include "runtime/float_mode.h"
#include "runtime/job.h"

#include <sched.h>
#include <string.h>

enum {
    MOST_JOBS = 64,              /* Each has a bit of a word. A job that finds no place runs on its leader alone. */
    SPINS_PER_LOOK = 64,         /* Between looks at the clock: a microsecond or two. */
    YIELD_AFTER_NS = 20 * 1000,  /* Past the usual gap between two kernels, let others have the core. */
    SLEEP_AFTER_NS = 500 * 1000, /* Bridges Python's share of a training step, and is ten times a wake-up's cost. */
    WAKES_PER_THREAD = 2,        /* Workers wake each other as a tree, because each wake-up is a system call. */
};

typedef struct pool pool;

struct frit_threads {
    pool *pool;
    int count;
};

/* What belongs to one thread. Slot 0 is for the callers. */
typedef struct slot {
    frit_os_semaphore alarm;
    pthread_t thread;
    frit_threads view; /* Of as many threads as there are up to this one. */
} slot;

/* A thread may read it only while it has a claim, which keeps the job alive. */
typedef struct assignment {
    frit_task task;
    void *context;
    int64_t count;
    frit_float_mode mode;
    const frit_job_watcher *watcher;
} assignment;

typedef struct job {
    _Alignas(FRIT_LINE_PAIR) _Atomic frit_job_notice notice;
    assignment work;
    _Atomic uint64_t lineage; /* The places of this job and of those that it runs within. */
    frit_seat *seats;
    _Alignas(FRIT_LINE_PAIR) uint32_t generation;
    _Alignas(FRIT_LINE_PAIR) atomic_bool is_leader_asleep;
    frit_os_semaphore alarm;
} job;

struct pool {
    _Alignas(FRIT_LINE_PAIR) _Atomic uint64_t taken; /* Places on the board. */
    _Alignas(FRIT_LINE_PAIR) frit_semaphore permits;
    _Alignas(FRIT_LINE_PAIR) atomic_int places_used; /* Ever. */
    atomic_int started;
    atomic_bool stopping;
    int count, at_once, places;
    bool places_workers; /* It uses at least half of the processors. A smaller pool leaves that to the system. */
    int first_processor; /* Where the first job began. */
    const frit_stand_in *stand_in;
    job *board;
    _Atomic uint64_t *sleepers; /* A bit for each worker. */
    frit_lock lock;             /* Also held to start workers. */
    frit_allocator *heap;
    void *allocation;
    slot slots[];
};

/* What a thread is doing. */
typedef struct thread_state {
    pool *permit_from;
    const frit_job_watcher *watcher;
    uint64_t lineage; /* Of the job whose task it runs. */
    int number;       /* 0 unless it is a worker. */
} thread_state;

static _Thread_local thread_state this_thread;

/* A thread that looks for work. */
typedef struct seeker {
    pool *pool;
    thread_state *self;
    const job *own; /* The job that it leads and waits for; or NULL, for a worker that is free. */
    frit_job_notice seen[MOST_JOBS];
} seeker;

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int free_permits(const pool *p) {
    return atomic_load_explicit(&p->permits.free, memory_order_relaxed);
}

/* Wakes some of the workers before `end`, the lowest first. */
static void wake_workers(pool *p, int end, int most) {
    for (int first = 0; first < end && most; first += 64) {
        _Atomic uint64_t *word = &p->sleepers[first / 64];
        for (uint64_t bits; most && (bits = atomic_load(word)) && first + __builtin_ctzll(bits) < end;) {
            frit_random_delay();
            if (atomic_fetch_and(word, ~(bits & -bits)) & bits & -bits) {
                frit_post(&p->slots[first + __builtin_ctzll(bits)].alarm);
                most--;
            }
        }
    }
}

/* Most programs never have two jobs at once, and so need not read the line that each leader writes. */
static bool has_several_jobs(const pool *p) {
    uint64_t taken = atomic_load(&p->places_used) > 1 ? atomic_load(&p->taken) : 0;
    return taken & (taken - 1);
}

/* The workers before this number may be of use to a job. */
static int end_of_helpers(const pool *p, const job *j, frit_job_notice notice) {
    return j == p->board && !has_several_jobs(p) ? (int)frit_min(frit_seats_of(notice), p->at_once) : p->at_once;
}

static void call_helpers(pool *p, const job *j, frit_job_notice notice) {
    wake_workers(p, (int)frit_min(end_of_helpers(p, j, notice), free_permits(p) + 1), WAKES_PER_THREAD);
}

static void run_units(const assignment *work, const frit_claimer *c) {
    if (frit_get_float_mode() != work->mode)
        frit_set_float_mode(work->mode);
    int64_t units = frit_units_of(c->notice), begin = c->begin, end = c->end;
    if (work->count > units) {
        begin = work->count / units * begin + frit_min(begin, work->count % units);
        end = work->count / units * end + frit_min(end, work->count % units);
    }
    for (int64_t task = begin; task < end; task++)
        work->task(work->context, task, c->seat);
}

/* Returns false if a worker that may stop has lost its permit. */
static bool take_part(pool *p, job *j, frit_claimer *c, thread_state *self, bool may_stop) {
    uint64_t outer = self->lineage;
    bool goes_on = true;
    while (goes_on && frit_claim_units(c)) {
        self->lineage = atomic_load_explicit(&j->lineage, memory_order_relaxed);
        const frit_job_watcher *watcher = c->seat ? j->work.watcher : NULL;
        int64_t begun = watcher ? frit_nanoseconds() : 0;
        do
            run_units(&j->work, c);
        while ((goes_on = !may_stop || self->number <= free_permits(p)) && frit_claim_more(c));
        if (watcher)
            watcher->worked(watcher, begun);
    }
    self->lineage = outer;
    if (!goes_on)
        frit_leave_seat(c);
    if (c->ended_job && atomic_load(&j->is_leader_asleep) && atomic_exchange(&j->is_leader_asleep, false))
        frit_post(&j->alarm);
    return goes_on;
}

/* The leader has seat 0. */
static bool find_seat(const seeker *s, const job *j, frit_claimer *c) {
    int seats = frit_seats_of(c->notice), number = s->self->number;
    if (j == s->pool->board && (c->seat = number) > 0 && number < seats && frit_take_seat(c))
        return true;
    if (j == s->pool->board && !has_several_jobs(s->pool))
        return false;
    for (int tried = 0; tried < seats - 1 && !frit_is_job_done(c->seats, c->notice); tried++) {
        c->seat = 1 + (number + seats - 2 + tried) % (seats - 1);
        if (frit_take_seat(c))
            return true;
    }
    return false;
}

static bool is_new(const seeker *s, int place, frit_job_notice *notice) {
    const job *j = &s->pool->board[place];
    if ((*notice = atomic_load(&j->notice)) == s->seen[place] || j == s->own)
        return false;
    return !s->own || atomic_load_explicit(&j->lineage, memory_order_relaxed) >> (s->own - s->pool->board) & 1;
}

/* Returns the place of a job that it has not tried yet and may help with, or -1. The first place goes first, since the
 * others are mostly within that. */
static int find_job(const seeker *s, frit_job_notice *notice) {
    if (!s->own && s->self->number > free_permits(s->pool))
        return -1;
    if (is_new(s, 0, notice))
        return 0;
    int others = atomic_load(&s->pool->places_used) - 1;
    for (int tried = 0, place = others > 0 ? s->self->number % others : 0; tried < others; tried++) {
        if (is_new(s, 1 + place, notice))
            return 1 + place;
        place = place + 1 < others ? place + 1 : 0;
    }
    return -1;
}

static void help(seeker *s, int place, frit_job_notice notice) {
    job *j = &s->pool->board[place];
    frit_claimer c = {.seats = j->seats, .notice = notice};
    if (find_seat(s, j, &c)) {
        /* It may have been woken for another job, which then needs another worker. */
        if (frit_seats_of(notice) > WAKES_PER_THREAD + 1 || has_several_jobs(s->pool))
            call_helpers(s->pool, j, notice);
        if (!take_part(s->pool, j, &c, s->self, !s->own))
            return;
    }
    s->seen[place] = notice;
}

static bool is_over(const seeker *s) {
    return s->own ? frit_is_job_done(s->own->seats, s->seen[s->own - s->pool->board]) : atomic_load(&s->pool->stopping);
}

/* Helps with jobs, and spins between them. Returns when it is over, or time to sleep, which is soon if another caller
 * has taken this worker's permit. A longer wait yields the core to any other thread that wants it. */
static void stay_awake(seeker *s) {
    for (int64_t idle_since = 0;;) {
        for (int spin = 0; spin < SPINS_PER_LOOK; spin++) {
            if (is_over(s))
                return;
            frit_job_notice notice;
            int place = find_job(s, &notice);
            if (place < 0) {
                relax();
                continue;
            }
            help(s, place, notice);
            /* A job that has no seat for it is no reason to stay. */
            idle_since = place || s->self->number < frit_seats_of(notice) ? 0 : idle_since;
        }
        int64_t now = frit_nanoseconds();
        idle_since = idle_since ? idle_since : now;
        if (now - idle_since < YIELD_AFTER_NS)
            continue;
        if (now - idle_since > SLEEP_AFTER_NS || (!s->own && s->self->number > free_permits(s->pool)))
            return;
        sched_yield();
    }
}

static void *work(void *view) {
    pool *p = ((frit_threads *)view)->pool;
    int number = this_thread.number = ((frit_threads *)view)->count - 1;
    frit_set_thread_name("frit-worker");
    if (p->places_workers)
        frit_move_to_processor(p->first_processor, number);
    seeker s = {.pool = p, .self = &this_thread};
    _Atomic uint64_t *sleepers = &p->sleepers[number / 64];
    for (uint64_t bit = UINT64_C(1) << number % 64; stay_awake(&s), !is_over(&s);) {
        atomic_fetch_or(sleepers, bit);
        frit_random_delay();
        bool is_needed = is_over(&s) || find_job(&s, &(frit_job_notice){0}) >= 0;
        if (!is_needed || !(atomic_fetch_and(sleepers, ~bit) & bit))
            frit_wait_for_post(&p->slots[number].alarm);
    }
    return NULL;
}

/* If the system refuses a thread, the others take its share. */
static void start_workers(pool *p, int count) {
    frit_lock_acquire(&p->lock);
    if (p->started == 1)
        p->first_processor = frit_current_processor();
    while (p->started < count && frit_start_thread(&p->slots[p->started].thread, work, &p->slots[p->started].view))
        p->started++;
    frit_lock_release(&p->lock);
}

static void await_end(pool *p, job *j, frit_job_notice notice, thread_state *self) {
    seeker s;
    s.pool = p;
    s.self = self;
    s.own = j;
    memset(s.seen, 0, sizeof *s.seen * (size_t)p->places);
    s.seen[j - p->board] = notice;
    while (stay_awake(&s), !is_over(&s)) {
        atomic_store(&j->is_leader_asleep, true);
        frit_random_delay();
        if (!is_over(&s) || !atomic_exchange(&j->is_leader_asleep, false))
            frit_wait_for_post(&j->alarm);
    }
}

/* Returns NULL if the board is full. */
static job *take_place(pool *p) {
    uint64_t taken = atomic_load_explicit(&p->taken, memory_order_relaxed);
    int place;
    do
        if (taken == UINT64_MAX || (place = __builtin_ctzll(~taken)) >= p->places)
            return NULL;
    while (!atomic_compare_exchange_weak(&p->taken, &taken, taken | UINT64_C(1) << place));
    for (int used = atomic_load(&p->places_used); used <= place;)
        if (atomic_compare_exchange_weak(&p->places_used, &used, place + 1))
            break;
    return &p->board[place];
}

static void lead(pool *p, job *j, int seats, assignment work, thread_state *self) {
    uint64_t place = UINT64_C(1) << (j - p->board);
    frit_job_notice notice =
        frit_next_notice(j->seats, p->at_once + FRIT_SPARE_SEATS, &j->generation, seats, work.count);
    if (atomic_load_explicit(&p->started, memory_order_relaxed) < end_of_helpers(p, j, notice))
        start_workers(p, end_of_helpers(p, j, notice));
    j->work = work;
    atomic_store_explicit(&j->lineage, self->lineage | place, memory_order_relaxed);
    atomic_store(&j->notice, notice);
    call_helpers(p, j, notice);
    take_part(p, j, &(frit_claimer){.seats = j->seats, .notice = notice}, self, false);
    if (!frit_is_job_done(j->seats, notice))
        await_end(p, j, notice, self);
    atomic_fetch_and(&p->taken, ~place);
}

void frit_parallel_for(frit_threads *threads, int64_t count, frit_task task, void *context) {
    if (count > 1 && frit_threads_count(threads) > 1) {
        pool *p = threads->pool;
        int seats = (int)frit_min(frit_threads_at_once(threads), count);
        if (p->stand_in) {
            p->stand_in->run(p->stand_in, seats, count, task, context);
            return;
        }
        job *j = seats > 1 ? take_place(p) : NULL;
        if (j) {
            thread_state *self = &this_thread;
            lead(p, j, seats, (assignment){task, context, count, frit_get_float_mode(), self->watcher}, self);
            return;
        }
    }
    for (int64_t i = 0; i < count; i++)
        task(context, i, 0);
}

const frit_job_watcher *frit_watch_jobs(const frit_job_watcher *watcher) {
    const frit_job_watcher *before = this_thread.watcher;
    this_thread.watcher = watcher;
    return before;
}

frit_status frit_threads_enter(frit_threads *threads, const atomic_bool *cancel) {
    assert(!this_thread.permit_from);
    FRIT_TRY(frit_semaphore_acquire(&threads->pool->permits, cancel));
    this_thread.permit_from = threads->pool;
    return NULL;
}

bool frit_threads_try_enter(frit_threads *threads) {
    if (this_thread.permit_from || !frit_semaphore_try_acquire(&threads->pool->permits))
        return false;
    this_thread.permit_from = threads->pool;
    return true;
}

/* The worker that stood aside for this permit may have gone to sleep in the middle of a job. */
void frit_threads_leave(void) {
    pool *p = this_thread.permit_from;
    this_thread.permit_from = NULL;
    int free = frit_semaphore_release(&p->permits);
    if (atomic_load_explicit(&p->taken, memory_order_relaxed))
        wake_workers(p, (int)frit_min(free + 1, p->at_once), 1);
}

frit_semaphore *frit_threads_own_semaphore(void) {
    return this_thread.permit_from ? &this_thread.permit_from->permits : NULL;
}

frit_threads *frit_threads_step_out(void) {
    frit_threads *permit = this_thread.permit_from ? &this_thread.permit_from->slots[0].view : NULL;
    if (permit)
        frit_threads_leave();
    return permit;
}

void frit_threads_step_in(frit_threads *permit) {
    if (permit)
        frit_status_free(frit_threads_enter(permit, NULL));
}

/* Makes a pool with no workers and no jobs, which is also all that a forked child has. */
static void reset(void *context) {
    pool *p = context;
    p->started = 1;
    p->taken = 0;
    frit_semaphore_reset(&p->permits, &p->lock, p->at_once - (this_thread.permit_from == p));
    for (job *j = p->board; j < p->board + p->places; j++) {
        j->notice = 0;
        j->is_leader_asleep = false;
        frit_os_semaphore_begin(&j->alarm);
    }
    for (int i = 0; i < p->count; i++) {
        p->sleepers[i / 64] = 0;
        frit_os_semaphore_begin(&p->slots[i].alarm);
        p->slots[i].view = (frit_threads){p, i + 1};
    }
}

/* The seats come last and are not cleared, so those of places that are never used take no memory. */
frit_status frit_threads_create_with(frit_allocator *heap, frit_threads_request request, frit_threads **out) {
    *out = NULL;
    if (request.count < 1 || request.count > FRIT_MOST_THREADS)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "a pool has at least 1 thread and at most %d, but %d were asked for",
                           FRIT_MOST_THREADS, request.count);
    int at_once = (int)frit_min(request.count, request.processors ? request.processors : request.count);
    int places = request.stand_in ? 0 : (int)frit_min(2 * (at_once - 1) + 1, MOST_JOBS);
    size_t seats = (size_t)at_once + FRIT_SPARE_SEATS;
    size_t sleepers =
        (size_t)frit_round_up((int64_t)(sizeof(pool) + sizeof(slot) * (size_t)request.count), FRIT_LINE_PAIR);
    size_t board = sleepers + (size_t)frit_round_up(frit_ceil_div(request.count, 8), FRIT_LINE_PAIR);
    size_t cleared = board + sizeof(job) * (size_t)places;
    char *allocation = heap->allocate(heap, cleared + sizeof(frit_seat) * seats * (size_t)places + FRIT_LINE_PAIR);
    if (!allocation)
        return frit_out_of_memory();
    char *start = memset(allocation + -(uintptr_t)allocation % FRIT_LINE_PAIR, 0, cleared);
    pool *p = (pool *)start;
    p->count = request.count;
    p->at_once = at_once;
    p->places = places;
    p->places_workers = request.processors && 2 * at_once >= request.processors;
    p->stand_in = request.stand_in;
    p->sleepers = (_Atomic uint64_t *)(start + sleepers);
    p->board = (job *)(start + board);
    for (int place = 0; place < places; place++)
        p->board[place].seats = (frit_seat *)(start + cleared) + seats * (size_t)place;
    p->heap = heap;
    p->allocation = allocation;
    reset(p);
    frit_lock_begin(&p->lock, reset, p);
    *out = &p->slots[request.count - 1].view;
    return NULL;
}

void frit_threads_destroy(frit_threads *threads) {
    if (!threads)
        return;
    pool *p = threads->pool;
    frit_lock_end(&p->lock);
    atomic_store(&p->stopping, true);
    wake_workers(p, p->started, p->started);
    for (int i = 1; i < p->started; i++)
        pthread_join(p->slots[i].thread, NULL);
    for (int i = 0; i < p->count; i++)
        frit_os_semaphore_end(&p->slots[i].alarm);
    for (int place = 0; place < p->places; place++)
        frit_os_semaphore_end(&p->board[place].alarm);
    p->heap->release(p->heap, p->allocation);
}

int frit_threads_count(const frit_threads *threads) {
    return threads ? threads->count : 1;
}

int frit_threads_at_once(const frit_threads *threads) {
    return threads ? (int)frit_min(threads->count, threads->pool->at_once) : 1;
}

frit_threads *frit_threads_narrow(frit_threads *threads, int count) {
    return threads ? &threads->pool->slots[frit_min(count, threads->count) - 1].view : NULL;
}
