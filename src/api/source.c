#include "api/source.h"

#define BYTECODE_MAGIC "ML\xEFR"

/* In the flatbuffer of a jax.export.Exported, the place in the root's table of fields that leads to the module. */
enum { EXPORTED_MODULE_FIELD = 30 };

/* 0 if it lies outside. */
static int64_t number_at(frit_str bytes, int64_t offset, size_t size) {
    uint32_t number = 0;
    if (offset >= 0 && (size_t)offset + size <= bytes.size)
        memcpy(&number, bytes.data + offset, size);
    return number;
}

/* The module within a serialized jax.export.Exported; or, if the bytes are not one, themselves. */
static frit_str exported_module(frit_str bytes) {
    int64_t root = number_at(bytes, 0, 4), fields = root - (int32_t)number_at(bytes, root, 4);
    int64_t field = root + number_at(bytes, fields + EXPORTED_MODULE_FIELD, 2);
    int64_t start = field + number_at(bytes, field, 4) + 4, size = number_at(bytes, start - 4, 4);
    if (number_at(bytes, fields, 2) <= EXPORTED_MODULE_FIELD || (size_t)(start + size) > bytes.size)
        return bytes;
    frit_str module = {bytes.data + start, (size_t)size};
    return frit_str_starts_with(module, BYTECODE_MAGIC) ? module : bytes;
}

static void refuse_other_files(frit_str bytes, const char *name) {
    if (frit_str_starts_with(bytes, "\x1F\x8B"))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is compressed with gzip; unpack it first, as with zcat", name);
    if (frit_str_starts_with(bytes, "\xFF\xFE") || frit_str_starts_with(bytes, "\xFE\xFF"))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is in UTF-16, as PowerShell's `>` writes it; save it as UTF-8", name);
    if (frit_str_starts_with(bytes, "HloModule"))
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "%s is XLA's HLO, and Frit reads StableHLO, as jax.jit(f).lower(...).as_text() gives it", name);
}

frit_saved frit_source_of(frit_str bytes, const char *name) {
    refuse_other_files(bytes, name);
    frit_saved source = {.program = exported_module(bytes)};
    if (frit_is_saved(bytes))
        frit_require(frit_status_wrap(frit_read_saved(bytes, &source), "%s", name));
    if (!source.source_name.size)
        source.source_name = frit_str_of(name);
    return source;
}
