#ifndef FRIT_BASE_OS_ENTROPY_H
#define FRIT_BASE_OS_ENTROPY_H

#include <stdbool.h>
#include <stddef.h>

/* At most 256 random bytes from the system. On failure it returns false, and sets errno. */
bool frit_get_entropy(void *room, size_t bytes);

#endif
