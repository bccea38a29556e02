/* What Linux's control groups, of version 1 or 2, allow a process. */
#ifndef FRIT_BASE_OS_LINUX_CGROUPS_H
#define FRIT_BASE_OS_LINUX_CGROUPS_H

#include "base/os/memory.h"

/* These two give the least of the cgroups in the file `membership` (as /proc/self/cgroup is) and of their ancestors,
 * which are mounted under `root`. The quota is in processors, rounded up, or INT_MAX. */
int frit_cgroup_processors(const char *membership, const char *root);
frit_memory_allowance frit_cgroup_memory(const char *membership, const char *root);

#endif
