/* Totals over every program that JAX and TensorFlow have had compiled and run in this process. */
#ifndef FRIT_API_STATISTICS_H
#define FRIT_API_STATISTICS_H

#include "api/executable.h"

void frit_count_compile(const frit_executable_info *info);
/* Returns the new count, which names the execution. */
int64_t frit_count_execution(void);

/* The Python package calls this. Returns -1 for a name that it does not know. */
__attribute__((visibility("default"))) int64_t frit_statistic(const char *name);

#endif
