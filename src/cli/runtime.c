/* The command holds the archive of its own runtime, so it has no file to find, wherever it is installed. */
#include "base/embed.h"
#include "cli/command.h"

/* It is one symbol, since Apple's linker may move each apart from the next. */
FRIT_ASSEMBLE_CONSTANT(frit_runtime_archive, ".quad 2f - 1f\n1:\n.incbin \"" FRIT_RUNTIME_ARCHIVE "\"\n2:");
extern const struct {
    uint64_t size;
    char bytes[];
} frit_runtime_archive FRIT_LABEL(frit_runtime_archive);

frit_str frit_own_runtime(void) {
    return (frit_str){frit_runtime_archive.bytes, frit_runtime_archive.size};
}
