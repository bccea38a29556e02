#include "base/sizes.h"

#include "base/text.h"

const char *frit_size_name(frit_arena *arena, int64_t bytes) {
    if (bytes < 1 << 10)
        return frit_format(arena, "%lld bytes", (long long)bytes);
    /* Limits of some gibibytes are still set in mebibytes. */
    int power = bytes < 1 << 20 ? 1 : bytes < INT64_C(1) << 36 ? 2 : 3;
    return frit_format(arena, "%.1f %ciB", (double)bytes / (double)(INT64_C(1) << 10 * power), " KMG"[power]);
}
