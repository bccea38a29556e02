/* The command of the wheel for x86-64 also holds the archive of the runtime for Arm. */
#include "cli/command.h"

#ifdef FRIT_ARM_RUNTIME
__asm__(".pushsection .rodata\nfrit_arm_archive:\n.incbin \"" FRIT_ARM_RUNTIME "\"\n"
        "frit_arm_archive_end:\n.popsection");
extern __attribute__((visibility("hidden"))) const char frit_arm_archive[], frit_arm_archive_end[];

frit_str frit_arm_runtime(void) {
    return (frit_str){frit_arm_archive, (uintptr_t)frit_arm_archive_end - (uintptr_t)frit_arm_archive};
}
#else
frit_str frit_arm_runtime(void) {
    return (frit_str){0};
}
#endif
