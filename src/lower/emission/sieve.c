/* Finds the updates of a scatter that one thread owns. A branch on each index would be unpredictable, so vectors test a
 * block of them, and a loop then visits the bits of those that passed, in order:
 *
 *     for block in 0..n/32
 *       bits = a bit for each i of the block with begin <= place(i) < end
 *       while bits:  i = 32*block + the lowest bit's number;  clear that bit;  update i
 *
 * Such a loop also runs first only to prefetch, so that the cache misses of a block overlap. */
#include "lower/emission/emission.h"

enum {
    BLOCK = 32,
    LINE_BYTES = 64,
    MAX_PREFETCHED_BYTES = 256, /* Of one row. The processor fetches the rest of a longer one by itself. */
    MAX_CACHED_BYTES = 1 << 20,
};

/* The top 5 of the 32 bits of this de Bruijn sequence differ for each shift to the left. The table undoes that. */
enum { SEQUENCE = 0x04653ADF, SEQUENCE_SHIFT = 27 };
static const int32_t shifts[BLOCK] = {0,  1, 2,  6,  3,  11, 7,  16, 4,  14, 12, 21, 8,  23, 17, 26,
                                      31, 5, 10, 15, 13, 20, 22, 25, 30, 9,  19, 24, 29, 18, 28, 27};

static frit_value with_constant(frit_emitter *e, frit_opcode op, frit_value x, int64_t constant) {
    return frit_emit2(e, op, x, frit_emit_bits(e, frit_type_of(e, x), constant));
}

/* Of an INDEX that is a power of two. */
static frit_value number_of_bit(frit_emission *em, frit_value table, frit_value bit) {
    frit_emitter *e = em->e;
    frit_value shifted = with_constant(e, FRIT_K_AND, with_constant(e, FRIT_K_MUL, bit, SEQUENCE), UINT32_MAX);
    frit_atom top = {.kind = FRIT_ATOM_DATA,
                     .max = BLOCK - 1,
                     .value = frit_emit_with(e, FRIT_K_QUOTIENT, shifted, 1 << SEQUENCE_SHIFT)};
    frit_element number =
        frit_load_element(em, &(frit_array){.address = table}, FRIT_I32, frit_index_leaf(em->x, top), false);
    return frit_emit1(e, FRIT_K_FIRST_LANE, number.real);
}

/* An I32 mask. */
static frit_value are_owned(frit_emission *em, const frit_domain *domain, const frit_index *updates) {
    frit_emitter *e = em->e;
    frit_value fits, below[2];
    frit_position position = frit_position_of(em->x, FRIT_VIEW(domain->outer), updates);
    const frit_index *place = frit_emit_updated_position(em, domain->root, position, &fits).flat;
    frit_value_type type = frit_type_elements(domain->root->result_types[0]) > INT32_MAX ? FRIT_T_I64 : FRIT_T_I32;
    frit_value places = frit_emit_convert(e, frit_emit_index_vector(e, place), type);
    for (int i = 0; i < 2; i++)
        below[i] = frit_emit2(e, FRIT_K_LT, places, frit_emit_convert(e, em->owned[i], type));
    frit_value within = frit_emit_convert(e, frit_emit2(e, FRIT_K_AND_NOT, below[1], below[0]), FRIT_T_I32);
    return frit_emit2(e, FRIT_K_AND, within, frit_emit_convert(e, fits, FRIT_T_I32));
}

/* Each lane has some of the bits. */
static frit_value test_block(frit_emission *em, const frit_domain *domain, const frit_index *first, int64_t stride) {
    frit_emitter *e = em->e;
    frit_atom lane = {.kind = FRIT_ATOM_LANE, .max = e->lanes - 1, .varying = true};
    const frit_index *updates = frit_index_add(em->x, first, stride, frit_index_leaf(em->x, lane));
    frit_value bits = frit_emit_bits(e, FRIT_T_I32, 0);
    em->active = e->lanes;
    for (int done = 0; done < BLOCK; done += e->lanes) {
        frit_value own = frit_emit2(e, FRIT_K_SHL, frit_emit_bits(e, FRIT_T_I32, 1 << done), frit_emit_lane(e));
        frit_value passes = are_owned(em, domain, frit_index_affine(em->x, updates, 1, done * stride));
        bits = frit_emit2(e, FRIT_K_OR, bits, frit_emit2(e, FRIT_K_AND, passes, own));
    }
    return bits;
}

/* Returns the number of each set bit in turn, from the lowest. */
static frit_value open_loop_over_bits(frit_emission *em, frit_value table, frit_value bits) {
    frit_emitter *e = em->e;
    frit_value left = frit_emit_variable(e, bits, false);
    frit_emit_loop(e, frit_emit_bits(e, FRIT_T_INDEX, 0), frit_emit_bits(e, FRIT_T_INDEX, BLOCK));
    bits = frit_emit1(e, FRIT_K_GET, left);
    frit_emit1(e, FRIT_K_WHILE, bits);
    frit_value others = frit_emit2(e, FRIT_K_AND, bits, with_constant(e, FRIT_K_ADD, bits, -1));
    frit_value number = number_of_bit(em, table, frit_emit2(e, FRIT_K_XOR, bits, others));
    frit_emit2(e, FRIT_K_SET, left, others);
    return number;
}

static void prefetch_run(frit_emission *em, frit_noted_load first, int64_t elements) {
    frit_instruction prefetch = frit_address_of(em->e, first.address, first.index, first.bytes);
    prefetch.op = FRIT_K_PREFETCH;
    for (int64_t done = 0; done < frit_min(elements * first.bytes, MAX_PREFETCHED_BYTES); done += LINE_BYTES) {
        frit_emit(em->e, prefetch);
        prefetch.immediate += LINE_BYTES;
    }
}

/* The window, and the rows that its updates read. The values that are emitted to find those are dead code. */
static void prefetch_window(frit_emission *em, const frit_domain *domain, const frit_index *flat, int64_t window) {
    const frit_node *scatter = domain->root;
    frit_noted_loads loads[2] = {0};
    em->active = 1;
    frit_position first = frit_position_of(em->x, FRIT_VIEW(domain->outer), flat);
    const frit_index *place = frit_emit_updated_position(em, scatter, first, NULL).flat;
    prefetch_run(em,
                 (frit_noted_load){em->arrays[domain->nest->parameter_count]->address,
                                   frit_dtypes[scatter->result_types[0].dtype].bytes, place},
                 window);
    if (window == 1)
        return;
    for (int i = 0; i < 2; i++) {
        em->loads = &loads[i];
        frit_element_at(em, scatter->operands[scatter->result_count + 1],
                        frit_position_of(em->x, FRIT_VIEW(domain->outer), frit_index_affine(em->x, flat, 1, i)));
    }
    em->loads = NULL;
    /* What the second element did not share with the first moves through the window. */
    for (frit_noted_load *load = loads[1].at; load < loads[1].at + loads[1].count; load++) {
        load->index = frit_index_affine(em->x, load->index, 1, -1);
        prefetch_run(em, *load, window);
    }
}

bool frit_open_sieve(frit_emission *em, const frit_domain *domain, const frit_index *flat, int64_t stride,
                     frit_atom *counter) {
    frit_emitter *e = em->e;
    int64_t trips = counter->max + 1 - counter->min;
    if (!em->owned || trips < BLOCK)
        return false;
    frit_value zero = frit_emit_bits(e, FRIT_T_INDEX, 0);
    frit_value table = frit_emit_table(e, (frit_str){(const char *)shifts, sizeof shifts});
    frit_value block = frit_emit_loop(e, zero, frit_emit_bits(e, FRIT_T_INDEX, frit_ceil_div(trips, BLOCK)));
    /* The last block is moved back so that it is whole, and leaves out what it has in common with the one before. */
    frit_value next = with_constant(e, FRIT_K_ADD, with_constant(e, FRIT_K_MUL, block, BLOCK), counter->min);
    frit_atom start = *counter;
    start.max -= BLOCK - 1;
    start.value = with_constant(e, FRIT_K_MIN, next, start.max);
    frit_value repeated = frit_emit_convert(e, frit_emit2(e, FRIT_K_SUB, next, start.value), FRIT_T_I32);
    frit_value bits =
        test_block(em, domain, frit_index_add(em->x, flat, stride, frit_index_leaf(em->x, start)), stride);
    bits = frit_emit2(e, FRIT_K_AND, bits, frit_emit2(e, FRIT_K_SHL, frit_emit_bits(e, FRIT_T_I32, -1), repeated));
    for (int distance = 1; distance < e->lanes; distance *= 2)
        bits = frit_emit2(e, FRIT_K_OR, bits, frit_emit_with(e, FRIT_K_SWAP_LANES, bits, distance));

    bits = with_constant(e, FRIT_K_AND, frit_emit1(e, FRIT_K_FIRST_LANE, bits), UINT32_MAX);

    if (stride > 1 || frit_type_bytes(domain->root->result_types[0]) > MAX_CACHED_BYTES) {
        counter->value = frit_emit2(e, FRIT_K_ADD, start.value, open_loop_over_bits(em, table, bits));
        prefetch_window(em, domain, frit_index_add(em->x, flat, stride, frit_index_leaf(em->x, *counter)), stride);
        frit_emit_end(e);
    }
    counter->value = frit_emit2(e, FRIT_K_ADD, start.value, open_loop_over_bits(em, table, bits));
    return true;
}
