/* The descriptor of a node that is attention or its gradient. */
#ifndef FRIT_IR_ATTENTION_H
#define FRIT_IR_ATTENTION_H

#include "ir/graph.h"
#include "ops/attention.h"

/* It takes a sketch too. Returns what is wrong with the node, or NULL. */
const char *frit_describe_attention_node(const frit_node *node, frit_attention *attention);

#endif
