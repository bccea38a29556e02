#include "library/linalg/lapack.h"

#include "base/os/system.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

enum { MOST_ARGUMENTS = 18 };

/* A process has one LAPACK, which stays loaded: its threads and thread-local data would not survive unloading. */
static struct {
    pthread_mutex_t lock;
    char preferred[PATH_MAX];
    void *library;
    const char *prefix, *suffix;
    int (*get_threads)(void);
    void (*set_threads)(int threads);
    int callers, own_threads, threads;
} lapack = {.lock = PTHREAD_MUTEX_INITIALIZER};

void frit_lapack_prefer(const char *path) {
    pthread_mutex_lock(&lapack.lock);
    snprintf(lapack.preferred, sizeof lapack.preferred, "%s", path);
    pthread_mutex_unlock(&lapack.lock);
}

static frit_lapack_function find_symbol(void *library, const char *prefix, const char *name, const char *suffix) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s%s", prefix, name, suffix);
    return (frit_lapack_function)dlsym(library, symbol);
}

static void find_thread_controls(void) {
    static const char *const names[][2] = {{"openblas_get_num_threads", "openblas_set_num_threads"},
                                           {"MKL_Get_Max_Threads", "MKL_Set_Num_Threads"}};
    for (size_t i = 0; i < FRIT_COUNT(names) && !(lapack.get_threads && lapack.set_threads); i++) {
        lapack.get_threads = (int (*)(void))find_symbol(lapack.library, lapack.prefix, names[i][0], "");
        lapack.set_threads = (void (*)(int))find_symbol(lapack.library, lapack.prefix, names[i][1], "");
    }
}

static void lock_for_fork(void) {
    pthread_mutex_lock(&lapack.lock);
}

static void unlock_after_fork(void) {
    pthread_mutex_unlock(&lapack.lock);
}

static bool find_spelling(void *library) {
    static const char *const prefixes[] = {"scipy_", ""}; /* SciPy's wheels rename their OpenBLAS's symbols. */
    static const char *const suffixes[] = {FRIT_LAPACK_SUFFIXES};
    for (size_t i = 0; i < FRIT_COUNT(prefixes) * FRIT_COUNT(suffixes); i++) {
        lapack.prefix = prefixes[i / FRIT_COUNT(suffixes)];
        lapack.suffix = suffixes[i % FRIT_COUNT(suffixes)];
        if (find_symbol(library, lapack.prefix, "dgesdd", lapack.suffix))
            return true;
    }
    return false;
}

static void try_library(const char *path) {
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (library && find_spelling(library)) {
        lapack.library = library;
        find_thread_controls();
        pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
    } else if (library) {
        dlclose(library);
    }
}

frit_lapack_function frit_lapack_find(const char *name) {
    const char *const paths[] = {lapack.preferred, FRIT_LAPACK_FILES};
    pthread_mutex_lock(&lapack.lock);
    for (size_t i = 0; i < FRIT_COUNT(paths) && !lapack.library; i++)
        try_library(paths[i]);
    frit_lapack_function function =
        lapack.library ? find_symbol(lapack.library, lapack.prefix, name, lapack.suffix) : NULL;
    pthread_mutex_unlock(&lapack.lock);
    return function;
}

/* Fortran takes every argument by address, and then the length of each string. The calling conventions of x86-64 and
 * Arm let a function ignore further words, so one signature serves all routines, with ones in the spare places. */
void frit_lapack_call(frit_lapack_function function, const void *const *arguments, size_t count) {
    typedef uintptr_t w;
    w a[MOST_ARGUMENTS];
    size_t used = 0;
    FRIT_ASSERT(count + 2 <= MOST_ARGUMENTS);
    for (size_t i = 0; i < count; i++)
        if (arguments[i])
            a[used++] = (w)arguments[i];
    while (used < MOST_ARGUMENTS)
        a[used++] = 1;
    ((void (*)(w, w, w, w, w, w, w, w, w, w, w, w, w, w, w, w, w, w))function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6],
                                                                               a[7], a[8], a[9], a[10], a[11], a[12],
                                                                               a[13], a[14], a[15], a[16], a[17]);
}

static void use_threads(int threads) {
    if (threads != lapack.threads)
        lapack.set_threads(threads);
    lapack.threads = threads;
}

void frit_lapack_enter(int threads) {
    pthread_mutex_lock(&lapack.lock);
    if (lapack.get_threads && lapack.set_threads) {
        if (lapack.callers++ == 0)
            lapack.own_threads = lapack.threads = lapack.get_threads();
        use_threads((int)frit_min(threads, lapack.threads));
    }
    pthread_mutex_unlock(&lapack.lock);
}

void frit_lapack_leave(void) {
    pthread_mutex_lock(&lapack.lock);
    if (lapack.callers > 0 && --lapack.callers == 0)
        use_threads(lapack.own_threads);
    pthread_mutex_unlock(&lapack.lock);
}
