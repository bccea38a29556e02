/* Custom calls: those that stand for something the graph IR has, and the rest, which are kept for a handler. */
#include "import/translate/selection.h"
#include "import/translate/translator.h"
#include "ir/callbacks.h"

#include <inttypes.h>

typedef FRIT_VECTOR(frit_type) type_list;
typedef FRIT_VECTOR(int64_t) int_list;

static void add_leaves(const frit_site *site, const frit_mlir_type *type, type_list *types) {
    frit_charge(site, 1);
    if (type->kind != FRIT_MLIR_TUPLE)
        FRIT_PUSH(site->scratch, *types, frit_static_type(site, type));
    for (int i = 0; i < type->member_count; i++)
        add_leaves(site, type->members[i], types);
}

/* JAX gives the shapes of results that have a `?` as the last operands, which are then dropped. */
static type_list take_result_types(frit_site *site) {
    frit_ints shapes = frit_as_ints(site, frit_attr(site, "indices_of_shape_operands"), "indices_of_shape_operands");
    int first_shape = site->operands.count - shapes.count;
    if (shapes.count && (shapes.count != site->op->result_count || first_shape < 0 || shapes.at[0] != first_shape))
        frit_reject(site, "indices_of_shape_operands should name the last operands, one for each result");
    type_list types = {0};
    for (int i = 0; i < site->op->result_count; i++) {
        if (shapes.count)
            FRIT_PUSH(site->scratch, types,
                      (frit_type){frit_result_dtype(site, i), frit_folded_ints(site, first_shape + i)});
        else
            add_leaves(site, frit_declared_result(site, i), &types);
    }
    site->operands.count = first_shape;
    return types;
}

int frit_leaf_at(const frit_site *site, const frit_mlir_type *type, frit_ints path) {
    int leaf = 0;
    for (int step = 0; step < path.count; step++) {
        if (path.at[step] < 0 || path.at[step] >= type->member_count)
            frit_reject(site, "an alias has the tuple indices %s, which are out of range",
                        frit_ints_name(site->scratch, path));
        frit_charge(site, path.at[step] / FRIT_MAX_RANK);
        for (int i = 0; i < path.at[step]; i++)
            leaf += type->members[i]->leaf_count;
        type = type->members[path.at[step]];
    }
    if (type->kind == FRIT_MLIR_TUPLE)
        frit_unsupported(site, "an alias names a whole tuple; name each of its tensors");
    return leaf;
}

static frit_ints read_aliases(const frit_site *site) {
    const frit_mlir_attr *aliases = frit_attr(site, "output_operand_aliases");
    if (!aliases || !aliases->entries.count)
        return FRIT_NO_INTS;
    const frit_mlir_op *op = site->op;
    const frit_mlir_type **operands = FRIT_ARRAY(site->scratch, const frit_mlir_type *, op->operands.count);
    const frit_mlir_type **results = FRIT_ARRAY(site->scratch, const frit_mlir_type *, op->result_count);
    for (int i = 0; i < op->operands.count; i++)
        operands[i] = op->operands.at[i]->type;
    for (int i = 0; i < op->result_count; i++)
        results[i] = op->results[i].type;
    const frit_mlir_type *input = frit_mlir_tuple_type(site->scratch, operands, op->operands.count);
    const frit_mlir_type *output =
        op->result_count == 1 ? results[0] : frit_mlir_tuple_type(site->scratch, results, op->result_count);
    int_list pairs = {0};
    for (int i = 0; i < aliases->entries.count; i++) {
        const frit_mlir_attr *alias = aliases->entries.at[i].value;
        frit_dims path =
            frit_dims_filled(1, frit_as_int(site, frit_mlir_member(alias, "operand_index"), "operand_index"));
        frit_dims_append(&path, frit_as_ints(site, frit_mlir_member(alias, "operand_tuple_indices"), "of an alias"));
        frit_ints output_path = frit_as_ints(site, frit_mlir_member(alias, "output_tuple_indices"), "of an alias");
        FRIT_PUSH(site->scratch, pairs, frit_leaf_at(site, output, output_path));
        FRIT_PUSH(site->scratch, pairs, frit_leaf_at(site, input, FRIT_VIEW(path)));
    }
    return (frit_ints){pairs.at, pairs.count};
}

/* Returns whether the layout, which is row-major where none is given, is row-major. */
static bool add_layout(const frit_site *site, const char *name, int index, frit_type type, int_list *layouts) {
    const frit_mlir_attr *given = frit_attr(site, name);
    bool is_given = given && index < given->entries.count, is_row_major = true;
    frit_ints layout = is_given ? frit_as_ints(site, given->entries.at[index].value, name) : FRIT_NO_INTS;
    int rank = type.shape.count;
    if (is_given && layout.count != rank)
        frit_reject(site, "%s has %s for %s", name, frit_ints_name(site->scratch, layout),
                    frit_type_name(site->scratch, type));
    for (int d = 0; d < rank; d++) {
        FRIT_PUSH(site->scratch, *layouts, is_given ? layout.at[d] : rank - 1 - d);
        is_row_major &= layouts->at[layouts->count - 1] == rank - 1 - d;
    }
    return is_row_major;
}

static frit_ints read_layouts(const frit_site *site, type_list results) {
    int_list layouts = {0};
    bool all_row_major = true;
    for (int i = 0; i < site->operands.count; i++)
        all_row_major &= add_layout(site, "operand_layouts", i, site->operands.at[i]->type, &layouts);
    for (int i = 0; i < results.count; i++)
        all_row_major &= add_layout(site, "result_layouts", i, results.at[i], &layouts);
    return all_row_major ? FRIT_NO_INTS : (frit_ints){layouts.at, layouts.count};
}

/* JAX puts a dictionary under another name, beside an empty string. */
frit_mlir_attr *frit_config_of(const frit_site *site) {
    frit_mlir_attr *config = frit_attr(site, "backend_config");
    bool is_empty = !config || (config->kind == FRIT_MLIR_STRING && !config->bytes.size);
    return is_empty ? frit_attr(site, "mhlo.backend_config") : config;
}

const frit_function *frit_called_computation(const frit_site *site, int index) {
    const frit_mlir_attr *callees = frit_needed_attr(site, "called_computations");
    if (index >= callees->entries.count)
        frit_reject(site, "called_computations is empty");
    return frit_translate_callee(site, frit_as_string(site, callees->entries.at[index].value, "called_computations"));
}

static frit_node call_sketch(const frit_site *site, const frit_custom_call_attrs *attrs, const frit_type *result_types,
                             int result_count) {
    return (frit_node){
        FRIT_OP_CUSTOM_CALL,          .operands = site->operands.at, .operand_count = site->operands.count,
        .result_types = result_types, .result_count = result_count,  .attrs.custom_call = attrs};
}

/* JAX writes the number as a string. */
static int64_t read_batch_rank(const frit_site *site) {
    const frit_mlir_attr *attr = frit_mlir_member(frit_attr(site, "mhlo.frontend_attributes"), "num_batch_dims");
    int64_t rank = 0;
    for (size_t i = 0; attr && attr->kind == FRIT_MLIR_STRING && i < attr->bytes.size; i++) {
        if (attr->bytes.data[i] < '0' || attr->bytes.data[i] > '9' || rank > FRIT_MAX_RANK)
            return 0;
        rank = 10 * rank + attr->bytes.data[i] - '0';
    }
    return rank;
}

static void keep_for_handler(frit_site *site, frit_str target) {
    type_list results = take_result_types(site);
    frit_mlir_attr *config = frit_config_of(site), *laid_out = frit_attr(site, "frit.laid_out");
    const frit_mlir_attr *callees = frit_attr(site, "called_computations");
    bool is_typed = config && config->kind == FRIT_MLIR_DICTIONARY;
    frit_custom_call_attrs attrs = {
        .call_target_name = target,
        .has_side_effect = frit_int_attr_or(site, "has_side_effect", false),
        .api_version = is_typed ? FRIT_API_TYPED_FFI : frit_int_attr_or(site, "api_version", FRIT_API_ORIGINAL),
        .backend_config = config ? frit_carry(site, config, "backend_config") : NULL,
        .layouts = laid_out ? frit_as_ints(site, laid_out, "frit.laid_out") : read_layouts(site, results),
        .laid_out = laid_out != NULL,
        .aliases = read_aliases(site),
        .batch_rank = site->translator->sharded ? read_batch_rank(site) : 0,
    };
    frit_node sketch = call_sketch(site, &attrs, results.at, results.count);
    sketch.region_count = callees ? callees->entries.count : 0;
    const frit_function **regions = FRIT_ARRAY(site->scratch, const frit_function *, sketch.region_count);
    for (int i = 0; i < sketch.region_count; i++)
        regions[i] = frit_called_computation(site, i);
    sketch.regions = regions;
    frit_yield_sketch(site, sketch);
}

const frit_node *frit_build_own_call(const frit_site *site, const char *target, frit_mlir_entries config,
                                     bool has_side_effect, frit_node sketch) {
    frit_mlir_attr *dictionary = frit_mlir_collection(site->scratch, FRIT_MLIR_DICTIONARY, config);
    frit_custom_call_attrs attrs = {frit_str_of(target), has_side_effect, FRIT_API_TYPED_FFI,
                                    .backend_config = frit_carry(site, dictionary, "backend_config")};
    sketch.op = FRIT_OP_CUSTOM_CALL;
    sketch.attrs.custom_call = &attrs;
    return frit_build(site->b, sketch);
}

const frit_node *frit_build_effect(const frit_site *site, const char *target, frit_mlir_entries config,
                                   const frit_type *result_types, int result_count) {
    return frit_build_own_call(site, target, config, true, call_sketch(site, NULL, result_types, result_count));
}

void frit_yield_effect(frit_site *site, const char *target, frit_mlir_entries config) {
    type_list results = take_result_types(site);
    frit_yield_results(site, frit_build_effect(site, target, config, results.at, results.count), results.count);
}

/* In the message, {N} stands for the value of the operand that is N after the condition. */
static void check_shape_assertion(frit_site *site) {
    if (!site->operands.count)
        frit_reject(site, "the condition is missing");
    if (frit_ints_all(frit_folded_ints(site, 0), 1))
        return;
    frit_str message = frit_string_attr(site, "error_message");
    frit_text text = {.arena = site->scratch};
    for (size_t i = 0; i < message.size; i++) {
        size_t end = i + 1;
        int operand = 0;
        while (end < message.size && end < i + 3 && message.data[end] >= '0' && message.data[end] <= '9')
            operand = 10 * operand + message.data[end++] - '0';
        bool is_field = message.data[i] == '{' && end > i + 1 && end < message.size && message.data[end] == '}';
        frit_ints value = is_field && ++operand < site->operands.count ? frit_folded_ints(site, operand) : FRIT_NO_INTS;
        if (value.count == 1) {
            frit_text_printf(&text, "%" PRId64, value.at[0]);
            i = end;
        } else {
            frit_text_append(&text, (frit_str){message.data + i, 1});
        }
    }
    frit_reject(site, "%s", frit_text_str(&text).data);
}

/* An exact answer is also an approximate one. The operands are the inputs, as many initial values, and perhaps k. */
static void translate_approximate_top_k(frit_site *site) {
    type_list results = take_result_types(site);
    int64_t dimension = frit_as_int(site, frit_mlir_member(frit_config_of(site), "reduction_dim"), "reduction_dim");
    const frit_function *comparator = frit_called_computation(site, 0);
    frit_node sketch = {FRIT_OP_SORT,
                        .operands = site->operands.at,
                        .operand_count = site->operands.count / 2,
                        .regions = &comparator,
                        .region_count = 1,
                        .attrs.sort = &(frit_sort_attrs){.dimension = dimension}};
    const frit_node *sorted = frit_build(site->b, sketch);
    int64_t count = results.count && dimension < results.at->shape.count ? results.at->shape.at[dimension] : 0;
    const frit_node *selected[2];
    bool is_selected = frit_select_first_of_sort(site->b, sorted, count, selected);
    for (int i = 0; i < results.count && i < sorted->result_count; i++)
        frit_yield(site, is_selected ? selected[i]
                                     : frit_build_slice_along(site->b, frit_build_result(site->b, sorted, i),
                                                              (int)dimension, 0, count));
}

/* k is an operand, or else the length of the results. */
static void translate_top_k(frit_site *site) {
    const frit_mlir_attr *largest = frit_mlir_member(frit_attr(site, "mhlo.attributes"), "largest");
    if (largest && !frit_as_int(site, largest, "largest"))
        frit_unsupported(site, "Frit's top-k takes the largest elements, and not the smallest; use a sort and a slice");
    frit_ints sizes = site->operands.count == 2 ? frit_folded_ints(site, --site->operands.count)
                                                : frit_static_type(site, frit_declared_result(site, 0)).shape;
    frit_top_k_attrs attrs = {sizes.count ? sizes.at[sizes.count - 1] : -1};
    frit_yield_sketch(site, (frit_node){FRIT_OP_TOP_K, .attrs.top_k = &attrs});
}

void frit_refuse_gspmd(const frit_site *site) {
    if (site->translator->sharded && site->translator->grid.partitions > 1)
        frit_unsupported(site, "Frit reads Shardy's shardings, and this program has GSPMD's; in JAX, leave "
                               "jax_use_shardy_partitioner on");
}

static void translate_gspmd(frit_site *site) {
    frit_refuse_gspmd(site);
    frit_yield_operands(site);
}

/* Frit chooses the layouts within a program itself, so a constraint only matters to a result whose layout is open. It
 * becomes views that the simplifier later cancels, but from which such a result takes its layout. The reshape stands
 * for the array as it is stored. */
static void translate_layout_constraint(frit_site *site) {
    const frit_node *x = site->operands.at[0];
    int_list minor_first = {0};
    add_layout(site, "result_layouts", 0, x->type, &minor_first);
    frit_dims order = {0};
    for (int i = minor_first.count - 1; i >= 0; i--)
        frit_dims_push(&order, minor_first.at[i]);
    if (order.count > 1) {
        x = frit_build_transpose(site->b, x, FRIT_VIEW(order));
        x = frit_build(site->b, (frit_node){FRIT_OP_RESHAPE, FRIT_OPERANDS(x), .type = x->type});
        frit_dims places = frit_dims_inverse(FRIT_VIEW(order));
        x = frit_build_transpose(site->b, x, FRIT_VIEW(places));
    }
    frit_yield(site, x);
}

enum { DIGAMMA, LGAMMA };

/* JAX calls a handler of jaxlib's for these on the CPU. As formulas, they fuse and are partitioned. */
static void translate_special_function(frit_site *site) {
    static const char *const names[] = {[DIGAMMA] = "chlo.digamma", [LGAMMA] = "chlo.lgamma"};
    take_result_types(site);
    frit_apply_translation(site, frit_find_translation(frit_chlo_translations, frit_str_of(names[site->variant])));
}

/* Even a pure callback counts as an effect, so that no pass repeats it, or moves it to where it runs when it should
 * not. */
static void translate_callback(frit_site *site) {
    frit_mlir_entries config = {0};
    frit_mlir_add_int(site->scratch, &config, "index",
                      frit_as_int(site, frit_mlir_member(frit_config_of(site), "index"), "index"));
    if (site->translator->sharded && !site->variant)
        frit_mlir_add_int(site->scratch, &config, "partition", frit_sole_device(site));
    frit_yield_effect(site, site->variant ? FRIT_SHARD_CALLBACK_TARGET : FRIT_CALLBACK_TARGET, config);
}

/* A hint about the order of two ops, which changes no result. */
static void drop_hint(frit_site *site) {
    take_result_types(site);
}

static void refuse_reserved(frit_site *site) {
    frit_reject(site, "this target is Frit's own, and cannot be called");
}

static const frit_translation known_targets[] = {
    {"Sharding", translate_gspmd, 1, 0},
    {"SPMDFullToShardShape", translate_gspmd, 1, 0},
    {"SPMDShardToFullShape", translate_gspmd, 1, 0},
    {FRIT_CONSTRAINT_TARGET, refuse_reserved, -1, 0},
    {FRIT_MANUAL_TARGET, refuse_reserved, -1, 0},
    {FRIT_INSPECTION_TARGET, refuse_reserved, -1, 0},
    {FRIT_CUSTOM_PARTITIONING_TARGET, refuse_reserved, -1, 0},
    {"InspectSharding", frit_translate_inspection, 1, 0},
    {"CustomSPMDPartitioning", frit_translate_custom_partitioning, -1, 0},
    {"ragged_all_to_all", frit_translate_ragged_all_to_all, 6, 0},
    {FRIT_CALLBACK_TARGET, translate_callback, -1, false},
    {FRIT_SHARD_CALLBACK_TARGET, translate_callback, -1, true},
    {"LayoutConstraint", translate_layout_constraint, 1, 0},
    {"annotate_device_placement", frit_yield_operands, 1, 0},
    {"control_dep", drop_hint, 2, 0},
    {"MoveToHost", frit_yield_operands, 1, 0},
    {"MoveToDevice", frit_yield_operands, 1, 0},
    {"xla.sdy.FuncResultSharding", frit_yield_operands, 1, 0},
    {"shape_assertion", check_shape_assertion, -1, 0},
    {"ApproxTopK", translate_approximate_top_k, -1, 0},
    {"stablehlo.dynamic_approx_top_k", translate_approximate_top_k, -1, 0},
    {"stablehlo.dynamic_top_k", translate_top_k, 2, 0},
    {"stablehlo.dynamic_reduce_window", frit_translate_dynamic_windows, -1, 0},
    {"stablehlo.dynamic_rng_bit_generator", frit_translate_dynamic_random_bits, 2, 0},
    {"cpu_digamma_ffi", translate_special_function, -1, DIGAMMA},
    {"cpu_lgamma_ffi", translate_special_function, -1, LGAMMA},
    {"mhlo.topk", translate_top_k, 1, 0},
    {"mhlo.erf", frit_translate_plain, 1, FRIT_OP_ERF},
    {"mhlo.tan", frit_translate_plain, 1, FRIT_OP_TAN},
    {"frit.erf", frit_translate_plain, 1, FRIT_OP_ERF},
    {"frit.top_k", frit_translate_plain, 1, FRIT_OP_TOP_K},
    {"frit.search", frit_translate_plain, -1, FRIT_OP_SEARCH},
    {"frit.ragged_dot", frit_translate_plain, 5, FRIT_OP_RAGGED_DOT},
    {"frit.multiply_add", frit_translate_plain, 3, FRIT_OP_MULTIPLY_ADD},
    {"frit.attention", frit_translate_plain, -1, FRIT_OP_ATTENTION},
    {"frit.attention_gradient", frit_translate_plain, -1, FRIT_OP_ATTENTION_GRADIENT},
    {"frit.windows", frit_translate_plain, 1, FRIT_OP_WINDOWS},
    {"frit.scan", frit_translate_plain, 2, FRIT_OP_SCAN},
    {0},
};

static void translate_custom_call(frit_site *site) {
    frit_str target = frit_string_attr(site, "call_target_name");
    const frit_translation *known = frit_find_translation(known_targets, target);
    if (known)
        frit_apply_translation(site, known);
    else
        keep_for_handler(site, target);
}

enum { EXPECT_EQUAL, EXPECT_ALMOST_EQUAL, EXPECT_CLOSE };

/* StableHLO's own tests check their results with these ops. Each becomes a custom call with all its tolerances
 * explicit. */
static void translate_check(frit_site *site) {
    static const char *const targets[] = {"check.expect_eq", "check.expect_almost_eq", "check.expect_close"};
    static const double default_tolerance = 1e-4;
    if (site->operands.count == 1)
        FRIT_PUSH(site->scratch, site->operands, frit_constant_attr(site, "value"));
    double tolerance = frit_attr(site, "tolerance") ? frit_float_attr(site, "tolerance") : default_tolerance;
    uint64_t bits;
    memcpy(&bits, &tolerance, sizeof bits);
    uint64_t least = (uint64_t)frit_int_attr_or(site, "min_ulp_difference", 0);
    uint64_t most = (uint64_t)frit_int_attr_or(site, "max_ulp_difference", 1);
    frit_mlir_entries config = {0};
    frit_mlir_add(site->scratch, &config, "tolerance", frit_mlir_number(site->scratch, FRIT_F64, bits));
    frit_mlir_add(site->scratch, &config, "min_ulp_difference", frit_mlir_number(site->scratch, FRIT_U64, least));
    frit_mlir_add(site->scratch, &config, "max_ulp_difference", frit_mlir_number(site->scratch, FRIT_U64, most));
    frit_yield_effect(site, targets[site->variant], config);
}

const frit_translation frit_custom_call_translations[] = {
    {"stablehlo.custom_call", translate_custom_call, -1, 0},
    {"check.expect_eq", translate_check, 2, EXPECT_EQUAL},
    {"check.expect_eq_const", translate_check, 1, EXPECT_EQUAL},
    {"check.expect_almost_eq", translate_check, 2, EXPECT_ALMOST_EQUAL},
    {"check.expect_almost_eq_const", translate_check, 1, EXPECT_ALMOST_EQUAL},
    {"check.expect_close", translate_check, 2, EXPECT_CLOSE},
    {0},
};
