/* The threads that devices run on. Unlike the pool's workers they may wait for each other, so each has a thread of its
 * own. They are started when first needed, and sleep when idle. */
#ifndef FRIT_RUNTIME_COLLECTIVES_CREW_H
#define FRIT_RUNTIME_COLLECTIVES_CREW_H

#include "base/allocator.h"
#include "base/status.h"

typedef struct frit_crew frit_crew;

frit_status frit_crew_create(frit_allocator *heap, frit_crew **out);
void frit_crew_destroy(frit_crew *crew);
/* Runs parts 0 to count - 1 all at once, the first on the caller; or, if it fails, none. Any thread may call this, also
 * from within a part. */
frit_status frit_crew_run(frit_crew *crew, int count, void (*run)(void *context, int part), void *context);

#endif
