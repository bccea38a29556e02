#include "api/symbolic.h"

#include "report/report.h"
#include "report/words.h"

#include <inttypes.h>

typedef struct reading {
    frit_arena *arena;
    const frit_saved *source;
    frit_declared_signature declared;
} reading;

static void read_signature(void *context) {
    reading *r = context;
    r->declared = frit_import_signature(r->arena, r->source->program, r->source->source_name);
}

bool frit_is_symbolic(frit_type type) {
    return frit_ints_find(type.shape, FRIT_ANY_SIZE) >= 0;
}

const frit_declared_signature *frit_symbolic_signature(frit_arena *arena, const frit_saved *source) {
    reading r = {frit_arena_child(arena), .source = source};
    frit_status error = frit_catch(read_signature, &r);
    if (frit_status_code(error) == FRIT_RESOURCE_EXHAUSTED)
        frit_raise(error);
    frit_status_free(error);
    for (int i = 0; i < r.declared.parameter_count; i++)
        if (frit_is_symbolic(r.declared.parameters[i]))
            return FRIT_COPY(arena, frit_declared_signature, &r.declared, 1);
    frit_arena_end(r.arena);
    return NULL;
}

static void free_status(void *status) {
    frit_status_free(status);
}

/* Nearly all programs are static, and are read only once. A symbolic one is refused at its first parameter. */
frit_executable *frit_compile_unless_symbolic(frit_arena *arena, const frit_saved *source,
                                              const frit_compile_request *request,
                                              const frit_declared_signature **symbolic) {
    frit_executable *executable;
    frit_status error = frit_compile(arena->heap, request, &executable);
    if (!error)
        return frit_adopt_executable(arena, executable);
    if (frit_status_code(error) != FRIT_UNIMPLEMENTED)
        frit_raise(error);
    frit_arena_defer(arena, free_status, error);
    if (!(*symbolic = frit_symbolic_signature(arena, source)))
        frit_raise(frit_status_copy(error));
    return NULL;
}

const char *frit_say_declared(frit_arena *arena, frit_type type) {
    frit_text text = {.arena = arena};
    frit_text_printf(&text, "%s[", frit_dtypes[type.dtype].name);
    for (int d = 0; d < type.shape.count; d++)
        frit_text_printf(&text, "%s%s", d ? "," : "",
                         type.shape.at[d] == FRIT_ANY_SIZE ? "?" : frit_format(arena, "%" PRId64, type.shape.at[d]));
    frit_print(&text, "]");
    return frit_text_str(&text).data;
}

static bool admits(frit_type declared, frit_type given) {
    bool suits = declared.dtype == given.dtype && declared.shape.count == given.shape.count;
    for (int d = 0; suits && d < given.shape.count; d++)
        suits = declared.shape.at[d] == FRIT_ANY_SIZE || declared.shape.at[d] == given.shape.at[d];
    return suits;
}

const frit_module *frit_specialize(frit_arena *arena, const frit_saved *source, const frit_declared_signature *declared,
                                   const frit_type *parameters) {
    for (int i = 0; i < declared->parameter_count; i++) {
        const char *name = frit_argument_name(arena, declared->parameter_names[i], i);
        const char *fault = frit_type_fault(parameters[i]);
        if (!admits(declared->parameters[i], parameters[i]))
            frit_fail(FRIT_INVALID_ARGUMENT, "%s should be %s, but is %s", name,
                      frit_say_declared(arena, declared->parameters[i]), frit_say_type(arena, parameters[i]));
        if (fault)
            frit_fail(FRIT_INVALID_ARGUMENT, "%s %s", name, fault);
    }
    frit_module module = frit_import_specialized(arena, source->program, source->source_name, parameters);
    return FRIT_COPY(arena, frit_module, &module, 1);
}
