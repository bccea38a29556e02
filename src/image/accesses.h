/* Which buffers a step writes. */
#ifndef FRIT_IMAGE_ACCESSES_H
#define FRIT_IMAGE_ACCESSES_H

#include "image/image.h"

/* Calls `visit` for each, perhaps more than once. The steps within it do not count, nor does its workspace. */
void frit_visit_written(const frit_image *image, const frit_image_step *step,
                        void (*visit)(void *context, int64_t buffer), void *context);

#endif
