#include "runtime/float_mode.h"
#include "runtime/threads.h"
#include "support/test.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#include <libproc.h>
#endif

enum { MOST_TASKS = 1000, MOST_THREADS = 8, MANY_SEATS = 70 };

static void destroy_pool(void *threads) {
    frit_threads_destroy(threads);
}

static frit_threads *make_pool(frit_arena *arena, int count) {
    frit_threads *threads;
    frit_require(frit_threads_create(arena->heap, count, &threads));
    frit_arena_defer(arena, destroy_pool, threads);
    return threads;
}

typedef struct tally {
    int runs[MOST_TASKS];
    atomic_bool in_use[MANY_SEATS];
    atomic_bool wrong_worker;
    int threads;
} tally;

static void count_run(void *context, int64_t task, int worker) {
    tally *t = context;
    if (worker >= t->threads || atomic_exchange(&t->in_use[worker], true))
        t->wrong_worker = true;
    t->runs[task]++;
    t->in_use[worker] = false;
}

static bool runs_each_once(frit_threads *threads, int count) {
    tally t = {.threads = frit_threads_count(threads)};
    frit_parallel_for(threads, count, count_run, &t);
    for (int i = 0; i < MOST_TASKS; i++)
        if (t.runs[i] != (i < count))
            return false;
    return !t.wrong_worker;
}

TEST(each_task_runs_once_on_a_worker_of_its_own) {
    CHECK(runs_each_once(NULL, 5));
    frit_threads *threads = make_pool(arena, MOST_THREADS);
    for (int round = 0; round < 5000; round++)
        CHECK(
            runs_each_once(frit_threads_narrow(threads, 1 + round % MOST_THREADS), round * 7 % (round % 3 ? 13 : 999)));
}

/* So many seats take three levels of the tree that counts finished tasks. */
TEST(jobs_of_many_seats_end_when_their_last_task_does) {
    frit_threads *threads = make_pool(arena, MANY_SEATS);
    for (int round = 0; round < 300; round++)
        CHECK(runs_each_once(frit_threads_narrow(threads, MANY_SEATS - round % 3 * (round % 31)), round * 37 % 500));
}

static void add_task_number(void *context, int64_t task, int worker) {
    ((int64_t *)context)[worker] += task;
}

TEST(a_job_may_have_more_tasks_than_a_share_can_count) {
    enum { COUNT = 100003 };
    int64_t sums[3] = {0};
    frit_parallel_for(make_pool(arena, 3), COUNT, add_task_number, sums);
    CHECK_EQ(sums[0] + sums[1] + sums[2], (int64_t)COUNT * (COUNT - 1) / 2);
}

typedef struct rendezvous {
    atomic_int missing;
    frit_float_mode modes[MOST_THREADS];
} rendezvous;

static void meet(void *context, int64_t task, int worker) {
    rendezvous *m = context;
    (void)task;
    m->modes[worker] = frit_get_float_mode();
    for (m->missing--; m->missing;)
        sched_yield();
}

/* Returns only if every thread of the pool takes a task. */
static bool all_meet_in_our_mode(frit_threads *threads) {
    int count = frit_threads_count(threads);
    rendezvous m = {.missing = count};
    frit_parallel_for(threads, count, meet, &m);
    for (int i = 0; i < count; i++)
        if (m.modes[i] != frit_get_float_mode())
            return false;
    return true;
}

TEST(sleeping_workers_all_wake_and_take_the_callers_float_mode) {
    frit_threads *threads = make_pool(arena, MOST_THREADS);
    frit_float_mode before = frit_get_float_mode();
    for (int round = 0; round < 4; round++) {
        frit_set_float_mode(frit_program_float_mode(round % 2));
        bool met = all_meet_in_our_mode(threads);
        frit_set_float_mode(before);
        CHECK(met);
        usleep(20000);
    }
}

enum { MEETING = 6, MOST_NAPS = 20000 };

typedef struct halves {
    frit_threads *threads;
    atomic_int arrived, late;
} halves;

static void wait_for_all(void *context, int64_t task, int worker) {
    (void)task, (void)worker;
    halves *h = context;
    h->arrived++;
    for (int nap = 0; h->arrived < MEETING && !h->late; nap++) {
        usleep(100);
        h->late += nap == MOST_NAPS;
    }
}

static void run_half(void *context, int64_t task, int worker) {
    (void)task, (void)worker;
    frit_parallel_for(((halves *)context)->threads, 3, wait_for_all, context);
}

static void *call_half(void *context) {
    run_half(context, 0, 0);
    return NULL;
}

/* All six tasks of two jobs must be running at once. A worker that looks just between the starts of two jobs may go
 * back to sleep, which costs only time, and is rare. */
TEST(jobs_within_a_job_and_beside_each_other_get_the_free_threads) {
    frit_threads *threads = make_pool(arena, MEETING);
    int missed = 0;
    for (int round = 0; round < 200; round++) {
        halves h = {.threads = threads};
        pthread_t other;
        if (round % 2) {
            frit_parallel_for(threads, 2, run_half, &h);
        } else {
            CHECK_EQ(pthread_create(&other, NULL, call_half, &h), 0);
            call_half(&h);
            CHECK_EQ(pthread_join(other, NULL), 0);
        }
        missed += h.late > 0;
        CHECK(missed <= 3);
        usleep(round % 8 < 2 ? 1000 : 0);
    }
}

TEST(no_more_threads_compute_than_there_are_processors) {
    frit_threads *threads;
    frit_require(frit_threads_create_with(arena->heap, (frit_threads_request){64, .processors = 2}, &threads));
    frit_arena_defer(arena, destroy_pool, threads);
    tally t = {.threads = 2};
    frit_parallel_for(threads, MOST_TASKS, count_run, &t);
    CHECK(!t.wrong_worker && t.runs[0] == 1 && t.runs[MOST_TASKS - 1] == 1);
    CHECK_EQ(frit_threads_count(threads), 64);
}

static int count_process_threads(void) {
#ifdef __APPLE__
    struct proc_taskinfo task;
    CHECK_EQ(proc_pidinfo(getpid(), PROC_PIDTASKINFO, 0, &task, sizeof task), sizeof task);
    return task.pti_threadnum;
#else
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
#endif
}

TEST(workers_start_when_a_job_needs_them) {
    CHECK(runs_each_once(make_pool(arena, 2), 2)); /* A sanitizer starts its own thread with the first. */
    int before = count_process_threads();
    frit_threads *threads = make_pool(arena, 4);
    CHECK(runs_each_once(threads, 1));
    CHECK(count_process_threads() <= before);
    CHECK(runs_each_once(threads, 100));
    CHECK(count_process_threads() > before && count_process_threads() <= before + 3);
}

TEST(an_idle_pool_sleeps) {
    CHECK(all_meet_in_our_mode(make_pool(arena, 4)));
    usleep(100000);
    clock_t before = clock();
    usleep(200000);
    CHECK(clock() - before < CLOCKS_PER_SEC / 50);
}

typedef struct crowd {
    frit_threads *threads;
    atomic_int computing, failures;
} crowd;

static void run_inner_job(void *context, int64_t task, int worker) {
    crowd *c = context;
    (void)worker;
    c->failures += !runs_each_once(c->threads, (int)task);
}

static void *run_nested_jobs(void *context) {
    for (int round = 0; round < 200; round++)
        frit_parallel_for(((crowd *)context)->threads, 9, run_inner_job, context);
    return NULL;
}

static void run_crowd(crowd *c, void *(*body)(void *)) {
    pthread_t callers[4];
    for (size_t i = 0; i < FRIT_COUNT(callers); i++)
        CHECK_EQ(pthread_create(&callers[i], NULL, body, c), 0);
    for (size_t i = 0; i < FRIT_COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    CHECK_EQ(c->failures, 0);
}

TEST(jobs_may_nest_and_come_from_many_threads) {
    run_crowd(&(crowd){.threads = make_pool(arena, 3)}, run_nested_jobs);
}

static void *compute_with_permit(void *context) {
    crowd *c = context;
    for (int round = 0; round < 20; round++) {
        c->failures += frit_threads_enter(c->threads, NULL) != NULL;
        c->failures += frit_threads_try_enter(c->threads);
        c->failures += ++c->computing > frit_threads_count(c->threads);
        usleep(200);
        c->computing--;
        frit_threads_leave();
    }
    return NULL;
}

TEST(permits_cap_the_callers) {
    run_crowd(&(crowd){.threads = make_pool(arena, 2)}, compute_with_permit);
}

static void *sit_through_a_job(void *context) {
    crowd *c = context;
    frit_require(frit_threads_enter(c->threads, NULL));
    for (c->computing = 1; c->computing;)
        usleep(100);
    frit_threads_leave();
    return NULL;
}

static void count_workers_task(void *context, int64_t task, int worker) {
    (void)task;
    ((crowd *)context)->failures += worker != 0;
    usleep(200);
}

TEST(a_worker_stands_aside_for_a_second_caller) {
    crowd c = {.threads = make_pool(arena, 2)};
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, sit_through_a_job, &c), 0);
    while (!c.computing)
        usleep(100);
    frit_require(frit_threads_enter(c.threads, NULL));
    frit_parallel_for(c.threads, 50, count_workers_task, &c);
    frit_threads_leave();
    c.computing = 0;
    pthread_join(other, NULL);
    CHECK_EQ(c.failures, 0);
}

#ifndef FRIT_RANDOM_DELAYS /* ThreadSanitizer forbids new threads after a fork. */
TEST(a_forked_child_gets_workers_of_its_own) {
    frit_threads *threads = make_pool(arena, 3);
    CHECK(all_meet_in_our_mode(threads));
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(!all_meet_in_our_mode(threads));
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    CHECK(all_meet_in_our_mode(threads));
}
#endif

TEST(a_pool_needs_a_thread) {
    frit_threads *threads;
    CHECK_ERROR(frit_threads_create(arena->heap, 0, &threads), "at least 1");
}
