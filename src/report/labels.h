/* What a profiler says of a kernel. All of it is printable, and needs nothing of the program. */
#ifndef FRIT_REPORT_LABELS_H
#define FRIT_REPORT_LABELS_H

#include "report/layer_path.h"
#include "report/outline.h"

/* The name stack, the layers and the places are those of its weightiest op. A string may be empty. */
typedef struct frit_label {
    const char *name; /* Its main ops and its step's id, as in "tanh_add.3". */
    const char *type;
    const char *framework_op; /* Its name stack and a colon, which is how XProf takes it. */
    frit_layer_path layers;
    const char *source, *library_source; /* "/home/me/train.py:12" */
    const char *fused_layers;            /* If its ops are in several layers, a list of them. */
    int64_t live_bytes;                  /* Of scratch, while it runs. */
} frit_label;

frit_label frit_label_entry(frit_arena *arena, frit_arena *scratch, const frit_entry *entry);

#endif
