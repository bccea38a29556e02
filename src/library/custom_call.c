/* The custom calls that the library serves itself. */
#include "base/os/entropy.h"
#include "library/linalg/handlers.h"

#include <errno.h>

static frit_status run_seed(const void *state, const frit_call *call) {
    (void)state;
    if (!frit_get_entropy(call->results[0], 2 * sizeof(uint64_t)))
        return frit_errorf(FRIT_UNAVAILABLE, "the system gave no random seed (error %d)", errno);
    return NULL;
}

static frit_status run_nothing(const void *state, const frit_call *call) {
    (void)state;
    (void)call;
    return NULL;
}

bool frit_prepare_custom_call(frit_arena *arena, const frit_library_options *options, const frit_operation *operation,
                              frit_routine *out) {
    /* JAX uses it to have its operands computed, though nothing needs them. */
    if (frit_operation_calls(operation, "dce_sink") && operation->result_count == 0) {
        *out = (frit_routine){.run = run_nothing, NULL, 0};
        return true;
    }
    if (!frit_operation_calls(operation, "frit.seed"))
        return frit_prepare_linalg_call(arena, options, operation, out) ||
               frit_prepare_sparse_product(arena, options, operation, out);
    if (operation->operand_count != 0 || operation->result_count != 1 ||
        !frit_type_equal(operation->result_types[0], (frit_type){FRIT_U64, FRIT_INTS(2)}))
        frit_fail_call(operation, FRIT_INVALID_ARGUMENT, "expected no operands and one result, %s", "a tensor<2xui64>");
    *out = (frit_routine){.run = run_seed, NULL, 0};
    return true;
}
