/* Builds and trains softmax regression, or the classic convolutional network with dropout and Adam. */
#include "digits.h"

#include <frit/frit.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define F32(...) ((frit_type){FRIT_F32, FRIT_INTS(__VA_ARGS__)})

enum { BATCH = 100, MOST_STATE = 32 };
static const double KEEP = 0.5, RATE = 1e-3, BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8, SOFTMAX_RATE = 0.5;

/* The state is what a step replaces: weights, Adam's averages and dropout's seed. The graph `start` makes it as
 * `first`, and the graph `step` takes it as `now` and returns it as `next`, with the loss after it. */
static frit_graph *start, *step;
static frit_tensor first[MOST_STATE], now[MOST_STATE], next[MOST_STATE + 1], seed;
static int state_count, weights[MOST_STATE], weight_count;

static void check(frit_status error) {
    if (error) {
        fprintf(stderr, "%s\n", frit_status_message(error));
        exit(1);
    }
}

static frit_tensor times(frit_tensor x, double factor) {
    return frit_op_multiply(x, frit_op_scalar(x, factor));
}

static int add_state(frit_tensor initial) {
    first[state_count] = initial;
    now[state_count] = frit_op_parameter(step, frit_tensor_type(initial));
    return state_count++;
}

static frit_tensor add_weights(frit_type type, double scale) {
    return now[weights[weight_count++] = add_state(times(frit_op_random_normal(&seed, type), scale))];
}

static frit_tensor dense(frit_tensor x, int64_t outputs) {
    int64_t inputs = frit_tensor_size(x, -1);
    x = frit_op_matmul(x, add_weights(F32(inputs, outputs), 1 / sqrt((double)inputs)));
    return frit_op_add(x, add_weights(F32(outputs), 0));
}

static frit_tensor convolve_and_pool(frit_tensor x, int64_t outputs) {
    int64_t inputs = frit_tensor_size(x, -1);
    frit_tensor kernel = add_weights(F32(5, 5, inputs, outputs), 1 / sqrt(25.0 * (double)inputs));
    x = frit_op_convolve(x, kernel, FRIT_SIZED(frit_window_options, .same = true));
    return frit_op_max_pool(frit_op_relu(frit_op_add(x, add_weights(F32(outputs), 0))), FRIT_INTS(2, 2), NULL);
}

static frit_tensor dropout(frit_tensor x, frit_tensor keep) {
    int s = add_state(frit_op_filled(start, (frit_type){FRIT_U64, FRIT_INTS(2)}, 1));
    next[s] = now[s];
    frit_tensor is_kept = frit_op_less(frit_op_random_uniform(&next[s], frit_tensor_type(x)), keep);
    return frit_op_select(is_kept, frit_op_divide(x, keep), frit_op_scalar(x, 0));
}

static frit_tensor running_mean(frit_tensor x, double decay) {
    int s = add_state(frit_op_filled(start, frit_tensor_type(x), 0));
    return next[s] = frit_op_add(times(now[s], decay), times(x, 1 - decay));
}

static void descend(frit_tensor loss, bool uses_adam) {
    frit_tensor values[MOST_STATE], gradients[MOST_STATE];
    frit_tensor one = frit_op_scalar(loss, 1), rate = times(one, SOFTMAX_RATE);
    for (int i = 0; i < weight_count; i++)
        values[i] = now[weights[i]];
    frit_graph_gradients(loss, values, weight_count, gradients);
    if (uses_adam) /* The running means of 1 say how far those of the gradients still fall short. */
        rate = times(frit_op_divide(frit_op_sqrt(running_mean(one, BETA2)), running_mean(one, BETA1)), RATE);
    for (int i = 0; i < weight_count; i++) {
        frit_tensor g = gradients[i];
        if (uses_adam) {
            frit_tensor spread = frit_op_sqrt(running_mean(frit_op_multiply(g, g), BETA2));
            g = frit_op_divide(running_mean(g, BETA1), frit_op_add(spread, times(one, EPSILON)));
        }
        next[weights[i]] = frit_op_subtract(values[i], frit_op_multiply(rate, g));
    }
}

/* The parameters are the images, the labels, the share that dropout keeps, and then the state. Returns the guesses. */
static frit_tensor build(bool is_cnn) {
    seed = frit_op_filled(start, (frit_type){FRIT_U64, FRIT_INTS(2)}, 0);
    frit_tensor x = frit_op_parameter(step, (frit_type){FRIT_U8, FRIT_INTS(BATCH, PIXELS)});
    frit_tensor labels = frit_op_parameter(step, (frit_type){FRIT_U8, FRIT_INTS(BATCH)});
    frit_tensor keep = frit_op_parameter(step, (frit_type){FRIT_F32, FRIT_NO_INTS});
    x = times(frit_op_convert(x, FRIT_F32), 1.0 / 255);
    if (is_cnn) {
        x = convolve_and_pool(convolve_and_pool(frit_op_reshape(x, FRIT_INTS(BATCH, SIDE, SIDE, 1)), 32), 64);
        x = dropout(frit_op_relu(dense(frit_op_reshape(x, FRIT_INTS(BATCH, -1)), 1024)), keep);
    }
    frit_tensor logits = dense(x, CLASSES);
    frit_tensor terms = frit_op_multiply(frit_op_one_hot(labels, CLASSES, FRIT_F32), frit_op_log_softmax(logits, -1));
    frit_tensor loss = times(frit_op_sum(terms, FRIT_INTS(0, 1), false), -1.0 / BATCH);
    descend(loss, is_cnn);
    next[state_count] = loss;
    return frit_op_argmax(logits, -1);
}

/* Runs the program on the digits from `order[offset]` on. Its other arguments are the state. */
static void run(frit_program *program, const digits *from, const int *order, int offset, float keep,
                frit_buffer **arguments, frit_buffer **results, int result_count) {
    static uint8_t images[BATCH][PIXELS], labels[BATCH];
    for (int i = 0; i < BATCH; i++) {
        int chosen = order ? order[(offset + i) % from->count] : (offset + i) % from->count;
        memcpy(images[i], from->images[chosen], PIXELS);
        labels[i] = from->labels[chosen];
    }
    frit_program_facts facts = {.size = sizeof facts};
    frit_program_describe(program, &facts);
    const void *inputs[] = {images, labels, &keep};
    for (int i = 0; i < 3; i++)
        check(frit_buffer_wrap(frit_buffer_device(arguments[3]), facts.parameters[i], inputs[i], NULL, NULL,
                               &arguments[i]));
    check(frit_program_run(program, arguments, 3 + state_count, results, result_count, NULL));
    for (int i = 0; i < 3; i++)
        frit_buffer_destroy(arguments[i]);
}

static double seconds_now(void) {
    struct timespec time;
    return timespec_get(&time, TIME_UTC) ? (double)time.tv_sec + 1e-9 * (double)time.tv_nsec : 0;
}

int main(int argc, char **argv) {
    static digits training, held_out;
    static int order[MOST_DIGITS];
    bool is_cnn = argc == 3 && strcmp(argv[1], "cnn") == 0;
    if (!is_cnn && (argc != 3 || strcmp(argv[1], "softmax") != 0)) {
        fprintf(stderr, "usage: %s softmax|cnn DIGITS, which is a folder of IDX files or a CSV file\n", argv[0]);
        return 2;
    }
    read_digits(argv[2], &training, &held_out);
    for (int i = 0; i < training.count; i++) {
        int other = rand() % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }

    frit_context *context;
    frit_program *initialise, *train, *predict;
    check(frit_context_create(NULL, &context));
    check(frit_graph_create(&start));
    check(frit_graph_create(&step));
    frit_tensor guesses = build(is_cnn);
    check(frit_graph_compile(start, context, first, state_count, NULL, &initialise));
    frit_compile_options in_place = {
        .size = sizeof in_place, .name = "train", .donated = now, .donated_count = state_count};
    check(frit_graph_compile(step, context, next, state_count + 1, &in_place, &train));
    check(frit_graph_compile(step, context, &guesses, 1, NULL, &predict));

    frit_buffer *arguments[3 + MOST_STATE], *results[MOST_STATE + 1];
    check(frit_program_run(initialise, NULL, 0, arguments + 3, state_count, NULL));
    int steps = is_cnn ? 200 : 1000, right = 0;
    double begun = seconds_now();
    for (int i = 0; i < steps; i++) {
        run(train, &training, order, i * BATCH, (float)KEEP, arguments, results, state_count + 1);
        for (int k = 0; k < state_count; k++) {
            frit_buffer_destroy(arguments[3 + k]);
            arguments[3 + k] = results[k];
        }
        if (i % (steps / 10) == 0)
            printf("Step %4d: loss %.3f\n", i, *(const float *)frit_buffer_data(results[state_count]));
        frit_buffer_destroy(results[state_count]);
    }
    printf("Step time: %.3f ms\n", 1e3 * (seconds_now() - begun) / steps);
    for (int offset = 0; offset < held_out.count; offset += BATCH) {
        run(predict, &held_out, NULL, offset, 1, arguments, results, 1);
        for (int i = 0; i < BATCH && offset + i < held_out.count; i++)
            right += ((const int32_t *)frit_buffer_data(results[0]))[i] == held_out.labels[offset + i];
        frit_buffer_destroy(results[0]);
    }
    printf("Accuracy: %.1f%% on %d held-out images\n", 100.0 * right / held_out.count, held_out.count);
    exit(0); /* The system takes back the rest. run_exported.c shows how to destroy it. */
}
