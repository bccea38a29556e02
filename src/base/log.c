#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_LINE = 2048 };

void frit_log(frit_log_level enabled, frit_log_level level, const char *format, ...) {
    if (level > enabled)
        return;
    char message[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "frit: %s%s\n", level == FRIT_LOG_WARNING ? "warning: " : "", message);
}
