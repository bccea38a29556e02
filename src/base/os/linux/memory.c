#include "base/os/memory.h"

#include "base/common.h"
#include "base/os/linux/cgroups.h"
#include "base/os/linux/system_files.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static int64_t read_field(const char *path, const char *field) {
    return 1024 * strtoll(frit_find_system_field(path, field, (char[FRIT_SYSTEM_LINE_BYTES]){0}), NULL, 10);
}

int64_t frit_resident_bytes(void) {
    return frit_read_system_number("/proc/self", "statm", 1) * sysconf(_SC_PAGESIZE);
}

/* On its own, glibc returns only what is free at the top of the heap. */
void frit_trim_malloc(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static frit_memory_allowance narrower(frit_memory_allowance a, frit_memory_allowance b) {
    return (frit_memory_allowance){frit_min(a.total, b.total), frit_min(a.free, b.free),
                                   b.free < a.free ? b.source : a.source};
}

/* A cgroup's counters can lag, and some sandboxes never move them. So what this process has taken since they last
 * moved is added to them, and they never count for less than it holds. */
static frit_memory_allowance own_cgroup_memory(void) {
    static _Atomic int64_t last_free = -1, held_then;
    frit_memory_allowance cgroup = frit_cgroup_memory("/proc/self/cgroup", "/sys/fs/cgroup");
    if (cgroup.total == INT64_MAX)
        return cgroup;
    int64_t held = read_field("/proc/self/status", "RssAnon:");
    if (atomic_load(&last_free) != cgroup.free) {
        atomic_store(&held_then, held);
        atomic_store(&last_free, cgroup.free);
    }
    int64_t growth = frit_max(held - atomic_load(&held_then), 0);
    cgroup.free = frit_max(frit_min(cgroup.free - growth, cgroup.total - held), 0);
    return cgroup;
}

frit_memory_allowance frit_physical_memory(void) {
    int64_t total = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t available = read_field("/proc/meminfo", "MemAvailable:");
    return narrower((frit_memory_allowance){total, available ? available : total, "the machine's free memory"},
                    own_cgroup_memory());
}

/* `used` is the field of the process's status that counts against the limit. */
static frit_memory_allowance process_limit(int resource, const char *used, const char *source) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= INT64_MAX)
        return (frit_memory_allowance){INT64_MAX, INT64_MAX, source};
    int64_t total = (int64_t)limit.rlim_cur;
    return (frit_memory_allowance){total, frit_max(total - read_field("/proc/self/status", used), 0), source};
}

frit_memory_allowance frit_address_space(void) {
    return narrower(process_limit(RLIMIT_DATA, "VmData:", "the limit on the process's data (ulimit -d)"),
                    process_limit(RLIMIT_AS, "VmSize:", "the limit on the process's addresses (ulimit -v)"));
}

frit_memory_allowance frit_usable_memory(void) {
    return narrower(frit_physical_memory(), frit_address_space());
}
