/* Linear-scan register allocation, in one forward sweep over structured code.
 *
 * - When no register is free, the value whose next use is furthest away is spilled, which is Belady's rule.
 * - A scope must end with the values from outside it in the registers that they had at its start. So it restores
 *   whatever it moved, and no joins need resolving.
 * - Before a loop, the allocator works out how many registers the loop needs for its own values. The rest go to the
 *   outside values that it uses most, its *residents*, so that their reloads are hoisted out of the loop. */
#include "backends/cpu/jit/allocate.h"

#include "backends/cpu/jit/interleave.h"
#include "backends/cpu/jit/liveness.h"

enum {
    /* A use in a nested loop counts as 2^3 uses, down to a depth at which the weights still fit. */
    LOOP_WEIGHT_BITS = 3,
    MAX_WEIGHT_BITS = 27,
    /* A variable in memory costs a store, a load and their latency. An operand that must be in a register costs a load.
     * One that may be in memory costs least. */
    VARIABLE_WEIGHT = 16,
    REGISTER_OPERAND_WEIGHT = 8,
    MEMORY_OPERAND_WEIGHT = 4,
    /* Far beyond any real kernel, and small enough that offsets cannot overflow. */
    MAX_FRAME_BYTES = 1 << 30,
};

/* A live value is in a register or at its home, or both. */
typedef struct value {
    frit_home home;
    int next_use;
    int due;           /* The end of a scope, at which it must be back in `preferred`. */
    int64_t weight;    /* While a loop's residents are chosen; otherwise 0. */
    int16_t in;        /* Its register, or FRIT_MEMORY. */
    int16_t preferred; /* The register that it had at that scope's start, or FRIT_MEMORY. */
    uint8_t bank;
} value;

typedef struct bank_state {
    frit_register holder[FRIT_MAX_REGISTERS];
    uint32_t taken;
    uint32_t spilled; /* The registers whose value is also at its home. */
} bank_state;

typedef struct scope {
    bank_state banks[FRIT_BANK_COUNT]; /* At its start. */
    int start, end;
} scope;

typedef struct allocator {
    frit_machine_function *m;
    const frit_bank_shape *shapes;
    frit_liveness lives;
    value *values;
    int at;
    bank_state banks[FRIT_BANK_COUNT];
    uint32_t locked[FRIT_BANK_COUNT]; /* The registers of the current instruction's inputs. */
    FRIT_VECTOR(scope) scopes;        /* The first is the whole kernel. */
    FRIT_VECTOR(int32_t) free_slots[FRIT_BANK_COUNT];
    FRIT_VECTOR(frit_register) candidates;
    frit_allocation out;
} allocator;

static uint32_t bit(int number) {
    FRIT_ASSERT(number >= 0);
    return 1U << number;
}

static int lowest(uint32_t set) {
    return __builtin_ctz(set);
}

#define FOR_EACH_BIT(number, set) \
    for (int64_t rest_ = (set), number; rest_ && ((number) = lowest((uint32_t)rest_), true); rest_ &= rest_ - 1)

static uint32_t all_registers(const allocator *a, int bank) {
    return (uint32_t)((UINT64_C(1) << a->shapes[bank].count) - 1);
}

static const scope *innermost(const allocator *a) {
    return &a->scopes.at[a->scopes.count - 1];
}

static bool is_variable(const allocator *a, frit_register r) {
    return a->m->registers.at[r].is_variable;
}

static void emit(allocator *a, frit_allocated_op op) {
    FRIT_PUSH(a->m->arena, a->out.ops, op);
}

static void assign_spill_slot(allocator *a, value *v) {
    int bytes = a->shapes[v->bank].bytes;
    v->home.area = FRIT_AREA_FRAME;
    if (a->free_slots[v->bank].count) {
        v->home.at = a->free_slots[v->bank].at[--a->free_slots[v->bank].count];
        return;
    }
    if (a->out.frame_bytes > MAX_FRAME_BYTES)
        frit_fail(FRIT_RESOURCE_EXHAUSTED, "a kernel keeps more than %d bytes of values live", MAX_FRAME_BYTES);
    v->home.at = (int32_t)frit_round_up(a->out.frame_bytes, bytes);
    a->out.frame_bytes = v->home.at + bytes;
}

/* Emits a move, without changing the state. Either end may be FRIT_MEMORY, which stands for the value's home. */
static void move(allocator *a, value *v, int to, int from) {
    if (to != FRIT_MEMORY)
        a->out.used[v->bank] |= bit(to);
    else if (v->home.area == FRIT_AREA_NONE)
        assign_spill_slot(a, v);
    emit(a, (frit_allocated_op){.home = v->home, .out = to, .in = {from}, .bank = v->bank});
}

static bool is_spilled(const allocator *a, const value *v) {
    return v->in == FRIT_MEMORY || a->banks[v->bank].spilled & bit(v->in);
}

static void spill(allocator *a, value *v) {
    if (!is_spilled(a, v)) {
        move(a, v, FRIT_MEMORY, v->in);
        a->banks[v->bank].spilled |= bit(v->in);
    }
}

static void bind(allocator *a, frit_register r, int number) {
    value *v = &a->values[r];
    bank_state *bank = &a->banks[v->bank];
    v->in = number;
    bank->holder[number] = r;
    bank->taken |= bit(number);
    bank->spilled &= ~bit(number);
    a->out.used[v->bank] |= bit(number);
}

static void unbind(allocator *a, value *v) {
    if (v->in != FRIT_MEMORY)
        a->banks[v->bank].taken &= ~bit(v->in);
    v->in = FRIT_MEMORY;
}

static void evict(allocator *a, value *v) {
    spill(a, v);
    unbind(a, v);
}

/* Frees the register of a value that is not read again. A variable that will be assigned again keeps its spill slot. */
static void release(allocator *a, frit_register r) {
    value *v = &a->values[r];
    unbind(a, v);
    if (a->lives.of[r].end == a->at && v->home.area == FRIT_AREA_FRAME) {
        FRIT_PUSH(a->m->arena, a->free_slots[v->bank], v->home.at);
        v->home.area = FRIT_AREA_NONE;
    }
}

/* Belady's rule. A value that is already in memory costs no store to evict, so its distance counts double. */
static int choose_victim(const allocator *a, int bank) {
    int victim = 0;
    int64_t furthest = -1;
    FOR_EACH_BIT(number, a->banks[bank].taken & ~a->locked[bank]) {
        const value *v = &a->values[a->banks[bank].holder[number]];
        int64_t distance = (v->due > a->at ? frit_min(v->due, v->next_use) : v->next_use) - a->at;
        distance *= is_spilled(a, v) ? 2 : 1;
        if (distance > furthest) {
            furthest = distance;
            victim = number;
        }
    }
    FRIT_ASSERT(furthest >= 0);
    return victim;
}

/* Picks one of `choices` for `r`. Best is the one that saves a move at the scope's end, and next one that no value must
 * return to. */
static int choose_among(const allocator *a, frit_register r, uint32_t choices) {
    const value *v = &a->values[a->lives.of[r].hint ? a->lives.of[r].hint : r];
    if (v->preferred != FRIT_MEMORY && choices & bit(v->preferred))
        return v->preferred;
    uint32_t unclaimed = choices & ~innermost(a)->banks[v->bank].taken;
    return lowest(unclaimed ? unclaimed : choices);
}

static int take_register(allocator *a, frit_register r) {
    int bank = a->values[r].bank;
    uint32_t vacant = all_registers(a, bank) & ~a->banks[bank].taken & ~a->locked[bank];
    if (vacant)
        return choose_among(a, r, vacant);
    int victim = choose_victim(a, bank);
    evict(a, &a->values[a->banks[bank].holder[victim]]);
    return victim;
}

static void reload(allocator *a, frit_register r) {
    value *v = &a->values[r];
    if (v->in == FRIT_MEMORY) {
        bind(a, r, take_register(a, r));
        move(a, v, v->in, FRIT_MEMORY);
        a->banks[v->bank].spilled |= bit(v->in);
    }
    a->locked[v->bank] |= bit(v->in);
}

static void unlock(allocator *a) {
    for (int bank = 0; bank < FRIT_BANK_COUNT; bank++)
        a->locked[bank] = 0;
}

/* Of these sources, the one that is in memory and whose next use is furthest; or -1. */
static int source_at_home(const allocator *a, const frit_machine_op *op, unsigned sources) {
    const int *next_use = a->lives.notes[a->at].next_use;
    int best = -1;
    FOR_EACH_BIT(i, sources) {
        if (op->in[i] > 0 && a->values[op->in[i]].in == FRIT_MEMORY && (best < 0 || next_use[i] >= next_use[best]))
            best = i;
    }
    return best;
}

/* The registers of these sources that the instruction may overwrite. */
static uint32_t dying_registers(const allocator *a, const frit_machine_op *op, unsigned sources) {
    uint32_t dying = 0;
    FOR_EACH_BIT(i, sources & a->lives.notes[a->at].kills) {
        if (a->values[op->in[i]].in != FRIT_MEMORY)
            dying |= bit(a->values[op->in[i]].in);
    }
    return dying;
}

/* Frees the registers of the inputs that die here. Their spill slots are freed later, since allocating the result may
 * cause a spill before they are read. */
static void free_dying_inputs(allocator *a, const frit_machine_op *op) {
    const frit_op_notes *notes = &a->lives.notes[a->at];
    for (int i = 0; i < FRIT_INPUTS; i++) {
        if (notes->kills >> i & 1)
            unbind(a, &a->values[op->in[i]]);
        else if (op->in[i] > 0)
            a->values[op->in[i]].next_use = notes->next_use[i];
    }
    unlock(a);
}

static void define(allocator *a, frit_register r, int number) {
    bind(a, r, number);
    a->values[r].next_use = a->lives.notes[a->at].result_use;
    if (a->lives.of[r].end == a->at)
        release(a, r);
}

/* Chooses the source that is read straight from memory. For a two-address instruction, it also chooses the source to
 * copy, if none dies here that the result could overwrite. */
static void plan_sources(const allocator *a, const frit_machine_op *op, int *in_memory, int *copied) {
    unsigned tied = op->tied;
    *in_memory = source_at_home(a, op, op->from_memory);
    *copied = -1;
    FOR_EACH_BIT(i, op->tied) {
        if (i == *in_memory || op->in[i] == FRIT_MEMORY)
            tied &= ~bit(i);
    }
    if (tied && !dying_registers(a, op, tied)) {
        *copied = source_at_home(a, op, tied);
        if (*copied < 0)
            *copied = lowest(tied);
    }
}

static void allocate_instruction(allocator *a, const frit_machine_op *op) {
    int in_memory, copied;
    plan_sources(a, op, &in_memory, &copied);
    for (int i = 0; i < FRIT_INPUTS; i++)
        if (op->in[i] > 0 && a->values[op->in[i]].in != FRIT_MEMORY)
            reload(a, op->in[i]);
    frit_allocated_op placed = {.op = op, .out = FRIT_NO_REGISTER};
    for (int i = 0; i < FRIT_INPUTS; i++) {
        if (op->in[i] <= 0) {
            placed.in[i] = op->in[i] ? FRIT_MEMORY : FRIT_NO_REGISTER;
        } else if (i == in_memory) {
            placed.in[i] = FRIT_MEMORY;
            placed.home = a->values[op->in[i]].home;
        } else if (i != copied) {
            reload(a, op->in[i]);
            placed.in[i] = a->values[op->in[i]].in;
        }
    }
    if (copied >= 0) {
        value *source = &a->values[op->in[copied]];
        placed.out = placed.in[copied] = take_register(a, op->out);
        move(a, source, placed.out, source->in);
    } else if (op->tied) {
        unsigned tied = op->tied & ~(in_memory < 0 ? 0 : bit(in_memory));
        placed.out = choose_among(a, op->out, dying_registers(a, op, tied));
    }
    free_dying_inputs(a, op);
    if (op->out && !op->tied)
        placed.out = take_register(a, op->out);
    emit(a, placed);
    if (op->out)
        define(a, op->out, placed.out);
}

static void allocate_copy(allocator *a, const frit_machine_op *op) {
    value *source = &a->values[op->in[0]];
    if (op->out == op->in[0]) {
        free_dying_inputs(a, op);
        return;
    }
    unbind(a, &a->values[op->out]);
    int number = source->in;
    if (!dying_registers(a, op, 1)) {
        if (source->in != FRIT_MEMORY)
            reload(a, op->in[0]);
        number = take_register(a, op->out);
        move(a, source, number, source->in);
    }
    free_dying_inputs(a, op);
    define(a, op->out, number);
}

/* Resolves a parallel move: orders the moves between registers so that none overwrites another's source, and breaks
 * cycles. Returns the registers that must still be loaded from memory. */
static uint32_t resolve_moves(allocator *a, int bank, const bank_state *goal, uint32_t wanted) {
    int from[FRIT_MAX_REGISTERS];
    uint32_t pending = 0;
    uint32_t sources = 0;
    uint32_t loads = 0;
    FOR_EACH_BIT(to, wanted) {
        from[to] = a->values[goal->holder[to]].in;
        if (from[to] == FRIT_MEMORY) {
            loads |= bit(to);
        } else if (from[to] != to) {
            pending |= bit(to);
            sources |= bit(from[to]);
        }
    }
    uint32_t spare = all_registers(a, bank) & ~(wanted & ~loads);
    while (pending) {
        uint32_t ready = pending & ~sources;
        int to = lowest(ready ? ready : pending);
        value *v = &a->values[goal->holder[to]];
        sources &= ~bit(from[to]);
        if (ready) {
            move(a, v, to, from[to]);
            pending &= ~bit(to);
        } else if (spare) { /* Only cycles are left, so every source is also a target, and no spare is one. */
            move(a, v, lowest(spare), from[to]);
            from[to] = lowest(spare);
            sources |= bit(from[to]);
        } else {
            if (!is_spilled(a, v))
                move(a, v, FRIT_MEMORY, from[to]);
            pending &= ~bit(to);
            loads |= bit(to);
        }
    }
    return loads;
}

/* The registers whose values at the scope's start are still live at its end. */
static uint32_t survivors(const allocator *a, const scope *s, int bank) {
    uint32_t live = 0;
    FOR_EACH_BIT(number, s->banks[bank].taken) {
        if (a->lives.of[s->banks[bank].holder[number]].end >= s->end)
            live |= bit(number);
    }
    return live;
}

/* Emits the moves that put the values from outside a scope back where they were at its start. The allocator's state
 * does not change. */
static void restore(allocator *a, const scope *s) {
    for (int bank = 0; bank < FRIT_BANK_COUNT; bank++) {
        const bank_state *goal = &s->banks[bank];
        uint32_t wanted = survivors(a, s, bank);
        uint32_t unsaved = a->banks[bank].taken & ~a->banks[bank].spilled;
        FOR_EACH_BIT(number, wanted) {
            const value *v = &a->values[goal->holder[number]];
            unsaved &= ~(v->in == FRIT_MEMORY ? 0 : bit(v->in));
        }
        FOR_EACH_BIT(number, unsaved) {
            frit_register r = a->banks[bank].holder[number];
            if (a->lives.of[r].start < s->start)
                move(a, &a->values[r], FRIT_MEMORY, number);
        }
        FOR_EACH_BIT(number, resolve_moves(a, bank, goal, wanted)) {
            move(a, &a->values[goal->holder[number]], number, FRIT_MEMORY);
        }
    }
}

static void claim_registers(allocator *a) {
    const scope *s = innermost(a);
    for (int bank = 0; bank < FRIT_BANK_COUNT; bank++) {
        FOR_EACH_BIT(number, s->banks[bank].taken) {
            value *v = &a->values[s->banks[bank].holder[number]];
            v->preferred = number;
            v->due = s->end;
        }
    }
}

static void open_scope(allocator *a, const frit_machine_op *op) {
    scope s = {.start = a->at, .end = op->partner};
    for (int bank = 0; bank < FRIT_BANK_COUNT; bank++)
        s.banks[bank] = a->banks[bank];
    FRIT_PUSH(a->m->arena, a->scopes, s);
    claim_registers(a);
}

static void close_scope(allocator *a) {
    const scope *s = innermost(a);
    restore(a, s);
    for (int bank = 0; bank < FRIT_BANK_COUNT; bank++) {
        bank_state joined = s->banks[bank];
        joined.taken = survivors(a, s, bank);
        FOR_EACH_BIT(number, joined.taken) {
            if (!is_spilled(a, &a->values[joined.holder[number]]))
                joined.spilled &= ~bit(number);
        }
        FOR_EACH_BIT(number, a->banks[bank].taken) {
            a->values[a->banks[bank].holder[number]].in = FRIT_MEMORY;
        }
        FOR_EACH_BIT(number, joined.taken) {
            a->values[joined.holder[number]].in = number;
        }
        a->banks[bank] = joined;
    }
    for (frit_register r = a->lives.notes[a->at].first_dead; r; r = a->lives.of[r].next_dead)
        release(a, r);
    a->scopes.count--;
    claim_registers(a);
}

static void add_weight(allocator *a, frit_register r, int64_t weight) {
    if (!a->values[r].weight)
        FRIT_PUSH(a->m->arena, a->candidates, r);
    a->values[r].weight += weight;
}

static void weigh_operands(allocator *a, const frit_machine_op *op, int depth) {
    int bits = (int)frit_min((int64_t)depth * LOOP_WEIGHT_BITS, MAX_WEIGHT_BITS);
    for (int i = 0; i <= FRIT_INPUTS; i++) {
        frit_register r = i < FRIT_INPUTS ? op->in[i] : op->out;
        if (r <= 0 || a->lives.of[r].start > a->at)
            continue;
        int64_t weight = op->from_memory >> i & 1 ? MEMORY_OPERAND_WEIGHT : REGISTER_OPERAND_WEIGHT;
        add_weight(a, r, (is_variable(a, r) ? VARIABLE_WEIGHT : weight) << bits);
    }
}

/* Lists and weighs the outside values that the loop uses, and finds the peak register pressure of its own values. */
static void measure_loop(allocator *a, int end, int peak[FRIT_BANK_COUNT]) {
    int live[FRIT_BANK_COUNT] = {0};
    int depth = 0;
    int rare_until = 0;
    for (int at = a->at + 1; at < end; at++) {
        const frit_machine_op *op = &a->m->ops.at[at];
        if (op->kind == FRIT_M_NOTHING)
            continue;
        if (op->kind == FRIT_M_RARE_IF && at > rare_until)
            rare_until = op->partner;
        depth += (op->kind == FRIT_M_LOOP) - (op->kind == FRIT_M_REPEAT);
        for (int bank = 0; bank < FRIT_BANK_COUNT; bank++) {
            live[bank] += a->lives.notes[at].pressure_change[bank];
            if (at > rare_until && live[bank] > peak[bank])
                peak[bank] = live[bank];
        }
        if (at > rare_until)
            weigh_operands(a, op, depth);
    }
}

/* Inserts `r` among the `room` heaviest, which are kept in order. Returns their new count. */
static int rank(const allocator *a, frit_register *best, int count, int room, frit_register r) {
    int at = count;
    for (; at > 0 && a->values[best[at - 1]].weight < a->values[r].weight; at--)
        best[at] = best[at - 1];
    best[at] = r;
    return count < room ? count + 1 : count;
}

static void choose_residents(allocator *a, int bank, int peak) {
    bank_state *state = &a->banks[bank];
    int room = a->shapes[bank].count - peak;
    int wanted = 0;
    for (int i = 0; i < a->candidates.count; i++)
        wanted += a->values[a->candidates.at[i]].bank == bank;
    bool crowded = wanted > room;
    room -= crowded; /* The values that stay in memory need one register to be loaded into. */

    /* A value that is already in a register wins a tie. It stays there if there is room, even if the loop does not use
     * it. */
    FOR_EACH_BIT(number, state->taken) {
        add_weight(a, state->holder[number], state->spilled & bit(number) ? 1 : 2);
    }
    frit_register best[FRIT_MAX_REGISTERS + 1];
    int count = 0;
    for (int i = 0; i < a->candidates.count; i++)
        if (a->values[a->candidates.at[i]].bank == bank)
            count = rank(a, best, count, room, a->candidates.at[i]);

    for (int i = 0; i < count; i++)
        if (a->values[best[i]].in != FRIT_MEMORY)
            reload(a, best[i]);
    FOR_EACH_BIT(number, state->taken & ~a->locked[bank]) {
        evict(a, &a->values[state->holder[number]]);
    }
    for (int i = 0; i < count; i++) {
        value *v = &a->values[best[i]];
        reload(a, best[i]);
        if (is_variable(a, best[i]))
            state->spilled &= ~bit(v->in);
        else if (crowded)
            spill(a, v); /* Then the loop can evict it without a store. */
    }
}

static void prepare_loop(allocator *a, const frit_machine_op *op) {
    int peak[FRIT_BANK_COUNT] = {0};
    measure_loop(a, op->partner, peak);
    for (int bank = 0; bank < FRIT_BANK_COUNT; bank++)
        choose_residents(a, bank, peak[bank]);
    while (a->candidates.count)
        a->values[a->candidates.at[--a->candidates.count]].weight = 0;
    unlock(a);
}

static void allocate_control(allocator *a, const frit_machine_op *op) {
    if (op->kind == FRIT_M_LOOP)
        prepare_loop(a, op);
    if (frit_opens_scope(op))
        open_scope(a, op);
    else if (frit_closes_scope(op))
        close_scope(a);
    else
        restore(a, innermost(a) - 1);
    emit(a, (frit_allocated_op){.op = op});
}

frit_allocation frit_allocate_registers(frit_machine_function *m, const frit_bank_shape banks[FRIT_BANK_COUNT]) {
    frit_eliminate_dead_code(m);
    if (!m->is_ordered)
        frit_interleave(m, banks);
    allocator a = {.m = m, .shapes = banks, .lives = frit_analyse_liveness(m)};
    a.values = FRIT_ARRAY(m->arena, value, m->registers.count);
    for (frit_register r = 0; r < m->registers.count; r++)
        a.values[r] = (value){.home = m->registers.at[r].home,
                              .next_use = a.lives.of[r].first_use,
                              .in = FRIT_MEMORY,
                              .preferred = FRIT_MEMORY,
                              .bank = m->registers.at[r].bank};
    a.out.ops.capacity = m->ops.count + m->ops.count / 2;
    a.out.ops.at = frit_arena_bytes(m->arena, (size_t)a.out.ops.capacity * sizeof *a.out.ops.at);
    FRIT_PUSH(m->arena, a.scopes, (scope){0});

    for (a.at = 1; a.at < m->ops.count; a.at++) {
        const frit_machine_op *op = &m->ops.at[a.at];
        switch (op->kind) {
        case FRIT_M_NOTHING: break;
        case FRIT_M_COMPUTE:
        case FRIT_M_LOAD:
        case FRIT_M_STORE:
        case FRIT_M_COMPARE: allocate_instruction(&a, op); break;
        case FRIT_M_COPY: allocate_copy(&a, op); break;
        default: allocate_control(&a, op); break;
        }
        FOR_EACH_BIT(i, a.lives.notes[a.at].kills) {
            release(&a, op->in[i]);
        }
    }
    return a.out;
}
