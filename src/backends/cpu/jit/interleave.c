/* List scheduling by critical path, within each basic block. An instruction's *height* is the length of the longest
 * chain of instructions that depend on it. A stable sort by falling height keeps every dependence, and makes
 * independent chains advance together:
 *
 *     a1 a2 a3 b1 b2 b3   ->   a1 b1 a2 b2 a3 b3
 *
 * If that needs far too many registers, the block is cut where few values are live, and each part is tried alone. */
#include "backends/cpu/jit/interleave.h"

#include <string.h>

enum {
    /* Out-of-order execution already overlaps shorter blocks, and shorter chains. */
    MIN_BLOCK = 32,
    MIN_CHAIN = 12,
    /* Left for values from outside the block. */
    RESERVED_REGISTERS = 1,
    /* Spills cost less than the latency that scheduling hides, until one result in this many finds every register
     * taken. */
    SPILL_SHARE = 3,
};

/* Heights only grow from one block to the next, so those that an earlier block left here have no effect. */
typedef struct usage {
    int read, written; /* The greatest heights of the later instructions that read and that write it. */
    int defined;       /* The position of the assignment, unless it is a variable. */
} usage;

typedef struct scheduler {
    frit_machine_function *m;
    frit_machine_op *ops;
    usage *usages;
    int start; /* Of the block. */
    int floor; /* Every height in the block is above this. */
    int room[FRIT_BANK_COUNT];
    /* These have an item for each position. */
    int *heights;
    int *pressure; /* The vector register pressure before it, in the original order. */
    int *order, *spare;
} scheduler;

static int after_inputs(const scheduler *s, const frit_machine_op *op, int height) {
    for (int i = 0; i < FRIT_INPUTS; i++)
        if (op->in[i] > 0)
            height = frit_max(height, s->usages[op->in[i]].written);
    return height;
}

/* A comparison gets the height of the instruction that reads its flags, and so stays next to it. */
static int height_of(const scheduler *s, int at, const usage *memory) {
    const frit_machine_op *op = &s->ops[at];
    if (op->kind == FRIT_M_COMPARE)
        return s->heights[at + 1];
    int height = s->floor + 1;
    if (op->out)
        height = frit_max(height, frit_max(s->usages[op->out].read, s->usages[op->out].written));
    height += op->kind == FRIT_M_COMPUTE;
    if (op->in[FRIT_IN_BASE])
        height = frit_max(height, op->kind == FRIT_M_STORE ? memory->read : memory->written);
    return after_inputs(s, op, op[-1].kind == FRIT_M_COMPARE ? after_inputs(s, op - 1, height) : height);
}

/* The instructions of a gather all get one height. Mixed with others, they would need many integer registers. */
static int height_of_group(const scheduler *s, int last, const usage *memory) {
    int height = height_of(s, last, memory);
    for (int at = last; at > s->start && s->ops[at].follows_closely; at--)
        height = frit_max(height, height_of(s, at - 1, memory));
    return height;
}

/* Returns the greatest height. Each variable that the block assigns takes a register out of `room`. */
static int find_heights(scheduler *s, int end) {
    usage memory = {0};
    int greatest = s->floor;
    for (int at = end - 1; at >= s->start; at--) {
        const frit_machine_op *op = &s->ops[at];
        int height = s->heights[at] =
            at + 1 < end && op[1].follows_closely ? s->heights[at + 1] : height_of_group(s, at, &memory);
        greatest = frit_max(greatest, height);
        for (int i = 0; i < FRIT_INPUTS; i++)
            if (op->in[i] > 0)
                s->usages[op->in[i]].read = frit_max(s->usages[op->in[i]].read, height);
        if (op->in[FRIT_IN_BASE])
            memory.read = frit_max(memory.read, height);
        if (op->kind == FRIT_M_STORE)
            memory.written = height;
        if (!op->out)
            continue;
        const frit_register_info *info = &s->m->registers.at[op->out];
        s->room[info->bank] -= info->is_variable && s->usages[op->out].written <= s->floor;
        s->usages[op->out].written = height;
        s->usages[op->out].defined = info->is_variable ? 0 : at;
    }
    return greatest;
}

static void sort_by_height(const scheduler *s, int end, int greatest) {
    int *next = s->spare;
    int levels = greatest - s->floor;
    memset(next, 0, (size_t)(levels + 1) * sizeof *next);
    for (int at = s->start; at < end; at++)
        next[greatest - s->heights[at] + 1]++;
    next[0] = s->start;
    for (int level = 1; level < levels; level++)
        next[level] += next[level - 1];
    for (int at = s->start; at < end; at++)
        s->order[next[greatest - s->heights[at]]++] = at;
}

/* Updates `room` for running the instruction or, with a step of -1, undoes that. Returns whether its result finds a
 * register. */
static bool account(scheduler *s, int at, int step) {
    const frit_machine_op *op = &s->ops[at];
    frit_register_info *registers = s->m->registers.at;
    for (int i = 0; i < FRIT_INPUTS; i++) {
        if (op->in[i] <= 0 || s->usages[op->in[i]].defined < s->start)
            continue;
        frit_register_info *input = &registers[op->in[i]];
        s->room[input->bank] += input->uses == (step > 0) ? step : 0;
        input->uses -= step;
    }
    if (!op->out || registers[op->out].is_variable)
        return true;
    return (s->room[registers[op->out].bank] -= step) >= 0;
}

static void undo(scheduler *s, int from, int to) {
    while (to > from)
        account(s, s->order[--to], -1);
}

static void keep_original_order(scheduler *s, int from, int to) {
    for (int at = from; at < to; at++) {
        s->pressure[at] = -s->room[FRIT_BANK_VECTOR];
        s->order[at] = at;
        account(s, at, 1);
    }
}

/* Finds the point of least pressure in the middle half, but never between a comparison and its reader. */
static int choose_cut(const scheduler *s, int from, int to) {
    int middle = from + (to - from) / 2;
    int best = middle - (s->ops[middle - 1].kind == FRIT_M_COMPARE);
    for (int distance = 1; distance < (to - from) / 4; distance++)
        for (int at = middle - distance; at <= middle + distance; at += 2 * distance)
            if (s->pressure[at] < s->pressure[best] && s->ops[at - 1].kind != FRIT_M_COMPARE)
                best = at;
    return best;
}

/* Keeps the sorted order for these positions if it spills little, and otherwise cuts them in two. `order` holds them
 * sorted by height. */
static void schedule_range(scheduler *s, int from, int to) {
    if (to - from < MIN_BLOCK || s->heights[s->order[from]] - s->heights[s->order[to - 1]] < MIN_CHAIN) {
        keep_original_order(s, from, to);
        return;
    }
    int tried = from;
    int spare_spills = (to - from) / SPILL_SHARE;
    while (spare_spills >= 0 && tried < to)
        spare_spills -= !account(s, s->order[tried++], 1);
    if (spare_spills >= 0)
        return;
    undo(s, from, tried);
    int cut = choose_cut(s, from, to);
    int next[2] = {from, cut};
    for (int i = from; i < to; i++)
        s->spare[next[s->order[i] >= cut]++] = s->order[i];
    memcpy(s->order + from, s->spare + from, (size_t)(to - from) * sizeof *s->order);
    schedule_range(s, from, cut);
    schedule_range(s, cut, to);
}

/* Follows each cycle of the permutation. */
static void rearrange(const scheduler *s, int end) {
    for (int first = s->start; first < end; first++) {
        frit_machine_op displaced = s->ops[first];
        for (int at = first; s->order[at] != at;) {
            int from = s->order[at];
            s->ops[at] = from == first ? displaced : s->ops[from];
            s->order[at] = at;
            at = from;
        }
    }
}

static void interleave_block(scheduler *s, int end, const frit_bank_shape *banks) {
    for (int bank = 0; bank < FRIT_BANK_COUNT; bank++)
        s->room[bank] = banks[bank].count - RESERVED_REGISTERS;
    int greatest = find_heights(s, end);
    keep_original_order(s, s->start, end);
    undo(s, s->start, end);
    sort_by_height(s, end, greatest);
    schedule_range(s, s->start, end);
    undo(s, s->start, end);
    rearrange(s, end);
    s->floor = greatest;
}

void frit_interleave(frit_machine_function *m, const frit_bank_shape banks[FRIT_BANK_COUNT]) {
    int count = m->ops.count;
    int *arrays = FRIT_ARRAY(m->arena, int, 4 * (size_t)count);
    scheduler s = {.m = m,
                   .ops = m->ops.at,
                   .usages = FRIT_ARRAY(m->arena, usage, m->registers.count),
                   .heights = arrays,
                   .pressure = arrays + count,
                   .order = arrays + 2 * (size_t)count,
                   .spare = arrays + 3 * (size_t)count};
    int loops = 0;
    for (int at = 1; at < count; at++) {
        frit_machine_kind kind = s.ops[at].kind;
        if (kind < FRIT_M_LOOP)
            continue;
        int end = at - (s.ops[at - 1].kind == FRIT_M_COMPARE);
        if (loops && end - s.start >= MIN_BLOCK)
            interleave_block(&s, end, banks);
        loops += (kind == FRIT_M_LOOP) - (kind == FRIT_M_REPEAT);
        s.start = at + 1;
    }
}
