/* `frit doctor`: what Frit finds on this machine, and what to do about what it does not. */
#include "cli/doctor.h"

#include "api/isa_check.h"
#include "base/os/memory.h"
#include "base/os/process.h"
#include "base/os/processors.h"
#include "cli/session.h"
#include "cli/zip.h"
#include "library/linalg/lapack.h"
#include "passes/place.h"
#include "report/json.h"
#include "report/words.h"
#include "runtime/collectives/mpi.h"

#include <stdlib.h>
#include <unistd.h>

enum { SIDE = 64, LONGEST_DETAIL = 1000 };

const char *const frit_health_names[FRIT_HEALTH_COUNT] = {"ok", "note", "absent", "failed"};

/* The library's matmul and then a generated kernel. On small whole numbers, both are exact. */
static const char checked_program[] =
    "func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {\n"
    "  %y = stablehlo.dot %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>\n"
    "  %z = stablehlo.subtract %y, %x : tensor<64x64xf32>\n"
    "  %w = stablehlo.abs %z : tensor<64x64xf32>\n"
    "  return %w : tensor<64x64xf32>\n"
    "}\n";

static const char *set_by(const char *variable, bool is_default, const char *otherwise) {
    const char *value = getenv(variable);
    return value && *value ? variable : is_default ? otherwise : "its flag";
}

static void examine_settings(frit_examination *e) {
    frit_text set = {.arena = e->arena};
    for (const frit_option_info *option = frit_option_table; option->name; option++) {
        const char *value = getenv(option->variable);
        if (value && *value)
            frit_text_printf(&set, "%s%s=%s", set.size ? " " : "", option->variable, value);
    }
    frit_add_finding(e, "Frit", FRIT_HEALTH_OK, FRIT_VERSION, NULL);
    if (e->invocation->options_error)
        frit_add_finding(e, "settings", FRIT_HEALTH_FAILED, frit_status_message(e->invocation->options_error),
                         "correct that variable, or unset it");
    else
        frit_add_finding(e, "settings", FRIT_HEALTH_OK, set.size ? set.data : "no variable is set", NULL);
}

static void examine_machine(frit_examination *e) {
    const frit_machine *machine = frit_machine_of(&e->invocation->options);
    frit_text features = {.arena = e->arena};
    for (frit_feature feature = 0; feature < FRIT_FEATURE_COUNT; feature++)
        if (frit_has_feature(machine, feature))
            frit_text_printf(&features, "%s%s", features.size ? " " : "", frit_feature_name(feature));
    frit_add_finding(e, "features", FRIT_HEALTH_OK, features.size ? features.data : "none that Frit knows", NULL);
    const frit_caches *caches = &machine->caches;
    frit_add_finding(e, "caches", FRIT_HEALTH_OK,
                     frit_format(e->arena, "L1 %s, L2 %s, L3 %s, in lines of %d bytes; %s",
                                 frit_say_bytes(e->arena, (double)caches->l1),
                                 frit_say_bytes(e->arena, (double)caches->l2),
                                 frit_say_bytes(e->arena, (double)caches->l3), (int)caches->line,
                                 frit_say_many(e->arena, machine->cores, "core")),
                     NULL);
}

static void examine_processor(frit_examination *e) {
    frit_isa wanted = e->invocation->options.isa, isa = wanted, best = frit_best_isa();
    frit_add_finding(e, "processor", FRIT_HEALTH_OK,
                     frit_processor_name(FRIT_ARRAY(e->arena, char, FRIT_PROCESSOR_NAME_BYTES)), NULL);
    examine_machine(e);
    frit_require(frit_settle_isa(&isa));
    const char *detail = frit_format(e->arena, "%s, from %s", frit_isa_name(wanted),
                                     set_by("FRIT_ISA", wanted == best, "what the processor has"));
    const char *slowly = frit_why_no_code_generator()
                             ? "the command and the C library interpret kernels, which is slow, and JAX keeps XLA"
                             : "kernels are interpreted, which is slow";
    if (isa != wanted)
        frit_add_finding(e, "ISA", FRIT_HEALTH_FAILED,
                         frit_format(e->arena, "%s, failed the self-check; %s", detail, slowly),
                         "please report it, with the warning that says what went wrong");
    else if (isa == FRIT_ISA_PORTABLE)
        frit_add_finding(e, "ISA", FRIT_HEALTH_NOTE, frit_format(e->arena, "%s; %s", detail, slowly),
                         best == FRIT_ISA_PORTABLE
                             ? "machine code needs NEON, or AVX2 and FMA, which a virtual machine may be hiding"
                             : frit_format(e->arena, "set FRIT_ISA=%s", frit_isa_name(best)));
    else
        frit_add_finding(
            e, "ISA", FRIT_HEALTH_OK,
            frit_format(e->arena, "%s%s", detail, isa == FRIT_ISA_NEON ? "; it passed the self-check" : ""), NULL);
}

static void examine_threads(frit_examination *e) {
    const char *source;
    int usable = frit_count_processors(&source), threads = e->invocation->options.threads;
    const char *detail =
        frit_format(e->arena, "%d, from %s", threads, set_by("FRIT_THREADS", threads == usable, source));
    if (threads <= usable)
        frit_add_finding(e, "threads", FRIT_HEALTH_OK, detail, NULL);
    else
        frit_add_finding(e, "threads", FRIT_HEALTH_NOTE,
                         frit_format(e->arena, "%s; only %d can run at once, by %s", detail, usable, source),
                         "more threads than that are slower; unset FRIT_THREADS");
}

static void examine_memory(frit_examination *e) {
    const frit_options *options = &e->invocation->options;
    frit_memory_allowance memory = frit_usable_memory();
    bool is_too_high = !options->memory_limit_source && options->memory_limit > memory.total;
    frit_add_finding(
        e, "memory", is_too_high ? FRIT_HEALTH_NOTE : FRIT_HEALTH_OK,
        frit_format(e->arena, "a limit of %s, from %s; %s of %s is free",
                    frit_say_bytes(e->arena, (double)options->memory_limit), frit_limit_source(options),
                    frit_say_bytes(e->arena, (double)memory.free), frit_say_bytes(e->arena, (double)memory.total)),
        is_too_high ? "the system may kill a program that goes past what there is; lower the limit" : NULL);
}

static void run_checked_program(frit_session *session, frit_device *device) {
    frit_drop_buffers(session->arguments, 1);
    frit_drop_buffers(session->results, 1);
    frit_require(frit_buffer_create(device, session->signature->parameters[0], session->arguments));
    float *x = session->arguments[0]->data;
    for (int i = 0; i < SIDE * SIDE; i++)
        x[i] = (float)(i % 7 - 3);
    frit_launch_request request = {.device = device, .arguments = session->arguments, .argument_count = 1};
    frit_require(frit_launch(session->executable, &request, session->results));
    for (int i = 0; i < SIDE * SIDE; i++) {
        int sum = -(int)x[i];
        for (int k = 0; k < SIDE; k++)
            sum += (int)(x[i - i % SIDE + k] * x[k * SIDE + i % SIDE]);
        if (((const float *)session->results[0]->data)[i] != (float)abs(sum))
            frit_fail(FRIT_INTERNAL, "a checked program gave a wrong result on device %d; please report it",
                      device->id);
    }
}

static void examine_devices(frit_examination *e, const char *subject, const char *backend) {
    frit_options options = e->invocation->options;
    options.dump = options.profile = NULL;
    frit_choose_cpu(&options);
    options.backend = backend;
    frit_arena *arena = frit_arena_child(e->arena);
    frit_session *session =
        frit_open_source(arena, (frit_saved){.program = frit_str_of(checked_program)}, options, true);
    int count = session->devices->count;
    for (int i = 0; i < count; i++)
        run_checked_program(session, &session->devices->at[i]);
    const frit_placement *placement = session->info->graph->placement;
    const char *where = placement ? frit_format(e->arena, "%s, which took %d of its %d ops", placement->device,
                                                placement->device_ops, placement->device_ops + placement->host_ops)
                                  : frit_say_many(e->arena, count, "device");
    frit_arena_end(arena);
    frit_add_finding(e, subject, FRIT_HEALTH_OK, frit_format(e->arena, "a checked program passed on %s", where), NULL);
}

static void examine_cpu(frit_examination *e) {
    examine_devices(e, "CPU back end", NULL);
}

static void examine_backend(frit_examination *e) {
    if (e->invocation->options.backend)
        examine_devices(e, "your back end", e->invocation->options.backend);
}

static void examine_lapack(frit_examination *e) {
    frit_lapack_function routine = frit_lapack_find("dgesdd");
    const char *file = routine ? frit_library_holding((void *)routine) : NULL;
    if (file)
        frit_add_finding(e, "LAPACK", FRIT_HEALTH_OK, frit_format(e->arena, "%s; under JAX, SciPy's comes first", file),
                         NULL);
    else
        frit_add_finding(e, "LAPACK", FRIT_HEALTH_ABSENT,
                         "neither libopenblas.so.0 nor liblapack.so.3 loads; under JAX, SciPy's serves",
                         "to factorise matrices from the command, install one, as with `apt install libopenblas0`");
}

static void examine_zlib(frit_examination *e) {
    const char *version = frit_zlib_version();
    frit_add_finding(e, "zlib", version ? FRIT_HEALTH_OK : FRIT_HEALTH_ABSENT,
                     version ? version : FRIT_ZLIB_FILE " does not load; only compressed .npz files need it",
                     version ? NULL : FRIT_ZLIB_ADVICE);
}

static void examine_mpi(frit_examination *e) {
    frit_mpi mpi;
    char version[FRIT_MPI_VERSION_BYTES + 1] = "";
    frit_status absent = frit_load_mpi(&mpi);
    if (absent) {
        frit_add_finding(e, "MPI", FRIT_HEALTH_ABSENT, "only a job of several processes needs it",
                         frit_format(e->arena, "%s", frit_status_message(absent)));
        frit_status_free(absent);
        return;
    }
    mpi.get_library_version(version, &(int){0});
    frit_add_finding(e, "MPI", FRIT_HEALTH_OK, frit_format(e->arena, "%.*s", (int)strcspn(version, ",\n"), version),
                     NULL);
}

/* If one raises, that is its finding. */
static const struct {
    const char *name;
    void (*examine)(frit_examination *e);
} subjects[] = {
    {"settings", examine_settings},
    {"processor", examine_processor},
    {"threads", examine_threads},
    {"memory", examine_memory},
    {"CPU back end", examine_cpu},
    {"your back end", examine_backend},
    {"GPUs", frit_examine_accelerators},
    {"LAPACK", examine_lapack},
    {"MPI", examine_mpi},
    {"zlib", examine_zlib},
    {"Graphviz", frit_examine_graphviz},
    {"JAX", frit_examine_jax},
};

typedef struct attempt {
    frit_examination *examination;
    size_t subject;
} attempt;

static void examine(void *context) {
    const attempt *a = context;
    subjects[a->subject].examine(a->examination);
}

static void print_finding(frit_text *text, const frit_finding *finding) {
    static const frit_style styles[FRIT_HEALTH_COUNT] = {FRIT_GREEN, FRIT_YELLOW, FRIT_YELLOW, FRIT_RED};
    frit_arena *arena = text->arena;
    const char *health = frit_format(arena, "%-7s", frit_health_names[finding->health]);
    frit_text_printf(text, "%-13s %s %s\n", finding->name,
                     frit_styled(arena, frit_wants_colour(STDOUT_FILENO), styles[finding->health], health),
                     frit_printable(arena, frit_str_of(finding->detail), LONGEST_DETAIL));
    if (finding->advice)
        frit_text_printf(text, "%21s -> %s\n", "", finding->advice);
}

static void print_json(frit_text *text, const frit_examination *e) {
    frit_json_open(text, NULL, '{');
    frit_json_open(text, "findings", '[');
    for (int i = 0; i < e->findings.count; i++) {
        const frit_finding *finding = &e->findings.at[i];
        frit_json_open(text, NULL, '{');
        frit_json_string(text, "name", finding->name);
        frit_json_string(text, "state", frit_health_names[finding->health]);
        frit_json_string(text, "detail", finding->detail);
        frit_json_string(text, "advice", finding->advice);
        frit_json_close(text, '}');
    }
    frit_text_printf(text, "]}\n");
}

static int run_doctor(const frit_invocation *invocation) {
    frit_examination e = {.arena = invocation->arena, .invocation = invocation};
    for (size_t i = 0; i < FRIT_COUNT(subjects); i++) {
        frit_status error = frit_catch(examine, &(attempt){&e, i});
        if (error)
            frit_add_finding(&e, subjects[i].name, FRIT_HEALTH_FAILED,
                             frit_format(e.arena, "%s", frit_status_message(error)), NULL);
        frit_status_free(error);
    }
    frit_text text = {.arena = e.arena};
    bool failed = false;
    for (int i = 0; i < e.findings.count; i++) {
        failed |= e.findings.at[i].health == FRIT_HEALTH_FAILED;
        if (!invocation->flags[FRIT_FLAG_JSON])
            print_finding(&text, &e.findings.at[i]);
    }
    if (invocation->flags[FRIT_FLAG_JSON])
        print_json(&text, &e);
    frit_print_text(&text);
    return failed ? FRIT_EXIT_FAILURE : FRIT_EXIT_SUCCESS;
}

const frit_command frit_doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Check this machine, the optional libraries, and whether JAX will use Frit.",
    .details = "JAX is looked for in the Python beside this program, or else in the python3 on the PATH.\n"
               "The exit status is 1 if something failed. An optional part that is absent is no failure.\n",
    .examples = "  frit doctor\n"
                "  FRIT_DEVICES=cpu:4 frit doctor --json\n",
    .flags = {[FRIT_FLAG_JSON] = "Prints the findings as JSON."},
    .diagnoses = true,
    .run = run_doctor,
};
