#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct frit_error {
    frit_code code;
    const char *message;
};

static struct frit_error out_of_memory = {FRIT_RESOURCE_EXHAUSTED, "out of host memory"};
static _Thread_local frit_catcher *innermost;

frit_status frit_out_of_memory(void) {
    return &out_of_memory;
}

/* The message lies behind the error, in one allocation. */
static frit_status make_error(frit_code code, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)frit_max(vsnprintf(NULL, 0, format, again), 0) + 1;
    va_end(again);
    struct frit_error *error = calloc(1, sizeof *error + size);
    if (!error)
        return &out_of_memory;
    char *message = (char *)(error + 1);
    (void)vsnprintf(message, size, format, arguments);
    *error = (struct frit_error){code, message};
    return error;
}

frit_status frit_errorf(frit_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    frit_status error = make_error(code, format, arguments);
    va_end(arguments);
    return error;
}

frit_status frit_status_wrap(frit_status status, const char *format, ...) {
    if (!status)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    frit_status context = make_error(status->code, format, arguments);
    va_end(arguments);
    if (context == &out_of_memory)
        return status;
    frit_status wrapped = frit_errorf(status->code, "%s: %s", context->message, status->message);
    frit_status_free(context);
    frit_status_free(status);
    return wrapped;
}

frit_status frit_status_copy(frit_status status) {
    return status ? frit_errorf(status->code, "%s", status->message) : NULL;
}

frit_code frit_status_code(frit_status status) {
    return status ? status->code : FRIT_OK;
}

const char *frit_status_message(frit_status status) {
    return status ? status->message : "";
}

void frit_status_free(frit_status status) {
    if (status != &out_of_memory)
        free(status);
}

void frit_begin_catching(frit_catcher *catcher) {
    catcher->outer = innermost;
    catcher->raised = NULL;
    innermost = catcher;
}

frit_status frit_end_catching(frit_catcher *catcher) {
    innermost = catcher->outer;
    return catcher->raised;
}

frit_status frit_catch(void (*body)(void *context), void *context) {
    frit_catcher here;
    frit_begin_catching(&here);
    if (!_setjmp(here.target))
        body(context);
    return frit_end_catching(&here);
}

frit_catcher *frit_suspend_catching(void) {
    frit_catcher *suspended = innermost;
    innermost = NULL;
    return suspended;
}

void frit_resume_catching(frit_catcher *suspended) {
    innermost = suspended;
}

void frit_assertion_failed(const char *condition, const char *file, int line) {
    frit_status error =
        frit_errorf(FRIT_INTERNAL, "Frit's check `%s` failed at %s:%d. This is a bug in Frit; please report it",
                    condition, file, line);
    if (innermost)
        frit_raise(error);
    (void)fprintf(stderr, "frit: %s\n", error->message);
    abort();
}

void frit_raise(frit_status error) {
    assert(innermost && error);
    innermost->raised = error;
    _longjmp(innermost->target, 1);
}
