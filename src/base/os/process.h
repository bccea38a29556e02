/* What POSIX does not offer of a process: where its code came from, its environment and its exit status. */
#ifndef FRIT_BASE_OS_PROCESS_H
#define FRIT_BASE_OS_PROCESS_H

#include <limits.h>
#include <stdbool.h>

typedef enum frit_process { FRIT_THIS_PROCESS, FRIT_PARENT_PROCESS } frit_process;

/* The folder of the program that the process runs. Returns false, and leaves "", if the system does not say. */
bool frit_program_folder(frit_process process, char folder[PATH_MAX]);

/* The file of the shared library that holds the address; or NULL. */
const char *frit_library_holding(const void *address);
/* As `dlopen`, but only for a library that the process has loaded already. */
void *frit_reopen_library(const char *name, int flags);

/* As `environ`. */
char **frit_environment(void);

/* As `atexit`, once in a process. The handler is given the exit status, or that of success if the system does not say.
 * Returns false if there is no memory. */
bool frit_at_exit(void (*handler)(int status));

#endif
