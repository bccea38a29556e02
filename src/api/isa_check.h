/* NEON has run only under an emulator, so a process relies on it only once it has given the portable path's results. */
#ifndef FRIT_API_ISA_CHECK_H
#define FRIT_API_ISA_CHECK_H

#include "base/isa.h"
#include "base/status.h"

/* Runs the sampler on this ISA and on the portable one, and fails if any result differs. */
frit_status frit_check_isa(frit_isa isa);

/* Replaces an ISA that needs the check, and fails it, with the portable one, and says so on stderr. The check and the
 * message come once in a process. The only error is a lack of memory, which settles nothing. An ISA of another
 * processor is left as it is. */
frit_status frit_settle_isa(frit_isa *isa);

/* For the Python package: why kernels would be interpreted, in a few words. NULL if they would not be, or if FRIT_ISA
 * or FRIT_DEVICES asks for an instruction set or for devices other than the CPU. */
__attribute__((visibility("default"))) const char *frit_why_no_code_generator(void);

#endif
