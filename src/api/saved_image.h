/* When a saved image may stand in for a compile. */
#ifndef FRIT_API_SAVED_IMAGE_H
#define FRIT_API_SAVED_IMAGE_H

#include "api/executable.h"

/* A hash of all that decides a program's image, apart from the program and the memory limit. */
uint64_t frit_image_key(const frit_compile_request *request);
/* Loads the request's image. Returns NULL if it has none, or if the program must be compiled instead; the log then says
 * why. Raises if the image is damaged. `excerpts` gets the constants that were taken from the program. */
const frit_loaded_image *frit_load_saved_image(frit_arena *arena, const frit_compile_request *request,
                                               frit_excerpts *excerpts);

#endif
