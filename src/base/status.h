/* Errors. A status is one word: NULL on success, or else an error that its holder must free or pass on.
 *
 * Code that holds resources returns statuses. The compiler holds nothing but arenas, which its caller owns, so it
 * raises instead: `frit_fail` unwinds to the nearest `frit_catch`, which returns the error as a status. A function
 * that takes an arena or a builder may raise; one that returns a status never does. */
#ifndef FRIT_BASE_STATUS_H
#define FRIT_BASE_STATUS_H

#include "base/common.h"

#include <frit/frit.h>
#include <setjmp.h>

frit_status frit_errorf(frit_code code, const char *format, ...) FRIT_PRINTF(2) __attribute__((returns_nonnull));
/* Allocates nothing. */
frit_status frit_out_of_memory(void) __attribute__((returns_nonnull));
/* Consumes `status`, and returns it with "CONTEXT: " before its message. Success stays success. */
frit_status frit_status_wrap(frit_status status, const char *format, ...) FRIT_PRINTF(2);
frit_status frit_status_copy(frit_status status);

#define FRIT_TRY(expression)               \
    do {                                   \
        frit_status tried_ = (expression); \
        if (tried_)                        \
            return tried_;                 \
    } while (0)

frit_status frit_catch(void (*body)(void *context), void *context);

/* The parts of `frit_catch`, for a body that is an expression. Between the two calls, `_setjmp` on the target.
 * On macOS, `setjmp` would make system calls to save the signal mask. */
typedef struct frit_catcher {
    jmp_buf target;
    struct frit_catcher *outer;
    frit_status volatile raised;
} frit_catcher;

void frit_begin_catching(frit_catcher *catcher);
frit_status frit_end_catching(frit_catcher *catcher);

/* Hides this thread's catchers from code that must not unwind. The second takes what the first returned. */
frit_catcher *frit_suspend_catching(void);
void frit_resume_catching(frit_catcher *suspended);

_Noreturn void frit_raise(frit_status error);
#define frit_fail(...) frit_raise(frit_errorf(__VA_ARGS__))

static inline void frit_require(frit_status status) {
    if (status)
        frit_raise(status);
}

#endif
