/* How kernels are shared, compiled and cached, with a stand-in for the compiler. Its binary is the source, and a
 * kernel's handle is the text of its body. */
#include "backends/gpu/cache_room.h"
#include "backends/gpu/modules.h"
#include "gpu/caches.h"
#include "support/test.h"

#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_int modules, compiled, awaited_modules;

static void *load(frit_gpu *gpu, frit_arena *arena, frit_str binary) {
    (void)gpu;
    return (void *)frit_str_copy(arena, binary).data;
}

static void *compile(frit_gpu *gpu, frit_arena *arena, frit_str source, frit_text *binary) {
    for (modules++; modules < awaited_modules;)
        sched_yield();
    if (strstr(source.data, "{\n-1"))
        frit_fail(FRIT_INTERNAL, "a kernel is negative");
    for (const char *at = source.data; (at = strstr(at, "\nKERNEL(")); at++)
        compiled++;
    if (binary)
        frit_text_append(binary, source);
    return load(gpu, arena, source);
}

static void *find_kernel(frit_gpu *gpu, frit_arena *arena, void *module, const char *name) {
    (void)gpu;
    const char *head = strstr(module, frit_format(arena, " %s() {\n", name));
    CHECK(head);
    return strchr(head, '\n');
}

static const frit_gpu_calls calls = {.compile = compile, .load = load, .find_kernel = find_kernel};
static frit_gpu card = {.calls = &calls, FRIT_CUDA, .name = "a card", .toolchain = "1.0"};

/* Each kernel has a table, and a body that is one of the numbers. Returns how many were compiled. */
static int build(frit_arena *arena, frit_kernel_order order, frit_ints bodies) {
    frit_text text = {.arena = arena};
    int64_t *numbers = FRIT_ARRAY(arena, int64_t, bodies.count);
    for (int k = 0; k < bodies.count; k++) {
        frit_text_printf(&text, "\nTABLE u64 k%d_table1[] = {1};\nKERNEL(1) k%d() {\n%d + k%d_table1[k0];\n}\n", k, k,
                         (int)bodies.at[k], k);
        numbers[k] = k;
    }
    order.gpu = order.gpu ? order.gpu : &card;
    order.kept = order.kept ? order.kept : FRIT_NEW(arena, frit_kept_entries);
    order.texts = frit_split_kernels(arena, frit_text_str(&text), bodies.count);
    order.numbers = (frit_ints){numbers, bodies.count};
    _Atomic(void *) *handles = frit_arena_array(arena, (size_t)bodies.count, sizeof *handles);
    modules = compiled = 0;
    frit_build_kernels(arena, &order, handles);
    for (int k = 0; k < bodies.count; k++)
        CHECK_EQ(strtol(atomic_load(&handles[k]), NULL, 10), bodies.at[k]);
    return compiled;
}

static frit_ints count_from(frit_arena *arena, int first, int count) {
    int64_t *numbers = FRIT_ARRAY(arena, int64_t, count);
    for (int i = 0; i < count; i++)
        numbers[i] = first + i;
    return (frit_ints){numbers, count};
}

TEST(a_program_compiles_only_the_kernels_that_no_other_has) {
    frit_options options = {.threads = 1, .cache = new_cache_folder(arena), .cache_limit = INT64_MAX};
    frit_kernel_order order = {.options = &options};
    CHECK_EQ(build(arena, order, FRIT_INTS(10, 11, 10, 12)), 3);
    CHECK_EQ(build(arena, order, FRIT_INTS(12, 13, 11)), 1);
    CHECK_EQ(build(arena, order, FRIT_INTS(13, 10)), 0);
    order.gpu = &(frit_gpu){.calls = &calls, FRIT_CUDA, .name = "a card", .toolchain = "2.0"};
    CHECK_EQ(build(arena, order, FRIT_INTS(13, 10)), 2);
}

TEST(the_loss_of_any_entry_costs_only_a_compile) {
    frit_options options = {.threads = 1, .cache_limit = INT64_MAX};
    for (size_t lost = 0; lost < 3; lost++) {
        options.cache = new_cache_folder(arena);
        build(arena, (frit_kernel_order){.options = &options}, FRIT_INTS(1, 2));
        glob_t found = {0};
        (void)glob(frit_format(arena, "%s/*" FRIT_CACHE_SUFFIX, options.cache), 0, NULL, &found);
        bool is_lost = found.gl_pathc == 3 && unlink(found.gl_pathv[lost]) == 0;
        globfree(&found);
        CHECK(is_lost && build(arena, (frit_kernel_order){.options = &options}, FRIT_INTS(2, 1)) > 0);
        CHECK_EQ(build(arena, (frit_kernel_order){.options = &options}, FRIT_INTS(1, 2)), 0);
    }
}

TEST(a_second_card_of_the_same_model_needs_no_compiler_and_no_disk) {
    frit_kernel_order order = {.options = &(frit_options){.threads = 1, .cache = ""},
                               .kept = &(frit_kept_entries){.arena = arena}};
    CHECK_EQ(build(arena, order, FRIT_INTS(1, 2)), 2);
    order.gpu = &(frit_gpu){.calls = &calls, FRIT_CUDA, 1, .name = "a card", .toolchain = "1.0"};
    CHECK_EQ(build(arena, order, FRIT_INTS(1, 2)), 0);
    order.gpu = &(frit_gpu){.calls = &calls, FRIT_CUDA, 2, .name = "another", .toolchain = "1.0"};
    CHECK_EQ(build(arena, order, FRIT_INTS(1, 2)), 2);
}

/* No module ends until all three have begun. */
TEST(modules_are_compiled_side_by_side) {
    awaited_modules = 3;
    int count = build(arena, (frit_kernel_order){.options = &(frit_options){.threads = 3, .cache = ""}},
                      count_from(arena, 0, 40));
    awaited_modules = 0;
    CHECK(count == 40 && modules == 3);
}

static void build_a_bad_kernel(void *arena) {
    build(arena, (frit_kernel_order){.options = &(frit_options){.threads = 2, .cache = ""}}, count_from(arena, -1, 70));
}

TEST(the_error_of_any_module_is_raised) {
    CHECK_ERROR(frit_catch(build_a_bad_kernel, arena), "a kernel is negative");
}
