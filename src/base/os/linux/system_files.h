/* Reads the small text files in which Linux describes itself, under /proc and /sys. */
#ifndef FRIT_BASE_OS_LINUX_SYSTEM_FILES_H
#define FRIT_BASE_OS_LINUX_SYSTEM_FILES_H

#include <stdint.h>
#include <stdio.h>

enum { FRIT_SYSTEM_LINE_BYTES = 256 };

/* NULL if there is no such file. */
FILE *frit_open_system_file(const char *folder, const char *name);
/* The number at this position in the file's first line; 0 if there is no such file or number. */
int64_t frit_read_system_number(const char *folder, const char *name, int position);
/* From a file of lines such as "MemTotal: 123 kB": what follows the colon, or else "". */
const char *frit_find_system_field(const char *path, const char *field, char line[FRIT_SYSTEM_LINE_BYTES]);

#endif
