/* The linker leads the calls that take memory, threads or disk through here, so that any one of them can fail. */
#ifndef FRIT_TESTS_RELIABILITY_FAULTS_INJECTOR_H
#define FRIT_TESTS_RELIABILITY_FAULTS_INJECTOR_H

#include "base/common.h"

typedef enum fault_kind { NO_MEMORY, FULL_DISK } fault_kind;

/* So many calls of the kind succeed, and the next fails. If it lasts, so do all after it. */
void arm_fault(fault_kind kind, int64_t allowed, bool lasts);
/* Returns whether the fault was met. */
bool disarm_fault(void);

typedef struct holdings {
    int64_t allocations, mapped_pages, descriptors;
} holdings;

holdings count_holdings(void);

#endif
