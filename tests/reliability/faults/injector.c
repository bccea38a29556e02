#include "reliability/faults/injector.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* Declares the system's function as real_NAME, and starts the one that the linker puts in its place. */
#define WRAP(type, name, ...)                                  \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);    \
    type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrapped_##name(__VA_ARGS__)

static _Atomic fault_kind armed_kind;
static atomic_bool is_armed, is_lasting;
static _Atomic int64_t left, allocations, mapped_pages, descriptors;

void arm_fault(fault_kind kind, int64_t allowed, bool lasts) {
    armed_kind = kind;
    left = allowed;
    is_lasting = lasts;
    is_armed = true;
}

bool disarm_fault(void) {
    is_armed = false;
    return left < 0;
}

holdings count_holdings(void) {
    return (holdings){allocations, mapped_pages, descriptors};
}

static bool fails(fault_kind kind) {
    if (!is_armed || kind != armed_kind)
        return false;
    int64_t before = left--;
    if (before > 0 || (before < 0 && !is_lasting))
        return false;
    errno = kind == NO_MEMORY ? ENOMEM : ENOSPC;
    return true;
}

static void *counted(void *memory) {
    allocations += memory != NULL;
    return memory;
}

static int64_t pages_of(size_t bytes) {
    return frit_ceil_div((int64_t)bytes, sysconf(_SC_PAGESIZE));
}

WRAP(void *, malloc, size_t bytes) {
    return fails(NO_MEMORY) ? NULL : counted(real_malloc(bytes));
}

WRAP(void *, calloc, size_t count, size_t bytes) {
    return fails(NO_MEMORY) ? NULL : counted(real_calloc(count, bytes));
}

WRAP(int, posix_memalign, void **out, size_t alignment, size_t bytes) {
    int error = fails(NO_MEMORY) ? ENOMEM : real_posix_memalign(out, alignment, bytes);
    allocations += !error;
    return error;
}

WRAP(void, free, void *memory) {
    allocations -= memory != NULL;
    real_free(memory);
}

WRAP(void *, mmap, void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    void *pages = fails(NO_MEMORY) ? MAP_FAILED : real_mmap(address, bytes, protection, flags, file, offset);
    mapped_pages += pages == MAP_FAILED ? 0 : pages_of(bytes);
    return pages;
}

WRAP(int, munmap, void *address, size_t bytes) {
    mapped_pages -= pages_of(bytes);
    return real_munmap(address, bytes);
}

WRAP(int, mprotect, void *address, size_t bytes, int protection) {
    return fails(NO_MEMORY) ? -1 : real_mprotect(address, bytes, protection);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    return fails(NO_MEMORY) ? EAGAIN : real_pthread_create(thread, attributes, start, argument);
}

WRAP(int, open, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    int descriptor = flags & O_CREAT && fails(FULL_DISK) ? -1 : real_open(path, flags, mode);
    descriptors += descriptor >= 0;
    return descriptor;
}

/* It takes only a part, as a disk that is nearly full may. */
WRAP(ssize_t, write, int descriptor, const void *bytes, size_t count) {
    return fails(FULL_DISK) ? -1 : real_write(descriptor, bytes, count > 256 ? count - count / 4 : count);
}

WRAP(int, fsync, int descriptor) {
    return fails(FULL_DISK) ? -1 : real_fsync(descriptor);
}

/* A network's file system may tell only now that the disk was full. */
WRAP(int, close, int descriptor) {
    bool was_written = (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
    descriptors--;
    return real_close(descriptor) != 0 || (was_written && fails(FULL_DISK)) ? -1 : 0;
}

WRAP(int, rename, const char *from, const char *to) {
    return fails(FULL_DISK) ? -1 : real_rename(from, to);
}

WRAP(int, mkdir, const char *path, mode_t mode) {
    return access(path, F_OK) != 0 && fails(FULL_DISK) ? -1 : real_mkdir(path, mode);
}
