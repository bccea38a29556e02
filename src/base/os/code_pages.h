/* Pages for machine code. They are unmapped as any others are. */
#ifndef FRIT_BASE_OS_CODE_PAGES_H
#define FRIT_BASE_OS_CODE_PAGES_H

#include <stddef.h>

/* Executable pages with a copy of the code, which has reached the instruction cache; or NULL, with errno set. */
void *frit_map_code_pages(const void *code, size_t bytes);
/* Gives back their memory, but keeps their addresses. */
void frit_empty_code_pages(void *start, size_t bytes);

#endif
