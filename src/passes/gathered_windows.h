#ifndef FRIT_PASSES_GATHERED_WINDOWS_H
#define FRIT_PASSES_GATHERED_WINDOWS_H

#include "passes/rewrite.h"

/* Whether the node is a gather of evenly spaced windows, and the rule that makes it a view of them. */
bool frit_gathers_windows(const frit_node *node);
bool frit_view_gathered_windows(const frit_match *m);

#endif
