#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_READ_BYTES = 64 << 10,
    MOST_CALL_BYTES = 1 << 30, /* macOS refuses to read or write 2 GiB at once. */
};

struct frit_new_file {
    int descriptor;
    bool is_open;                   /* By us. */
    const char *name;               /* As the user has it. */
    const char *target, *temporary; /* NULL if it is written directly. */
};

static _Noreturn void fail(const char *action, const char *name) {
    frit_fail(errno == ENOENT ? FRIT_NOT_FOUND : FRIT_UNAVAILABLE, "cannot %s %s: %s", action, name, strerror(errno));
}

static size_t for_one_call(size_t bytes) {
    return bytes < MOST_CALL_BYTES ? bytes : MOST_CALL_BYTES;
}

frit_str frit_read_to_end(frit_arena *arena, int descriptor, const char *name) {
    struct stat status;
    size_t size = 0, capacity = FIRST_READ_BYTES;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        capacity = (size_t)status.st_size + 1;
    char *bytes = frit_arena_bytes(arena, capacity);
    for (ssize_t got; (got = read(descriptor, bytes + size, for_one_call(capacity - size))) != 0;) {
        if (got < 0 && errno != EINTR)
            fail("read", name);
        size += (size_t)frit_max(got, 0);
        if (size == capacity)
            bytes = memcpy(frit_arena_bytes(arena, capacity = 2 * size + FIRST_READ_BYTES), bytes, size);
    }
    bytes[size] = '\0';
    return (frit_str){bytes, size};
}

static void drop(void *resource) {
    frit_new_file *file = resource;
    if (file->is_open)
        (void)close(file->descriptor);
    if (file->temporary)
        (void)unlink(file->temporary);
    file->is_open = false;
    file->temporary = NULL;
}

frit_new_file *frit_begin_stream(frit_arena *arena, int descriptor, const char *name) {
    frit_new_file *file = FRIT_COPY(arena, frit_new_file, (&(frit_new_file){descriptor, .name = name}), 1);
    frit_arena_defer(arena, drop, file);
    return file;
}

static bool try_open(frit_new_file *file, const char *path, int flags) {
    file->descriptor = open(path, flags | O_CLOEXEC, 0666);
    return file->is_open = file->descriptor >= 0;
}

frit_str frit_read_path(frit_arena *arena, const char *path) {
    frit_new_file *file = frit_begin_stream(arena, -1, path);
    if (!try_open(file, path, O_RDONLY))
        fail("open", path);
    frit_str bytes = frit_read_to_end(arena, file->descriptor, path);
    drop(file);
    return bytes;
}

/* A link stays a link, and a file that is replaced passes on its permissions. */
frit_new_file *frit_begin_file(frit_arena *arena, const char *path) {
    frit_new_file *file = frit_begin_stream(arena, -1, path);
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        if (!try_open(file, path, O_WRONLY))
            fail("write", path);
        return file;
    }
    char *real = FRIT_ARRAY(arena, char, PATH_MAX);
    if (exists && (access(path, W_OK) != 0 || !realpath(path, real)))
        fail("write", path);
    file->target = exists ? real : path;
    const char *slash = strrchr(file->target, '/');
    int folder_size = slash ? (int)(slash + 1 - file->target) : 0;
    for (int attempt = 0; !file->temporary; attempt++) {
        const char *name = frit_format(arena, "%.*s.frit-%d-%d", folder_size, file->target, getpid(), attempt);
        if (try_open(file, name, O_WRONLY | O_CREAT | O_EXCL))
            file->temporary = name;
        else if (errno != EEXIST)
            fail("write", path);
    }
    if (exists)
        (void)fchmod(file->descriptor, old.st_mode & 0777);
    return file;
}

void frit_write(frit_new_file *file, frit_str bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(file->descriptor, bytes.data + done, for_one_call(bytes.size - done));
        if (written < 0 && errno != EINTR)
            fail("write", file->name);
        done += (size_t)frit_max(written, 0);
    }
}

void frit_finish_file(frit_new_file *file, bool durable) {
    if (durable && file->temporary && fsync(file->descriptor) != 0 && errno != EINVAL)
        fail("write", file->name);
    bool was_open = file->is_open;
    file->is_open = false;
    if ((was_open && close(file->descriptor) != 0) || (file->temporary && rename(file->temporary, file->target) != 0))
        fail("write", file->name);
    file->temporary = NULL;
}

void frit_make_folder(frit_arena *arena, const char *path) {
    char *start = (char *)frit_format(arena, "%s/", path);
    for (char *slash = start; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        struct stat status;
        if (mkdir(start, 0777) != 0 && !(errno == EEXIST && stat(start, &status) == 0 && S_ISDIR(status.st_mode))) {
            errno = errno == EEXIST ? ENOTDIR : errno;
            fail("make the folder", path);
        }
    }
}
