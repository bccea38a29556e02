#include "base/options.h"

#include "base/log.h"
#include "base/os/memory.h"
#include "base/os/process.h"
#include "base/os/processors.h"
#include "base/spelling.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define VARIABLE_PREFIX "FRIT_"
#define KEY_PREFIX "frit_"
#define PYTHONS_VARIABLE "FRIT_OFF" /* Only the Python package reads it. */

enum {
    LARGEST_COUNT = 4096,
    DEFAULT_CACHE_BYTES = 1 << 30,
    SPARED_SHARE = 8, /* With no stated limit, an eighth of the free memory is left to the rest of the process. */
};

enum {
#define FRIT_OPTION(name, variable, ...) OPTION_##variable,
#include "base/options.def"
#undef FRIT_OPTION
    OPTION_COUNT
};

const frit_option_info frit_option_table[OPTION_COUNT + 1] = {
#define FRIT_OPTION(name, variable, per_program, ...) \
    {#name, VARIABLE_PREFIX #variable, (per_program) ? KEY_PREFIX #name : NULL, __VA_ARGS__},
#include "base/options.def"
#undef FRIT_OPTION
};

static frit_str after(frit_str string, const char *prefix) {
    size_t size = frit_str_starts_with(string, prefix) ? strlen(prefix) : 0;
    return size ? (frit_str){string.data + size, string.size - size} : string;
}

static frit_status bad_value(int option, frit_str value, const char *suggestion) {
    const char *values = frit_option_table[option].values;
    if (suggestion)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "expected %s, but got '%.*s'; did you mean '%s'?", values,
                           FRIT_STR_ARG(value), suggestion);
    return frit_errorf(FRIT_INVALID_ARGUMENT, "expected %s, but got '%.*s'", values, FRIT_STR_ARG(value));
}

/* Returns 0 for anything but a number from 1 to LARGEST_COUNT. */
static int read_count(frit_str digits) {
    int count = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.data[i] < '0' || digits.data[i] > '9')
            return 0;
        count = count * 10 + (digits.data[i] - '0');
        if (count > LARGEST_COUNT)
            return 0;
    }
    return count;
}

static frit_status read_choice(int option, frit_str value, const char *const *words, int count, int *choice) {
    for (*choice = 0; *choice < count; ++*choice)
        if (strlen(words[*choice]) == value.size && strncasecmp(words[*choice], value.data, value.size) == 0)
            return NULL;
    return bad_value(option, value, frit_closest_word(value, words, count));
}

static frit_status set_threads(frit_options *options, frit_str value) {
    int count = read_count(value);
    if (!count)
        return bad_value(OPTION_THREADS, value, NULL);
    options->threads = count;
    return NULL;
}

static frit_status set_isa(frit_options *options, frit_str value) {
    const char *names[FRIT_ISA_COUNT];
    for (int isa = 0; isa < FRIT_ISA_COUNT; isa++)
        names[isa] = frit_isa_name((frit_isa)isa);
    int isa;
    FRIT_TRY(read_choice(OPTION_ISA, value, names, FRIT_ISA_COUNT, &isa));
    if (!frit_isa_available((frit_isa)isa))
        return frit_errorf(FRIT_FAILED_PRECONDITION, "this processor cannot run %s; the best that it has is %s",
                           names[isa], names[frit_best_isa()]);
    options->isa = (frit_isa)isa;
    return NULL;
}

static frit_status read_switch(int option, frit_str value, bool *is_on) {
    static const char *const no_and_yes[] = {"0", "1", "false", "true", "off", "on", "no", "yes"};
    int choice;
    FRIT_TRY(read_choice(option, value, no_and_yes, FRIT_COUNT(no_and_yes), &choice));
    *is_on = choice % 2;
    return NULL;
}

static frit_status set_strict(frit_options *options, frit_str value) {
    return read_switch(OPTION_STRICT, value, &options->strict);
}

static frit_status set_winograd(frit_options *options, frit_str value) {
    return read_switch(OPTION_WINOGRAD, value, &options->winograd);
}

static frit_status set_perf_map(frit_options *options, frit_str value) {
    return read_switch(OPTION_PERF_MAP, value, &options->perf_map);
}

/* Options are copied freely and outlive their sources, so each distinct path is kept for good. */
static frit_status keep_path(const char *path, const char **out) {
    typedef struct kept_path {
        struct kept_path *next;
        char text[];
    } kept_path;
    static kept_path *_Atomic paths;
    kept_path *kept = paths;
    while (kept && strcmp(kept->text, path) != 0)
        kept = kept->next;
    if (!kept) {
        if (!(kept = malloc(sizeof *kept + strlen(path) + 1)))
            return frit_out_of_memory();
        memcpy(kept->text, path, strlen(path) + 1);
        for (kept->next = paths; !atomic_compare_exchange_weak(&paths, &kept->next, kept);)
            continue;
    }
    *out = kept->text;
    return NULL;
}

/* The process may change its folder later. A `~` is left as it is by Python, by .env files and in `--dump=~/x`. */
static frit_status read_path(int option, frit_str value, const char **out) {
    char here[PATH_MAX], path[PATH_MAX];
    if (!value.size || memchr(value.data, '\0', value.size))
        return bad_value(option, value, NULL);
    const char *home = frit_str_starts_with(value, "~/") ? getenv("HOME") : NULL;
    const char *start = home || value.data[0] == '/' ? home : getcwd(here, sizeof here);
    frit_str rest = home ? after(value, "~/") : value;
    if (snprintf(path, sizeof path, "%s%s%.*s", start ? start : "", start ? "/" : "", FRIT_STR_ARG(rest)) >= PATH_MAX)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the path is too long");
    return keep_path(path, out);
}

static frit_status set_dump(frit_options *options, frit_str value) {
    return read_path(OPTION_DUMP, value, &options->dump);
}

static frit_status set_profile(frit_options *options, frit_str value) {
    return read_path(OPTION_PROFILE, value, &options->profile);
}

static frit_status set_log(frit_options *options, frit_str value) {
    static const char *const levels[] = {"off", "warning", "info", "debug"};
    int level;
    FRIT_TRY(read_choice(OPTION_LOG, value, levels, FRIT_COUNT(levels), &level));
    options->log = (frit_log_level)level;
    return NULL;
}

static frit_status set_guard(frit_options *options, frit_str value) {
    static const char *const sides[] = {"off", "end", "start"};
    int side;
    FRIT_TRY(read_choice(OPTION_GUARD, value, sides, FRIT_COUNT(sides), &side));
    options->guard = (frit_guard)side;
    return NULL;
}

/* The item that starts there, in a list with commas. */
static frit_str item_at(frit_str list, size_t start) {
    size_t end = start;
    while (end < list.size && list.data[end] != ',')
        end++;
    return (frit_str){start ? list.data + start : list.data, end - start};
}

/* Reads "0,2". */
static bool read_cards(frit_str list, frit_gpu_choice *choice) {
    for (size_t start = 0; start <= list.size; start += item_at(list, start).size + 1) {
        frit_str digits = item_at(list, start);
        int number = read_count(digits);
        if ((!number && !frit_str_is(digits, "0")) || number >= FRIT_MAX_GPUS || choice->count == FRIT_MAX_GPUS)
            return false;
        choice->numbers[choice->count++] = (uint8_t)number;
    }
    return true;
}

static bool names_library(frit_str value) {
    return value.size && (memchr(value.data, '/', value.size) || memmem(value.data, value.size, ".so", 3) ||
                          memmem(value.data, value.size, ".dylib", 6));
}

static frit_status set_devices(frit_options *options, frit_str value) {
    static const char *const kinds[] = {"cpu", "opencl", "cuda"};
    const char *backend = NULL, *colon = value.size ? memchr(value.data, ':', value.size) : NULL;
    frit_gpu_choice gpus = {0};
    int count = 1, kind;
    if (names_library(value)) {
        FRIT_TRY(read_path(OPTION_DEVICES, value, &backend));
    } else {
        frit_str name = {value.data, colon ? (size_t)(colon - value.data) : value.size};
        FRIT_TRY(read_choice(OPTION_DEVICES, name, kinds, FRIT_COUNT(kinds), &kind));
        frit_str rest = colon ? (frit_str){colon + 1, value.size - name.size - 1} : (frit_str){0};
        gpus.kind = (frit_gpu_kind)kind;
        if (colon && !(gpus.kind ? read_cards(rest, &gpus) : (count = read_count(rest))))
            return bad_value(OPTION_DEVICES, value, NULL);
    }
    options->devices = count;
    options->gpus = gpus;
    options->backend = backend;
    return NULL;
}

static frit_status set_without(frit_options *options, frit_str value) {
    static const char *const names[] = {
        [FRIT_CUBLAS] = "cublas", [FRIT_CUDNN] = "cudnn",       [FRIT_NCCL] = "nccl",
        [FRIT_CUFFT] = "cufft",   [FRIT_CUSOLVER] = "cusolver", [FRIT_CUDA_GRAPHS] = "graphs"};
    unsigned without = 0;
    for (size_t start = 0; start <= value.size; start += item_at(value, start).size + 1) {
        int library;
        FRIT_TRY(read_choice(OPTION_WITHOUT, item_at(value, start), names, FRIT_COUNT(names), &library));
        without |= 1U << library;
    }
    options->without = without & 1U << FRIT_CUBLAS ? without | 1U << FRIT_CUSOLVER : without; /* It loads cuBLAS. */
    return NULL;
}

static frit_status set_cache(frit_options *options, frit_str value) {
    if (!frit_str_is(value, "off"))
        return read_path(OPTION_CACHE, value, &options->cache);
    options->cache = "";
    return NULL;
}

/* What a number of this unit is multiplied by, or 0. K, KB and KiB all mean 1024 bytes. */
static double unit_bytes(frit_str unit) {
    static const char prefixes[] = "KMGT";
    if (frit_str_is(unit, "%"))
        return (double)frit_usable_memory().total / 100;
    const char *prefix = unit.size ? memchr(prefixes, unit.data[0] & ~0x20, sizeof prefixes - 1) : NULL;
    frit_str rest = prefix ? (frit_str){unit.data + 1, unit.size - 1} : unit;
    bool is_bytes = rest.size == 0 || (rest.size == 1 && strncasecmp(rest.data, "B", 1) == 0) ||
                    (prefix && rest.size == 2 && strncasecmp(rest.data, "iB", 2) == 0);
    return !is_bytes ? 0 : prefix ? (double)(INT64_C(1024) << 10 * (prefix - prefixes)) : 1;
}

/* The digits are read here because strtod follows the locale. */
static frit_status read_size(int option, frit_str value, bool may_be_share, int64_t *out) {
    double number = 0, scale = 1;
    size_t i = 0;
    for (bool past_point = false; i < value.size; i++) {
        if (value.data[i] == '.' && !past_point) {
            past_point = true;
        } else if (value.data[i] >= '0' && value.data[i] <= '9') {
            number = 10 * number + (value.data[i] - '0');
            scale *= past_point ? 10 : 1;
        } else {
            break;
        }
    }
    i += i < value.size && value.data[i] == ' ';
    frit_str unit = {i ? value.data + i : value.data, value.size - i};
    double bytes = number / scale * unit_bytes(unit);
    if (!(bytes >= 1 && bytes < 0x1p62) || (frit_str_is(unit, "%") && (!may_be_share || number / scale > 100)))
        return bad_value(option, value, NULL);
    *out = (int64_t)bytes;
    return NULL;
}

static frit_status set_memory_limit(frit_options *options, frit_str value) {
    FRIT_TRY(read_size(OPTION_MEMORY_LIMIT, value, true, &options->memory_limit));
    options->memory_limit_source = NULL;
    return NULL;
}

static frit_status set_cache_limit(frit_options *options, frit_str value) {
    return read_size(OPTION_CACHE_LIMIT, value, false, &options->cache_limit);
}

static frit_status set_timeout(frit_options *options, frit_str value) {
    int seconds = read_count(value);
    if (!seconds)
        return bad_value(OPTION_TIMEOUT, value, NULL);
    options->timeout = seconds;
    return NULL;
}

static frit_status set(frit_options *options, int option, const char *called, frit_str value) {
    static frit_status (*const setters[])(frit_options *, frit_str) = {
#define FRIT_OPTION(name, ...) set_##name,
#include "base/options.def"
#undef FRIT_OPTION
    };
    return frit_status_wrap(setters[option](options, value), "%s", called);
}

/* The option that a bare name is, or is a misspelling of; or -1. */
static int closest_option(frit_str name) {
    const char *names[OPTION_COUNT];
    for (int option = 0; option < OPTION_COUNT; option++)
        names[option] = frit_option_table[option].name;
    const char *closest = frit_closest_word(name, names, OPTION_COUNT);
    int option = OPTION_COUNT - 1;
    while (option >= 0 && names[option] != closest)
        option--;
    return option;
}

/* For a key, the first words are those that JAX's users know from XLA. */
static frit_status no_such(const char *kind, frit_str typed, const char *suggestion) {
    if (suggestion)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "No such %s: '%.*s'; did you mean '%s'?", kind, FRIT_STR_ARG(typed),
                           suggestion);
    return frit_errorf(FRIT_INVALID_ARGUMENT, "No such %s: '%.*s'; Frit's docs/options.md lists them all", kind,
                       FRIT_STR_ARG(typed));
}

frit_status frit_set_option(frit_options *options, frit_str name, frit_str value) {
    int option = closest_option(name);
    const char *right = option < 0 ? NULL : frit_option_table[option].name;
    return right && frit_str_is(name, right) ? set(options, option, right, value) : no_such("option", name, right);
}

frit_status frit_set_program_option(frit_options *options, frit_str key, frit_str value) {
    if (frit_str_starts_with(key, "xla_"))
        return NULL;
    int option = closest_option(after(after(key, KEY_PREFIX), VARIABLE_PREFIX));
    if (option < 0)
        return no_such("compile option", key, NULL);
    const frit_option_info *info = &frit_option_table[option];
    if (!info->key)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "'%.*s' cannot be set for one program; set %s before Frit starts",
                           FRIT_STR_ARG(key), info->variable);
    return frit_str_is(key, info->key) ? set(options, option, info->key, value)
                                       : no_such("compile option", key, info->key);
}

/* A variable that resembles no option may belong to a script or a build, and so is no error. */
static frit_status check_variable(frit_str variable, frit_log_level log) {
    int option = closest_option(after(variable, VARIABLE_PREFIX));
    if (option < 0)
        frit_log(log, FRIT_LOG_WARNING, "%.*s is no option of Frit's, and is ignored", FRIT_STR_ARG(variable));
    else if (!frit_str_is(variable, frit_option_table[option].variable))
        return no_such("variable", variable, frit_option_table[option].variable);
    return NULL;
}

frit_status frit_options_from_environment(frit_options *out) {
    int threads = (int)frit_min(frit_usable_processors(), LARGEST_COUNT);
    frit_memory_allowance memory = frit_usable_memory();
    *out = (frit_options){.threads = threads,
                          .isa = frit_best_isa(),
                          .devices = 1,
                          .memory_limit = frit_max(memory.free - memory.free / SPARED_SHARE, 1),
                          .memory_limit_source = memory.source,
                          .cache_limit = DEFAULT_CACHE_BYTES,
                          .perf_map = getenv("PERF_BUILDID_DIR") != NULL /* perf sets it for its children. */};
    for (int option = 0; option < OPTION_COUNT; option++) {
        const char *value = getenv(frit_option_table[option].variable);
        if (value && *value)
            FRIT_TRY(set(out, option, frit_option_table[option].variable, frit_str_of(value)));
    }
    for (char **entry = frit_environment(); entry && *entry; entry++) {
        frit_str variable = {*entry, strcspn(*entry, "=")};
        if (frit_str_starts_with(variable, VARIABLE_PREFIX) && !frit_str_is(variable, PYTHONS_VARIABLE))
            FRIT_TRY(check_variable(variable, out->log));
    }
    return NULL;
}
