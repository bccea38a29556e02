/* macOS has neither affinity masks nor quotas. It moves busy threads to the fast cores by itself. */
#include "base/os/processors.h"

#include "base/os/macos/sysctl.h"

#include <unistd.h>

int frit_allowed_processors(void) {
    return (int)frit_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

int frit_count_processors(const char **source) {
    *source = "the machine's processors";
    return frit_allowed_processors();
}

int frit_usable_processors(void) {
    return frit_allowed_processors();
}

int frit_current_processor(void) {
    return 0;
}

void frit_move_to_processor(int first, int rank) {
    (void)first;
    (void)rank;
}

const char *frit_processor_name(char room[FRIT_PROCESSOR_NAME_BYTES]) {
    const char *name = frit_sysctl_text("machdep.cpu.brand_string", room, FRIT_PROCESSOR_NAME_BYTES);
    return *name ? name : "arm64";
}

/* Level 0 has the fastest cores; the names without a level describe the slowest. A cluster of cores shares its L2,
 * which is the last cache that the system states. So that is Frit's L3, and one core's share of it is Frit's L2. */
frit_caches frit_system_caches(void) {
    int64_t shared = frit_sysctl_number("hw.perflevel0.l2cachesize");
    return (frit_caches){.line = frit_sysctl_number("hw.cachelinesize"),
                         .l1 = frit_sysctl_number("hw.perflevel0.l1dcachesize"),
                         .l2 = shared / frit_max(frit_sysctl_number("hw.perflevel0.cpusperl2"), 1),
                         .l3 = shared};
}

/* Every Mac with an Arm processor has NEON. */
uint64_t frit_system_features(void) {
    static const struct {
        const char *name;
        frit_feature feature;
    } optional[] = {
        {"hw.optional.arm.FEAT_FP16", FRIT_FEATURE_NEON_FP16},
        {"hw.optional.arm.FEAT_DotProd", FRIT_FEATURE_NEON_DOT},
        {"hw.optional.arm.FEAT_I8MM", FRIT_FEATURE_NEON_I8MM},
        {"hw.optional.arm.FEAT_BF16", FRIT_FEATURE_NEON_BF16},
    };
    uint64_t features = frit_feature_bit(FRIT_FEATURE_NEON);
    for (size_t i = 0; i < FRIT_COUNT(optional); i++)
        if (frit_sysctl_number(optional[i].name))
            features |= frit_feature_bit(optional[i].feature);
    return features;
}
