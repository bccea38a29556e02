"""What every workload gives the runner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any  # Of NumPy, JAX or PyTorch.


@dataclass(frozen=True)
class Workload:
    function: Callable[..., Any]  # For jax.jit.
    arguments: tuple[Any, ...]
    rival: str = ""  # Another way to do the same, and what prepares a call of it.
    prepare_rival: Callable[[], Callable[[], object]] | None = None
    is_dense: bool = False  # Nearly all its arithmetic is matmul or convolution.
    needs_x64: bool = False
    tolerance: float = 1e-4  # Of each result against XLA's, as a relative norm.


def uniform(*shape: int, seed: int = 1) -> Array:
    return np.random.default_rng(seed).random(shape, np.float32)


def integers(limit: int, *shape: int) -> Array:
    return np.random.default_rng(1).integers(0, limit, shape, np.int32)
