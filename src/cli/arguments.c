/* A program's arguments, from files of arrays. Nothing is converted: a file of another type is a mistake to report. */
#include "api/timing.h"
#include "cli/session.h"
#include "cli/zip.h"
#include "report/words.h"

/* One that is no token. */
typedef struct parameter {
    int index;
    frit_str name;
    frit_type type;
} parameter;

typedef FRIT_VECTOR(parameter) parameter_list;
typedef __typeof__((frit_inputs){0}.arrays) array_list;

/* One file may hold several in turn, as `cat` or repeated calls of numpy.save leave them. */
static void add_arrays(frit_arena *arena, array_list *arrays, frit_str bytes, const char *origin, const char *key) {
    if (!frit_is_npy(bytes))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is %s; save arrays with numpy.save or numpy.savez", origin,
                  !bytes.size                               ? "empty"
                  : frit_str_starts_with(bytes, "\x1F\x8B") ? "compressed with gzip"
                                                            : "not in the .npy or .npz format");
    while (bytes.size) {
        if (!frit_is_npy(bytes))
            frit_fail(FRIT_DATA_LOSS, "%s has %s more than its header says; save or copy it again", origin,
                      frit_say_many(arena, (int64_t)bytes.size, "byte"));
        frit_npy array = frit_read_npy(arena, &bytes, origin);
        array.key = key;
        FRIT_PUSH(arena, *arrays, array);
    }
}

/* Puts the arrays in the order of the names, if they have just those. */
static bool order_by_names(frit_arena *arena, frit_npy *arrays, int count, const char *const *names) {
    frit_npy *ordered = FRIT_ARRAY(arena, frit_npy, count);
    bool *is_taken = FRIT_ARRAY(arena, bool, count);
    for (int i = 0; i < count; i++) {
        int found = -1;
        for (int k = 0; found < 0 && k < count; k++)
            if (!is_taken[(i + k) % count] && strcmp(arrays[(i + k) % count].key, names[i]) == 0)
                found = (i + k) % count;
        if (found < 0)
            return false;
        is_taken[found] = true;
        ordered[i] = arrays[found];
    }
    memcpy(arrays, ordered, sizeof *arrays * (size_t)count);
    return true;
}

/* An archive's order is that of saving, unless its names say better: as the parameters' own do, or arr_0, arr_1 and so
 * on, which a zip program puts in the alphabet's order. */
static void order_archive(frit_arena *arena, frit_npy *arrays, int count, const parameter *parameters, int left) {
    const char **own = FRIT_ARRAY(arena, const char *, count), **numbered = FRIT_ARRAY(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        own[i] = frit_str_copy(arena, i < left ? parameters[i].name : (frit_str){0}).data;
        numbered[i] = frit_format(arena, "arr_%d", i);
    }
    if (count && !order_by_names(arena, arrays, count, own))
        order_by_names(arena, arrays, count, numbered);
}

static void read_arrays(frit_arena *arena, array_list *arrays, const char *path, const parameter *parameters,
                        int parameter_count) {
    frit_str bytes = frit_read_file(arena, path);
    const char *name = frit_name_of_path(path);
    if (!frit_is_zip(bytes)) {
        add_arrays(arena, arrays, bytes, name, NULL);
        return;
    }
    int first = arrays->count;
    frit_zip_members members = frit_read_zip(arena, bytes, name);
    for (int i = 0; i < members.count; i++) {
        const char *slash = strrchr(members.at[i].name, '/'), *base = slash ? slash + 1 : members.at[i].name;
        const char *suffix = strrchr(base, '.');
        int size = suffix && strcmp(suffix, ".npy") == 0 ? (int)(suffix - base) : (int)strlen(base);
        const char *key = frit_format(arena, "%.*s", size, base);
        add_arrays(arena, arrays, members.at[i].body, frit_format(arena, "'%s' in %s", key, name), key);
    }
    if (arrays->count > first)
        order_archive(arena, arrays->at + first, arrays->count - first, parameters + frit_min(first, parameter_count),
                      parameter_count - first);
}

static const char *describe_parameter(frit_arena *arena, const parameter *wanted) {
    return frit_format(arena, "%s should be %s", frit_argument_name(arena, wanted->name, wanted->index),
                       frit_say_declared(arena, wanted->type));
}

static void check_array(frit_arena *arena, const parameter *wanted, const frit_npy *array) {
    bool has_shape = frit_ints_equal(array->shape, wanted->type.shape);
    if (has_shape && frit_npy_has_dtype(array, wanted->type.dtype))
        return;
    frit_fail(FRIT_INVALID_ARGUMENT, "%s, but %s is %s%s", describe_parameter(arena, wanted), array->origin,
              frit_npy_type_name(arena, array), has_shape ? "; convert it with astype before saving it" : "");
}

static parameter_list list_parameters(frit_arena *arena, int count, const frit_str *names, const frit_type *types) {
    parameter_list wanted = {FRIT_ARRAY(arena, parameter, count), 0, count};
    for (int i = 0; i < count; i++)
        if (types[i].dtype != FRIT_TOKEN)
            wanted.at[wanted.count++] = (parameter){i, names[i], types[i]};
    return wanted;
}

static void read_inputs(frit_session *session, parameter_list wanted, char *const *paths, int path_count) {
    if (session->inputs.arena)
        return;
    session->inputs.arena = frit_arena_child(session->arena);
    for (int i = 0; i < path_count; i++)
        read_arrays(session->inputs.arena, &session->inputs.arrays, paths[i], wanted.at, wanted.count);
}

const frit_type *frit_read_shapes(frit_session *session, char *const *paths, int path_count) {
    frit_arena *arena = session->arena;
    const frit_declared_signature *declared = session->symbolic;
    frit_type *types = FRIT_COPY(arena, frit_type, declared->parameters, declared->parameter_count);
    parameter_list wanted = list_parameters(arena, declared->parameter_count, declared->parameter_names, types);
    read_inputs(session, wanted, paths, path_count);
    for (int i = 0; i < wanted.count; i++) {
        if (!frit_is_symbolic(wanted.at[i].type))
            continue;
        if (i >= session->inputs.arrays.count)
            frit_fail(FRIT_INVALID_ARGUMENT, "%s; its size is symbolic, so give it in a .npy or .npz file",
                      describe_parameter(arena, &wanted.at[i]));
        types[wanted.at[i].index].shape = frit_ints_copy(arena, session->inputs.arrays.at[i].shape);
    }
    return types;
}

void frit_load_arguments(frit_session *session, char *const *paths, int path_count, bool allows_random) {
    const frit_program_signature *signature = session->signature;
    parameter_list list =
        list_parameters(session->arena, signature->parameter_count, signature->parameter_names, signature->parameters);
    read_inputs(session, list, paths, path_count);
    frit_arena *arena = session->inputs.arena;
    array_list arrays = session->inputs.arrays;
    const parameter *wanted = list.at;
    int count = list.count;

    const char *counts =
        frit_format(arena, "the program takes %s, but got %d", frit_say_many(arena, count, "argument"), arrays.count);
    if (arrays.count > count)
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "%s, and %s is the first too many; JAX drops unused arguments, unless jax.jit has "
                  "keep_unused=True",
                  counts, arrays.at[count].origin);
    if (arrays.count < count && !allows_random)
        frit_fail(FRIT_INVALID_ARGUMENT, "%s: %s; give more .npy or .npz files, or --random", counts,
                  describe_parameter(arena, &wanted[arrays.count]));
    for (int i = 0; i < arrays.count; i++)
        check_array(arena, &wanted[i], &arrays.at[i]);

    for (int i = 0; i < signature->parameter_count; i++)
        frit_require(frit_buffer_create(session->devices->at, signature->parameters[i], &session->arguments[i]));
    for (int i = 0; i < count; i++) {
        frit_buffer *argument = session->arguments[wanted[i].index];
        void *elements = frit_is_addressable(argument->device)
                             ? argument->data
                             : frit_arena_bytes(arena, (size_t)frit_type_bytes(argument->type));
        if (i < arrays.count)
            frit_copy_npy(elements, &arrays.at[i], wanted[i].type);
        else
            frit_fill_randomly(wanted[i].type, elements, (uint64_t)wanted[i].index);
        if (!frit_is_addressable(argument->device))
            frit_require(frit_buffer_fill(argument, elements));
    }
    frit_arena_end(arena);
    session->inputs = (frit_inputs){0};
}
