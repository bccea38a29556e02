/* What the subcommands of `frit` share. Each is a frit_command in a file of its own, listed in main.c. */
#ifndef FRIT_CLI_COMMAND_H
#define FRIT_CLI_COMMAND_H

#include "base/files.h"
#include "base/options.h"

#include <stdatomic.h>

enum { FRIT_EXIT_SUCCESS = 0, FRIT_EXIT_FAILURE = 1, FRIT_EXIT_MISUSE = 2 };

typedef enum frit_flag {
    FRIT_FLAG_OUTPUT,
    FRIT_FLAG_RANDOM,
    FRIT_FLAG_RUNS,
    FRIT_FLAG_SECONDS,
    FRIT_FLAG_NO_RUN,
    FRIT_FLAG_CORES,
    FRIT_FLAG_BANDWIDTH,
    FRIT_FLAG_NAME,
    FRIT_FLAG_ISA,
    FRIT_FLAG_SHAPE,
    FRIT_FLAG_RUNTIME,
    FRIT_FLAG_JSON,
    FRIT_FLAG_COUNT
} frit_flag;

typedef struct frit_invocation {
    frit_arena *arena;                  /* Ends with the command. */
    frit_options options;               /* From the environment and the flags. */
    frit_status options_error;          /* What is wrong in the environment, for a command that diagnoses. */
    const char *flags[FRIT_FLAG_COUNT]; /* NULL if absent, and empty for a switch. */
    char *const *operands;
    int operand_count;
} frit_invocation;

typedef struct frit_command {
    const char *name, *operands; /* As the usage line has them. */
    const char *summary, *details, *examples;
    const char *flags[FRIT_FLAG_COUNT]; /* The help of each that it takes. */
    int least_operands, most_operands;
    bool diagnoses;
    frit_status (*check_usage)(const frit_invocation *invocation); /* May be NULL. */
    int (*run)(const frit_invocation *invocation);                 /* Returns the exit status, or raises. */
} frit_command;

extern const frit_command frit_run_command, frit_compile_command, frit_bench_command, frit_explain_command,
    frit_check_command, frit_doctor_command;

/* A flag's value. It is 0 for NULL, and for anything but a positive number. */
double frit_read_positive(const char *text);
/* Prints the error on stderr, and frees it. */
void frit_print_error(frit_status error);
/* The path `-` is standard input, which has another name in messages, or else standard output. */
frit_str frit_read_file(frit_arena *arena, const char *path);
const char *frit_name_of_path(const char *path);
/* For `-o`. It refuses to replace one of the operands, or to write what is not text to a terminal. */
frit_new_file *frit_begin_output(const frit_invocation *invocation, bool is_text);
/* Raises if the file that the flag would write is one that the command reads. */
void frit_spare_inputs(const frit_invocation *invocation, const char *path, const char *flag);
bool frit_outputs_to_stdout(const frit_invocation *invocation);
void frit_print_text(const frit_text *text);
bool frit_is_terminal(int descriptor);
bool frit_wants_colour(int descriptor);

/* The bytes of libfrit_runtime.a, for this architecture. */
frit_str frit_own_runtime(void);
/* Those for Arm, in the wheel for x86-64. In any other build this is empty. */
frit_str frit_arm_runtime(void);

/* From now on the first Ctrl-C only sets this flag, so that the command can stop tidily. */
const atomic_bool *frit_catch_interrupts(void);
bool frit_was_interrupted(void);

#endif
