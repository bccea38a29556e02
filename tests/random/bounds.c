/* Walks a function with values and their errors. Ops that only move or choose elements are bounded here. */
#include "random/bounds.h"

#include "ir/compose.h"
#include "ir/eval/eval.h"
#include "ir/precision.h"
#include "passes/rewrite.h"

/* Well above what the generator asks for. */
enum { MOST_TRIPS = 20 };

double ulp_of(frit_dtype dtype, double magnitude) {
    const frit_dtype_info *format = &frit_dtypes[frit_real_dtype(dtype)];
    if (!isfinite(magnitude))
        return INFINITY;
    int lowest = 1 - format->bias;
    return ldexp(1, (int)(magnitude > 0 ? frit_max(ilogb(magnitude), lowest) : lowest) - format->mantissa_bits);
}

double largest_of(frit_dtype dtype) {
    frit_dtype part = frit_real_dtype(dtype);
    uint64_t top = frit_identity_of(FRIT_OP_MINIMUM, part).bits;
    return frit_decode_float(part, top - (frit_dtypes[part].specials == FRIT_SPECIALS_IEEE));
}

double smallest_normal_of(frit_dtype dtype) {
    return frit_real_dtype(dtype) == FRIT_F64 ? DBL_MIN : FLT_MIN;
}

static bool is_same_number(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

bool is_within(frit_dtype dtype, const void *actual, const void *expected, double error) {
    if (isinf(error))
        return true;
    if (!frit_dtype_is(dtype, FRIT_KIND_INEXACT))
        return memcmp(actual, expected, (size_t)frit_dtypes[dtype].bytes) == 0;
    double complex a = frit_load_complex(dtype, actual), b = frit_load_complex(dtype, expected);
    bool same_real = is_same_number(creal(a), creal(b)), same_imaginary = is_same_number(cimag(a), cimag(b));
    /* Equal parts are no distance apart, even if they are not finite. */
    double distance = hypot(same_real ? 0 : creal(a - b), same_imaginary ? 0 : cimag(a - b));
    return error > 0 ? distance <= error : same_real && same_imaginary;
}

double *filled(const bounding *n, int64_t count, double value) {
    double *array = FRIT_ARRAY(n->arena, double, count);
    for (int64_t i = 0; i < count; i++)
        array[i] = value;
    return array;
}

const double *errors_of(const bounding *n, int operand) {
    const double *errors = n->operands[operand].errors;
    return errors ? errors : filled(n, frit_type_elements(n->node->operands[operand]->type), 0);
}

bool has_errors(const bounding *n) {
    for (int i = 0; i < n->node->operand_count; i++)
        if (n->operands[i].errors)
            return true;
    return false;
}

bool steers(const frit_node *node, int operand) {
    switch (node->op) {
    case FRIT_OP_SELECT:
    case FRIT_OP_SELECT_AND_SCATTER: return operand == 0;
    case FRIT_OP_GATHER:
    case FRIT_OP_DYNAMIC_SLICE: return operand >= 1;
    case FRIT_OP_DYNAMIC_UPDATE_SLICE: return operand >= 2;
    case FRIT_OP_SCATTER: return operand == node->operand_count / 2;
    default: return false;
    }
}

double *run_on_doubles(const bounding *n, const double *const *arrays, frit_op monoid) {
    frit_node shadow = *n->node;
    frit_node *stand_ins = FRIT_ARRAY(n->arena, frit_node, shadow.operand_count);
    const frit_node **operands = FRIT_ARRAY(n->arena, const frit_node *, shadow.operand_count);
    const void **values = FRIT_ARRAY(n->arena, const void *, shadow.operand_count), *result;
    for (int i = 0; i < shadow.operand_count; i++) {
        stand_ins[i].type = n->node->operands[i]->type;
        if (!steers(n->node, i))
            stand_ins[i].type.dtype = FRIT_F64;
        operands[i] = &stand_ins[i];
        values[i] = steers(n->node, i) ? n->operands[i].elements : arrays[i];
    }
    const frit_function *regions[2];
    if (shadow.region_count) {
        frit_builder b = frit_builder_begin(n->arena);
        regions[0] = shadow.regions[0];
        regions[shadow.region_count - 1] = frit_build_combiner(&b, monoid, FRIT_F64);
    }
    frit_type type = {FRIT_F64, n->type.shape};
    shadow.type = type;
    shadow.result_types = &type;
    shadow.operands = operands;
    shadow.regions = regions;
    frit_evaluate_node(n->arena, &shadow, values, &result);
    return (double *)result;
}

double *run_on_measures(const bounding *n, const double *(*measure)(const bounding *n, int operand), frit_op monoid) {
    const double **arrays = FRIT_ARRAY(n->arena, const double *, n->node->operand_count);
    for (int i = 0; i < n->node->operand_count; i++)
        arrays[i] = steers(n->node, i) ? NULL : measure(n, i);
    return run_on_doubles(n, arrays, monoid);
}

static bool has_nan(const bounding *n, unsigned kinds) {
    for (int i = 0; i < n->node->operand_count; i++) {
        frit_type type = n->node->operands[i]->type;
        int64_t count = frit_dtype_is(type.dtype, kinds) ? frit_type_elements(type) : 0;
        for (int64_t place = 0; place < count; place++)
            if (is_nan(operand_value(n, i, place)))
                return true;
    }
    return false;
}

/* For an op that is exact on exact operands. NaN in these kinds of operand spoils that, by its free bits or by making
 * the order of combining matter. */
static double *exact_or_unknown(const bounding *n, unsigned nan_kinds) {
    return has_errors(n) || has_nan(n, nan_kinds) ? filled(n, n->count, INFINITY) : NULL;
}

static double *bound_moves(const bounding *n) {
    return has_errors(n) ? run_on_measures(n, errors_of, FRIT_OP_MAXIMUM) : NULL;
}

static double *bound_select(const bounding *n) {
    double *errors = bound_moves(n);
    for (int64_t place = 0; errors && place < n->count; place++)
        errors[place] += error_at(n->operands[0], place);
    return errors;
}

static double *bound_combining(const bounding *n) {
    frit_op monoid = frit_monoid_of(n->node->regions[n->node->region_count - 1]);
    bool rounds = frit_dtype_is(n->type.dtype, FRIT_KIND_INEXACT);
    if (rounds && monoid == FRIT_OP_ADD)
        return bound_sum(n);
    if (rounds && monoid == FRIT_OP_MULTIPLY)
        return bound_product(n);
    if (monoid == FRIT_OP_COUNT || frit_dtype_is(n->type.dtype, FRIT_KIND_COMPLEX))
        return exact_or_unknown(n, FRIT_KIND_COMPLEX);
    return bound_moves(n);
}

static double *bound_op(const bounding *n) {
    if (n->node->op == FRIT_OP_SELECT)
        return bound_select(n);
    for (int i = 0; i < n->node->operand_count; i++)
        if (steers(n->node, i) && n->operands[i].errors)
            return filled(n, n->count, INFINITY);
    switch (n->node->op) {
    case FRIT_OP_SCATTER:
    case FRIT_OP_REDUCE:
    case FRIT_OP_SCAN:
    case FRIT_OP_REDUCE_WINDOW:
    case FRIT_OP_SELECT_AND_SCATTER: return bound_combining(n);
    case FRIT_OP_DOT:
    case FRIT_OP_CONVOLUTION: return bound_dot(n);
    case FRIT_OP_FFT: return bound_fft(n);
    case FRIT_OP_CHOLESKY:
    case FRIT_OP_TRIANGULAR_SOLVE: return bound_linear_algebra(n);
    default: break;
    }
    if (frit_has_trait(n->node, FRIT_TRAIT_ELEMENTWISE))
        return bound_elementwise(n);
    if (frit_has_trait(n->node, FRIT_TRAIT_VIEW | FRIT_TRAIT_UPDATES))
        return bound_moves(n);
    return exact_or_unknown(n, FRIT_KIND_INEXACT);
}

/* Allows for flushing, and gives up on a value that may or may not have overflowed. */
static double settle_error(bool strict, double complex value, double error, double largest, double normal) {
    const double parts[] = {fabs(creal(value)), fabs(cimag(value))};
    for (int i = 0; i < 2 && !strict; i++)
        if ((parts[i] > 0 || error > EITHER_ZERO) && parts[i] - error < normal)
            error += normal;
    return error == 0 || cabs(value) + error <= largest ? error : INFINITY;
}

static bounded settle(frit_arena *arena, bool strict, frit_type type, const void *elements, const double *errors) {
    bool is_inexact = frit_dtype_is(type.dtype, FRIT_KIND_INEXACT), any = false;
    int64_t count = errors || (is_inexact && !strict) ? frit_type_elements(type) : 0;
    double *settled = FRIT_ARRAY(arena, double, count), largest = is_inexact ? largest_of(type.dtype) : 0;
    for (int64_t place = 0; place < count; place++) {
        double error = errors ? errors[place] : 0;
        if (is_inexact)
            settled[place] =
                settle_error(strict, frit_load_complex(type.dtype, element_at(type.dtype, elements, place)), error,
                             largest, smallest_normal_of(type.dtype));
        else
            settled[place] = error == 0 ? 0 : INFINITY;
        any |= settled[place] > 0;
    }
    return (bounded){elements, .errors = any ? settled : NULL};
}

/* Only a callee is inlined before masks and widened products are found, and only the main function's results are sure
 * to be read. */
typedef enum role { MAIN, CALLEE, REGION } role;

static void bound_body(frit_arena *arena, bool strict, role part, const frit_function *function,
                       const bounded *arguments, bounded *results);

static bounded without_origin(bounded value) {
    return (bounded){value.elements, .errors = value.errors};
}

static void forget(const bounding *n, bounded *results) {
    for (int i = 0; i < n->node->result_count; i++)
        results[i].errors = filled(n, frit_type_elements(n->node->result_types[i]), INFINITY);
}

static void bound_while(const bounding *n, bounded *carries) {
    size_t bytes = sizeof *carries * (size_t)n->node->operand_count;
    for (int i = 0; i < n->node->operand_count; i++)
        carries[i] = without_origin(n->operands[i]);
    for (int trip = 0; trip < MOST_TRIPS; trip++) {
        bounded goes_on = {0};
        bound_body(n->arena, n->strict, REGION, n->node->regions[0], carries, &goes_on);
        if (goes_on.errors)
            forget(n, carries);
        if (!frit_load_bits(FRIT_BOOL, goes_on.elements))
            return;
        bound_body(n->arena, n->strict, REGION, n->node->regions[1], frit_arena_copy(n->arena, carries, bytes),
                   carries);
    }
    frit_fail(FRIT_CANCELLED, "a loop makes more than %d trips", MOST_TRIPS);
}

static void bound_case(const bounding *n, bounded *results) {
    uint64_t index = frit_load_bits(FRIT_U32, n->operands[0].elements);
    const frit_function *branch = n->node->regions[frit_min((int64_t)index, n->node->region_count - 1)];
    bound_body(n->arena, n->strict, REGION, branch, n->operands + 1, results);
    if (n->operands[0].errors)
        forget(n, results);
}

static void bound_computation(bounding *n, bounded *results) {
    const void **operands = FRIT_ARRAY(n->arena, const void *, n->node->operand_count);
    const void **values = FRIT_ARRAY(n->arena, const void *, frit_result_count(n->node));
    for (int i = 0; i < n->node->operand_count; i++)
        operands[i] = n->operands[i].elements;
    frit_evaluate_node(n->arena, n->node, operands, values);
    frit_arena *arena = n->arena;
    for (int i = 0; i < frit_result_count(n->node); i++) {
        n->arena = frit_arena_child(arena);
        n->result = values[i];
        n->type = frit_result_type(n->node, i);
        n->count = frit_type_elements(n->type);
        results[i] = settle(arena, n->strict, n->type, n->result, bound_op(n));
        frit_arena_end(n->arena);
    }
    n->arena = arena;
}

static const frit_node *rounded(frit_builder *b, const frit_node *x, int64_t type) {
    x = frit_build_convert(b, x, type == FRIT_TF32 ? FRIT_F32 : (frit_dtype)type);
    frit_node to_tf32 = {
        .op = FRIT_OP_REDUCE_PRECISION, FRIT_OPERANDS(x), .attrs.precision = &(frit_precision_attrs){8, 10}};
    return type == FRIT_TF32 ? frit_build(b, to_tf32) : x;
}

/* As a plain dot between roundings. */
static void bound_algorithm(const bounding *n, bounded *result) {
    frit_builder b = frit_builder_begin(n->arena);
    frit_dot_attrs attrs = *n->node->attrs.dot;
    const frit_dot_algorithm algorithm = attrs.algorithm;
    attrs.algorithm = (frit_dot_algorithm){0};
    const frit_node *operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] =
            rounded(&b, frit_build_parameter(&b, n->node->operands[i]->type), frit_operand_precision(&algorithm, i));
    frit_node plain = {
        .op = FRIT_OP_DOT, .operand_count = 2, .type.dtype = frit_sum_precision(&algorithm), .attrs.dot = &attrs};
    const frit_node *sums = rounded(&b, frit_build_like(&b, &plain, operands), algorithm.accumulation_type);
    sums = frit_build_convert(&b, sums, n->node->type.dtype);
    bound_body(n->arena, n->strict, REGION, frit_builder_end(&b, (frit_str){0}, &sums, 1), n->operands, result);
}

void bound_node(bounding *n, bounded *results) {
    if (n->node->op == FRIT_OP_DOT && frit_has_algorithm(n->node->attrs.dot)) {
        bound_algorithm(n, results);
        return;
    }
    switch (n->node->op) {
    case FRIT_OP_WHILE: bound_while(n, results); break;
    case FRIT_OP_CASE: bound_case(n, results); break;
    case FRIT_OP_CALL: bound_body(n->arena, n->strict, CALLEE, n->node->regions[0], n->operands, results); break;
    case FRIT_OP_OPTIMIZATION_BARRIER:
        for (int i = 0; i < n->node->operand_count; i++)
            results[i] = without_origin(n->operands[i]);
        break;
    default: bound_computation(n, results);
    }
}

/* The values that are sure to be results, or to be read by a rounding or a maximum that is. No simplification removes
 * any of these ops from between a value and a result. */
static const bool *find_observed(frit_arena *arena, const frit_function *main) {
    bool *is_live = FRIT_ARRAY(arena, bool, main->node_count), *is_observed = FRIT_ARRAY(arena, bool, main->node_count);
    for (int i = 0; i < main->result_count; i++)
        is_live[main->results[i]->id] = is_observed[main->results[i]->id] = true;
    for (int id = main->node_count - 1; id >= 0; id--) {
        const frit_node *node = main->nodes[id];
        bool observes = node->op == FRIT_OP_ROUND_NEAREST_EVEN ||
                        (node->op == FRIT_OP_REDUCE && frit_monoid_of(node->regions[0]) == FRIT_OP_MAXIMUM);
        bool passes = node->op == FRIT_OP_ADD || node->op == FRIT_OP_SUBTRACT || node->op == FRIT_OP_BROADCAST ||
                      node->op == FRIT_OP_RESULT;
        if (!is_live[id] || !(observes || passes) || !frit_type_elements(frit_result_type(node, 0)))
            continue;
        for (int k = 0; k < (observes ? 1 : node->operand_count); k++) {
            is_live[node->operands[k]->id] = true;
            is_observed[node->operands[k]->id] |= observes;
        }
    }
    return is_observed;
}

/* `factors` is not NULL if the node is the only reader of its first operand, and then has the operands of that. */
static void bound_by_mode(bounding *n, const bounded *factors, bounded *results) {
    if (!n->strict && (bound_masked_product(n, results) || (factors && bound_widened_product(n, factors, results))))
        return;
    bound_node(n, results);
    if (!n->strict)
        allow_leniency(n, results);
}

static void bound_body(frit_arena *arena, bool strict, role part, const frit_function *function,
                       const bounded *arguments, bounded *results) {
    const bool *is_observed = part == MAIN ? find_observed(arena, function) : NULL;
    const int *uses = frit_count_uses(arena, function);
    const bounded **operands_of = FRIT_ARRAY(arena, const bounded *, function->node_count);
    bounded **values = FRIT_ARRAY(arena, bounded *, function->node_count);
    for (int id = 0; id < function->node_count; id++) {
        const frit_node *node = function->nodes[id];
        bounded *operands = FRIT_ARRAY(arena, bounded, node->operand_count);
        for (int i = 0; i < node->operand_count; i++)
            operands[i] = values[node->operands[i]->id][node->op == FRIT_OP_RESULT ? node->attrs.position->index : 0];
        values[id] = FRIT_ARRAY(arena, bounded, frit_result_count(node));
        operands_of[id] = operands;
        int first = node->operand_count ? node->operands[0]->id : id;
        if (node->op == FRIT_OP_PARAMETER)
            *values[id] = part == CALLEE
                              ? arguments[id]
                              : settle(arena, strict, node->type, arguments[id].elements, arguments[id].errors);
        else if (node->op == FRIT_OP_RESULT)
            *values[id] = operands[0];
        else
            bound_by_mode(&(bounding){arena, strict, node, operands, .is_observed = is_observed && is_observed[id]},
                          uses[first] == 1 ? operands_of[first] : NULL, values[id]);
    }
    for (int i = 0; i < function->result_count; i++)
        results[i] =
            part == CALLEE ? *values[function->results[i]->id] : without_origin(*values[function->results[i]->id]);
}

void bound_function(frit_arena *arena, bool strict, const frit_function *function, const bounded *arguments,
                    bounded *results) {
    bound_body(arena, strict, MAIN, function, arguments, results);
}
