#include "ir/one_op.h"

#include "import/import.h"

/* Lists of values as the parts of a function's text need them, each entry after a comma. */
typedef struct values {
    frit_text names, types, parameters;
    int count;
} values;

static const char *joined(const frit_text *list) {
    return list->size ? list->data + 1 : "";
}

static values read_values(frit_text *body, const char *prefix, const char *rest) {
    frit_arena *arena = body->arena;
    values list = {{.arena = arena}, {.arena = arena}, {.arena = arena}, 0};
    for (; *rest; list.count++) {
        int length = (int)strcspn(rest, ";"), elements = (int)strcspn(rest, ":;");
        int skipped = elements < length ? elements + 1 : 0;
        skipped += (int)strspn(rest + skipped, " ");
        const char *type = frit_format(arena, "tensor<%.*s>", length - skipped, rest + skipped);
        const char *name = frit_format(arena, "%%%s%d", prefix, list.count);
        if (elements < length)
            frit_text_printf(body, "%s = stablehlo.constant dense<%.*s> : %s\n", name, elements, rest, type);
        else
            frit_text_printf(&list.parameters, ",%s: %s", name, type);
        frit_text_printf(&list.names, ",%s", name);
        frit_text_printf(&list.types, ",%s", type);
        rest += length + (rest[length] == ';');
    }
    return list;
}

const frit_function *import_one_op(frit_arena *arena, one_op op) {
    frit_text body = {.arena = arena}, names = {.arena = arena};
    values operands = read_values(&body, "x", op.operands), results = read_values(&body, "y", op.results);
    for (int i = 0; i < results.count; i++)
        frit_text_printf(&names, ",%%r#%d", i);
    frit_text_printf(&body, "%%r:%d = \"%s%s\"(%s) %s : (%s) -> (%s)\n", results.count,
                     strchr(op.name, '.') ? "" : "stablehlo.", op.name, joined(&operands.names), op.suffix,
                     joined(&operands.types), joined(&results.types));
    const char *types = joined(&results.types);
    if (!results.parameters.size) {
        frit_text_append(&names, frit_text_str(&results.names));
        types = frit_format(arena, "%s,%s", types, types);
    }
    const char *text = frit_format(arena, "func.func @main(%s) -> (%s) {\n%sreturn %s : %s\n}",
                                   joined(&operands.parameters), types, body.data, joined(&names), types);
    return frit_import(arena, frit_str_of(text), frit_str_of("one_op.mlir")).main;
}
