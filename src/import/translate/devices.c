/* The ops that speak of devices and of the host, with the meaning that they have on one device. */
#include "import/translate/translator.h"

static _Noreturn void refuse_several(const frit_site *site) {
    frit_unsupported(site, "this needs several devices, and Frit runs a program on one");
}

static void require_one_device_mesh(const frit_site *site) {
    if (site->translator->has_large_mesh)
        refuse_several(site);
}

/* Returns whether the attribute names the device at all. Groups are padded with -1. */
static bool require_device_zero(const frit_site *site, const char *name) {
    const frit_mlir_attr *attr = frit_attr(site, name);
    if (attr && attr->kind != FRIT_MLIR_ELEMENTS) {
        require_one_device_mesh(site);
        return true;
    }
    frit_ints devices = frit_as_ints(site, attr, name);
    for (int i = 0; i < devices.count; i++)
        if (devices.at[i] > 0)
            refuse_several(site);
    return devices.count > 0;
}

/* Each result is its operand, in the type of the region if there is one. */
static void translate_collective(frit_site *site) {
    require_device_zero(site, "replica_groups");
    for (int i = 0; i < site->op->result_count && i < site->operands.count; i++)
        frit_yield(site, frit_build_convert(site->b, site->operands.at[i], frit_result_dtype(site, i)));
}

static void translate_permute(frit_site *site) {
    const frit_node *x = site->operands.at[0];
    if (x->type.dtype == FRIT_TOKEN)
        frit_refuse(site, "expected a tensor, but got a token");
    frit_yield(site, require_device_zero(site, "source_target_pairs") ? x : frit_build_number(site->b, x->type, 0));
}

static void translate_id(frit_site *site) {
    frit_yield(site, frit_build_bits(site->b, frit_scalar_type(FRIT_U32), 0));
}

static void translate_manual(frit_site *site) {
    require_one_device_mesh(site);
    frit_inline_region(site);
}

static void translate_mesh_collective(frit_site *site) {
    require_one_device_mesh(site);
    frit_yield_operands(site);
}

static void translate_nothing(frit_site *site) {
    (void)site;
}

/* The op of StableHLO's own tests that runs a grid of functions. */
static void translate_grid(frit_site *site) {
    const frit_mlir_attr *programs = frit_needed_attr(site, "programs");
    while (programs->kind == FRIT_MLIR_LIST) {
        if (programs->entries.count != 1)
            refuse_several(site);
        programs = programs->entries.at[0].value;
    }
    frit_call_function(site, frit_as_string(site, programs, "programs"));
}

enum { SEND, RECV, INFEED, OUTFEED };

static void translate_transfer(frit_site *site) {
    static const char *const targets[] = {"frit.send", "frit.recv", "frit.infeed", "frit.outfeed"};
    bool is_feed = site->variant == INFEED || site->variant == OUTFEED;
    int64_t channel = frit_int_attr_or(site, "channel_id", frit_int_attr_or(site, "handle", 0));
    bool is_host = is_feed || frit_int_attr_or(site, "is_host_transfer", false);
    require_device_zero(site, "source_target_pairs");
    frit_mlir_entries config = {0};
    frit_mlir_add(site->scratch, &config, "channel_id", frit_mlir_number(site->scratch, FRIT_I64, (uint64_t)channel));
    frit_mlir_add(site->scratch, &config, "is_host_transfer", frit_mlir_number(site->scratch, FRIT_BOOL, is_host));
    frit_yield_effect(site, targets[site->variant], config);
}

const frit_translation frit_device_translations[] = {
    {"stablehlo.all_gather", translate_collective, -1, 0},
    {"stablehlo.all_reduce", translate_collective, -1, 0},
    {"stablehlo.all_to_all", translate_collective, -1, 0},
    {"stablehlo.collective_broadcast", translate_collective, -1, 0},
    {"stablehlo.collective_reduce", translate_collective, -1, 0},
    {"stablehlo.cross-replica-sum", translate_collective, 1, 0},
    {"stablehlo.reduce_scatter", translate_collective, 1, 0},
    {"stablehlo.collective_permute", translate_permute, 1, 0},
    {"stablehlo.partition_id", translate_id, 0, 0},
    {"stablehlo.replica_id", translate_id, 0, 0},
    {"stablehlo.send", translate_transfer, -1, SEND},
    {"stablehlo.recv", translate_transfer, 1, RECV},
    {"stablehlo.infeed", translate_transfer, 1, INFEED},
    {"stablehlo.outfeed", translate_transfer, -1, OUTFEED},
    {"sdy.constant", frit_translate_plain, 0, FRIT_OP_CONSTANT},
    {"sdy.sharding_constraint", frit_yield_operands, 1, 0},
    {"sdy.reshard", frit_yield_operands, 1, 0},
    {"sdy.propagation_barrier", frit_yield_operands, 1, 0},
    {"sdy.data_flow_edge", frit_yield_operands, 1, 0},
    {"sdy.sharding_group", translate_nothing, 1, 0},
    {"sdy.named_computation", frit_inline_region, -1, 0},
    {"sdy.manual_computation", translate_manual, -1, 0},
    {"sdy.all_gather", translate_mesh_collective, 1, 0},
    {"sdy.all_reduce", translate_mesh_collective, 1, 0},
    {"sdy.all_slice", translate_mesh_collective, 1, 0},
    {"sdy.all_to_all", translate_mesh_collective, 1, 0},
    {"sdy.collective_permute", translate_mesh_collective, 1, 0},
    {"sdy.reduce_scatter", translate_mesh_collective, 1, 0},
    {"sdy.replicated_to_unreduced", translate_mesh_collective, 1, 0},
    {"sdy.sharded_to_unreduced", translate_mesh_collective, 1, 0},
    {"interpreter.run_parallel", translate_grid, -1, 0},
    {0},
};
