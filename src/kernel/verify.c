/* Checks a kernel against instructions.def. A kernel comes from our own lowering, so a failure is an internal error. */
#include "kernel/kernel.h"

typedef struct verifier {
    const frit_kernel *kernel;
    frit_value at;
    frit_value open;    /* The start of the innermost open scope, or 0. */
    frit_value *scopes; /* For each instruction, the scope around it. */
    bool *closed;       /* For each scope. */
} verifier;

static void require(const verifier *v, bool holds, const char *rule) {
    if (!holds)
        frit_fail(FRIT_INTERNAL, "kernel instruction v%d (%s) breaks a rule: %s", v->at,
                  frit_opcodes[v->kernel->instructions[v->at].op].name, rule);
}

static const frit_instruction *operand(const verifier *v, frit_value value) {
    return &v->kernel->instructions[value];
}

static bool is_power_of_two(int64_t value) {
    return value > 0 && (value & (value - 1)) == 0;
}

static void verify_operands(const verifier *v, const frit_instruction *in) {
    const frit_opcode_info *info = &frit_opcodes[in->op];
    const frit_value values[] = {in->a, in->b, in->c};
    for (int i = 0; i < 3; i++) {
        frit_value value = values[i];
        bool optional = i == 1 && info->traits & FRIT_K_TRAIT_MEMORY;
        require(v, optional || (value != 0) == (i < info->operand_count), "it has as many operands as its opcode");
        if (!value)
            continue;
        require(v, value > 0 && value < v->at, "an operand comes before its user");
        const frit_instruction *source = operand(v, value);
        require(v, source->type != FRIT_T_NONE, "an operand has a value");
        require(v, !v->closed[source->op == FRIT_K_LOOP ? value : v->scopes[value]], "an operand is in scope");
        bool takes_variable = i == 0 && (in->op == FRIT_K_GET || in->op == FRIT_K_SET);
        require(v, (source->op == FRIT_K_VARIABLE) == takes_variable, "a variable is the `a` of GET and SET alone");
    }
}

static bool converts(frit_value_type from, frit_value_type to) {
    switch (from) {
    case FRIT_T_INDEX: return to & FRIT_T_INTS;
    case FRIT_T_I64: return to == FRIT_T_I32;
    case FRIT_T_I32: return to != from && to & FRIT_T_VECTORS;
    default: return to != from && to & (FRIT_T_I32 | FRIT_T_FLOATS);
    }
}

static bool has_right_types(const verifier *v, const frit_instruction *in) {
    frit_value_type a = operand(v, in->a)->type;
    frit_value_type b = operand(v, in->b)->type;
    frit_value_type c = operand(v, in->c)->type;
    bool has_address = !in->b || b == FRIT_T_INDEX;
    switch (in->op) {
    case FRIT_K_EQ:
    case FRIT_K_LT:
    case FRIT_K_LE:
    case FRIT_K_NE: return a == b && in->type == frit_bits_type(a);
    case FRIT_K_SELECT: return b == c && in->type == b && a == frit_bits_type(b);
    case FRIT_K_CONVERT: return converts(a, in->type);
    case FRIT_K_BITCAST: return a != in->type && frit_bits_type(a) == frit_bits_type(in->type);
    case FRIT_K_FROM_HALF: return in->type == FRIT_T_F32;
    case FRIT_K_TO_HALF:
    case FRIT_K_TO_BFLOAT: return in->type == FRIT_T_I32;
    case FRIT_K_PERMUTE: return in->type == a && !frit_is_wide(a) && b == FRIT_T_I32;
    case FRIT_K_FIRST_LANE:
    case FRIT_K_ANY: return in->type == FRIT_T_INDEX;
    case FRIT_K_LOAD: return has_address && in->type & FRIT_T_VECTORS;
    case FRIT_K_GATHER: return has_address && in->type & FRIT_T_VECTORS && c & FRIT_T_INTS;
    case FRIT_K_STORE: return has_address && !in->type && c & FRIT_T_VECTORS;
    case FRIT_K_PREFETCH: return has_address && !in->type;
    case FRIT_K_SET: return a == b && !in->type;
    case FRIT_K_IF:
    case FRIT_K_WHILE:
    case FRIT_K_END: return !in->type;
    default: return (!in->a || a == in->type) && (!in->b || b == a) && (!in->c || c == a);
    }
}

static void verify_access(const verifier *v, const frit_instruction *in) {
    frit_value_type type = in->op == FRIT_K_STORE ? operand(v, in->c)->type : in->type;
    int bytes = in->access.bytes;
    bool fits = frit_is_wide(type) ? bytes == 8 : bytes == 4 || (type == FRIT_T_I32 && (bytes == 1 || bytes == 2));
    require(v, fits, "an element is as wide as its type, or is 1 or 2 bytes of an I32");
    require(v, in->access.count >= 1 && in->access.count <= v->kernel->lanes, "from one to all lanes are active");
    require(v, in->access.stride % bytes == 0, "the stride is a multiple of the element's size");
}

static bool has_right_immediate(const verifier *v, const frit_instruction *in) {
    int64_t immediate = in->immediate;
    switch (in->op) {
    case FRIT_K_CONSTANT: return !(in->type & (FRIT_T_I32 | FRIT_T_F32)) || immediate == (int32_t)immediate;
    case FRIT_K_ARGUMENT: return immediate >= 0 && immediate < INT32_MAX / (int)sizeof(int64_t);
    case FRIT_K_TABLE: return immediate >= 0 && immediate < v->kernel->table_count;
    case FRIT_K_ROUND: return immediate >= FRIT_ROUND_EVEN && immediate <= FRIT_ROUND_TO_ZERO;
    case FRIT_K_QUOTIENT: return immediate > 0;
    case FRIT_K_SHIFT_DOWN: return immediate > 0 && immediate < 64;
    case FRIT_K_SWAP_LANES: return is_power_of_two(immediate) && immediate < v->kernel->lanes;
    default: return true;
    }
}

static bool keeps_lanes_equal(const verifier *v, const frit_instruction *in) {
    if (in->op == FRIT_K_SET)
        return operand(v, in->a)->varying || !operand(v, in->b)->varying;
    if (in->varying || !(in->type & FRIT_T_VECTORS))
        return true;
    if (in->op == FRIT_K_LANE || in->op == FRIT_K_GATHER || (in->op == FRIT_K_LOAD && in->access.stride))
        return false;
    return !operand(v, in->a)->varying && !operand(v, in->b)->varying && !operand(v, in->c)->varying;
}

static void follow_scopes(verifier *v, const frit_instruction *in) {
    v->scopes[v->at] = v->open;
    if (in->op == FRIT_K_LOOP || in->op == FRIT_K_IF) {
        v->open = v->at;
    } else if (in->op == FRIT_K_WHILE) {
        require(v, v->open && operand(v, v->open)->op == FRIT_K_LOOP, "it is directly in a loop");
    } else if (in->op == FRIT_K_END) {
        require(v, v->open != 0, "it has a scope to close");
        v->closed[v->open] = true;
        v->open = v->scopes[v->open];
    }
}

static void verify_instruction(verifier *v, const frit_instruction *in) {
    verify_operands(v, in);
    frit_value_type first = in->a ? operand(v, in->a)->type : in->type;
    bool is_one_type = !in->type || (is_power_of_two(in->type) && in->type & FRIT_T_ALL);
    require(v, is_one_type && (in->op == FRIT_K_END || first & frit_opcodes[in->op].types),
            "its opcode takes its type");
    require(v, has_right_types(v, in), "the types of its operands and result agree");
    require(v, has_right_immediate(v, in), "its immediate is in range");
    require(v, keeps_lanes_equal(v, in), "what is not varying has equal lanes");
    if (frit_opcodes[in->op].traits & FRIT_K_TRAIT_MEMORY && in->op != FRIT_K_PREFETCH)
        verify_access(v, in);
    follow_scopes(v, in);
}

void frit_verify_kernel(frit_arena *arena, const frit_kernel *kernel) {
    if (!is_power_of_two(kernel->lanes))
        frit_fail(FRIT_INTERNAL, "a kernel has %d lanes, which is no power of two", kernel->lanes);
    verifier v = {.kernel = kernel,
                  .scopes = FRIT_ARRAY(arena, frit_value, kernel->count),
                  .closed = FRIT_ARRAY(arena, bool, kernel->count)};
    for (v.at = 1; v.at < kernel->count; v.at++)
        verify_instruction(&v, &kernel->instructions[v.at]);
    v.at = v.open;
    require(&v, v.open == 0, "every scope has an END");
}
