/* Only the edges of the program change. Its readers fuse with the unpacking, so the elements are seldom stored apart.
 *
 *     main(x: i4[8,64]) = negate(x)   ->   main(y: u8[8,32]) = bitcast(negate(bitcast(y): i4[8,32,2])): u8[8,32]
 *
 * An update of whole rows is made in the packed array, so that it can still be made in place. */
#include "passes/packed_entry.h"

#include "ops/sub_byte.h"
#include "passes/rewrite.h"

bool frit_has_sub_byte_entry(const frit_function *main) {
    bool has_any = false;
    for (int i = 0; i < main->parameter_count; i++)
        has_any |= frit_is_sub_byte(main->nodes[i]->type.dtype);
    for (int i = 0; i < main->result_count; i++)
        has_any |= frit_is_sub_byte(main->results[i]->type.dtype);
    return has_any;
}

static bool has_whole_rows(frit_type type) {
    return type.shape.count && type.shape.at[type.shape.count - 1] % frit_elements_per_byte(type.dtype) == 0;
}

/* It keeps the dimensions if each row starts a byte. */
static frit_dims packed_shape(frit_type type) {
    if (!has_whole_rows(type))
        return frit_dims_filled(1, frit_stored_bytes(type, true));
    frit_dims shape = frit_dims_of(type.shape);
    shape.at[shape.count - 1] /= frit_elements_per_byte(type.dtype);
    return shape;
}

/* The shape with a dimension for the elements of a byte. One of the highest rank has no room for that, and is flat. */
static frit_dims byte_rows(frit_type type) {
    return type.shape.count < FRIT_MAX_RANK ? packed_shape(type) : frit_dims_filled(1, frit_stored_bytes(type, true));
}

static const frit_node *unpack(frit_builder *b, const frit_node *bytes, frit_type type) {
    frit_dims rows = byte_rows(type);
    const frit_node *x = frit_build_bitcast(b, frit_build_reshape(b, bytes, FRIT_VIEW(rows)), type.dtype);
    int64_t padded = frit_type_elements(x->type), count = frit_type_elements(type);
    if (padded > count)
        x = frit_build_slice_along(b, frit_build_reshape(b, x, FRIT_INTS(padded)), 0, 0, count);
    x = frit_build_reshape(b, x, type.shape);
    /* Where rows start within bytes, no vector can read a row in place, so such an array is unpacked first. */
    if (!has_whole_rows(type) && type.shape.count > 1)
        frit_build_results(b, (frit_node){.op = FRIT_OP_OPTIMIZATION_BARRIER, FRIT_OPERANDS(x)}, &x);
    return x;
}

static const frit_node *pack(frit_builder *b, const frit_node *x) {
    frit_dims shape = packed_shape(x->type), rows = byte_rows(x->type);
    frit_dims_push(&rows, frit_elements_per_byte(x->type.dtype));
    int64_t count = frit_type_elements(x->type), spare = frit_ints_product(FRIT_VIEW(rows)) - count;
    if (spare)
        x = frit_build_pad(b, frit_build_reshape(b, x, FRIT_INTS(count)),
                           frit_build_bits(b, frit_scalar_type(x->type.dtype), 0), FRIT_INTS(0), FRIT_INTS(spare),
                           FRIT_INTS(0));
    return frit_build_reshape(b, frit_build_bitcast(b, frit_build_reshape(b, x, FRIT_VIEW(rows)), FRIT_U8),
                              FRIT_VIEW(shape));
}

static const frit_node *as_bytes(frit_builder *b, const frit_node *x) {
    frit_dims shape = packed_shape(x->type);
    return frit_type_elements(x->type) ? pack(b, x)
                                       : frit_build_constant(b, (frit_type){FRIT_U8, FRIT_VIEW(shape)}, "");
}

static bool updates_whole_rows(const frit_node *node) {
    int last = node->type.shape.count - 1;
    return node->op == FRIT_OP_DYNAMIC_UPDATE_SLICE && has_whole_rows(node->type) &&
           node->operands[1]->type.shape.at[last] == node->type.shape.at[last];
}

static const frit_type *copy_types(frit_arena *arena, const frit_function *main) {
    frit_type *types = FRIT_ARRAY(arena, frit_type, main->parameter_count + main->result_count);
    for (int i = 0; i < main->parameter_count + main->result_count; i++) {
        types[i] = (i < main->parameter_count ? main->nodes[i] : main->results[i - main->parameter_count])->type;
        types[i].shape = frit_ints_copy(arena, types[i].shape);
    }
    return types;
}

const frit_type *frit_pack_entry(frit_arena *arena, frit_arena *lasting, const frit_function **main) {
    const frit_function *old = *main;
    frit_builder b = frit_builder_begin(arena);
    /* For each node its copy, and if it has one its packed form. */
    const frit_node **copies = FRIT_ARRAY(arena, const frit_node *, old->node_count);
    const frit_node **packed = FRIT_ARRAY(arena, const frit_node *, old->node_count);
    for (int i = 0; i < old->node_count; i++) {
        const frit_node *node = old->nodes[i], **operands = FRIT_ARRAY(arena, const frit_node *, node->operand_count);
        b.location = node->location;
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = copies[node->operands[k]->id];
        if (i < old->parameter_count && frit_is_sub_byte(node->type.dtype)) {
            frit_dims shape = packed_shape(node->type);
            packed[i] = frit_build_parameter(&b, (frit_type){FRIT_U8, FRIT_VIEW(shape)});
        } else if (updates_whole_rows(node) && packed[node->operands[0]->id]) {
            operands[0] = packed[node->operands[0]->id];
            operands[1] = as_bytes(&b, operands[1]);
            packed[i] = frit_build_like(&b, node, operands);
        }
        if (packed[i])
            copies[i] = frit_type_elements(node->type) ? unpack(&b, packed[i], node->type)
                                                       : frit_build_constant(&b, node->type, "");
        else
            copies[i] =
                i < old->parameter_count ? frit_build_parameter(&b, node->type) : frit_build_like(&b, node, operands);
    }
    const frit_node **results = FRIT_ARRAY(arena, const frit_node *, old->result_count);
    for (int i = 0; i < old->result_count; i++) {
        const frit_node *result = old->results[i];
        b.location = result->location;
        results[i] = packed[result->id] ? packed[result->id] : copies[result->id];
        if (frit_is_sub_byte(results[i]->type.dtype))
            results[i] = as_bytes(&b, results[i]);
    }
    *main = frit_builder_end(&b, old->name, results, old->result_count);
    return copy_types(lasting, old);
}
