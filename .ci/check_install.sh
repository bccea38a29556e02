#!/usr/bin/env bash
# Installs Frit outside the checkout, in each way that a user can. `make test-install` builds the wheels, and runs this.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset JAX_PLATFORMS PYTHONPATH

echo "The wheels"
python -m venv clean
clean/bin/pip install --quiet --disable-pip-version-check --no-compile "$checkout"/dist/frit-*_x86_64.whl \
    flatbuffers pytest
PYTHONPATH=$checkout/tests/python clean/bin/python -m pytest "$checkout/tests/install"

echo "The C library, with no Python"
# The PATH has only these programs, and BIN keeps the Makefile from adding those of .venv. This CMake is the program
# behind .venv's launcher. Another release would order the flags otherwise, and ccache would compile everything again.
mkdir programs
ln -s "$(python -c 'import cmake; print(cmake.CMAKE_BIN_DIR)')/cmake" programs
for name in ar as cc ld make nproc ranlib sh strip uname ${CMAKE_C_COMPILER_LAUNCHER:-}; do
    ln -s "$(command -v "$name")" programs
done
rm -rf "$checkout/build/no-python"
PATH=$scratch/programs make --silent -C "$checkout" install PREFIX="$scratch/prefix" BIN=none \
    INSTALL_BUILD=build/no-python >/dev/null
cc -I prefix/include "$checkout/examples/c/run_exported.c" prefix/lib*/libfrit.a -lm -pthread -o run_exported
clean/bin/python "$checkout/examples/c/export.py" shares.jax >expected
./run_exported shares.jax | diff expected -
prefix/bin/frit --version
