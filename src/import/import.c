#include "import/import.h"

#include "import/bytecode/bytecode.h"
#include "import/translate/translate.h"

frit_module frit_import(frit_arena *arena, frit_str program, frit_str source_name) {
    if (!frit_is_bytecode(program))
        frit_fail(FRIT_INVALID_ARGUMENT, "%.*s is not a StableHLO portable artifact", FRIT_STR_ARG(source_name));
    frit_arena *scratch = frit_arena_child(arena);
    const frit_mlir_op *current = NULL;
    frit_module module = frit_translate(arena, scratch, frit_read_bytecode(scratch, program), &current);
    frit_arena_end(scratch);
    return module;
}
