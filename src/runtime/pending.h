/* A launch on a GPU may return while the card still runs it. Until then it keeps its buffers pinned, and its scratch,
 * so that no memory is reused while the queue may touch it. A device has at most one such launch. */
#ifndef FRIT_RUNTIME_PENDING_H
#define FRIT_RUNTIME_PENDING_H

#include "runtime/buffer.h"

typedef struct frit_launch_memory {
    frit_buffer *const *arguments, *const *results;
    int argument_count, result_count;
    frit_pool_block *scratch;
} frit_launch_memory;

/* Takes over the arguments' pins and the scratch. Returns false, and takes nothing, if it cannot. */
bool frit_leave_pending(frit_device *device, const frit_launch_memory *memory);
/* Waits for the pending launch, if there is one, and lets go of its memory. If it failed, its results are deleted. */
frit_status frit_settle_device(frit_device *device);

#endif
