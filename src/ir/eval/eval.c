/* Functions, control flow, and the choice of an evaluator for each op. */
#include "ir/eval/eval.h"

#include "ir/eval/parts.h"

static void copy_value(void *to, const void *from, frit_type type) {
    if (frit_type_bytes(type))
        memcpy(to, from, (size_t)frit_type_bytes(type));
}

static void run_on(const frit_eval_frame *frame, const void *const *arguments) {
    for (int i = 0; i < frame->function->parameter_count; i++)
        copy_value(frit_eval_frame_parameter(frame, i), arguments[i], frame->function->nodes[i]->type);
    frit_eval_frame_run(frame);
}

static void call(const frit_eval_frame *frame, const void *const *arguments, void *const *results) {
    run_on(frame, arguments);
    for (int i = 0; i < frame->function->result_count; i++)
        copy_value(results[i], frit_eval_frame_result(frame, i), frame->function->results[i]->type);
}

static void eval_constant(const frit_evaluation *e) {
    copy_value(e->results[0], e->node->attrs.constant->value.data, e->node->type);
}

static void eval_token(const frit_evaluation *e) {
    (void)e;
}

static void eval_barrier(const frit_evaluation *e) {
    for (int i = 0; i < e->node->operand_count; i++)
        copy_value(e->results[i], e->operands[i], frit_eval_type(e, i));
}

static void eval_while(const frit_evaluation *e) {
    frit_eval_frame condition = frit_eval_frame_begin(e->scratch, e->node->regions[0]);
    frit_eval_frame body = frit_eval_frame_begin(e->scratch, e->node->regions[1]);
    const void *const *carries = (const void *const *)e->results;
    eval_barrier(e);
    for (run_on(&condition, carries); frit_load_bits(FRIT_BOOL, frit_eval_frame_result(&condition, 0));
         run_on(&condition, carries))
        call(&body, carries, e->results);
}

static void eval_case(const frit_evaluation *e) {
    int64_t index = frit_load_integer(FRIT_I32, e->operands[0]), last = e->node->region_count - 1;
    frit_eval_frame branch =
        frit_eval_frame_begin(e->scratch, e->node->regions[index < 0 || index > last ? last : index]);
    call(&branch, e->operands + 1, e->results);
}

static void eval_call(const frit_evaluation *e) {
    frit_eval_frame callee = frit_eval_frame_begin(e->scratch, e->node->regions[0]);
    call(&callee, e->operands, e->results);
}

static frit_evaluator *evaluator_of(const frit_node *node) {
    static frit_evaluator *const evaluators[FRIT_OP_COUNT] = {
        [FRIT_OP_CONSTANT] = eval_constant,
        [FRIT_OP_IOTA] = frit_eval_iota,
        [FRIT_OP_AFTER_ALL] = eval_token,
        [FRIT_OP_OPTIMIZATION_BARRIER] = eval_barrier,
        [FRIT_OP_CONCATENATE] = frit_eval_concatenate,
        [FRIT_OP_GATHER] = frit_eval_gather,
        [FRIT_OP_DYNAMIC_UPDATE_SLICE] = frit_eval_update_slice,
        [FRIT_OP_SCATTER] = frit_eval_scatter,
        [FRIT_OP_REDUCE] = frit_eval_reduce,
        [FRIT_OP_SCAN] = frit_eval_scan,
        [FRIT_OP_REDUCE_WINDOW] = frit_eval_reduce_window,
        [FRIT_OP_SELECT_AND_SCATTER] = frit_eval_select_and_scatter,
        [FRIT_OP_REPACK] = frit_eval_repack,
        [FRIT_OP_RNG_BIT_GENERATOR] = frit_eval_rng_bits,
        [FRIT_OP_DOT] = frit_eval_dot,
        [FRIT_OP_RAGGED_DOT] = frit_eval_ragged_dot,
        [FRIT_OP_CONVOLUTION] = frit_eval_convolution,
        [FRIT_OP_ATTENTION] = frit_eval_attention,
        [FRIT_OP_ATTENTION_GRADIENT] = frit_eval_attention,
        [FRIT_OP_SORT] = frit_eval_sort,
        [FRIT_OP_TOP_K] = frit_eval_top_k,
        [FRIT_OP_SEARCH] = frit_eval_search,
        [FRIT_OP_FFT] = frit_eval_fft,
        [FRIT_OP_CHOLESKY] = frit_eval_cholesky,
        [FRIT_OP_TRIANGULAR_SOLVE] = frit_eval_triangular_solve,
        [FRIT_OP_WHILE] = eval_while,
        [FRIT_OP_CASE] = eval_case,
        [FRIT_OP_CALL] = eval_call,
    };
    if (evaluators[node->op])
        return evaluators[node->op];
    if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return frit_eval_elementwise;
    if (frit_has_trait(node, FRIT_TRAIT_VIEW))
        return frit_eval_view;
    frit_fail_at(node, FRIT_UNIMPLEMENTED, "the evaluator cannot run this op");
}

static void evaluate(const frit_evaluation *e) {
    evaluator_of(e->node)(e);
    if (e->scratch->blocks)
        frit_arena_end(e->scratch);
}

static void **allocate_results(frit_arena *arena, const frit_node *node) {
    void **results = FRIT_ARRAY(arena, void *, frit_result_count(node));
    for (int i = 0; i < frit_result_count(node); i++)
        results[i] = frit_arena_bytes(arena, (size_t)frit_type_bytes(frit_result_type(node, i)));
    return results;
}

frit_eval_frame frit_eval_frame_begin(frit_arena *arena, const frit_function *function) {
    frit_eval_frame frame = {function, frit_arena_child(arena), FRIT_ARRAY(arena, void **, function->node_count),
                             FRIT_ARRAY(arena, const void **, function->node_count)};
    for (int id = 0; id < function->node_count; id++) {
        const frit_node *node = function->nodes[id];
        if (node->op == FRIT_OP_RESULT) {
            frame.values[id] = frame.values[node->operands[0]->id] + node->attrs.position->index;
            continue;
        }
        frame.values[id] = allocate_results(arena, node);
        frame.operands[id] = FRIT_ARRAY(arena, const void *, node->operand_count);
        for (int i = 0; i < node->operand_count; i++)
            frame.operands[id][i] = frame.values[node->operands[i]->id][0];
    }
    return frame;
}

void frit_eval_frame_run(const frit_eval_frame *frame) {
    const frit_function *function = frame->function;
    for (int id = function->parameter_count; id < function->node_count; id++)
        if (function->nodes[id]->op != FRIT_OP_RESULT)
            evaluate(&(frit_evaluation){frame->scratch, function->nodes[id], frame->operands[id], frame->values[id]});
}

void frit_evaluate_node(frit_arena *arena, const frit_node *node, const void *const *operands, const void **results) {
    void **room = allocate_results(arena, node);
    evaluate(&(frit_evaluation){frit_arena_child(arena), node, operands, room});
    for (int i = 0; i < frit_result_count(node); i++)
        results[i] = room[i];
}

void frit_evaluate(frit_arena *arena, const frit_function *function, const void *const *arguments,
                   const void **results) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_eval_frame frame = frit_eval_frame_begin(scratch, function);
    void **room = FRIT_ARRAY(scratch, void *, function->result_count);
    for (int i = 0; i < function->result_count; i++)
        room[i] = frit_arena_bytes(arena, (size_t)frit_type_bytes(function->results[i]->type));
    call(&frame, arguments, room);
    for (int i = 0; i < function->result_count; i++)
        results[i] = room[i];
    frit_arena_end(scratch);
}
