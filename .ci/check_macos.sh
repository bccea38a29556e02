#!/usr/bin/env bash
# Compiles and links Frit for macOS on Apple silicon, in build/macos. Nothing of that can run here.
# The package ziglang has Clang and macOS's headers, and conda-forge has Apple's own linker and its tools.
# Arguments name CMake's targets. CLANG_TIDY is a command that then checks the files that only macOS builds.
set -euo pipefail
cd "$(dirname "$0")/.."

zig=$(python -c 'import ziglang; print(ziglang.__path__[0])')
tools=$PWD/build/macos-tools
apple=$tools/bin/arm64-apple-darwin20.0.0
[ -x "$apple-ld" ] ||
    micromamba create --quiet --yes --prefix "$tools" --channel conda-forge cctools_impl_osx-arm64 ld64_osx-arm64

# An SDK with only the C library. The linker does not know the newest processors that its stub names. The stub also
# stands in for the divisions of complex numbers, which a Mac's compiler brings along.
sdk=$tools/sdk
mkdir -p "$sdk/usr/lib" "$sdk/System/Library/Frameworks"
ln -sfn "$zig/lib/libc/include/any-darwin-any" "$sdk/usr/include"
sed 's/arm64e\.x1-/arm64-/g; s/\b_pthread_create,/& ___divsc3, ___divdc3,/' "$zig/lib/libc/darwin/libSystem.tbd" |
    tee "$sdk"/usr/lib/lib{System,m,pthread}.tbd >/dev/null

# A compiler that is used as a Mac's `cc` is. It finds `ld` and `ar` by their plain names.
mkdir -p "$tools/mac"
for tool in ar install_name_tool ld nm otool ranlib strip; do
    ln -sf "$apple-$tool" "$tools/mac/$tool"
done
flags=(--target=arm64-apple-macos14 -isysroot "$sdk")
printf '#!/bin/sh\nexec %s "$@"\n' "${zig@Q}/zig clang ${flags[*]@Q} -resource-dir ${zig@Q}/lib -B ${tools@Q}/mac" \
    >"$tools/mac/cc"
chmod +x "$tools/mac/cc"

# A build type with no flags of its own, since -O0 is the quickest.
env -u CMAKE_C_COMPILER_LAUNCHER cmake -G Ninja -S . -B build/macos --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DFRIT_WERROR=ON -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_OSX_SYSROOT="$sdk" -DCMAKE_C_COMPILER="$tools/mac/cc" \
    -DCMAKE_{AR="$tools"/mac/ar,RANLIB="$tools"/mac/ranlib,STRIP="$tools"/mac/strip} \
    -DCMAKE_INSTALL_NAME_TOOL="$tools/mac/install_name_tool"
[ $# -gt 0 ] || set -- frit frit_cli
# `strip` runs the linker on each object, without the SDK.
cmake --build build/macos --parallel "${JOBS:-$(nproc)}" --target "$@" | sed '/^ld: warning: directory not found/d'

# An older Clang takes a target that names no environment for one of every environment.
if [ -n "${CLANG_TIDY:-}" ]; then
    $CLANG_TIDY src/base/os/macos/*.c -- -std=c11 -Isrc -Iinclude "${flags[@]}" --target=arm64-apple-macos14-gnu
fi
