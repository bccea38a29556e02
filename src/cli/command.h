/* What the subcommands of `frit` share. Each is a frit_command in a file of its own, listed in main.c. */
#ifndef FRIT_CLI_COMMAND_H
#define FRIT_CLI_COMMAND_H

#include "base/options.h"

enum { FRIT_EXIT_SUCCESS = 0, FRIT_EXIT_FAILURE = 1, FRIT_EXIT_MISUSE = 2 };

typedef struct frit_invocation {
    frit_options options; /* From the environment and the flags. */
    char *const *operands;
    int operand_count;
} frit_invocation;

typedef struct frit_command {
    const char *name, *operands; /* As the usage line has them. */
    const char *summary, *details;
    int least_operands;
    int (*run)(const frit_invocation *invocation); /* Returns the exit status. */
} frit_command;

extern const frit_command frit_check_command;

/* Prints the error on stderr, and frees it. */
void frit_report(frit_status error);
/* The path `-` is standard input, and has another name in messages. */
frit_str frit_read_file(frit_arena *arena, const char *path);
const char *frit_name_of_path(const char *path);

#endif
