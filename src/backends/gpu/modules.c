/* A compiler takes about as long to start as to compile a kernel. So kernels are compiled in modules of up to a few
 * dozen, and the cache has two kinds of entry:
 *
 *   a module's hash                   -> its binary
 *   a kernel's text, less its number  -> the hash of a module that has it, and its number there
 *
 * So a program finds each kernel that any other has compiled. */
#include "backends/gpu/modules.h"

#include "backends/gpu/cache.h"
#include "backends/gpu/source.h"
#include "base/clock.h"
#include "base/log.h"
#include "runtime/float_mode.h"

#include <ctype.h>
#include <inttypes.h>

enum { FEWEST_KERNELS = 8, MOST_KERNELS = 32 }; /* Of a module, unless there are fewer in all. */

typedef struct kernel_place {
    uint64_t module;
    int64_t number;
} kernel_place;

/* It stands for all those with its key. */
typedef struct kernel {
    int number;
    frit_str key;
    void *handle;
} kernel;

typedef struct module {
    uint64_t hash;
    void *handle; /* NULL if it is not in the cache. */
    /* The rest is for one that is compiled. Its thread has these arenas to itself. */
    const struct builder *builder;
    frit_arena *arena;
    frit_text source, binary;
    frit_status failure;
} module;

typedef struct builder {
    frit_arena *arena, *scratch;
    const frit_kernel_order *order;
    frit_table kernels, cached_modules;
    FRIT_VECTOR(kernel *) missing;
    bool may_store; /* There is a cache on disk, and it has taken every entry so far. */
    module *modules;
} builder;

const frit_str *frit_split_kernels(frit_arena *arena, frit_str text, int count) {
    frit_str *texts = FRIT_ARRAY(arena, frit_str, count);
    const char *start = text.data, *end = text.data + text.size;
    for (int k = 0; k < count; k++) {
        const char *head = memmem(start, (size_t)(end - start), "\nKERNEL(", strlen("\nKERNEL("));
        const char *tail = head ? memmem(head, (size_t)(end - head), "\n}\n", strlen("\n}\n")) : NULL;
        FRIT_ASSERT(tail);
        texts[k] = (frit_str){start, (size_t)(tail - start) + strlen("\n}\n")};
        start += texts[k].size;
    }
    return texts;
}

/* "k7(" and "k7_table" become "k(" and "k_table". */
static frit_str key_of(const builder *b, int number) {
    frit_str text = b->order->texts[number], name = frit_str_of(frit_format(b->scratch, "k%d", number));
    frit_text key = {.arena = b->scratch};
    const char *rest = text.data, *end = text.data + text.size;
    for (const char *at = rest + 1; (at = memmem(at, (size_t)(end - at), name.data, name.size)); at += name.size)
        if (!isalnum((unsigned char)at[-1]) && at[-1] != '_' && (at[name.size] == '(' || at[name.size] == '_')) {
            frit_text_append(&key, (frit_str){rest, (size_t)(at + 1 - rest)});
            rest = at + name.size;
        }
    frit_text_append(&key, (frit_str){rest, (size_t)(end - rest)});
    return frit_gpu_source(b->scratch, b->order->gpu->kind, frit_text_str(&key));
}

static frit_str key_of_module(const builder *b, uint64_t hash) {
    return frit_str_of(frit_format(b->scratch, "module %016" PRIx64, hash));
}

static uint64_t hash_of(frit_str text) {
    return frit_hash_bytes(0, text.data, text.size);
}

typedef struct kept_entry {
    const frit_gpu *gpu;
    frit_str key, value;
} kept_entry;

static bool is_same_entry(const void *item, const void *key) {
    const kept_entry *a = item, *b = key;
    return frit_str_equal(a->key, b->key) && strcmp(a->gpu->name, b->gpu->name) == 0 &&
           strcmp(a->gpu->toolchain, b->gpu->toolchain) == 0;
}

/* Empty if it is absent. */
static frit_str look_up(builder *b, frit_str key) {
    const frit_kernel_order *order = b->order;
    const kept_entry *kept =
        frit_table_find(&order->kept->table, hash_of(key), is_same_entry, &(kept_entry){order->gpu, .key = key});
    if (kept)
        return kept->value;
    frit_cache_entry entry = frit_find_cache_entry(b->scratch, order->options, order->gpu, key);
    b->may_store = entry.path;
    return entry.binary;
}

static void store(builder *b, frit_str key, frit_str value) {
    const frit_kernel_order *order = b->order;
    frit_arena *kept = order->kept->arena;
    if (kept) {
        kept_entry entry = {order->gpu, frit_str_copy(kept, key), frit_str_copy(kept, value)};
        frit_table_add(kept, &order->kept->table, hash_of(key), FRIT_COPY(kept, kept_entry, &entry, 1));
    }
    if (b->may_store) {
        frit_cache_entry entry = frit_find_cache_entry(b->scratch, order->options, order->gpu, key);
        entry.binary = value;
        b->may_store = frit_store_cache_entry(b->scratch, order->options, &entry);
    }
}

static bool has_hash(const void *item, const void *hash) {
    return ((const module *)item)->hash == *(const uint64_t *)hash;
}

static void *load_once(builder *b, uint64_t hash) {
    module *m = frit_table_find(&b->cached_modules, hash, has_hash, &hash);
    if (!m) {
        frit_str binary = look_up(b, key_of_module(b, hash));
        frit_gpu *gpu = b->order->gpu;
        m = FRIT_NEW(b->scratch, module);
        *m = (module){hash, .handle = binary.size ? gpu->calls->load(gpu, b->arena, binary) : NULL};
        frit_table_add(b->scratch, &b->cached_modules, hash, m);
    }
    return m->handle;
}

static void *find_in(const builder *b, void *handle, int64_t number) {
    frit_gpu *gpu = b->order->gpu;
    return gpu->calls->find_kernel(gpu, b->arena, handle, frit_format(b->scratch, "k%" PRId64, number));
}

static void *find_cached(builder *b, frit_str key) {
    frit_str value = look_up(b, key);
    kernel_place place;
    if (value.size != sizeof place)
        return NULL;
    memcpy(&place, value.data, sizeof place);
    void *handle = load_once(b, place.module);
    return handle ? find_in(b, handle, place.number) : NULL;
}

static bool has_key(const void *item, const void *key) {
    return frit_str_equal(((const kernel *)item)->key, *(const frit_str *)key);
}

static const kernel *find_or_add(builder *b, int number) {
    frit_str key = key_of(b, number);
    kernel *k = frit_table_find(&b->kernels, hash_of(key), has_key, &key);
    if (k)
        return k;
    k = FRIT_COPY(b->scratch, kernel, (&(kernel){number, key, find_cached(b, key)}), 1);
    frit_table_add(b->scratch, &b->kernels, hash_of(key), k);
    if (!k->handle)
        FRIT_PUSH(b->scratch, b->missing, k);
    return k;
}

static void compile_module(void *context) {
    module *m = context;
    const frit_kernel_order *order = m->builder->order;
    frit_str source = frit_gpu_source(m->source.arena, order->gpu->kind, frit_text_str(&m->source));
    m->hash = hash_of(source);
    m->handle = order->gpu->calls->compile(order->gpu, m->arena, source,
                                           m->builder->may_store || order->kept->arena ? &m->binary : NULL);
}

/* A running program flushes subnormals, which must not reach the constants that a compiler folds. */
static void run_compiler(void *context, int64_t task, int worker) {
    (void)worker;
    module *m = &((builder *)context)->modules[task];
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(true));
    m->failure = frit_catch(compile_module, m);
    frit_set_float_mode(mode);
}

static void run_compilers(builder *b, int count) {
    frit_threads *threads;
    frit_require(frit_threads_create(b->arena->heap, (int)frit_min(count, b->order->options->threads), &threads));
    frit_parallel_for(threads, count, run_compiler, b);
    frit_threads_destroy(threads);
    frit_status first = NULL;
    for (module *m = b->modules; m < b->modules + count; m++) {
        frit_status_free(first ? m->failure : NULL);
        first = first ? first : m->failure;
    }
    frit_require(first);
}

/* The kernels are dealt out in turn, because the slow ones, which are the products, are neighbours. */
static void compile_missing(builder *b) {
    int count = (int)frit_max(frit_ceil_div(b->missing.count, MOST_KERNELS),
                              frit_min(b->missing.count / FEWEST_KERNELS, b->order->options->threads));
    b->modules = FRIT_ARRAY(b->scratch, module, count);
    for (int i = 0; i < count; i++) {
        frit_text empty = {.arena = frit_arena_child(b->scratch)};
        b->modules[i] = (module){.builder = b, frit_arena_child(b->arena), empty, .binary = empty};
        for (int k = i; k < b->missing.count; k += count)
            frit_text_append(&b->modules[i].source, b->order->texts[b->missing.at[k]->number]);
    }
    run_compilers(b, count);
    for (int i = 0; i < count; i++) {
        const module *m = &b->modules[i];
        if (m->binary.size)
            store(b, key_of_module(b, m->hash), frit_text_str(&m->binary));
        for (int k = i; k < b->missing.count; k += count) {
            kernel_place place = {m->hash, b->missing.at[k]->number};
            b->missing.at[k]->handle = find_in(b, m->handle, place.number);
            if (m->binary.size)
                store(b, b->missing.at[k]->key, (frit_str){(const char *)&place, sizeof place});
        }
    }
}

void frit_build_kernels(frit_arena *arena, const frit_kernel_order *order, _Atomic(void *) *handles) {
    builder b = {arena, frit_arena_child(arena), .order = order};
    int64_t begun = frit_nanoseconds();
    const kernel **kernels = FRIT_ARRAY(b.scratch, const kernel *, order->numbers.count);
    for (int i = 0; i < order->numbers.count; i++)
        kernels[i] = find_or_add(&b, (int)order->numbers.at[i]);
    if ((int)b.kernels.count > b.missing.count)
        frit_log(order->options->log, FRIT_LOG_INFO, "found cached %d kernels for %s, in %.0f ms",
                 (int)b.kernels.count - b.missing.count, order->gpu->name, 1e3 * frit_seconds_since(begun));
    if (b.missing.count) {
        begun = frit_nanoseconds();
        compile_missing(&b);
        frit_log(order->options->log, FRIT_LOG_INFO, "built %d kernels for %s, in %.0f ms", b.missing.count,
                 order->gpu->name, 1e3 * frit_seconds_since(begun));
    }
    for (int i = 0; i < order->numbers.count; i++)
        atomic_store(&handles[order->numbers.at[i]], kernels[i]->handle);
    frit_arena_end(b.scratch);
}
