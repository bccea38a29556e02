#include "base/os/linux/system_files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

FILE *frit_open_system_file(const char *folder, const char *name) {
    char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

int64_t frit_read_system_number(const char *folder, const char *name, int position) {
    FILE *file = frit_open_system_file(folder, name);
    if (!file)
        return 0;
    char line[64];
    char *next = fgets(line, sizeof line, file);
    (void)fclose(file);
    int64_t number = 0;
    for (int i = 0; next && i <= position; i++)
        number = strtoll(next, &next, 10);
    return number;
}

const char *frit_find_system_field(const char *path, const char *field, char line[FRIT_SYSTEM_LINE_BYTES]) {
    FILE *file = fopen(path, "re");
    if (!file)
        return "";
    const char *colon = NULL;
    while (!colon && fgets(line, FRIT_SYSTEM_LINE_BYTES, file))
        colon = strncmp(line, field, strlen(field)) == 0 ? strchr(line, ':') : NULL;
    (void)fclose(file);
    if (!colon)
        return "";
    line[strcspn(line, "\n")] = '\0';
    return colon + 1 + strspn(colon + 1, " \t");
}
