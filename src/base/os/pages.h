/* Pages of the process's own, and their protection. Lengths are rounded up to whole pages. A function that fails
 * returns NULL or false, and sets errno. */
#ifndef FRIT_BASE_OS_PAGES_H
#define FRIT_BASE_OS_PAGES_H

#include "base/common.h"

typedef enum frit_protection { FRIT_READ_ONLY, FRIT_READ_WRITE } frit_protection;

size_t frit_page_bytes(void);

/* Addresses that nothing may touch until they are given a protection. */
void *frit_reserve_pages(size_t bytes);
bool frit_protect_pages(void *start, size_t bytes, frit_protection protection);
void frit_unmap_pages(void *start, size_t bytes);
/* Gives back the memory of writable pages, but keeps their addresses. */
void frit_empty_pages(void *start, size_t bytes);

/* These two do nothing on a system without huge pages. The first takes a range of whole ones. The second takes a small
 * page that is free, and lets the system take back parts of the huge page around it. */
void frit_advise_huge_pages(char *start, size_t bytes);
void frit_split_huge_page(char *page);

#endif
