/* The options, each declared once in options.def. */
#ifndef FRIT_BASE_OPTIONS_H
#define FRIT_BASE_OPTIONS_H

#include "base/isa.h"
#include "base/status.h"

typedef enum frit_log_level { FRIT_LOG_OFF, FRIT_LOG_WARNING, FRIT_LOG_INFO, FRIT_LOG_DEBUG } frit_log_level;

typedef struct frit_options {
    int threads;
    frit_isa isa;
    bool strict;
    frit_log_level log;
} frit_options;

/* The defaults for this machine, overridden by the environment. */
frit_status frit_options_from_environment(frit_options *out);

#endif
