/* Loads and stores. In a register the elements lie side by side; narrow ones are widened or narrowed apart from this.
 * Gathers go lane by lane, which on Zen 5 takes 0.28 ns an element where the gather instruction takes 0.44. */
#include "backends/cpu/jit/x86/build.h"

/* An access that would take more pieces than this is masked instead, although a masked store does not forward to a
 * load. */
enum { MAX_UNMASKED_PIECES = 2 };
/* In the control of a byte shuffle. */
enum { ZERO_BYTE = 0x80 };

/* A gather's element numbers. They move to integer registers in order, each just before it is used. */
typedef struct numbers {
    const frit_register *parts;
    int bytes, scale;
    int offset;          /* Of the next. */
    frit_register piece; /* The 16 bytes around it. */
    frit_register word;  /* And the 8. */
} numbers;

/* The elements in memory that go with one register. */
typedef struct run {
    frit_address first;
    int64_t stride;
    int bytes, count;
    numbers *numbers; /* For a gather, whose stride is 0. */
} run;

static int log2_of(int value) {
    return 31 - __builtin_clz((unsigned)value);
}

static run sub_run(run r, int first, int count) {
    r.first = frit_offset_address(r.first, first, r.stride);
    r.count = (int)frit_min(count, r.count - first);
    return r;
}

static frit_register next_number(frit_selector *s, numbers *n) {
    int offset = n->offset % s->vector_bytes;
    if (offset == 0)
        n->piece = n->parts[n->offset != 0];
    else if (offset % 16 == 0)
        n->piece = X86_EMIT(s, X86_VEXTRACTF128, .in = {n->parts[n->offset != offset]}, .immediate = offset / 16);
    n->offset += n->bytes;
    if (offset % 8)
        return X86_EMIT(s, X86_SAR, .in = {n->word}, .immediate = 32);
    n->word = X86_EMIT(s, offset % 16 ? X86_VPEXTRQ : X86_VMOVQ_OUT, .in = {n->piece}, .immediate = 1);
    return n->bytes == 8 ? n->word : X86_EMIT(s, X86_MOVSXD, .in = {n->word});
}

static frit_address element_address(frit_selector *s, const run *r, int lane) {
    if (r->numbers)
        return (frit_address){r->first.base, next_number(s, r->numbers), r->numbers->scale, r->first.displacement};
    return frit_offset_address(r->first, lane, r->stride);
}

static bool wants_mask(const frit_selector *s, int size) {
    return frit_x86_has_evex(s) && __builtin_popcount((unsigned)size) > MAX_UNMASKED_PIECES;
}

static frit_register mask_of_first(frit_selector *s, int count) {
    return frit_x86_mask_constant(s, (UINT64_C(1) << count) - 1);
}

/* Loads a power of two of bytes into a 16-byte register, at a multiple of their size. A first piece takes no `into`. */
static frit_register load_piece(frit_selector *s, frit_address address, int size, frit_register into, int offset) {
    if (!into && size >= 4)
        return X86_EMIT_AT(s, address, size == 4 ? X86_VMOVD : X86_VMOVQ, .kind = FRIT_M_LOAD);
    if (!into)
        into = frit_repeating_register(&s->machine, 0);
    return X86_EMIT_AT(s, address, X86_VPINSRB + log2_of(size), .in = {into}, .immediate = offset >> log2_of(size));
}

static void store_piece(frit_selector *s, frit_address address, int size, frit_register from, int offset) {
    if (offset == 0 && size >= 4)
        X86_EMIT_AT(s, address, size == 4 ? X86_VMOVD_OUT : X86_VMOVQ_OUT, .in = {from});
    else
        X86_EMIT_AT(s, address, X86_VPEXTRB + log2_of(size), .in = {from}, .immediate = offset >> log2_of(size));
}

/* A load and a store of the same bytes are split in the same way, so that store forwarding works for each piece. */
static frit_register load_bytes(frit_selector *s, frit_address address, int size) {
    uint8_t length = frit_x86_length_for(size);
    if (size == length)
        return X86_EMIT_AT(s, address, X86_VMOVUPS, .kind = FRIT_M_LOAD, .bytes = length);
    if (wants_mask(s, size))
        return X86_EMIT_AT(s, address, size % 4 ? X86_VMOVDQU8 : X86_VMOVUPS, .bytes = length,
                           .in = {[FRIT_IN_MASK] = mask_of_first(s, size % 4 ? size : size / 4)});
    if (size > 16) {
        int half = length / 2;
        frit_register low = load_bytes(s, address, half);
        return frit_x86_join(s, low, load_bytes(s, frit_offset_address(address, 1, half), size - half), half);
    }
    frit_register vector = 0;
    for (int offset = 0, piece; offset < size; offset += piece) {
        piece = 1 << log2_of(size - offset);
        vector = load_piece(s, frit_offset_address(address, 1, offset), piece, vector, offset);
    }
    return vector;
}

static void store_bytes(frit_selector *s, frit_address address, int size, frit_register vector) {
    uint8_t length = frit_x86_length_for(size);
    if (size == length) {
        X86_EMIT_AT(s, address, X86_VMOVUPS_STORE, .bytes = length, .in = {vector});
    } else if (wants_mask(s, size)) {
        X86_EMIT_AT(s, address, size % 4 ? X86_VMOVDQU8_STORE : X86_VMOVUPS_STORE, .bytes = length,
                    .in = {vector, [FRIT_IN_MASK] = mask_of_first(s, size % 4 ? size : size / 4)});
    } else if (size > 16) {
        int half = length / 2;
        store_bytes(s, address, half, vector);
        store_bytes(s, frit_offset_address(address, 1, half), size - half, frit_x86_upper_piece(s, vector, half));
    } else {
        for (int offset = 0, piece; offset < size; offset += piece) {
            piece = 1 << log2_of(size - offset);
            store_piece(s, frit_offset_address(address, 1, offset), piece, vector, offset);
        }
    }
}

/* Elements that lie close together are moved a window of memory at a time, and shuffled. Within 16 bytes a shuffle
 * moves single bytes, and beyond that it moves units of four. Offsets count from the lowest element. */
typedef struct windows {
    frit_address lowest;
    int span;   /* From the lowest element to the end of the highest. */
    int step;   /* Between elements. */
    int size;   /* Of a window. */
    int length; /* Of the shuffle. */
    int unit;
    int elements; /* In each window but perhaps the last. */
} windows;

/* Returns false if that is no better than going lane by lane. */
static bool plan_windows(const frit_selector *s, const run *r, windows *w) {
    if (r->stride == 0 || r->stride < -s->vector_bytes || r->stride > s->vector_bytes)
        return false;
    w->step = (int)(r->stride < 0 ? -r->stride : r->stride);
    w->lowest = frit_offset_address(r->first, r->stride < 0 ? r->count - 1 : 0, r->stride);
    w->span = (r->count - 1) * w->step + r->bytes;
    w->size = (int)frit_min(w->step == r->bytes ? w->span : 1 << log2_of(w->span), r->bytes < 4 ? 16 : s->vector_bytes);
    w->length = frit_x86_length_for((int)frit_max(w->size, (int64_t)r->count * r->bytes));
    w->unit = w->length == 16 ? 1 : 4;
    w->elements = (w->size - r->bytes) / w->step + 1;
    return w->unit <= r->bytes && 2 * frit_ceil_div(r->count, w->elements) <= r->count;
}

/* Shuffles the elements from number `first` in memory, out of a window at `start` or into it. Adds the units that
 * they fill to `filled`. */
static frit_register shuffle_window(frit_selector *s, const run *r, const windows *w, int first, int start,
                                    frit_register vector, bool into_window, uint64_t *filled) {
    uint8_t control[FRIT_ALIGNMENT] = {0};
    if (w->unit == 1)
        memset(control, ZERO_BYTE, 16);
    for (int element = first; element < frit_min(first + w->elements, r->count); element++) {
        int lane = r->stride < 0 ? r->count - 1 - element : element;
        for (int byte = 0; byte < r->bytes; byte += w->unit) {
            int in_window = element * w->step - start + byte;
            int in_lane = lane * r->bytes + byte;
            int to = into_window ? in_window : in_lane;
            control[to] = (uint8_t)((into_window ? in_lane : in_window) / w->unit);
            *filled |= UINT64_C(1) << to / w->unit;
        }
    }
    frit_register order = frit_constant_register(&s->machine, FRIT_BANK_VECTOR, control, sizeof control);
    if (w->unit == 1)
        return X86_EMIT(s, X86_VPSHUFB, .bytes = 16, .in = {vector, order});
    return X86_EMIT(s, X86_VPERMD, .bytes = (uint8_t)w->length, .in = {order, vector});
}

static frit_register merge_window(frit_selector *s, const windows *w, frit_register a, frit_register b, uint64_t of_b) {
    uint8_t length = (uint8_t)w->length;
    if (w->unit == 1)
        return X86_EMIT(s, X86_VORPS, .bytes = length, .in = {a, b});
    if (!frit_x86_has_evex(s))
        return X86_EMIT(s, X86_VPBLENDD, .bytes = length, .in = {a, b}, .immediate = (int32_t)of_b);
    return X86_EMIT(s, X86_VBLENDMPS, .bytes = length, .in = {a, b, [FRIT_IN_MASK] = frit_x86_mask_constant(s, of_b)});
}

static frit_register load_windows(frit_selector *s, const run *r, const windows *w) {
    frit_register merged = 0;
    for (int first = 0; first < r->count; first += w->elements) {
        int start = (int)frit_min((int64_t)first * w->step, w->span - w->size);
        uint64_t filled = 0;
        frit_register window = load_bytes(s, frit_offset_address(w->lowest, 1, start), w->size);
        window = shuffle_window(s, r, w, first, start, window, false, &filled);
        merged = merged ? merge_window(s, w, merged, window, filled) : window;
    }
    return merged;
}

static void store_windows(frit_selector *s, const run *r, const windows *w, frit_register vector) {
    for (int first = 0; first < r->count; first += w->elements) {
        int start = (int)frit_min((int64_t)first * w->step, w->span - w->size);
        frit_address address = frit_offset_address(w->lowest, 1, start);
        uint64_t filled = 0;
        frit_register window = shuffle_window(s, r, w, first, start, vector, true, &filled);
        if (w->size == w->span && w->step == r->bytes)
            store_bytes(s, address, w->size, window);
        else
            X86_EMIT_AT(s, address, w->unit == 1 ? X86_VMOVDQU8_STORE : X86_VMOVUPS_STORE, .bytes = (uint8_t)w->length,
                        .in = {window, [FRIT_IN_MASK] = frit_x86_mask_constant(s, filled)});
    }
}

static frit_register load_run(frit_selector *s, run r) {
    int size = r.count * r.bytes;
    windows w;
    if (r.stride == r.bytes || (r.bytes == 16 && r.count == 1))
        return load_bytes(s, element_address(s, &r, 0), size);
    if (plan_windows(s, &r, &w))
        return load_windows(s, &r, &w);
    if (size > 16) {
        int half = frit_x86_length_for(size) / 2;
        frit_register low = load_run(s, sub_run(r, 0, half / r.bytes));
        return frit_x86_join(s, low, load_run(s, sub_run(r, half / r.bytes, r.count)), half);
    }
    frit_register vector = 0;
    for (int lane = 0; lane < r.count; lane++)
        vector = load_piece(s, element_address(s, &r, lane), r.bytes, vector, lane * r.bytes);
    return vector;
}

static void store_run(frit_selector *s, run r, frit_register vector) {
    int size = r.count * r.bytes;
    windows w;
    if (r.stride == r.bytes || (r.bytes == 16 && r.count == 1)) {
        store_bytes(s, r.first, size, vector);
    } else if (plan_windows(s, &r, &w) && (w.step == r.bytes || frit_x86_has_evex(s))) {
        store_windows(s, &r, &w, vector);
    } else if (size > 16) {
        int half = frit_x86_length_for(size) / 2;
        store_run(s, sub_run(r, 0, half / r.bytes), vector);
        store_run(s, sub_run(r, half / r.bytes, r.count), frit_x86_upper_piece(s, vector, half));
    } else {
        for (int lane = 0; lane < r.count; lane++)
            store_piece(s, element_address(s, &r, lane), r.bytes, vector, lane * r.bytes);
    }
}

static run run_of(frit_selector *s, const frit_instruction *in) {
    return (run){frit_match_address(s, in), in->access.stride, in->access.bytes, in->access.count, NULL};
}

static run gathered_run(frit_selector *s, frit_value value, numbers *n) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    run r = run_of(s, in);
    if (r.first.index)
        r.first = (frit_address){.base = X86_EMIT_AT(s, r.first, X86_LEA, .immediate = 0)};
    *n = (numbers){.parts = s->values[in->c].part,
                   .bytes = frit_is_wide(frit_kernel_instruction(s, in->c)->type) ? 8 : 4,
                   .scale = r.bytes};
    r.stride = 0;
    r.count = frit_lanes_to_load(s, value);
    r.numbers = n;
    return r;
}

/* The parts of two neighbouring values. */
static void load_pair(frit_selector *s, run r, frit_selected *out, int part) {
    int bytes = r.bytes, lanes = s->vector_bytes / (2 * bytes);
    r.bytes *= 2;
    frit_register pairs[2] = {load_run(s, sub_run(r, 0, lanes))};
    pairs[1] = r.count > lanes ? load_run(s, sub_run(r, lanes, lanes)) : pairs[0];
    for (int i = 0; i < 2; i++)
        out[i].part[part] = frit_x86_unzip(s, pairs, bytes, i);
}

static void store_pair(frit_selector *s, run r, const frit_register parts[2]) {
    frit_register pairs[2];
    frit_x86_zip(s, parts, r.bytes, pairs);
    r.bytes *= 2;
    for (int first = 0, lanes = s->vector_bytes / r.bytes; first < r.count; first += lanes)
        store_run(s, sub_run(r, first, lanes), pairs[first != 0]);
}

void frit_x86_select_load(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    frit_selected *out = &s->values[value];
    if (frit_kernel_instruction(s, value - 1)->op == in->op && frit_x86_starts_pair(s, value - 1))
        return;
    numbers gathered;
    run r = in->op == FRIT_K_GATHER ? gathered_run(s, value, &gathered) : run_of(s, in);
    int lanes = s->kernel->lanes >> frit_is_wide(in->type), first = s->machine.ops.count;
    for (int part = 0; part < frit_part_count(s, value); part++) {
        if (!r.numbers && r.stride == 0)
            out->part[part] = X86_EMIT_AT(s, r.first, X86_VPBROADCASTB + log2_of(r.bytes), .immediate = 0);
        else if (frit_x86_starts_pair(s, value))
            load_pair(s, sub_run(r, part * lanes, lanes), out, part);
        else
            out->part[part] = load_run(s, sub_run(r, part * lanes, lanes));
    }
    for (int at = first + 1; r.numbers && at < s->machine.ops.count; at++)
        s->machine.ops.at[at].follows_closely = true;
    if (r.bytes < 4)
        frit_x86_widen(s, out, out->part[0], r.bytes);
}

void frit_x86_select_store(frit_selector *s, const frit_instruction *in) {
    const frit_selected *stored = &s->values[in->c];
    run r = run_of(s, in);
    int lanes = s->kernel->lanes >> (r.bytes == 8);
    frit_value value = (frit_value)(in - s->kernel->instructions);
    if (frit_x86_starts_pair(s, value))
        return;
    for (int first = 0; first < r.count; first += lanes) {
        int part = first != 0;
        run piece = sub_run(r, first, lanes);
        frit_register vector = r.bytes < 4 ? frit_x86_narrow(s, stored, r.bytes, r.count) : stored->part[part];
        if (in[-1].op == FRIT_K_STORE && frit_x86_starts_pair(s, value - 1))
            store_pair(s, sub_run(run_of(s, in - 1), first, lanes),
                       (frit_register[]){s->values[in[-1].c].part[part], vector});
        else if (in->streams && piece.count * piece.bytes >= 16)
            X86_EMIT_AT(s, piece.first, X86_VMOVNTPS, .bytes = (uint8_t)(piece.count * piece.bytes), .in = {vector});
        else
            store_run(s, piece, vector);
    }
}
