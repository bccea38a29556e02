/* The fused graph for Graphviz. A loop or a branch is a box around its steps. */
#include "report/report.h"
#include "report/words.h"

/* Graphviz routes an edge through every rank that it passes, which for a deep training step takes it many minutes. So
 * in a large graph, a far input is named in its reader's label instead. */
enum { LARGE_GRAPH_STEPS = 200, FAR_RANKS = 8, MOST_NAMED = 4, LONGEST_NAME = 80 };

typedef struct drawing {
    frit_text *text;
    const frit_report *report;
    int *ranks;
} drawing;

/* The text is printable already. Graphviz reads entities even in plain labels. */
static void print_label_line(frit_text *text, const char *line) {
    for (const char *next = line; *next; next++) {
        const char *escape = *next == '"' ? "\\\"" : *next == '\\' ? "\\\\" : *next == '&' ? "&amp;" : NULL;
        frit_text_append(text, escape ? frit_str_of(escape) : (frit_str){next, 1});
    }
    frit_text_printf(text, "%s", *line ? "\\n" : "");
}

static bool is_far(const drawing *d, int from, int to) {
    return d->report->outline.count > LARGE_GRAPH_STEPS && d->ranks[to] - d->ranks[from] > FAR_RANKS;
}

static const char *name_numbers(frit_arena *arena, const char *start, const char *prefix, frit_int_list list) {
    frit_text names = {.arena = arena};
    for (int i = 0; i < list.count && i < MOST_NAMED; i++)
        frit_text_printf(&names, "%s%s%d", i ? ", " : start, prefix, list.at[i]);
    if (list.count > MOST_NAMED)
        frit_text_printf(&names, " and %d more", list.count - MOST_NAMED);
    return frit_text_str(&names).data;
}

static void print_node(const drawing *d, int e) {
    frit_arena *arena = d->text->arena;
    const frit_entry *entries = d->report->outline.entries, *entry = &entries[e];
    frit_int_list far = {0};
    for (int k = 0; k < entry->inputs.count; k++)
        if (is_far(d, entry->inputs.at[k], e))
            FRIT_PUSH(arena, far, entries[entry->inputs.at[k]].step->id);
    frit_step_kind kind = entry->step->kind;
    frit_text_printf(d->text, "  s%d [fillcolor=\"%s\", label=\"", entry->step->id,
                     kind == FRIT_STEP_LIBRARY ? "#e9defa"
                     : entry->ops.count        ? "#d9eafc"
                                               : "#eceef1");
    print_label_line(d->text, frit_format(arena, "#%d %s", entry->step->id, entry->title));
    print_label_line(d->text, entry->shape);
    print_label_line(d->text, frit_say_place(arena, entry->location));
    print_label_line(d->text, name_numbers(arena, "reads argument ", "", entry->arguments));
    print_label_line(d->text, name_numbers(arena, "also reads ", "#", far));
    print_label_line(d->text, name_numbers(arena, "gives result ", "", entry->results));
    frit_text_printf(d->text, "\"];\n");
}

/* Prints an entry, after those that it holds, which end just before it. Returns the place before all of them. */
static int print_nested(const drawing *d, int e) {
    const frit_entry *entries = d->report->outline.entries;
    bool holds_steps = e > 0 && entries[e - 1].within == e;
    if (holds_steps)
        frit_text_printf(d->text, "  subgraph cluster_%d { label=\"%s\"; style=dashed;\n", e, entries[e].title);
    int before = e - 1;
    while (before >= 0 && entries[before].within == e)
        before = print_nested(d, before);
    print_node(d, e);
    frit_text_printf(d->text, "%s", holds_steps ? "  }\n" : "");
    return before;
}

/* Each step goes just below its lowest input; or, if it has none, just above its highest reader. */
static void find_ranks(const frit_outline *outline, int *ranks) {
    for (int e = 0; e < outline->count; e++)
        for (int k = 0; k < outline->entries[e].inputs.count; k++)
            ranks[e] = (int)frit_max(ranks[e], ranks[outline->entries[e].inputs.at[k]] + 1);
    for (int e = 0; e < outline->count; e++)
        for (int k = 0; k < outline->entries[e].inputs.count; k++) {
            int input = outline->entries[e].inputs.at[k];
            if (!outline->entries[input].inputs.count && (!ranks[input] || ranks[input] >= ranks[e]))
                ranks[input] = ranks[e] - 1;
        }
}

void frit_print_dot(frit_text *text, const frit_report *report) {
    const frit_outline *outline = &report->outline;
    drawing d = {text, report, FRIT_ARRAY(text->arena, int, outline->count)};
    find_ranks(outline, d.ranks);
    frit_text_printf(text, "digraph program {\n  labelloc=t; fontname=\"sans-serif\"; ranksep=0.3; label=\"");
    print_label_line(text, frit_printable(text->arena, report->name, LONGEST_NAME));
    frit_text_printf(text, "\";\n%s",
                     outline->count > LARGE_GRAPH_STEPS ? "  nslimit=2; mclimit=0.2; splines=line;\n" : "");
    frit_text_printf(text, "  node [shape=box, style=\"rounded,filled\", color=\"#8a94a3\", fontname=\"sans-serif\", "
                           "fontsize=10];\n  edge [color=\"#8a94a3\", arrowsize=0.6];\n");
    for (int e = outline->count - 1; e >= 0;)
        e = print_nested(&d, e);
    for (int e = 0; e < outline->count; e++)
        for (int k = 0; k < outline->entries[e].inputs.count; k++) {
            int input = outline->entries[e].inputs.at[k];
            if (!is_far(&d, input, e))
                frit_text_printf(text, "  s%d -> s%d;\n", outline->entries[input].step->id,
                                 outline->entries[e].step->id);
        }
    frit_text_printf(text, "}\n");
}
