#include "report/report.h"

#include "report/words.h"

enum { LONGEST_NAME = 80 };

static uint64_t hash_of(const void *place) {
    return frit_hash_word(0, (uintptr_t)place);
}

static bool is_at(const void *use, const void *place) {
    return ((const frit_kernel_use *)use)->place == place;
}

const frit_cpu_kernel *frit_kernel_of(const frit_report *report, const frit_step *step, int nest) {
    const void *place = step;
    frit_fused_nests nests = frit_nests_of(step);
    if (nests.at && nest < nests.count)
        place = nests.at[nest].function;
    else if (nest)
        return NULL;
    else if (step->kind == FRIT_STEP_LIBRARY && step->node->region_count)
        place = step->node->regions[0];
    const frit_kernel_use *use = frit_table_find(&report->kernels, hash_of(place), is_at, place);
    return use ? use->kernel : NULL;
}

frit_str frit_machine_code_of(const frit_report *report, const frit_cpu_kernel *kernel) {
    const frit_image_kernel *record = &report->loaded->image->kernels.at[kernel->index];
    if (record->form != FRIT_MACHINE_CODE)
        return (frit_str){0};
    return (frit_str){report->loaded->code + record->host.code.first, (size_t)record->host.instruction_bytes};
}

int frit_list_kernels(frit_arena *arena, const frit_report *report, const frit_cpu_kernel ***out) {
    int count = 0;
    for (const frit_kernel_use *use = report->kernel_uses; use; use = use->earlier)
        count = (int)frit_max(count, use->kernel->number + 1);
    *out = FRIT_ARRAY(arena, const frit_cpu_kernel *, count);
    for (const frit_kernel_use *use = report->kernel_uses; use; use = use->earlier)
        (*out)[use->kernel->number] = use->kernel;
    return count;
}

const char *frit_objdump_options(frit_isa isa) {
    return isa == FRIT_ISA_NEON ? "-D -b binary -m aarch64" : "-D -b binary -m i386:x86-64 -M intel";
}

const char *frit_argument_name(frit_arena *arena, frit_str name, int index) {
    if (!name.size)
        return frit_format(arena, "argument %d", index);
    return frit_format(arena, "argument %d (%s)", index, frit_printable(arena, name, LONGEST_NAME));
}

const char *frit_name_parameter(frit_arena *arena, const frit_report *report, int index) {
    const frit_image *image = report->loaded->image;
    return frit_argument_name(arena, frit_image_string(image, image->values.at[index].name), index);
}

const frit_node *frit_buffer_value(const frit_report *report, int buffer) {
    const frit_image_buffer *held = &report->plan->buffers.at[buffer];
    switch (held->kind) {
    case FRIT_BUFFER_PARAMETER: return report->main->nodes[held->index];
    case FRIT_BUFFER_RESULT: return report->main->results[held->index];
    default: return report->plan->values[buffer];
    }
}

const char *frit_buffer_name(frit_arena *arena, const frit_report *report, int buffer) {
    const frit_image_buffer *held = &report->plan->buffers.at[buffer];
    frit_buffer_span span = report->outline.spans[buffer];
    const frit_entry *entries = report->outline.entries;
    switch (held->kind) {
    case FRIT_BUFFER_PARAMETER: return frit_name_parameter(arena, report, held->index);
    case FRIT_BUFFER_RESULT: return frit_format(arena, "result %d", held->index);
    case FRIT_BUFFER_CONSTANT: return "a constant";
    default: break;
    }
    if (span.writer >= 0)
        return frit_format(arena, "from #%d %s", entries[span.writer].step->id, entries[span.writer].title);
    for (int e = span.first; e <= span.last; e++)
        if (entries[e].step->workspace == buffer)
            return frit_format(arena, "workspace of #%d %s", entries[e].step->id, entries[e].title);
    return "scratch";
}

static void add_up_memory(frit_report *report) {
    frit_memory_use *memory = &report->memory;
    for (int b = 0; b < report->plan->buffers.count; b++) {
        const frit_image_buffer *buffer = &report->plan->buffers.at[b];
        switch (buffer->kind) {
        case FRIT_BUFFER_PARAMETER: memory->arguments += buffer->bytes; break;
        case FRIT_BUFFER_RESULT: memory->results += buffer->bytes; break;
        case FRIT_BUFFER_CONSTANT: memory->constants += buffer->bytes; break;
        case FRIT_BUFFER_SCRATCH: memory->total += buffer->bytes; break;
        default: break;
        }
    }
    memory->total = frit_max(memory->total, memory->scratch) + memory->peak - memory->scratch;
    const frit_entry *entries = report->outline.entries;
    memory->fullest = report->outline.count ? 0 : -1;
    for (int e = 1; e < report->outline.count; e++)
        if (entries[e].live_bytes > entries[memory->fullest].live_bytes)
            memory->fullest = e;
}

static frit_cost_share part_of(frit_cost_share whole, double fraction) {
    return (frit_cost_share){whole.entry, fraction * whole.seconds, fraction * whole.flops, fraction * whole.bytes};
}

static void add_to_line(frit_sources *sources, const frit_location *location, frit_cost_share share) {
    frit_source_line *line = frit_source_line_at(sources, location);
    if (line)
        frit_add_share(sources->arena, &line->tally, share);
}

/* An op that has no place gets a share only if none in its kernel has one. */
static void share_among_ops(frit_report *report, int e) {
    const frit_entry *entry = &report->outline.entries[e];
    const frit_timings *timings = &report->timings;
    double calls = timings->runs ? (double)timings->calls[entry->step->id] : entry->step->runs * report->devices;
    frit_cost_share whole = {e, timings->runs ? timings->seconds[entry->step->id] : 0, calls * entry->flops,
                             calls * entry->bytes};
    double placed = 0, all = 0;
    for (int i = 0; i < entry->ops.count; i++) {
        all += frit_op_weight(entry->ops.at[i]);
        if (frit_source_line_at(&report->sources, entry->ops.at[i]->location))
            placed += frit_op_weight(entry->ops.at[i]);
    }
    for (int i = 0; i < entry->ops.count; i++) {
        const frit_location *location = entry->ops.at[i]->location;
        if (placed > 0 && !frit_source_line_at(&report->sources, location))
            continue;
        frit_cost_share share = part_of(whole, frit_op_weight(entry->ops.at[i]) / (placed > 0 ? placed : all));
        add_to_line(&report->sources, location, share);
        add_to_line(&report->library_sources, location ? location->library : NULL, share);
        frit_add_to_layers(&report->layers, location, share);
    }
}

void frit_complete_report(frit_arena *arena, frit_report *report) {
    report->outline = frit_make_outline(arena, report->plan, report->main->result_count);
    report->sources.arena = report->layers.arena = arena;
    report->library_sources = report->sources;
    for (const frit_kernel_use *use = report->kernel_uses; use; use = use->earlier)
        frit_table_add(arena, &report->kernels, hash_of(use->place), (void *)use);
    add_up_memory(report);
    for (int e = 0; e < report->outline.count; e++)
        share_among_ops(report, e);
}
