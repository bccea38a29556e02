#include "backends/gpu/cuda/search.h"

#include "base/os/process.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FLAGS = RTLD_NOW | RTLD_LOCAL, MOST_PACKAGE_FOLDERS = 16 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char *package_folders[MOST_PACKAGE_FOLDERS];
static int package_folder_count;

void frit_add_package_folder(const char *folder) {
    pthread_mutex_lock(&mutex);
    if (package_folder_count < MOST_PACKAGE_FOLDERS && (package_folders[package_folder_count] = strdup(folder)))
        package_folder_count++;
    pthread_mutex_unlock(&mutex);
}

static bool find_in_library_path(const char *file, char path[PATH_MAX]) {
    for (const char *rest = getenv("LD_LIBRARY_PATH"); rest && *rest; rest += *rest == ':') {
        int size = (int)strcspn(rest, ":");
        if (size && snprintf(path, PATH_MAX, "%.*s/%s", size, rest, file) < PATH_MAX && access(path, F_OK) == 0)
            return true;
        rest += size;
    }
    return false;
}

/* The wheels of CUDA 13 share nvidia/cu13/lib, and each of the others has a folder of its own beside that. */
static bool find_in_wheels(const char *folder, const char *to_packages, const char *file, char path[PATH_MAX]) {
    char pattern[2 * PATH_MAX];
    size_t size = 0;
    for (const char *c = folder; *c && size < PATH_MAX; c++) {
        if (strchr("*?[\\", *c))
            pattern[size++] = '\\';
        pattern[size++] = *c;
    }
    (void)snprintf(pattern + size, sizeof pattern - size, "%s/nvidia/*/lib/%s", to_packages, file);
    glob_t found = {0};
    bool is_found = glob(pattern, 0, NULL, &found) == 0 && snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]) < PATH_MAX;
    globfree(&found);
    return is_found;
}

static bool find(const char *file, char path[PATH_MAX]) {
    bool is_found = find_in_library_path(file, path);
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < package_folder_count && !is_found; i++)
        is_found = find_in_wheels(package_folders[i], "", file, path);
    pthread_mutex_unlock(&mutex);
    /* The `frit` command has no Python to ask, but pip installs it in the "bin" of the same prefix. */
    char own[PATH_MAX];
    return is_found || (frit_program_folder(FRIT_THIS_PROCESS, own) &&
                        find_in_wheels(own, "/../lib*/python3*/*-packages", file, path));
}

void *frit_open_cuda_file(const char *file) {
    char path[PATH_MAX];
    void *handle = frit_reopen_library(file, FLAGS);
    return handle ? handle : dlopen(find(file, path) ? path : file, FLAGS);
}
