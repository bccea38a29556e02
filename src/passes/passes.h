/* The passes, in the order in which they run. Each may rely on what those above it guarantee, and its file opens with
 * an example.
 *
 * The examples are in a short notation. `f32[4,8]` is a type, `f32(x)` a conversion, and `sum` a reduce that adds. `for
 * i` is a while loop with a counter. There, `y[i] = x` is a dynamic update of the carry `y`, and `x[i]` a dynamic
 * slice. */
#ifndef FRIT_PASSES_PASSES_H
#define FRIT_PASSES_PASSES_H

#include "passes/rewrite.h"

/* Puts each constant behind a barrier, so that nothing is folded. It is only for testing the compiler. */
extern const frit_pass frit_hide_constants_pass;
/* These two reproduce XLA's values where those differ from IEEE 754's, so a strict program skips them. They must see
 * the program as it was written: before it is partitioned, and with a rewriter that does not simplify. The first turns
 * a product with a converted bool into a select. The second lets a narrow dot or convolution keep its f32 sums if the
 * program widens its result at once. */
extern const frit_pass frit_masks_pass, frit_wide_sums_pass;
bool frit_has_narrow_float_products(const frit_function *function);
/* Afterwards there is no call, no op on empty arrays, no dot with an algorithm, and no region whose types differ from
 * its operands'. */
extern const frit_pass frit_normalize_pass;
/* Moves transposes and reversals into the attributes of dots and convolutions. */
extern const frit_pass frit_absorb_layouts_pass;
/* Turns each collective that reduces into one that only moves data, followed by a local reduction. */
extern const frit_pass frit_gathered_sums_pass;
/* Replaces a softmax between two dots with `frit.attention`, and its gradient with `frit.attention_gradient`. A strict
 * program skips this, and so does a target that computes neither. Returns the same function if it has none. */
const frit_function *frit_make_attention(frit_arena *arena, const frit_function *function);
/* Whether a gradient of attention has a computed array with an element for each query and key, such as a mask. */
bool frit_attention_holds_squares(const frit_function *function);
/* Converts convolutions, and the ops between them, to NHWC. Run it only if frit_wants_features_last says that it
 * pays. */
extern const frit_pass frit_features_last_pass;
bool frit_wants_features_last(const frit_function *function);

/* Turns JAX's masked, dense form of a ragged dot into `frit.ragged_dot`, which only the CPU's library has. A strict
 * program skips it. */
extern const frit_pass frit_ragged_dots_pass;
bool frit_has_ragged_dots(const frit_function *function);

/* Afterwards there is no reduce_window, select_and_scatter, repack or rng_bit_generator, and custom calls have their
 * layouts. */
extern const frit_pass frit_expand_pass;
/* Moves the decoding of weights into the loops and branches that read them, so that they enter still narrow. */
extern const frit_pass frit_sink_decoding_pass;
/* Afterwards every dot and convolution is in f32 or f64, and is large enough to be worth a library call. */
extern const frit_pass frit_legalize_dots_pass;
/* Slicing and code motion change the shapes of products, and a narrow one may then be in a layout that the library does
 * not take. This legalizes those again. */
extern const frit_pass frit_relegalize_dots_pass;
bool frit_has_illegal_products(const struct frit_library_options *library, const frit_function *function);
/* Rewrites argmax and reductions of short rows so that they vectorize, and splits the top_k of long rows into
 * blocks. */
extern const frit_pass frit_vector_forms_pass;
/* Leaves out the roundings within formulas of bf16 values. A strict program skips it. */
extern const frit_pass frit_excess_precision_pass;
bool frit_has_bf16_arithmetic(const frit_function *function);
/* Fuses multiplies with the adds that read them. A strict program skips it. */
extern const frit_pass frit_multiply_adds_pass;
/* Hoists invariant work out of loops, and sinks summed dots below them. It costs some memory. */
extern const frit_pass frit_loop_code_motion_pass;
/* Splits long scatters into parts that threads can run at once. It costs some memory. */
extern const frit_pass frit_privatize_scatters_pass;
/* Widens the sums and products of narrow floats to f32, and splits long reductions and scans into blocks. */
extern const frit_pass frit_split_reductions_pass;
/* Turns a concatenation of products into updates, which their epilogues can make. It costs some memory. */
extern const frit_pass frit_concatenations_pass;
bool frit_joins_products(const frit_function *function);
/* Skips initializing a carry that its loop wholly overwrites, and gives other filled carries arrays of their own. */
extern const frit_pass frit_carries_pass;
/* Lets attention read an operand that is a slice where it lies, such as one layer of a stacked cache. */
extern const frit_pass frit_attention_slices_pass;

#endif
