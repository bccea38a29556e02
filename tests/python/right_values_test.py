"""Values that compilers are known to get wrong, through the whole of Frit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable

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


def convolve(x, w, stride=1, **options):
    return lax.conv_general_dilated(
        x, w, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"), **options
    )


def layer_and_gradients(x, w, g, stride):
    y, pull_back = jax.vjp(lambda x, w: convolve(x, w, stride), x, w)
    return y, *pull_back(g)


@pytest.mark.parametrize(
    ("batch", "side", "inputs", "outputs", "taps", "stride"),
    [(2, 16, 32, 32, 3, 1), (4, 28, 1, 16, 5, 1), (2, 24, 3, 16, 3, 2), (1, 4, 64, 64, 3, 1), (8, 20, 8, 3, 4, 2)],
)
def test_a_convolution_and_its_gradients_see_only_their_windows(batch, side, inputs, outputs, taps, stride):
    shapes = [(batch, side, side, inputs), (taps, taps, inputs, outputs), (batch, *[side // stride] * 2, outputs)]
    arrays = [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    f = jax.jit(layer_and_gradients, static_argnums=3)
    for counts in f(*(np.float32(a > 0) for a in arrays), stride):
        np.testing.assert_array_equal(counts, np.round(counts))
    plain = f(*arrays, stride)
    for changed, array in enumerate(arrays):
        ones, marked = [np.ones_like(a) for a in arrays], np.ones_like(array)
        marked.flat[0] = 2
        reached = [
            np.asarray(before != after)
            for before, after in zip(
                f(*ones, stride), f(*ones[:changed], marked, *ones[changed + 1 :], stride), strict=True
            )
        ]
        for spike in (1e9, np.inf, np.nan):
            spiked = array.copy()
            spiked.flat[0] = spike
            results = f(*arrays[:changed], spiked, *arrays[changed + 1 :], stride)
            for index, (result, before, inside) in enumerate(zip(results, plain, reached, strict=True)):
                # A sum in which a weight that is not finite meets only padding is made again, in another order.
                is_exact = np.isfinite(spike) or index == changed == 0
                outside = np.asarray(result)[~inside], np.asarray(before)[~inside]
                np.testing.assert_allclose(*outside, rtol=0, atol=0 if is_exact else 1e-3)


@pytest.mark.parametrize(
    ("options", "precision", "is_plain"),
    [({}, None, False), ({}, "high", False), ({}, "highest", True), (STRICT, None, True)],
)
def test_winograd_runs_only_where_it_is_allowed(options, precision, is_plain):
    def loss(x, w):
        return (convolve(x, w, precision=precision) * x).sum()

    x, w = np.float32(normal(4, 32, 32, 32) > 0), np.float32(normal(3, 3, 32, 32) > 0)
    compiled = jax.jit(jax.grad(loss)).lower(x, w).compile({"frit_winograd": True, **options})
    counts = np.asarray(compiled(x, w))
    np.testing.assert_allclose(counts, jax.grad(loss)(x, w), rtol=1e-4)
    assert (counts == counts.round()).all() == is_plain
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    np.testing.assert_array_equal(loaded(x, w), counts)


def as_tf32(x):
    bits = x.view(np.uint32)
    return ((bits + 0xFFF + (bits >> 13 & 1)) >> 13 << 13).view(np.float32)


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize(
    ("preset", "rounded", "sums"),
    [
        ("F16_F16_F32", np.float16, np.float32),
        ("F16_F16_F16", np.float16, np.float16),
        ("BF16_BF16_F32", jnp.bfloat16, np.float32),
        ("BF16_BF16_BF16", jnp.bfloat16, jnp.bfloat16),
        ("TF32_TF32_F32", as_tf32, np.float32),
        ("BF16_BF16_F32_X3", np.float32, np.float32),
        ("BF16_BF16_F32_X6", np.float32, np.float32),
        ("F32_F32_F32", np.float32, np.float32),
    ],
)
def test_a_dot_follows_its_algorithm(preset, rounded, sums, size):
    x, y = normal(size, size), normal(size, size, seed=1)
    result = np.asarray(jax.jit(lambda x, y: jnp.dot(x, y, precision=preset).T)(x, y)).T
    expected = np.float64(rounded(x)) @ np.float64(rounded(y))
    np.testing.assert_array_equal(result, np.float32(result.astype(sums)))
    np.testing.assert_allclose(result, expected, rtol=float(jnp.finfo(sums).eps), atol=1e-5)


def test_dots_that_differ_only_in_their_algorithm_stay_apart():
    x = normal(20, 20)
    coarse, fine = jax.jit(lambda x: (jnp.dot(x, x, precision="BF16_BF16_F32"), jnp.dot(x, x)))(x)
    assert np.abs(coarse - fine).max() > 1e-3
    np.testing.assert_allclose(fine, np.float64(x) @ x, atol=1e-5)


def test_attention_runs_in_f16():
    q = normal(1, 8, 2, 16).astype(np.float16)
    expected = jax.nn.dot_product_attention(*[np.float32(q)] * 3)
    np.testing.assert_allclose(jax.jit(jax.nn.dot_product_attention)(q, q, q), expected, atol=5e-3)


def row_max(y):
    return y.max(1, keepdims=True)


def gap_in_a_loop(x, scale):
    largest = (x * scale).max(1)
    return lax.map(lambda row: row[1] - row[0] * scale, (x, largest))


def gap_after_a_shift(x, scale):
    y = x * scale
    return row_max(y + 1.7) + 0 * y - (lax.optimization_barrier(x) * scale + 1.7)


GAPS = {
    "shared": lambda x, s: row_max(y := x * s) - y,
    "negated": lambda x, s: -(y := x * s) + row_max(y),
    "below": lambda x, s: (y := x * s) - y.min(1, keepdims=True),
    "commuted": lambda x, s: row_max(x * s) - s * x,
    "transposed": lambda x, s: (row_max(x * s).T - x.T * s).T,
    "opposite": lambda x, s: row_max(x * s) + x * -s,
    "sorted": lambda x, s: jnp.sort(x * s)[:, -1:] - x[:, ::-1] * s,
    "factored": lambda x, s: row_max(x) * s - x * s,
    "barrier": lambda x, s: row_max(x * s) - lax.optimization_barrier(x) * s,
    "loop": gap_in_a_loop,
    "shifted": gap_after_a_shift,
    "summed": lambda x, s: row_max(y := (x[..., None] * x[:, :3, None].mT * s).sum(2)) - y,
    "complex": lambda x, s: row_max(y := (lax.complex(x, x[::-1]) * (s + 0.3j)).real) - y,
}


@pytest.mark.parametrize("shape", [(5, 7), (100, 300)])
@pytest.mark.parametrize("name", GAPS)
def test_a_product_has_one_value(name, shape):
    gap = np.asarray(jax.jit(GAPS[name])(normal(*shape), np.float32(3.3)))
    np.testing.assert_array_equal(gap.min(1), 0)


def test_a_product_has_one_value_under_a_memory_limit():
    def gaps(x, y, scale):
        scores = jnp.tanh(x @ y.T) * scale
        return (row_max(scores) - scores).min(1)

    fitted = jax.jit(gaps, compiler_options={"frit_memory_limit": "1M"})
    np.testing.assert_array_equal(fitted(normal(1024, 8), normal(1024, 8, seed=1), np.float32(3.3)), 0)


def test_equal_products_cancel():
    x, y = normal(1000), normal(1000, seed=1)
    for f in (
        lambda x, y, same: x * y - same * y,
        lambda x, y, same: x * y + same * -y,
        lambda x, y, same: x * y + -(y * same),
        lambda x, y, same: (both := jnp.outer(x, y) + jnp.outer(y, x)) - both.T,
    ):
        np.testing.assert_array_equal(jax.jit(f)(x, y, x), 0)
    np.testing.assert_array_equal(jax.jit(lambda x, y, product: x * y - product)(x, y, x * y), 0)


def test_softmax_of_huge_scaled_logits_is_finite():
    x, scale = normal(50, 40), np.float32(3.3e12)
    np.testing.assert_array_equal(jax.jit(lambda x, s: jax.nn.softmax(x * s).max(1))(x, scale), 1)
    given = jax.jit(lambda x, s, largest: jnp.exp(x * s - largest).max(1))
    np.testing.assert_array_equal(given(x, scale, row_max(x * scale)), 1)


def test_the_straight_through_estimator_gives_integers():
    x = normal(100, 100)
    rounded = jax.jit(lambda x, s: (y := x * s) + lax.stop_gradient(jnp.round(y) - y))(x, 3.3)
    np.testing.assert_array_equal(rounded, np.round(x * np.float32(3.3)))


@pytest.mark.parametrize(
    "f",
    [
        lambda x, y: x * y + -1,
        lambda x, y: x * y - 1,
        lambda x, y: -(1 - x * y),
        lambda x, y: -(-(x * y) + 1),
        lambda x, y: -(-(x * y) - -1),
        lambda x, y: (jnp.stack([-jnp.ones_like(x), x]) * jnp.stack([jnp.ones_like(y), y])).sum(0),
        lambda x, y: lax.fori_loop(0, 1, lambda _, total: total + x * y, -jnp.ones_like(x)),
    ],
)
def test_a_product_with_one_use_is_contracted(f):
    x, y = np.full(20, 1 + 2.0**-20, np.float32), np.full(20, 1 - 2.0**-20, np.float32)
    np.testing.assert_array_equal(jax.jit(f)(x, y), -(2.0**-40))
    np.testing.assert_array_equal(jax.jit(f, compiler_options=STRICT)(x, y), 0)


MASKINGS = {
    "plain": lambda x, keep: x * jnp.stack([keep, keep]),
    "first": lambda x, keep: jnp.stack([keep, keep]) * x,
    "broadcast": lambda x, keep: x * keep,
    "transposed": lambda x, keep: x * jnp.stack([keep, keep], 1).astype(x.dtype).T,
    "reshaped": lambda x, keep: x * jnp.tile(keep, 2).astype(x.dtype).reshape(x.shape),
    "integers": lambda x, keep: x * keep.astype(np.int8).astype(x.dtype),
    "called": lambda x, keep: jax.jit(lambda a, b: a * b)(x, keep.astype(x.dtype)),
    "two masks": lambda x, keep: x * (keep.astype(x.dtype) * (keep | keep[0]).astype(x.dtype)),
    "constant": lambda x, _: x * jnp.array([True, False, False, False]),
    "einsum": lambda x, keep: jnp.einsum("ij,ji->ij", x, jnp.stack([keep, keep], 1).astype(x.dtype)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16, jnp.float8_e5m2, np.complex64])
@pytest.mark.parametrize("name", MASKINGS)
def test_a_mask_of_bools_hides_nan_and_infinity(name, dtype):
    x, keep = np.array([[2, np.nan, np.inf, -3]] * 2).astype(dtype), np.arange(4) == 0
    np.testing.assert_array_equal(np.complex64(jax.jit(MASKINGS[name])(x, keep)), [[2, 0, 0, 0]] * 2)
    strict = np.complex64(jax.jit(MASKINGS[name], compiler_options=STRICT)(x, keep))
    np.testing.assert_array_equal(np.isnan(strict), [[False, True, True, False]] * 2)


@pytest.mark.parametrize("length", [4, 1000])
def test_an_inner_product_with_a_mask_hides_nan(length):
    x = np.where(np.arange(length) % 2, np.nan, 1).astype(np.float32)
    assert jax.jit(lambda x: jnp.dot(x, x == x))(x) == length / 2


def test_the_gradient_of_a_masked_maximum_has_no_nan():
    gradient = jax.jit(jax.grad(lambda x, ok: jnp.where(ok, x.max(1), 0).sum()))
    x = np.float32([[1, 2], [np.nan, np.nan]])
    assert gradient(x, np.array([True, False])).tolist() == [[0, 1], [0, 0]]


WIDENINGS = {
    "plain": lambda x, y: (x @ y).astype(np.float32),
    "transposed": lambda x, y: (y.T @ x.T).T.astype(np.float32),
    "reshaped": lambda x, y: (x @ y).ravel().astype(np.float32).reshape(len(x), -1),
    "called": lambda x, y: jax.jit(lambda x, y: x @ y)(x, y).astype(np.float32),
    "complex": lambda x, y: (x @ y).astype(np.complex64).real,
    "convolution": lambda x, y: convolve(x[None, None], y[None, None])[0, 0].astype(np.float32),
    "loop": lambda x, y: lax.map(lambda row: (row @ y).astype(np.float32), x),
}


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float16, jnp.float8_e4m3fn])
@pytest.mark.parametrize("size", [3, 50])
@pytest.mark.parametrize("name", WIDENINGS)
def test_a_widened_product_keeps_its_sums(name, size, dtype):
    x, y = normal(size, size).astype(dtype), normal(size, size, seed=1).astype(dtype)
    np.testing.assert_allclose(jax.jit(WIDENINGS[name])(x, y), np.float64(x) @ np.float64(y), atol=1e-5)
    strict = np.asarray(jax.jit(WIDENINGS[name], compiler_options=STRICT)(x, y))
    np.testing.assert_array_equal(strict, np.float32(strict.astype(dtype)))


def test_a_widened_product_agrees_with_its_other_uses():
    x = normal(50, 50).astype(jnp.bfloat16)
    with jax.enable_x64():
        narrow, wide = jax.jit(lambda x: (y := x @ x, y.astype(np.float64)))(x)
    np.testing.assert_allclose(wide, np.float64(x) @ np.float64(x), atol=1e-5)
    np.testing.assert_array_equal(narrow, np.asarray(wide).astype(jnp.bfloat16))
    gap = jax.jit(lambda x: row_max(y := x @ x).astype(np.float32) - y.astype(np.float32))(x)
    np.testing.assert_array_equal(gap.min(1), 0)


def test_a_rounding_that_the_program_asks_for_stays():
    def rounded(x):
        return jnp.dot(x, x, preferred_element_type=np.float32).astype(x.dtype).astype(np.float32)

    result = np.asarray(jax.jit(rounded)(normal(50, 50).astype(jnp.bfloat16)))
    np.testing.assert_array_equal(result, np.float32(result.astype(jnp.bfloat16)))


def test_a_widened_product_keeps_its_sums_under_a_memory_limit():
    x, y = normal(1024, 32).astype(jnp.bfloat16), normal(32, 1024, seed=1).astype(jnp.bfloat16)
    largest = jax.jit(lambda x, y: (x @ y).astype(np.float32).max(1), compiler_options={"frit_memory_limit": "1M"})
    np.testing.assert_allclose(largest(x, y), (np.float64(x) @ np.float64(y)).max(1), atol=1e-5)


def test_sharding_changes_no_sum_and_no_mask(run_script):
    script = """
        rng = np.random.default_rng(0)
        x, y = rng.standard_normal((2, 16, 16)).astype(jnp.bfloat16)
        exact = np.float64(x) @ np.float64(y)
        for kind in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
            mesh = jax.make_mesh((2,), ("d",), axis_types=(kind,))
            rows, columns, whole = (jax.NamedSharding(mesh, p) for p in (jax.P("d"), jax.P(None, "d"), jax.P()))
            out = {"out_sharding": whole} if kind == jax.sharding.AxisType.Explicit else {}
            sides = jax.device_put(x, columns), jax.device_put(y, rows)
            wide = jax.jit(lambda x, y: jnp.dot(x, y, **out).astype(np.float32))(*sides)
            np.testing.assert_allclose(wide, exact, atol=1e-5)
            move = jax.reshard if out else jax.lax.with_sharding_constraint
            masked = jax.jit(lambda x, keep: x * move(keep.astype(x.dtype), columns))
            nans = jax.device_put(np.full((16, 16), np.nan, np.float32), columns)
            np.testing.assert_array_equal(masked(nans, jax.device_put(np.zeros((16, 16), bool), rows)), 0)
    """
    run_script(script, FRIT_DEVICES="cpu:2")


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(("select", "sign"), [(jax.lax.approx_max_k, -1), (jax.lax.approx_min_k, 1)])
def test_an_approximate_top_k_is_exact_and_does_not_sort(select, sign, axis, dtype):
    x = np.random.default_rng(0).integers(1, 90, (40, 9, 300)).astype(dtype) - dtype(45.5)
    compiled = jax.jit(lambda x: select(x, 7, reduction_dimension=axis)).lower(x).compile()
    values, indices = compiled(x)
    expected = np.argsort(sign * x.astype("f4"), axis, kind="stable").take(range(7), axis)
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(x, expected, axis))
    assert " sort(" not in compiled.as_text()


@pytest.mark.parametrize(
    "before",
    [
        lambda x, p: jnp.where(p, x, 2 * x),
        lambda x, p: x.at[p.sum()].set(1),
        lambda x, p: jnp.where(p[0], x.at[p.sum()].set(1), x),
        lambda x, p: lax.fori_loop(0, p.sum(), lambda i, x: x.at[i].set(1), x),
        lambda x, p: lax.cond(p[0], lambda: x.at[3].set(1), lambda: x),
    ],
)
def test_adding_zero_makes_every_zero_positive(before):
    x, p = np.full(4096, -0.0, np.float32), np.arange(4096) < 3
    assert not np.signbit(jax.jit(lambda x, p: before(x, p) + 0.0)(x, p)).any()
