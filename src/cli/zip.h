/* Zip archives, as far as NumPy's .npz files use them. */
#ifndef FRIT_CLI_ZIP_H
#define FRIT_CLI_ZIP_H

#include "base/files.h"
#include "base/os/system.h"

typedef struct frit_zip_member {
    const char *name;
    frit_str head, body; /* Its bytes are the two in turn. One that was read has only a body. */
} frit_zip_member;

typedef FRIT_VECTOR(frit_zip_member) frit_zip_members;

bool frit_is_zip(frit_str bytes);
/* In the archive's order, without folders and the files that macOS adds. `name` is for messages. */
frit_zip_members frit_read_zip(frit_arena *arena, frit_str bytes, const char *name);
/* Does not compress. */
void frit_write_zip(frit_arena *arena, frit_new_file *file, frit_zip_members members);
/* That of the zlib which is found at run time, for compressed members; or NULL if there is none. */
const char *frit_zlib_version(void);

#define FRIT_ZLIB_FILE FRIT_LIBRARY_FILE("z", "1")
#define FRIT_ZLIB_ADVICE "install zlib, as with `apt install zlib1g`"

#endif
