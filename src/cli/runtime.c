/* The command holds the archive of its own runtime, so it has no file to find, wherever it is installed. That of the
 * wheel for x86-64 also holds the archive for Arm. */
#include "base/embed.h"
#include "cli/command.h"

typedef struct archive {
    uint64_t size;
    char bytes[];
} archive;

/* It is one symbol, since Apple's linker may move each apart from the next. */
#define EMBED_ARCHIVE(name, path) FRIT_ASSEMBLE_CONSTANT(name, ".quad 2f - 1f\n1:\n.incbin \"" path "\"\n2:")

EMBED_ARCHIVE(frit_own_archive, FRIT_RUNTIME_ARCHIVE);
#ifdef FRIT_ARM_RUNTIME
EMBED_ARCHIVE(frit_arm_archive, FRIT_ARM_RUNTIME);
#else
FRIT_ASSEMBLE_CONSTANT(frit_arm_archive, ".quad 0");
#endif
extern const archive frit_own_archive FRIT_LABEL(frit_own_archive), frit_arm_archive FRIT_LABEL(frit_arm_archive);

frit_str frit_own_runtime(void) {
    return (frit_str){frit_own_archive.bytes, frit_own_archive.size};
}

frit_str frit_arm_runtime(void) {
    return (frit_str){frit_arm_archive.bytes, frit_arm_archive.size};
}
