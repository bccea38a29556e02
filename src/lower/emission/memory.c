/* Emits loads and stores of elements. How the index changes from lane to lane picks the instruction:
 *
 *     x[i]              one element, in every lane
 *     x[i + 3*lane]     a load with a stride; neighbouring copies may load a square block together, and transpose it
 *                       three colours are loaded and stored together (channels.h)
 *     x[(i + lane)/3]   a gather
 *     x[i + lane/4]     a load and a permute, since the lanes pick among few neighbours; so is a small table's lookup
 *
 * An array that a small loop holds in registers is read and written through its variables instead. */
#include "lower/emission/channels.h"
#include "lower/emission/emission.h"
#include "lower/tabulate.h"

#include <stdlib.h>

enum { WORD_BYTES = 4, MAX_TABLE_VECTORS = 4, MIN_LOOKUP_LANES = 8 };

static bool is_strided(const frit_index *varying) {
    return varying->count == 0 || (varying->count == 1 && varying->terms[0].atom->kind == FRIT_ATOM_LANE);
}

/* The access to the real parts: a load if the lanes are evenly spaced, and otherwise a gather. */
static frit_instruction access_to(frit_emission *em, frit_value base, frit_dtype dtype, const frit_index *index) {
    int bytes = frit_dtypes[dtype].bytes, part_bytes = frit_dtypes[frit_real_dtype(dtype)].bytes;
    const frit_index *varying = frit_index_varying_part(em->x, index);
    frit_instruction access = frit_address_of(em->e, base, frit_index_add(em->x, index, -1, varying), bytes);
    access.type = frit_storage_type(dtype);
    access.access = (frit_access){.bytes = part_bytes, .count = varying->count ? em->active : 1};
    access.op = is_strided(varying) ? FRIT_K_LOAD : FRIT_K_GATHER;
    if (access.op == FRIT_K_GATHER)
        access.c = frit_emit_index_vector(em->e, frit_index_affine(em->x, varying, bytes / part_bytes, 0));
    else if (varying->count)
        access.access.stride = varying->terms[0].factor * bytes;
    return access;
}

/* Whether the access names some of the array's variables, and so need not go through memory. */
static bool names_variables(const frit_array *array, frit_dtype dtype, const frit_index *index) {
    return array->variables && !index->count && array->variable_bytes == frit_dtypes[frit_real_dtype(dtype)].bytes;
}

static const frit_value *variables_at(const frit_array *array, frit_dtype dtype, const frit_index *index) {
    return array->variables + index->constant * (frit_dtypes[dtype].bytes / array->variable_bytes);
}

static void copy_parts(frit_emission *em, const frit_array *array, const frit_array *from, const frit_array *to) {
    frit_dtype dtype = frit_integer_dtype(FRIT_KIND_UNSIGNED, 8 * array->variable_bytes);
    for (int i = 0; i < array->variable_count; i++) {
        const frit_index *index = frit_index_constant(em->x, i);
        frit_store_element(em, to, dtype, index, frit_load_element(em, from, dtype, index, true));
    }
}

void frit_spill_array(frit_emission *em, const frit_array *array) {
    copy_parts(em, array, array, &(frit_array){.address = array->address});
}

void frit_reload_array(frit_emission *em, const frit_array *array) {
    copy_parts(em, array, &(frit_array){.address = array->address}, array);
}

frit_value frit_emit_lane_has_bit(frit_emitter *e, int bit) {
    frit_value lane = frit_emit_lane(e), mask = frit_emit_bits(e, FRIT_T_I32, bit);
    return frit_emit2(e, FRIT_K_EQ, frit_emit2(e, FRIT_K_AND, lane, mask), mask);
}

/* Whether the load is a column of a square block whose other columns are loaded by the neighbouring copies. */
static bool loads_a_column(const frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                           const frit_instruction *load) {
    int lanes = em->e->lanes;
    if (load->op != FRIT_K_LOAD || load->access.count < lanes ||
        load->access.stride < (int64_t)lanes * load->access.bytes || frit_dtype_is(dtype, FRIT_KIND_COMPLEX) ||
        index->min < em->block_row || index->max - em->block_row + lanes > array->elements)
        return false;
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].atom == em->block_counter)
            return index->terms[i].factor == lanes;
    return false;
}

/* Row `row` of the block, once the squares smaller than `size` have been transposed. The emitter merges what the
 * copies have in common, so the block is loaded and transposed once. */
static frit_value transposed_row(frit_emitter *e, const frit_instruction *corner, int64_t stride, int row, int size) {
    if (size == 1) {
        frit_instruction load = *corner;
        load.immediate += row * stride;
        return frit_emit(e, load);
    }
    int half = size / 2;
    frit_value own = transposed_row(e, corner, stride, row, half);
    frit_value other = frit_emit_with(e, FRIT_K_SWAP_LANES, transposed_row(e, corner, stride, row ^ half, half), half);
    return frit_emit_select(e, frit_emit_lane_has_bit(e, half), row & half ? own : other, row & half ? other : own);
}

static frit_value load_column(const frit_emission *em, frit_instruction load) {
    int64_t stride = load.access.stride;
    load.access.stride = load.access.bytes;
    load.immediate -= (int64_t)em->block_row * load.access.bytes;
    return transposed_row(em->e, &load, stride, em->block_row, em->e->lanes);
}

/* How many neighbouring elements the lanes of a gather pick among, if all may be read and they fit in a few vectors;
 * otherwise 0. */
static int64_t count_candidates(frit_emission *em, frit_dtype dtype, const frit_index *index) {
    const frit_index *varying = frit_index_varying_part(em->x, index);
    if (!em->e->has_permutes || frit_dtype_is(dtype, FRIT_KIND_COMPLEX) || varying->count != 1 ||
        varying->terms->factor != 1)
        return 0;
    const frit_atom *atom = varying->terms->atom;
    bool reaches_all = atom->kind == FRIT_ATOM_DATA || (atom->kind == FRIT_ATOM_QUOTIENT && atom->operand->count == 1 &&
                                                        atom->operand->terms->atom->kind == FRIT_ATOM_LANE);
    /* A longer table, or one of wide elements, pays only if many lanes share it, and its loads leave the loop. */
    bool is_shared = atom->kind == FRIT_ATOM_DATA && index->count == 1 && em->active >= MIN_LOOKUP_LANES;
    int64_t vectors = is_shared ? MAX_TABLE_VECTORS : frit_dtypes[dtype].bytes > WORD_BYTES ? 0 : 2;
    return reaches_all && atom->min == 0 && atom->max < vectors * em->e->lanes ? atom->max + 1 : 0;
}

/* The candidates are decoded as this type before they are picked. */
static frit_value look_up(frit_emitter *e, frit_instruction gather, int64_t stride, int64_t candidates,
                          frit_dtype dtype) {
    int64_t pair = 2 * (int64_t)e->lanes;
    if (candidates > pair) {
        frit_value early = look_up(e, gather, stride, pair, dtype);
        gather.immediate += pair * stride;
        frit_value is_early = frit_emit2(e, FRIT_K_LT, gather.c, frit_emit_bits(e, FRIT_T_I32, pair));
        return frit_emit_select(e, is_early, early, look_up(e, gather, stride, candidates - pair, dtype));
    }
    frit_value tables[2] = {0};
    frit_instruction load = gather;
    load.op = FRIT_K_LOAD;
    load.c = 0;
    load.access.stride = stride;
    for (int i = 0; i < 2 && candidates > 0; i++, candidates -= e->lanes) {
        load.access.count = (int)frit_min(candidates, e->lanes);
        tables[i] = frit_decode_element(e, dtype, (frit_element){frit_emit(e, load), 0}).real;
        load.immediate += load.access.stride * e->lanes;
    }
    return frit_emit_lookup(e, tables[0], tables[1], gather.c);
}

/* A permute moves words, so each half of a wide element is looked up by itself. */
static frit_value look_up_halves(frit_emitter *e, frit_instruction gather, int64_t candidates) {
    frit_instruction half = gather;
    half.type = FRIT_T_I32;
    half.access.bytes = WORD_BYTES;
    frit_value words[2];
    for (int i = 0; i < 2; i++, half.immediate += WORD_BYTES)
        words[i] = frit_emit_convert(e, look_up(e, half, gather.access.bytes, candidates, FRIT_I32), FRIT_T_I64);
    frit_value low = frit_emit2(e, FRIT_K_AND, words[0], frit_emit_bits(e, FRIT_T_I64, UINT32_MAX));
    frit_value high = frit_emit2(e, FRIT_K_SHL, words[1], frit_emit_bits(e, FRIT_T_I64, 32));
    return frit_emit_bitcast(e, frit_emit2(e, FRIT_K_OR, low, high), gather.type);
}

static bool moves_channels(const frit_emission *em, const frit_array *array, frit_dtype dtype) {
    return em->e->has_permutes && !array->variables && em->active == em->e->lanes && frit_dtypes[dtype].bytes <= 4;
}

/* Whether each lane reads the same colour of the next pixel, and all of that pixel may be read. A parameter may be only
 * the part of its array that one trip of the outermost loop needs. */
static bool loads_a_colour(const frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                           const frit_instruction *load) {
    if (!moves_channels(em, array, dtype) || load->op != FRIT_K_LOAD || index->min < 0 ||
        llabs(load->access.stride) != (int64_t)FRIT_COLOURS * load->access.bytes || index->max >= array->elements ||
        array->elements / frit_gcd(array->elements, frit_max(em->outermost_extent, 1)) % FRIT_COLOURS)
        return false;
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].factor % FRIT_COLOURS)
            return false;
    return true;
}

/* If each lane's element is in a word of its own, and the words are neighbours in the array, returns its place in the
 * word; otherwise -1. */
static int place_in_word(const frit_emission *em, const frit_array *array, const frit_index *index,
                         const frit_instruction *load) {
    int per_word = WORD_BYTES / load->access.bytes;
    if (!em->loads || load->op != FRIT_K_LOAD || per_word < 2 || load->access.stride != WORD_BYTES)
        return -1;
    int place = (int)(index->constant & (per_word - 1));
    return index->min >= place && index->max - place + per_word <= array->elements ? place : -1;
}

/* The emitter merges the loads of the words' other elements. */
static frit_value load_from_words(frit_emitter *e, frit_instruction load, int place) {
    int bits = 8 * load.access.bytes;
    load.immediate -= (int64_t)place * load.access.bytes;
    load.access.bytes = WORD_BYTES;
    frit_value shifted =
        frit_emit2(e, FRIT_K_SHR_U, frit_emit(e, load), frit_emit_bits(e, FRIT_T_I32, (int64_t)place * bits));
    return frit_emit2(e, FRIT_K_AND, shifted, frit_emit_bits(e, FRIT_T_I32, (1 << bits) - 1));
}

frit_element frit_load_element(frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                               bool is_written) {
    if (array->variables && !names_variables(array, dtype, index)) {
        frit_spill_array(em, array);
        return frit_load_element(em, &(frit_array){.address = array->address}, dtype, index, true);
    }
    frit_instruction load = access_to(em, array->address, dtype, index);
    if (em->loads)
        FRIT_PUSH(em->arena, *em->loads, ((frit_noted_load){array->address, frit_dtypes[dtype].bytes, index}));
    int64_t candidates = load.op == FRIT_K_GATHER && !is_written ? count_candidates(em, dtype, index) : 0;
    if (candidates && load.access.bytes > WORD_BYTES)
        return frit_decode_element(em->e, dtype, (frit_element){look_up_halves(em->e, load, candidates), 0});
    /* Decoding makes an f16's signalling NaN quiet, which only a product cannot tell. */
    if (candidates && dtype == FRIT_F16 && !em->loads)
        return frit_decode_element(em->e, dtype,
                                   (frit_element){look_up(em->e, load, load.access.bytes, candidates, FRIT_U16), 0});
    if (candidates)
        return (frit_element){look_up(em->e, load, load.access.bytes, candidates, dtype), 0};
    int place = place_in_word(em, array, index, &load);
    if (place >= 0)
        return frit_decode_element(em->e, dtype, (frit_element){load_from_words(em->e, load, place), 0});
    if (loads_a_column(em, array, dtype, index, &load))
        return frit_decode_element(em->e, dtype, (frit_element){load_column(em, load), 0});
    if (!is_written && loads_a_colour(em, array, dtype, index, &load)) {
        int colour = (int)(index->constant - FRIT_COLOURS * frit_floor_div(index->constant, FRIT_COLOURS));
        return frit_decode_element(em->e, dtype, (frit_element){frit_emit_colour_load(em->e, load, colour), 0});
    }
    frit_value parts[2] = {0};
    for (int i = 0; i <= frit_dtype_is(dtype, FRIT_KIND_COMPLEX); i++, load.immediate += load.access.bytes) {
        if (!array->variables) {
            parts[i] = is_written ? frit_emit_pinned(em->e, load) : frit_emit(em->e, load);
            continue;
        }
        struct frit_scope *suspended = is_written ? em->e->scope : frit_suspend_scope(em->e, NULL, 0);
        parts[i] =
            frit_emit_bitcast(em->e, frit_emit1(em->e, FRIT_K_GET, variables_at(array, dtype, index)[i]), load.type);
        frit_resume_scope(em->e, suspended);
    }
    return frit_decode_element(em->e, dtype, (frit_element){parts[0], parts[1]});
}

static void set_variable(frit_emitter *e, const frit_array *array, frit_value variable, frit_value value) {
    value = frit_emit_bitcast(e, value, frit_type_of(e, variable));
    if (array->variable_bytes < 4)
        value = frit_emit2(e, FRIT_K_AND, value, frit_emit_bits(e, FRIT_T_I32, (1 << 8 * array->variable_bytes) - 1));
    frit_emit2(e, FRIT_K_SET, variable, value);
}

static bool is_aligned_vector(const frit_emission *em, const frit_index *index, frit_access access) {
    bool is_aligned =
        access.count == em->e->lanes && access.stride == access.bytes && index->constant % access.count == 0;
    for (int i = 0; i < index->count; i++)
        is_aligned &= index->terms[i].atom->kind == FRIT_ATOM_LANE || index->terms[i].factor % access.count == 0;
    return is_aligned;
}

void frit_store_element(frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                        frit_element element) {
    bool varying =
        frit_instruction_of(em->e, element.real)->varying || frit_instruction_of(em->e, element.imag)->varying;
    if (array->variables && (varying || !names_variables(array, dtype, index))) {
        frit_spill_array(em, array);
        frit_store_element(em, &(frit_array){.address = array->address}, dtype, index, element);
        frit_reload_array(em, array);
        return;
    }
    frit_instruction store = access_to(em, array->address, dtype, index);
    if (store.op != FRIT_K_LOAD)
        frit_fail(FRIT_INTERNAL, "the lanes of a store are not evenly spaced");
    element = frit_encode_element(em->e, dtype, element);
    store.op = FRIT_K_STORE;
    store.type = FRIT_T_NONE;
    store.access.stride = store.access.stride ? store.access.stride : store.access.bytes;
    store.streams = em->streams && is_aligned_vector(em, index, store.access);
    for (int i = 0; i <= frit_dtype_is(dtype, FRIT_KIND_COMPLEX); i++, store.immediate += store.access.bytes) {
        store.c = i ? element.imag : element.real;
        if (array->variables)
            set_variable(em->e, array, variables_at(array, dtype, index)[i], store.c);
        else
            frit_emit(em->e, store);
    }
}

void frit_store_channels(frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                         const frit_element *elements, int count) {
    if (count == 1 || !moves_channels(em, array, dtype)) {
        for (int i = 0; i < count; i++)
            frit_store_element(em, array, dtype, frit_index_affine(em->x, index, 1, i), elements[i]);
        return;
    }
    frit_value channels[FRIT_MOST_CHANNELS];
    for (int i = 0; i < count; i++)
        channels[i] = frit_encode_element(em->e, dtype, elements[i]).real;
    frit_instruction store = access_to(em, array->address, dtype, index);
    store.op = FRIT_K_STORE;
    store.type = FRIT_T_NONE;
    frit_emit_channel_stores(em->e, store, channels, count);
}
