#include "report/labels.h"

#include "ops/location.h"
#include "report/words.h"

enum { LONGEST_TEXT = 1000, MOST_FUSED_LAYERS = 16 };

/* XProf would read a name with a colon as that of a TensorFlow op. */
static const char *name_of(frit_arena *arena, const frit_entry *entry) {
    frit_text name = {.arena = arena};
    for (const char *next = entry->title; *next; next++)
        if (*next != ':')
            frit_text_append(&name, (frit_str){*next == ' ' ? "_" : next, 1});
    frit_text_printf(&name, ".%d", entry->step->id);
    return name.data;
}

static const char *whole_place(frit_arena *arena, frit_arena *scratch, const frit_location *location) {
    if (!location || !location->file.size)
        return "";
    return frit_format(arena, "%s:%d", frit_printable(scratch, location->file, LONGEST_TEXT), location->line);
}

static const char *layers_of(frit_arena *arena, const frit_node *op) {
    frit_layer_path path = frit_find_layers(arena, frit_name_stack(arena, op->location));
    frit_text text = {.arena = arena};
    for (int i = 0; i < path.names.count; i++)
        frit_text_printf(&text, "%s%.*s", i ? "/" : "", FRIT_STR_ARG(path.names.at[i]));
    return frit_text_str(&text).data;
}

static const char *list_layers(frit_arena *arena, frit_arena *scratch, const frit_entry *entry) {
    const char *seen[MOST_FUSED_LAYERS];
    int count = 0;
    frit_text list = {.arena = scratch};
    for (int i = 0; i < entry->ops.count && count < MOST_FUSED_LAYERS; i++) {
        const char *layers = layers_of(scratch, entry->ops.at[i]);
        int place = 0;
        while (place < count && strcmp(seen[place], layers) != 0)
            place++;
        if (place < count)
            continue;
        seen[count++] = layers;
        if (*layers)
            frit_text_printf(&list, "%s%s", list.size ? ", " : "", layers);
    }
    return count > 1 ? frit_printable(arena, frit_text_str(&list), LONGEST_TEXT) : "";
}

frit_label frit_label_entry(frit_arena *arena, frit_arena *scratch, const frit_entry *entry) {
    const frit_location *location = entry->location;
    const char *name_stack = frit_printable(arena, frit_name_stack(scratch, location), LONGEST_TEXT);
    return (frit_label){name_of(arena, entry),
                        frit_format(arena, "%s", entry->shape),
                        *name_stack ? frit_format(arena, "%s:", name_stack) : "",
                        frit_find_layers(arena, frit_str_of(name_stack)),
                        whole_place(arena, scratch, location),
                        whole_place(arena, scratch, location ? location->library : NULL),
                        list_layers(arena, scratch, entry),
                        entry->live_bytes};
}
