#!/usr/bin/env bash
# Makes a source distribution of the last commit, and builds the wheels for Linux from it. All three go in dist/.
# `make wheels` runs this, with build and auditwheel on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/wheels toolchain=$PWD/build/toolchain
# These wheels are for other machines, so they take none of this one's flags.
unset CMAKE_ARGS CPPFLAGS LDFLAGS

if [ "$(uname -sm)" != "Linux x86_64" ] || ! command -v micromamba >/dev/null; then
    echo "The wheels are built on x86-64 Linux, with compilers that micromamba fetches. Install micromamba there." \
        "For a wheel that only this machine needs, run: pip wheel --no-deps ." >&2
    exit 1
fi

# The kernels are tuned for gcc, and manylinux_2_28 means the headers and the symbols of glibc 2.28.
micromamba create --quiet --yes --prefix "$toolchain" --override-channels --channel conda-forge \
    gcc_impl_linux-{64,aarch64}=14 sysroot_linux-{64,aarch64}=2.28
# With these, whatever gcc links would search the toolchain's folder for libraries at run time.
rm "$toolchain"/lib/gcc/*/*/specs

rm -rf "$work" dist/frit-*
mkdir -p "$work/commit" "$work/source"
git archive HEAD | tar -x -C "$work/commit"
pyproject-build --sdist --outdir dist "$work/commit"
tar -xf dist/frit-*.tar.gz -C "$work/source" --strip-components 1

build_wheel() {
    local machine=$1
    shift
    # Assertions name their files, and the map keeps this checkout's path out of those names.
    CC=$toolchain/bin/$machine-conda-linux-gnu-gcc CFLAGS="-ffile-prefix-map='$work/source/'=" \
        pyproject-build --wheel --outdir "$work" "$work/source" -Cbuild-dir="$work/$machine" \
        -Cwheel.tags="py3-none-manylinux_2_28_$machine" -Ccmake.define.CMAKE_SYSTEM_NAME=Linux \
        -Ccmake.define.CMAKE_SYSTEM_PROCESSOR="$machine" -Cbuild.tool-args=--quiet "$@"
    # `auditwheel repair --plat` takes only the tags of this machine, so the wheel is tagged first and then audited.
    local wheel=("$work"/frit-*_"$machine".whl) audit
    audit=$(auditwheel show --json "${wheel[@]}")
    if ! [[ $audit =~ \"overall_tag\":\ \"manylinux_2_([0-9]+)_$machine\" ]] || ((BASH_REMATCH[1] > 28)); then
        echo "auditwheel finds that the wheel for $machine is not manylinux_2_28: $audit" >&2
        exit 1
    fi
    mv "${wheel[@]}" dist
}

build_wheel aarch64
build_wheel x86_64 -Ccmake.define.FRIT_ARM_RUNTIME="$work/aarch64/libfrit_runtime.a"
ls -l dist
