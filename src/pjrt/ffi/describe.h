/* A node's arrays and attributes, in the FFI's terms. What these return is in the arena, and points into the node. */
#ifndef FRIT_PJRT_FFI_DESCRIBE_H
#define FRIT_PJRT_FFI_DESCRIBE_H

#include "ir/graph.h"
#include "pjrt/ffi/abi.h"

/* A custom call's arrays are numbered together: the operands, and then the results. */
static inline int frit_ffi_array_count(const frit_node *node) {
    return node->operand_count + node->result_count;
}

static inline frit_type frit_ffi_array_type(const frit_node *node, int array) {
    return array < node->operand_count ? node->operands[array]->type : node->result_types[array - node->operand_count];
}

/* One for each array, with the dimensions in the order that the program gave them, and no data. */
const ffi_buffer *frit_ffi_describe_arrays(frit_arena *arena, const frit_node *node);
ffi_dictionary frit_ffi_describe_attributes(frit_arena *arena, const frit_node *node);

#endif
