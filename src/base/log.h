#ifndef FRIT_BASE_LOG_H
#define FRIT_BASE_LOG_H

#include "base/options.h"

/* Writes "frit: MESSAGE" as one line on stderr, if `level` is among those `enabled`. */
void frit_log(frit_log_level enabled, frit_log_level level, const char *format, ...) FRIT_PRINTF(3);

#endif
