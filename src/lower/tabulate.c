#include "lower/tabulate.h"

/* Of the instructions that one call looks at. Any further ones are left as they are. */
enum { MAX_VISITED = 96 };

/* The bits of an I32 that a value depends on. There is no source if it depends on more than one vector. */
typedef struct field {
    frit_value source;
    uint32_t bits;
    int steps; /* The instructions on the longest way from the source. */
} field;

typedef struct visit {
    frit_value value;
    field field;
    frit_value rewritten;
    frit_value table; /* The value for each pattern of `tabulated`. */
    field tabulated;
} visit;

typedef struct tabulator {
    frit_emitter *e;
    visit visits[MAX_VISITED];
    int count;
} tabulator;

static visit *find_visit(tabulator *t, frit_value value) {
    for (int i = 0; i < t->count; i++)
        if (t->visits[i].value == value)
            return &t->visits[i];
    return NULL;
}

static int lowest_bit(field f) {
    return __builtin_ctz(f.bits);
}

static bool fits_lanes(const tabulator *t, field f) {
    return f.source && f.bits && f.bits >> lowest_bit(f) < (uint32_t)t->e->lanes;
}

/* Whether each lane of the result is a function of that lane of the operands. A permute is one of its numbers. */
static bool is_lanewise(const frit_instruction *in) {
    const frit_opcode_info *info = &frit_opcodes[in->op];
    return info->operand_count && !(info->traits & ~(unsigned)FRIT_K_TRAIT_COMMUTES) && in->op != FRIT_K_SWAP_LANES;
}

static bool is_followed(const tabulator *t, const frit_instruction *in, int operand) {
    frit_value value = operand == 0 ? in->a : operand == 1 ? in->b : in->c;
    return frit_instruction_of(t->e, value)->varying && (in->op != FRIT_K_PERMUTE || operand == 1);
}

/* Follows the wanted bits of an I32 back through masks and constant shifts. */
static field trace_bits(const frit_emitter *e, field f) {
    for (;; f.steps++) {
        const frit_instruction *in = frit_instruction_of(e, f.source), *constant = frit_instruction_of(e, in->b);
        uint32_t n = (uint32_t)constant->immediate;
        bool is_shift = in->op == FRIT_K_SHL || in->op == FRIT_K_SHR_U || in->op == FRIT_K_SHR_S;
        if (in->op == FRIT_K_LOAD && in->access.bytes < 4)
            f.bits &= (uint32_t)frit_range_of(e, f.source).max;
        if (constant->op != FRIT_K_CONSTANT || (in->op != FRIT_K_AND && !(is_shift && n < 32)))
            return f;
        if (in->op == FRIT_K_AND)
            f.bits &= n;
        else if (in->op == FRIT_K_SHL)
            f.bits >>= n;
        else
            f.bits = f.bits << n | (uint32_t)(in->op == FRIT_K_SHR_S && f.bits & ~(UINT32_MAX >> n)) << 31;
        f.source = in->a;
    }
}

static field field_of(tabulator *t, frit_value value);

/* The union of the fields of its operands. */
static field merge_operands(tabulator *t, const frit_instruction *in) {
    const frit_value operands[] = {in->a, in->b, in->c};
    field all = {0};
    bool is_mixed = false;
    for (int k = 0; k < 3; k++) {
        if (!is_followed(t, in, k))
            continue;
        field f = field_of(t, operands[k]);
        if (in->op == FRIT_K_PERMUTE && !fits_lanes(t, f))
            f = trace_bits(t->e, (field){operands[k], (uint32_t)t->e->lanes - 1, 0});
        is_mixed |= !f.source || (all.source && all.source != f.source);
        all = (field){f.source, all.bits | f.bits, (int)frit_max(all.steps, f.steps + 1)};
    }
    return is_mixed ? (field){0} : all;
}

static field field_of(tabulator *t, frit_value value) {
    visit *v = find_visit(t, value);
    if (v || t->count == MAX_VISITED)
        return v ? v->field : (field){0};
    v = &t->visits[t->count++];
    *v = (visit){.value = value};
    const frit_instruction *in = frit_instruction_of(t->e, value);
    if (is_lanewise(in))
        v->field = merge_operands(t, in);
    if (!fits_lanes(t, v->field) && in->type == FRIT_T_I32)
        v->field = trace_bits(t->e, (field){value, UINT32_MAX, 0});
    return v->field;
}

/* The value if each lane of the source had its own number in the field. Returns 0 if that is past the visits. */
static frit_value table_of(tabulator *t, frit_value value, field f) {
    frit_emitter *e = t->e;
    if (value == f.source)
        return frit_emit2(e, FRIT_K_SHL, frit_emit_lane(e), frit_emit_bits(e, FRIT_T_I32, lowest_bit(f)));
    visit *v = find_visit(t, value);
    if (!v || (v->table && v->tabulated.source == f.source && v->tabulated.bits == f.bits))
        return v ? v->table : 0;
    frit_instruction in = *frit_instruction_of(e, value);
    frit_value *operands[] = {&in.a, &in.b, &in.c};
    for (int k = 0; k < 3; k++)
        if (is_followed(t, &in, k) && !(*operands[k] = table_of(t, *operands[k], f)))
            return 0;
    v->tabulated = f;
    return v->table = frit_emit(e, in);
}

/* A lookup takes a permute, and perhaps a shift. What follows from the lanes' numbers is hoisted as it is. */
static bool gains(const tabulator *t, const visit *v) {
    return fits_lanes(t, v->field) && v->field.steps > 1 + (lowest_bit(v->field) > 0) &&
           !frit_is_wide(frit_type_of(t->e, v->value)) && frit_instruction_of(t->e, v->field.source)->op != FRIT_K_LANE;
}

static frit_value rewrite(tabulator *t, frit_value value) {
    frit_emitter *e = t->e;
    visit *v = find_visit(t, value);
    frit_instruction in = *frit_instruction_of(e, value);
    if (!v || !is_lanewise(&in))
        return value;
    if (v->rewritten)
        return v->rewritten;
    frit_value table = gains(t, v) ? table_of(t, value, v->field) : 0;
    if (table) {
        frit_value shift = frit_emit_bits(e, FRIT_T_I32, lowest_bit(v->field));
        return v->rewritten = frit_emit2(e, FRIT_K_PERMUTE, table, frit_emit2(e, FRIT_K_SHR_U, v->field.source, shift));
    }
    frit_value *operands[] = {&in.a, &in.b, &in.c};
    for (int k = 0; k < 3; k++)
        if (is_followed(t, &in, k))
            *operands[k] = rewrite(t, *operands[k]);
    return v->rewritten = frit_emit(e, in);
}

frit_value frit_tabulate(frit_emitter *e, frit_value value) {
    if (!frit_instruction_of(e, value)->varying)
        return value;
    tabulator t;
    t.e = e;
    t.count = 0;
    field_of(&t, value);
    return rewrite(&t, value);
}
