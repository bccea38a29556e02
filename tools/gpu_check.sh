#!/usr/bin/env bash
# On a machine with an NVIDIA card: builds Frit, runs conformance cases and the workloads on the card, and prints times
# beside XLA's GPU back end. It downloads nothing. GPU_KIND=opencl checks another kind of card.
set -uo pipefail
cd "$(dirname "$0")/.."
kind=${GPU_KIND:-cuda} python=${PYTHON:-python3} cases=${CASES:-../shared/stablehlo/cases.tar.xz} build=$PWD/build/gpu
jobs=${JOBS:-$(nproc)} status=0

# With only a C compiler, since CMake may be absent.
rm -rf "$build"
mkdir -p "$build/python/frit" "$build/python/jax_plugins" "$build/cases"
version=$(sed -n 's/^project(frit VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
compile() {
    ${CC:-cc} -c -std=c11 -O2 -fPIC -fvisibility=hidden -ffp-contract=off -D_GNU_SOURCE -DFRIT_VERSION="\"$version\"" \
        -Iinclude -Isrc "$PWD/$1" -o "$build/${1//\//-}.o"
}
export -f compile
export build version
find src -name '*.c' | xargs -P "$jobs" -n 1 bash -c 'compile "$0"' || exit 1
${CC:-cc} "$build"/*.o -o "$build/frit" -lm -lpthread -ldl || exit 1
rm "$build"/src-cli-*.o
${CC:-cc} -shared "$build"/*.o -o "$build/python/frit/libfrit.so" -lm -lpthread -ldl || exit 1
cp python/frit/*.py "$build/python/frit"
echo 'from frit._jax import initialize' >"$build/python/jax_plugins/frit.py"

# JAX's own wheels bring NVRTC, cuBLAS and cuDNN.
wheels=$($python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia
LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$(printf '%s:' "$wheels"/*/lib)/usr/local/cuda/lib64
export LD_LIBRARY_PATH FRIT_DEVICES=$kind:0 FRIT_CACHE=off PYTHONPATH=$build/python XLA_PYTHON_CLIENT_PREALLOCATE=false
"$build/frit" doctor | grep -E -A1 "^($kind|cuBLAS|cuDNN|NCCL)" | tee "$build/doctor.txt"
grep -q "^$kind:0 *ok" "$build/doctor.txt" || exit 1

if tar -xf "$cases" -C "$build/cases"; then
    find "$build/cases/testdata" -name '*.mlir' | sort | awk -v every="${EVERY:-3}" 'NR % every == 0' |
        xargs -P "$jobs" -n 40 timeout 120 "$build/frit" check >"$build/check.txt"
    awk '/ passed, / { passed += $1; failed += $3 } END {
        print "Conformance: " passed " passed, " failed " failed"; exit !(passed > 0 && passed >= 99 * failed) }' \
        "$build/check.txt" || status=1
else
    echo "Conformance: not run, because CASES names no archive of StableHLO's tests."
fi

xla=$(JAX_PLATFORMS=cuda $python -c 'import jax; jax.devices(); print("cuda")' 2>/dev/null || echo cpu)
echo "XLA runs on its $xla back end."
# The whole check aims to end within eight minutes, but the workloads get one however slow the build was.
timeout $((SECONDS < 410 ? 470 - SECONDS : 60)) $python bench/run.py --xla "$xla" --seconds 0.2 --no-rivals ${WORKLOADS:-numerics networks} ||
    status=1
exit $status
