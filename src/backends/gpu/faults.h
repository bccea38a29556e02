/* A fault on a card shows only at some later call, and leaves the card useless to the process. So each card keeps track
 * of the steps that it may still be running, and its first fault becomes the driver's `failure`. */
#ifndef FRIT_BACKENDS_GPU_FAULTS_H
#define FRIT_BACKENDS_GPU_FAULTS_H

#include "backends/gpu/gpu.h"
#include "image/image.h"

/* Before the step is queued. The image must be forgotten before it ends. */
void frit_note_step(frit_gpu *gpu, const frit_image *image, int id);
void frit_forget_steps(frit_gpu *gpu, const frit_image *image);

/* A driver takes this count before it waits for the compute queue, and passes it on once the wait has succeeded. */
int64_t frit_count_queued_steps(frit_gpu *gpu);
void frit_note_steps_done(frit_gpu *gpu, int64_t count);

/* Both consume the cause, and return a copy of the card's first failure. The second adds the steps that it may be in.
 */
frit_status frit_give_up_card(frit_gpu *gpu, frit_status cause);
frit_status frit_note_fault(frit_gpu *gpu, frit_status cause);

#endif
