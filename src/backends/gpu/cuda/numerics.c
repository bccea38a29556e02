#include "backends/gpu/cuda/numerics.h"

#include "base/log.h"

#include <stdio.h>

enum { LONGEST_REASON = 512 };

frit_numerics_functions frit_numerics;

static bool has_empty_array(const frit_operation *operation) {
    for (int i = 0; i < operation->operand_count; i++)
        if (!frit_type_elements(operation->operand_types[i]))
            return true;
    return !operation->operand_count || !operation->result_count || !frit_type_elements(operation->result_types[0]);
}

static const char *bind(const frit_numerics_request *request, frit_cuda_library library, frit_routine *out) {
    const frit_options *options = &request->program->options;
    if (options->strict)
        return "the program is strict";
    if (has_empty_array(request->operation))
        return "an array is empty";
    frit_status failure = frit_try_cuda_library(request->gpu, options, library);
    if (failure) {
        char reason[LONGEST_REASON];
        (void)snprintf(reason, sizeof reason, "%s", frit_status_message(failure));
        frit_status_free(failure);
        return frit_format(request->program->arena, "%s", reason);
    }
    return library == FRIT_CUFFT ? frit_bind_cufft(request, out) : frit_bind_cusolver(request, out);
}

bool frit_find_cuda_numerics(const frit_numerics_request *request, frit_routine *out) {
    const frit_operation *operation = request->operation;
    if (operation->op != FRIT_OP_FFT && !frit_is_for_cusolver(operation))
        return false;
    frit_cuda_library library = operation->op == FRIT_OP_FFT ? FRIT_CUFFT : FRIT_CUSOLVER;
    const char *reason = bind(request, library, out);
    frit_str name = operation->op == FRIT_OP_CUSTOM_CALL ? operation->attrs.custom_call->call_target_name
                                                         : frit_str_of(frit_ops[operation->op].name);
    frit_log(request->program->options.log, FRIT_LOG_INFO, "%s is %sused for %.*s%s%s",
             frit_cuda_library_names[library], reason ? "not " : "", FRIT_STR_ARG(name), reason ? ": " : "",
             reason ? reason : "");
    return !reason;
}

/* If the cause is a fault on the card, waiting brings that to light. */
frit_status frit_numerics_outcome(frit_gpu *gpu, frit_cuda_library library, unsigned code) {
    if (!code)
        return NULL;
    FRIT_TRY(frit_driver_finish(&gpu->driver));
    return frit_errorf(FRIT_UNAVAILABLE, "%s failed with error %u; FRIT_WITHOUT=%s has the CPU do its work",
                       frit_cuda_library_names[library], code, library == FRIT_CUFFT ? "cufft" : "cusolver");
}
