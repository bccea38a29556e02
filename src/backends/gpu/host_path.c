#include "backends/gpu/host_path.h"

#include <stdlib.h>

/* One of the step's buffers. Two that are the same on the card are the same on the host. */
typedef struct staged_array {
    int64_t offset, bytes;
    bool is_read, is_written;
} staged_array;

typedef struct staging {
    frit_routine on_host;
    staged_array *arrays;
    int count, first_result;
    int64_t workspace_at, addresses_at;
} staging;

static frit_status run_in(const staging *s, const frit_call *call, char *memory) {
    void **addresses = (void **)(memory + s->addresses_at);
    for (int i = 0; i < s->count; i++) {
        addresses[i] = memory + s->arrays[i].offset;
        if (s->arrays[i].is_read)
            FRIT_TRY(frit_driver_read(call->driver, FRIT_COMPUTE_QUEUE,
                                      (frit_copy){addresses[i], call->operands[i], s->arrays[i].bytes, NULL}));
    }
    frit_call own = {
        addresses,    addresses + s->first_result, memory + s->workspace_at, call->threads,      call->host_context,
        call->cancel, &frit_host_driver,           call->run_state,          .arrays = addresses};
    FRIT_TRY(s->on_host.run(s->on_host.state, &own));
    for (int i = 0; i < s->count; i++)
        if (s->arrays[i].is_written)
            FRIT_TRY(frit_driver_write(call->driver, FRIT_COMPUTE_QUEUE,
                                       (frit_copy){call->operands[i], addresses[i], s->arrays[i].bytes, NULL}));
    return NULL;
}

static frit_status run_staged(const void *state, const frit_call *call) {
    const staging *s = state;
    void *memory;
    if (posix_memalign(&memory, FRIT_ALIGNMENT, (size_t)s->addresses_at + sizeof(void *) * ((size_t)s->count + 1)))
        return frit_out_of_memory();
    frit_status status = run_in(s, call, memory);
    free(memory);
    return status;
}

frit_routine frit_stage_through_host(frit_arena *arena, const frit_image *image, const frit_image_step *step,
                                     frit_routine on_host) {
    frit_ints buffers = frit_image_list(image, step->arrays);
    bool is_fusion = step->kind == FRIT_STEP_FUSION;
    int64_t inputs = is_fusion ? image->calls.at[step->fusion.calls.first].input_count : step->library.operand_count;
    staging s = {on_host, FRIT_ARRAY(arena, staged_array, buffers.count), buffers.count,
                 .first_result = is_fusion ? 0 : (int)inputs};
    for (int i = 0; i < s.count; i++) {
        int first = frit_ints_find(buffers, buffers.at[i]);
        int64_t bytes = image->buffers.at[buffers.at[i]].bytes;
        /* A nest may update its result in place, so that is read too. */
        s.arrays[i] = (staged_array){first < i ? s.arrays[first].offset : s.workspace_at, bytes,
                                     is_fusion || i < inputs, i >= inputs};
        s.workspace_at += first < i ? 0 : frit_round_up(bytes, FRIT_ALIGNMENT);
    }
    s.addresses_at = s.workspace_at + frit_round_up((int64_t)on_host.workspace_bytes, FRIT_ALIGNMENT);
    return (frit_routine){.run = run_staged, FRIT_COPY(arena, staging, &s, 1), 0, on_host.hook};
}

bool frit_runs_on_host(frit_routine routine) {
    return routine.run == run_staged;
}
