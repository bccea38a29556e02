/* A command's program, compiled, and the device and the arguments to run it with. It all ends with the arena. */
#ifndef FRIT_CLI_SESSION_H
#define FRIT_CLI_SESSION_H

#include "api/launch.h"
#include "api/symbolic.h"
#include "cli/command.h"
#include "cli/npy.h"

#define FRIT_ABOUT_PROGRAMS \
    "PROGRAM is StableHLO text or bytecode, a serialized jax.export.Exported, or a file from `frit compile`.\n"
#define FRIT_ABOUT_INPUTS \
    "The arguments come in order from the INPUT files, which are .npy or .npz. `-` is standard input.\n"

/* The arrays of some files, in the order of a program's parameters. */
typedef struct frit_inputs {
    frit_arena *arena; /* Of their own. */
    FRIT_VECTOR(frit_npy) arrays;
} frit_inputs;

typedef struct frit_session {
    frit_arena *arena;
    frit_saved source;
    const frit_declared_signature *symbolic;
    frit_compile_request request;
    frit_executable *executable;
    const frit_executable_info *info;
    const frit_program_signature *signature;
    frit_devices *devices;
    frit_inputs inputs;                 /* Zeros, unless they had to be read for their shapes. */
    frit_buffer **arguments, **results; /* An entry is NULL while it has no buffer. */
} frit_session;

/* The first operand, in any of its forms. */
frit_str frit_read_program(const frit_invocation *invocation);
/* Reads that, and compiles it. Symbolic sizes are those of the other operands' arrays. A program that cannot fit the
 * memory limit is refused only if it `must_fit`. */
frit_session *frit_open_program(const frit_invocation *invocation, bool must_fit);
/* If the source has symbolic sizes, this only sets `symbolic`, and leaves the session without an executable. */
frit_session *frit_open_source(frit_arena *arena, frit_saved source, frit_options options, bool must_fit);
/* Reads the files into `inputs`, and returns the type that they give each parameter of a symbolic program. */
const frit_type *frit_read_shapes(frit_session *session, char *const *paths, int path_count);
/* From the files that follow the program. Those that they leave are random, if that is allowed. */
void frit_load_arguments(frit_session *session, char *const *paths, int path_count, bool allows_random);
/* Replaces the results, and consumes the arguments that the program donates. Ctrl-C stops it. */
void frit_launch_session(frit_session *session, frit_buffer *const *arguments);
/* Destroys them, and leaves NULL. */
void frit_drop_buffers(frit_buffer **buffers, int count);

#endif
