#include "kernel/kernel.h"

enum {
    COMMUTES = FRIT_K_TRAIT_COMMUTES,
    MEMORY = FRIT_K_TRAIT_MEMORY,
    PINNED = FRIT_K_TRAIT_PINNED,
    EFFECT = FRIT_K_TRAIT_EFFECT,
};

const frit_opcode_info frit_opcodes[FRIT_K_COUNT] = {
#define FRIT_INSTRUCTION(id, operands, traits, types) {#id, operands, traits, FRIT_T_##types},
#include "kernel/instructions.def"
#undef FRIT_INSTRUCTION
};
