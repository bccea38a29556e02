#include "api/isa_check.h"

#include "api/executable.h"
#include "api/sampler.h"
#include "base/log.h"
#include "ops/scalar.h"

#include <math.h>
#include <stdlib.h>

typedef enum verdict { UNTRIED, PASSED, FAILED } verdict;

static _Atomic verdict neon_verdict;
static _Thread_local bool is_checking; /* The check's own compiles need none. */

typedef struct check {
    frit_arena arena;
    frit_isa isa;
} check;

/* Memory that was freed may still hold the right results. */
static void *scrubbed_bytes(frit_arena *arena, size_t size) {
    return memset(frit_arena_bytes(arena, size), 0x55, size);
}

static void *const *run_sampler(frit_arena *arena, const frit_sampler *sampler, frit_isa isa) {
    frit_compile_request request = {.module = &sampler->module, .options = {.threads = 1, .isa = isa, .devices = 1}};
    const frit_executable *executable = frit_compile_in(arena, &request);
    const frit_function *main = sampler->module.main;
    void **results = FRIT_ARRAY(arena, void *, main->result_count);
    for (int i = 0; i < main->result_count; i++)
        results[i] = scrubbed_bytes(arena, (size_t)frit_type_bytes(main->results[i]->type));
    void *scratch = scrubbed_bytes(arena, frit_executable_describe(executable)->scratch_bytes);
    frit_require(frit_execute(executable, &(frit_run_request){sampler->arguments, results, .scratch = scratch}));
    return results;
}

/* Bit for bit, except that all NaNs are alike. */
static void compare_result(frit_arena *arena, const frit_node *result, const char *found, const char *expected) {
    frit_dtype dtype = result->type.dtype;
    for (int64_t at = 0; at < frit_type_bytes(result->type); at += frit_dtypes[dtype].bytes) {
        if (memcmp(found + at, expected + at, (size_t)frit_dtypes[dtype].bytes) == 0)
            continue;
        double own = frit_load_number(dtype, found + at), right = frit_load_number(dtype, expected + at);
        if (!isnan(own) || !isnan(right))
            frit_fail(FRIT_INTERNAL, "%s gave %.17g for %.17g, in a %s", frit_ops[result->op].name, own, right,
                      frit_type_name(arena, result->type));
    }
}

static void compare_with_portable(void *context) {
    check *c = context;
    frit_sampler sampler = frit_make_sampler(&c->arena);
    void *const *expected = run_sampler(&c->arena, &sampler, FRIT_ISA_PORTABLE);
    void *const *found = run_sampler(&c->arena, &sampler, c->isa);
    for (int i = 0; i < sampler.module.main->result_count; i++)
        compare_result(&c->arena, sampler.module.main->results[i], found[i], expected[i]);
}

frit_status frit_check_isa(frit_isa isa) {
    check c = {frit_arena_begin(frit_system_allocator()), isa};
    is_checking = true;
    frit_status status = frit_catch(compare_with_portable, &c);
    is_checking = false;
    frit_arena_end(&c.arena);
    return status;
}

/* Threads that arrive together each run the check, and the first verdict stands. A lock could be held across a fork. */
frit_status frit_settle_isa(frit_isa *isa) {
    if (*isa != FRIT_ISA_NEON || is_checking || !frit_isa_available(*isa))
        return NULL;
    if (neon_verdict == UNTRIED) {
        frit_status fault = frit_check_isa(*isa);
        if (frit_status_code(fault) == FRIT_RESOURCE_EXHAUSTED)
            return fault;
        if (atomic_compare_exchange_strong(&neon_verdict, &(verdict){UNTRIED}, fault ? FAILED : PASSED) && fault)
            frit_log(FRIT_LOG_WARNING, FRIT_LOG_WARNING,
                     "NEON failed Frit's self-check, and is not used; please report it: %s",
                     frit_status_message(fault));
        frit_status_free(fault);
    }
    *isa = neon_verdict == PASSED ? FRIT_ISA_NEON : FRIT_ISA_PORTABLE;
    return NULL;
}

/* An error is left for the opening of the devices or the first compile, which meets it again and can report it. */
const char *frit_why_no_code_generator(void) {
    frit_options options;
    frit_status error = frit_options_from_environment(&options);
    const char *asked = getenv("FRIT_ISA");
    bool is_chosen = error || (asked && *asked) || !frit_has_chosen_cpu(&options);
    if (!is_chosen)
        error = frit_settle_isa(&options.isa);
    frit_status_free(error);
    if (is_chosen || options.isa != FRIT_ISA_PORTABLE)
        return NULL;
    return neon_verdict == FAILED ? "NEON failed Frit's self-check" : "this processor has neither AVX2 nor NEON";
}
