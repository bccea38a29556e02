#include "lower/emit.h"

#include "lower/fold.h"
#include "lower/ranges.h"

/* Each scope keeps a list of its instructions. A scope joins its parent's list only when it ends, so whatever is
 * hoisted in the meantime comes before it. */
typedef struct frit_scope {
    struct frit_scope *parent;
    struct frit_scope *floor; /* The outermost scope that its instructions may be hoisted to. */
    struct frit_emitted *first, *last;
    int depth;
    bool open;
} scope;

typedef struct frit_emitted {
    frit_instruction instruction;
    frit_value value;
    scope *scope;
    struct frit_emitted *next;
    frit_value_range range;
} emitted;

static void link_after(scope *into, emitted *first, emitted *last) {
    if (into->last)
        into->last->next = first;
    else
        into->first = first;
    into->last = last;
}

static emitted *append(frit_emitter *e, scope *into, frit_instruction instruction) {
    emitted *entry = FRIT_NEW(e->arena, emitted);
    *entry = (emitted){instruction, e->emitted.count, into, NULL, frit_find_range(e, &instruction)};
    FRIT_PUSH(e->arena, e->emitted, entry);
    link_after(into, entry, entry);
    return entry;
}

static void open_scope(frit_emitter *e, bool lets_hoist) {
    scope *inner = FRIT_NEW(e->arena, scope);
    *inner = (scope){.parent = e->scope, .depth = e->scope ? e->scope->depth + 1 : 0, .open = true};
    inner->floor = lets_hoist && e->scope ? e->scope->floor : inner;
    e->scope = inner;
}

frit_emitter frit_emitter_begin(frit_arena *arena, int lanes, bool strict) {
    frit_emitter e = {.arena = arena, .lanes = lanes, .strict = strict};
#if defined(__x86_64__) || defined(__aarch64__)
    e.subnormals = strict ? FRIT_SUBNORMALS_KEPT : FRIT_SUBNORMALS_FLUSHED;
#else
    e.subnormals = FRIT_SUBNORMALS_KEPT; /* runtime/float_mode.c flushes only on those two. */
#endif
    open_scope(&e, false);
    append(&e, e.scope, (frit_instruction){.op = FRIT_K_TABLE});
    return e;
}

const frit_instruction *frit_instruction_of(const frit_emitter *e, frit_value value) {
    return &e->emitted.at[value]->instruction;
}

bool frit_in_scope(const frit_emitter *e, frit_value value) {
    return e->emitted.at[value]->scope->open;
}

int frit_depth_of(const frit_emitter *e, frit_value value) {
    return e->emitted.at[value]->scope->depth;
}

frit_value_range frit_range_of(const frit_emitter *e, frit_value value) {
    return e->emitted.at[value]->range;
}

static bool is_varying(const frit_emitter *e, const frit_instruction *in) {
    if (!(in->type & FRIT_T_VECTORS))
        return false;
    switch (in->op) {
    case FRIT_K_VARIABLE: return in->varying;
    case FRIT_K_LANE:
    case FRIT_K_GATHER: return true;
    case FRIT_K_LOAD: return in->access.stride != 0;
    default:
        return frit_instruction_of(e, in->a)->varying || frit_instruction_of(e, in->b)->varying ||
               frit_instruction_of(e, in->c)->varying;
    }
}

frit_value frit_emit_pinned(frit_emitter *e, frit_instruction instruction) {
    FRIT_ASSERT(frit_in_scope(e, instruction.a) && frit_in_scope(e, instruction.b) && frit_in_scope(e, instruction.c));
    instruction.varying = is_varying(e, &instruction);
    return append(e, e->scope, instruction)->value;
}

static bool is_usable_twin(const void *item, const void *key) {
    const emitted *entry = item;
    const frit_instruction *x = &entry->instruction, *y = key;
    return entry->scope->open && x->op == y->op && x->type == y->type && x->a == y->a && x->b == y->b && x->c == y->c &&
           x->immediate == y->immediate && x->access.stride == y->access.stride && x->access.bytes == y->access.bytes &&
           x->access.count == y->access.count;
}

static uint64_t instruction_hash(const frit_instruction *in) {
    uint64_t hash = frit_hash_word((uint64_t)in->op << 8 | in->type, (uint64_t)in->immediate);
    return frit_hash_word(frit_hash_word(hash, (uint64_t)in->a << 32 | (uint32_t)in->b), (uint64_t)in->c);
}

static scope *deepest_of(const frit_emitter *e, scope *home, const frit_value *values, int count) {
    for (int i = 0; i < count; i++) {
        scope *defined = e->emitted.at[values[i]]->scope;
        FRIT_ASSERT(defined->open);
        if (defined->depth > home->depth)
            home = defined;
    }
    return home;
}

static scope *home_of(const frit_emitter *e, const frit_instruction *in) {
    scope *floor = frit_opcodes[in->op].operand_count == 0 ? e->emitted.at[0]->scope : e->scope->floor;
    return deepest_of(e, floor, (frit_value[]){in->a, in->b, in->c}, 3);
}

scope *frit_suspend_scope(frit_emitter *e, const frit_value *values, int count) {
    scope *suspended = e->scope;
    e->scope = deepest_of(e, suspended->floor, values, count);
    return suspended;
}

void frit_resume_scope(frit_emitter *e, scope *suspended) {
    e->scope = suspended;
}

frit_value frit_emit(frit_emitter *e, frit_instruction instruction) {
    unsigned traits = frit_opcodes[instruction.op].traits;
    if (traits & (FRIT_K_TRAIT_PINNED | FRIT_K_TRAIT_EFFECT))
        return frit_emit_pinned(e, instruction);
    if (traits & FRIT_K_TRAIT_COMMUTES && frit_instruction_of(e, instruction.a)->op == FRIT_K_CONSTANT) {
        frit_value constant = instruction.a;
        instruction.a = instruction.b;
        instruction.b = constant;
    }
    frit_value simpler = frit_fold_instruction(e, &instruction);
    if (simpler)
        return simpler;
    uint64_t hash = instruction_hash(&instruction);
    emitted *entry = frit_table_find(&e->known, hash, is_usable_twin, &instruction);
    if (!entry) {
        instruction.varying = is_varying(e, &instruction);
        entry = append(e, home_of(e, &instruction), instruction);
        frit_table_add(e->arena, &e->known, hash, entry);
    }
    return entry->value;
}

static frit_value_type result_type(const frit_emitter *e, frit_opcode op, frit_value a, frit_value b) {
    switch (op) {
    case FRIT_K_EQ:
    case FRIT_K_LT:
    case FRIT_K_LE:
    case FRIT_K_NE: return frit_bits_type(frit_type_of(e, a));
    case FRIT_K_SELECT: return frit_type_of(e, b);
    case FRIT_K_FROM_HALF: return FRIT_T_F32;
    case FRIT_K_TO_HALF:
    case FRIT_K_TO_BFLOAT: return FRIT_T_I32;
    case FRIT_K_FIRST_LANE:
    case FRIT_K_ANY: return FRIT_T_INDEX;
    case FRIT_K_SET:
    case FRIT_K_WHILE: return FRIT_T_NONE;
    default: return frit_type_of(e, a);
    }
}

frit_value frit_emit3(frit_emitter *e, frit_opcode op, frit_value a, frit_value b, frit_value c) {
    return frit_emit(e, (frit_instruction){.op = op, .type = result_type(e, op, a, b), .a = a, .b = b, .c = c});
}

frit_value frit_emit2(frit_emitter *e, frit_opcode op, frit_value a, frit_value b) {
    return frit_emit3(e, op, a, b, 0);
}

frit_value frit_emit1(frit_emitter *e, frit_opcode op, frit_value a) {
    return frit_emit3(e, op, a, 0, 0);
}

frit_value frit_emit_with(frit_emitter *e, frit_opcode op, frit_value a, int64_t immediate) {
    return frit_emit(e, (frit_instruction){.op = op, .type = frit_type_of(e, a), .a = a, .immediate = immediate});
}

frit_value frit_emit_bits(frit_emitter *e, frit_value_type type, int64_t bits) {
    if (type & (FRIT_T_I32 | FRIT_T_F32))
        bits = (int32_t)bits;
    return frit_emit(e, (frit_instruction){.op = FRIT_K_CONSTANT, .type = type, .immediate = bits});
}

frit_value frit_emit_float(frit_emitter *e, frit_value_type type, double value) {
    union {
        double wide;
        int64_t wide_bits;
        float narrow;
        int32_t narrow_bits;
    } pun = {.wide = value};
    if (type == FRIT_T_F64)
        return frit_emit_bits(e, type, pun.wide_bits);
    pun.narrow = (float)value;
    return frit_emit_bits(e, type, pun.narrow_bits);
}

frit_value frit_emit_lane(frit_emitter *e) {
    return frit_emit(e, (frit_instruction){.op = FRIT_K_LANE, .type = FRIT_T_I32});
}

frit_value frit_emit_convert(frit_emitter *e, frit_value a, frit_value_type type) {
    return frit_emit(e, (frit_instruction){.op = FRIT_K_CONVERT, .type = type, .a = a});
}

frit_value frit_emit_bitcast(frit_emitter *e, frit_value a, frit_value_type type) {
    return frit_emit(e, (frit_instruction){.op = FRIT_K_BITCAST, .type = type, .a = a});
}

frit_value frit_emit_select(frit_emitter *e, frit_value mask, frit_value if_set, frit_value if_clear) {
    mask = frit_emit_convert(e, mask, frit_bits_type(frit_type_of(e, if_set)));
    return frit_emit3(e, FRIT_K_SELECT, mask, if_set, if_clear);
}

frit_value frit_emit_not(frit_emitter *e, frit_value a) {
    return frit_emit2(e, FRIT_K_XOR, a, frit_emit_bits(e, frit_type_of(e, a), -1));
}

/* It is a conversion to the value's own type, which would otherwise be folded. The finished kernel has none. An
 * f16's code stays in sight, since only that keeps a signalling NaN. */
frit_value frit_emit_opaque(frit_emitter *e, frit_value a) {
    const frit_instruction *in = frit_instruction_of(e, a);
    frit_instruction alias = {.op = FRIT_K_CONVERT, .type = in->type, .a = a, .varying = in->varying};
    bool hides = in->type & FRIT_T_FLOATS && in->op != FRIT_K_FROM_HALF;
    return hides ? append(e, e->emitted.at[a]->scope, alias)->value : a;
}

frit_value frit_emit_variable(frit_emitter *e, frit_value initial, bool varying) {
    frit_value_type type = frit_type_of(e, initial);
    return frit_emit(e, (frit_instruction){.op = FRIT_K_VARIABLE, .type = type, .a = initial, .varying = varying});
}

frit_value frit_emit_loop(frit_emitter *e, frit_value begin, frit_value end) {
    open_scope(e, true);
    return frit_emit2(e, FRIT_K_LOOP, begin, end);
}

void frit_emit_if(frit_emitter *e, frit_value condition) {
    open_scope(e, false);
    frit_emit(e, (frit_instruction){.op = FRIT_K_IF, .a = condition});
}

void frit_emit_end(frit_emitter *e) {
    frit_emit(e, (frit_instruction){.op = FRIT_K_END});
    frit_end_fence(e);
}

void frit_begin_fence(frit_emitter *e) {
    open_scope(e, false);
}

void frit_end_fence(frit_emitter *e) {
    scope *inner = e->scope;
    inner->open = false;
    e->scope = inner->parent;
    if (inner->first)
        link_after(e->scope, inner->first, inner->last);
}

frit_value frit_emit_table(frit_emitter *e, frit_str bytes) {
    int number = 0;
    while (number < e->tables.count &&
           (e->tables.at[number].data != bytes.data || e->tables.at[number].size != bytes.size))
        number++;
    if (number == e->tables.count)
        FRIT_PUSH(e->arena, e->tables, bytes);
    return frit_emit(e, (frit_instruction){.op = FRIT_K_TABLE, .type = FRIT_T_INDEX, .immediate = number});
}

frit_kernel frit_emitter_end(frit_emitter *e, frit_arena *arena) {
    FRIT_ASSERT(e->scope->depth == 0);
    /* An operand was always emitted before its user, so one sweep backwards finds all that is needed. */
    bool *needed = FRIT_ARRAY(e->arena, bool, e->emitted.count);
    int count = 0;
    needed[0] = true;
    for (int i = e->emitted.count - 1; i >= 0; i--) {
        const frit_instruction *in = frit_instruction_of(e, i);
        if (needed[i] || frit_opcodes[in->op].traits & FRIT_K_TRAIT_EFFECT) {
            needed[i] = needed[in->a] = needed[in->b] = needed[in->c] = true;
            count++;
        }
    }

    frit_instruction *instructions = FRIT_ARRAY(arena, frit_instruction, count);
    frit_value *renumbered = FRIT_ARRAY(e->arena, frit_value, e->emitted.count);
    count = 0;
    for (const emitted *entry = e->scope->first; entry; entry = entry->next) {
        if (!needed[entry->value])
            continue;
        if (entry->instruction.op == FRIT_K_CONVERT &&
            entry->instruction.type == frit_type_of(e, entry->instruction.a)) {
            renumbered[entry->value] = renumbered[entry->instruction.a];
            continue;
        }
        frit_instruction *in = &instructions[count];
        *in = entry->instruction;
        in->a = renumbered[in->a];
        in->b = renumbered[in->b];
        in->c = renumbered[in->c];
        renumbered[entry->value] = count++;
    }
    return (frit_kernel){instructions,
                         count,
                         e->lanes,
                         FRIT_COPY(arena, frit_str, e->tables.at, e->tables.count),
                         .table_count = e->tables.count,
                         .is_ordered = e->is_ordered};
}
