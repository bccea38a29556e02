#ifndef FRIT_BASE_CLOCK_H
#define FRIT_BASE_CLOCK_H

#include "base/os/system.h"

#include <stdint.h>
#include <time.h>

/* From some fixed moment, which is the same for all threads. */
static inline int64_t frit_nanoseconds(void) {
    struct timespec now;
    clock_gettime(FRIT_STEADY_CLOCK, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline double frit_seconds_since(int64_t nanoseconds) {
    return 1e-9 * (double)(frit_nanoseconds() - nanoseconds);
}

#endif
