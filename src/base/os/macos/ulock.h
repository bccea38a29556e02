/* macOS's futex, which its own locks and libc++ are built on. No public header declares it, and the public wrapper,
 * `os_sync_wait_on_address`, needs macOS 14.4. */
#ifndef FRIT_BASE_OS_MACOS_ULOCK_H
#define FRIT_BASE_OS_MACOS_ULOCK_H

#include <stdint.h>

/* UL_COMPARE_AND_WAIT64 with ULF_NO_ERRNO: the word has 64 bits, and an error is returned as its negated number. */
enum { FRIT_ULOCK_OPERATION = 5 | 0x01000000 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* Sleeps if the word has this value. 0 nanoseconds stands for no limit. */
int __ulock_wait2(uint32_t operation, void *word, uint64_t value, uint64_t nanoseconds, uint64_t unused);
/* Wakes one thread that sleeps on this address, which it does not read. */
int __ulock_wake(uint32_t operation, void *word, uint64_t unused);
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
