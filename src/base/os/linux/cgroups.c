#include "base/os/linux/cgroups.h"

#include "base/common.h"
#include "base/os/linux/system_files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef void (*cgroup_visitor)(const char *folder, bool version_2, void *context);

static void narrow_quota(const char *folder, bool version_2, void *context) {
    int64_t *least = context;
    int64_t quota = frit_read_system_number(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    int64_t period = version_2 ? frit_read_system_number(folder, "cpu.max", 1)
                               : frit_read_system_number(folder, "cpu.cfs_period_us", 0);
    if (quota > 0 && period > 0)
        *least = frit_min(*least, frit_ceil_div(quota, period));
}

typedef struct memory_stat {
    int64_t cache, cache_with_children; /* That can be reclaimed. Only version 1 has the second apart. */
    int64_t inherited_limit;            /* Version 1 says here what ancestors allow, which a container may hide. */
} memory_stat;

static memory_stat read_memory_stat(const char *folder) {
    memory_stat stat = {0, 0, INT64_MAX};
    FILE *file = frit_open_system_file(folder, "memory.stat");
    if (!file)
        return stat;
    for (char line[FRIT_SYSTEM_LINE_BYTES]; fgets(line, sizeof line, file);) {
        char *rest = line;
        const char *name = strsep(&rest, " ");
        int64_t bytes = rest ? strtoll(rest, NULL, 10) : 0;
        if (strcmp(name, "inactive_file") == 0 || strcmp(name, "active_file") == 0 ||
            strcmp(name, "slab_reclaimable") == 0)
            stat.cache += bytes;
        else if (strcmp(name, "total_inactive_file") == 0 || strcmp(name, "total_active_file") == 0)
            stat.cache_with_children += bytes;
        else if (strcmp(name, "hierarchical_memory_limit") == 0 && bytes > 0)
            stat.inherited_limit = bytes;
    }
    (void)fclose(file);
    return stat;
}

static void narrow_memory(const char *folder, bool version_2, void *context) {
    frit_memory_allowance *least = context;
    int64_t limit = frit_read_system_number(folder, version_2 ? "memory.max" : "memory.limit_in_bytes", 0);
    if (limit <= 0)
        return;
    memory_stat stat = read_memory_stat(folder);
    limit = frit_min(limit, stat.inherited_limit);
    if (limit > INT64_MAX / 2) /* Version 1 writes no limit as a huge one. */
        return;
    int64_t used = frit_read_system_number(folder, version_2 ? "memory.current" : "memory.usage_in_bytes", 0) -
                   frit_max(stat.cache, stat.cache_with_children);
    least->total = frit_min(least->total, limit);
    least->free = frit_min(least->free, frit_max(limit - frit_max(used, 0), 0));
}

/* A line is ID:CONTROLLERS:PATH, with no controllers in version 2. In a container the path's deeper part may be
 * missing, because the mount starts there; the walk up reaches it all the same. */
static void visit_path(char *line, const char *root, const char *controller, cgroup_visitor visit, void *context) {
    (void)strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    const char *path = strsep(&line, "\n");
    char folder[PATH_MAX];
    if (!path || (*controllers && !strstr(controllers, controller)) ||
        snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, strcmp(path, "/") == 0 ? "" : path) >=
            (int)sizeof folder)
        return;
    for (char *slash; (slash = strrchr(folder + strlen(root), '/')); *slash = '\0')
        visit(folder, *controllers == '\0', context);
}

static void visit_cgroups(const char *membership, const char *root, const char *controller, cgroup_visitor visit,
                          void *context) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);)
        visit_path(line, root, controller, visit, context);
    (void)fclose(file);
}

int frit_cgroup_processors(const char *membership, const char *root) {
    int64_t least = INT_MAX;
    visit_cgroups(membership, root, "cpu", narrow_quota, &least);
    return (int)least;
}

frit_memory_allowance frit_cgroup_memory(const char *membership, const char *root) {
    frit_memory_allowance least = {INT64_MAX, INT64_MAX, "the cgroup's memory limit"};
    visit_cgroups(membership, root, "memory", narrow_memory, &least);
    return least;
}
