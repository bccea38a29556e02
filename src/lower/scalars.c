/* Moves a small loop's counters, indices and flags from vector registers to the general ones. There an add takes one
 * cycle, a comparison steers a jump, and an address needs no transfer:
 *
 *     i = get.i32 v;  p = first_lane i;  x = load a, p        i = get.index v;  x = load a, i
 *     set v, (add.i32 i, 1)                              ->   set v, (add.index i, 1)
 *
 * The kernel is emitted again. An integer is a *scalar* if it is made only of constants, of loads of one element, and
 * of variables that are only assigned scalars. It gets both forms, and whichever is unused is dropped. The emitter
 * folds, merges and hoists the new forms across the loop's nests, while everything else stays as it is. */
#include "lower/scalars.h"

#include "lower/emit.h"

enum { MAX_SWEEPS = 8, MAX_MASK_DEPTH = 4 };

typedef struct value {
    bool is_scalar;
    bool reads_variable; /* Its vector is then made from its index, and not computed again. */
    bool is_extended;    /* The index has the sign of a 32-bit value in its upper half, and not litter. */
    frit_value vector, index;
    /* For a variable, what it is known to hold, or 0; and the latest loop that was found to assign it. */
    frit_value current, assigned_in;
} value;

typedef struct scalarizer {
    const frit_kernel *old;
    frit_emitter *e;
    value *values;
    frit_ints read_only;
    FRIT_VECTOR(frit_value) scopes; /* The open ones. */
} scalarizer;

static bool shifts_by_constant(const frit_instruction *all, const frit_instruction *in) {
    return all[in->b].op == FRIT_K_CONSTANT && all[in->b].immediate > 0 &&
           all[in->b].immediate < (frit_is_wide(in->type) ? 64 : 32);
}

/* A vector unit rotates in one instruction, which the indices lack. */
static bool is_rotation(const frit_instruction *all, const frit_instruction *in) {
    const frit_instruction *a = &all[in->a], *b = &all[in->b];
    return a->a == b->a &&
           ((a->op == FRIT_K_SHL && b->op == FRIT_K_SHR_U) || (a->op == FRIT_K_SHR_U && b->op == FRIT_K_SHL));
}

static bool can_be_scalar(const scalarizer *s, const frit_instruction *in) {
    const frit_instruction *all = s->old->instructions;
    const value *v = s->values;
    if (in->varying || !(in->type & FRIT_T_INTS))
        return false;
    switch (in->op) {
    case FRIT_K_CONSTANT:
    case FRIT_K_LOAD: return true;
    case FRIT_K_GET: return v[in->a].is_scalar;
    case FRIT_K_CONVERT: return v[in->a].is_scalar || all[in->a].type == FRIT_T_INDEX;
    case FRIT_K_SHL:
    case FRIT_K_SHR_U:
    case FRIT_K_SHR_S: return v[in->a].is_scalar && shifts_by_constant(all, in);
    case FRIT_K_SELECT: return v[in->a].is_scalar && v[in->b].is_scalar && v[in->c].is_scalar;
    case FRIT_K_OR: return v[in->a].is_scalar && v[in->b].is_scalar && !is_rotation(all, in);
    case FRIT_K_ADD:
    case FRIT_K_SUB:
    case FRIT_K_MUL:
    case FRIT_K_MIN:
    case FRIT_K_MAX:
    case FRIT_K_AND:
    case FRIT_K_XOR:
    case FRIT_K_AND_NOT:
    case FRIT_K_EQ:
    case FRIT_K_LT: return v[in->a].is_scalar && v[in->b].is_scalar;
    default: return false;
    }
}

/* Returns whether it had to give up on a variable. One that holds the bits of a float stays a vector. */
static bool find_scalars(const scalarizer *s) {
    const frit_instruction *all = s->old->instructions;
    bool changed = false;
    for (frit_value v = 1; v < s->old->count; v++) {
        const frit_instruction *in = &all[v];
        frit_value lost = 0;
        if (in->op == FRIT_K_VARIABLE || in->op == FRIT_K_SET)
            lost = s->values[in->op == FRIT_K_SET ? in->b : in->a].is_scalar ? 0 : in->op == FRIT_K_SET ? in->a : v;
        else
            s->values[v].is_scalar = can_be_scalar(s, in);
        if (in->op == FRIT_K_BITCAST && all[in->a].op == FRIT_K_GET)
            lost = all[in->a].a;
        changed |= s->values[lost].is_scalar;
        s->values[lost].is_scalar = false;
    }
    return changed;
}

static void settle_scalars(const scalarizer *s) {
    for (int sweep = 0; sweep == 0 || find_scalars(s); sweep++)
        for (frit_value v = 1; (sweep == 0 || sweep == MAX_SWEEPS) && v < s->old->count; v++)
            s->values[v].is_scalar =
                !sweep && s->old->instructions[v].op == FRIT_K_VARIABLE && !s->old->instructions[v].varying;
}

static frit_value number(frit_emitter *e, int64_t bits) {
    return frit_emit_bits(e, FRIT_T_INDEX, bits);
}

static frit_value vector_of(const scalarizer *s, frit_value old) {
    const value *v = &s->values[old];
    return v->reads_variable ? frit_emit_convert(s->e, v->index, s->old->instructions[old].type) : v->vector;
}

static frit_value extended(const scalarizer *s, frit_value old) {
    const value *v = &s->values[old];
    return v->is_extended ? v->index
                          : frit_emit1(s->e, FRIT_K_FIRST_LANE, frit_emit_convert(s->e, v->index, FRIT_T_I32));
}

static bool is_number(const frit_emitter *e, frit_value x, int64_t bits) {
    return frit_instruction_of(e, x)->op == FRIT_K_CONSTANT && frit_instruction_of(e, x)->immediate == bits;
}

static bool is_mask(const frit_emitter *e, frit_value x, int depth) {
    const frit_instruction *in = frit_instruction_of(e, x);
    bool is_logic = in->op == FRIT_K_AND || in->op == FRIT_K_OR || in->op == FRIT_K_XOR;
    return in->op == FRIT_K_EQ || in->op == FRIT_K_LT || is_number(e, x, -1) ||
           (is_logic && depth < MAX_MASK_DEPTH && is_mask(e, in->a, depth + 1) && is_mask(e, in->b, depth + 1));
}

/* A bool is stored as the low bit of a mask. Returns that mask, or 0. */
static frit_value mask_behind(const frit_emitter *e, frit_value x) {
    const frit_instruction *in = frit_instruction_of(e, x);
    return in->op == FRIT_K_AND && is_number(e, in->b, 1) && is_mask(e, in->a, 0) ? in->a : 0;
}

static frit_value compare(frit_emitter *e, frit_opcode op, frit_value a, frit_value b) {
    if (op == FRIT_K_LT && is_number(e, a, 0) && mask_behind(e, b))
        return mask_behind(e, b);
    if (mask_behind(e, a) && is_number(e, b, op == FRIT_K_LT))
        return frit_emit_not(e, mask_behind(e, a));
    return frit_emit2(e, op, a, b);
}

static frit_value shift(const scalarizer *s, const frit_instruction *in) {
    frit_emitter *e = s->e;
    int64_t count = s->old->instructions[in->b].immediate;
    frit_value x = s->values[in->a].index;
    if (in->op == FRIT_K_SHL)
        return frit_emit2(e, FRIT_K_MUL, x, number(e, (int64_t)(UINT64_C(1) << count)));
    x = frit_emit_with(e, FRIT_K_SHIFT_DOWN, in->op == FRIT_K_SHR_S ? extended(s, in->a) : x, count);
    uint64_t kept = (frit_is_wide(in->type) ? UINT64_MAX : UINT32_MAX) >> count;
    return in->op == FRIT_K_SHR_S ? x : frit_emit2(e, FRIT_K_AND, x, number(e, (int64_t)kept));
}

/* A load moves if nothing writes its array. */
static frit_value emit_load(const scalarizer *s, frit_instruction load) {
    const frit_instruction *base = frit_instruction_of(s->e, load.a);
    while (base->op == FRIT_K_ADD)
        base = frit_instruction_of(s->e, base->a);
    bool is_fixed = !load.varying && base->op == FRIT_K_ARGUMENT && frit_ints_find(s->read_only, base->immediate) >= 0;
    return is_fixed ? frit_emit(s->e, load) : frit_emit_pinned(s->e, load);
}

static frit_value read_variable(const scalarizer *s, frit_value old) {
    value *variable = &s->values[old];
    if (!variable->current || !frit_in_scope(s->e, variable->current))
        variable->current = frit_emit1(s->e, FRIT_K_GET, variable->index);
    return variable->current;
}

/* Its vector is there already, unless it reads a variable. */
static void compute_index(const scalarizer *s, const frit_instruction *in, value *out) {
    frit_emitter *e = s->e;
    const value *a = &s->values[in->a], *b = &s->values[in->b], *c = &s->values[in->c];
    out->is_extended = true;
    switch (in->op) {
    case FRIT_K_CONSTANT: out->index = number(e, in->immediate); break;
    case FRIT_K_LOAD: out->index = frit_emit1(e, FRIT_K_FIRST_LANE, out->vector); break;
    case FRIT_K_GET: out->index = read_variable(s, in->a); break;
    case FRIT_K_CONVERT:
        out->index = !a->is_scalar ? a->vector : in->type == FRIT_T_I64 ? extended(s, in->a) : a->index;
        out->is_extended = is_mask(e, out->index, 0);
        break;
    case FRIT_K_SHL:
    case FRIT_K_SHR_U:
    case FRIT_K_SHR_S:
        out->index = shift(s, in);
        out->is_extended = in->op != FRIT_K_SHL;
        break;
    case FRIT_K_SELECT:
        out->index = frit_emit3(e, FRIT_K_CHOOSE, extended(s, in->a), b->index, c->index);
        out->is_extended = b->is_extended && c->is_extended;
        break;
    case FRIT_K_EQ:
    case FRIT_K_LT: out->index = compare(e, in->op, extended(s, in->a), extended(s, in->b)); break;
    case FRIT_K_MIN:
    case FRIT_K_MAX: out->index = frit_emit2(e, in->op, extended(s, in->a), extended(s, in->b)); break;
    case FRIT_K_AND_NOT:
        out->index = frit_emit2(e, FRIT_K_AND, a->index, frit_emit_not(e, b->index));
        out->is_extended = a->is_extended && b->is_extended;
        break;
    default: {
        const frit_instruction *second = frit_instruction_of(e, b->index);
        bool clears_sign = in->op == FRIT_K_AND && second->op == FRIT_K_CONSTANT &&
                           second->immediate == (int32_t)second->immediate && second->immediate >= 0;
        bool is_bitwise = in->op == FRIT_K_AND || in->op == FRIT_K_OR || in->op == FRIT_K_XOR;
        out->index = frit_emit2(e, in->op, a->index, b->index);
        out->is_extended = clears_sign || (is_bitwise && a->is_extended && b->is_extended);
    }
    }
    out->is_extended |= in->type == FRIT_T_I64;
}

/* Forgets what the variables that the scope assigns hold. Before a loop, it reads those that the loop only reads. */
static void sweep_scope(const scalarizer *s, frit_value start, bool is_entering) {
    const frit_instruction *all = s->old->instructions;
    frit_value end = start + 1;
    for (int depth = 1; depth; end++) {
        depth += (all[end].op == FRIT_K_LOOP || all[end].op == FRIT_K_IF) - (all[end].op == FRIT_K_END);
        if (all[end].op == FRIT_K_SET) {
            s->values[all[end].a].current = 0;
            s->values[all[end].a].assigned_in = start;
        }
    }
    for (const frit_instruction *in = &all[start]; is_entering && in < &all[end]; in++)
        if (in->op == FRIT_K_GET && in->a < start && s->values[in->a].is_scalar &&
            s->values[in->a].assigned_in != start)
            read_variable(s, in->a);
}

static frit_value condition_of(const scalarizer *s, frit_value x) {
    return mask_behind(s->e, x) ? mask_behind(s->e, x) : x;
}

/* Emits an instruction that is not a scalar, or the vector form of one that is. Returns its value. */
static frit_value copy(scalarizer *s, frit_value old) {
    frit_emitter *e = s->e;
    frit_instruction in = s->old->instructions[old];
    if (in.op == FRIT_K_FIRST_LANE && s->values[in.a].is_scalar)
        return extended(s, in.a);
    bool stores_scalar =
        in.op == FRIT_K_STORE && s->values[in.c].is_scalar && in.access.count == 1 && in.access.bytes >= 4;
    in.a = vector_of(s, in.a);
    in.b = vector_of(s, in.b);
    in.c = stores_scalar ? frit_emit_convert(e, s->values[in.c].index, s->old->instructions[in.c].type)
                         : vector_of(s, in.c);
    switch (in.op) {
    case FRIT_K_LOOP:
        sweep_scope(s, old, true);
        FRIT_PUSH(e->arena, s->scopes, old);
        return frit_emit_loop(e, in.a, in.b);
    case FRIT_K_IF:
        FRIT_PUSH(e->arena, s->scopes, old);
        frit_emit_if(e, condition_of(s, in.a));
        return 0;
    case FRIT_K_END:
        FRIT_ASSERT(s->scopes.at);
        frit_emit_end(e);
        sweep_scope(s, s->scopes.at[--s->scopes.count], false);
        return 0;
    case FRIT_K_WHILE: return frit_emit1(e, FRIT_K_WHILE, condition_of(s, in.a));
    case FRIT_K_LOAD: return emit_load(s, in);
    default: break;
    }
    bool is_free = !in.a || (in.type == FRIT_T_INDEX && frit_type_of(e, in.a) == FRIT_T_INDEX);
    return is_free ? frit_emit(e, in) : frit_emit_pinned(e, in);
}

static void rewrite(scalarizer *s, frit_value old) {
    const frit_instruction *in = &s->old->instructions[old];
    value *out = &s->values[old], *a = &s->values[in->a];
    if (in->op == FRIT_K_VARIABLE && out->is_scalar) {
        out->current = extended(s, in->a);
        out->index = frit_emit_variable(s->e, out->current, false);
    } else if (in->op == FRIT_K_SET && a->is_scalar) {
        a->current = extended(s, in->b);
        frit_emit2(s->e, FRIT_K_SET, a->index, a->current);
    } else {
        out->reads_variable = out->is_scalar && (in->op == FRIT_K_GET || a->reads_variable ||
                                                 s->values[in->b].reads_variable || s->values[in->c].reads_variable);
        out->vector = out->reads_variable ? 0 : copy(s, old);
        if (out->is_scalar)
            compute_index(s, in, out);
    }
}

frit_kernel frit_scalarize_kernel(frit_arena *arena, const frit_kernel *kernel, frit_ints read_only) {
    frit_arena *scratch = frit_arena_child(arena);
    frit_emitter e = frit_emitter_begin(scratch, kernel->lanes, true);
    scalarizer s = {kernel, &e, FRIT_ARRAY(scratch, value, kernel->count), read_only, {0}};
    for (int i = 0; i < kernel->table_count; i++)
        FRIT_PUSH(scratch, e.tables, kernel->tables[i]);
    settle_scalars(&s);
    for (frit_value v = 1; v < kernel->count; v++)
        rewrite(&s, v);
    frit_kernel scalarized = frit_emitter_end(&e, arena);
    frit_arena_end(scratch);
    return scalarized;
}
