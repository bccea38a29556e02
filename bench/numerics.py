"""Scientific and data workloads."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workload import Array, Workload, integers, uniform


def matmul(n: int = 1024) -> Workload:
    return Workload(jnp.matmul, (uniform(n, n) - 0.5, uniform(n, n, seed=2) - 0.5), is_dense=True)


def black_scholes(n: int = 4_000_000) -> Workload:
    def price(spot: Array, strike: Array, years: Array) -> Array:
        spread = 0.3 * jnp.sqrt(years)
        d = (jnp.log(spot / strike) + 0.065 * years) / spread
        cdf = jax.scipy.stats.norm.cdf
        return spot * cdf(d) - strike * jnp.exp(-0.02 * years) * cdf(d - spread)

    return Workload(price, (5 + 25 * uniform(n), 1 + 99 * uniform(n, seed=2), 0.25 + 9 * uniform(n, seed=3)))


def softmax_layernorm(rows: int = 4096, width: int = 1024) -> Workload:
    def f(x: Array) -> Array:
        return jax.nn.softmax((x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5))

    return Workload(f, (uniform(rows, width),))


def heat_stencil(n: int = 512, steps: int = 200) -> Workload:
    def step(_: Array, u: Array) -> Array:
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        return u.at[1:-1, 1:-1].add(0.2 * (around - 4 * u[1:-1, 1:-1]))

    return Workload(lambda u: lax.fori_loop(0, steps, step, u), (uniform(n, n),))


def oscillator_rk4(steps: int = 100_000, dt: float = 1e-3) -> Workload:
    def slope(s: Array) -> Array:
        return jnp.stack([s[1], (1 - s[0] ** 2) * s[1] - s[0]])

    def step(s: Array, _: None) -> tuple[Array, Array]:
        a = slope(s)
        b = slope(s + dt / 2 * a)
        c = slope(s + dt / 2 * b)
        s = s + dt / 6 * (a + 2 * b + 2 * c + slope(s + dt * c))
        return s, s

    # Rounding shifts the phase.
    return Workload(lambda s: lax.scan(step, s, length=steps)[1], (np.array([2, 0], np.float32),), tolerance=1e-3)


def nbody(n: int = 4096) -> Workload:
    def acceleration(x: Array, mass: Array) -> Array:
        d = x[None] - x[:, None]
        return (d * (mass * ((d * d).sum(-1) + 0.01) ** -1.5)[..., None]).sum(1)

    return Workload(acceleration, (uniform(n, 3), uniform(n, seed=2)))


def nearest_neighbours(points: int = 50_000, queries: int = 500) -> Workload:
    def search(q: Array, x: Array) -> Any:
        return lax.top_k(-((q[:, None] - x[None]) ** 2).sum(-1), 10)

    # Rounding can swap two neighbours that are all but tied.
    return Workload(search, (uniform(queries, 16), uniform(points, 16, seed=2)), tolerance=1e-3)


def sort_scan_scatter(n: int = 1_000_000) -> Workload:
    def f(x: Array, bins: Array) -> Any:
        order = jnp.argsort(x)
        return order, jnp.cumsum(x[order]), jax.ops.segment_sum(x, bins, 1000)

    return Workload(f, (uniform(n, seed=2), integers(1000, n)))


def monte_carlo(paths: int = 20_000, steps: int = 250) -> Workload:
    def payoff(key: Array) -> Array:
        walk = jnp.cumsum(0.01 * jax.random.normal(key, (paths, steps)), 1)
        return jnp.maximum(jnp.exp(walk).mean(1) - 1, 0).mean()

    return Workload(payoff, (np.array([0, 7], np.uint32),))


WORKLOADS: list[Callable[[], Workload]] = [
    matmul,
    black_scholes,
    softmax_layernorm,
    heat_stencil,
    oscillator_rk4,
    nbody,
    nearest_neighbours,
    sort_scan_scatter,
    monte_carlo,
]
