#include "base/options.h"
#include "base/os/linux/cgroups.h"
#include "base/os/processors.h"
#include "base/trees.h"
#include "support/test.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static frit_options options;

static frit_status set(const char *name, const char *value) {
    return frit_set_option(&options, frit_str_of(name), frit_str_of(value));
}

static frit_status set_key(const char *key, const char *value) {
    return frit_set_program_option(&options, frit_str_of(key), frit_str_of(value));
}

static frit_status read_environment(const char *variable, const char *value) {
    for (const frit_option_info *info = frit_option_table; info->name; info++)
        unsetenv(info->variable);
    setenv(variable, value, 1);
    frit_status status = frit_options_from_environment(&options);
    unsetenv(variable);
    return status;
}

TEST(each_option_is_set_by_name) {
    frit_require(set("threads", "12"));
    frit_require(set("isa", "portable"));
    frit_require(set("strict", "True"));
    frit_require(set("log", "info"));
    frit_require(set("devices", "cpu:4"));
    CHECK(options.threads == 12 && options.isa == FRIT_ISA_PORTABLE && options.strict);
    CHECK(options.log == FRIT_LOG_INFO && options.devices == 4);
    frit_require(set("strict", "0"));
    frit_require(set("devices", "cpu"));
    CHECK(!options.strict && options.devices == 1);
}

TEST(libraries_are_turned_off_by_name) {
    frit_require(set("without", "cuDNN,nccl"));
    CHECK_ERROR(set("without", "cublas,cudn"), "did you mean 'cudnn'?");
    CHECK_ERROR(set("without", "cublas,"), "but got ''");
    CHECK_EQ(options.without, 1U << FRIT_CUDNN | 1U << FRIT_NCCL);
}

TEST(a_bad_value_is_explained_and_changes_nothing) {
    options.threads = 3;
    const char *counts[] = {"", "0", "-1", "2x", "4097", "99999999999999999999"};
    for (size_t i = 0; i < FRIT_COUNT(counts); i++)
        CHECK_ERROR(set("threads", counts[i]), "threads: expected a number from 1 to 4096");
    CHECK_EQ(options.threads, 3);
    CHECK_ERROR(set("isa", "axv2"), "did you mean 'avx2'?");
    CHECK_ERROR(set("log", "warnign"), "did you mean 'warning'?");
    CHECK_ERROR(set("strict", "2"), "expected 0 or 1, but got '2'");
    CHECK_ERROR(set("devices", "cpu:0"), "expected cpu, cpu:N");
}

TEST(an_isa_is_accepted_only_if_the_processor_has_it) {
    for (frit_isa isa = 0; isa < FRIT_ISA_COUNT; isa++) {
        frit_status status = set("isa", frit_isa_name(isa));
        if (frit_isa_available(isa))
            CHECK(!status && options.isa == isa);
        else
            CHECK_ERROR(status, "this processor cannot run");
    }
}

TEST(a_memory_limit_is_a_size_or_a_share) {
    const struct {
        const char *text;
        int64_t bytes;
    } sizes[] = {{"1000", 1000},      {"512M", 512 << 20}, {"6g", INT64_C(6) << 30},
                 {"1.5GiB", 3 << 29}, {"2 kB", 2048},      {"50%", frit_usable_memory().total / 2}};
    for (size_t i = 0; i < FRIT_COUNT(sizes); i++) {
        frit_require(set("memory_limit", sizes[i].text));
        CHECK(llabs(options.memory_limit - sizes[i].bytes) <= (strchr(sizes[i].text, '%') != NULL));
    }
    const char *const wrong[] = {"",    "0",    "-1G",          "G",   "1.2.3M", "5X", "5MM",
                                 "5iB", "101%", "99999999999T", "5  ", "5  B"};
    for (size_t i = 0; i < FRIT_COUNT(wrong); i++)
        CHECK_ERROR(set("memory_limit", wrong[i]), "expected a size such as 512M");
}

TEST(a_path_is_made_absolute_and_outlives_its_text) {
    char text[] = "dumps", here[PATH_MAX];
    frit_require(set("dump", text));
    text[0] = 'x';
    CHECK(getcwd(here, sizeof here) && strcmp(options.dump, frit_format(arena, "%s/dumps", here)) == 0);
    const char *first = options.dump;
    frit_require(set_key("frit_dump", "dumps"));
    CHECK(options.dump == first);
    setenv("HOME", "/home/user", 1);
    frit_require(set("profile", "~/trace.json"));
    CHECK(strcmp(options.profile, "/home/user/trace.json") == 0);
    CHECK_ERROR(set("dump", ""), "expected a folder");
}

TEST(a_misspelt_name_gets_a_suggestion_in_its_own_form) {
    CHECK_ERROR(set("treads", "1"), "did you mean 'threads'?");
    CHECK_ERROR(set("colour", "1"), "No such option: 'colour'; Frit's docs/options.md");
    CHECK_ERROR(set_key("frit_stirct", "1"), "did you mean 'frit_strict'?");
    CHECK_ERROR(set_key("strict", "1"), "did you mean 'frit_strict'?");
    CHECK_ERROR(read_environment("FRIT_THREAD", "1"), "did you mean 'FRIT_THREADS'?");
}

TEST(a_program_sets_its_own_options_and_xlas_are_ignored) {
    frit_require(set_key("frit_threads", "5"));
    frit_require(set_key("xla_cpu_enable_fast_math", "true"));
    CHECK_EQ(options.threads, 5);
    CHECK_ERROR(set_key("frit_devices", "cpu:2"), "set FRIT_DEVICES before");
}

TEST(the_environment_overrides_the_defaults) {
    frit_require(read_environment("FRIT_UNRELATED", "1"));
    CHECK(options.isa == frit_best_isa() && !options.strict && options.log == FRIT_LOG_OFF && options.devices == 1);
    frit_require(read_environment("FRIT_THREADS", "7"));
    CHECK_EQ(options.threads, 7);
    frit_require(read_environment("FRIT_THREADS", ""));
    CHECK_EQ(options.threads, frit_usable_processors());
    CHECK_ERROR(read_environment("FRIT_LOG", "loud"), "FRIT_LOG: expected off, warning, info or debug");
}

TEST(the_affinity_mask_bounds_the_threads) {
    cpu_set_t before;
    cpu_set_t one;
    CHECK_EQ(sched_getaffinity(0, sizeof before, &before), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    int usable = frit_usable_processors();
    CHECK_EQ(sched_setaffinity(0, sizeof before, &before), 0);
    CHECK_EQ(usable, 1);
}

TEST(the_least_cgroup_limits_bound_the_threads_and_the_memory) {
    const char *root = make_root(arena);
    const char *membership = frit_format(arena, "%s/membership", root);
    CHECK_EQ(frit_cgroup_processors(membership, root), INT_MAX);
    make_entry(arena, root, "membership", "0::/outer/inner\n");
    make_entry(arena, root, "outer", NULL);
    make_entry(arena, root, "outer/inner", NULL);
    make_entry(arena, root, "outer/inner/cpu.max", "max 100000\n");
    CHECK_EQ(frit_cgroup_processors(membership, root), INT_MAX);
    make_entry(arena, root, "cpu.max", "800000 100000\n");
    CHECK_EQ(frit_cgroup_processors(membership, root), 8);
    make_entry(arena, root, "outer/cpu.max", "250000 100000\n");
    CHECK_EQ(frit_cgroup_processors(membership, root), 3);
    make_entry(arena, root, "outer/inner/memory.max", "max\n");
    CHECK_EQ(frit_cgroup_memory(membership, root).total, INT64_MAX);
    make_entry(arena, root, "outer/memory.max", "4294967296\n");
    CHECK_EQ(frit_cgroup_memory(membership, root).total, INT64_C(4) << 30);
    make_entry(arena, root, "outer/inner/memory.max", "9000\n");
    make_entry(arena, root, "outer/inner/memory.current", "1000\n");
    CHECK_EQ(frit_cgroup_memory(membership, root).free, 8000);
    make_entry(arena, root, "outer/memory.current", "4294967000\n");
    make_entry(arena, root, "outer/memory.stat",
               "anon 7\nfile 5000\nshmem 2000\ninactive_file 1000\nactive_file 2000\n");
    CHECK_EQ(frit_cgroup_memory(membership, root).free, 3296);

    make_entry(arena, root, "membership", "5:memory:/box\n4:cpu,cpuacct:/box\n");
    make_entry(arena, root, "cpu,cpuacct", NULL);
    make_entry(arena, root, "cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    make_entry(arena, root, "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    CHECK_EQ(frit_cgroup_processors(membership, root), 1);
    make_entry(arena, root, "memory", NULL);
    make_entry(arena, root, "memory/memory.limit_in_bytes", "9223372036854771712\n");
    make_entry(arena, root, "memory/memory.usage_in_bytes", "5000\n");
    CHECK_EQ(frit_cgroup_memory(membership, root).free, INT64_MAX);
    make_entry(arena, root, "memory/memory.stat",
               "inactive_file 1\nhierarchical_memory_limit 8000\ntotal_inactive_file 500\n");
    CHECK_EQ(frit_cgroup_memory(membership, root).free, 3500);
}

TEST(the_docs_have_exactly_the_tables_rows) {
    FILE *page = fopen(TESTS_FOLDER "/../docs/options.md", "r");
    CHECK(page);
    char *text = FRIT_ARRAY(arena, char, 1 << 16);
    (void)fread(text, 1, (1 << 16) - 1, page);
    (void)fclose(page);
    frit_text rows = {.arena = arena};
    frit_text_printf(&rows, "--- |\n");
    for (const frit_option_info *info = frit_option_table; info->name; info++)
        frit_text_printf(&rows, "| `%s` | %s | %s | %s | %s |\n", info->variable,
                         info->key ? frit_format(arena, "`%s`", info->key) : "none", info->values, info->default_value,
                         info->help);
    frit_text_printf(&rows, "\n");
    if (!strstr(text, frit_text_str(&rows).data))
        FAIL("docs/options.md should have these rows:\n%s", frit_text_str(&rows).data);
}
