#include "backends/cpu/jit/select.h"

/* An open scope of the kernel. */
typedef struct scope {
    struct scope *parent;
    frit_value value, outer_loop;
    bool is_guarded; /* An IF surrounds it. A loop needs none if it is known to run at least once. */
} scope;

frit_register frit_splat_register(frit_selector *s, frit_value_type type, int64_t bits) {
    uint64_t word = frit_is_wide(type) ? (uint64_t)bits : (uint32_t)bits * UINT64_C(0x100000001);
    return frit_repeating_register(&s->machine, word);
}

static frit_register lane_numbers(frit_selector *s, frit_value_type type, int part) {
    uint64_t words[FRIT_MAX_LANES / 2];
    for (uint64_t i = 0; i < FRIT_COUNT(words); i++)
        words[i] = frit_is_wide(type) ? i + (uint64_t)(part * s->kernel->lanes / 2) : 2 * i | (2 * i + 1) << 32;
    return frit_constant_register(&s->machine, FRIT_BANK_VECTOR, words, sizeof words);
}

static frit_register copy(frit_selector *s, frit_register to, frit_register from) {
    return frit_machine_append(&s->machine, (frit_machine_op){.kind = FRIT_M_COPY, .out = to, .in = {from}});
}

static frit_register new_copy(frit_selector *s, frit_register from, bool is_variable) {
    frit_register to = frit_new_register(&s->machine, s->machine.registers.at[from].bank);
    s->machine.registers.at[to].is_variable = is_variable;
    return copy(s, to, from);
}

static void control(frit_selector *s, frit_machine_kind kind, frit_condition condition) {
    frit_machine_append(&s->machine, (frit_machine_op){.kind = kind, .immediate = condition});
}

static bool is_constant(const frit_selector *s, frit_value value, int64_t bits) {
    return frit_kernel_instruction(s, value)->op == FRIT_K_CONSTANT &&
           frit_kernel_instruction(s, value)->immediate == bits;
}

static bool is_comparison(const frit_instruction *in) {
    return in->op == FRIT_K_EQ || in->op == FRIT_K_LT;
}

/* Sets the flags, and returns the condition on which the INDEX is nonzero. */
static frit_condition test(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    unsigned inverted = 0;
    while ((in->op == FRIT_K_EQ && is_constant(s, in->b, 0)) ||
           (in->op == FRIT_K_XOR && is_constant(s, in->b, -1) && is_comparison(frit_kernel_instruction(s, in->a)))) {
        inverted ^= 1;
        value = in->a;
        in = frit_kernel_instruction(s, value);
    }
    if (is_comparison(in)) {
        s->architecture->compare(s, s->values[in->a].part[0], s->values[in->b].part[0]);
        return (in->op == FRIT_K_EQ ? FRIT_IF_EQUAL : FRIT_IF_LESS) ^ inverted;
    }
    const frit_selected *tested = &s->values[value];
    s->architecture->compare(s, tested->compact ? tested->compact : tested->part[0],
                             frit_integer_register(&s->machine, 0));
    return FRIT_IF_UNEQUAL ^ inverted;
}

static void open_loop(frit_selector *s, scope *opened) {
    const frit_instruction *in = frit_kernel_instruction(s, opened->value);
    const frit_instruction *begin = frit_kernel_instruction(s, in->a);
    const frit_instruction *end = frit_kernel_instruction(s, in->b);
    opened->is_guarded =
        begin->op != FRIT_K_CONSTANT || end->op != FRIT_K_CONSTANT || begin->immediate >= end->immediate;
    if (opened->is_guarded) {
        s->architecture->compare(s, s->values[in->a].part[0], s->values[in->b].part[0]);
        control(s, FRIT_M_IF, FRIT_IF_LESS);
    }
    s->values[opened->value].part[0] = new_copy(s, s->values[in->a].part[0], true);
    control(s, FRIT_M_LOOP, 0);
    s->loop = opened->value;
}

/* Whether only a WHILE can end the loop, and nothing reads its counter. */
static bool is_endless(const frit_selector *s, frit_value loop, frit_value end) {
    const frit_instruction *first = frit_kernel_instruction(s, loop);
    bool endless = is_constant(s, first->a, 0) && is_constant(s, first->b, INT64_MAX);
    for (const frit_instruction *in = first; endless && in < frit_kernel_instruction(s, end); in++)
        endless = in->a != loop && in->b != loop && in->c != loop;
    return endless;
}

static void close_loop(frit_selector *s, const scope *closed, frit_value end) {
    frit_register counter = s->values[closed->value].part[0];
    s->loop = closed->outer_loop;
    if (is_endless(s, closed->value, end)) {
        frit_machine_append(&s->machine, (frit_machine_op){.kind = FRIT_M_REPEAT, .immediate = FRIT_ALWAYS});
        return;
    }
    copy(s, counter, s->architecture->add(s, counter, frit_integer_register(&s->machine, 1)));
    s->architecture->compare(s, counter, s->values[frit_kernel_instruction(s, closed->value)->b].part[0]);
    control(s, FRIT_M_REPEAT, FRIT_IF_LESS);
}

static scope *enter(frit_selector *s, scope *parent, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    scope *opened = FRIT_NEW(s->machine.arena, scope);
    *opened = (scope){.parent = parent, .value = value, .outer_loop = s->loop, .is_guarded = true};
    if (in->op == FRIT_K_LOOP) {
        open_loop(s, opened);
    } else {
        /* A test of whether any lane is set guards a slow path, for unusual elements. */
        bool is_rare = frit_kernel_instruction(s, in->a)->op == FRIT_K_ANY;
        control(s, is_rare ? FRIT_M_RARE_IF : FRIT_M_IF, test(s, in->a));
    }
    return opened;
}

static scope *leave(frit_selector *s, const scope *closed, frit_value end) {
    if (closed->value == s->loop)
        close_loop(s, closed, end);
    if (closed->is_guarded)
        control(s, FRIT_M_END_IF, 0);
    return closed->parent;
}

static void leave_unless(frit_selector *s, frit_value condition) {
    control(s, FRIT_M_RARE_IF, test(s, condition) ^ 1);
    control(s, FRIT_M_BREAK, 0);
    control(s, FRIT_M_END_IF, 0);
}

static void select_value(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    frit_selected *out = &s->values[value];
    const frit_selected *a = &s->values[in->a];
    int parts = frit_part_count(s, in->op == FRIT_K_SET ? in->a : value);
    switch (in->op) {
    case FRIT_K_CONSTANT:
        out->part[0] = in->type == FRIT_T_INDEX ? frit_integer_register(&s->machine, in->immediate)
                                                : frit_splat_register(s, in->type, in->immediate);
        break;
    case FRIT_K_ARGUMENT: out->part[0] = frit_argument_register(&s->machine, (int)in->immediate); break;
    case FRIT_K_TABLE:
        out->part[0] = frit_argument_register(&s->machine, s->kernel->first_table + (int)in->immediate);
        break;
    case FRIT_K_LANE:
        for (int i = 0; i < parts; i++)
            out->part[i] = lane_numbers(s, in->type, i);
        break;
    case FRIT_K_BITCAST: *out = *a; break;
    case FRIT_K_CHOOSE:
        out->part[0] =
            s->architecture->choose(s, test(s, in->a), frit_register_of(s, in->b), frit_register_of(s, in->c));
        break;
    case FRIT_K_VARIABLE:
    case FRIT_K_GET:
        if (in->op == FRIT_K_GET && a->assigned > s->block_start) {
            *out = s->values[frit_kernel_instruction(s, a->assigned)->b];
            break;
        }
        for (int i = 0; i < parts; i++)
            out->part[i] = new_copy(s, a->part[i], in->op == FRIT_K_VARIABLE);
        break;
    case FRIT_K_SET:
        s->values[in->a].assigned = value;
        for (int i = 0; i < parts; i++)
            copy(s, a->part[i], s->values[in->b].part[i]);
        break;
    default: s->architecture->select(s, value); break;
    }
    if (parts == 1) {
        out->part[1] = out->part[0];
        out->mask[1] = out->mask[0];
    }
}

frit_machine_function frit_select_instructions(frit_arena *arena, const frit_kernel *kernel,
                                               const frit_architecture *architecture, frit_isa isa) {
    frit_selector s = {.machine = frit_machine_begin(arena, 2 * kernel->count),
                       .kernel = kernel,
                       .architecture = architecture,
                       .isa = isa,
                       .vector_bytes = kernel->lanes * (int)sizeof(float),
                       .upper_halves = frit_find_upper_halves(arena, kernel),
                       .values = FRIT_ARRAY(arena, frit_selected, kernel->count)};
    s.machine.is_ordered = kernel->is_ordered;
    scope whole = {0};
    scope *open = &whole;
    for (frit_value value = 1; value < kernel->count; value++) {
        switch (kernel->instructions[value].op) {
        case FRIT_K_LOOP:
        case FRIT_K_IF:
            open = enter(&s, open, value);
            s.block_start = value;
            break;
        case FRIT_K_WHILE: leave_unless(&s, kernel->instructions[value].a); break;
        case FRIT_K_END:
            open = leave(&s, open, value);
            s.block_start = value;
            break;
        default: select_value(&s, value); break;
        }
    }
    return s.machine;
}
