#include "tensorflow/clusters.h"

#include "api/public/handles.h"
#include "api/statistics.h"
#include "tensorflow/seeds.h"

#include <pthread.h>
#include <stdlib.h>

/* Enough for batches of every length that a bucketed pipeline makes. */
enum { MOST_VARIANTS = 128 };

struct frit_tf_cluster {
    int64_t id;
    frit_tf_interface interface;
    int references; /* The registry's lock guards this and the links. */
    frit_tf_cluster *previous, *next;
    pthread_mutex_t compiling, lock;
    frit_tf_variant *variants[MOST_VARIANTS]; /* The one that was used last comes first. */
    int variant_count;
};

static struct {
    pthread_mutex_t lock;
    frit_tf_cluster *first;
    frit_context *context;
    frit_tf_compiler compiler;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

void frit_tf_set_compiler(frit_context *context, frit_tf_compiler compiler) {
    registry.context = context;
    registry.compiler = compiler;
}

frit_status frit_tf_create_cluster(int64_t id, const frit_tf_interface *interface, frit_tf_cluster **out) {
    frit_tf_cluster *cluster = *out = malloc(sizeof *cluster);
    if (!cluster)
        return frit_out_of_memory();
    *cluster = (frit_tf_cluster){id, *interface, .references = 1, .compiling = PTHREAD_MUTEX_INITIALIZER,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&registry.lock);
    cluster->next = registry.first;
    if (cluster->next)
        cluster->next->previous = cluster;
    registry.first = cluster;
    pthread_mutex_unlock(&registry.lock);
    return NULL;
}

void frit_tf_release_cluster(frit_tf_cluster *cluster) {
    if (!cluster)
        return;
    pthread_mutex_lock(&registry.lock);
    bool is_last = --cluster->references == 0;
    if (is_last)
        *(cluster->previous ? &cluster->previous->next : &registry.first) = cluster->next;
    if (is_last && cluster->next)
        cluster->next->previous = cluster->previous;
    pthread_mutex_unlock(&registry.lock);
    if (!is_last)
        return;
    for (int i = 0; i < cluster->variant_count; i++)
        frit_tf_release_variant(cluster->variants[i]);
    free(cluster);
}

frit_tf_cluster *frit_tf_find_cluster(int64_t id) {
    pthread_mutex_lock(&registry.lock);
    frit_tf_cluster *cluster = registry.first;
    while (cluster && cluster->id != id)
        cluster = cluster->next;
    if (cluster)
        cluster->references++;
    pthread_mutex_unlock(&registry.lock);
    return cluster;
}

const frit_tf_interface *frit_tf_interface_of(const frit_tf_cluster *cluster) {
    return &cluster->interface;
}

void frit_tf_release_variant(frit_tf_variant *variant) {
    if (!variant || atomic_fetch_sub(&variant->references, 1) > 1)
        return;
    frit_status_free(variant->refusal);
    frit_arena_end(&variant->arena);
    free(variant);
}

static bool serves(const frit_tf_variant *variant, const frit_tf_array *inputs, int count) {
    FRIT_ASSERT(count == variant->input_count);
    for (int i = 0; i < count; i++) {
        frit_tf_array key = variant->key[i];
        if (!frit_type_equal(key.type, inputs[i].type) ||
            (key.data && memcmp(key.data, inputs[i].data, (size_t)frit_type_bytes(key.type)) != 0))
            return false;
    }
    return true;
}

/* Overwrites the one at `place`. The cluster is locked. */
static void put_first(frit_tf_cluster *cluster, frit_tf_variant *variant, int place) {
    for (; place > 0; place--)
        cluster->variants[place] = cluster->variants[place - 1];
    cluster->variants[0] = variant;
}

/* The cluster is locked. Returns `variant_count` if there is none. */
static int place_of(const frit_tf_cluster *cluster, const frit_tf_array *inputs, int count) {
    int place = 0;
    while (place < cluster->variant_count && !serves(cluster->variants[place], inputs, count))
        place++;
    return place;
}

static bool is_current(const frit_tf_variant *variant) {
    return variant->program || variant->patience > 0;
}

frit_tf_variant *frit_tf_find_variant(frit_tf_cluster *cluster, const frit_tf_array *inputs, int count) {
    pthread_mutex_lock(&cluster->lock);
    int place = place_of(cluster, inputs, count);
    frit_tf_variant *variant = NULL;
    if (place < cluster->variant_count && is_current(cluster->variants[place])) {
        variant = cluster->variants[place];
        variant->patience--;
        variant->references++;
        put_first(cluster, variant, place);
    }
    pthread_mutex_unlock(&cluster->lock);
    return variant;
}

/* It takes the place of an earlier variant for these inputs, or else of the one that was used longest ago. */
static void keep(frit_tf_cluster *cluster, frit_tf_variant *variant, const frit_tf_array *inputs, int count) {
    pthread_mutex_lock(&cluster->lock);
    int place = (int)frit_min(place_of(cluster, inputs, count), MOST_VARIANTS - 1);
    frit_tf_variant *dropped = cluster->variants[place];
    cluster->variant_count += !dropped;
    put_first(cluster, variant, place);
    pthread_mutex_unlock(&cluster->lock);
    frit_tf_release_variant(dropped);
}

typedef struct keying {
    frit_tf_variant *variant;
    const frit_tf_array *inputs;
    int index;
} keying;

static void copy_types(void *state) {
    const keying *k = state;
    frit_arena *arena = &k->variant->arena;
    k->variant->key = FRIT_ARRAY(arena, frit_tf_array, k->variant->input_count);
    for (int i = 0; i < k->variant->input_count; i++)
        k->variant->key[i].type = (frit_type){k->inputs[i].type.dtype, frit_ints_copy(arena, k->inputs[i].type.shape)};
}

static frit_status make_variant(frit_tf_cluster *cluster, const frit_tf_array *inputs, int count, bool has_recurred) {
    frit_tf_variant *variant = malloc(sizeof *variant);
    if (!variant)
        return frit_out_of_memory();
    *variant = (frit_tf_variant){frit_arena_begin(registry.context->devices->heap), registry.context,
                                 .input_count = count, cluster->interface.has_seed, .references = 1};
    frit_status status = frit_catch(copy_types, &(keying){variant, inputs, 0});
    if (!status) {
        registry.compiler(cluster->id, variant, inputs, count, has_recurred);
        status = frit_status_copy(variant->refusal);
    }
    if (!status && !is_current(variant))
        status = frit_errorf(FRIT_CANCELLED, "the compile was interrupted");
    if (status)
        frit_tf_release_variant(variant);
    else
        keep(cluster, variant, inputs, count);
    return status;
}

frit_status frit_tf_add_variant(frit_tf_cluster *cluster, const frit_tf_array *inputs, int count) {
    pthread_mutex_lock(&cluster->compiling);
    pthread_mutex_lock(&cluster->lock);
    int place = place_of(cluster, inputs, count);
    bool is_known = place < cluster->variant_count, is_there = is_known && is_current(cluster->variants[place]);
    pthread_mutex_unlock(&cluster->lock);
    frit_status status = is_there ? NULL : make_variant(cluster, inputs, count, is_known);
    pthread_mutex_unlock(&cluster->compiling);
    return status;
}

static void copy_elements(void *state) {
    const keying *k = state;
    frit_tf_array input = k->inputs[k->index];
    size_t bytes = (size_t)frit_type_bytes(input.type);
    k->variant->key[k->index].data = bytes ? frit_arena_copy(&k->variant->arena, input.data, bytes) : NULL;
}

frit_status frit_tf_fix_input(frit_tf_variant *variant, const frit_tf_array *inputs, int index) {
    return frit_catch(copy_elements, &(keying){variant, inputs, index});
}

typedef struct compiling {
    frit_arena *arena;
    frit_compile_request request;
    const frit_executable *executable;
} compiling;

static void compile(void *state) {
    compiling *c = state;
    c->executable = frit_compile_in(c->arena, &c->request);
}

frit_status frit_tf_set_program(frit_tf_variant *variant, const char *name, const char *text, size_t size,
                                bool is_guard) {
    compiling c = {&variant->arena,
                   {.program = {text, size},
                    .source_name = frit_str_of(name),
                    .options = variant->context->options,
                    .resolver.find = variant->has_seed ? frit_tf_find_seed_call : NULL},
                   NULL};
    FRIT_TRY(frit_catch(compile, &c));
    *(is_guard ? &variant->guard : &variant->program) = c.executable;
    if (!is_guard)
        frit_count_compile(frit_executable_describe(c.executable));
    return NULL;
}

void frit_tf_decline(frit_tf_variant *variant, int64_t patience) {
    variant->patience = patience;
}

void frit_tf_refuse(frit_tf_variant *variant, frit_code code, const char *message) {
    frit_status_free(variant->refusal);
    variant->refusal = frit_errorf(code, "%s", message);
}
