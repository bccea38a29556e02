/* Runs the stages that a product's method leaves, as passes over whole arrays before it and after it. */
#include "library/stages.h"

#include "library/prepare.h"

#include <stdatomic.h>

enum { TASKS_PER_THREAD = 8, MOST_ARRAYS = 32 };

typedef struct pass {
    const frit_stage *stage;
    const frit_call *call;
    const char *array;
    char *frames;
    int64_t tasks;
} pass;

static void run_rows(void *context, int64_t task, int worker) {
    const pass *p = context;
    int64_t pitch = frit_stage_row_bytes(p->stage);
    int64_t first = p->stage->rows * task / p->tasks, end = p->stage->rows * (task + 1) / p->tasks;
    frit_stage_tile tile = {first, end - first, 0, p->stage->columns, p->array + first * pitch, pitch};
    p->stage->run(p->stage, p->call, &tile, p->frames + worker * p->stage->frame_bytes);
}

void frit_run_whole_stage(const frit_stage *stage, const frit_call *call, const void *array, void *frames) {
    int64_t most = frit_min(stage->rows, TASKS_PER_THREAD * (int64_t)frit_threads_count(call->threads));
    double worth = frit_tasks_worth(frit_this_machine(), stage->cycles);
    pass p = {stage, call, array, frames, worth < (double)most ? frit_max((int64_t)worth, 1) : most};
    frit_parallel_for(call->threads, p.tasks, run_rows, &p);
}

/* The workspace has the method's own, which the passes use for their frames, and then the arrays. */
typedef struct surrounded {
    frit_routine method;
    frit_stages left;
    int64_t offsets[FRIT_ARRAYS]; /* In the workspace; or -1, if the call has the array or nobody needs it. */
} surrounded;

static frit_status run_surrounded(const void *state, const frit_call *call) {
    const surrounded *s = state;
    void *arrays[FRIT_ARRAYS] = {call->operands[FRIT_A], call->operands[FRIT_B], call->results[0]};
    for (int array = 0; array < FRIT_ARRAYS; array++) {
        if (s->offsets[array] >= 0)
            arrays[array] = (char *)call->workspace + s->offsets[array];
        if (array != FRIT_C && s->left.at[array])
            frit_run_whole_stage(s->left.at[array], call, arrays[array], call->workspace);
    }
    frit_call own = *call;
    own.operands = arrays;
    own.results = arrays + FRIT_C;
    FRIT_TRY(s->method.run(s->method.state, &own));
    if (s->left.at[FRIT_C])
        frit_run_whole_stage(s->left.at[FRIT_C], call, arrays[FRIT_C], call->workspace);
    return NULL;
}

static frit_routine prepare_stages(frit_arena *arena, const frit_library_options *options,
                                   const frit_operation *operation, frit_stages stages) {
    surrounded s = {.left = stages};
    s.method = (operation->op == FRIT_OP_DOT ? frit_prepare_staged_dot
                                             : frit_prepare_staged_convolution)(arena, options, operation, &s.left);
    int64_t bytes = (int64_t)s.method.workspace_bytes;
    bool is_done = true;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        bytes = frit_max(bytes, s.left.at[array] ? s.left.at[array]->frame_bytes * options->threads : 0);
    for (int array = 0; array < FRIT_ARRAYS; array++) {
        s.offsets[array] = -1;
        if (!stages.is_stored[array] && (s.left.at[array] || s.left.is_stored[array])) {
            s.offsets[array] = frit_round_up(bytes, FRIT_ALIGNMENT);
            bytes = s.offsets[array] + stages.at[array]->rows * frit_stage_row_bytes(stages.at[array]);
        }
        is_done &= !s.left.at[array] && s.offsets[array] < 0;
    }
    if (is_done)
        return s.method;
    const frit_packer *packer = s.method.packer;
    return (frit_routine){.run = run_surrounded,
                          FRIT_COPY(arena, surrounded, &s, 1),
                          (size_t)bytes,
                          .packer = packer && stages.is_stored[packer->operand] ? packer : NULL};
}

/* A product whose B, such as weights that are rounded to bf16, is computed and packed once. */
typedef struct kept_prologue {
    frit_routine usual, packed;
    const frit_stage *prologue;
    int64_t frames_offset; /* In the packer's scratch, which has B first. */
} kept_prologue;

static frit_status run_kept_prologue(const void *state, const frit_call *call) {
    const kept_prologue *k = state;
    const frit_routine *routine = call->packed ? &k->packed : &k->usual;
    return routine->run(routine->state, call);
}

static void compute_and_pack(const frit_packer *self, const void *source, void *packed, void *scratch,
                             frit_threads *threads) {
    const kept_prologue *k = self->state;
    void *arrays[MOST_ARRAYS] = {0};
    arrays[self->operand] = (void *)source;
    frit_run_whole_stage(k->prologue, &(frit_call){.threads = threads, .arrays = arrays}, scratch,
                         (char *)scratch + k->frames_offset);
    k->packed.packer->pack(k->packed.packer, scratch, packed, NULL, threads);
}

frit_routine frit_prepare_staged_product(frit_arena *arena, const frit_library_options *options,
                                         const frit_operation *operation, frit_stages stages) {
    static _Atomic int64_t serial; /* No two prologues are taken to be the same. */
    kept_prologue k = {prepare_stages(arena, options, operation, stages), .prologue = stages.at[FRIT_B]};
    if (!options->keeps_packings || !k.prologue || k.prologue->source < 0 || k.prologue->source >= MOST_ARRAYS)
        return k.usual;
    stages.at[FRIT_B] = NULL;
    stages.is_stored[FRIT_B] = true;
    k.packed = prepare_stages(arena, options, operation, stages);
    if (!k.packed.packer || k.packed.packer->operand != FRIT_B || k.packed.packer->also_reads_operand || k.usual.packer)
        return k.usual;
    k.frames_offset = frit_round_up(k.prologue->rows * frit_stage_row_bytes(k.prologue), FRIT_ALIGNMENT);
    int64_t number = ++serial;
    frit_packer packer = {k.prologue->source,
                          k.packed.packer->bytes,
                          frit_ints_copy(arena, (frit_ints){&number, 1}),
                          compute_and_pack,
                          FRIT_COPY(arena, kept_prologue, &k, 1),
                          .scratch_bytes = k.frames_offset + k.prologue->frame_bytes * options->threads};
    return (frit_routine){.run = run_kept_prologue,
                          packer.state,
                          (size_t)frit_max((int64_t)k.usual.workspace_bytes, (int64_t)k.packed.workspace_bytes),
                          .packer = FRIT_COPY(arena, frit_packer, &packer, 1)};
}
