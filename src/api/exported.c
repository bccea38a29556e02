#include "api/exported.h"

#define BYTECODE_MAGIC "ML\xEFR"

/* The numbers of the fields. JAX is moving from lists of types to lists of indices into one, so either may be absent.
 */
enum {
    IN_AVALS = 3,
    OUT_AVALS = 5,
    MLIR_MODULE_SERIALIZED = 13,
    MODULE_KEPT_VAR_IDX = 15,
    VJP = 17,
    UNIQUE_AVALS = 19,
    IN_AVALS_IDXS = 22,
    OUT_AVALS_IDXS = 23,
    SHAPE_OF_AVAL = 1,
};

typedef struct vector {
    int64_t start;
    int64_t count;
} vector;

/* 0 if it lies outside. */
static int64_t number_at(frit_str bytes, int64_t offset, size_t size) {
    uint32_t number = 0;
    if (offset >= 0 && (size_t)offset + size <= bytes.size)
        memcpy(&number, bytes.data + offset, size);
    return number;
}

/* Where a table's field points to, or 0 if it is absent. */
static int64_t follow(frit_str bytes, int64_t table, int field) {
    int64_t vtable = table - (int32_t)number_at(bytes, table, 4), slot = 4 + 2 * (int64_t)field;
    int64_t offset = slot < number_at(bytes, vtable, 2) ? number_at(bytes, vtable + slot, 2) : 0;
    return offset ? table + offset + number_at(bytes, table + offset, 4) : 0;
}

/* Empty if it is absent, or ends outside. */
static vector vector_at(frit_str bytes, int64_t table, int field, int64_t element_bytes) {
    int64_t at = follow(bytes, table, field), count = at ? number_at(bytes, at, 4) : 0;
    return (size_t)(at + 4 + count * element_bytes) <= bytes.size ? (vector){at + 4, count} : (vector){0, 0};
}

static int count_of(frit_str bytes, int64_t table, int field, int newer_field) {
    return (int)frit_max(vector_at(bytes, table, field, 4).count, vector_at(bytes, table, newer_field, 4).count);
}

static bool read_table(frit_str bytes, int64_t table, frit_exported *out) {
    vector module = vector_at(bytes, table, MLIR_MODULE_SERIALIZED, 1);
    vector kept = vector_at(bytes, table, MODULE_KEPT_VAR_IDX, 2);
    frit_exported found = {.module = {bytes.data + module.start, (size_t)module.count},
                           .argument_count = count_of(bytes, table, IN_AVALS, IN_AVALS_IDXS),
                           .result_count = count_of(bytes, table, OUT_AVALS, OUT_AVALS_IDXS),
                           .kept_count = (int)frit_min(kept.count, INT32_MAX),
                           .bytes = bytes,
                           .table = table,
                           .kept_at = kept.start};
    if (!frit_str_starts_with(found.module, BYTECODE_MAGIC))
        return false;
    *out = found;
    return true;
}

bool frit_read_exported(frit_str bytes, frit_exported *out) {
    return bytes.size && read_table(bytes, number_at(bytes, 0, 4), out);
}

bool frit_read_vjp(const frit_exported *function, frit_exported *out) {
    int64_t table = follow(function->bytes, function->table, VJP);
    return table && read_table(function->bytes, table, out);
}

int frit_kept_argument(const frit_exported *function, int parameter) {
    return (int)number_at(function->bytes, function->kept_at + 2 * (int64_t)parameter, 2);
}

/* Where an entry of a vector of tables or strings points to, or 0 if there is none. */
static int64_t entry_of(frit_str bytes, vector entries, int64_t index) {
    int64_t at = entries.start + 4 * index;
    return index >= 0 && index < entries.count ? at + number_at(bytes, at, 4) : 0;
}

frit_str frit_exported_size(const frit_exported *function, int argument, int dimension) {
    frit_str bytes = function->bytes;
    vector places = vector_at(bytes, function->table, IN_AVALS_IDXS, 4);
    int64_t aval = argument >= 0 && argument < places.count
                       ? entry_of(bytes, vector_at(bytes, function->table, UNIQUE_AVALS, 4),
                                  number_at(bytes, places.start + 4 * (int64_t)argument, 4))
                       : entry_of(bytes, vector_at(bytes, function->table, IN_AVALS, 4), argument);
    int64_t string = aval ? entry_of(bytes, vector_at(bytes, aval, SHAPE_OF_AVAL, 4), dimension) : 0;
    size_t size = (size_t)number_at(bytes, string, 4);
    return string && (size_t)string + 4 + size <= bytes.size ? (frit_str){bytes.data + string + 4, size}
                                                             : (frit_str){0};
}
