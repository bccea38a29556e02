#include "reliability/errand.h"

#include "base/table.h"
#include "ops/scalar.h"
#include "support/test.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_ARRAYS = 32, OPEN_FOLDERS = 8 };

path_list sample_programs(frit_arena *arena) {
    path_list paths = {0};
    glob_t found;
    CHECK(glob(TESTS_FOLDER "/cases/*.mlir", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        FRIT_PUSH(arena, paths, frit_format(arena, "%s", found.gl_pathv[i]));
    globfree(&found);
    FRIT_PUSH(arena, paths, TESTS_FOLDER "/import/portable.mlir.bc");
    return paths;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void *path) {
    (void)nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *temporary_folder(frit_arena *arena) {
    const char *root = getenv("TMPDIR");
    char *path = (char *)frit_format(arena, "%s/frit-test-XXXXXX", root ? root : "/tmp");
    CHECK(mkdtemp(path));
    frit_arena_defer(arena, remove_folder, path);
    return path;
}

frit_status open_context(const char *const *settings, frit_context **out) {
    frit_options *options;
    *out = NULL;
    frit_status status = frit_options_create(NULL, &options);
    for (; !status && *settings; settings += 2)
        status = frit_options_set(options, settings[0], settings[1]);
    status = status ? status : frit_context_create(options, out);
    frit_options_destroy(options);
    return status;
}

static frit_status make_argument(frit_device *device, frit_type type, frit_buffer **out) {
    char *elements = malloc((size_t)frit_size_of(type) + 1);
    if (!elements)
        return frit_out_of_memory();
    for (int64_t i = 0, count = frit_type_elements(type); i < count && i < 7; i++)
        frit_store_number(type.dtype, elements + i * frit_dtypes[type.dtype].bytes, (double)(i % 4));
    for (int64_t done = 7 * frit_dtypes[type.dtype].bytes, bytes = frit_size_of(type); done < bytes; done *= 2)
        memcpy(elements + done, elements, (size_t)frit_min(done, bytes - done));
    frit_status status = frit_buffer_from_host(device, type, elements, out);
    free(elements);
    return status;
}

frit_status run_program(frit_context *context, const frit_program *program, uint64_t *digest) {
    frit_program_facts facts = {.size = sizeof facts};
    frit_program_describe(program, &facts);
    assert(facts.parameter_count <= MAX_ARRAYS && facts.result_count <= MAX_ARRAYS);
    frit_buffer *arguments[MAX_ARRAYS] = {0}, *results[MAX_ARRAYS] = {0};
    frit_status status = NULL;
    for (int i = 0; !status && i < facts.parameter_count; i++)
        status = make_argument(frit_context_device(context, 0), facts.parameters[i], &arguments[i]);
    if (!status)
        status = frit_program_run(program, arguments, facts.parameter_count, results, facts.result_count, NULL);
    *digest = 0;
    for (int i = 0; !status && i < facts.result_count; i++)
        *digest = frit_hash_bytes(*digest, frit_buffer_data(results[i]), (size_t)frit_size_of(facts.results[i]));
    for (int i = 0; i < MAX_ARRAYS; i++) {
        frit_buffer_destroy(arguments[i]);
        frit_buffer_destroy(results[i]);
    }
    return status;
}

frit_status load_and_run(frit_context *context, const char *path, uint64_t *digest) {
    frit_program *program;
    FRIT_TRY(frit_program_load(context, path, NULL, &program));
    frit_status status = run_program(context, program, digest);
    frit_program_destroy(program);
    return status;
}
