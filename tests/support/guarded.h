/* Memory between two closed pages. It touches one of them, so a stray access on that side is a SIGSEGV. */
#ifndef FRIT_TESTS_SUPPORT_GUARDED_H
#define FRIT_TESTS_SUPPORT_GUARDED_H

#include "base/arena.h"

typedef struct guarded {
    unsigned char *at, *pages;
    size_t bytes, page_bytes;
    unsigned char litter; /* What all the pages start as. */
} guarded;

/* It starts at a closed page if `end_alignment` is 0, and otherwise ends as near one as that alignment allows. It lasts
 * as long as the arena. */
guarded guarded_memory(frit_arena *arena, size_t bytes, size_t end_alignment, unsigned char litter);
void make_read_only(guarded memory);
/* Raises FRIT_DATA_LOSS if the pages were written outside the memory. */
void check_slack(guarded memory);

#endif
