#include "base/os/processors.h"

#include "base/os/linux/cgroups.h"
#include "base/os/linux/system_files.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MOST_CACHES = 8 };

int frit_allowed_processors(void) {
    cpu_set_t mask[8]; /* Room for the 8192 processors that Linux can have. */
    bool is_known = sched_getaffinity(0, sizeof mask, mask) == 0;
    return (int)frit_max(is_known ? CPU_COUNT_S(sizeof mask, mask) : sysconf(_SC_NPROCESSORS_ONLN), 1);
}

int frit_count_processors(const char **source) {
    int64_t online = sysconf(_SC_NPROCESSORS_ONLN), count = frit_allowed_processors(),
            quota = frit_cgroup_processors("/proc/self/cgroup", "/sys/fs/cgroup");
    *source = quota < count ? "the cgroup's quota" : count < online ? "the affinity mask" : "the machine's processors";
    return (int)frit_max(frit_min(count, quota), 1);
}

int frit_usable_processors(void) {
    return frit_count_processors(&(const char *){NULL});
}

const char *frit_processor_name(char room[FRIT_PROCESSOR_NAME_BYTES]) {
    char line[FRIT_SYSTEM_LINE_BYTES];
    const char *name = frit_find_system_field("/proc/cpuinfo", "model name", line);
    struct utsname system;
    (void)snprintf(room, FRIT_PROCESSOR_NAME_BYTES, "%s", *name || uname(&system) != 0 ? name : system.machine);
    return room;
}

static bool holds_data(const char *cache_folder) {
    FILE *file = frit_open_system_file(cache_folder, "type"); /* "Data", "Instruction" or "Unified". */
    if (!file)
        return false;
    bool is_for_instructions = fgetc(file) == 'I';
    (void)fclose(file);
    return !is_for_instructions;
}

frit_caches frit_system_caches(void) {
    frit_caches caches = {0};
    for (int index = 0; index < MOST_CACHES; index++) {
        char folder[FRIT_SYSTEM_LINE_BYTES];
        (void)snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu0/cache/index%d", index);
        if (holds_data(folder))
            frit_note_cache(&caches, frit_read_system_number(folder, "level", 0),
                            1024 * frit_read_system_number(folder, "size", 0),
                            frit_read_system_number(folder, "coherency_line_size", 0));
    }
    return caches;
}

uint64_t frit_system_features(void) {
    uint64_t features = 0;
#ifdef __aarch64__
    /* The bits are given by number, because old headers lack the names of the newer ones. */
    static const struct {
        unsigned long word;
        int bit;
        frit_feature feature;
    } capabilities[] = {
        {AT_HWCAP, 1, FRIT_FEATURE_NEON},        {AT_HWCAP, 10, FRIT_FEATURE_NEON_FP16},
        {AT_HWCAP, 20, FRIT_FEATURE_NEON_DOT},   {AT_HWCAP, 22, FRIT_FEATURE_SVE},
        {AT_HWCAP2, 1, FRIT_FEATURE_SVE2},       {AT_HWCAP2, 13, FRIT_FEATURE_NEON_I8MM},
        {AT_HWCAP2, 14, FRIT_FEATURE_NEON_BF16},
    };
    for (size_t i = 0; i < FRIT_COUNT(capabilities); i++)
        if (getauxval(capabilities[i].word) >> capabilities[i].bit & 1)
            features |= frit_feature_bit(capabilities[i].feature);
#endif
    return features;
}
