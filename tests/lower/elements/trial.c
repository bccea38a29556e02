#include "trial.h"

#include "backends/cpu/jit/jit.h"
#include "kernel/interpret.h"
#include "loader/code.h"
#include "lower/elements/elements.h"
#include "runtime/float_mode.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

struct trial {
    frit_kernel kernel;
    frit_native_kernel native; /* NULL for the interpreter. */
    int parameter_count;
    bool flushes;
    void *frame, *result;
};

int trial_modes(trial_mode modes[MAX_MODES]) {
    int count = 0;
    for (; count < 4; count++)
        modes[count] = (trial_mode){frit_best_isa(), .strict = count % 2, .for_gpu = true, .flushes = count / 2};
    for (frit_isa isa = 0; isa < FRIT_ISA_COUNT; isa++) {
        if (!frit_isa_available(isa))
            continue;
        modes[count++] = (trial_mode){.isa = isa, .strict = true};
        modes[count++] = (trial_mode){.isa = isa, .flushes = true};
    }
    return count;
}

const char *trial_mode_name(frit_arena *arena, trial_mode mode) {
    const char *gpu = mode.flushes ? ", as a GPU that flushes" : ", as a GPU that keeps subnormals";
    return frit_format(arena, "%s%s%s%s", frit_isa_name(mode.isa), mode.for_gpu ? gpu : "",
                       mode.strict ? ", strict" : "", mode.alone ? ", alone" : "");
}

typedef struct building {
    frit_arena *arena;
    single_op single;
    int count;
    const frit_function *function;
} building;

static void build_single_op(void *context) {
    building *job = context;
    single_op single = job->single;
    frit_builder b = frit_builder_begin(job->arena);
    frit_ints shape = FRIT_INTS(job->count);
    const frit_node *operands[MAX_OPERANDS];
    int count = frit_ops[single.op].operand_count;
    for (int i = 0; i < count; i++) {
        frit_type type = {single.op == FRIT_OP_SELECT && i == 0 ? FRIT_BOOL : single.from, shape};
        operands[i] = frit_build_parameter(&b, type);
        if (single.constants[i])
            operands[i] = frit_build_splat(&b, type, single.constants[i]);
    }
    frit_node sketch = {.op = single.op, .operands = operands, .operand_count = count, .type = {single.to, shape}};
    sketch.attrs.any = single.attrs;
    const frit_node *result = frit_build(&b, sketch);
    job->function = frit_builder_end(&b, (frit_str){0}, &result, 1);
}

const frit_function *single_op_function(frit_arena *arena, single_op single, int count) {
    building job = {arena, single, count, NULL};
    frit_status_free(frit_catch(build_single_op, &job));
    return job.function;
}

/* Loads this trip's elements of an argument, or stores `stored` there. */
static frit_element access_argument(frit_emitter *e, int argument, frit_dtype dtype, frit_value trip, bool alone,
                                    frit_element stored) {
    int bytes = frit_dtypes[dtype].bytes, part_bytes = frit_dtypes[frit_real_dtype(dtype)].bytes;
    int count = alone ? 1 : e->lanes;
    frit_instruction in = {
        .op = stored.real ? FRIT_K_STORE : FRIT_K_LOAD,
        .type = stored.real ? FRIT_T_NONE : frit_storage_type(dtype),
        .a = frit_emit(e, (frit_instruction){.op = FRIT_K_ARGUMENT, .type = FRIT_T_INDEX, .immediate = argument}),
        .b = frit_emit2(e, FRIT_K_MUL, trip, frit_emit_bits(e, FRIT_T_INDEX, count * bytes)),
        .c = stored.real,
        .access = {alone && !stored.real ? 0 : bytes, part_bytes, count}};
    frit_element element = {frit_emit(e, in), 0};
    in.c = stored.imag;
    in.immediate = part_bytes;
    if (part_bytes != bytes)
        element.imag = frit_emit(e, in);
    return element;
}

static frit_element emit_node(frit_emitter *e, const frit_node *node, const frit_element *elements, frit_value trip,
                              bool alone) {
    frit_dtype dtype = node->type.dtype;
    if (node->op == FRIT_OP_PARAMETER)
        return frit_decode_element(e, dtype, access_argument(e, node->id, dtype, trip, alone, (frit_element){0, 0}));
    if (frit_splat_of(node))
        return frit_constant_element(e, dtype, frit_splat_of(node));
    frit_element operands[MAX_OPERANDS];
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = elements[node->operands[i]->id];
    frit_element result = frit_emit_elementwise(e, node, operands);
    CHECK(!alone || !frit_instruction_of(e, result.real)->varying);
    return result;
}

const trial *trial_compile(frit_arena *arena, const frit_function *function, trial_mode mode) {
    const frit_node *result = function->results[0];
    frit_emitter e = frit_emitter_begin(arena, frit_isa_lanes(mode.isa), mode.strict);
    if (mode.for_gpu)
        e.subnormals = FRIT_SUBNORMALS_EITHER;
    int64_t trips = frit_type_elements(result->type) / (mode.alone ? 1 : e.lanes);
    frit_value trip = frit_emit_loop(&e, frit_emit_bits(&e, FRIT_T_INDEX, 0), frit_emit_bits(&e, FRIT_T_INDEX, trips));
    frit_element *elements = FRIT_ARRAY(arena, frit_element, function->node_count);
    for (int i = 0; i < function->node_count; i++)
        elements[i] = emit_node(&e, function->nodes[i], elements, trip, mode.alone);
    frit_element stored = frit_encode_element(&e, result->type.dtype, elements[result->id]);
    access_argument(&e, function->parameter_count, result->type.dtype, trip, mode.alone, stored);
    frit_emit_end(&e);

    trial *compiled = FRIT_NEW(arena, trial);
    *compiled =
        (trial){frit_emitter_end(&e, arena), .parameter_count = function->parameter_count, .flushes = mode.flushes};
    compiled->kernel.first_table = function->parameter_count + 1;
    CHECK(compiled->kernel.table_count <= MAX_TABLES);
    frit_verify_kernel(arena, &compiled->kernel);
    size_t frame_bytes = frit_interpreter_frame_bytes(&compiled->kernel);
    if (mode.isa != FRIT_ISA_PORTABLE) {
        frit_machine_code code = frit_assemble_kernel(arena, &compiled->kernel, mode.isa);
        compiled->native = frit_kernel_at(frit_map_code(arena, (frit_str){(const char *)code.bytes, code.size}));
        frame_bytes = code.frame_bytes;
    }
    compiled->frame = frit_arena_bytes(arena, frame_bytes);
    compiled->result = frit_arena_bytes(arena, (size_t)frit_type_bytes(result->type));
    return compiled;
}

const void *trial_run(const trial *compiled, const void *const *arguments) {
    int64_t addresses[MAX_OPERANDS + 1 + MAX_TABLES];
    frit_pass_tables(&compiled->kernel, addresses);
    for (int i = 0; i < compiled->parameter_count; i++)
        addresses[i] = (intptr_t)arguments[i];
    addresses[compiled->parameter_count] = (intptr_t)compiled->result;
    frit_float_mode callers = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(!compiled->flushes));
    if (compiled->native)
        compiled->native(addresses, compiled->frame);
    else
        frit_interpret(&compiled->kernel, addresses, compiled->frame);
    frit_set_float_mode(callers);
    return compiled->result;
}

int sweep_batches(void) {
    const char *asked = getenv("SWEEP_BATCHES");
    int batches = asked ? (int)strtol(asked, NULL, 10) : 1;
    CHECK(batches > 0);
    return batches;
}

/* SplitMix64. */
uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

double random_fraction(uint64_t *state) {
    return (double)(random_bits(state) >> 11) * 0x1p-53;
}

void need_wide_long_double(void) {
    if (LDBL_MANT_DIG == DBL_MANT_DIG)
        test_skip("long double is no wider than double");
}

long double ulp_at(frit_dtype dtype, long double value) {
    const frit_dtype_info *format = &frit_dtypes[dtype];
    int exponent =
        (int)frit_min(frit_max(ilogbl(value), 1 - format->bias), (1 << format->exponent_bits) - 1 - format->bias);
    return ldexpl(1, exponent - format->mantissa_bits);
}

bool may_be_flushed(frit_dtype dtype, long double value) {
    return value != 0 && fabsl(value) < (frit_real_dtype(dtype) == FRIT_F64 ? DBL_MIN : FLT_MIN);
}

double ulp_error(frit_dtype dtype, double actual, long double exact) {
    if (isnan(actual) || isnan(exact))
        return isnan(actual) && isnan(exact) ? 0 : INFINITY;
    if (exact == 0 || isinf(exact))
        return actual == exact && !signbit(actual) == !signbit(exact) ? 0 : INFINITY;
    long double beyond = ldexpl(1, frit_dtypes[dtype].bias + 1);
    if (isinf(actual) && (actual < 0) == (exact < 0))
        return (double)(fmaxl(beyond - fabsl(exact), 0) / ulp_at(dtype, exact));
    return !signbit(actual) == !signbit(exact) ? (double)(fabsl(actual - exact) / ulp_at(dtype, exact)) : INFINITY;
}
