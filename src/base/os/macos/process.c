#include "base/os/process.h"

#include <crt_externs.h>
#include <libproc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool frit_program_folder(frit_process process, char folder[PATH_MAX]) {
    pid_t id = process == FRIT_PARENT_PROCESS ? getppid() : getpid();
    char *slash = proc_pidpath(id, folder, PATH_MAX) > 0 ? strrchr(folder, '/') : NULL;
    *(slash ? slash : folder) = '\0';
    return slash != NULL;
}

/* Only a program has `environ`, and not a shared library. */
char **frit_environment(void) {
    return *_NSGetEnviron();
}

static void (*exit_handler)(int status);

static void run_exit_handler(void) {
    exit_handler(EXIT_SUCCESS);
}

bool frit_at_exit(void (*handler)(int status)) {
    exit_handler = handler;
    return atexit(run_exit_handler) == 0;
}
