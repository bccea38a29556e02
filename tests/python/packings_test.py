"""Weights that are packed ahead of time never make a result stale."""

import ctypes

import jax
import jax.numpy as jnp
import numpy as np
import pytest

RNG = np.random.default_rng(0)
CALLS = 5  # An argument is packed in the third.


def whole(*shape):
    return RNG.integers(-3, 4, shape).astype(np.float32)


def expect(function, arguments, expected):
    for _ in range(CALLS):
        np.testing.assert_array_equal(function(*arguments), expected)


@pytest.fixture
def layer():
    x = whole(64, 300)
    return x, jax.jit(lambda w: x @ w)


def test_new_weights_at_the_same_address(layer):
    x, f = layer
    for _ in range(3):
        w = whole(300, 200)
        expect(f, [jnp.asarray(w)], x @ w)


def test_weights_that_a_donation_overwrites(layer):
    x, f = layer
    w = whole(300, 200)
    held, step = jnp.asarray(w), jax.jit(lambda w: w + 1, donate_argnums=0)
    for i in range(3):
        expect(f, [held], x @ (w + i))
        held = step(held)


def test_weights_that_are_written_through_their_address(layer):
    x, f = layer
    w = whole(300, 200)
    held = jnp.asarray(w)
    expect(f, [held], x @ w)
    view = np.ctypeslib.as_array((ctypes.c_float * w.size).from_address(held.unsafe_buffer_pointer()))
    for i in (1, 2):
        view += 1
        expect(f, [held], x @ (w + i))


def test_weights_that_the_host_lends(layer):
    x, f = layer
    w = whole(300, 200)
    held = jax.dlpack.from_dlpack(w, copy=False)
    for _ in range(2):
        expect(f, [held], x @ w)
        w += 1


def test_weights_that_change_between_runs_of_an_inner_loop():
    xs, w = whole(6, 64, 300), whole(300, 200)

    def outer(w, _):
        return w + 1, jax.lax.scan(lambda total, x: (jnp.maximum(total, x @ w), None), jnp.zeros((64, 200)), xs)[0]

    expected = [np.maximum((xs @ (w + i)).max(0), 0) for i in range(3)]
    expect(jax.jit(lambda w: jax.lax.scan(outer, w, length=3)[1]), [jnp.asarray(w)], expected)


def test_each_layer_of_a_stack():
    x, stack = whole(64, 200), whole(4, 200, 200)
    f = jax.jit(lambda stack: jax.lax.scan(lambda y, w: (jnp.clip(y @ w, -2, 2), None), x, stack)[0])
    y = x
    for w in stack:
        y = np.clip(y @ w, -2, 2)
    expect(f, [jnp.asarray(stack)], y)
