#include "base/os/macos/sysctl.h"

#include <sys/sysctl.h>

/* Some have only 32 bits, and those fill the low half. */
int64_t frit_sysctl_number(const char *name) {
    int64_t number = 0;
    return sysctlbyname(name, &number, &(size_t){sizeof number}, NULL, 0) == 0 ? number : 0;
}

const char *frit_sysctl_text(const char *name, char *room, size_t bytes) {
    if (sysctlbyname(name, room, &bytes, NULL, 0) != 0)
        room[0] = '\0';
    return room;
}
