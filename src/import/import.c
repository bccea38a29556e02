#include "import/import.h"

#include "import/bytecode/bytecode.h"
#include "import/text/text.h"
#include "import/translate/translate.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct import {
    frit_arena *arena, *scratch;
    frit_grid grid;
    frit_sharded_module *sharded;
    frit_str program;
    frit_import_source source;
    const frit_mlir_block *top;
    const frit_mlir_op *current;
    frit_module module;
} import;

static void read_bytecode(void *context) {
    import *job = context;
    job->top = frit_read_bytecode(job->scratch, job->program);
}

static void translate(void *context) {
    import *job = context;
    job->module =
        frit_translate(job->arena, job->scratch, job->top, job->grid, job->sharded, job->source, &job->current);
}

static frit_status name_source(frit_status error, frit_str source_name) {
    return source_name.size ? frit_status_wrap(error, "%.*s", FRIT_STR_ARG(source_name)) : error;
}

static frit_module import_source(frit_arena *arena, frit_import_source source, frit_str source_name, frit_grid grid,
                                 frit_sharded_module *sharded) {
    frit_str program = source.program;
    size_t skipped = frit_str_starts_with(program, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    if (program.size == skipped)
        frit_raise(name_source(frit_errorf(FRIT_INVALID_ARGUMENT, "the program is empty"), source_name));
    program = (frit_str){program.data + skipped, program.size - skipped};
    struct import job = {arena, frit_arena_child(arena), grid, sharded, .program = program, .source = source};
    bool is_bytecode = frit_is_bytecode(job.program);
    if (is_bytecode)
        frit_require(name_source(frit_catch(read_bytecode, &job), source_name));
    else
        job.top = frit_read_text(arena, job.scratch, job.program, source_name);
    frit_status error = frit_catch(translate, &job);
    if (error && job.current && job.current->source)
        error = frit_blame_text(error, job.program, source_name, job.current->source);
    else if (!job.current)
        error = name_source(error, source_name);
    frit_arena_end(job.scratch);
    frit_require(error);
    if (sharded)
        sharded->module = job.module;
    return job.module;
}

frit_module frit_import_noting(frit_arena *arena, frit_str program, frit_str source_name, frit_grid grid,
                               frit_sharded_module *sharded, frit_excerpts *excerpts) {
    return import_source(arena, (frit_import_source){program, .excerpts = excerpts}, source_name, grid, sharded);
}

frit_declared_signature frit_import_signature(frit_arena *arena, frit_str program, frit_str source_name) {
    frit_declared_signature declared = {0};
    import_source(arena, (frit_import_source){program, .declared = &declared}, source_name, (frit_grid){1, 1}, NULL);
    return declared;
}

frit_module frit_import_specialized(frit_arena *arena, frit_str program, frit_str source_name,
                                    const frit_type *parameters) {
    return import_source(arena, (frit_import_source){program, .parameters = parameters}, source_name, (frit_grid){1, 1},
                         NULL);
}

frit_module frit_import(frit_arena *arena, frit_str program, frit_str source_name) {
    return frit_import_noting(arena, program, source_name, (frit_grid){1, 1}, NULL, NULL);
}

frit_sharded_module frit_import_sharded(frit_arena *arena, frit_str program, frit_str source_name, frit_grid grid) {
    frit_sharded_module sharded;
    frit_import_noting(arena, program, source_name, grid, &sharded, NULL);
    return sharded;
}

frit_module frit_import_manual(frit_arena *arena, frit_str program, frit_str source_name, frit_grid grid) {
    return frit_import_noting(arena, program, source_name, grid, NULL, NULL);
}
