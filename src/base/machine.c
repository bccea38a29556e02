#include "base/machine.h"

#include "base/common.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The number at this position in the file's first line; 0 if there is no such file or number. */
static int64_t read_number(const char *folder, const char *name, int position) {
    char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char line[64];
    char *next = fgets(line, sizeof line, file);
    (void)fclose(file);
    int64_t number = 0;
    for (int i = 0; next && i <= position; i++)
        number = strtoll(next, &next, 10);
    return number;
}

static int64_t quota_of(const char *folder, bool version_2) {
    int64_t quota = read_number(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    int64_t period = version_2 ? read_number(folder, "cpu.max", 1) : read_number(folder, "cpu.cfs_period_us", 0);
    return quota > 0 && period > 0 ? frit_ceil_div(quota, period) : INT_MAX;
}

/* A line is ID:CONTROLLERS:PATH, with no controllers in version 2. In a container the path's deeper part may be
 * missing, because the mount starts there; the walk up reaches it all the same. */
static int64_t least_quota_on_path(char *line, const char *root) {
    (void)strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    const char *path = strsep(&line, "\n");
    char folder[PATH_MAX];
    if (!path || snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, path) >= (int)sizeof folder)
        return INT_MAX;
    int64_t least = INT_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(root), '/')); *slash = '\0')
        least = frit_min(least, quota_of(folder, *controllers == '\0'));
    return least;
}

int frit_cgroup_processors(const char *membership, const char *root) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT_MAX;
    int64_t least = INT_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);)
        least = frit_min(least, least_quota_on_path(line, root));
    (void)fclose(file);
    return (int)least;
}

int frit_usable_processors(void) {
    cpu_set_t mask[8]; /* Room for the 8192 processors that Linux can have. */
    bool known = sched_getaffinity(0, sizeof mask, mask) == 0;
    int64_t count = known ? CPU_COUNT_S(sizeof mask, mask) : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)frit_max(frit_min(count, frit_cgroup_processors("/proc/self/cgroup", "/sys/fs/cgroup")), 1);
}
