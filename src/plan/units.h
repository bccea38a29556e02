/* A function as a list of units: the nests and lone ops that run one after another, passing values in memory. */
#ifndef FRIT_PLAN_UNITS_H
#define FRIT_PLAN_UNITS_H

#include "base/machine.h"
#include "base/options.h"
#include "plan/plan.h"

typedef struct frit_unit {
    const frit_node *node;     /* The lone op, or the nest's last node. */
    const frit_function *nest; /* NULL for a lone op. */
    /* The values that hold its operands, and the values that it makes. An output that nothing uses is NULL. */
    const frit_node **inputs, **outputs;
    const char **reasons; /* Why each output of a nest is stored. */
    int input_count, output_count;
    int updated_count;           /* So many of the first outputs are made in the memory of the same inputs. */
    int64_t strips;              /* More than 1 if it runs strip by strip, along with its neighbours. */
    const int64_t *aligned_rows; /* If so, as frit_aligned_rows has them. */
    frit_stage_role stage;       /* Of a nest that runs within a product's step. */
    bool joins_previous;
    frit_shifts shifts; /* Of a lone op. The starts that they read are its last inputs, after the operands' arrays. */
    struct frit_units *regions; /* Of a loop or a case: the units of each. Otherwise NULL. */
} frit_unit;

typedef struct frit_units {
    const frit_function *function;
    frit_unit *at;
    int count;
} frit_units;

/* The value whose memory the node is found in: it looks through reshapes and barriers. */
const frit_node *frit_storage_of(const frit_node *node);

/* These four also work on the regions of the function's loops and cases.
 *
 * Fuses the function. The nests are built in `arena`, and all else in `scratch`. */
frit_units frit_find_units(frit_arena *arena, frit_arena *scratch, const frit_machine *machine,
                           const frit_function *function, bool slices_in_place);
/* Reorders the units so that memory is freed early, and so that updates can be made in place. */
void frit_order_units(frit_arena *scratch, frit_units *units);
/* Finds the runs of neighbouring nests that can pass their values strip by strip, through the cache. */
void frit_find_strips(frit_arena *scratch, const frit_caches *caches, frit_units *units);
/* Finds the nests that can run within the routines of products, and moves them next to those. `room` is the target's
 * `room_for_stages`. */
void frit_find_stages(frit_arena *scratch, const frit_options *options, int (*room)(const frit_options *, frit_op),
                      frit_units *units);

static inline int frit_count_unit_regions(const frit_unit *unit) {
    return unit->regions ? unit->node->region_count : 0;
}

#endif
