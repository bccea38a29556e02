/* The named values in which macOS describes itself, as `sysctl -a` lists them. */
#ifndef FRIT_BASE_OS_MACOS_SYSCTL_H
#define FRIT_BASE_OS_MACOS_SYSCTL_H

#include <stddef.h>
#include <stdint.h>

/* 0 if there is no such value. */
int64_t frit_sysctl_number(const char *name);
/* "" if there is no such value, or no room for it. */
const char *frit_sysctl_text(const char *name, char *room, size_t bytes);

#endif
