#include "base/os/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool frit_program_folder(frit_process process, char folder[PATH_MAX]) {
    char link[32] = "/proc/self/exe";
    if (process == FRIT_PARENT_PROCESS)
        (void)snprintf(link, sizeof link, "/proc/%d/exe", (int)getppid());
    ssize_t size = readlink(link, folder, PATH_MAX - 1);
    char *slash = size > 0 ? memrchr(folder, '/', (size_t)size) : NULL;
    *(slash ? slash : folder) = '\0';
    return slash != NULL;
}

char **frit_environment(void) {
    return environ;
}

static void run_exit_handler(int status, void *handler) {
    ((void (*)(int))handler)(status);
}

bool frit_at_exit(void (*handler)(int status)) {
    return on_exit(run_exit_handler, (void *)handler) == 0;
}
