"""One large step of each kind, in the shapes that are hardest to share among threads."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workload import Array, Workload, integers, uniform

LONG = 1 << 24


def definite(order: int) -> Array:
    return uniform(order, order) / order + 2 * np.eye(order, dtype=np.float32)


def of(function: Callable[..., Any], arguments: Callable[[], tuple[Array, ...]]) -> Callable[[], Workload]:
    return lambda: Workload(function, arguments())


STEPS = {
    "map": of(jnp.tanh, lambda: (uniform(LONG),)),
    "map of few rows": of(lambda x, y: jnp.tanh(x * y), lambda: (uniform(3, LONG // 4), uniform(3, 1))),
    "transpose": of(jnp.transpose, lambda: (uniform(4096, 4096),)),
    "sum": of(lambda x: jnp.tanh(x).sum(), lambda: (uniform(LONG),)),
    "sum of columns": of(lambda x: jnp.tanh(x).sum(0), lambda: (uniform(LONG // 64, 64),)),
    "softmax of few rows": of(jax.nn.softmax, lambda: (uniform(8, LONG // 8),)),
    "argmax": of(jnp.argmax, lambda: (uniform(LONG),)),
    "scan": of(jnp.cumsum, lambda: (uniform(LONG),)),
    "scan of columns": of(lambda x: jnp.cumsum(x, 0), lambda: (uniform(LONG // 256, 256),)),
    "histogram": of(lambda i: jnp.zeros(1000).at[i].add(1), lambda: (integers(1000, LONG),)),
    "scatter of rows": of(
        lambda i, x: jnp.zeros((50_000, 256)).at[i].add(x), lambda: (integers(50_000, 65_536), uniform(65_536, 256))
    ),
    "scatter to unique places": of(
        lambda i, x: jnp.zeros_like(x).at[i].set(x, unique_indices=True),
        lambda: (np.random.default_rng(0).permutation(LONG // 4).astype(np.int32), uniform(LONG // 4)),
    ),
    "sort": of(jnp.sort, lambda: (uniform(LONG // 4),)),
    "top-k": of(lambda x: lax.top_k(x, 100), lambda: (uniform(LONG),)),
    "fft": of(jnp.fft.fft, lambda: (uniform(LONG // 4).astype(np.complex64),)),
    "fft of an image": of(jnp.fft.rfft2, lambda: (uniform(2048, 2048),)),
    "square product": of(jnp.matmul, lambda: (uniform(2048, 2048), uniform(2048, 2048))),
    "long product": of(lambda x, y: x.T @ y, lambda: (uniform(65_536, 256), uniform(65_536, 256))),
    "tall product": of(jnp.matmul, lambda: (uniform(65_536, 256), uniform(256, 64))),
    "product with a vector": of(jnp.matmul, lambda: (uniform(4096, 4096), uniform(4096))),
    "cholesky": of(jnp.linalg.cholesky, lambda: (definite(3072),)),
    "lu": of(lax.linalg.lu, lambda: (definite(3072),)),
    "triangular solve": of(jax.scipy.linalg.solve_triangular, lambda: (definite(2048), uniform(2048, 2048))),
}
