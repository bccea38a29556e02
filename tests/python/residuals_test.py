"""The gradient of a scan stacks only what it cannot cheaply compute again."""

import jax
import jax.numpy as jnp
import numpy as np


def loss(xs):
    def step(h, x):
        return jax.nn.sigmoid(h + x) * jnp.tanh(h - x), None

    return jax.lax.scan(step, jnp.zeros(xs.shape[1:]), xs)[0].sum()


def test_the_slopes_of_a_sigmoid_and_a_tanh_are_not_stacked():
    xs = np.random.default_rng(0).standard_normal((100, 1000), np.float32)
    gradient = jax.jit(jax.grad(loss))
    # JAX asks for four stacks: each function's value, and its slope.
    assert gradient.lower(xs).compile().memory_analysis().temp_size_in_bytes < 2.5 * xs.nbytes
    expected = gradient(jax.device_put(xs, jax.devices("xla")[0]))
    np.testing.assert_allclose(gradient(xs), expected, rtol=1e-4, atol=1e-6)
