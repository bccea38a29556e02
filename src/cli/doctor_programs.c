#include "base/embed.h"
#include "base/os/process.h"
#include "base/os/system.h"
#include "base/subprocess.h"
#include "cli/doctor.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FINDING "finding\t"

FRIT_EMBED(frit_doctor_script, "cli/doctor_jax.py");

/* `folders` is a list such as PATH. NULL if none of them has the program. */
static const char *find_program(frit_arena *arena, const char *folders, const char *name) {
    for (size_t size; folders && *folders; folders += size + (folders[size] == ':')) {
        size = strcspn(folders, ":");
        const char *path = frit_format(arena, "%.*s/%s", (int)size, folders, name);
        struct stat status;
        if (size && access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
    }
    return NULL;
}

void frit_examine_graphviz(frit_examination *e) {
    const char *dot = find_program(e->arena, getenv("PATH"), "dot");
    if (dot)
        frit_add_finding(e, "Graphviz", FRIT_HEALTH_OK, dot, NULL);
    else
        frit_add_finding(e, "Graphviz", FRIT_HEALTH_ABSENT, "`dot` is not on the PATH; only a dump's plan.dot needs it",
                         "install it, as with `" FRIT_INSTALLER " graphviz`");
}

/* pip puts this program beside the Python that it installs for. */
static const char *find_python(frit_arena *arena) {
    char own[PATH_MAX];
    (void)frit_program_folder(FRIT_THIS_PROCESS, own);
    const char *beside = find_program(arena, own, "python3");
    return beside ? beside : find_program(arena, getenv("PATH"), "python3");
}

static frit_finished_program run_script(frit_arena *arena, const char *python) {
    setenv("PYTHONSAFEPATH", "1", 1); /* The current folder's files are not to be imported. */
    unsetenv("FRIT_DUMP");
    unsetenv("FRIT_PROFILE");
    return frit_run_subprocess(arena, (const char *[]){python, "-c", frit_doctor_script, NULL});
}

void frit_examine_jax(frit_examination *e) {
    const char *python = find_python(e->arena), *last_line = "it did not run";
    if (!python) {
        frit_add_finding(e, "JAX", FRIT_HEALTH_ABSENT, "python3 is not on the PATH; the command works without",
                         "activate the environment that has JAX");
        return;
    }
    frit_finished_program script = run_script(e->arena, python);
    char *output = (char *)script.output.data;
    for (char *line; (line = strsep(&output, "\n"));) {
        if (!frit_str_starts_with(frit_str_of(line), FINDING)) {
            last_line = *line ? line : last_line;
            continue;
        }
        line += strlen(FINDING);
        const char *name = strsep(&line, "\t"), *state = strsep(&line, "\t"), *detail = strsep(&line, "\t");
        frit_health health = 0;
        while (detail && health < FRIT_HEALTH_FAILED && strcmp(state, frit_health_names[health]) != 0)
            health++;
        if (line)
            frit_add_finding(e, name, health, detail, *line ? line : NULL);
    }
    if (!script.has_succeeded)
        frit_add_finding(e, "Python", FRIT_HEALTH_FAILED, frit_format(e->arena, "%s stopped: %s", python, last_line),
                         "see what `python3 -c 'import jax; jax.devices()'` says");
}
