/* The module: its functions and meshes, its entry, and what it says of the entry's parameters and results. */
#include "import/translate/meshes.h"
#include "import/translate/translate.h"

#include <inttypes.h>

static void add_function(frit_site *site) {
    frit_callee *callee = FRIT_NEW(site->scratch, frit_callee);
    *callee = (frit_callee){.name = frit_string_attr(site, "sym_name"), .op = site->op};
    if (frit_find_callee(site->translator, callee->name))
        frit_reject(site, "@%.*s is defined twice", FRIT_STR_ARG(callee->name));
    uint64_t hash = frit_hash_bytes(0, callee->name.data, callee->name.size);
    frit_table_add(site->scratch, &site->translator->functions, hash, callee);
}

/* Returns the name of the entry: `main`, or else the only function. */
static frit_str index_symbols(const frit_site *module, const frit_mlir_block *body) {
    frit_str last = {0};
    for (int i = 0; i < body->ops.count; i++) {
        frit_site site = *module;
        site.op = body->ops.at[i];
        if (frit_str_is(site.op->name->text, "sdy.mesh")) {
            frit_note_mesh(&site);
        } else if (frit_str_is(site.op->name->text, "func.func")) {
            add_function(&site);
            last = frit_string_attr(&site, "sym_name");
        } else {
            frit_reject(&site, "expected a function or a mesh at the top of the module");
        }
    }
    if (module->translator->functions.count == 1)
        return last;
    if (!frit_find_callee(module->translator, frit_str_of("main")))
        frit_fail(FRIT_INVALID_ARGUMENT, "the program has %zu functions, and none is named @main",
                  module->translator->functions.count);
    return frit_str_of("main");
}

static void check_grid(const frit_site *module) {
    frit_grid grid = module->translator->grid;
    int64_t replicas = frit_int_attr_or(module, "mhlo.num_replicas", 1);
    int64_t partitions = frit_int_attr_or(module, "mhlo.num_partitions", 1);
    if ((replicas > 1 && replicas != grid.replicas) || (partitions > 1 && partitions != grid.partitions))
        frit_fail(FRIT_UNIMPLEMENTED,
                  "the program needs several devices (%" PRId64 " replicas of %" PRId64
                  " partitions), but is compiled for %d of %d",
                  replicas, partitions, grid.replicas, grid.partitions);
}

/* The dictionary of each leaf of the parameters or results, or NULL. The leaves of a tuple share one. */
static const frit_mlir_attr **leaf_attrs(const frit_site *entry, const char *name, const frit_mlir_type *types) {
    const frit_mlir_attr *list = frit_attr(entry, name);
    const frit_mlir_attr **attrs = FRIT_ARRAY(entry->scratch, const frit_mlir_attr *, types->leaf_count);
    for (int i = 0, leaf = 0; list && i < list->entries.count && i < types->member_count; i++)
        for (int k = 0; k < types->members[i]->leaf_count; k++)
            attrs[leaf++] = list->entries.at[i].value;
    return attrs;
}

static void donate(const frit_site *entry, frit_module *module, int parameter, int64_t result) {
    if (result < -1 || result >= module->main->result_count)
        frit_reject(entry, "parameter %d is donated to result %" PRId64 ", which does not exist", parameter, result);
    if (!module->parameters) {
        frit_parameter_info *infos = FRIT_ARRAY(entry->b->arena, frit_parameter_info, module->main->parameter_count);
        for (int i = 0; i < module->main->parameter_count; i++)
            infos[i].alias = -1;
        module->parameters = infos;
    }
    ((frit_parameter_info *)module->parameters)[parameter] = (frit_parameter_info){true, (int)result};
}

static void read_donors(const frit_site *entry, const frit_mlir_type *parameters, frit_module *module) {
    const frit_mlir_attr **attrs = leaf_attrs(entry, "arg_attrs", parameters);
    for (int i = 0; i < parameters->leaf_count; i++) {
        const frit_mlir_attr *result = frit_mlir_member(attrs[i], "tf.aliasing_output");
        const frit_mlir_attr *is_donor = frit_mlir_member(attrs[i], "jax.buffer_donor");
        if (result)
            donate(entry, module, i, frit_as_int(entry, result, "tf.aliasing_output"));
        else if (is_donor && frit_as_int(entry, is_donor, "jax.buffer_donor"))
            donate(entry, module, i, -1);
    }
}

/* TensorFlow's form: [{alias = {parameter_number, parameter_index}, output_index}]. */
static void read_alias_table(const frit_site *site, const frit_mlir_type *signature, frit_module *module) {
    const char *name = "mhlo.input_output_alias";
    const frit_mlir_attr *table = frit_attr(site, name);
    const frit_mlir_type *results = signature->members[1];
    for (int i = 0; table && i < table->entries.count; i++) {
        const frit_mlir_attr *row = table->entries.at[i].value, *alias = frit_mlir_member(row, "alias");
        frit_dims input = frit_dims_filled(1, frit_as_int(site, frit_mlir_member(alias, "parameter_number"), name));
        frit_dims_append(&input, frit_as_ints(site, frit_mlir_member(alias, "parameter_index"), name));
        frit_ints output = frit_as_ints(site, frit_mlir_member(row, "output_index"), name);
        bool is_whole = results->member_count == 1 && (!output.count || results->members[0]->member_count);
        donate(site, module, frit_leaf_at(site, signature->members[0], FRIT_VIEW(input)),
               frit_leaf_at(site, is_whole ? results->members[0] : results, output));
    }
}

/* The string that each leaf has under `key`; NULL if none has one. */
static const frit_str *read_strings(const frit_site *entry, const char *name, const frit_mlir_type *types,
                                    const char *key) {
    const frit_mlir_attr **attrs = leaf_attrs(entry, name, types);
    frit_str *strings = NULL;
    for (int i = 0; i < types->leaf_count; i++) {
        const frit_mlir_attr *string = frit_mlir_member(attrs[i], key);
        if (!string)
            continue;
        strings = strings ? strings : FRIT_ARRAY(entry->b->arena, frit_str, types->leaf_count);
        strings[i] = frit_str_copy(entry->b->arena, frit_as_string(entry, string, key));
    }
    return strings;
}

static const frit_sharding *const *read_shardings(const frit_site *entry, const char *name, const frit_mlir_type *types,
                                                  const frit_node *const *values) {
    const frit_mlir_attr **attrs = leaf_attrs(entry, name, types);
    const frit_sharding **shardings = FRIT_ARRAY(entry->b->arena, const frit_sharding *, types->leaf_count);
    for (int i = 0; i < types->leaf_count; i++) {
        const frit_mlir_attr *attr = frit_mlir_member(attrs[i], "sdy.sharding");
        if (attr) {
            frit_sharding sharding = frit_read_sharding(entry, attr, values[i]->type);
            shardings[i] = FRIT_COPY(entry->b->arena, frit_sharding, &sharding, 1);
        } else if (frit_mlir_member(attrs[i], "mhlo.sharding")) {
            frit_refuse_gspmd(entry);
        }
    }
    return shardings;
}

static bool has_jax_entry(frit_mlir_entries entries) {
    for (int i = 0; i < entries.count; i++)
        if (frit_str_starts_with(entries.at[i].name, "jax."))
            return true;
    return false;
}

/* JAX marks the module of an export, and the entry's results. It also names a module for the `jit` that made it. */
static bool is_from_jax(const frit_site *module, const frit_site *entry, frit_str name) {
    const frit_mlir_attr *results = frit_attr(entry, "res_attrs");
    for (int i = 0; results && i < results->entries.count; i++)
        if (has_jax_entry(results->entries.at[i].value->entries))
            return true;
    return has_jax_entry(module->op->attrs) ||
           (frit_str_starts_with(name, "jit_") && frit_attr(module, "mhlo.num_replicas"));
}

/* Each replica has arrays of its own. */
static void begin_sharded(frit_arena *arena, frit_grid grid, frit_sharded_module *sharded) {
    frit_splitter *s = frit_new_splitter(arena, frit_grid_size(grid));
    *sharded = (frit_sharded_module){
        .grid = grid, .splitter = s, .manual = frit_split_major(s, frit_split_every(s), grid.replicas)};
}

frit_module frit_translate(frit_arena *arena, frit_arena *scratch, const frit_mlir_block *top, frit_grid grid,
                           frit_sharded_module *sharded, frit_import_source source, const frit_mlir_op **current) {
    frit_translator translator = {
        .arena = arena, .scratch = scratch, .current = current, .grid = grid, .sharded = sharded, .source = source};
    if (sharded)
        begin_sharded(arena, grid, sharded);
    frit_builder outside = frit_builder_begin(arena);
    frit_mlir_name module_name = {.text = frit_str_of("builtin.module")};
    frit_mlir_op *implied = FRIT_COPY(scratch, frit_mlir_op, &(frit_mlir_op){.name = &module_name}, 1);
    frit_site site = {&translator, NULL, &outside, scratch, .op = implied};
    while (top->ops.count == 1 && frit_str_equal(top->ops.at[0]->name->text, module_name.text)) {
        site.op = top->ops.at[0];
        top = frit_region_of(&site, 0);
    }
    check_grid(&site);
    frit_str entry_name = index_symbols(&site, top);
    if (source.declared) {
        *source.declared = frit_read_signature(&site, entry_name);
        return (frit_module){0};
    }
    frit_module module = {.main = source.parameters ? frit_specialize_entry(&site, entry_name, source.parameters)
                                                    : frit_translate_callee(&site, entry_name)};
    module.name = frit_str_copy(arena, frit_attr(&site, "sym_name") ? frit_string_attr(&site, "sym_name") : entry_name);

    frit_site entry = site;
    entry.op = frit_find_callee(&translator, entry_name)->op;
    const frit_mlir_type *signature = frit_attr(&entry, "function_type")->type;
    if (signature->members[0]->leaf_count != module.main->parameter_count)
        frit_reject(&entry, "the function's type and its body have different parameters");
    read_donors(&entry, signature->members[0], &module);
    read_alias_table(&site, signature, &module);
    module.result_memory_kinds = read_strings(&entry, "res_attrs", signature->members[1], "mhlo.memory_kind");
    module.parameter_layouts = read_strings(&entry, "arg_attrs", signature->members[0], "mhlo.layout_mode");
    module.result_layouts = read_strings(&entry, "res_attrs", signature->members[1], "mhlo.layout_mode");
    module.is_from_jax = is_from_jax(&site, &entry, module.name);
    if (sharded) {
        sharded->parameters = read_shardings(&entry, "arg_attrs", signature->members[0], module.main->nodes);
        sharded->results = read_shardings(&entry, "res_attrs", signature->members[1], module.main->results);
    }
    return module;
}
