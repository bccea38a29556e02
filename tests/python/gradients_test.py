"""The graph builder's ops against JAX's, and two orders of each gradient against finite differences and jax.grad."""

import ctypes
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from graph import Graph, window
from jax import lax

from frit._library import FritError
from frit._runtime import Type

F64, NHWC = np.dtype("float64"), ("NHWC", "HWIO", "NHWC")
INDICES = np.array([[2, 0], [9, 2], [-1, 1]], np.int32)
IMAGES = (2, 5, 6, 4)


@pytest.fixture(autouse=True)
def with_f64():
    with jax.enable_x64(True):
        yield


def convolve(strides=(1, 1), padding="VALID", numbers=NHWC, **rest):
    return lambda x, k: lax.conv_general_dilated(x, k, strides, padding, dimension_numbers=numbers, **rest)


def pool(monoid, sizes, strides, padding="VALID", **rest):
    start = {lax.add: 0.0, lax.max: -np.inf, lax.min: np.inf}[monoid]
    return lambda x: lax.reduce_window(x, start, monoid, (1, *sizes, 1), (1, *strides, 1), padding, **rest)


def same_op(name, reference, *shapes):
    return name, (lambda g, *inputs: getattr(g, name)(*inputs), reference, shapes)


UNARY = ["abs", "sign", "floor", "ceil", "round", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tanh"]
BINARY = ["add", "subtract", "multiply", "divide", "power", "maximum", "minimum"]
# Each has how to build it, what JAX calls it, and the shapes of its inputs.
BUILT = (
    dict(
        [same_op(name, getattr(jnp, name), (2, 3)) for name in UNARY]
        + [same_op(name, getattr(lax, name), (2, 3)) for name in ["rsqrt", "logistic", "erf"]]
        + [same_op(name, getattr(jnp, name), (2, 1, 3), (4, 1)) for name in BINARY]
        + [same_op("negate", jnp.negative, (3,)), same_op("remainder", jnp.fmod, (5,), (5,))]
    )
    | {
        "relu": (lambda g, x, y: g.relu(g.subtract(x, y)), lambda x, y: jax.nn.relu(x - y), [(9,), (9,)]),
        "select": (
            lambda g, x, y: g.select(g.less(x, y), g.sin(x), y),
            lambda x, y: jnp.where(x < y, jnp.sin(x), y),
            [(2, 4), (4,)],
        ),
        "reshape": (lambda g, x: g.reshape(x, (3, -1)), lambda x: x.reshape(3, -1), [(2, 6)]),
        "transpose": (lambda g, x: g.transpose(x, (-1, 0, 1)), lambda x: x.transpose(2, 0, 1), [(2, 3, 4)]),
        "broadcast": (lambda g, x: g.broadcast(x, (2, 3, 4)), lambda x: jnp.broadcast_to(x, (2, 3, 4)), [(3, 1)]),
        "reverse": (lambda g, x: g.reverse(x, (1,)), lambda x: x[:, ::-1], [(2, 3)]),
        "slice": (lambda g, x: g.slice(x, 1, 1, 7, 4), lambda x: x[:, 1:7:4], [(2, 8)]),
        "pad": (
            lambda g, x, v: g.pad(x, v, (1, -1), (0, 2)),
            lambda x, v: lax.pad(x, v, [(1, 0, 0), (-1, 2, 0)]),
            [(2, 3), ()],
        ),
        "concatenate": (
            lambda g, x, y: g.concatenate([x, y, x], 3, -1),
            lambda x, y: jnp.hstack([x, y, x]),
            [(2, 1), (2, 3)],
        ),
        "dynamic_slice": (lambda g, x: g.dynamic_slice(x, 1, g.given(np.int32(9)), 2), lambda x: x[:, 3:], [(2, 5)]),
        "dynamic_update": (
            lambda g, x, y: g.dynamic_update(x, 0, g.given(np.int32(1)), y),
            lambda x, y: x.at[1:3].set(y),
            [(4, 2), (2, 2)],
        ),
        "take": (
            lambda g, x: g.take(x, g.given(INDICES.astype(np.int8)), 1),
            lambda x: x[:, INDICES.clip(0, 3)],
            [(2, 4, 3)],
        ),
        "sum": (lambda g, x: g.sum(x, (0, -1), True), lambda x: x.sum((0, 2), keepdims=True), [(2, 3, 4)]),
        "mean": (lambda g, x: g.mean(x, (1,), False), lambda x: x.mean(1), [(2, 3, 4)]),
        "product": (lambda g, x: g.product(x, (2, 0), False), lambda x: x.prod((0, 2)), [(3, 2, 3)]),
        "max": (lambda g, x: g.max(x, (0,), False), lambda x: x.max(0), [(3, 4)]),
        "min": (lambda g, x: g.min(x, (1,), False), lambda x: x.min(1), [(3, 4)]),
        "cumulative_sum": (lambda g, x: g.cumulative_sum(x, 0), lambda x: x.cumsum(0), [(4, 2)]),
        "softmax": (lambda g, x: g.softmax(x, -1), jax.nn.softmax, [(2, 5)]),
        "log_softmax": (lambda g, x: g.log_softmax(x, 0), lambda x: jax.nn.log_softmax(x, 0), [(3, 2)]),
        "convolve": (
            lambda g, x, k: g.convolve(x, k, window(same=True, strides=(2, 1), groups=2)),
            convolve((2, 1), "SAME", feature_group_count=2),
            [IMAGES, (2, 3, 2, 6)],
        ),
        "convolve transposed": (
            lambda g, x, k: g.convolve(x, k, window(input_dilations=(2, 1), dilations=(1, 2), padding_low=(2, -1))),
            convolve(padding=[(2, 0), (-1, 0)], lhs_dilation=(2, 1), rhs_dilation=(1, 2)),
            [IMAGES, (3, 2, 4, 3)],
        ),
        "max_pool": (
            lambda g, x: g.max_pool(x, (3, 2), window(same=True, strides=(2, 2))),
            pool(lax.max, (3, 2), (2, 2), "SAME"),
            [IMAGES],
        ),
        "max_pool dilated": (
            lambda g, x: g.max_pool(x, (2, 1), window(strides=(1, 1), dilations=(3, 1))),
            lambda x: jnp.maximum(x[:, :2], x[:, 3:]),
            [IMAGES],
        ),
        "average_pool": (
            lambda g, x: g.average_pool(x, (2, 3), None),
            lambda x: pool(lax.add, (2, 3), (2, 3))(x) / 6,
            [IMAGES],
        ),
    }
    | {
        f"matmul {left} {right}": (lambda g, x, y: g.matmul(x, y), jnp.matmul, [left, right])
        for left, right in [
            ((3,), (3,)),
            ((2, 3), (3,)),
            ((3,), (4, 3, 2)),
            ((5, 2, 3), (3, 4)),
            ((2, 1, 2, 3), (3, 3, 4)),
        ]
    }
)
# The rules that only a called program reaches.
CALLED = {
    "tan": (jnp.tan, [(3,)]),
    "cbrt": (jnp.cbrt, [(3,)]),
    "atan2": (jnp.arctan2, [(3,), (3,)]),
    "clamp": (lambda low, x, width: lax.clamp(low, x, low + width / 3), [(40,), (40,), (40,)]),
    "barrier": (lambda x, y: jnp.multiply(*lax.optimization_barrier((x, jnp.sin(y)))), [(3,), (3,)]),
    "broadcast out of order": (lambda x: lax.broadcast_in_dim(x.T, (4, 3, 5, 2), (1, 3)), [(2, 3)]),
    "interior pad": (lambda x, v: lax.pad(x, v, [(-1, 2, 1), (1, -2, 2)]), [(3, 3), ()]),
    "dot": (lambda x, y: lax.dot_general(x, y, (((3, 0), (0, 2)), ((2,), (3,)))), [(2, 3, 4, 5), (5, 6, 2, 4)]),
    "batch groups": (
        convolve((1, 2), "SAME", ("NCHW", "OIHW", "CNHW"), batch_group_count=2),
        [(4, 3, 4, 5), (6, 3, 2, 2)],
    ),
    "batched gather": (lambda x: jnp.take_along_axis(x, INDICES % 4, 1), [(3, 4)]),
    "scatter add": (lambda x, u: x.at[INDICES[:, 0]].add(u), [(4, 2), (3, 2)]),
    "scatter set": (lambda x, u: x.at[INDICES].set(u), [(4,), (3, 2)]),
    "min pool": (pool(lax.min, (2, 2), (1, 2)), [IMAGES]),
    "dilated sum pool": (
        pool(
            lax.add,
            (2, 2),
            (2, 1),
            [(0, 0), (1, 2), (0, 1), (0, 0)],
            base_dilation=(1, 2, 1, 1),
            window_dilation=(1, 1, 2, 1),
        ),
        [IMAGES],
    ),
}


def total(g, x):
    return g.sum(g.reshape(x, (-1,)), (0,), False)


def plain_ops(function, shapes):
    """StableHLO without the marks of JAX, as another producer would write it."""
    text = jax.jit(function, keep_unused=True).lower(*map(np.zeros, shapes)).as_text()
    return re.sub(r'@jit_\w+|jax\.result_info = "[^"]*"', "", text).encode()


def check_two_orders(build, reference, shapes):
    random = np.random.default_rng(0)
    arrays, directions = ([random.uniform(0.2, 1.4, shape) for shape in shapes] for _ in range(2))
    g = Graph()
    inputs = [g.given(array) for array in arrays]
    result = build(g, *inputs)
    first = g.gradients(loss := total(g, g.sin(result)), inputs)
    slope = total(
        g,
        g.concatenate(
            [g.reshape(g.multiply(a, g.given(d)), (-1,)) for a, d in zip(first, directions, strict=True)], len(first), 0
        ),
    )
    run = g.build([result, loss, slope, *first, *g.gradients(slope, inputs)])
    value, _, slope, *found = run(g.arguments)

    def expectations(*xs):
        gradient = jax.grad(lambda xs: jnp.sin(reference(*xs)).sum())
        curvature = jax.grad(lambda xs: sum((a * d).sum() for a, d in zip(gradient(xs), directions, strict=True)))
        return reference(*xs), *gradient(xs), *curvature(xs)

    for actual, expected in zip([value, *found], jax.jit(expectations)(*arrays), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)

    step = 1e-6
    moved = ([a + sign * step * d for a, d in zip(arrays, directions, strict=True)] for sign in (1, -1))
    above, below = (run(each + g.arguments[len(arrays) :]) for each in moved)
    differences = [(a - b) / (2 * step) for a, b in zip(above, below, strict=True)]
    for actual, expected in zip([slope, *found[len(arrays) :]], [differences[1], *differences[3:]], strict=False):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", BUILT)
def test_an_op_and_its_gradients(name):
    check_two_orders(*BUILT[name])


@pytest.mark.parametrize("name", CALLED)
def test_the_gradients_of_a_called_program(name):
    reference, shapes = CALLED[name]
    check_two_orders(lambda g, *inputs: g.call(plain_ops(reference, shapes), inputs)[0], reference, shapes)


def test_ties_and_zeros_go_as_in_jax():
    g, values = Graph(), np.array([0.0, 2, 2, -1])
    x = g.given(values)
    losses = {
        jnp.max: g.max(x, (0,), False),
        jnp.prod: g.product(x, (0,), False),
        lambda x: jax.nn.relu(x).sum(): total(g, g.relu(x)),
        lambda x: jnp.abs(x).sum(): total(g, g.abs(x)),
        lambda x: jnp.maximum(x, 2).sum(): total(g, g.maximum(x, g.scalar(x, 2.0))),
        lambda x: (x * lax.stop_gradient(x)).sum(): total(g, g.multiply(x, g.stop_gradient(x))),
        lambda x: x.astype(np.float32).sum(): total(g, g.convert(x, np.dtype("float32"))),
    }
    found = g.evaluate(*(g.gradients(loss, [x])[0] for loss in losses.values()))
    np.testing.assert_array_equal(found, [jax.grad(reference)(values) for reference in losses])


def test_equal_tensors_have_gradients_of_their_own():
    g = Graph()
    x = g.given(np.float64(3))
    first, second, alias = g.sin(x), g.sin(x), g.convert(x, F64)
    loss = g.add(g.add(first, g.multiply(second, x)), alias)
    assert g.evaluate(*g.gradients(loss, [first, second, alias])) == [1, 3, 1]


def test_an_op_without_a_gradient_is_named():
    g = Graph()
    x = g.given(np.ones(3))
    with pytest.raises(FritError, match=r"frit_graph_gradients: .*stablehlo.sort.* no gradient"):
        g.evaluate(*g.gradients(total(g, *g.call(plain_ops(jnp.sort, [3]), [x])), [x]))


def test_the_ops_of_integers_and_bools():
    g, values = Graph(), np.array([[1, 5, 5, 0], [2, np.nan, 9, 2]])
    x, i, two = g.given(values), g.given(INDICES), g.given(np.int32(2))
    names = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
    pairs = [(getattr(g, name)(i, two), getattr(np, name)(INDICES, 2)) for name in names]
    pairs += [(getattr(g, name)(i, two), getattr(np, f"bitwise_{name}")(INDICES, 2)) for name in ["and", "or", "xor"]]
    pairs += [
        (getattr(g, "not")(i), ~INDICES),
        (g.argmax(x, -1), [1, 1]),
        (g.one_hot(i, 3, F64), jax.nn.one_hot(INDICES, 3)),
        (g.iota(g.handle, Type.of(F64, (2, 2)), -1), [[0, 1], [0, 1]]),
        (g.filled(g.handle, Type.of(F64, (2,)), 0.1), [0.1, 0.1]),
        (g.constant(g.handle, Type.of(F64, (2, 4)), ctypes.c_void_p(values.ctypes.data)), values),
    ]
    for actual, (_, expected) in zip(g.evaluate(*(tensor for tensor, _ in pairs)), pairs, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_random_numbers_have_their_distribution_and_move_on(dtype):
    g = Graph()
    state, kind = g.given(np.array([1, 0], np.uint64)), Type.of(np.dtype(dtype), (100_000,))
    drawn = [draw(ctypes.byref(state), kind) for draw in (g.random_uniform, g.random_uniform, g.random_normal)]
    first, second, normal = (each.astype(float) for each in g.evaluate(*drawn))
    assert 0 <= first.min() < 0.01 < 0.99 < first.max() < 1
    figures = [first.mean(), np.corrcoef(first, second)[0, 1], normal.mean(), normal.std(), np.mean(abs(normal) < 1)]
    np.testing.assert_allclose(figures, [0.5, 0, 0, 1, 0.683], atol=0.015)
