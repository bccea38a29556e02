"""Simple programs that XLA's users have found to be slow, each with the plain NumPy or PyTorch way to do the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from workload import Array, Workload, integers, uniform


def beside_numpy(
    function: Callable[..., Any], plain: Callable[..., Any], *arguments: Array, x64: bool = False
) -> Workload:
    return Workload(function, arguments, "NumPy", lambda: partial(plain, *arguments), needs_x64=x64)


def convolutions(x: Array, w: Array, trips: int, groups: int) -> Workload:
    """Channels come first, and the size is kept."""

    def convolve(_: Any, x: Array, w: Array) -> Array:
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", feature_group_count=groups)

    def prepare_torch() -> Callable[[], object]:
        import torch

        def run() -> Array:
            y = torch.from_numpy(x)
            for _ in range(trips):
                y = torch.nn.functional.conv2d(y, torch.from_numpy(w), padding=1, groups=groups)
            return y

        return run

    function = (
        partial(convolve, None) if trips == 1 else lambda x, w: lax.fori_loop(0, trips, partial(convolve, w=w), x)
    )
    return Workload(function, (x, w), "PyTorch", prepare_torch)


def scan_3x3(steps: int = 2000) -> Workload:
    def plain(matrices: Array) -> Array:
        carry = matrices[0]
        for m in matrices:
            carry = 0.3 * carry @ m + m
        return carry

    def scanned(matrices: Array) -> Array:
        return lax.scan(lambda carry, m: (0.3 * carry @ m + m, None), matrices[0], matrices)[0]

    return beside_numpy(scanned, plain, uniform(steps, 3, 3).astype(np.float64), x64=True)


def scalar_while(n: int = 4_000_000) -> Workload:
    def plain(x: Array) -> int:
        total = 0
        for value in x.tolist():
            total = value - total if value > total else total + 1
        return total

    def looped(x: Array) -> Array:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            i, total = state
            return i + 1, jnp.where(x[i] > total, x[i] - total, total + 1)

        return lax.while_loop(lambda state: state[0] < n, step, (0, 0))[1]

    return beside_numpy(looped, plain, integers(100, n))


def convolution_in_loop() -> Workload:
    return convolutions(uniform(1, 32, 64, 64), uniform(32, 32, 3, 3) / 144, trips=20, groups=1)


def depthwise_channels_first() -> Workload:
    return convolutions(uniform(1, 512, 124, 124), uniform(512, 1, 3, 3), trips=1, groups=512)


def argsort_columns() -> Workload:
    return beside_numpy(partial(jnp.argsort, axis=0), partial(np.argsort, axis=0), uniform(100, 10_000))


def cube_sum() -> Workload:
    return beside_numpy(partial(jnp.sum, axis=0), partial(np.sum, axis=0), uniform(128, 128, 128))


def rotate_vectors() -> Workload:
    return beside_numpy(jnp.matmul, np.matmul, uniform(1_000_000, 3), uniform(3, 3))


WORKLOADS: list[Callable[[], Workload]] = [
    scan_3x3,
    scalar_while,
    convolution_in_loop,
    depthwise_channels_first,
    argsort_columns,
    cube_sum,
    rotate_vectors,
]
