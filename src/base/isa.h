/* The instruction sets that Frit knows, and which of them this processor runs. */
#ifndef FRIT_BASE_ISA_H
#define FRIT_BASE_ISA_H

#include "base/common.h"

typedef enum frit_isa {
    FRIT_ISA_PORTABLE, /* Plain C, and the kernel interpreter. */
    FRIT_ISA_AVX2,     /* With FMA, F16C and BMI2. */
    FRIT_ISA_AVX512,   /* F, BW, DQ, CD and VL. */
    FRIT_ISA_NEON,     /* As every 64-bit Arm processor has it. */
    FRIT_ISA_COUNT
} frit_isa;

const char *frit_isa_name(frit_isa isa);
/* Those that it needs, as a frit_machine has them. */
uint64_t frit_isa_features(frit_isa isa);
bool frit_isa_available(frit_isa isa);
frit_isa frit_best_isa(void);

#endif
