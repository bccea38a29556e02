/* Balances a simulated pole with the policy that train.py compiled, and reports how long each decision took. */
#include "policy.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { STEPS = 100000, STEPS_BETWEEN_PUSHES = 500 };
enum { POSITION, SPEED, ANGLE, SPIN };

static void advance(float state[4], float force) {
    float turn = 1.5F * (9.8F * sinf(state[ANGLE]) - force * cosf(state[ANGLE]));
    const float rates[] = {state[SPEED], force, state[SPIN], turn};
    for (int i = 0; i < 4; i++)
        state[i] += 0.02F * rates[i];
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const long long *)a > *(const long long *)b) - (*(const long long *)a < *(const long long *)b);
}

int main(void) {
    static char scratch[POLICY_SCRATCH_BYTES];
    static long long times[STEPS];
    float state[POLICY_ARGUMENT0_COUNT] = {0}, force, widest = 0;
    for (int step = 0; step < STEPS; step++) {
        state[SPIN] += step % STEPS_BETWEEN_PUSHES ? 0 : 0.3F;
        long long start = nanoseconds();
        int error = policy_run(state, &force, scratch);
        times[step] = nanoseconds() - start;
        if (error) {
            (void)fprintf(stderr, "%s\n", policy_message(error));
            return EXIT_FAILURE;
        }
        advance(state, force);
        widest = fmaxf(widest, fabsf(state[ANGLE]));
    }
    qsort(times, STEPS, sizeof *times, ascending);
    printf("The pole leant by at most %.3f radians.\n", widest);
    printf(
        "A decision took %lld ns at the median, %lld at the 99th percentile, %lld at the 99.9th, and %lld at most.\n",
        times[STEPS / 2], times[STEPS - STEPS / 100], times[STEPS - STEPS / 1000], times[STEPS - 1]);
    return EXIT_SUCCESS;
}
