/* `frit compile`: saves a program as an executable, or as a library that runs without Frit. */
#include "api/aot/library.h"
#include "api/source.h"
#include "cli/session.h"
#include "report/json.h"
#include "report/words.h"

enum { LONGEST_PATH = 4096 };

static frit_status choose_isa(const frit_invocation *invocation, frit_options *options) {
    const char *isa = invocation->flags[FRIT_FLAG_ISA];
    return isa ? frit_set_option(options, frit_str_of("isa"), frit_str_of(isa)) : NULL;
}

static frit_status check_usage(const frit_invocation *invocation) {
    const char *const *flags = invocation->flags;
    if (!flags[FRIT_FLAG_OUTPUT])
        return frit_errorf(FRIT_INVALID_ARGUMENT, "compile needs -o FILE");
    if (frit_is_library_path(flags[FRIT_FLAG_OUTPUT]))
        return NULL;
    if (flags[FRIT_FLAG_NAME] || flags[FRIT_FLAG_SHAPE] || flags[FRIT_FLAG_RUNTIME])
        return frit_errorf(FRIT_INVALID_ARGUMENT,
                           "--name, --shape and --runtime are for a library; give -o a .so, .dylib or .a file");
    return choose_isa(invocation, (frit_options[]){invocation->options});
}

static const char *printable(frit_arena *arena, const char *path) {
    return frit_printable(arena, frit_str_of(path), LONGEST_PATH);
}

/* A symbolic program has no figures until it has shapes. */
static void print_json(frit_text *text, const frit_executable_info *info, size_t file_bytes) {
    frit_json_open(text, NULL, '{');
    if (info) {
        frit_json_str(text, "name", frit_program_name(info));
        frit_json_int(text, "ops", info->ops);
        frit_json_int(text, "kernels", info->kernels);
        frit_json_int(text, "peak_bytes", info->peak_bytes);
        frit_json_number(text, "compile_seconds", info->compile_seconds);
    }
    frit_json_int(text, "file_bytes", (int64_t)file_bytes);
    frit_text_printf(text, "}\n");
}

static void print_summary(frit_text *text, const char *path, const frit_executable_info *info) {
    frit_arena *arena = text->arena;
    if (info)
        frit_text_printf(text, "%s: %s in %s, %s at the peak, compiled in %s\n", printable(arena, path),
                         frit_say_many(arena, info->ops, "op"), frit_say_many(arena, info->kernels, "kernel"),
                         frit_say_bytes(arena, (double)info->peak_bytes),
                         frit_say_seconds(arena, info->compile_seconds));
    else
        frit_text_printf(text, "%s: it has symbolic sizes, and so is compiled when it runs\n", printable(arena, path));
}

static void save_executable(const frit_invocation *invocation, frit_text *text) {
    frit_arena *arena = invocation->arena;
    frit_options options = invocation->options;
    frit_require(choose_isa(invocation, &options));
    frit_saved source = frit_source_of(frit_read_program(invocation), frit_name_of_path(invocation->operands[0]));
    const frit_session *session = frit_open_source(arena, source, options, true);
    frit_str saved = frit_save(arena, &session->source, session->executable);
    frit_catch_interrupts();
    frit_new_file *file = frit_begin_output(invocation, false);
    frit_write(file, saved);
    frit_finish_file(file, true);
    if (invocation->flags[FRIT_FLAG_JSON])
        print_json(text, session->info, saved.size);
    else if (!frit_outputs_to_stdout(invocation))
        print_summary(text, invocation->flags[FRIT_FLAG_OUTPUT], session->info);
}

static void save_library(const frit_invocation *invocation, frit_text *text) {
    frit_arena *arena = invocation->arena;
    const char *const *flags = invocation->flags;
    frit_library_request request = {.program = frit_read_program(invocation),
                                    .own_runtime = frit_own_runtime(),
                                    .arm_runtime = frit_arm_runtime(),
                                    .source_name = frit_name_of_path(invocation->operands[0]),
                                    .path = flags[FRIT_FLAG_OUTPUT],
                                    .name = flags[FRIT_FLAG_NAME],
                                    .isas = flags[FRIT_FLAG_ISA],
                                    .shapes = flags[FRIT_FLAG_SHAPE],
                                    .runtime = flags[FRIT_FLAG_RUNTIME]};
    frit_spare_inputs(invocation, request.path, "-o");
    frit_catch_interrupts();
    frit_written_library written = frit_write_library(arena, &request, invocation->options);
    if (flags[FRIT_FLAG_JSON]) {
        frit_json_open(text, NULL, '{');
        frit_json_string(text, "header", written.header_path);
        frit_json_int(text, "entry_points", written.entry_count);
        frit_json_int(text, "file_bytes", written.file_bytes);
        frit_json_int(text, "constant_bytes", written.constant_bytes);
        frit_json_int(text, "scratch_bytes", written.scratch_bytes);
        frit_text_printf(text, "}\n");
        return;
    }
    frit_text_printf(
        text, "%s and %s: %s in %s, of which %s are constants; a run needs %s of scratch\n",
        printable(arena, request.path), printable(arena, written.header_path),
        frit_say_many(arena, written.entry_count, "entry point"), frit_say_bytes(arena, (double)written.file_bytes),
        frit_say_bytes(arena, (double)written.constant_bytes), frit_say_bytes(arena, (double)written.scratch_bytes));
}

static int compile_program(const frit_invocation *invocation) {
    frit_text text = {.arena = invocation->arena};
    (frit_is_library_path(invocation->flags[FRIT_FLAG_OUTPUT]) ? save_library : save_executable)(invocation, &text);
    frit_print_text(&text);
    return FRIT_EXIT_SUCCESS;
}

const frit_command frit_compile_command = {
    .name = "compile",
    .operands = "PROGRAM -o FILE",
    .summary = "Save a program as an executable, or as a library.",
    .details = FRIT_ABOUT_PROGRAMS
    "An executable holds the program, a checksum, whether it is --strict, and its machine code. The same Frit, on the\n"
    "same kind of processor and with the same options, loads that code. Any other compiles the program again.\n"
    "A FILE that ends in .so, .dylib or .a is a library that runs without Frit, with a header beside it. Making one\n"
    "takes the C compiler `cc`, or the one that CC names.\n",
    .examples = "  frit compile step.mlir -o step.frit\n"
                "  frit compile --strict step.mlir -o exact.frit\n"
                "  frit compile policy.mlir --isa avx2,avx512 -o libpolicy.so\n"
                "  frit compile policy.export --shape rows=1,8,64 -o libpolicy.a\n",
    .flags = {[FRIT_FLAG_OUTPUT] =
                  "The executable or the library. It replaces a file of that name only once it is whole.",
              [FRIT_FLAG_NAME] = "Of a library's header and functions. Default: policy, for libpolicy.so.",
              [FRIT_FLAG_ISA] = "For a library: avx2, avx512, both of those, or neon. Default: this processor's best.",
              [FRIT_FLAG_SHAPE] = "The values of an export's symbolic size. A library has an entry point for each.",
              [FRIT_FLAG_RUNTIME] = "For --isa neon on x86-64: a libfrit_runtime.a for Arm. The wheel has its own.",
              [FRIT_FLAG_JSON] = "Prints the figures as JSON."},
    .least_operands = 1,
    .most_operands = 1,
    .check_usage = check_usage,
    .run = compile_program,
};
