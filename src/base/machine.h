/* What the machine allows this process. */
#ifndef FRIT_BASE_MACHINE_H
#define FRIT_BASE_MACHINE_H

#include <stdint.h>

/* The processors in the affinity mask, or fewer if a cgroup's quota pays for fewer. */
int frit_usable_processors(void);
/* The same, with what set it, as in "the affinity mask". */
int frit_count_processors(const char **source);

enum { FRIT_FIELD_BYTES = 256 };

/* Its model, or else its architecture. */
const char *frit_processor_name(char room[FRIT_FIELD_BYTES]);
/* Of the whole process. */
int64_t frit_resident_bytes(void);

typedef struct frit_memory_allowance {
    int64_t total;      /* The least of the machine's memory, the cgroups' limits and the process's own. */
    int64_t free;       /* The least that any of those still leaves. */
    const char *source; /* Which of them that is, as in "the cgroup's limit". */
} frit_memory_allowance;

frit_memory_allowance frit_usable_memory(void);

/* These two give the least of the cgroups in the file `membership` (as /proc/self/cgroup is) and of their ancestors,
 * which are mounted under `root`: the quota in processors rounded up, or INT_MAX; and the bytes, or INT64_MAX. */
int frit_cgroup_processors(const char *membership, const char *root);
int64_t frit_cgroup_memory(const char *membership, const char *root);

#endif
