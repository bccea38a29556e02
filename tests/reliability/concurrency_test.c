/* `make test-threads` runs these under ThreadSanitizer. */
#include "api/public/fixture.h"
#include "reliability/errand.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8, CHILDREN = 10, CHILD_SECONDS = 100 };

typedef struct work {
    frit_context *context;
    path_list paths;
    uint64_t *digests;
    frit_program *shared; /* Of the first path. */
    _Atomic int next, wrong;
} work;

static work *prepare(frit_arena *arena) {
    work *w = FRIT_NEW(arena, work);
    w->context = new_context(arena, "threads", "4");
    w->paths = sample_programs(arena);
    w->digests = FRIT_ARRAY(arena, uint64_t, w->paths.count);
    for (int i = 0; i < w->paths.count; i++)
        frit_require(load_and_run(w->context, w->paths.at[i], &w->digests[i]));
    frit_require(frit_program_load(w->context, w->paths.at[0], NULL, &w->shared));
    owned_program(arena, w->shared);
    return w;
}

static bool gives_the_same(work *w, int index) {
    uint64_t own = 0, shared = 0;
    frit_status status = load_and_run(w->context, w->paths.at[index], &own);
    status = status ? status : run_program(w->context, w->shared, &shared);
    bool is_right = !status && own == w->digests[index] && shared == w->digests[0];
    frit_status_free(status);
    return is_right;
}

/* Each program is compiled by two threads at about the same time. */
static void *take_turns(void *context) {
    work *w = context;
    for (int turn; (turn = w->next++) < 2 * w->paths.count;)
        w->wrong += !gives_the_same(w, turn / 2);
    return NULL;
}

static void start(work *w, pthread_t *threads) {
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, take_turns, w) == 0);
}

static void join(const pthread_t *threads) {
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

TEST(eight_threads_compile_and_run_at_once) {
    work *w = prepare(arena);
    pthread_t threads[THREADS];
    start(w, threads);
    join(threads);
    CHECK_EQ(w->wrong, 0);
}

static bool computes_in_a_child(work *w, int index) {
    pid_t child = fork();
    if (child == 0) {
        alarm(CHILD_SECONDS);
        _exit(!gives_the_same(w, index));
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

TEST(a_forked_child_compiles_and_runs_whatever_the_other_threads_were_doing) {
    work *w = prepare(arena);
    pthread_t threads[THREADS];
    start(w, threads);
#ifdef __SANITIZE_ADDRESS__ /* Its malloc is not safe across a fork. */
    join(threads);
#endif
    for (int i = 0; i < CHILDREN; i++)
        w->wrong += !computes_in_a_child(w, i);
#ifndef __SANITIZE_ADDRESS__
    join(threads);
#endif
    CHECK_EQ(w->wrong, 0);
}
