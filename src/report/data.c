/* A report as JSON, which docs/profiling.md describes. Steps, lines, layers and kernels refer to each other by their
 * places in the lists. */
#include "base/os/processors.h"
#include "ir/print_attrs.h"
#include "ir/print_values.h"
#include "ops/location.h"
#include "report/collectives.h"
#include "report/json.h"
#include "report/report.h"
#include "report/words.h"

enum { LONGEST_ATTRIBUTES = 600 };

static void print_index(frit_text *text, const char *key, int index) {
    if (index < 0)
        frit_json_raw(text, key, "null");
    else
        frit_json_int(text, key, index);
}

static void print_line_of(frit_text *text, const char *key, frit_report *report, const frit_location *location) {
    const frit_source_line *line = frit_source_line_at(&report->sources, location);
    print_index(text, key, line ? line->index : -1);
}

static void print_machine(frit_text *text, const frit_report *report) {
    frit_json_open(text, "machine", '{');
    frit_json_string(text, "processor", frit_processor_name((char[FRIT_PROCESSOR_NAME_BYTES]){0}));
    frit_json_string(text, "isa", frit_target_name(&report->options));
    frit_json_int(text, "threads", report->options.threads);
    if (report->timings.limits.flops_per_second > 0) {
        frit_json_number(text, "flops_per_second", report->timings.limits.flops_per_second);
        frit_json_number(text, "bytes_per_second", report->timings.limits.bytes_per_second);
    }
    frit_json_close(text, '}');
}

static void print_array(frit_text *text, frit_report *report, int b) {
    static const char *const kinds[] = {[FRIT_BUFFER_SCRATCH] = "scratch",
                                        [FRIT_BUFFER_PARAMETER] = "argument",
                                        [FRIT_BUFFER_RESULT] = "result",
                                        [FRIT_BUFFER_CONSTANT] = "constant"};
    const frit_image_buffer *buffer = &report->plan->buffers.at[b];
    frit_buffer_span span = report->outline.spans[b];
    if (!buffer->bytes)
        return;
    const frit_node *value = frit_buffer_value(report, b);
    frit_json_open(text, NULL, '{');
    frit_json_string(text, "kind", kinds[buffer->kind]);
    frit_json_string(text, "name", frit_buffer_name(text->arena, report, b));
    frit_json_string(text, "type", value ? frit_say_type(text->arena, value->type) : NULL);
    frit_json_int(text, "bytes", buffer->bytes);
    frit_json_int(text, "first", span.first);
    frit_json_int(text, "last", span.last);
    print_index(text, "writer", span.writer);
    print_line_of(text, "line", report, value && buffer->kind != FRIT_BUFFER_PARAMETER ? value->location : NULL);
    frit_json_close(text, '}');
}

static void print_memory(frit_text *text, frit_report *report) {
    const frit_memory_use *memory = &report->memory;
    frit_json_open(text, "memory", '{');
    frit_json_int(text, "peak_bytes", memory->peak);
    frit_json_int(text, "argument_bytes", memory->arguments);
    frit_json_int(text, "result_bytes", memory->results);
    frit_json_int(text, "scratch_bytes", memory->scratch);
    frit_json_int(text, "constant_bytes", memory->constants);
    frit_json_int(text, "total_allocated_bytes", memory->total);
    frit_json_int(text, "limit_bytes", report->options.memory_limit);
    frit_json_string(text, "limit_source", frit_limit_source(&report->options));
    print_index(text, "fullest_step", memory->fullest);
    frit_json_open(text, "arrays", '[');
    for (int b = 0; b < report->plan->buffers.count; b++)
        print_array(text, report, b);
    frit_json_close(text, ']');
    frit_json_close(text, '}');
}

static void print_stored(frit_text *text, const frit_step *step) {
    frit_json_open(text, "stored", '[');
    for (int n = 0; n < frit_nests_of(step).count; n++) {
        const frit_fused_nest *nest = &frit_nests_of(step).at[n];
        for (int i = 0; i < nest->function->result_count; i++) {
            frit_json_open(text, NULL, '{');
            frit_json_string(text, "type", frit_say_type(text->arena, nest->function->results[i]->type));
            frit_json_string(text, "reason", nest->reasons ? nest->reasons[i] : NULL);
            frit_json_raw(text, "in_tile", nest->arrays.at[nest->function->parameter_count + i] < 0 ? "true" : "false");
            frit_json_close(text, '}');
        }
    }
    frit_json_close(text, ']');
}

static void print_attributes(frit_text *text, const frit_node *node, bool in_full) {
    if (node->op == FRIT_OP_CONSTANT || node->op == FRIT_OP_PARAMETER || node->op == FRIT_OP_RESULT)
        return;
    if (frit_has_keywords(node->op)) {
        frit_print_keywords(text, node);
    } else if (in_full) {
        frit_print(text, " {");
        frit_print_entries(text, node);
        frit_print(text, "}");
    }
}

/* Each op is a list: its value's number, its name, its operands, its types, and its line. */
static void print_op(frit_text *text, frit_report *report, const frit_node *node, bool stands_alone) {
    frit_text operands = {.arena = text->arena}, types = {.arena = text->arena};
    for (int k = 0; k < node->operand_count; k++) {
        frit_print(&operands, k ? ", " : "");
        if (stands_alone)
            frit_print(&operands, frit_say_type(text->arena, node->operands[k]->type));
        else
            frit_text_printf(&operands, "%%%d", node->operands[k]->id);
    }
    if (node->op == FRIT_OP_CONSTANT && frit_type_elements(node->type) == 1)
        frit_print_elements(&operands, node->type, node->attrs.constant->value.data);
    else if (node->region_count && frit_monoid_of(node->regions[0]) != FRIT_OP_COUNT)
        frit_text_printf(&operands, " by %s", frit_short_op_name(text->arena, node->regions[0]->results[0]));
    print_attributes(&operands, node, stands_alone);
    for (int i = 0; i < frit_result_count(node); i++)
        frit_text_printf(&types, "%s%s", i ? ", " : "", frit_say_type(text->arena, frit_result_type(node, i)));
    frit_json_open(text, NULL, '[');
    frit_json_int(text, NULL, node->id);
    frit_json_string(text, NULL, frit_short_op_name(text->arena, node));
    frit_json_str(text, NULL, (frit_str){operands.data, (size_t)frit_min((int64_t)operands.size, LONGEST_ATTRIBUTES)});
    frit_json_str(text, NULL, frit_text_str(&types));
    print_line_of(text, NULL, report, node->op == FRIT_OP_PARAMETER ? NULL : node->location);
    frit_json_close(text, ']');
}

/* A list of ops for each nest. */
static void print_nests(frit_text *text, frit_report *report, const frit_step *step, bool with_blocks) {
    int part = report->placement && step->node
                   ? frit_part_of(report->placement, frit_operation_of(text->arena, step->node))
                   : -1;
    for (int s = 0; s < frit_nests_of(step).count + (step->kind == FRIT_STEP_LIBRARY); s++) {
        const frit_function *nest = s < frit_nests_of(step).count ? frit_nests_of(step).at[s].function
                                    : part >= 0                   ? report->placement->parts.at[part].function
                                                                  : NULL;
        frit_json_open(text, NULL, '[');
        if (!nest && step->node)
            print_op(text, report, step->node, true);
        for (int i = 0; nest && i < nest->node_count; i++)
            print_op(text, report, nest->nodes[i], false);
        frit_json_close(text, ']');
    }
    for (int b = 0; with_blocks && b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            print_nests(text, report, frit_block_of(step, b).steps[i], true);
}

static void print_step(frit_text *text, frit_report *report, const frit_entry *entry, bool with_listings) {
    const frit_step *step = entry->step;
    frit_json_open(text, NULL, '{');
    frit_json_int(text, "id", step->id);
    frit_json_string(text, "kind", entry->kind);
    frit_json_string(text, "title", entry->title);
    if (report->placement && step->node &&
        frit_part_of(report->placement, frit_operation_of(text->arena, step->node)) >= 0)
        frit_json_string(text, "device", report->placement->device);
    frit_json_string(text, "type", entry->shape);
    frit_json_str(text, "scope", frit_name_stack(text->arena, entry->location));
    frit_json_int(text, "layer", frit_layer_at(&report->layers, entry->location)->index);
    print_line_of(text, "line", report, entry->location);
    print_index(text, "within", entry->within);
    frit_json_ints(text, "inputs", entry->inputs.at, entry->inputs.count);
    frit_json_ints(text, "arguments", entry->arguments.at, entry->arguments.count);
    frit_json_ints(text, "results", entry->results.at, entry->results.count);
    frit_json_int(text, "ops", entry->ops.count);
    frit_json_number(text, "flops", entry->flops);
    frit_json_number(text, "bytes", entry->bytes);
    frit_json_int(text, "live_scratch_bytes", entry->live_bytes);
    if (report->timings.runs) {
        frit_json_number(text, "seconds", report->timings.seconds[step->id]);
        frit_json_int(text, "calls", report->timings.calls[step->id]);
    }
    print_stored(text, step);
    if (with_listings) {
        frit_json_open(text, "nests", '[');
        print_nests(text, report, step, step->kind == FRIT_STEP_SMALL_LOOP);
        frit_json_close(text, ']');
        frit_json_open(text, "code", '[');
        const frit_cpu_kernel *kernel;
        for (int s = 0; (kernel = frit_kernel_of(report, step, s)); s++)
            frit_json_int(text, NULL, kernel->number);
        frit_json_close(text, ']');
    }
    frit_json_close(text, '}');
}

static void print_tally(frit_text *text, const frit_report *report, const frit_tally *tally) {
    frit_json_ints(text, "steps", tally->entries.at, tally->entries.count);
    frit_json_number(text, "flops", tally->flops);
    frit_json_number(text, "bytes", tally->bytes);
    if (report->timings.runs)
        frit_json_number(text, "seconds", tally->seconds);
}

static void print_lines(frit_text *text, const char *key, const frit_report *report, const frit_sources *sources) {
    frit_json_open(text, key, '[');
    for (int i = 0; i < sources->lines.count; i++) {
        const frit_source_line *line = sources->lines.at[i];
        frit_json_open(text, NULL, '{');
        frit_json_str(text, "file", line->location->file);
        frit_json_int(text, "line", line->location->line);
        frit_json_str(text, "text", line->text);
        print_tally(text, report, &line->tally);
        frit_json_close(text, '}');
    }
    frit_json_close(text, ']');
}

static void print_layers(frit_text *text, const frit_report *report) {
    frit_json_open(text, "layers", '[');
    for (int i = 0; i < report->layers.all.count; i++) {
        const frit_layer *layer = report->layers.all.at[i];
        frit_json_open(text, NULL, '{');
        frit_json_str(text, "name", layer->name);
        frit_json_string(text, "path", frit_layer_name(text->arena, layer, NULL));
        print_index(text, "parent", layer->parent ? layer->parent->index : -1);
        print_tally(text, report, &layer->tally);
        if (report->timings.runs) {
            frit_json_number(text, "forward_seconds", layer->forward_seconds);
            frit_json_number(text, "backward_seconds", layer->backward_seconds);
            frit_json_number(text, "own_seconds", layer->own_seconds);
        }
        frit_json_close(text, '}');
    }
    frit_json_close(text, ']');
}

static void print_collective(frit_text *text, const frit_report *report, int e) {
    const frit_step *step = report->outline.entries[e].step;
    frit_json_open(text, NULL, '{');
    frit_json_int(text, "step", e);
    frit_json_string(text, "kind", strchr(frit_collective_target(frit_collective_kind_of(step->node)), '.') + 1);
    frit_json_int(text, "bytes", frit_exchanged_bytes(step));
    frit_groups groups = frit_groups_of(text->arena, frit_operation_of(text->arena, step->node), report->devices);
    frit_json_open(text, "groups", '[');
    for (int first = 0; first < groups.devices.count; first += groups.width) {
        frit_json_open(text, NULL, '[');
        for (int i = first; i < first + groups.width; i++)
            if (groups.devices.at[i] >= 0)
                frit_json_int(text, NULL, groups.devices.at[i]);
        frit_json_close(text, ']');
    }
    frit_json_close(text, ']');
    frit_json_close(text, '}');
}

static void print_devices(frit_text *text, const frit_report *report) {
    frit_json_open(text, "devices", '[');
    for (int device = 0; device < report->devices; device++) {
        frit_json_open(text, NULL, '{');
        if (report->timings.runs) {
            frit_json_number(text, "compute_seconds", report->timings.devices[device].computing);
            frit_json_number(text, "collective_seconds", report->timings.devices[device].exchanging);
        }
        frit_json_close(text, '}');
    }
    frit_json_close(text, ']');
    frit_json_open(text, "collectives", '[');
    for (int e = 0; e < report->outline.count; e++)
        if (frit_is_exchange(report->outline.entries[e].step))
            print_collective(text, report, e);
    frit_json_close(text, ']');
}

static void print_code(frit_text *text, const frit_report *report) {
    const frit_cpu_kernel **kernels;
    int count = frit_list_kernels(text->arena, report, &kernels);
    frit_json_string(text, "objdump", frit_objdump_options(report->options.isa));
    frit_json_open(text, "code", '[');
    for (int k = 0; k < count; k++) {
        frit_text listing = {.arena = frit_arena_child(text->arena)};
        frit_print_cpu_kernel(&listing, report->plan, &report->options, kernels[k]);
        frit_str code = frit_machine_code_of(report, kernels[k]);
        char *hex = FRIT_ARRAY(listing.arena, char, 2 * code.size + 1);
        for (size_t i = 0; i < 2 * code.size; i++)
            hex[i] = "0123456789abcdef"[((unsigned char)code.data[i / 2] >> (i % 2 ? 0 : 4)) & 15];
        frit_json_open(text, NULL, '{');
        frit_json_str(text, "ir", frit_text_str(&listing));
        frit_json_string(text, "hex", hex);
        frit_json_close(text, '}');
        frit_arena_end(listing.arena);
    }
    frit_json_close(text, ']');
}

static void print_placement(frit_text *text, const frit_placement *placement) {
    frit_json_open(text, "placement", '{');
    frit_json_string(text, "device", placement->device);
    frit_json_int(text, "device_ops", placement->device_ops);
    frit_json_int(text, "cpu_ops", placement->host_ops);
    frit_json_int(text, "parts", placement->parts.count);
    frit_json_open(text, "refusals", '[');
    for (int i = 0; i < placement->refusals.count; i++) {
        const frit_refusal *refusal = &placement->refusals.at[i];
        frit_json_open(text, NULL, '{');
        frit_json_string(text, "op", frit_ops[refusal->op].name);
        frit_json_int(text, "count", refusal->count);
        frit_json_string(text, "place", frit_say_place(text->arena, refusal->location));
        frit_json_string(text, "reason", refusal->reason);
        frit_json_close(text, '}');
    }
    frit_json_close(text, ']');
    frit_json_close(text, '}');
}

static void print_scaled_times(frit_text *text, frit_scaled_step step) {
    frit_json_number(text, "seconds", step.seconds);
    frit_json_number(text, "critical_seconds", step.critical_seconds);
    frit_json_number(text, "one_core_seconds", step.one_core_seconds);
    frit_json_number(text, "work_seconds", step.work);
    frit_json_number(text, "speed_up", step.one_core_seconds / step.seconds);
}

static void print_prediction(frit_text *text, const frit_report *report) {
    const frit_scaling *scaling = &report->scaling;
    frit_json_open(text, "prediction", '{');
    frit_json_int(text, "cores", scaling->machine.cores);
    if (!scaling->steps) {
        frit_json_string(text, "why_unpredicted", scaling->why_unpredicted);
        frit_json_close(text, '}');
        return;
    }
    frit_json_number(text, "bytes_per_second", scaling->machine.bytes_per_second);
    frit_json_number(text, "hand_over_seconds", scaling->hand_over);
    print_scaled_times(text, scaling->whole);
    frit_json_open(text, "steps", '[');
    for (int e = 0; e < report->outline.count; e++) {
        frit_scaled_step step = scaling->steps[report->outline.entries[e].step->id];
        if (step.seconds == 0)
            continue;
        frit_json_open(text, NULL, '{');
        frit_json_int(text, "step", e);
        print_scaled_times(text, step);
        frit_json_number(text, "lost_seconds", frit_lost_seconds(scaling, step));
        frit_json_string(text, "limit", frit_say_limit(scaling, step));
        frit_json_close(text, '}');
    }
    frit_json_close(text, ']');
    frit_json_close(text, '}');
}

void frit_print_report_json(frit_text *text, frit_report *report, bool with_listings) {
    frit_json_open(text, NULL, '{');
    frit_json_string(text, "version", FRIT_VERSION);
    frit_json_str(text, "name", report->name);
    frit_json_int(text, "ops", report->ops);
    frit_json_int(text, "kernels", report->native + report->interpreted + report->library);
    frit_json_int(text, "native", report->native);
    frit_json_int(text, "interpreted", report->interpreted);
    frit_json_int(text, "library", report->library);
    frit_json_number(text, "compile_seconds", report->compile_seconds);
    frit_json_int(text, "runs", report->timings.runs);
    if (report->timings.runs) {
        frit_json_number(text, "run_seconds", report->timings.run_seconds);
        frit_json_number(text, "steady_seconds", report->timings.steady_seconds);
    } else {
        frit_json_string(text, "why_untimed", report->why_untimed);
    }
    print_machine(text, report);
    if (report->placement)
        print_placement(text, report->placement);
    frit_json_open(text, "arguments", '[');
    for (int i = 0; i < report->main->parameter_count; i++)
        frit_json_string(text, NULL, frit_name_parameter(text->arena, report, i));
    frit_json_close(text, ']');
    print_memory(text, report);
    frit_json_open(text, "steps", '[');
    for (int e = 0; e < report->outline.count; e++)
        print_step(text, report, &report->outline.entries[e], with_listings);
    frit_json_close(text, ']');
    print_lines(text, "lines", report, &report->sources);
    print_lines(text, "library_lines", report, &report->library_sources);
    print_layers(text, report);
    print_devices(text, report);
    if (report->scaling.machine.cores)
        print_prediction(text, report);
    if (with_listings)
        print_code(text, report);
    frit_json_close(text, '}');
}
