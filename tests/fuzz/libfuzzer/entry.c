/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    const char *target = getenv("FUZZ_TARGET");
    frit_status finding = try_fuzz_input(target ? target : "text", (frit_str){(const char *)bytes, count});
    if (finding) {
        (void)fprintf(stderr, "FINDING: %s\n", frit_status_message(finding));
        abort();
    }
    return 0;
}
