#include "api/devices.h"
#include "api/isa_check.h"
#include "api/launch.h"
#include "base/reclaim.h"
#include "ir/verify.h"
#include "passes/passes.h"
#include "passes/sorts/expansion.h"
#include "random/bounds.h"
#include "random/program.h"
#include "support/guarded.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Three threads split few sizes evenly. Only a hang takes this much processor time, or this long. */
enum { MANY_THREADS = 3, CPU_SECONDS = 120, WALL_SECONDS = 500 };

/* One configuration's run, in the child. */
typedef struct trial {
    frit_arena *arena;
    const program *p;
    outcome *outcome; /* Shared with the parent, which after a crash reads there what was under way. */
    frit_options options;
    frit_machine small_caches;
    frit_str last_image;
    frit_executable_info last;     /* Of the latest compile; only its numbers last. */
    FRIT_VECTOR(guarded) memories; /* Of the latest run. */
} trial;

/* The runs that must agree guard different sides and have different litter, so reading what was never written shows. */
static guarded new_memory(trial *t, size_t bytes, size_t alignment) {
    bool is_alone = t->options.threads == 1;
    guarded memory = guarded_memory(t->arena, bytes, is_alone ? alignment : 0, is_alone ? 0xA5 : 0xFF);
    FRIT_PUSH(t->arena, t->memories, memory);
    return memory;
}

static guarded new_array(trial *t, frit_type type) {
    return new_memory(t, (size_t)frit_type_bytes(type), (size_t)frit_max(frit_dtypes[type.dtype].bytes, 1));
}

static void *place_parameter(trial *t, const frit_executable_info *info, int index, void **results) {
    const frit_module *module = &t->p->module;
    guarded array = new_array(t, module->main->nodes[index]->type);
    memcpy(array.at, t->p->inputs[index], array.bytes);
    int takers = 0;
    for (int i = 0; i < module->main->result_count; i++) {
        if (info->signature.result_aliases[i] != index)
            continue;
        if (takers++ || !module->parameters || !module->parameters[index].donated ||
            (size_t)frit_type_bytes(module->main->results[i]->type) != array.bytes)
            frit_fail(FRIT_DATA_LOSS, "result %d may not take the memory of parameter %d", i, index);
        results[i] = array.at;
    }
    if (!takers)
        make_read_only(array);
    return array.at;
}

static void note_stage(const trial *t, const char *stage) {
    (void)snprintf(t->outcome->message, sizeof t->outcome->message,
                   "%s for %s, threads: %d, limit: %" PRId64 ", cache: %" PRId64, stage, frit_target_name(&t->options),
                   t->options.threads, t->options.memory_limit, frit_machine_of(&t->options)->caches.l2);
}

static frit_packing_owner *owner_of(const void *owners, int parameter) {
    return (frit_packing_owner *)owners + parameter;
}

static void *const *execute(trial *t, const frit_executable *executable, frit_threads *threads,
                            frit_packing_owner *owners) {
    const frit_function *main = t->p->module.main;
    const frit_executable_info *info = frit_executable_describe(executable);
    void **parameters = FRIT_ARRAY(t->arena, void *, main->parameter_count);
    void **results = FRIT_ARRAY(t->arena, void *, main->result_count);
    for (int i = 0; i < main->parameter_count; i++)
        parameters[i] = place_parameter(t, info, i, results);
    for (int i = 0; i < main->result_count; i++)
        if (!results[i])
            results[i] = new_array(t, main->results[i]->type).at;
    void *scratch = new_memory(t, info->scratch_bytes, FRIT_ALIGNMENT).at;
    frit_require(frit_execute(executable, &(frit_run_request){parameters, results, scratch, .threads = threads,
                                                              .owner_of = owner_of, .owner_context = owners}));
    return results;
}

/* Notes what the steps have. An operand is packed ahead in the third run. */
static int count_runs(const trial *t, const frit_loaded_image *loaded) {
    int runs = 1;
    for (int id = 0; id < loaded->image->steps.count; id++) {
        const frit_image_step *step = &loaded->image->steps.at[id];
        if (step->kind != FRIT_STEP_LIBRARY)
            continue;
        for (int s = 0; s < FRIT_PRODUCT_STAGES; s++)
            t->outcome->has_stage[s] |= step->library.stages[s] >= 0;
        t->outcome->has_slice |= step->library.shifts.count > 0;
        runs = loaded->routines[id].packer ? 3 : runs;
    }
    return runs;
}

/* It loads the image, unless that is empty. */
static void *const *run(trial *t, frit_threads *threads, frit_guard guard, frit_str image) {
    const frit_function *main = t->p->module.main;
    t->options.threads = frit_threads_count(threads);
    t->options.guard = guard;
    t->memories.count = 0;
    frit_compile_request request = {.module = &t->p->module,
                                    .image = image,
                                    .options = t->options,
                                    .constants_are_data = t->p->constants_are_data,
                                    .takes_least = true};
    frit_executable *executable;
    note_stage(t, image.size ? "loading" : "compiling");
    frit_require(frit_compile(t->arena->heap, &request, &executable));

    const frit_executable_info *info = frit_executable_describe(executable);
    if (image.size && info->graph)
        frit_fail(FRIT_DATA_LOSS, "its saved image was not used");
    size_t image_bytes = frit_executable_image_bytes(executable);
    char *saved = frit_arena_bytes(t->arena, image_bytes);
    frit_write_executable_image(executable, saved);
    t->last_image = (frit_str){saved, image_bytes};
    t->last = *info;
    note_stage(t, "running");
    frit_packing_owner *owners = FRIT_ARRAY(t->arena, frit_packing_owner, main->parameter_count);
    void *const *results = execute(t, executable, threads, owners);
    for (int again = 1, runs = count_runs(t, info->loaded); again < runs; again++) {
        void *const *later = execute(t, executable, threads, owners);
        for (int i = 0; i < main->result_count; i++)
            if (memcmp(results[i], later[i], (size_t)frit_type_bytes(main->results[i]->type)) != 0)
                frit_fail(FRIT_DATA_LOSS, "result %d has other bits in run %d", i, again + 1);
    }
    t->outcome->has_packing |= frit_kept_packing_bytes() > 0;
    for (int i = 0; i < main->parameter_count; i++)
        frit_drop_packings(&owners[i]);
    frit_executable_destroy(executable);
    for (int i = 0; i < t->memories.count; i++)
        check_slack(t->memories.at[i]);
    return results;
}

static const char *element_name(frit_arena *arena, frit_dtype dtype, const void *element) {
    double complex value = frit_load_complex(dtype, element);
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return frit_format(arena, "(%.17g, %.17g)", creal(value), cimag(value));
    uint64_t bits = 0;
    memcpy(&bits, element, (size_t)frit_dtypes[dtype].bytes);
    return frit_format(arena, "%.17g (0x%" PRIx64 ")", creal(value), bits);
}

static void compare(const trial *t, int result, const void *actual, bounded expected) {
    frit_type type = t->p->module.main->results[result]->type;
    for (int64_t place = 0, count = frit_type_elements(type); place < count; place++) {
        const void *got = element_at(type.dtype, actual, place);
        const void *wanted = element_at(type.dtype, expected.elements, place);
        if (!is_within(type.dtype, got, wanted, error_at(expected, place)))
            frit_fail(FRIT_DATA_LOSS, "element %" PRId64 " of result %d is %s, and should be within %g of %s", place,
                      result, element_name(t->arena, type.dtype, got), error_at(expected, place),
                      element_name(t->arena, type.dtype, wanted));
    }
}

static const bounded *expected_results(const trial *t) {
    const frit_function *main = t->p->module.main;
    bounded *arguments = FRIT_ARRAY(t->arena, bounded, main->parameter_count);
    bounded *results = FRIT_ARRAY(t->arena, bounded, main->result_count);
    for (int i = 0; i < main->parameter_count; i++)
        arguments[i].elements = t->p->inputs[i];
    bound_function(t->arena, t->p->strict, main, arguments, results);
    for (int i = 0; i < main->result_count; i++) {
        for (int64_t place = 0, count = frit_type_elements(main->results[i]->type); place < count; place++) {
            double error = error_at(results[i], place);
            *(error == 0 ? &t->outcome->exact : isinf(error) ? &t->outcome->unchecked : &t->outcome->bounded) += 1;
        }
    }
    return results;
}

/* The arguments, the results and the scratch block are always guarded. Buffers share that block only if they are not
 * each guarded too. The threads run the image that was compiled for one, after a trip through its bytes. */
static void run_alone_and_together(trial *t, frit_threads *threads, const bounded *expected, bool guards_each) {
    const frit_function *main = t->p->module.main;
    void *const *alone = run(t, NULL, guards_each ? FRIT_GUARD_END : FRIT_GUARD_OFF, (frit_str){0});
    for (int i = 0; i < main->result_count; i++)
        compare(t, i, alone[i], expected[i]);
    /* As if another thread always wanted its permit, so that small loops pause after every trip. */
    frit_require(frit_threads_enter(threads, NULL));
    frit_threads_own_semaphore()->is_wanted = true;
    void *const *together = run(t, threads, guards_each ? FRIT_GUARD_START : FRIT_GUARD_OFF, t->last_image);
    frit_threads_leave();
    for (int i = 0; i < main->result_count; i++) {
        compare(t, i, together[i], expected[i]);
        if (memcmp(alone[i], together[i], (size_t)frit_type_bytes(main->results[i]->type)) != 0)
            frit_fail(FRIT_DATA_LOSS, "result %d has other bits than with one thread", i);
    }
}

/* With the least memory, then with just that as the limit, and then with one between that and what it would like. */
static void run_under_limits(trial *t, frit_threads *threads, const bounded *expected) {
    int64_t wanted = t->last.peak_bytes, least = 0;
    for (int round = 0; round < 3 && least < wanted; round++) {
        t->options.memory_limit = round == 0   ? 1
                                  : round == 1 ? least
                                               : least + (wanted - least) * (int64_t)(t->p->seed % 7 + 1) / 8;
        void *const *results = run(t, threads, round == 0 ? FRIT_GUARD_END : FRIT_GUARD_OFF, (frit_str){0});
        for (int i = 0; i < t->p->module.main->result_count; i++)
            compare(t, i, results[i], expected[i]);
        if (round && t->last.peak_bytes > t->options.memory_limit)
            frit_fail(FRIT_DATA_LOSS, "it takes %" PRId64 " bytes, though it can do with %" PRId64, t->last.peak_bytes,
                      least);
        least = round ? least : t->last.peak_bytes;
        t->outcome->is_fitted |= least < wanted;
    }
}

/* The process ends soon, and so nothing is destroyed. */
static void run_on_gpu(trial *t, frit_device *device, const bounded *expected) {
    const frit_function *main = t->p->module.main;
    frit_compile_request request = {.module = &t->p->module,
                                    .options = t->options,
                                    .constants_are_data = t->p->constants_are_data,
                                    .takes_least = true};
    frit_executable *executable;
    note_stage(t, "compiling");
    frit_require(frit_compile(t->arena->heap, &request, &executable));
    frit_buffer **arguments = FRIT_ARRAY(t->arena, frit_buffer *, main->parameter_count);
    frit_buffer **results = FRIT_ARRAY(t->arena, frit_buffer *, main->result_count);
    for (int i = 0; i < main->parameter_count; i++)
        frit_require(frit_buffer_borrow(device, main->nodes[i]->type, t->p->inputs[i], (frit_loan){0}, &arguments[i]));
    note_stage(t, "running");
    frit_require(frit_launch(
        executable, &(frit_launch_request){device, arguments, .argument_count = main->parameter_count}, results));
    for (int i = 0; i < main->result_count; i++)
        compare(t, i, frit_buffer_on_host(t->arena, results[i]), expected[i]);
}

/* The graphs that a GPU gets for sorts and scatters, on the CPU, which compiles them much faster. */
static void run_expanded(trial t, const bounded *expected) {
    const frit_pass *passes[] = {&frit_normalize_pass, &frit_group_scatters_pass, &frit_expand_sorts_pass};
    program expanded = *t.p;
    if (!frit_pass_applies(passes[1], expanded.module.main) && !frit_pass_applies(passes[2], expanded.module.main))
        return;
    /* These two must see the program as it was written, as they do in the pipeline. */
    const frit_pass *lenient[] = {&frit_masks_pass, &frit_wide_sums_pass};
    for (size_t i = 0; i < FRIT_COUNT(lenient) && !t.p->strict; i++)
        expanded.module.main = frit_rewrite(&(frit_rewriter){.arena = t.arena}, lenient[i], expanded.module.main);
    for (size_t i = 0; i < FRIT_COUNT(passes); i++)
        expanded.module.main =
            frit_rewrite(&(frit_rewriter){t.arena, .simplifies = true}, passes[i], expanded.module.main);
    t.p = &expanded;
    void *const *results = run(&t, NULL, FRIT_GUARD_OFF, (frit_str){0});
    for (int i = 0; i < expanded.module.main->result_count; i++)
        compare(&t, i, results[i], expected[i]);
}

static void run_trials(void *context) {
    trial *t = context;
    frit_verify(t->arena, t->p->module.main);
    const bounded *expected = expected_results(t);
    frit_threads *threads;
    frit_require(frit_threads_create(t->arena->heap, MANY_THREADS, &threads));
    frit_require(frit_options_from_environment(&t->options));
    t->options.strict = t->p->strict;
    if (t->options.gpus.kind) {
        frit_device *device = frit_open_devices(t->arena, &t->options)->at;
        t->options.memory_limit = t->p->seed % 4 == 0; /* With the least memory, or with no limit. */
        run_on_gpu(t, device, expected);
        return;
    }
    t->options.memory_limit = 0;
    for (t->options.isa = 0; t->options.isa < FRIT_ISA_COUNT; t->options.isa++)
        if (frit_isa_available(t->options.isa))
            run_alone_and_together(t, threads, expected, t->options.isa != FRIT_ISA_PORTABLE);
    t->options.isa = frit_best_isa();
    run_expanded(*t, expected);
    /* A cache so small that these arrays are worth slicing for it. */
    t->small_caches = frit_machine_with_l2(frit_this_machine(), INT64_C(16) << t->p->seed % 12);
    t->small_caches.costs.task = (double)(4 << t->p->seed % 7); /* And these steps are worth sharing, and waves. */
    t->options.machine = &t->small_caches;
    run_alone_and_together(t, threads, expected, t->p->seed / 12 % 2);
    run_under_limits(t, threads, expected);
}

static void conclude(outcome *o, verdict v, const char *reason) {
    size_t used = strlen(o->message);
    o->verdict = v;
    (void)snprintf(o->message + used, sizeof o->message - used, ": %s", reason);
}

static _Noreturn void be_child(const program *p, bool quietly, outcome *shared) {
    if (quietly)
        (void)dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    (void)setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    alarm(WALL_SECONDS);
    frit_arena arena = frit_arena_begin(frit_system_allocator());
    frit_status status = frit_catch(run_trials, &(trial){.arena = &arena, .p = p, .outcome = shared});
    frit_code code = frit_status_code(status);
    if (status)
        conclude(shared,
                 code == FRIT_CANCELLED   ? VERDICT_ENDLESS
                 : code == FRIT_DATA_LOSS ? VERDICT_WRONG
                                          : VERDICT_REFUSED,
                 frit_status_message(status));
    _exit(0);
}

outcome check_program(const program *p, bool quietly) {
    outcome *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        frit_raise(frit_out_of_memory());
    *shared = (outcome){.message = "evaluating"};
    frit_require(frit_settle_isa(&(frit_isa){frit_best_isa()})); /* Or else every child would run the check. */
    frit_stop_reclaimer(); /* qemu-user 7.2 aborts when the child of a process with threads starts a thread. */
    pid_t child = fork();
    if (child == 0)
        be_child(p, quietly, shared);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        conclude(shared, VERDICT_REFUSED, "cannot start a process");
    else if (status != 0)
        conclude(shared, VERDICT_CRASHED, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the process exited");
    outcome result = *shared;
    munmap(shared, sizeof *shared);
    return result;
}
