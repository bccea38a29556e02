/* Totals over every program that the plugin has compiled and run in this process. */
#ifndef FRIT_PJRT_STATISTICS_H
#define FRIT_PJRT_STATISTICS_H

#include "api/executable.h"

void frit_pjrt_count_compile(const frit_executable_info *info);
/* Returns the new count, which names the execution. */
int64_t frit_pjrt_count_execution(void);

/* The Python package calls this. Returns -1 for a name that it does not know. */
__attribute__((visibility("default"))) int64_t frit_statistic(const char *name);

#endif
