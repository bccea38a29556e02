/* What Frit makes of a Mac's description of itself. The values stand in for the system's, so this runs anywhere. */
#include "base/os/macos/processors.c"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

typedef struct value {
    const char *name;
    int64_t number;
} value;

static const value m1[] = {
    {"hw.cachelinesize", 128},
    {"hw.l1dcachesize", 64 << 10},
    {"hw.l2cachesize", 4 << 20},
    {"hw.perflevel0.l1dcachesize", 128 << 10},
    {"hw.perflevel0.l2cachesize", 12 << 20},
    {"hw.perflevel0.cpusperl2", 4},
    {"hw.optional.arm.FEAT_FP16", 1},
    {"hw.optional.arm.FEAT_DotProd", 1},
    {"hw.optional.arm.FEAT_I8MM", 0},
    {"hw.optional.arm.FEAT_BF16", 0},
    {0},
};
static const value with_matrices[] = {{"hw.optional.arm.FEAT_I8MM", 1}, {"hw.optional.arm.FEAT_BF16", 1}, {0}};
static const value silent[] = {{0}};

static const value *values;

int64_t frit_sysctl_number(const char *name) {
    const value *found = values;
    while (found->name && strcmp(found->name, name) != 0)
        found++;
    return found->number;
}

const char *frit_sysctl_text(const char *name, char *room, size_t bytes) {
    (void)snprintf(room, bytes, "%s", values == m1 && strcmp(name, "machdep.cpu.brand_string") == 0 ? "Apple M1" : "");
    return room;
}

#define BIT(name) frit_feature_bit(FRIT_FEATURE_##name)

TEST(the_caches_are_one_fast_cores_share) {
    values = m1;
    frit_caches caches = frit_plausible_caches(frit_system_caches());
    CHECK_EQ(caches.line, 128);
    CHECK_EQ(caches.l1, 128 << 10);
    CHECK_EQ(caches.l2, 3 << 20);
    CHECK_EQ(caches.l3, 12 << 20);
    CHECK(strcmp(frit_processor_name((char[FRIT_PROCESSOR_NAME_BYTES]){0}), "Apple M1") == 0);
}

TEST(only_the_features_that_are_on_count) {
    values = m1;
    CHECK_EQ(frit_system_features(), BIT(NEON) | BIT(NEON_FP16) | BIT(NEON_DOT));
    values = with_matrices;
    CHECK_EQ(frit_system_features(), BIT(NEON) | BIT(NEON_I8MM) | BIT(NEON_BF16));
}

TEST(a_mac_that_says_nothing_has_neon_and_the_usual_caches) {
    values = silent;
    frit_caches caches = frit_plausible_caches(frit_system_caches());
    CHECK(memcmp(&caches, &frit_reference_machine.caches, sizeof caches) == 0);
    CHECK_EQ(frit_system_features(), BIT(NEON));
    CHECK(strcmp(frit_processor_name((char[FRIT_PROCESSOR_NAME_BYTES]){0}), "arm64") == 0);
}
