"""Values that compilers are known to get wrong, through the whole of Frit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

STRICT = {"frit_strict": True}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("length", [4, 100, 100_000])
def test_nan_goes_through_max(length):
    x = np.resize(np.float32([0, 1, 3, 2]), length)
    for place in (0, length - 1):
        with_nan = np.where(np.arange(length) == place, np.nan, x)
        assert np.isnan(jnp.max(with_nan))
        assert jnp.argmax(with_nan) == place
    assert np.isnan(jnp.maximum(5.0, np.nan))
    assert np.isnan(jax.jit(lambda: jnp.maximum(5.0, jnp.nan))())


def test_log_does_not_cancel_an_overflowing_exp():
    assert jax.jit(lambda x: jnp.log(jnp.exp(x)))(np.float32(89)) == np.inf
    assert jax.jit(lambda: jnp.log(jnp.exp(np.float32(89))))() == np.inf


def test_log1p_in_f64():
    x = np.linspace(-0.53, -0.28, 20_001)
    exact = np.log1p(x.astype(np.longdouble))
    with jax.enable_x64():
        errors = np.abs(np.asarray(jnp.log1p(x)) - exact) / np.spacing(np.abs(exact).astype(np.float64))
    assert errors.max() <= 2


@pytest.mark.parametrize("shape", [(1_000_000,), (1_000_000, 3), (1_000_000, 20)])
def test_long_sums_do_not_drift(shape):
    x = np.full(shape, 0.1, np.float32)
    assert np.abs(jnp.sum(x, 0) - 100_000).max() <= 1


def test_long_cumulative_sums_do_not_drift():
    assert abs(jnp.cumsum(np.full(1_000_003, 0.1, np.float32))[999_999] - 100_000) <= 1


def test_strict_keeps_subnormals():
    assert jax.jit(jnp.log, compiler_options=STRICT)(np.float32(1e-38)) == np.float32(-87.49824)


def test_strict_contracts_nothing():
    f = jax.jit(lambda a, b, x: a * x + b * x, compiler_options=STRICT)
    assert f(np.float32(1e20), np.float32(-1e20), np.float32(1e10)) == 0


@pytest.mark.parametrize("shape", [(7,), (33, 40), (300, 1000)])
def test_a_value_that_is_computed_twice_is_the_same(shape):
    def twice(a, b, c):
        product = a * b
        y = product + c
        return product, -y, y.max(-1)

    _, negated, largest = jax.jit(twice)(*(normal(*shape, seed=seed) for seed in range(3)))
    np.testing.assert_array_equal((-np.asarray(negated)).max(-1), largest)


@pytest.mark.parametrize("width", [5, 8])
def test_a_value_is_the_same_where_a_mask_is_known(width):
    def is_largest(x):
        y = x * x - (jax.lax.broadcasted_iota(np.int32, x.shape, 1) < width - 1).astype(np.float32)
        return y == y.max(1, keepdims=True)

    assert np.asarray(jax.jit(is_largest)(normal(500, width))).any(1).all()


def test_a_value_is_the_same_in_the_nest_of_its_reduction():
    def twice(x, a):
        total = x.sum(1)
        y = a * a - total
        return total, -y, y[:-1]

    _, negated, first = jax.jit(twice)(normal(300, 64), normal(300, seed=1))
    np.testing.assert_array_equal(-np.asarray(negated)[:-1], first)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("size", [2, 40])
def test_a_dot_of_floats_becomes_an_integer_only_at_the_end(size, dtype):
    x = np.full((size, size), 1.5, dtype)
    np.testing.assert_array_equal(jax.lax.dot(x, x, preferred_element_type=np.int32), int(2.25 * size))


def test_moving_f16_keeps_every_bit():
    def moves(codes, mask):
        x = jax.lax.bitcast_convert_type(codes, np.float16)
        return x, x[::-1], jax.lax.select(mask, x, x[::-1])

    codes = np.arange(1 << 16).astype(np.uint16)
    mask = codes % 3 == 0
    expected = codes, codes[::-1], np.where(mask, codes, codes[::-1])
    for result, wanted in zip(jax.jit(moves)(codes, mask), expected, strict=True):
        np.testing.assert_array_equal(np.asarray(result).view(np.uint16), wanted)


@pytest.mark.parametrize("name", ["sinh", "cosh"])
def test_hyperbolic_functions_are_accurate_far_from_zero(name):
    x = np.linspace(-89, 89, 1000, dtype=np.float32)
    expected = getattr(np, name)(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_array_max_ulp(np.asarray(getattr(jnp, name)(x)), expected, 1)


@pytest.mark.parametrize("shape", [(5, 3), (64, 70), (3, 5000)])
def test_the_gradient_of_a_maximum_finds_its_place(shape):
    def largest(c, a, b):
        return (jnp.concatenate([a * b, b * b], 1) + c).max(1).sum()

    gradient = jax.jit(jax.grad(largest))(
        normal(shape[0], 2 * shape[1]), normal(*shape, seed=1), normal(*shape, seed=2)
    )
    np.testing.assert_array_equal(gradient.sum(1), 1)


@pytest.mark.parametrize("function", [jax.lax.rsqrt, lambda z: z * z, lambda z: z / 2, lambda z: z**2.5])
def test_a_complex_constant_gives_what_an_argument_gives(function):
    z = np.complex64([0, complex(np.inf, 1), 1e30 + 1e30j, *(normal(20) + 1j * normal(20, seed=1))])
    of_constant = jax.jit(lambda: function(jnp.asarray(z)), compiler_options=STRICT)()
    of_argument = jax.jit(function, compiler_options=STRICT)(z)
    np.testing.assert_array_equal(np.asarray(of_constant).view(np.float32), np.asarray(of_argument).view(np.float32))


@pytest.mark.parametrize("length", [5, 3000])
def test_any_byte_but_zero_is_true(length):
    codes = np.resize(np.uint8([96, 0, 1, 254, 0]), length)
    flags, truth, places = codes.view(bool), codes != 0, np.arange(length)
    np.testing.assert_array_equal(jnp.where(flags, 1, 0), truth)
    np.testing.assert_array_equal(jnp.sort(flags), np.sort(truth))
    np.testing.assert_array_equal(jnp.argsort(flags), np.argsort(truth, kind="stable"))
    np.testing.assert_array_equal(jax.lax.sort((-places, flags), num_keys=1)[1], truth[::-1])
