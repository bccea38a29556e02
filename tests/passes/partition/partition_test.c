/* Random programs, under random shardings, must give the evaluator's results on every device.
 * PARTITION_SEEDS=FIRST,COUNT chooses others. */
#include "api/dispatch.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/partition/partition.h"
#include "passes/rewrite.h"
#include "random/bounds.h"
#include "random/dice.h"
#include "random/program.h"
#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_DEVICES = 8, MOST_AXES = 3, PROGRAMS = 1500 };

typedef struct trial {
    frit_arena *arena;
    frit_cluster *cluster;
    uint64_t seed;
    dice d;
    frit_sharded_module sharded;
    FRIT_VECTOR(frit_buffer *) buffers;
    int64_t checked;
} trial;

/* A rule has no context. */
static trial *current;

/* The axes of a mesh of any shape, whose devices are now and then in another order. */
static int roll_mesh(trial *t, const frit_split **axes) {
    frit_splitter *s = t->sharded.splitter;
    frit_dims order = one_in(&t->d, 6) ? roll_permutation(&t->d, s->device_count) : frit_dims_range(0, s->device_count);
    const frit_split *rest = frit_split_of(s, s->device_count, order.at);
    int count = 0;
    while (rest) {
        int64_t size = roll(&t->d, 2, rest->count);
        if (rest->count % size)
            continue;
        axes[count] = frit_split_major(s, rest, size);
        FRIT_PUSH(t->arena, t->sharded.mesh_axes, axes[count++]);
        rest = frit_split_beneath(s, rest, size);
    }
    return count;
}

static frit_sharding roll_sharding(trial *t, frit_type type, bool may_be_partial) {
    const frit_split *axes[MOST_AXES];
    int rank = type.shape.count, count = roll_mesh(t, axes);
    frit_sharding sharding = {rank, .dims = FRIT_ARRAY(t->arena, const frit_split *, rank)};
    frit_dims order = roll_permutation(&t->d, count);
    for (int i = 0; i < count; i++) {
        const frit_split *axis = axes[order.at[i]];
        int64_t d = one_in(&t->d, 5) ? rank : roll(&t->d, 0, frit_max(rank - 1, 0));
        if (d < rank)
            sharding.dims[d] = frit_split_join(t->sharded.splitter, sharding.dims[d], axis);
        else if (may_be_partial)
            sharding.partial = frit_split_join(t->sharded.splitter, sharding.partial, axis);
    }
    sharding.partial = frit_split_without(t->sharded.splitter, sharding.partial, NULL);
    sharding.open = one_in(&t->d, 4) ? roll_bits(&t->d) : 0;
    return sharding;
}

/* Only integers are made partial sums, which for them changes no bit. */
static bool constrain(const frit_match *m) {
    trial *t = current;
    frit_type type = m->node->type;
    if (m->on_scalars || frit_has_trait(m->node, FRIT_TRAIT_MANY) || type.dtype == FRIT_TOKEN || !one_in(&t->d, 4))
        return false;
    int64_t index = t->sharded.constraints.count;
    FRIT_PUSH(t->arena, t->sharded.constraints, roll_sharding(t, type, frit_dtype_is(type.dtype, FRIT_KIND_INTEGER)));
    frit_attribute *config = FRIT_ARRAY(t->arena, frit_attribute, 2);
    config[0] = (frit_attribute){FRIT_ATTRIBUTE_DICTIONARY, .entries = config + 1, .entry_count = 1};
    config[1] = (frit_attribute){FRIT_ATTRIBUTE_SCALAR, frit_str_of("index"), .type.dtype = FRIT_I64,
                                 .bytes = {frit_arena_copy(t->arena, &index, sizeof index), sizeof index}};
    frit_custom_call_attrs attrs = {frit_str_of(FRIT_CONSTRAINT_TARGET), .backend_config = config};
    const frit_node *x = frit_build(m->b, *m->node);
    frit_build_results(m->b,
                       (frit_node){FRIT_OP_CUSTOM_CALL, FRIT_OPERANDS(x), .result_types = &type, .result_count = 1,
                                   .attrs.custom_call = &attrs},
                       m->results);
    return true;
}

static const frit_sharding *const *roll_entry(trial *t, const frit_node *const *values, int count) {
    const frit_sharding **shardings = FRIT_ARRAY(t->arena, const frit_sharding *, count);
    for (int i = 0; i < count; i++) {
        frit_sharding sharding = roll_sharding(t, values[i]->type, false);
        shardings[i] = one_in(&t->d, 4) ? NULL : FRIT_COPY(t->arena, frit_sharding, &sharding, 1);
    }
    return shardings;
}

/* Where an element of a device's share lies in the whole, or -1 if it is padding. */
static int64_t place_in_whole(frit_ints whole, frit_ints share, const frit_sharding *sharding, int device,
                              int64_t place) {
    int64_t result = 0, stride = 1;
    for (int d = whole.count - 1; d >= 0; place /= share.at[d], stride *= whole.at[d--]) {
        int64_t index = frit_split_part(sharding->dims[d], device) * share.at[d] + place % share.at[d];
        if (index >= whole.at[d])
            return -1;
        result += index * stride;
    }
    return result;
}

/* Padding holds a NaN, in the types that have one. */
static frit_buffer *deal(trial *t, int device, frit_type whole, const char *elements, const frit_sharding *sharding) {
    frit_dims shape = frit_shard_shape(whole.shape, sharding);
    frit_buffer *buffer;
    frit_require(
        frit_buffer_create(&t->cluster->local->at[device], (frit_type){whole.dtype, FRIT_VIEW(shape)}, &buffer));
    FRIT_PUSH(t->arena, t->buffers, buffer);
    int64_t size = frit_dtypes[whole.dtype].bytes;
    for (int64_t i = 0; i < frit_type_elements(buffer->type); i++) {
        int64_t place = place_in_whole(whole.shape, buffer->type.shape, sharding, device, i);
        if (place >= 0)
            memcpy((char *)buffer->data + i * size, elements + place * size, (size_t)size);
        else
            memset((char *)buffer->data + i * size, frit_dtypes[whole.dtype].bits < 8 ? 1 : 0xFF, (size_t)size);
    }
    return buffer;
}

static void compare(trial *t, int device, int result, const frit_buffer *share, const frit_sharding *sharding,
                    bounded expected) {
    frit_type whole = t->sharded.module.main->results[result]->type;
    for (int64_t i = 0; whole.dtype != FRIT_TOKEN && i < frit_type_elements(share->type); i++) {
        int64_t place = place_in_whole(whole.shape, share->type.shape, sharding, device, i);
        if (place >= 0 && !is_within(whole.dtype, element_at(whole.dtype, share->data, i),
                                     element_at(whole.dtype, expected.elements, place), error_at(expected, place)))
            FAIL("element %" PRId64 " of result %d is wrong on device %d", place, result, device);
        t->checked += place >= 0 && !isinf(error_at(expected, place));
    }
}

static void show(const trial *t, const frit_module *module) {
    frit_text text = {.arena = t->arena};
    if (!getenv("PARTITION_SEEDS") || !getenv("FRIT_LOG"))
        return;
    frit_print_module(&text, module, false);
    (void)fputs(frit_text_str(&text).data, stderr);
}

static void run_trial(void *context) {
    static const frit_rule rules[] = {{FRIT_ANY_OP, "constrain", constrain}};
    static const frit_pass constrain_pass = FRIT_PASS("constrain", rules);
    trial *t = current = context;
    program p = generate_program(t->arena, t->seed, false);
    const frit_function *main = p.module.main;
    bounded *inputs = FRIT_ARRAY(t->arena, bounded, main->parameter_count),
            *expected = FRIT_ARRAY(t->arena, bounded, main->result_count);
    for (int i = 0; i < main->parameter_count; i++)
        inputs[i].elements = p.inputs[i];
    bound_function(t->arena, p.strict, main, inputs, expected);

    int count = (int)ROLL_AMONG(&t->d, 2, 3, 4, 4, 6, 8);
    t->sharded = (frit_sharded_module){p.module, .splitter = frit_new_splitter(t->arena, count)};
    t->sharded.module.main = frit_rewrite(&(frit_rewriter){.arena = t->arena}, &constrain_pass, main);
    t->sharded.parameters = roll_entry(t, main->nodes, main->parameter_count);
    t->sharded.results = roll_entry(t, main->results, main->result_count);
    show(t, &t->sharded.module);
    frit_partitioned partitioned =
        frit_partition(t->arena, &t->sharded, NULL, &(frit_options){.strict = p.strict, .log = FRIT_LOG_OFF});
    show(t, &partitioned.module);
    frit_verify(t->arena, partitioned.module.main);
    frit_dims ids = frit_dims_range(0, count);
    frit_group_request request = {{.module = &partitioned.module}, {1, count}, .device_ids = FRIT_VIEW(ids)};
    frit_require(frit_options_from_environment(&request.whole.options));
    request.whole.options.strict = p.strict;
    const frit_group *group = frit_compile_group(t->arena, t->cluster, &request);

    frit_launch_request launches[MOST_DEVICES];
    frit_buffer **results[MOST_DEVICES];
    for (int d = 0; d < count; d++) {
        frit_buffer **arguments = FRIT_ARRAY(t->arena, frit_buffer *, main->parameter_count);
        for (int i = 0; i < main->parameter_count; i++)
            arguments[i] = deal(t, d, main->nodes[i]->type, p.inputs[i], &partitioned.parameters[i]);
        launches[d] =
            (frit_launch_request){frit_group_device(group, d), arguments, .argument_count = main->parameter_count};
        results[d] = FRIT_ARRAY(t->arena, frit_buffer *, main->result_count);
    }
    frit_require(frit_launch_group(group, launches, results));
    for (int i = 0; i < count * main->result_count; i++)
        FRIT_PUSH(t->arena, t->buffers, results[i % count][i / count]);
    for (int d = 0; d < count; d++)
        for (int i = 0; i < main->result_count; i++)
            compare(t, d, i, results[d][i], &partitioned.results[i], expected[i]);
}

TEST(sharded_programs_give_the_results_of_whole_ones) {
    const char *seeds = getenv("PARTITION_SEEDS");
    char *rest = NULL;
    uint64_t first = seeds ? strtoull(seeds, &rest, 10) : 0;
    uint64_t count = !seeds ? (uint64_t)test_samples(PROGRAMS) : *rest == ',' ? strtoull(rest + 1, NULL, 10) : 1;
    frit_options options;
    frit_require(frit_options_from_environment(&options));
    options.devices = MOST_DEVICES;
    frit_cluster *cluster = frit_make_cluster(arena, &options, 0, 1);
    int64_t failed = 0, checked = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        frit_arena own = frit_arena_begin(arena->heap);
        trial t = {&own, cluster, seed, .d = {seed}};
        frit_status error = frit_catch(run_trial, &t);
        if (error)
            (void)fprintf(stderr, "seed %" PRIu64 ": %s\n", seed, frit_status_message(error));
        failed += error != NULL;
        checked += t.checked;
        frit_status_free(error);
        for (int i = 0; i < t.buffers.count; i++)
            frit_buffer_destroy(t.buffers.at[i]);
        frit_arena_end(&own);
    }
    CHECK_EQ(failed, 0);
    CHECK(seeds || checked > 100 * (int64_t)count);
}
