/* An image as bytes. Only the Frit that wrote them reads them, so their layout is free to change: it has no version,
 * but a key that stands for the build, the processor and the options. */
#ifndef FRIT_IMAGE_FILE_H
#define FRIT_IMAGE_FILE_H

#include "base/excerpts.h"
#include "image/image.h"

/* A hash of the sources that this Frit was built from. The build writes its definition. */
extern const char frit_build_id[];

/* A constant that is one of the program's excerpts is left out. */
size_t frit_image_file_bytes(const frit_image *image, const frit_excerpts *excerpts);
/* Fills that many bytes. */
void frit_write_image(char *bytes, const frit_image *image, const frit_excerpts *excerpts, uint64_t key);

/* Whether the bytes start as an image with this key does. */
bool frit_image_has_key(frit_str bytes, uint64_t key);
/* Copies the bytes, and raises if they are damaged. */
const frit_image *frit_read_image(frit_arena *arena, frit_str bytes);
/* The same, for an image that may have left constants in this program. They become excerpts. */
const frit_image *frit_read_image_of(frit_arena *arena, frit_str bytes, frit_str program, frit_excerpts *excerpts);

/* A library keeps an image's code and constants apart from its tables. `origins` says for each buffer that is a
 * constant where it is among the constants. The second copies and checks nothing, since the parts are as trusted as the
 * code. */
frit_str frit_write_image_tables(frit_arena *arena, const frit_image *image, const int64_t *origins);
const frit_image *frit_view_image(frit_arena *arena, frit_str tables, const char *code, const char *constants);

/* Sets the checksum of bytes that were changed on purpose, as the fuzzer's are. */
void frit_seal_image(char *bytes, size_t size);

#endif
