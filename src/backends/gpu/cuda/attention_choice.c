/* Decides whether cuDNN computes a program's attention: each op must mean what cuDNN's graph does, cuDNN must have a
 * plan for it, and a small op of its kind must give the evaluator's result on the card. */
#include "backends/gpu/cards.h"
#include "backends/gpu/cuda/attention.h"
#include "base/log.h"
#include "ir/attention.h"
#include "ir/builder.h"
#include "ir/eval/eval.h"
#include "ops/scalar.h"
#include "runtime/segments.h"

#include <math.h>

#define ROLE(name) FRIT_ATTENTION_##name

enum { OLDEST_CARD = 80, MOST_DEPTH = 10, MOST_ELEMENTS = 1 << 20, LENGTH = 64, MOST_OPERANDS = 3 };

typedef struct trial {
    frit_arena arena;
    frit_gpu *gpu;
    frit_dtype dtype;
    bool is_causal;
} trial;

/* Two heads, with two groups of queries each. */
static void run_trial(void *context) {
    enum { KEY, DEPTH, WIDTH, HEAD, GROUP, ROW };
    trial *t = context;
    frit_arena *arena = &t->arena;
    frit_driver *driver = &t->gpu->driver;
    int count = 5 + t->is_causal;
    frit_type queries = {t->dtype, FRIT_INTS(LENGTH, 2, 2, 32)}, keys = {t->dtype, FRIT_INTS(LENGTH, 2, 32)};
    frit_type scalar = {.dtype = FRIT_F32}, ends = {FRIT_I64, FRIT_INTS(LENGTH)};
    const frit_type types[] = {queries, keys, keys, scalar, scalar, ends};
    int64_t roles[] = {ROLE(QUERIES), ROLE(KEYS), ROLE(VALUES), ROLE(SCALE), ROLE(FILL), ROLE(END), 0};
    int64_t ranks[] = {4, 3, 3, 0, 0, 1, 0};
    int64_t axes[15] = {ROW, HEAD, GROUP, DEPTH, KEY, HEAD, DEPTH, KEY, HEAD, WIDTH, ROW};
    memcpy(axes + 10 + t->is_causal, (int64_t[]){ROW, HEAD, GROUP, WIDTH}, 4 * sizeof *axes);
    roles[count] = ROLE(OUTPUT), ranks[count] = 4;
    frit_attention_attrs attrs = {{roles, count + 1},
                                  {ranks, count + 1},
                                  {axes, 14 + t->is_causal},
                                  FRIT_INTS(t->dtype),
                                  FRIT_FILL_REPLACES,
                                  FRIT_F32,
                                  t->dtype};
    frit_builder b = frit_builder_begin(arena);
    const frit_node *operands[FRIT_COUNT(types)];
    const void *on_host[FRIT_COUNT(types)], *right;
    void *on_card[FRIT_COUNT(types)];
    for (int k = 0; k < count; k++) {
        int64_t bytes = frit_type_bytes(types[k]);
        char *elements = frit_arena_bytes(arena, (size_t)bytes);
        for (int64_t i = 0; i < frit_type_elements(types[k]); i++)
            frit_store_number(types[k].dtype, elements + i * frit_dtypes[types[k].dtype].bytes,
                              k < 3    ? (double)((i * i + k) % 23 - i % 19) / 8
                              : k == 3 ? 0.125
                              : k == 4 ? -1e30
                                       : (double)i + 1);
        operands[k] = frit_build_parameter(&b, types[k]);
        on_host[k] = elements;
        on_card[k] = frit_map_in_arena(arena, driver, (size_t)bytes);
        frit_require(frit_driver_write(driver, FRIT_COMPUTE_QUEUE, (frit_copy){on_card[k], elements, bytes, NULL}));
    }
    const frit_node *node = frit_build(
        &b, (frit_node){FRIT_OP_ATTENTION, .operands = operands, .operand_count = count, .attrs.attention = &attrs});
    frit_routine routine;
    const char *reason = frit_bind_cudnn_attention(arena, &t->gpu, 1, frit_operation_of(arena, node), &routine);
    if (reason)
        frit_fail(FRIT_UNAVAILABLE, "in a trial, %s", reason);
    int64_t bytes = frit_type_bytes(queries);
    void *output = frit_map_in_arena(arena, driver, (size_t)bytes);
    char *found = frit_arena_bytes(arena, (size_t)bytes);
    frit_call call = {on_card, &output, frit_map_in_arena(arena, driver, routine.workspace_bytes), .driver = driver};
    frit_require(routine.run(routine.state, &call));
    frit_require(frit_driver_read(driver, FRIT_COMPUTE_QUEUE, (frit_copy){found, output, bytes, NULL}));
    frit_evaluate_node(arena, node, on_host, &right);
    for (int64_t at = 0; at < bytes; at += 2) {
        double x = frit_load_number(t->dtype, found + at), y = frit_load_number(t->dtype, (const char *)right + at);
        if (!(fabs(x - y) <= (t->dtype == FRIT_F16 ? 0x1p-8 : 0x1p-5)))
            frit_fail(FRIT_INTERNAL, "it gave %g for %g in a trial; please report it", x, y);
    }
}

/* A trial that had no memory is no verdict. */
static bool passes_trial(frit_gpu *gpu, const frit_options *options, frit_dtype dtype, bool is_causal) {
    enum { UNTRIED, PASSED, FAILED };
    static atomic_int outcomes[2][2];
    atomic_int *outcome = &outcomes[dtype == FRIT_F16][is_causal];
    if (*outcome == UNTRIED) {
        trial t = {frit_arena_begin(frit_system_allocator()), gpu, dtype, is_causal};
        frit_status failure = frit_catch(run_trial, &t);
        frit_arena_end(&t.arena);
        *outcome = !failure ? PASSED : frit_status_code(failure) == FRIT_RESOURCE_EXHAUSTED ? UNTRIED : FAILED;
        if (failure)
            frit_log(options->log, FRIT_LOG_WARNING, "cuDNN is not used for attention in %s: %s",
                     frit_dtypes[dtype].name, frit_status_message(failure));
        frit_status_free(failure);
    }
    return *outcome == PASSED;
}

/* NULL unless it is a small function of constants. */
static const void *value_of(frit_arena *arena, const frit_node *node, int depth) {
    const void *operands[MOST_OPERANDS], *value;
    bool is_simple = node->op == FRIT_OP_CONSTANT || node->op == FRIT_OP_IOTA || node->op == FRIT_OP_RESHAPE ||
                     node->op == FRIT_OP_BROADCAST || frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE);
    if (!is_simple || depth > MOST_DEPTH || node->operand_count > MOST_OPERANDS ||
        frit_type_elements(node->type) > MOST_ELEMENTS)
        return NULL;
    for (int k = 0; k < node->operand_count; k++)
        if (!(operands[k] = value_of(arena, node->operands[k], depth + 1)))
            return NULL;
    frit_evaluate_node(arena, node, operands, &value);
    return value;
}

static const char *why_unlike_graph(frit_arena *arena, const frit_node *node, const frit_attention *a) {
    if (a->is_gradient || frit_attention_has(a, ROLE(SUM)))
        return "the program takes its gradient";
    bool has_end = frit_attention_has(a, ROLE(END));
    if (a->operand_count != 5 + has_end)
        return "it has a bias, a cap, dropout, or a mask that is not causal";
    const float *scale = value_of(arena, node->operands[a->arrays[ROLE(SCALE)].position], 0);
    if (!scale || !(*scale > 0))
        return "its scale is not a positive constant";
    if (!has_end)
        return NULL;
    const frit_attention_array *end = &a->arrays[ROLE(END)];
    const float *fill = value_of(arena, node->operands[a->arrays[ROLE(FILL)].position], 0);
    const int64_t *ends = value_of(arena, node->operands[end->position], 0);
    bool is_causal = ends && end->axes.count == 1 && !(a->head_axes >> end->axes.at[0] & 1) &&
                     a->sizes[end->axes.at[0]] == a->sizes[FRIT_AXIS_KEY];
    for (int64_t row = 0; is_causal && row < a->sizes[FRIT_AXIS_KEY]; row++)
        is_causal = ends[row] == row + 1;
    return !is_causal                ? "its mask is not causal"
           : fill && *fill <= -1e29F ? NULL
                                     : "its masked scores are not low enough to be left out";
}

static const char *why_not_op(frit_arena *arena, const frit_options *options, const frit_node *node) {
    frit_attention a;
    frit_describe_attention_node(node, &a);
    const char *reason = why_unlike_graph(arena, node, &a);
    if (reason)
        return reason;
    frit_cards cards = frit_choose_cards(options);
    if (((frit_cuda_card *)cards.at[0])->architecture < OLDEST_CARD)
        return "it needs compute capability 8.0";
    frit_status failure = frit_try_cuda_library(cards.at[0], options, FRIT_CUDNN);
    reason = failure ? frit_format(arena, "%s", frit_status_message(failure))
                     : frit_bind_cudnn_attention(arena, cards.at, cards.count, frit_operation_of(arena, node),
                                                 &(frit_routine){0});
    frit_status_free(failure);
    if (!reason &&
        !passes_trial(cards.at[0], options, a.arrays[ROLE(QUERIES)].dtype, frit_attention_has(&a, ROLE(END))))
        return "attention of this kind did not pass its trial";
    return reason;
}

static const char *why_not(frit_arena *arena, const frit_options *options, const frit_function *function) {
    const char *reason = NULL;
    for (int i = 0; i < function->node_count && !reason; i++) {
        const frit_node *node = function->nodes[i];
        if (node->op == FRIT_OP_ATTENTION || node->op == FRIT_OP_ATTENTION_GRADIENT)
            reason = why_not_op(arena, options, node);
        for (int r = 0; r < node->region_count && !reason; r++)
            reason = why_not(arena, options, node->regions[r]);
    }
    return reason;
}

bool frit_cudnn_takes_attention(frit_arena *arena, const frit_options *options, const frit_function *function) {
    frit_arena *scratch = frit_arena_child(arena);
    const char *reason = why_not(scratch, options, function);
    frit_log(options->log, FRIT_LOG_INFO, "cuDNN is %sused for attention%s%s", reason ? "not " : "", reason ? ": " : "",
             reason ? reason : "");
    frit_arena_end(scratch);
    return !reason;
}

frit_routine frit_bind_taken_attention(frit_arena *arena, const frit_options *options,
                                       const frit_operation *operation) {
    frit_cards cards = frit_choose_cards(options);
    frit_routine routine;
    const char *reason = frit_bind_cudnn_attention(arena, cards.at, cards.count, operation, &routine);
    if (reason)
        frit_fail(FRIT_INTERNAL, "cuDNN no longer takes an attention: %s; FRIT_WITHOUT=cudnn avoids it", reason);
    return routine;
}
