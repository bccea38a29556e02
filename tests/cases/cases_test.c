/* Each .mlir file here is a test of the passes and the planner. It is run on random inputs and compared with the
 * evaluator, and its comments say what the compiler must make of it:
 *
 *   // has: TEXT      the optimised program holds the text
 *   // once: TEXT     exactly once
 *   // lacks: TEXT    not at all
 *   // steps: ...     the plan's steps, with `*N` for a fusion of N stages and each block in parentheses */
#include "api/executable.h"
#include "base/files.h"
#include "import/import.h"
#include "ir/print.h"
#include "random/dice.h"
#include "random/program.h"
#include "support/test.h"

#include <glob.h>
#include <stdio.h>

enum { SEEDS = 3 };

static void list_steps(frit_text *text, frit_block block) {
    static const char *const names[] = {
        [FRIT_STEP_FUSION] = "fusion", [FRIT_STEP_COPY] = "copy", [FRIT_STEP_SMALL_LOOP] = "small-loop"};
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        frit_text_printf(text, "%s%s", i ? " " : "",
                         names[step->kind] ? names[step->kind] : strchr(frit_ops[step->node->op].name, '.') + 1);
        if (frit_nests_of(step).count > 1)
            frit_text_printf(text, "*%d", frit_nests_of(step).count);
        for (int b = 0; b < frit_count_blocks(step) && step->kind != FRIT_STEP_SMALL_LOOP; b++) {
            frit_text_printf(text, "(");
            list_steps(text, frit_block_of(step, b));
            frit_text_printf(text, ")");
        }
    }
}

static void check_expectations(frit_arena *arena, const char *source, const frit_module *module) {
    const frit_executable *executable =
        frit_compile_in(arena, &(frit_compile_request){.module = module,
                                                       .options = {.threads = 1, .machine = &frit_reference_machine}});
    const frit_module *optimised = &frit_executable_describe(executable)->graph->module;
    frit_text program_text = {.arena = arena}, steps = {.arena = arena};
    frit_print_module(&program_text, optimised, false);
    list_steps(&steps, frit_executable_describe(executable)->graph->plan.main);

    for (const char *line = source; strncmp(line, "//", 2) == 0; line = strchr(line, '\n') + 1) {
        char key[8], wanted[256];
        if (sscanf(line, "// %7[a-z]: %255[^\n]", key, wanted) != 2)
            continue;
        const char *found = strstr(program_text.data, wanted);
        if (strcmp(key, "steps") == 0) {
            if (!frit_str_is(frit_text_str(&steps), wanted))
                FAIL("the steps are \"%s\"", frit_text_str(&steps).data);
        } else if (strcmp(key, "lacks") == 0 ? found != NULL
                                             : !found || (strcmp(key, "once") == 0 && strstr(found + 1, wanted))) {
            FAIL("\"%s: %s\" does not hold for\n%s", key, wanted, program_text.data);
        }
    }
}

static void check_results(frit_arena *arena, const frit_module *module) {
    for (uint64_t seed = 1; seed <= (uint64_t)test_samples(SEEDS); seed++) {
        dice d = {seed};
        const void **inputs = FRIT_ARRAY(arena, const void *, module->main->parameter_count);
        for (int i = 0; i < module->main->parameter_count; i++)
            inputs[i] = roll_elements(&d, arena, module->main->nodes[i]->type);
        outcome o = check_program(&(program){seed, *module, inputs, .strict = seed == 2}, false);
        if (o.verdict != VERDICT_PASSED)
            FAIL("it fails while %s", o.message);
    }
}

typedef struct file_case {
    frit_arena *arena;
    const char *path;
} file_case;

static void check_file(void *context) {
    const file_case *c = context;
    frit_str source = frit_read_path(c->arena, c->path);
    frit_module module = frit_import(c->arena, source, frit_str_of(c->path));
    check_expectations(c->arena, source.data, &module);
    check_results(c->arena, &module);
}

TEST(every_case_holds) {
    glob_t files;
    CHECK(glob(TESTS_FOLDER "/cases/*.mlir", 0, NULL, &files) == 0);
    int failures = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        file_case c = {frit_arena_child(arena), files.gl_pathv[i]};
        frit_status status = frit_catch(check_file, &c);
        if (status)
            printf("%s: %s\n", c.path, frit_status_message(status));
        failures += status != NULL;
        frit_status_free(status);
        frit_arena_end(c.arena);
    }
    globfree(&files);
    CHECK_EQ(failures, 0);
}
