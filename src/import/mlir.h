/* The generic syntax tree that both readers produce, and that the translator consumes. It lives in a scratch arena, and
 * its strings may point into the program. Ops have StableHLO's names, and attributes have the names that VHLO gives
 * them.
 *
 *     text/ or bytecode/   ->   this tree   ->   translate/ and chlo/   ->   the graph IR
 */
#ifndef FRIT_IMPORT_MLIR_H
#define FRIT_IMPORT_MLIR_H

#include "ir/graph.h"

/* The size of a dimension that is written `?`. */
#define FRIT_MLIR_DYNAMIC INT64_MIN

typedef struct frit_mlir_type frit_mlir_type;
struct frit_mlir_type {
    enum {
        FRIT_MLIR_ARRAY,       /* A tensor, a token, or an element type, which counts as a tensor of rank 0. */
        FRIT_MLIR_TUPLE,       /* A function's type is a tuple of two: its parameters' and its results'. */
        FRIT_MLIR_UNSUPPORTED, /* Refused when a value has it. */
        FRIT_MLIR_UNKNOWN,     /* Of another dialect, in an encoding that we cannot read. It matches any array. */
    } kind;
    frit_type array;
    bool unranked, dynamic;
    const frit_mlir_type *const *members;
    int member_count;
    int leaf_count;          /* The arrays in it, with tuples flattened. */
    int part_count, depth;   /* Of its members at all levels. The limits on programs bound both. */
    const char *description; /* Of an unsupported type, such as "a memref". */
    const struct frit_quantization
        *quantization; /* NULL unless the elements are quantized; `array` has the integers. */
};

const frit_mlir_type *frit_mlir_element_type(frit_arena *arena, frit_dtype dtype);
const frit_mlir_type *frit_mlir_complex_type(frit_arena *arena, const frit_mlir_type *part);
const frit_mlir_type *frit_mlir_tensor_type(frit_arena *arena, const frit_mlir_type *element, frit_ints shape);
const frit_mlir_type *frit_mlir_unranked_type(frit_arena *arena, const frit_mlir_type *element);
/* Keeps `members`. */
const frit_mlir_type *frit_mlir_tuple_type(frit_arena *arena, const frit_mlir_type *const *members, int count);
const frit_mlir_type *frit_mlir_function_type(frit_arena *arena, const frit_mlir_type *parameters,
                                              const frit_mlir_type *results);
const frit_mlir_type *frit_mlir_unsupported_type(frit_arena *arena, const char *description);
const char *frit_mlir_type_name(frit_arena *arena, const frit_mlir_type *type);

extern const frit_mlir_type frit_mlir_tf32_type, frit_mlir_unknown_type;

/* A place in a file, a name around another location, or a callee's location (inner) with its caller's (outer). */
typedef struct frit_mlir_location frit_mlir_location;
struct frit_mlir_location {
    frit_location own;
    frit_mlir_location *inner, *outer;
    /* Set by the translator: the one source location that this stands for. */
    bool visited;
    const frit_location *resolved;
};

frit_mlir_location *frit_mlir_new_location(frit_arena *arena, frit_location own, frit_mlir_location *inner,
                                           frit_mlir_location *outer);

typedef struct frit_mlir_attr frit_mlir_attr;

typedef struct frit_mlir_entry {
    frit_str name; /* Empty in a list. */
    frit_mlir_attr *value;
} frit_mlir_entry;

typedef FRIT_VECTOR(frit_mlir_entry) frit_mlir_entries;

typedef enum frit_mlir_attr_kind {
    FRIT_MLIR_OPAQUE,   /* Of no use to us. */
    FRIT_MLIR_NUMBER,   /* Also a boolean, or a member of an enumeration. */
    FRIT_MLIR_STRING,   /* Also a symbol. */
    FRIT_MLIR_ELEMENTS, /* All of them, or one that stands for all. Booleans may be packed into bits. */
    FRIT_MLIR_LIST,
    FRIT_MLIR_DICTIONARY,
    FRIT_MLIR_FIELDS, /* A struct such as `#stablehlo.gather<...>`, whose entries count as its op's own. */
    FRIT_MLIR_TYPE,
    FRIT_MLIR_LOCATION,
} frit_mlir_attr_kind;

struct frit_mlir_attr {
    frit_mlir_attr_kind kind;
    frit_dtype dtype; /* A number's, with its bits. */
    uint64_t bits;
    frit_str bytes;
    bool lasting; /* The elements are aligned and in the module's arena already. */
    const frit_mlir_type *type;
    frit_mlir_entries entries;
    int part_count, depth; /* As a type's. */
    frit_mlir_location *location;
    const frit_attribute *carried; /* The translator's. */
};

frit_mlir_attr *frit_mlir_new_attr(frit_arena *arena, frit_mlir_attr attr);
frit_mlir_attr *frit_mlir_opaque(frit_arena *arena);
frit_mlir_attr *frit_mlir_number(frit_arena *arena, frit_dtype dtype, uint64_t bits);
frit_mlir_attr *frit_mlir_string(frit_arena *arena, frit_str string);
frit_mlir_attr *frit_mlir_collection(frit_arena *arena, frit_mlir_attr_kind kind, frit_mlir_entries entries);
void frit_mlir_add(frit_arena *arena, frit_mlir_entries *entries, const char *name, frit_mlir_attr *value);
void frit_mlir_add_int(frit_arena *arena, frit_mlir_entries *entries, const char *name, int64_t value);
/* These two return NULL if there is no such entry. The second takes NULL, too. */
frit_mlir_attr *frit_mlir_find(frit_mlir_entries entries, const char *name);
frit_mlir_attr *frit_mlir_member(const frit_mlir_attr *dictionary, const char *name);

typedef struct frit_mlir_value {
    const frit_mlir_type *type;
    frit_mlir_location *location; /* Of a block's argument, where JAX names it. May be NULL. */
    /* Set by the translator: a node for each leaf of the type, and the scope that they belong to. */
    const frit_node *const *nodes;
    struct frit_import_scope *scope;
} frit_mlir_value;

/* Shared by the ops of one name. */
typedef struct frit_mlir_name {
    frit_str text;
    const struct frit_translation *translation; /* The translator's. */
} frit_mlir_name;

typedef struct frit_mlir_op frit_mlir_op;

/* A region's only block. */
typedef struct frit_mlir_block {
    frit_mlir_value *arguments;
    int argument_count;
    FRIT_VECTOR(frit_mlir_op *) ops;
} frit_mlir_block;

struct frit_mlir_op {
    frit_mlir_name *name;
    FRIT_VECTOR(frit_mlir_value *) operands;
    frit_mlir_value *results;
    int result_count;
    FRIT_VECTOR(frit_mlir_block *) regions;
    frit_mlir_entries attrs;
    frit_mlir_location *location; /* May be NULL. */
    const char *source;           /* Where it starts, if the program is text. */
};

/* Adds 1 to `*count`, and raises if the program then has too many ops. */
frit_mlir_op *frit_mlir_new_op(frit_arena *arena, int *count);

#endif
