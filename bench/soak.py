"""Watches resident memory and the count of mappings over many runs, and many compiles of programs that are dropped."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np

CHECKPOINTS = 10
# After the first tenth, which warms the allocators up. Over 100,000 calls, this is 12 bytes for each.
ALLOWED_KIB = 1024
ALLOWED_MAPPINGS = 4


def holdings() -> tuple[int, int]:
    """Resident KiB, and mappings."""
    resident = Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]
    return int(resident), len(Path("/proc/self/maps").read_text().splitlines())


def stays_flat(name: str, action: Callable[[int], None], count: int) -> bool:
    seen = []
    for checkpoint in range(CHECKPOINTS):
        for index in range(count * checkpoint // CHECKPOINTS, count * (checkpoint + 1) // CHECKPOINTS):
            action(index)
        seen.append(holdings())
    kib, mappings = (last - first for first, last in zip(seen[0], seen[-1], strict=True))
    print(f"{count:,} {name}: {kib:+} KiB resident and {mappings:+} mappings since the first tenth", flush=True)
    return kib <= ALLOWED_KIB and mappings <= ALLOWED_MAPPINGS


def step(w: jax.Array, x: jax.Array) -> jax.Array:
    def descend(_: int, w: jax.Array) -> jax.Array:
        gradient: jax.Array = jax.grad(lambda w: jnp.tanh(x @ w).sum())(w)
        return w - 0.01 * gradient

    trained: jax.Array = jax.lax.fori_loop(0, 2, descend, w)
    return trained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    count = parser.parse_args().count
    x = np.ones((64, 64), np.float32)
    donating, device = jax.jit(step, donate_argnums=0), jax.devices()[0]

    def run(_: int) -> None:
        np.asarray(donating(jnp.array(x), x))

    # JAX's caches would keep each program, so this goes to the plugin directly, with another size each time.
    text = jax.jit(lambda x: jnp.tanh(x @ x.T).sum(0)).lower(np.ones((7, 12345), np.float32)).as_text()
    options = jax.extend.backend.get_compile_options(1, 1)

    def compile_and_drop(index: int) -> None:
        device.client.compile_and_load(text.replace("12345", str(8 + index)), [device], options)

    verdicts = [stays_flat("runs", run, count), stays_flat("compiles", compile_and_drop, count)]
    sys.exit(0 if all(verdicts) else "Something grows.")


if __name__ == "__main__":
    main()
