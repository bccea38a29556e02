/* A *cluster* is a part of a TensorFlow graph that Frit runs. It has a *variant* for each set of shapes that it meets,
 * and for each value of the inputs that TensorFlow compiles in. The Python package makes both, through the exported
 * functions here. A call that finds its variant never enters Python. */
#ifndef FRIT_TENSORFLOW_CLUSTERS_H
#define FRIT_TENSORFLOW_CLUSTERS_H

#include "api/executable.h"

/* An input of a call, in TensorFlow's memory. */
typedef struct frit_tf_array {
    frit_type type;
    void *data;
} frit_tf_array;

/* The op's inputs are the handles of some variables, then tensors, and then perhaps a seed. */
typedef struct frit_tf_interface {
    int variables;
    int sparse_variables; /* The first so many are in TensorFlow's mode for gathers and scatters. */
    bool writes_variables, has_seed;
} frit_tf_interface;

typedef struct frit_tf_variant {
    frit_arena arena;
    frit_context *context;
    frit_tf_array *key; /* The types of the inputs, with the elements of those that are compiled in. */
    int input_count;
    bool has_seed;
    /* Both take all the inputs. The program returns the op's results, and then the variables' new values, each of which
     * has an alias. The guard returns whether TensorFlow's own checks would pass. Without a program, TensorFlow runs
     * the cluster. */
    const frit_executable *program, *guard;
    frit_status refusal;
    int64_t patience; /* Without a program: after so many more calls, Python is asked again. */
    atomic_int references;
} frit_tf_variant;

typedef struct frit_tf_cluster frit_tf_cluster;

/* Fills in the variant for these inputs. `has_recurred` says that an earlier one's patience has run out. */
typedef void (*frit_tf_compiler)(int64_t cluster, frit_tf_variant *variant, const frit_tf_array *inputs, int count,
                                 bool has_recurred);

void frit_tf_set_compiler(frit_context *context, frit_tf_compiler compiler);

FRIT_API frit_status frit_tf_create_cluster(int64_t id, const frit_tf_interface *interface, frit_tf_cluster **out);
FRIT_API void frit_tf_release_cluster(frit_tf_cluster *cluster);
/* Returns it with a new reference, or NULL if it is gone. */
frit_tf_cluster *frit_tf_find_cluster(int64_t id);
const frit_tf_interface *frit_tf_interface_of(const frit_tf_cluster *cluster);

/* Returns it with a new reference, or NULL. */
frit_tf_variant *frit_tf_find_variant(frit_tf_cluster *cluster, const frit_tf_array *inputs, int count);
/* Has Python make one, unless another thread just has. That takes the GIL, so no variable may be locked. */
frit_status frit_tf_add_variant(frit_tf_cluster *cluster, const frit_tf_array *inputs, int count);
void frit_tf_release_variant(frit_tf_variant *variant);

/* What the compiler may do to its variant. */
FRIT_API frit_status frit_tf_fix_input(frit_tf_variant *variant, const frit_tf_array *inputs, int index);
FRIT_API frit_status frit_tf_set_program(frit_tf_variant *variant, const char *name, const char *text, size_t size,
                                         bool is_guard);
FRIT_API void frit_tf_decline(frit_tf_variant *variant, int64_t patience);
/* The call fails with this error, and the variant is not kept. */
FRIT_API void frit_tf_refuse(frit_tf_variant *variant, frit_code code, const char *message);

#endif
