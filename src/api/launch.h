/* Running an executable on a device's buffers. */
#ifndef FRIT_API_LAUNCH_H
#define FRIT_API_LAUNCH_H

#include "api/executable.h"
#include "runtime/buffer.h"

typedef struct frit_launch_request {
    frit_device *device;
    frit_buffer *const *arguments; /* Any empty buffer serves as a token. */
    int argument_count;
    bool may_return_early; /* On a GPU: it is left pending once it is queued. */
    frit_ints kept;        /* The arguments that are not donated this time, though the program says so. */
    void *host_context;
    const atomic_bool *cancel; /* May be NULL. */
    /* May be NULL. Called once, with the host context, after the launch has got all that it needs or failed to. It
     * consumes that outcome, and returns the one to act on, so that several launches go ahead together or not at all.
     */
    frit_status (*agree)(void *host_context, frit_status outcome);
} frit_launch_request;

/* Fills `results`, which has room for all the program's, and returns when they are computed. A donated argument is
 * deleted, unless another argument or a reader shares it. If the device has too little memory left, the program is
 * planned again for that. If the launch is refused, every argument is intact. */
frit_status frit_launch(const frit_executable *executable, const frit_launch_request *request, frit_buffer **results);

#endif
