/* The op that stands for a cluster in TensorFlow's graphs:
 *
 *   FritCall(variables: N * resource, tensors: Tin) -> (declined: bool, results: Tout)
 *
 * It reads TensorFlow's tensors and updates its variables in place. If it declines, it has changed nothing, its results
 * are empty, and the graph around it runs the cluster's own ops. */
#ifndef FRIT_TENSORFLOW_OP_H
#define FRIT_TENSORFLOW_OP_H

#include "tensorflow/clusters.h"

typedef struct frit_tf_counts {
    int64_t flops, declined_calls;
} frit_tf_counts;

/* Once in a process. `library` is what dlopen gave for TensorFlow's. The context must last. */
FRIT_API frit_status frit_tf_register(void *library, frit_context *context, frit_tf_compiler compiler);
FRIT_API frit_tf_counts frit_tf_totals(void);

#endif
