"""Products with few rows, which decode their weights in registers, and arrays of 2 and 4 bits, which are packed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import frit

N, K = 256, 512
SHIFTS = np.arange(8, dtype=np.int32) * 4
LEVELS = np.arange(16, dtype=np.float32) ** 2 - 70
SUB_BYTES = [jnp.int4, jnp.uint4, jnp.int2, jnp.uint2, jnp.float4_e2m1fn]


def whole(dtype, *shape, low=-3, high=4):
    return np.random.default_rng(len(shape)).integers(low, high, shape).astype(dtype)


def codes(dtype, *shape):
    return whole(dtype, *shape, low=0, high=256 ** np.dtype(dtype).itemsize)


def floats(x):
    return x.astype(np.float32)


def interleaved(xp, low, high):
    if xp is np:
        return np.stack([low, high], -1).reshape(N, K)
    return jnp.zeros((N, K), low.dtype).at[:, ::2].set(low).at[:, 1::2].set(high)


# Each gives the stored arrays, and how NumPy or JAX decodes them to [K, N].
SPELLINGS = {
    "bf16": ((whole(jnp.bfloat16, K, N),), lambda _, w: floats(w)),
    "f8": ((whole(jnp.float8_e4m3fn, N, K), whole(np.float32, N, 1)), lambda _, q, s: (floats(q) * s).T),
    "int4 by group": (
        (whole(jnp.int4, N, K // 32, 32), whole(np.float16, N, K // 32, 1)),
        lambda _, q, s: (floats(q) * floats(s)).reshape(N, K).T,
    ),
    "int4 by channel": ((whole(jnp.int4, K, N), whole(np.float32, N)), lambda _, q, s: floats(q) * s),
    "table": (
        (codes(np.uint8, N, K // 2), whole(np.float32, N, K // 64, 1)),
        lambda xp, c, s: (xp.asarray(LEVELS)[xp.stack([c & 15, c >> 4], -1).reshape(N, -1, 64)] * s).reshape(N, K).T,
    ),
    "scatters": ((codes(np.uint8, N, K // 2),), lambda xp, c: xp.take(LEVELS, interleaved(xp, c & 15, c >> 4)).T),
    "halves": ((codes(np.uint8, N, K // 2),), lambda xp, c: (floats(xp.concatenate([c & 15, c >> 4], 1)) - 8).T),
    "words of terms": (
        (codes(np.int32, K // 8, N), whole(np.int8, K // 128, 1, N)),
        lambda _, c, z: floats((c[:, None] >> SHIFTS[:, None] & 15).reshape(-1, 128, N) - z).reshape(K, N),
    ),
    "words of columns": ((codes(np.int32, K, N // 8),), lambda _, c: floats(c[..., None] >> SHIFTS & 15).reshape(K, N)),
}


def check_streams(f, expected, *arguments):
    """Whole numbers make every order of summing exact. Decoded weights would take over a byte each."""
    compiled = jax.jit(f).lower(*arguments).compile()
    np.testing.assert_array_equal(compiled(*arguments), expected)
    assert compiled.memory_analysis().temp_size_in_bytes < N * K // 2
    return compiled


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_stacked_weights_are_never_stored(spelling):
    stored, decode = SPELLINGS[spelling]
    x, stacked = whole(np.float32, 3, K), [np.stack([w, w[::-1]]) for w in stored]
    expected = [x @ decode(np, *layer) for layer in zip(*stacked, strict=True)]
    check_streams(lambda x, ws: lax.map(lambda w: x @ decode(jnp, *w), ws), expected, x, stacked)


@pytest.mark.parametrize("spelling", ["int4 by group", "scatters"])
def test_weights_that_are_decoded_outside_loops_and_branches(spelling):
    stored, decode = SPELLINGS[spelling]

    def f(rows, stored):
        w = decode(jnp, *stored)
        inner = lambda x: lax.cond(x[0] > 0, lambda: x @ w, lambda: (x + 1) @ w)  # noqa: E731
        return lax.map(lambda xs: lax.map(inner, xs), rows) + rows[0, 0] @ w

    rows, w = whole(np.float32, 2, 3, K), decode(np, *stored)
    check_streams(f, (rows + (rows[..., :1] <= 0)) @ w + rows[0, 0] @ w, rows, stored)


def test_a_costly_matrix_is_not_computed_in_each_trip():
    def f(a, v):
        kernel = jnp.exp(-jnp.abs(a[:, None] - a))
        return lax.fori_loop(0, 5, lambda _, v: kernel @ v, v)

    steps = frit.explain(f, *[np.ones(N, np.float32)] * 2, run=False).data["steps"]
    assert [step.get("within") for step in steps if "exponential" in step["title"]] == [None]


@pytest.mark.parametrize("dtype", SUB_BYTES)
def test_sub_bytes_are_packed(dtype):
    bits = 2 if dtype in (jnp.int2, jnp.uint2) else 4
    arrays = [whole(np.uint8, *shape, low=0, high=1 << bits).view(dtype) for shape in [(), (0, 3), (3, 7), (5, 36)]]
    arrays.append(arrays[-1].T[::2])
    held = jax.device_put(arrays)
    compiled = jax.jit(lambda xs: (xs, [x.T for x in xs], [floats(x) for x in xs])).lower(held).compile()
    assert compiled.memory_analysis().argument_size_in_bytes == sum(-(-x.size * bits // 8) for x in arrays)
    same, turned, wide = compiled(held)
    for given, *found in zip(arrays, held, same, [np.asarray(x).T for x in turned], wide, strict=True):
        for x in found:
            np.testing.assert_array_equal(floats(np.asarray(x)), floats(given))


@pytest.mark.parametrize("copy", [False, True])
def test_dlpack_shares_packed_floats(copy):
    given = whole(jnp.float4_e2m1fn, 3, 10)
    np.testing.assert_array_equal(floats(jnp.from_dlpack(jnp.asarray(given), copy=copy)), floats(given))


def test_packed_rows_are_updated_in_place():
    cache, row = whole(jnp.int4, 4096, 64), whole(jnp.int4, 1, 64, low=4, high=8)
    update = jax.jit(lambda cache, row, at: lax.dynamic_update_slice(cache, row, (at, 0)), donate_argnums=0)
    held = jax.device_put(cache)
    address = held.unsafe_buffer_pointer()
    assert update.lower(held, row, 7).compile().memory_analysis().temp_size_in_bytes < 4096
    held, cache[7] = update(held, row, 7), row
    assert held.unsafe_buffer_pointer() == address
    np.testing.assert_array_equal(floats(np.asarray(held)), floats(cache))


def test_sub_bytes_are_sharded_saved_and_explained(run_script):
    script = """
        import frit
        from jax.experimental import serialize_executable
        from jax.sharding import NamedSharding, PartitionSpec

        large = jax.device_put(np.zeros(1 << 20, jnp.int4))
        assert 1 << 19 <= large.device.memory_stats()["bytes_in_use"] < 1 << 20

        given = (np.arange(42).reshape(6, 7) % 15 - 7).astype(jnp.int4)
        x = jax.device_put(given, NamedSharding(jax.make_mesh((2,), "a"), PartitionSpec("a")))
        negate = jax.jit(lambda x: (-x.astype(np.int8)).astype(jnp.int4))
        loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(negate.lower(x).compile()))
        for y in negate(x), loaded(x), negate(jax.device_put(jnp.asarray(given), jax.devices()[1])):
            assert (np.asarray(y).astype(int) == -given.astype(int)).all()
        assert frit.explain(negate, x).data["runs"]
    """
    run_script(script, FRIT_DEVICES="cpu:2")
