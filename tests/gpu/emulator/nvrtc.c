/* NVRTC's stand-in compiles the source with g++, after built_ins.cuh, to a shared object that calls the driver's. */
#include "emulator.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INVALID_PROGRAM = 4, INVALID_OPTION = 5, COMPILATION_FAILED = 6, INTERNAL_ERROR = 11 };

#if MAJOR_VERSION == 12
enum { MINOR_VERSION = 8 };
static const int architectures[] = {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120};
#else
enum { MINOR_VERSION = 0 };
static const int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
#endif

enum { ARCHITECTURE_COUNT = sizeof architectures / sizeof *architectures };

typedef struct contents {
    char *bytes; /* A 0 follows them. */
    size_t size;
} contents;

typedef struct program {
    char *source;
    int architecture;
    contents log, object;
} program;

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = MAJOR_VERSION;
    *minor = MINOR_VERSION;
    return 0;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    *count = ARCHITECTURE_COUNT;
    return 0;
}

nvrtcResult nvrtcGetSupportedArchs(int *supported) {
    memcpy(supported, architectures, sizeof architectures);
    return 0;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *handle, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names) {
    (void)name, (void)headers, (void)header_names;
    if (header_count)
        return emulated_misuse(INTERNAL_ERROR, "NVRTC's headers are not emulated");
    program *p = *handle = emulated_new(sizeof *p);
    p->source = memcpy(emulated_new(strlen(source) + 1), source, strlen(source) + 1);
    return 0;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *handle) {
    program *p = *handle;
    if (!p)
        return INVALID_PROGRAM;
    free(p->source);
    free(p->log.bytes);
    free(p->object.bytes);
    free(p);
    *handle = NULL;
    return 0;
}

/* Inline PTX of one operand becomes a call:
 *
 *   asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x))   ->   y = ptx_cvt_f32_f16_f_h((x)) */
static bool write_source(const char *path, const char *source) {
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    for (const char *next; (next = strstr(source, "asm("));) {
        char instruction[32], result[32], out, in;
        int length = 0;
        (void)sscanf(next, "asm(\"%31[a-z0-9.] %%0, %%1;\" : \"=%c\"(%31[a-z]) : \"%c\"%n", instruction, &out, result,
                     &in, &length);
        (void)fwrite(source, 1, (size_t)(next - source) + !length, file);
        source = next + (length ? length : 1);
        for (char *dot; length && (dot = strchr(instruction, '.'));)
            *dot = '_';
        if (length)
            (void)fprintf(file, "%s = ptx_%s_%c_%c(", result, instruction, out, in);
    }
    (void)fputs(source, file);
    return !fclose(file);
}

/* Removes the file too. */
static contents take_file(const char *path) {
    struct stat facts = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    contents c = {emulated_new(fstat(file, &facts) ? 0 : (size_t)facts.st_size), 0};
    if (read(file, c.bytes, (size_t)facts.st_size) == facts.st_size)
        c.size = (size_t)facts.st_size;
    close(file);
    unlink(path);
    return c;
}

/* Without optimization, compiling is quickest, and every access of the source is made and checked. */
static bool run_compiler(char *source, char *object, const char *log) {
    // clang-format off
    char *command[] = {
        "g++", "-std=c++17", "-O0", "-w", "-pipe", "-nostdinc", "-include", BUILT_INS, "-fno-builtin",
        "-fno-exceptions", "-fno-asynchronous-unwind-tables", "-ffp-contract=off", "-fvisibility=hidden", "-fPIC",
        "-fsanitize=thread,signed-integer-overflow,integer-divide-by-zero,shift-exponent,float-cast-overflow,bounds",
        "--param=tsan-instrument-func-entry-exit=0",
#ifdef __x86_64__
        "-ffixed-xmm15", /* For built_ins.cuh. */
#endif
        "-shared", "-nostdlib", "-fno-use-linker-plugin", source, DRIVER, "-o", object, NULL};
    // clang-format on
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, *command, &actions, NULL, command, environ))
        emulated_misuse(0, "it needs g++");
    else
        (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

/* NVRTC would contract products and sums unless told not to, and the emulator cannot tell where. */
static nvrtcResult read_options(program *p, int count, const char *const *options) {
    static const char target[] = "--gpu-architecture=sm_";
    bool contracts = true;
    for (int i = 0; i < count; i++)
        if (!strncmp(options[i], target, strlen(target)))
            p->architecture = (int)strtol(options[i] + strlen(target), NULL, 10);
        else if (!strcmp(options[i], "--fmad=false"))
            contracts = false;
        else if (strcmp(options[i], "--modify-stack-limit=false") != 0)
            return emulated_misuse(INVALID_OPTION, "NVRTC's option %s is not emulated", options[i]);
    for (int i = 0; i < ARCHITECTURE_COUNT; i++)
        if (architectures[i] == p->architecture)
            return contracts ? emulated_misuse(INVALID_OPTION, "only --fmad=false is emulated") : 0;
    return emulated_misuse(INVALID_OPTION, "NVRTC %d does not compile for sm_%d", MAJOR_VERSION, p->architecture);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char *const *options) {
    program *p = handle;
    nvrtcResult error = read_options(p, count, options);
    char folder[] = P_tmpdir "/emulated-nvrtc-XXXXXX", source[64], object[64], log[64];
    if (error || !mkdtemp(folder))
        return error ? error : INTERNAL_ERROR;
    (void)snprintf(source, sizeof source, "%s/kernels.cc", folder);
    (void)snprintf(object, sizeof object, "%s/kernels.so", folder);
    (void)snprintf(log, sizeof log, "%s/log", folder);
    bool has_compiled = write_source(source, p->source) && run_compiler(source, object, log);
    p->log = take_file(log);
    p->object = take_file(object);
    unlink(source);
    rmdir(folder);
    return has_compiled ? 0 : COMPILATION_FAILED;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t *size) {
    *size = ((const program *)handle)->log.size + 1;
    return 0;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char *log) {
    const program *p = handle;
    memcpy(log, p->log.bytes ? p->log.bytes : "", p->log.size + 1);
    return 0;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t *size) {
    const program *p = handle;
    *size = sizeof(emulated_cubin) + p->object.size;
    return p->object.size ? 0 : INVALID_PROGRAM;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char *cubin) {
    const program *p = handle;
    if (!p->object.size)
        return INVALID_PROGRAM;
    memcpy(cubin, &(emulated_cubin){CUBIN_MAGIC, p->architecture, MAJOR_VERSION, p->object.size},
           sizeof(emulated_cubin));
    memcpy(cubin + sizeof(emulated_cubin), p->object.bytes, p->object.size);
    return 0;
}
