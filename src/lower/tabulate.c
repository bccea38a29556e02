#include "lower/tabulate.h"

/* Of the instructions that one call looks at. Any further ones are left as they are. */
enum { MAX_VISITED = 96 };
/* The instructions of a lookup in a table of two vectors, and a little for making that. */
enum { LONG_LOOKUP_STEPS = 6 };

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
    frit_value table; /* What `table_of` gave for the table with that number. */
    int table_number;
} visit;

typedef struct tabulator {
    frit_emitter *e;
    visit visits[MAX_VISITED];
    int count, tables;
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

/* Whether its patterns fit in the lanes of so many vectors. */
static bool fits(const tabulator *t, field f, int vectors) {
    return f.source && f.bits && f.bits >> lowest_bit(f) < (uint32_t)(vectors * t->e->lanes);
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
        if (in->op == FRIT_K_PERMUTE && !fits(t, f, 2))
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
    if (!fits(t, v->field, 2) && in->type == FRIT_T_I32)
        v->field = trace_bits(t->e, (field){value, UINT32_MAX, 0});
    return v->field;
}

/* The value if the source were `patterns`. Returns 0 if that is past the visits. */
static frit_value table_of(tabulator *t, frit_value value, frit_value source, frit_value patterns) {
    if (value == source)
        return patterns;
    visit *v = find_visit(t, value);
    if (!v || v->table_number == t->tables)
        return v ? v->table : 0;
    frit_instruction in = *frit_instruction_of(t->e, value);
    frit_value *operands[] = {&in.a, &in.b, &in.c};
    for (int k = 0; k < 3; k++) {
        if (!is_followed(t, &in, k))
            continue;
        *operands[k] = table_of(t, *operands[k], source, patterns);
        if (!*operands[k])
            return 0;
    }
    v->table_number = t->tables;
    return v->table = frit_emit(t->e, in);
}

frit_value frit_emit_lookup(frit_emitter *e, frit_value first, frit_value second, frit_value numbers) {
    first = frit_emit2(e, FRIT_K_PERMUTE, first, numbers);
    if (!second)
        return first;
    frit_value sign =
        frit_emit2(e, FRIT_K_SHL, numbers, frit_emit_bits(e, FRIT_T_I32, __builtin_clz((unsigned)e->lanes)));
    frit_value is_second = frit_emit2(e, FRIT_K_SHR_S, sign, frit_emit_bits(e, FRIT_T_I32, 31));
    return frit_emit_select(e, is_second, frit_emit2(e, FRIT_K_PERMUTE, second, numbers), first);
}

/* A lookup takes a permute, and perhaps a shift, so it is no better than shifts alone. What follows from the lanes'
 * numbers is hoisted as it is. */
static bool gains(const tabulator *t, const visit *v) {
    field f = v->field;
    return fits(t, f, 2) && f.steps > (fits(t, f, 1) ? 1 : LONG_LOOKUP_STEPS) + (lowest_bit(f) > 0) &&
           trace_bits(t->e, (field){v->value, UINT32_MAX, 0}).source != f.source &&
           !frit_is_wide(frit_type_of(t->e, v->value)) && frit_instruction_of(t->e, f.source)->op != FRIT_K_LANE;
}

/* Returns 0 if it cannot be tabulated after all. */
static frit_value look_up(tabulator *t, const visit *v) {
    frit_emitter *e = t->e;
    frit_value tables[2] = {0}, shift = frit_emit_bits(e, FRIT_T_I32, lowest_bit(v->field));
    for (int i = 0; i < (fits(t, v->field, 1) ? 1 : 2); i++) {
        frit_value numbers =
            frit_emit2(e, FRIT_K_ADD, frit_emit_lane(e), frit_emit_bits(e, FRIT_T_I32, (int64_t)i * e->lanes));
        t->tables++;
        tables[i] = table_of(t, v->value, v->field.source, frit_emit2(e, FRIT_K_SHL, numbers, shift));
        if (!tables[i])
            return 0;
    }
    return frit_emit_lookup(e, tables[0], tables[1], frit_emit2(e, FRIT_K_SHR_U, v->field.source, shift));
}

static frit_value rewrite(tabulator *t, frit_value value) {
    frit_emitter *e = t->e;
    visit *v = find_visit(t, value);
    frit_instruction in = *frit_instruction_of(e, value);
    if (!v || !is_lanewise(&in))
        return value;
    if (v->rewritten)
        return v->rewritten;
    v->rewritten = gains(t, v) ? look_up(t, v) : 0;
    if (v->rewritten)
        return v->rewritten;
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
    t.count = t.tables = 0;
    field_of(&t, value);
    return rewrite(&t, value);
}
