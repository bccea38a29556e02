"""Gradients through functions from JAX, in the C API's graphs."""

import ctypes
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from graph import Graph, handles
from jax import lax

from frit._library import FritError, check, function, make
from frit._runtime import context

X = np.array([0.3, -1.2, 2.6], np.float32)
W = np.array([1.5, 0.5, -2.0], np.float32)


@jax.custom_vjp
def clip_gradient(bound, x):
    return x


clip_gradient.defvjp(lambda bound, x: (x, bound), lambda bound, g: (2 * g, jnp.clip(g, -bound, bound)))


@jax.custom_jvp
def surrogate_step(x):
    return (x > 0).astype(x.dtype)


surrogate_step.defjvps(lambda t, _, x: t * jnp.cos(x))


def half_stopped(x):
    return x * lax.stop_gradient(x)


def export(f, *arguments, order=1, **options):
    return jax.export.export(jax.jit(f), **options)(*arguments).serialize(vjp_order=order)


def loss_of(g, *values):
    first, *rest = (g.sum(g.reshape(g.sin(value), (-1,)), (0,), False) for value in values)
    return g.add(first, loss_of(g, *values[1:])) if rest else first


def jax_loss(*values):
    return sum(jnp.sin(value).sum() for value in values)


def assert_all_close(found, expected):
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize(
    "f",
    [
        half_stopped,
        lambda x: x + lax.stop_gradient(jnp.round(x) - x),
        lambda x: clip_gradient(jnp.full(3, 0.25), x * x),
        lambda x: surrogate_step(x) * x,
        lambda x: lax.scan(lambda c, y: (jnp.tanh(c + y), c * y), 0.5, jnp.sort(x))[1],
        lambda x: jnp.abs(jnp.fft.fft(x)),
    ],
    ids=["stop_gradient", "straight_through", "custom_vjp", "custom_jvp", "sort_and_loop", "fft"],
)
def test_two_orders_are_those_of_jax(f):
    g = Graph()
    x = g.given(X)
    (first,) = g.gradients(loss_of(g, *g.call(export(f, X, order=2), [x])), [x])
    (second,) = g.gradients(loss_of(g, first), [x])
    # At the second order, JAX itself applies a custom VJP once more if the function is exported than if it is not.
    exported = jax.export.export(jax.jit(f))(X).call
    curvature = jax.grad(lambda x: jax_loss(jax.grad(lambda x: jax_loss(exported(x)))(x)))
    assert_all_close(g.evaluate(first, second), [jax.grad(lambda x: jax_loss(f(x)))(X), curvature(X)])


def test_the_gradient_is_the_known_one():
    g = Graph()
    x = g.given(X)
    loss = g.sum(*g.call(export(half_stopped, X), [x]), (0,), False)
    np.testing.assert_array_equal(*g.evaluate(*g.gradients(loss, [x])), X)


def mixed(unused, x, places, key, w):
    noise = jax.random.uniform(jax.random.wrap_key_data(key), x.shape)
    return jnp.argmax(x), half_stopped(x)[places] * noise, places, w * x, jnp.exp(w)


@pytest.mark.parametrize("gives_unused", [False, True])
def test_integers_unused_arguments_and_several_results(gives_unused):
    arrays = (W, X, np.array([2, 2, 0], np.int32), np.array([1, 2], np.uint32), W)
    g = Graph()
    unused, x, places, key, w = map(g.given, arrays)
    results = g.call(export(mixed, *arrays, order=2), [unused] * gives_unused + [x, places, key, w], 5)
    first = g.gradients(loss_of(g, results[1], results[3]), [unused, x, w])
    second = g.gradients(loss_of(g, *first), [unused, x, w])

    expected = jax.grad(lambda u, x, w: jax_loss(*mixed(u, x, *arrays[2:4], w)[1:4:2]), (0, 1, 2))
    curvature = jax.grad(lambda *xs: jax_loss(*expected(*xs)), (0, 1, 2))
    assert_all_close(g.evaluate(*first, *second), [*expected(W, X, W), *curvature(W, X, W)])


def test_an_argument_that_only_the_vjp_uses():
    bound = np.abs(W) / 4
    identity, clipping = (jax.export.export(jax.jit(f))(bound, X) for f in (lambda _, x: x, clip_gradient))
    source = dataclasses.replace(identity, _get_vjp=lambda _: clipping.vjp()).serialize(vjp_order=1)
    g = Graph()
    inputs = [g.given(bound), g.given(X)]
    found = g.evaluate(*g.gradients(loss_of(g, *g.call(source, inputs)), inputs))
    assert_all_close(found, [2 * np.cos(X), np.clip(np.cos(X), -bound, bound)])

    (y,) = g.call(source, inputs[1:])
    np.testing.assert_array_equal(*g.evaluate(y), X)
    with pytest.raises(FritError, match=r"needs its argument 0.*all the function's arguments"):
        g.evaluate(*g.gradients(loss_of(g, y), inputs[1:]))


def test_calls_in_a_chain_and_one_tensor_twice():
    def f(a, b):
        return a * lax.stop_gradient(b) + b

    g, source = Graph(), export(f, X, X)
    x = g.given(X)
    (y,) = g.call(source, [x, x])
    (z,) = g.call(source, [y, x])
    found = g.evaluate(*g.gradients(loss_of(g, y, z), [x, y]))
    by_y = jax.grad(lambda y: jax_loss(y, f(y, X)))(f(X, X))
    assert_all_close(found, [jax.grad(lambda x: jax_loss(y := f(x, x), f(y, x)))(X), by_y])


def test_complex_numbers_pass_between_calls():
    g = Graph()
    x = g.given(X)
    spectrum = g.call(export(jnp.fft.fft, X), [x])
    loss = loss_of(g, *g.call(export(jnp.angle, X.astype(np.complex64)), spectrum))
    assert_all_close(g.evaluate(*g.gradients(loss, [x])), [jax.grad(lambda x: jax_loss(jnp.angle(jnp.fft.fft(x))))(X)])


def test_an_export_for_several_platforms_takes_its_index_first():
    g = Graph()
    index, x = g.given(np.int32(1)), g.given(X)
    (y,) = g.call(export(half_stopped, X, platforms=["tpu", "cpu"]), [index, x])
    assert_all_close(g.evaluate(*g.gradients(loss_of(g, y), [x])), [np.cos(X * X) * X])


def saved(program, folder):
    check(function("program_save")(program, bytes(folder / "saved.frit")))
    function("program_destroy", None)(program)
    return (folder / "saved.frit").read_bytes()


def saved_graph(g, results, folder):
    return saved(make("graph_compile", g.handle, context(), handles(results), len(results), None), folder)


def without_a_vjp(form, folder):
    if form == "text":
        return jax.jit(half_stopped).lower(X).as_text().encode()
    if form == "bytecode":
        return jax.export.export(jax.jit(half_stopped))(X).mlir_module_serialized
    if form == "export":
        return export(half_stopped, X, order=0)
    source = bytes(export(half_stopped, X))
    if form == "saved":
        return saved(make("program_compile", context(), source, ctypes.c_size_t(len(source)), None), folder)
    g = Graph()
    return saved_graph(g, g.call(source, [g.given(X)]), folder)


@pytest.mark.parametrize("form", ["text", "bytecode", "export", "saved", "saved graph"])
def test_without_a_vjp_only_a_gradient_through_the_call_is_refused(form, tmp_path):
    g = Graph()
    x, w = g.given(X), g.given(W)
    (y,) = g.call(without_a_vjp(form, tmp_path), [x])
    beside = g.gradients(g.sum(g.multiply(y, w), (0,), False), [w, y])
    stopped = g.gradients(g.sum(g.multiply(g.stop_gradient(y), x), (0,), False), [x])
    assert_all_close(g.evaluate(*beside, *stopped), [X * X, W, X * X])
    with pytest.raises(FritError, match=r"frit_graph_gradients: .*without its VJP.*serialize\(vjp_order=1\)"):
        g.evaluate(*g.gradients(loss_of(g, y), [x]))


def test_an_integer_result_needs_no_vjp():
    g = Graph()
    x = g.given(X)
    (places,) = g.call(export(lambda x: jnp.argsort(x)[:1], X, order=0), [x])
    loss = g.sum(g.take(x, places, 0), (0,), False)
    np.testing.assert_array_equal(*g.evaluate(*g.gradients(loss, [x])), [0, 1, 0])


def test_one_order_too_many_is_refused():
    g = Graph()
    x = g.given(X)
    first = g.gradients(loss_of(g, *g.call(export(half_stopped, X), [x])), [x])
    with pytest.raises(FritError, match=r"jit_half_stopped.*serialize\(vjp_order=2\)"):
        g.evaluate(*g.gradients(loss_of(g, *first), [x]))


def test_a_saved_graph_keeps_its_stops(tmp_path):
    inner = Graph()
    x = inner.given(X)
    product = inner.multiply(inner.multiply(x, inner.stop_gradient(x)), inner.stop_gradient(inner.sin(x)))
    g = Graph()
    x = g.given(X)
    loss = g.sum(*g.call(saved_graph(inner, [product], tmp_path), [x]), (0,), False)
    assert_all_close(g.evaluate(*g.gradients(loss, [x])), [X * np.sin(X)])


def test_a_damaged_export_gives_an_error_or_a_program():
    source = export(clip_gradient, W, X)
    refusals = []
    for at in range(0, len(source), 2):
        damaged = bytearray(source)
        damaged[at] ^= 0x13
        g = Graph()
        inputs = [g.given(W), g.given(X)]
        g.gradients(loss_of(g, *g.call(damaged, inputs)), inputs)
        try:
            check(function("graph_status")(g.handle))
        except FritError as error:
            refusals.append(str(error))
    assert any("parts of the export do not agree" in refusal for refusal in refusals)
