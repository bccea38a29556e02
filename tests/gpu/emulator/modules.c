/* Modules, which are shared objects. Their symbols say what a CUBIN's tables would. built_ins.cuh has the kernel
 *
 *   extern "C" __global__ __launch_bounds__(64) void k0(char *a, char *b) { __shared__ int cells[8]; }
 *
 * make the function _Z2k0B9threads64PcS_, and a writable object whose name starts with _ZZ2k0. */
#include "kernel.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct module {
    module *next;
    const emulated_card *card;
    void *library;
    kernel *kernels;
    region *constants, *shared;
    int kernel_count, constant_count, shared_count;
};

typedef struct symbols {
    const ElfW(Shdr) * sections;
    const ElfW(Sym) * first, *end;
    const char *names;
    char *base; /* Where the object is loaded. */
} symbols;

static module *modules;

static void *open_library(const void *object, size_t bytes) {
    char path[] = P_tmpdir "/emulated-module-XXXXXX";
    int file = mkstemp(path);
    if (file < 0)
        return NULL;
    void *library = write(file, object, bytes) == (ssize_t)bytes ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    close(file);
    unlink(path);
    return library;
}

static symbols symbols_of(const char *object, void *library) {
    const ElfW(Shdr) *sections = (const void *)(object + ((const ElfW(Ehdr) *)object)->e_shoff), *table = sections;
    while (table->sh_type != SHT_SYMTAB)
        table++;
    struct link_map *map = NULL;
    dlinfo(library, RTLD_DI_LINKMAP, (void *)&map);
    const char *first = object + table->sh_offset;
    return (symbols){sections, (const void *)first, (const void *)(first + table->sh_size),
                     object + sections[table->sh_link].sh_offset, (char *)map->l_addr};
}

static bool is_variable(const symbols *s, const ElfW(Sym) * symbol, bool is_writable) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size && symbol->st_shndx < SHN_LORESERVE &&
           (bool)(s->sections[symbol->st_shndx].sh_flags & SHF_WRITE) == is_writable;
}

static CUresult add_shared_variables(module *m, const symbols *s, kernel *k) {
    char prefix[sizeof k->name + 8];
    size_t length = (size_t)snprintf(prefix, sizeof prefix, "_ZZ%zu%s", strlen(k->name), k->name), bytes = 0;
    k->shared = m->shared + m->shared_count;
    for (const ElfW(Sym) *symbol = s->first; symbol < s->end; symbol++)
        if (is_variable(s, symbol, true) && !strncmp(s->names + symbol->st_name, prefix, length)) {
            k->shared[k->shared_count++] =
                (region){s->base + symbol->st_value, symbol->st_size, emulated_new(symbol->st_size * sizeof(history))};
            bytes += symbol->st_size;
        }
    m->shared_count += k->shared_count;
    return bytes <= MOST_SHARED_BYTES ? 0 : emulated_misuse(INVALID_IMAGE, "%s has too much shared memory", k->name);
}

static CUresult add_kernel(module *m, const symbols *s, const ElfW(Sym) * symbol) {
    kernel *k = &m->kernels[m->kernel_count++];
    *k = (kernel){m, .entry = (void (*)(void))(uintptr_t)(s->base + symbol->st_value), .most_threads = MOST_THREADS};
    char *rest;
    long length = strtol(s->names + symbol->st_name + strlen("_Z"), &rest, 10);
    (void)snprintf(k->name, sizeof k->name, "%.*s", (int)length, rest);
    rest += length;
    if (*rest == 'B')
        k->most_threads = (int)strtol(strstr(rest, "threads") + strlen("threads"), &rest, 10);
    for (; !strncmp(rest, k->parameter_count ? "S_" : "Pc", 2); rest += 2)
        k->parameter_count++;
    if (*rest && strcmp(rest, "v") != 0)
        return emulated_misuse(INVALID_IMAGE, "%s has a parameter that is no char *, which is not emulated", k->name);
    if (k->parameter_count > MOST_PARAMETERS)
        return emulated_misuse(INVALID_IMAGE, "%s has over 4096 bytes of parameters", k->name);
    return add_shared_variables(m, s, k);
}

static int by_start(const void *a, const void *b) {
    const char *x = ((const region *)a)->start, *y = ((const region *)b)->start;
    return (x > y) - (x < y);
}

static CUresult read_symbols(module *m, const char *object) {
    symbols s = symbols_of(object, m->library);
    size_t count = (size_t)(s.end - s.first);
    m->kernels = emulated_new(count * sizeof(kernel));
    m->constants = emulated_new(count * sizeof(region));
    m->shared = emulated_new(count * sizeof(region));
    CUresult error = 0;
    for (const ElfW(Sym) *symbol = s.first; symbol < s.end && !error; symbol++)
        if (is_variable(&s, symbol, false))
            m->constants[m->constant_count++] = (region){s.base + symbol->st_value, symbol->st_size, NULL};
        else if (symbol->st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC) && symbol->st_shndx != SHN_UNDEF)
            error = add_kernel(m, &s, symbol);
    qsort(m->constants, (size_t)m->constant_count, sizeof(region), by_start);
    return error;
}

static void destroy(module *m) {
    for (int i = 0; i < m->shared_count; i++)
        free(m->shared[i].histories);
    dlclose(m->library);
    free(m->kernels);
    free(m->constants);
    free(m->shared);
    free(m);
}

/* A binary runs on its own architecture, and unless that is Tegra's, on the later ones of the same generation. */
static bool runs_here(int built_for) {
    int own = emulated_capability();
    bool is_tegra = built_for == 53 || built_for == 62 || built_for == 72 || built_for == 87 || built_for == 101;
    return built_for == own || (!is_tegra && built_for < own && built_for / 10 == own / 10);
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
    ENTER();
    emulated_cubin cubin;
    if (strncmp(image, CUBIN_MAGIC, sizeof cubin.magic) != 0)
        return INVALID_IMAGE;
    memcpy(&cubin, image, sizeof cubin);
    if (!runs_here(cubin.architecture))
        return emulated_misuse(NO_BINARY_FOR_GPU, "a binary for sm_%d does not run on this card", cubin.architecture);
    if (cubin.toolkit > emulated_driver_version() / 1000)
        return emulated_misuse(INVALID_IMAGE, "a binary of CUDA %d is too new for this driver", cubin.toolkit);
    char *object = memcpy(emulated_new(cubin.bytes), (const char *)image + sizeof cubin, cubin.bytes); /* Aligned. */
    void *library = open_library(object, cubin.bytes);
    if (!library) {
        free(object);
        return emulated_misuse(INVALID_IMAGE, "a module does not load: %s", dlerror());
    }
    module *m = emulated_new(sizeof *m);
    *m = (module){modules, call.card, .library = library};
    CUresult error = read_symbols(m, object);
    free(object);
    if (error)
        destroy(m);
    else
        *handle = modules = m;
    return error;
}

/* Where the list points to it. */
static module **find_module(const emulated_card *card, CUmodule handle) {
    for (module **link = &modules; *link; link = &(*link)->next)
        if (*link == handle && (*link)->card == card)
            return link;
    emulated_misuse(INVALID_HANDLE, "a module is not of the current context");
    return NULL;
}

CUresult cuModuleUnload(CUmodule handle) {
    ENTER();
    module **link = find_module(call.card, handle);
    if (!link)
        return INVALID_HANDLE;
    emulated_finish(call.card);
    *link = (*link)->next;
    destroy(handle);
    return call.card->fault;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
    ENTER();
    if (!find_module(call.card, handle))
        return INVALID_HANDLE;
    const module *m = handle;
    for (kernel *k = m->kernels; k < m->kernels + m->kernel_count; k++)
        if (!strcmp(k->name, name)) {
            *function = k;
            return 0;
        }
    return NOT_FOUND;
}

const kernel *find_kernel(const emulated_card *card, CUfunction handle) {
    for (const module *m = modules; m; m = m->next)
        if (m->card == card && emulated_overlap(handle, 1, m->kernels, (size_t)m->kernel_count * sizeof(kernel)))
            return handle;
    return NULL;
}

static int against_region(const void *place, const void *r) {
    return holds(r, place) ? 0 : (const char *)place < ((const region *)r)->start ? -1 : 1;
}

const region *find_constant(const module *m, const char *place) {
    return bsearch(place, m->constants, (size_t)m->constant_count, sizeof(region), against_region);
}
