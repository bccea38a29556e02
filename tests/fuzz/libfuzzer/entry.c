/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);
void judge_report(void) __asm__("__ubsan_on_report");
void describe_report(const char **kind, const char **message, const char **file, unsigned *line, unsigned *column,
                     char **address) __asm__("__ubsan_get_current_report_data");

/* The end of an empty list is NULL + 0. GCC and Clang define that, as C++ does, but Clang's check of pointers reports
 * it together with real overflows. So that check does not stop by itself, and here stops for all but this. */
void judge_report(void) {
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    describe_report(&kind, &message, &file, &line, &column, &address);
    if (strcmp(kind, "nullptr-with-offset") != 0) {
        (void)fprintf(stderr, "FINDING: %s:%u: %s\n", file, line, message);
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    const char *target = getenv("FUZZ_TARGET");
    frit_status finding = try_fuzz_input(target ? target : "text", (frit_str){(const char *)bytes, count});
    if (finding) {
        (void)fprintf(stderr, "FINDING: %s\n", frit_status_message(finding));
        abort();
    }
    return 0;
}
