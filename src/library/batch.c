#include "library/batch.h"

#include <math.h>

enum { CHUNKS_PER_SLOT = 8 }; /* Enough to even out unequal items and late starters. */

typedef struct batch_job {
    const frit_batch *batch;
    char *workspace;
    frit_batch_body body;
    void *context;
} batch_job;

frit_batch frit_plan_batch(const frit_machine *machine, int threads, int64_t count, double item_cycles,
                           size_t slot_bytes) {
    double worth = fmin(frit_tasks_worth(machine, item_cycles * (double)count), (double)frit_min(threads, count));
    frit_batch batch = {.count = count, .slots = worth < 1 ? 1 : (int)worth};
    batch.chunk = frit_ceil_div(count, (int64_t)batch.slots * CHUNKS_PER_SLOT);
    frit_reserve(&batch.slot_bytes, slot_bytes);
    return batch;
}

static void run_chunk(void *context, int64_t chunk, int slot) {
    const batch_job *job = context;
    const frit_batch *batch = job->batch;
    void *scratch = batch->slot_bytes ? job->workspace + (size_t)slot * batch->slot_bytes : NULL;
    job->body(job->context, chunk * batch->chunk, frit_min((chunk + 1) * batch->chunk, batch->count), scratch);
}

void frit_run_batch(const frit_batch *batch, frit_threads *threads, void *workspace, frit_batch_body body,
                    void *context) {
    if (batch->slots == 1 || frit_threads_count(threads) == 1) {
        body(context, 0, batch->count, workspace);
        return;
    }
    batch_job job = {.batch = batch, .workspace = workspace, .body = body, .context = context};
    frit_parallel_for(frit_threads_narrow(threads, batch->slots), frit_ceil_div(batch->count, batch->chunk), run_chunk,
                      &job);
}
