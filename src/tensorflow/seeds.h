/* Random numbers that `tf.random.set_seed` repeats. One of TensorFlow's own random ops draws a seed for each call, and
 * every `rng` in the program takes its state from that, where it would otherwise ask the system. */
#ifndef FRIT_TENSORFLOW_SEEDS_H
#define FRIT_TENSORFLOW_SEEDS_H

#include "runtime/routine.h"

/* A run's host context. */
typedef struct frit_tf_seeds {
    uint64_t seed[2];
    _Atomic uint64_t draws;
} frit_tf_seeds;

/* For a frit_call_resolver. */
bool frit_tf_find_seed_call(void *context, frit_arena *arena, const frit_operation *operation, frit_routine *out);

#endif
