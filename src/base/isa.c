#include "base/isa.h"

#include "base/machine.h"

const char *frit_isa_name(frit_isa isa) {
    static const char *const names[FRIT_ISA_COUNT] = {"portable", "avx2", "avx512", "neon"};
    return names[isa];
}

#define BIT(name) frit_feature_bit(FRIT_FEATURE_##name)

uint64_t frit_isa_features(frit_isa isa) {
    switch (isa) {
    case FRIT_ISA_AVX2: return BIT(AVX2) | BIT(FMA) | BIT(F16C) | BIT(BMI2);
    case FRIT_ISA_AVX512:
        return frit_isa_features(FRIT_ISA_AVX2) | BIT(AVX512F) | BIT(AVX512BW) | BIT(AVX512DQ) | BIT(AVX512CD) |
               BIT(AVX512VL);
    case FRIT_ISA_NEON: return BIT(NEON);
    default: return 0;
    }
}

bool frit_isa_available(frit_isa isa) {
    return !(frit_isa_features(isa) & ~frit_this_machine()->features);
}

frit_isa frit_best_isa(void) {
    frit_isa isa = FRIT_ISA_COUNT - 1;
    while (!frit_isa_available(isa))
        isa--;
    return isa;
}
