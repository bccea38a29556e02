#include "base/os/entropy.h"

#include <sys/random.h>

bool frit_get_entropy(void *room, size_t bytes) {
    return getentropy(room, bytes) == 0;
}
