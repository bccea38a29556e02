/* A routine stands in for a kernel that strays. It gets a parameter and a result of 100 bytes each. */
#include "runtime/guard.h"
#include "support/test.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 100, PARAMETER = 0, RESULT = 1, WORKSPACE = 2 };

typedef struct stray {
    int buffer, offset;
    bool writes;
} stray;

static frit_status copy_and_stray(const void *state, const frit_call *call) {
    const stray *s = state;
    memcpy(call->operands[RESULT], call->operands[PARAMETER], BYTES);
    volatile char *place = (char *)call->operands[s->buffer] + s->offset;
    if (s->writes)
        *place = 1;
    (void)*place;
    return NULL;
}

static frit_status run(frit_guard side, stray s, char *result) {
    frit_image_buffer buffers[] = {{FRIT_BUFFER_PARAMETER, .part_bytes = 1, .bytes = BYTES},
                                   {FRIT_BUFFER_RESULT, .part_bytes = 1, .bytes = BYTES},
                                   {.kind = FRIT_BUFFER_SCRATCH}};
    /* The numbers are the main block's one step, and then that step's arrays. */
    frit_image image = {.numbers = {(int64_t[]){0, PARAMETER, RESULT}, 3},
                        .steps = {&(frit_image_step){FRIT_STEP_FUSION, .arrays = {1, 2}, .workspace = WORKSPACE}, 1},
                        .blocks = {&(frit_image_slice){0, 1}, 1}};
    frit_loaded_image loaded = {&image, .buffers = {buffers, FRIT_COUNT(buffers)}, .steps = &(frit_loaded_step){0},
                                .blocks = &(frit_loaded_block){.steps = FRIT_INTS(0)}};
    char parameter[BYTES] = "given";
    void *tables[8];
    frit_run_request request = {(void *[]){parameter}, (void *[]){result}, .scratch = tables};
    return frit_run_guarded(&loaded, &(frit_routine){copy_and_stray, .state = &s}, &request, side);
}

static bool crashes(frit_guard side, stray s) {
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGSEGV, SIG_DFL);
        (void)signal(SIGBUS, SIG_DFL); /* macOS sends this for a page that is mapped but closed. */
        (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(run(side, s, (char[BYTES]){0}) != NULL);
    }
    int status;
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
           (WTERMSIG(status) == SIGSEGV || WTERMSIG(status) == SIGBUS);
}

TEST(what_stays_within_its_buffers_gives_its_result) {
    for (frit_guard side = FRIT_GUARD_END; side <= FRIT_GUARD_START; side++) {
        char result[BYTES];
        frit_require(run(side, (stray){RESULT, BYTES - 1, true}, result));
        CHECK(strcmp(result, "given") == 0 && result[BYTES - 1] == 1);
    }
}

TEST(reading_one_byte_past_the_guarded_side_crashes) {
    CHECK(crashes(FRIT_GUARD_END, (stray){PARAMETER, BYTES, false}));
    CHECK(crashes(FRIT_GUARD_START, (stray){RESULT, -1, false}));
}

TEST(writing_to_an_argument_crashes) {
    CHECK(crashes(FRIT_GUARD_END, (stray){PARAMETER, 0, true}));
}

TEST(writing_past_the_other_side_is_an_error) {
    CHECK_ERROR(run(FRIT_GUARD_END, (stray){RESULT, -1, true}, (char[BYTES]){0}), "byte -1 of a buffer of 100");
    CHECK_ERROR(run(FRIT_GUARD_START, (stray){RESULT, BYTES, true}, (char[BYTES]){0}), "byte 100 of a buffer of 100");
}
