/* What the system says of the processors, and how many of them it allows this process. */
#ifndef FRIT_BASE_OS_PROCESSORS_H
#define FRIT_BASE_OS_PROCESSORS_H

#include "base/machine.h"

/* Those in the affinity mask. */
int frit_allowed_processors(void);
/* The same, or fewer if a cgroup's quota pays for fewer. */
int frit_usable_processors(void);
/* The same, with what set it, as in "the affinity mask". */
int frit_count_processors(const char **source);

/* The one that the calling thread runs on. */
int frit_current_processor(void);
/* Where the system allows it, moves the calling thread to the processor with this rank among those that it may use.
 * linux/topology.h gives their order. The thread is not pinned, so the system can still move it out of another
 * process's way. Only the first call's `first` counts. */
void frit_move_to_processor(int first, int rank);

enum { FRIT_PROCESSOR_NAME_BYTES = 256 };

/* Its model, or else its architecture. */
const char *frit_processor_name(char room[FRIT_PROCESSOR_NAME_BYTES]);
/* Those of the machine's first processor, or on macOS of its fastest. A size that the system does not state is 0. */
frit_caches frit_system_caches(void);
/* The features that only the system can read, which are all of Arm's. */
uint64_t frit_system_features(void);

#endif
