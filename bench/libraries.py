"""Programs of the scientific libraries that people use with JAX, in f64. Each imports its library when it is made."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workload import Array, Workload

KEY = np.array([0, 7], np.uint32)


def normal(*shape: int, seed: int = 1) -> Array:
    return np.random.default_rng(seed).standard_normal(shape)


def uniform(*shape: int, seed: int = 1) -> Array:
    return np.random.default_rng(seed).random(shape)


def in_f64(function: Callable[..., Any], *arguments: Array) -> Workload:
    return Workload(function, arguments, needs_x64=True, tolerance=1e-6)


def numpyro_nuts(rows: int = 2000, groups: int = 50, features: int = 8, draws: int = 40) -> Workload:
    """A regression with an intercept and a slope for each group."""
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import NUTS, init_to_feasible

    def model(x: Array, group: Array, y: Array) -> None:
        beta: Array = numpyro.sample("beta", dist.Normal(0, 1).expand([features]).to_event(1))
        scale: Array = numpyro.sample("scale", dist.HalfNormal(1).expand([2]).to_event(1))
        noise: Array = numpyro.sample("noise", dist.HalfNormal(1))
        with numpyro.plate("groups", groups):
            a: Array = numpyro.sample("a", dist.Normal(0, scale[0]))
            b: Array = numpyro.sample("b", dist.Normal(0, scale[1]))
        numpyro.sample("y", dist.StudentT(5, x @ beta + a[group] + b[group] * x[:, 0], noise), obs=y)

    def sample(key: Array, *data: Array) -> Any:
        kernel = NUTS(
            model,
            step_size=0.005,
            adapt_step_size=False,
            adapt_mass_matrix=False,
            max_tree_depth=6,
            init_strategy=init_to_feasible,
        )

        def step(state: Any, _: None) -> Any:
            state = kernel.sample(state, data, {})
            return state, (state.z["beta"], state.num_steps)

        return lax.scan(step, kernel.init(key, 0, None, data, {}), length=draws)[1]

    x, group = normal(rows, features), (groups * uniform(rows, seed=2)).astype(np.int32)
    y = x @ normal(features, seed=3) + normal(groups, seed=4)[group] + normal(groups, seed=5)[group] * x[:, 0]
    return in_f64(sample, KEY, x, group, y + normal(rows, seed=6))


def blackjax_hmc(rows: int = 1000, features: int = 25, chains: int = 16, draws: int = 25) -> Workload:
    """Vmapped chains for a logistic regression."""
    import blackjax

    def sample(key: Array, x: Array, y: Array, start: Array) -> Any:
        def density(w: Array) -> Array:
            logits = x @ w
            return (y * logits - jnp.logaddexp(0, logits)).sum() - 0.5 * w @ w

        hmc = blackjax.hmc(density, 0.01, jnp.ones(features), 20)

        def step(state: Any, key: Array) -> Any:
            state, _ = hmc.step(key, state)
            return state, state.position

        def chain(key: Array, w: Array) -> Any:
            return lax.scan(step, hmc.init(w), jax.random.split(key, draws))[1]

        return jax.vmap(chain)(jax.random.split(key, chains), start)

    x = normal(rows, features)
    y = (x @ normal(features, seed=2) + normal(rows, seed=3) > 0).astype(np.int32)
    return in_f64(sample, KEY, x, y, 0.1 * normal(chains, features, seed=4))


def solve(slope: Any, solver: Any, end: float, step: float, tolerance: float, y: Array, **options: Any) -> Any:
    import diffrax

    times = diffrax.SaveAt(ts=jnp.linspace(0, end, 20))
    controller = diffrax.PIDController(tolerance, tolerance)
    return diffrax.diffeqsolve(
        diffrax.ODETerm(slope), solver, 0.0, end, step, y, saveat=times, stepsize_controller=controller, **options
    ).ys


def diffrax_adjoint(batch: int = 256) -> Workload:
    """The gradient through adaptive Tsit5 solves of a predator and its prey, with checkpoints."""
    import diffrax

    def slope(t: Array, y: Array, p: Array) -> Array:
        return jnp.stack([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])

    def loss(p: Array, starts: Array) -> Array:
        paths = jax.vmap(lambda y: solve(slope, diffrax.Tsit5(), 10.0, 0.1, 1e-7, y, args=p, max_steps=512))(starts)
        return ((paths - 1) ** 2).mean()

    return in_f64(jax.value_and_grad(loss), np.array([1.5, 1, 1, 3]), 1 + uniform(batch, 2))


def diffrax_stiff(cells: int = 40) -> Workload:
    """A Brusselator with diffusion, by an implicit method."""
    import diffrax

    def spread(w: Array) -> Array:
        return 0.02 * cells**2 * (jnp.roll(w, 1) - 2 * w + jnp.roll(w, -1))

    def slope(t: Array, y: Array, _: None) -> Array:
        u, v = y[:cells], y[cells:]
        return jnp.concatenate([1 + u * u * v - 4 * u + spread(u), 3 * u - u * u * v + spread(v)])

    start = np.concatenate([1 + np.sin(np.linspace(0, 6.28, cells)), np.full(cells, 3.0)])
    return in_f64(lambda y: solve(slope, diffrax.Kvaerno5(), 20.0, 1e-3, 1e-8, y), start)


def tinygp_dense(n: int = 2000) -> Workload:
    """The gradient of a Gaussian process's likelihood."""
    import tinygp

    def likelihood(p: Array, x: Array, y: Array) -> Array:
        kernel = jnp.exp(p[0]) * tinygp.kernels.ExpSquared(jnp.exp(p[1]))
        return tinygp.GaussianProcess(kernel, x, diag=0.01 + jnp.exp(p[2])).log_probability(y)

    x = 10 * uniform(n, 2)
    return in_f64(jax.value_and_grad(likelihood), np.array([0.1, 0.2, -2]), x, np.sin(x).sum(1) + 0.3 * normal(n))


def jaxmd_fluid(side: int = 12, steps: int = 20) -> Workload:
    """A Lennard-Jones fluid. Its list of neighbours is built once in the call, and kept up to date."""
    from jax_md import energy, simulate, space

    box = 1.125 * side + 0.75
    displacement, shift = space.periodic(box)
    lattice = (np.indices((side,) * 3).reshape(3, -1).T + 0.5) * box / side
    neighbours, potential = energy.lennard_jones_neighbor_list(displacement, box, dr_threshold=0.3)
    init, advance = simulate.nve(potential, shift, 2e-3)
    with jax.enable_x64():
        stale = neighbours.allocate(jnp.asarray(lattice), extra_capacity=8)
        stale = stale.set(reference_position=stale.reference_position + 1)

    def step(_: int, carry: Any) -> Any:
        state, near = carry
        near = near.update(state.position)
        return advance(state, neighbor=near), near

    def run(key: Array, jitter: Array) -> Any:
        x = lattice + jitter
        near = stale.update(x)
        state, near = lax.fori_loop(0, steps, step, (init(key, x, kT=1.0, neighbor=near), near))
        return state.position, state.momentum, near.did_buffer_overflow

    return in_f64(run, KEY, 0.02 * normal(side**3, 3))


def ott_sinkhorn(n: int = 1000, iterations: int = 30) -> Workload:
    from ott.geometry import pointcloud
    from ott.solvers import linear

    def transport(x: Array, y: Array) -> Any:
        out = linear.solve(
            pointcloud.PointCloud(x, y, epsilon=0.1), min_iterations=iterations, max_iterations=iterations
        )
        return out.reg_ot_cost, out.f, out.g

    return in_f64(transport, normal(n, 3), 1 + uniform(n, 3))


def dynamiqs_lindblad(levels: int = 48) -> Workload:
    """A driven, lossy Kerr oscillator."""
    import dynamiqs as dq

    def evolve(p: Array) -> Any:
        a = dq.destroy(levels)
        h = 0.02 * p[0] * a.dag() @ a.dag() @ a @ a + p[1] * (a + a.dag())
        start, times = dq.coherent(levels, 2.0), jnp.linspace(0, 5, 20)
        method = dq.method.Tsit5(1e-8, 1e-8)
        return dq.mesolve(
            h, [jnp.sqrt(p[2]) * a], start, times, exp_ops=[a.dag() @ a], method=method, progress_meter=False
        ).expects

    return in_f64(evolve, np.array([1, 1, 0.3]))


WORKLOADS: list[Callable[[], Workload]] = [
    numpyro_nuts,
    blackjax_hmc,
    diffrax_adjoint,
    diffrax_stiff,
    tinygp_dense,
    jaxmd_fluid,
    ott_sinkhorn,
    dynamiqs_lindblad,
]
