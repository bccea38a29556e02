#include "fuzz/targets.h"

#include "api/group.h"
#include "api/source.h"
#include "base/table.h"
#include "cli/npy.h"
#include "cli/zip.h"
#include "image/file.h"
#include "import/bytecode/bytecode.h"
#include "pjrt/compile_options.h"
#include "pjrt/saved.h"

/* A program is run too, if it is within these. Its loops are cancelled after one trip. */
enum { MOST_RUN_BYTES = 1 << 20, MOST_RUN_WORK = 1 << 22 };
enum { DEVICES = 8, SAVED_HEADER_BYTES = 40 };

typedef struct trial {
    frit_arena *arena;
    frit_str input;
} trial;

static const char small_program[] = "func.func @main(%x: tensor<9xf32>) -> tensor<9xf32> {"
                                    "  %y = stablehlo.negate %x : tensor<9xf32> return %y : tensor<9xf32> }";

static frit_options plain_options(void) {
    return (frit_options){.threads = 2, .isa = frit_best_isa(), .devices = DEVICES, .timeout = 1};
}

static bool mentions(frit_str bytes, const char *word) {
    return bytes.size && memmem(bytes.data, bytes.size, word, strlen(word));
}

static void *new_zeros(frit_arena *arena, frit_type type) {
    return memset(frit_arena_bytes(arena, (size_t)frit_type_bytes(type)), 0, (size_t)frit_type_bytes(type));
}

static void run_if_small(frit_arena *arena, const frit_executable *executable) {
    const frit_executable_info *info = frit_executable_describe(executable);
    if (info->peak_bytes > MOST_RUN_BYTES || info->flops + info->transcendentals + info->bytes_accessed > MOST_RUN_WORK)
        return;
    const frit_function *main = info->graph->module.main;
    void **parameters = FRIT_ARRAY(arena, void *, main->parameter_count);
    void **results = FRIT_ARRAY(arena, void *, main->result_count);
    for (int i = 0; i < main->parameter_count; i++)
        parameters[i] = new_zeros(arena, main->nodes[i]->type);
    for (int i = 0; i < main->result_count; i++) {
        int donor = info->signature.result_aliases[i];
        results[i] = donor < 0 ? new_zeros(arena, main->results[i]->type) : parameters[donor];
    }
    static const atomic_bool at_once = true;
    frit_run_request request = {parameters, results, frit_arena_bytes(arena, info->scratch_bytes), .cancel = &at_once};
    frit_require(frit_execute(executable, &request));
}

static void compile_for_one(frit_arena *arena, frit_compile_request request) {
    /* An input must not choose a file to write, a library to load or a card. */
    request.options.dump = request.options.profile = request.options.backend = NULL;
    request.options.gpus = (frit_gpu_choice){0};
    request.options.perf_map = false;
    request.options.log = FRIT_LOG_OFF;
    frit_executable *executable = frit_compile_in(arena, &request);
    run_if_small(arena, executable);
}

static void compile_for_several(frit_arena *arena, frit_compile_request request, frit_grid grid) {
    static const int64_t ids[DEVICES] = {0, 1, 2, 3, 4, 5, 6, 7};
    frit_cluster *cluster = frit_make_cluster(arena, &request.options, 0, 1);
    frit_compile_group(arena, cluster,
                       &(frit_group_request){request, grid, .device_ids = {ids, grid.replicas * grid.partitions}});
}

/* The settings follow from the program's length, which most mutations change. */
static void compile_program(frit_arena *arena, frit_str program) {
    uint64_t choice = frit_hash_word(0, program.size);
    frit_compile_request request = {
        .program = program, .options = plain_options(), .constants_are_data = choice & 1, .takes_least = true};
    request.options.strict = choice >> 1 & 1;
    request.options.guard = choice >> 2 & 1 ? FRIT_GUARD_END : FRIT_GUARD_START;
    request.options.memory_limit = (choice >> 3) % 8 == 0;
    frit_isa isa = (frit_isa)((choice >> 8) % FRIT_ISA_COUNT);
    request.options.isa = frit_isa_available(isa) ? isa : request.options.isa;
    if (mentions(program, "sdy") && (choice >> 16) % 4)
        compile_for_several(arena, request, (frit_grid){1, 4});
    else if (mentions(program, "replica"))
        compile_for_several(arena, request, (frit_grid){2, 1});
    else
        compile_for_one(arena, request);
}

static void try_text(void *context) {
    const trial *t = context;
    compile_program(t->arena, t->input);
}

static void try_bytecode(void *context) {
    const trial *t = context;
    if (frit_is_bytecode(t->input))
        compile_program(t->arena, t->input);
}

static void compile_with_message(frit_arena *arena, frit_str program, frit_str message) {
    frit_options defaults = plain_options();
    pjrt_compile_options wanted;
    frit_require(frit_pjrt_read_compile_options(message, &defaults, &wanted));
    frit_pjrt_assigned_devices(arena, &wanted);
    compile_for_one(arena, (frit_compile_request){.program = program, .options = wanted.options});
}

static void try_compile_options(void *context) {
    const trial *t = context;
    compile_with_message(t->arena, frit_str_of(small_program), t->input);
}

static void read_arrays(frit_arena *arena, frit_str bytes) {
    while (frit_is_npy(bytes)) {
        frit_npy array = frit_read_npy(arena, &bytes, "input");
        frit_npy_type_name(arena, &array);
        for (frit_dtype dtype = 0; dtype < FRIT_TOKEN; dtype++) {
            frit_type type = {dtype, array.shape};
            if (frit_npy_has_dtype(&array, dtype))
                frit_copy_npy(frit_arena_bytes(arena, (size_t)frit_type_bytes(type)), &array, type);
        }
    }
}

static void try_arrays(void *context) {
    const trial *t = context;
    read_arrays(t->arena, t->input);
    frit_zip_members members =
        frit_is_zip(t->input) ? frit_read_zip(t->arena, t->input, "input") : (frit_zip_members){0};
    for (int i = 0; i < members.count; i++)
        read_arrays(t->arena, members.at[i].body);
}

/* No mutation would pass the checksum, so that is put right. The header's words are as docs/cli.md gives them. */
static frit_str with_right_checksum(frit_arena *arena, frit_str input) {
    if (!frit_is_saved(input) || input.size < SAVED_HEADER_BYTES)
        return input;
    uint64_t *words = frit_arena_copy(arena, input.data, input.size);
    words[4] = frit_hash_bytes(words[1] + words[2], input.data + SAVED_HEADER_BYTES, input.size - SAVED_HEADER_BYTES);
    return (frit_str){(const char *)words, input.size};
}

static void try_saved(void *context) {
    const trial *t = context;
    frit_str input = with_right_checksum(t->arena, t->input);
    frit_saved saved = frit_source_of(input, "input");
    if (frit_is_saved(input))
        frit_require(frit_pjrt_read_saved(input, &saved));
    compile_with_message(t->arena, saved.program, saved.pjrt_options);
}

/* The library takes an op's types and attributes on trust, as it does the kernels' code. So those are only decoded. */
static frit_routine bind_without_library(void *unused, frit_loader *loader, int step, frit_step_budget budget) {
    (void)unused;
    const frit_image_step *record = &loader->image->steps.at[step];
    if (record->kind != FRIT_STEP_LIBRARY)
        return frit_bind_on_host(loader, step, budget);
    frit_decode_operation(&loader->decoder, record);
    return (frit_routine){0};
}

/* It is read, loaded and printed, and never run. */
static void try_image(void *context) {
    const trial *t = context;
    char *sealed = frit_arena_copy(t->arena, t->input.data, t->input.size);
    frit_seal_image(sealed, t->input.size);
    const frit_image *image = frit_read_image(t->arena, (frit_str){sealed, t->input.size});
    frit_image_decoder decoder = frit_begin_decoding(t->arena, image);
    frit_decode_signature(&decoder);
    frit_options options = plain_options();
    frit_load_request request = {&options, .scratch_limit = INT64_MAX / 2};
    const frit_loaded_image *loaded =
        frit_load_image_with(t->arena, image, &request, (frit_binder){bind_without_library, .context = NULL});
    frit_print_loaded_image(&(frit_text){.arena = t->arena}, loaded);
}

/* Each line is NAME=VALUE, with the name of an option or the key of one. */
static void try_options(void *context) {
    const trial *t = context;
    frit_options options = plain_options();
    for (frit_str rest = t->input; rest.size;) {
        const char *end = memchr(rest.data, '\n', rest.size);
        frit_str line = {rest.data, end ? (size_t)(end - rest.data) : rest.size};
        const char *equals = memchr(line.data, '=', line.size);
        frit_str name = {line.data, equals ? (size_t)(equals - line.data) : line.size};
        frit_str value = equals ? (frit_str){equals + 1, line.size - name.size - 1} : (frit_str){0};
        frit_require((mentions(name, "frit") ? frit_set_program_option : frit_set_option)(&options, name, value));
        rest = end ? (frit_str){end + 1, rest.size - line.size - 1} : (frit_str){0};
    }
    compile_for_one(t->arena, (frit_compile_request){.program = frit_str_of(small_program), .options = options});
}

frit_status try_fuzz_input(const char *target, frit_str input) {
    static const struct {
        const char *name;
        void (*body)(void *trial);
    } targets[] = {{"text", try_text},     {"bytecode", try_bytecode}, {"compile_options", try_compile_options},
                   {"arrays", try_arrays}, {"saved", try_saved},       {"options", try_options},
                   {"image", try_image}};
    for (size_t i = 0; i < FRIT_COUNT(targets); i++) {
        if (strcmp(targets[i].name, target) != 0)
            continue;
        frit_arena arena = frit_arena_begin(frit_system_allocator());
        frit_status status = frit_catch(targets[i].body, &(trial){&arena, input});
        frit_arena_end(&arena);
        if (frit_status_code(status) == FRIT_INTERNAL)
            return status;
        frit_status_free(status);
        return NULL;
    }
    return frit_errorf(FRIT_NOT_FOUND, "there is no fuzz target '%s'", target);
}
