#!/usr/bin/env bash
# Builds a wheel from the git URL of the last commit, installs it into a clean environment outside the checkout, and runs
# a JAX script there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset JAX_PLATFORMS PYTHONPATH
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# The script computes before it imports frit, so JAX has to find the plugin by itself.
cat >script.py <<'END'
import sys

import jax
import jax.numpy as jnp

gradient = jax.jit(jax.grad(lambda x: jnp.sum(jnp.maximum(x @ x, 0))))(jnp.arange(4.0).reshape(2, 2))
assert "frit" in gradient.device.client.platform_version, gradient.device
assert gradient.tolist() == [[3, 7], [5, 9]], gradient

import frit

assert frit.__file__.startswith(sys.prefix), frit.__file__
print(frit.stats())
END

"${PYTHON:-python3}" -m venv clean
clean/bin/pip wheel --no-deps --wheel-dir dist "git+file://$checkout"
clean/bin/pip install --no-compile dist/*.whl
clean/bin/python script.py
clean/bin/frit --help >/dev/null
