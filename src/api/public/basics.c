/* The version, types, options, and structs that carry their size. */
#include "api/public/handles.h"

#include <stdlib.h>

enum { LARGEST_STRUCT = 4096 };

const char *frit_version(void) {
    return FRIT_VERSION;
}

const char *frit_dtype_name(frit_dtype dtype) {
    return (unsigned)dtype < FRIT_DTYPE_COUNT ? frit_dtypes[dtype].name : NULL;
}

const char *frit_given_type_fault(frit_type type) {
    if (!frit_dtype_name(type.dtype))
        return "has an element type that is no frit_dtype";
    if (type.shape.count < 0 || (type.shape.count && !type.shape.at))
        return "has a shape that is no list";
    return type.dtype == FRIT_TOKEN && type.shape.count ? "is a token, and so can have no shape"
                                                        : frit_type_fault(type);
}

int64_t frit_size_of(frit_type type) {
    return frit_given_type_fault(type) ? -1 : frit_type_bytes(type);
}

/* A field of a later version is refused only if it is set. */
frit_status frit_read_sized(const void *given, void *ours, size_t size, const char *type_name) {
    memset(ours, 0, size);
    if (!given)
        return NULL;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > LARGEST_STRUCT)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the size of a %s is %zu; set it to sizeof(%s)", type_name,
                           given_size, type_name);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return frit_errorf(FRIT_UNIMPLEMENTED, "a %s sets a field that Frit " FRIT_VERSION " does not have",
                               type_name);
    memcpy(ours, given, given_size < size ? given_size : size);
    return NULL;
}

void frit_write_sized(void *theirs, const void *ours, size_t size) {
    size_t room = *(const size_t *)theirs;
    if (room > sizeof room)
        memcpy((char *)theirs + sizeof room, (const char *)ours + sizeof room,
               (room < size ? room : size) - sizeof room);
}

frit_status frit_options_create(const frit_options *base, frit_options **out) {
    FRIT_DEMAND_OUT(out);
    frit_options options;
    if (!base)
        FRIT_TRY(frit_options_from_environment(&options));
    *out = malloc(sizeof **out);
    if (!*out)
        return frit_out_of_memory();
    **out = base ? *base : options;
    return NULL;
}

frit_status frit_options_set(frit_options *options, const char *name, const char *value) {
    FRIT_DEMAND(options && name && value, "no argument may be NULL");
    return frit_set_option(options, frit_str_of(name), frit_str_of(value));
}

void frit_options_destroy(frit_options *options) {
    free(options);
}
