#include "tensorflow/seeds.h"

#include "base/table.h"

/* The state is Threefry's key and its counter, so distinct keys give independent numbers. */
static frit_status draw(const void *state, const frit_call *call) {
    (void)state;
    frit_tf_seeds *seeds = call->host_context;
    uint64_t words[] = {frit_hash_word(seeds->seed[0], seeds->draws++), seeds->seed[1]};
    memcpy(call->results[0], words, sizeof words);
    return NULL;
}

bool frit_tf_find_seed_call(void *context, frit_arena *arena, const frit_operation *operation, frit_routine *out) {
    (void)context;
    (void)arena;
    *out = (frit_routine){.run = draw};
    return frit_operation_calls(operation, "frit.seed") && operation->result_count == 1 &&
           frit_type_equal(operation->result_types[0], (frit_type){FRIT_U64, FRIT_INTS(2)});
}
