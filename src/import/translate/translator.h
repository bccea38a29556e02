/* The translator's internal interface. A *site* is one op that is being translated. The op's name selects a function,
 * which reads the site's operands and yields the nodes of its results. Tuples are flattened in both, and their arrays
 * are called *leaves*. */
#ifndef FRIT_IMPORT_TRANSLATE_TRANSLATOR_H
#define FRIT_IMPORT_TRANSLATE_TRANSLATOR_H

#include "import/translate/translate.h"
#include "ir/compose.h"
#include "ir/sharding.h"

typedef struct frit_translator {
    frit_arena *arena, *scratch;
    frit_import_source source;
    frit_table functions, file_names, folded;
    const frit_mlir_op **current;
    frit_grid grid;
    frit_sharded_module *sharded; /* NULL if the program is for one device. */
    frit_mlir_entries meshes;
    bool has_large_mesh;
    int64_t work;       /* The ops and values translated so far. Tuples and inlining multiply them. */
    int depth, deepest; /* Of regions and calls: here, and the most within the function being translated. */
} frit_translator;

/* The values of an enclosing scope that the regions of one loop or case use. Each region takes them all. */
typedef struct frit_captures {
    frit_node_list nodes;
    frit_table positions;
} frit_captures;

/* A send to another device. */
typedef struct frit_sent {
    int64_t channel;
    frit_node_list operands;
    frit_ints pairs;
    bool is_received;
} frit_sent;

/* A function or a region that is being built. */
typedef struct frit_import_scope {
    frit_builder builder;
    struct frit_import_scope *outer;
    frit_captures *captures; /* NULL if it can capture only constants. */
    frit_node_list captured; /* Its parameters for the captures that it has taken so far. */
    frit_node_list results;
    FRIT_VECTOR(frit_sent) sent;
} frit_import_scope;

/* One op, as it is being translated. Its nodes are built with `b`, which is its scope's builder. */
typedef struct frit_site {
    frit_translator *translator;
    frit_import_scope *scope;
    frit_builder *b;
    frit_arena *scratch;
    const frit_mlir_op *op;
    frit_node_list operands, results;
    int variant;
} frit_site;

/* The operand count of an op that gathers its operands itself, because it needs only a part of a tuple that may be
 * long. */
enum { FRIT_GATHERS_ITSELF = -2 };

typedef struct frit_translation {
    const char *name;
    void (*translate)(frit_site *site);
    int operand_count; /* -1 if it varies. */
    int variant;       /* Tells apart the ops that share a function. */
} frit_translation;

/* Each table ends with an entry that has no name. */
extern const frit_translation frit_control_translations[], frit_sugar_translations[], frit_dynamic_translations[],
    frit_device_translations[], frit_sharding_translations[], frit_custom_call_translations[], frit_chlo_translations[];

/* ---- blocks.c: ops, values and scopes ---- */

const frit_translation *frit_find_translation(const frit_translation *table, frit_str name);
void frit_apply_translation(frit_site *site, const frit_translation *translation);

_Noreturn void frit_site_raise(const frit_site *site, frit_status error);
#define frit_reject(site, ...) frit_site_raise((site), frit_errorf(FRIT_INVALID_ARGUMENT, __VA_ARGS__))
#define frit_unsupported(site, ...) frit_site_raise((site), frit_errorf(FRIT_UNIMPLEMENTED, __VA_ARGS__))

/* Adds some of a value's leaves to the site's operands. */
void frit_gather_leaves(frit_site *site, const frit_mlir_value *value, int first, int count);
void frit_yield(frit_site *site, const frit_node *node);
/* The first `count` results of an op with the trait MANY. */
void frit_yield_results(frit_site *site, const frit_node *many, int count);
void frit_yield_operands(frit_site *site);
/* Counts work against the limit on a program's size. */
void frit_charge(const frit_site *site, int64_t work);

/* Raises unless the nodes are what the type, which is that of `what`, declares. */
void frit_check_declared(const frit_site *site, const char *what, const frit_mlir_type *type, frit_node_list nodes);
/* Translates a block into the scope, and returns what it returns. */
frit_node_list frit_translate_block(const frit_site *site, frit_import_scope *scope, const frit_mlir_block *block,
                                    frit_node_list arguments);
const frit_mlir_block *frit_region_of(const frit_site *site, int index);
/* Translates a block into a scope of its own, whose parameters have the types of `like`, or else those declared. */
frit_import_scope *frit_open_scope(const frit_site *site, frit_import_scope *outer, const frit_mlir_block *block,
                                   frit_captures *captures, const frit_node_list *like);
/* Makes the scope take the first `count` captures. */
void frit_take_captures(const frit_site *site, frit_import_scope *scope, int count);
const frit_function *frit_close_scope(frit_import_scope *scope, frit_str name);
/* A region that captures nothing but constants. */
const frit_function *frit_closed_region(const frit_site *site, int index);

/* ---- locations.c ---- */

const frit_location *frit_resolve_location(frit_translator *translator, frit_mlir_location *location);

/* ---- attributes.c: these raise if an attribute is of the wrong kind, or is missing and has no default ---- */

frit_mlir_attr *frit_attr(const frit_site *site, const char *name);
frit_mlir_attr *frit_needed_attr(const frit_site *site, const char *name);
int64_t frit_as_int(const frit_site *site, const frit_mlir_attr *attr, const char *name);
/* A missing list is empty. */
frit_ints frit_as_ints(const frit_site *site, const frit_mlir_attr *attr, const char *name);
frit_str frit_as_string(const frit_site *site, const frit_mlir_attr *attr, const char *name);
int64_t frit_int_attr(const frit_site *site, const char *name);
int64_t frit_int_attr_or(const frit_site *site, const char *name, int64_t otherwise);
/* One that must name a dimension of the operand. */
int frit_dimension_attr(const frit_site *site, const char *name, const frit_node *operand);
double frit_float_attr(const frit_site *site, const char *name);
frit_ints frit_ints_attr(const frit_site *site, const char *name);
frit_str frit_string_attr(const frit_site *site, const char *name);
const frit_node *frit_constant_attr(const frit_site *site, const char *name);
/* A copy in the module's arena, for a custom call's handler. */
const frit_attribute *frit_carry(const frit_site *site, frit_mlir_attr *attr, const char *name);

/* The type, which must be an array's, with a static shape. */
frit_type frit_static_type(const frit_site *site, const frit_mlir_type *type);
const frit_mlir_type *frit_declared_result(const frit_site *site, int index);
frit_dtype frit_result_dtype(const frit_site *site, int index);

/* ---- plain.c: the ops of ops.def ---- */

/* Reads the op's attributes by its schema. */
void *frit_read_attrs(const frit_site *site, frit_op op);
/* These two read a dot's or a convolution's fields of those names, which may be absent. */
frit_ints frit_read_precisions(const frit_site *site);
frit_dot_algorithm frit_read_dot_algorithm(const frit_site *site);
/* Builds the sketch, which is given the site's operands if it has none, and yields its results. */
void frit_yield_sketch(frit_site *site, frit_node sketch);
/* The op is the site's variant. */
void frit_translate_plain(frit_site *site);

/* ---- quantized.c ---- */

bool frit_has_quantized_arrays(const frit_mlir_op *op);
/* Applies the translation to such an op. */
void frit_translate_quantized(frit_site *site, const frit_translation *translation);
void frit_translate_quantize(frit_site *site);
void frit_translate_dequantize(frit_site *site);

/* ---- control.c ---- */

typedef struct frit_callee {
    frit_str name;
    const frit_mlir_op *op;
    const frit_function *function;
    frit_grid grid; /* What that was translated for. */
    int height;     /* How deep its regions and calls nest. */
    bool is_active;
} frit_callee;

frit_callee *frit_find_callee(const frit_translator *translator, frit_str name);
/* The callee may be NULL, and then this raises. */
const frit_mlir_block *frit_body_of_callee(const frit_site *site, const frit_callee *callee, frit_str name);
const frit_mlir_type *frit_type_of_callee(const frit_site *site, const frit_callee *callee);
const frit_function *frit_translate_callee(const frit_site *site, frit_str name);
void frit_call_function(frit_site *site, frit_str name);
/* Inlines the op's one region. */
void frit_inline_region(frit_site *site);

/* ---- signature.c: of the function with this name ---- */

frit_declared_signature frit_read_signature(const frit_site *site, frit_str name);
const frit_function *frit_specialize_entry(const frit_site *site, frit_str name, const frit_type *parameters);

/* ---- dynamic.c: JAX's custom calls that take sizes as operands ---- */

void frit_translate_dynamic_windows(frit_site *site);
void frit_translate_dynamic_random_bits(frit_site *site);

/* ---- fold.c ---- */

/* The node's elements if it is small and depends on constants alone, or else NULL. */
const void *frit_try_folding(frit_translator *translator, const frit_node *node);
/* The integers of an operand that gives sizes. Raises if they are known only at run time. */
frit_ints frit_folded_ints(const frit_site *site, int operand);

/* ---- shardings.c ---- */

frit_sharding frit_read_sharding(const frit_site *site, const frit_mlir_attr *attr, frit_type type);
/* Has the site's results follow the shardings that its op carries, if any. */
void frit_constrain_results(frit_site *site);
/* The partition that the op's sharding confines it to, or else 0. */
int64_t frit_sole_device(const frit_site *site);
/* A custom call that stands for the entry at `index` of one of the sharded module's lists. */
const frit_node *frit_build_marker(const frit_site *site, const char *target, int index, frit_node sketch);

/* ---- devices.c and user_calls.c: the custom calls of JAX's that concern several devices ---- */

void frit_translate_ragged_all_to_all(frit_site *site);
void frit_translate_inspection(frit_site *site);
void frit_translate_custom_partitioning(frit_site *site);

/* ---- custom_calls.c ---- */

/* Its backend_config, or NULL. */
frit_mlir_attr *frit_config_of(const frit_site *site);
/* Translates the function that `called_computations` names at this index. */
const frit_function *frit_called_computation(const frit_site *site, int index);
/* Refuses GSPMD's shardings, the older form, unless the program is for one device and can ignore them. */
void frit_refuse_gspmd(const frit_site *site);
/* A custom call of Frit's own, with the sketch's operands, regions and result types. */
const frit_node *frit_build_own_call(const frit_site *site, const char *target, frit_mlir_entries config,
                                     bool has_side_effect, frit_node sketch);
/* A custom call with an effect, on the site's operands. Returns the node, which has the trait MANY. */
const frit_node *frit_build_effect(const frit_site *site, const char *target, frit_mlir_entries config,
                                   const frit_type *result_types, int result_count);
/* The same, with the op's declared results, which it yields. */
void frit_yield_effect(frit_site *site, const char *target, frit_mlir_entries config);
/* The position among a type's leaves of the one that a path of tuple indices leads to. */
int frit_leaf_at(const frit_site *site, const frit_mlir_type *type, frit_ints path);

#endif
