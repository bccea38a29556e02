/* The command holds the archive of its own runtime, so it has no file to find, wherever it is installed. */
#include "cli/command.h"

__asm__(".pushsection .rodata\nfrit_runtime_archive:\n.incbin \"" FRIT_RUNTIME_ARCHIVE "\"\n"
        "frit_runtime_archive_end:\n.popsection");
extern __attribute__((visibility("hidden"))) const char frit_runtime_archive[], frit_runtime_archive_end[];

frit_str frit_own_runtime(void) {
    return (frit_str){frit_runtime_archive, (uintptr_t)frit_runtime_archive_end - (uintptr_t)frit_runtime_archive};
}
