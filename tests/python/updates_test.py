"""A trip costs what it touches: in the gradients of lookups and updates, and under masks."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from plans import whole_passes

SIZE, TRIPS, BATCH = 8192, 6, 2


def compile_and_compare(function, arguments, tmp_path):
    """Returns the folder of the dump."""
    with jax.default_device(jax.devices("xla")[0]):
        expected = jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})(*arguments)
    compiled = jax.jit(function).lower(*arguments).compile({"frit_dump": str(tmp_path)})
    np.testing.assert_allclose(compiled(*arguments), expected, rtol=1e-4, atol=1e-4)
    return next(tmp_path.iterdir())


def looks_up(v, h, t):
    return v, jnp.tanh(h * v[t] + v[jnp.stack([t, t, 3])].sum())


def looks_up_in_a_branch(v, h, t):
    return v, lax.cond(t % 2 == 0, lambda: looks_up(v, h, t)[1], lambda: h) + v[t // 2]


def looks_up_in_a_loop(v, h, t):
    return v, lax.fori_loop(0, 3, lambda k, h: looks_up(v, h, t + k)[1], h)


def updates_a_slice(v, h, t):
    part = lax.dynamic_slice(v, (t + 1,), (4,))
    return lax.dynamic_update_slice(v, jnp.sin(part) * h, (t,)), part.sum()


def selects_an_update(v, h, t):
    return jnp.where(t % 2 == 0, v.at[t].set(h * v[t - 1]), v), h + v[t]


def updates_in_a_branch(v, h, t):
    return lax.cond(t % 2 == 0, updates_a_slice, lambda v, h, _: (v, h), v, h, t)


def updates_by_a_mask(v, h, t):
    """Newer releases of JAX pass a NumPy array in as an argument, whose elements no compiler can know."""
    is_hidden = getattr(jax.config, "jax_use_simplified_jaxpr_constants", True)
    return jnp.where((jnp if is_hidden else np).arange(SIZE) == t, h, v), h * v[t - 1]


def loss_of(step):
    def loss(v, places):
        v, h = lax.scan(lambda state, t: (step(*state, t), None), (v, 0.5), places)[0]
        return h + (v * v).sum()

    return loss


@pytest.mark.parametrize(
    ("step", "batch"),
    [
        *((step, ()) for step in [looks_up, looks_up_in_a_branch, looks_up_in_a_loop, updates_by_a_mask]),
        *((step, (BATCH,)) for step in [updates_a_slice, selects_an_update, updates_in_a_branch]),
    ],
)
def test_no_trip_of_a_gradient_rewrites_the_whole_array(step, batch, tmp_path):
    v = np.random.default_rng(0).standard_normal((*batch, SIZE), "f")
    places = np.broadcast_to(np.int32([4, 5, 4, 2, SIZE - 2, 3]), (*batch, TRIPS))
    gradient = jax.grad(loss_of(step))
    dump = compile_and_compare(jax.vmap(gradient) if batch else gradient, (v, places), tmp_path)
    plan = (dump / "plan.txt").read_text()
    in_loops = [line for line in whole_passes(plan, SIZE) if re.match(r" {8}| {4}\d", line)]
    assert not in_loops, plan


@pytest.mark.parametrize("rate", [0.5, np.inf])
def test_a_rate_that_is_not_finite_reaches_the_whole_table(rate, tmp_path):
    def descend(v, rate, places):
        return lax.scan(lambda v, t: (v - rate * jax.grad(lambda v: (v[t] ** 2).sum())(v), None), v, places)[0]

    compile_and_compare(descend, (np.ones(SIZE, "f"), np.float32(rate), np.int32([[1, 1, 7]] * 2)), tmp_path)


def sums_a_range(a, x, inside):
    return x + jnp.where(inside, x, 0).sum() / 100


def multiplies_a_range(a, x, inside):
    return x + a @ (x * inside) / 100


def updates_a_range(a, x, inside):
    return jnp.where(inside, x + a[0], x)


@pytest.mark.parametrize(
    ("step", "odd"), [(sums_a_range, 1), (multiplies_a_range, 1), (multiplies_a_range, np.inf), (updates_a_range, 1)]
)
def test_a_mask_bounds_its_loop(step, odd, tmp_path):
    def run(a, x):
        j = jnp.arange(len(x))
        return lax.fori_loop(0, 16, lambda i, x: step(a, x, (j >= 9 * i) & (j < 150 - i)), x)

    rng = np.random.default_rng(0)
    a = rng.standard_normal((200, 200), "f")
    a[3, -1] = odd  # It is outside every range.
    dump = compile_and_compare(run, (a, rng.standard_normal(200, "f")), tmp_path)
    assert any("bounded by a mask" in kernel.read_text() for kernel in dump.glob("kernels/*.txt"))
