#!/usr/bin/env bash
# Builds for 64-bit Arm, and runs the C tests under qemu-user. Arguments go to CTest, as in: -R jit_
set -euo pipefail
cd "$(dirname "$0")/.."

for program in aarch64-linux-gnu-gcc qemu-aarch64; do
    command -v $program >/dev/null || {
        echo "$program is not installed." \
            "On Debian: apt install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user" >&2
        exit 1
    }
done
export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-/usr/aarch64-linux-gnu}
# Each random program runs in a child, which qemu translates afresh.
export FRIT_TEST_PERCENT=${FRIT_TEST_PERCENT:-30}

# A build type with no flags of its own, since -O1 is the quickest way through building and emulating together.
cmake -G Ninja -S . -B build/arm --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 \
    -DFRIT_WERROR="${WERROR:-OFF}" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64
cmake --build build/arm --parallel "${JOBS:-$(nproc)}"

run_without() {
    local test=$1 pattern=$2 cases
    mapfile -t cases < <(sed -n 's/^TEST(\(\w*\)).*/\1/p' "$(find tests -name "$test.c")" | grep -vE "$pattern")
    qemu-aarch64 "build/arm/tests/$test" "${cases[@]}"
}
# qemu 7.2 aborts when the child of a process with threads starts a thread.
run_without threads_test forked_child
run_without concurrency_test forked_child
# These three are computed by LAPACK, which the cross compiler does not come with.
run_without custom_call_test 'large_lu|singular_values_of_a_batch|eigenvectors_of_a_real_matrix'

# What is left out from here on is slow to emulate, and runs no code that differs on Arm.
run_without convolution_test 'workspace_stays_within_a_limit|winograd_over_many_blocks' &
convolutions=$!
ctest --test-dir build/arm --parallel "${JOBS:-$(nproc)}" --output-on-failure --no-tests=error \
    -E '^(threads|concurrency|custom_call|convolution|dimensions|faults|headers)_test$' "$@"
wait $convolutions
