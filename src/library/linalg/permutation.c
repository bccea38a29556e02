/* `frit.lu_permutation` is JAX's `lu_pivots_to_permutation`: it starts from 0, 1, 2... and exchanges each element in
 * turn with the one that its pivot names. A pivot out of range does what it does in JAX's own loop, where a negative
 * index counts from the end, a read is clamped and a write is dropped. */
#include "library/linalg/handlers.h"

typedef struct permutations {
    frit_batch batch;
    int64_t pivots, size;
} permutations;

typedef struct permutation_job {
    const permutations *p;
    const frit_call *call;
} permutation_job;

static void permute(void *context, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    const permutation_job *job = context;
    int64_t count = job->p->pivots, size = job->p->size;
    for (int64_t item = begin; item < end; item++) {
        const int32_t *pivots = (const int32_t *)job->call->operands[0] + item * count;
        int32_t *order = (int32_t *)job->call->results[0] + item * size;
        for (int64_t i = 0; i < size; i++)
            order[i] = (int32_t)i;
        for (int64_t i = 0; i < count; i++) {
            if (pivots[i] == i)
                continue;
            int64_t other = pivots[i] < 0 ? pivots[i] + size : pivots[i], read = frit_min(frit_max(other, 0), size - 1);
            int32_t moved = order[i];
            order[i] = order[read];
            if (read == other)
                order[other] = moved;
        }
    }
}

static frit_status run_permutations(const void *state, const frit_call *call) {
    const permutations *p = state;
    frit_run_batch(&p->batch, call->threads, NULL, permute, &(permutation_job){p, call});
    return NULL;
}

frit_routine frit_prepare_lu_permutation(frit_arena *arena, const frit_library_options *options,
                                         const frit_operation *operation) {
    frit_check_own_call(operation, operation->operand_count == 1 && operation->result_count == 1,
                        "one operand and one result");
    frit_type from = operation->operand_types[0], to = operation->result_types[0];
    frit_ints batch = {from.shape.at, from.shape.count - 1};
    frit_check_own_call(operation,
                        from.dtype == FRIT_I32 && to.dtype == FRIT_I32 && batch.count >= 0 &&
                            frit_ints_equal(batch, (frit_ints){to.shape.at, to.shape.count - 1}) &&
                            from.shape.at[batch.count] <= to.shape.at[batch.count] &&
                            to.shape.at[batch.count] <= INT32_MAX,
                        "i32 pivots, and for each list of them an i32 permutation that is no shorter");
    permutations p = {.pivots = from.shape.at[batch.count], .size = to.shape.at[batch.count]};
    p.batch = frit_plan_batch(frit_library_machine(options), options->threads, p.size ? frit_ints_product(batch) : 0,
                              4 * (double)p.size, 0);
    return (frit_routine){.run = run_permutations, FRIT_COPY(arena, permutations, &p, 1), 0};
}
