/* Reduces a tree of locations to one name and one place: that of the innermost frame which is the user's own. */
#include "import/translate/translator.h"

static bool is_string(const void *item, const void *key) {
    return frit_str_equal(*(const frit_str *)item, *(const frit_str *)key);
}

static frit_str keep_file_name(frit_translator *translator, frit_str name) {
    uint64_t hash = frit_hash_bytes(0, name.data, name.size);
    frit_str *kept = frit_table_find(&translator->file_names, hash, is_string, &name);
    if (!kept) {
        kept = FRIT_NEW(translator->scratch, frit_str);
        *kept = frit_str_copy(translator->arena, name);
        frit_table_add(translator->scratch, &translator->file_names, hash, kept);
    }
    return *kept;
}

/* A file of the user's own is best, and one of an installed library is better than none. */
static int merit(const frit_location *location) {
    if (!location || !location->file.size)
        return 0;
    return strstr(location->file.data, "/site-packages/") || strstr(location->file.data, "/dist-packages/") ? 1 : 2;
}

static const frit_location *resolve(frit_translator *translator, frit_mlir_location *location, int depth) {
    if (!location || depth > FRIT_MAX_NESTING)
        return NULL;
    if (location->visited)
        return location->resolved;
    location->visited = true;
    const frit_location *inner = resolve(translator, location->inner, depth + 1), *place = inner;
    /* JAX gives only names within a function that has many callers. A call's line then says more than the text's. */
    bool awaits_caller =
        inner && inner->name.size && !merit(inner) && location->outer && location->outer->own.file.size;
    if (location->outer && merit(inner) < 2 && !awaits_caller) {
        const frit_location *outer = resolve(translator, location->outer, depth + 1);
        place = merit(outer) > merit(inner) ? outer : inner;
    }
    frit_location own = location->own, merged = place ? *place : (frit_location){0};
    /* JAX wraps an op's name in that of its primitive, which ends with a colon. */
    bool is_named = own.name.size && own.name.data[own.name.size - 1] != ':';
    if (!is_named && !own.file.size && place == inner)
        return location->resolved = inner;
    if (own.file.size)
        merged = (frit_location){keep_file_name(translator, own.file), own.line, own.column, {0}};
    merged.name = is_named ? frit_str_copy(translator->arena, own.name) : inner ? inner->name : (frit_str){0};
    return location->resolved = FRIT_COPY(translator->arena, frit_location, &merged, 1);
}

const frit_location *frit_resolve_location(frit_translator *translator, frit_mlir_location *location) {
    return resolve(translator, location, 0);
}
