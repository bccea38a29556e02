#include "base/machine.h"

#include "base/common.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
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

static int64_t memory_of(const char *folder, bool version_2) {
    int64_t bytes = read_number(folder, version_2 ? "memory.max" : "memory.limit_in_bytes", 0);
    return bytes > 0 ? bytes : INT64_MAX;
}

typedef int64_t (*cgroup_limit)(const char *folder, bool version_2);

/* A line is ID:CONTROLLERS:PATH, with no controllers in version 2. In a container the path's deeper part may be
 * missing, because the mount starts there; the walk up reaches it all the same. */
static int64_t least_on_path(char *line, const char *root, cgroup_limit limit_of) {
    (void)strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    const char *path = strsep(&line, "\n");
    char folder[PATH_MAX];
    if (!path || snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, path) >= (int)sizeof folder)
        return INT64_MAX;
    int64_t least = INT64_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(root), '/')); *slash = '\0')
        least = frit_min(least, limit_of(folder, *controllers == '\0'));
    return least;
}

static int64_t least_of_cgroups(const char *membership, const char *root, cgroup_limit limit_of) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT64_MAX;
    int64_t least = INT64_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);)
        least = frit_min(least, least_on_path(line, root, limit_of));
    (void)fclose(file);
    return least;
}

int frit_cgroup_processors(const char *membership, const char *root) {
    return (int)frit_min(least_of_cgroups(membership, root, quota_of), INT_MAX);
}

int64_t frit_cgroup_memory(const char *membership, const char *root) {
    return least_of_cgroups(membership, root, memory_of);
}

int frit_count_processors(const char **source) {
    cpu_set_t mask[8]; /* Room for the 8192 processors that Linux can have. */
    int64_t online = sysconf(_SC_NPROCESSORS_ONLN),
            quota = frit_cgroup_processors("/proc/self/cgroup", "/sys/fs/cgroup");
    int64_t count = sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask) : online;
    *source = quota < count ? "the cgroup's quota" : count < online ? "the affinity mask" : "the machine's processors";
    return (int)frit_max(frit_min(count, quota), 1);
}

int frit_usable_processors(void) {
    return frit_count_processors(&(const char *){NULL});
}

/* From a file of lines such as "MemTotal: 123 kB": what follows the colon, or else "". */
static const char *find_field(const char *path, const char *field, char line[FRIT_FIELD_BYTES]) {
    FILE *file = fopen(path, "re");
    if (!file)
        return "";
    const char *colon = NULL;
    while (!colon && fgets(line, FRIT_FIELD_BYTES, file))
        colon = strncmp(line, field, strlen(field)) == 0 ? strchr(line, ':') : NULL;
    (void)fclose(file);
    if (!colon)
        return "";
    line[strcspn(line, "\n")] = '\0';
    return colon + 1 + strspn(colon + 1, " \t");
}

static int64_t read_field(const char *path, const char *field) {
    return 1024 * strtoll(find_field(path, field, (char[FRIT_FIELD_BYTES]){0}), NULL, 10);
}

const char *frit_processor_name(char room[FRIT_FIELD_BYTES]) {
    const char *name = find_field("/proc/cpuinfo", "model name", room);
    struct utsname system;
    if (*name || uname(&system) != 0)
        return name;
    (void)snprintf(room, FRIT_FIELD_BYTES, "%s", system.machine);
    return room;
}

int64_t frit_resident_bytes(void) {
    return read_number("/proc/self", "statm", 1) * sysconf(_SC_PAGESIZE);
}

static int64_t process_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < INT64_MAX ? (int64_t)limit.rlim_cur : INT64_MAX;
}

/* `used` is the field of the process's status that counts against the limit. */
static void narrow_allowance(frit_memory_allowance *allowance, int64_t limit, const char *used, const char *source) {
    if (limit == INT64_MAX)
        return;
    int64_t left = frit_max(limit - read_field("/proc/self/status", used), 0);
    allowance->total = frit_min(allowance->total, limit);
    if (left < allowance->free)
        *allowance = (frit_memory_allowance){allowance->total, left, source};
}

frit_memory_allowance frit_usable_memory(void) {
    int64_t total = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t available = read_field("/proc/meminfo", "MemAvailable:");
    frit_memory_allowance allowance = {total, available ? available : total, "the machine's free memory"};
    narrow_allowance(&allowance, frit_cgroup_memory("/proc/self/cgroup", "/sys/fs/cgroup"),
                     "VmRSS:", "the cgroup's memory limit");
    narrow_allowance(&allowance, process_limit(RLIMIT_DATA), "VmData:", "the limit on the process's data (ulimit -d)");
    narrow_allowance(&allowance, process_limit(RLIMIT_AS),
                     "VmSize:", "the limit on the process's addresses (ulimit -v)");
    return allowance;
}
