#include "base/os/memory.h"

#include "base/common.h"
#include "base/os/macos/sysctl.h"

#include <libproc.h>
#include <malloc/malloc.h>
#include <unistd.h>

int64_t frit_resident_bytes(void) {
    struct rusage_info_v0 usage;
    return proc_pid_rusage(getpid(), RUSAGE_INFO_V0, (rusage_info_t *)&usage) == 0 ? (int64_t)usage.ri_resident_size
                                                                                   : 0;
}

void frit_trim_malloc(void) {
    (void)malloc_zone_pressure_relief(NULL, 0);
}

/* macOS keeps few pages free, and makes room by compressing and swapping those of other processes. So this process can
 * have all that is neither wired nor compressed. The kernel gives that as a percentage, as `memory_pressure` prints it.
 * `host_statistics64` is finer, but its answer may be a second old. */
frit_memory_allowance frit_physical_memory(void) {
    int64_t total = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t percent = frit_sysctl_number("kern.memorystatus_level");
    int64_t pageable = percent ? total / 100 * percent : total;
    return (frit_memory_allowance){total, frit_max(pageable - frit_resident_bytes(), 0), "the machine's free memory"};
}

/* A process starts with hundreds of gigabytes of addresses, and no limit can be set below what it has. */
frit_memory_allowance frit_address_space(void) {
    return (frit_memory_allowance){INT64_MAX, INT64_MAX, "the process's addresses"};
}

frit_memory_allowance frit_usable_memory(void) {
    return frit_physical_memory();
}
