/* Ctrl-C, for the runs on Python's main thread. */
#ifndef FRIT_PJRT_INTERRUPTS_H
#define FRIT_PJRT_INTERRUPTS_H

#include "base/common.h"

#include <pthread.h>
#include <stdatomic.h>

/* The Python package calls this. Without it, no signal is touched. `raises` says whether Python's present handler is
 * its default one, which raises KeyboardInterrupt. */
__attribute__((visibility("default"))) void frit_watch_interrupts(pthread_t main_thread, bool (*raises)(void));

/* Returns a flag that Ctrl-C will set; or NULL if this run is not to be stopped, and then there is nothing to end. */
atomic_bool *frit_pjrt_begin_interruptible(void);
/* Whether Python is now about to raise KeyboardInterrupt. */
bool frit_pjrt_end_interruptible(void);

#endif
