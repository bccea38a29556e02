#include "runtime/executor.h"

/* A copy is shared among the threads in pieces of this size: some microseconds each. */
enum { COPY_PIECE_BYTES = 256 << 10 };

typedef struct execution {
    const frit_plan *plan;
    const frit_routine *routines;
    const frit_run_request *request;
    void **addresses; /* Of each buffer. */
    void **arguments; /* Of the current step. */
} execution;

typedef struct copy_job {
    char *to;
    const char *from;
    int64_t bytes;
} copy_job;

static frit_status run_block(const execution *e, frit_block block);

size_t frit_executor_scratch_bytes(const frit_plan *plan) {
    int64_t most_arguments = 0;
    for (int i = 0; i < plan->step_count; i++)
        most_arguments = frit_max(most_arguments, plan->steps[i]->buffer_count);
    return (size_t)plan->scratch_bytes + (size_t)(plan->buffer_count + most_arguments) * sizeof(void *);
}

static void copy_piece(void *context, int64_t piece, int worker) {
    (void)worker;
    const copy_job *job = context;
    int64_t start = piece * COPY_PIECE_BYTES;
    memcpy(job->to + start, job->from + start, (size_t)frit_min(COPY_PIECE_BYTES, job->bytes - start));
}

static void copy_buffer(const execution *e, int from, int to) {
    copy_job job = {e->addresses[to], e->addresses[from], e->plan->buffers[to].bytes};
    if (job.bytes <= COPY_PIECE_BYTES)
        memcpy(job.to, job.from, (size_t)job.bytes);
    else
        frit_parallel_for(e->request->threads, frit_ceil_div(job.bytes, COPY_PIECE_BYTES), copy_piece, &job);
}

static frit_status run_routine(const execution *e, const frit_step *step) {
    for (int i = 0; i < step->buffer_count; i++)
        e->arguments[i] = e->addresses[step->buffers[i]];
    int operand_count = step->kind == FRIT_STEP_LIBRARY ? step->node->operand_count : 0;
    frit_call call = {e->arguments,        e->arguments + operand_count, e->addresses[step->workspace],
                      e->request->threads, e->request->host_context,     e->request->cancel};
    const frit_routine *routine = &e->routines[step->id];
    frit_status status = routine->run(routine->state, &call);
    return status ? frit_blame(status, frit_ops[step->node->op].name, step->node->location) : NULL;
}

static void trade_places(const execution *e, const frit_step *loop) {
    for (int i = 1; i < loop->buffer_count; i += 2) {
        void *carry = e->addresses[loop->buffers[i]];
        e->addresses[loop->buffers[i]] = e->addresses[loop->buffers[i + 1]];
        e->addresses[loop->buffers[i + 1]] = carry;
    }
}

static frit_status run_loop(const execution *e, const frit_step *step) {
    bool traded = false;
    for (;; traded = !traded) {
        FRIT_TRY(run_block(e, step->blocks[0]));
        if (!(*(const uint8_t *)e->addresses[step->buffers[0]] & 1))
            break;
        FRIT_TRY(run_block(e, step->blocks[1]));
        trade_places(e, step);
        FRIT_TRY(frit_check_cancel(e->request->cancel));
    }
    /* Only the carries' own memory is theirs after the loop. */
    if (traded) {
        trade_places(e, step);
        for (int i = 1; i < step->buffer_count; i += 2)
            copy_buffer(e, step->buffers[i + 1], step->buffers[i]);
    }
    return NULL;
}

static frit_status run_case(const execution *e, const frit_step *step) {
    int32_t index = *(const int32_t *)e->addresses[step->buffers[0]];
    return run_block(e, step->blocks[index >= 0 && index < step->block_count ? index : step->block_count - 1]);
}

static frit_status run_block(const execution *e, frit_block block) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        switch (step->kind) {
        case FRIT_STEP_FUSION:
        case FRIT_STEP_SMALL_LOOP:
        case FRIT_STEP_LIBRARY: FRIT_TRY(run_routine(e, step)); break;
        case FRIT_STEP_COPY: copy_buffer(e, step->buffers[0], step->buffers[1]); break;
        case FRIT_STEP_WHILE: FRIT_TRY(run_loop(e, step)); break;
        case FRIT_STEP_CASE: FRIT_TRY(run_case(e, step)); break;
        }
    }
    return NULL;
}

static void *address_of(const frit_plan_buffer *buffer, const frit_run_request *request) {
    switch (buffer->kind) {
    case FRIT_BUFFER_PARAMETER: return request->parameters[buffer->index];
    case FRIT_BUFFER_RESULT: return request->results[buffer->index];
    case FRIT_BUFFER_CONSTANT: return (void *)buffer->data;
    default: return (char *)request->scratch + buffer->offset;
    }
}

frit_status frit_run_plan(const frit_plan *plan, const frit_routine *routines, const frit_run_request *request) {
    void **addresses = (void **)((char *)request->scratch + plan->scratch_bytes);
    for (int i = 0; i < plan->buffer_count; i++)
        addresses[i] = address_of(&plan->buffers[i], request);
    return run_block(&(execution){plan, routines, request, addresses, addresses + plan->buffer_count}, plan->main);
}
