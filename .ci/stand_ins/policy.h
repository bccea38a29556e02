/* For clang-tidy, which reads examples/policy/control_loop.c before Frit is built and can write the real header. */
#define POLICY_ARGUMENT0_COUNT 4
#define POLICY_SCRATCH_BYTES 1024

int policy_run(const float *argument0, float *result0, void *scratch);
const char *policy_message(int error);
