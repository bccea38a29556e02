/* Handlers expect arrays as XLA keeps them: aligned for vectors, and with types of under 8 bits packed. The few
 * arrays that are not so already go through a copy. */
#ifndef FRIT_PJRT_FFI_STAGING_H
#define FRIT_PJRT_FFI_STAGING_H

#include "runtime/routine.h"

/* Writes the address that the handler gets for each operand and then each result. Copies go in the arena. */
void frit_ffi_stage(frit_arena *arena, const frit_node *node, const frit_call *call, void **addresses);
/* Brings back the results that the handler wrote to copies. */
void frit_ffi_unstage(const frit_node *node, const frit_call *call, void *const *addresses);

#endif
