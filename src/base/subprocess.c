#include "base/subprocess.h"

#include "base/files.h"
#include "base/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct child {
    pid_t id;
    int output, status;
    bool has_started;
} child;

static void await_child(void *context) {
    child *c = context;
    (void)close(c->output);
    while (c->has_started && waitpid(c->id, &c->status, 0) < 0 && errno == EINTR)
        ;
}

frit_finished_program frit_run_subprocess(frit_arena *arena, const char *const *arguments) {
    frit_arena *running = frit_arena_child(arena);
    child *c = FRIT_NEW(arena, child);
    int ends[2];
    if (pipe(ends) != 0)
        frit_fail(FRIT_UNAVAILABLE, "cannot make a pipe to %s", arguments[0]);
    for (int i = 0; i < 2; i++)
        (void)fcntl(ends[i], F_SETFD, FD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    *c = (child){.output = ends[0], .status = -1};
    c->has_started =
        posix_spawnp(&c->id, arguments[0], &actions, NULL, (char *const *)arguments, frit_environment()) == 0;
    posix_spawn_file_actions_destroy(&actions);
    (void)close(ends[1]);
    frit_arena_defer(running, await_child, c);
    frit_str output = frit_read_to_end(arena, c->output, arguments[0]);
    frit_arena_end(running);
    return (frit_finished_program){c->has_started, c->status == 0, output};
}
