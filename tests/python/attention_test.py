"""Attention becomes one op in each of its spellings, and agrees with XLA."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.nn import dot_product_attention, softmax

B, T, S, H, D = 2, 70, 150, 4, 24
ROWS, KEYS = np.arange(T)[:, None], np.arange(S)
RANDOM = np.random.default_rng(0)
LENGTHS = np.int32([S - 9, 31])
SEGMENTS = np.sort(RANDOM.integers(0, 3, (B, S), np.int32))
BIAS = RANDOM.standard_normal((H, T, S), np.float32)
KEPT = RANDOM.random((B, H, T, S)) < 0.8


def scores(q, k):
    return jnp.einsum("bqhd,bkhd->bhqk", q, k)


def mix(weights, v):
    return jnp.einsum("bhqk,bkhd->bqhd", weights.astype(v.dtype), v)


def causal(dtype=bool):
    return jnp.tril(jnp.ones((T, S), dtype), S - T)


def padding(lengths):
    return (jnp.arange(S) < lengths[:, None])[:, None, None]


def like_flax(q, k, v, lengths):
    rows = (jnp.arange(T) < lengths[:, None])[:, None, :, None]
    mask = jnp.logical_and(jnp.multiply(rows, padding(lengths)).astype(q.dtype), causal(q.dtype)).astype(q.dtype)
    s = jnp.where(mask, scores(q / jnp.sqrt(D).astype(q.dtype), k), jnp.finfo(q.dtype).min)
    return mix(softmax(s) * (jnp.asarray(KEPT[:1, :1]).astype(q.dtype) / 0.8), v)


def like_keras(q, k, v, lengths):
    mask = padding(lengths) & causal()
    s = jnp.where(mask, jnp.einsum("aecd,abcd->acbe", k, q * D**-0.5), -1e9)
    return jnp.einsum("acbe,aecd->abcd", jnp.where(KEPT, jnp.where(mask, softmax(s), 0) / 0.8, 0), v)


def like_gemma(q, k, v, _):
    k, v = k[:, :, :2], v[:, :, :2]
    s = jnp.einsum("btkgh,bskh->btkgs", q.reshape(B, T, 2, 2, D), k).reshape(B, T, H, S)
    s = jnp.where((causal() & ~jnp.tril(jnp.ones((T, S), bool), 40))[:, None], 5 * jnp.tanh(s / 5), -2.3819763e38)
    return jnp.einsum("btkgs,bskh->btkgh", softmax(s).reshape(B, T, 2, 2, S), v).reshape(q.shape)


def like_gpt2(q, k, v, lengths):
    s = jnp.where(causal(), scores(q, k) / np.sqrt(D), -1e4) + (1.0 - padding(lengths)) * -1e4
    return mix(softmax(s), v)


def by_hand(q, k, v, _):
    q, k, v = (x.transpose(0, 2, 1, 3) for x in (q, k, v))
    s = q @ k.swapaxes(-1, -2) / jnp.sqrt(q.shape[-1]) + (1 - causal(jnp.float32)) * -1e10
    e = jnp.exp(s - s.max(-1, keepdims=True))
    return (e / e.sum(-1, keepdims=True) @ v).transpose(0, 2, 1, 3)


def with_custom_jvp(q, k, v, _):
    with jax.softmax_custom_jvp(True):
        return mix(softmax(jnp.where(causal(jnp.float32) == 0, -jnp.inf, scores(q, k)) * 0.2), v)


def repeated_heads(q, k, v, lengths):
    k, v = (jnp.repeat(x[:, :, :2], 2, axis=2) for x in (k, v))
    alibi = 0.5 ** jnp.arange(H)[:, None, None] * -jnp.abs(jnp.arange(T)[:, None] - jnp.arange(S))
    return mix(softmax(scores(q, k) * 0.2 + (alibi + jnp.where(padding(lengths), 0, -jnp.inf))), v)


def one_head(q, k, v):
    return jnp.exp(jax.nn.log_softmax(jnp.where(ROWS + 5 >= KEYS, q @ k.T * 0.2, -1e9))) @ v


def stacked_layers(q, k, v, _):
    layer = jax.checkpoint(lambda x, kv: (dot_product_attention(x, *kv, is_causal=True), None))
    return lax.scan(layer, q, (jnp.stack([k, v]), jnp.stack([v, k])))[0]


def stacked_residuals(q, k, v, lengths):
    def layer(x, kvb):
        heads_first = [y.transpose(0, 2, 1, 3) for y in (x, jnp.sin(kvb[0]), kvb[1])]
        s = jnp.einsum("bhqd,bhkd->bhqk", *heads_first[:2]) * 0.2 + kvb[2]
        return x + (softmax(jnp.where(padding(lengths + kvb[3]) & causal(), s, -1e9)) @ heads_first[2]).swapaxes(
            1, 2
        ), None

    return lax.scan(layer, q, (jnp.stack([k, v]), jnp.stack([v, k]), jnp.stack([BIAS, -BIAS]), jnp.arange(2)))[0]


SPELLINGS = {
    "grouped window": lambda q, k, v, _: dot_product_attention(
        q, k[:, :, :2], v[:, :, :2], is_causal=True, local_window_size=(20, 0)
    ),
    "lengths": lambda q, k, v, n: dot_product_attention(q, k, v, query_seq_lengths=n // 2, key_value_seq_lengths=n),
    "learned bias": lambda q, k, v, _: dot_product_attention(q, k, v, BIAS * v[0, 0, :, :1, None], is_causal=True),
    "segments": lambda q, k, v, _: dot_product_attention(
        q, k, v, mask=(jnp.asarray(SEGMENTS[:, -T:, None]) == SEGMENTS[:, None])[:, None]
    ),
    "softmax where": lambda q, k, v, n: mix(softmax(scores(q, k) * 0.2, where=padding(n - 31)), v),
    "vmap": lambda q, k, v, _: jax.vmap(jax.vmap(one_head, 1, 1))(q, k, v),
    **{f.__name__: f for f in (like_flax, like_keras, like_gemma, like_gpt2, by_hand, with_custom_jvp)},
    **{f.__name__: f for f in (repeated_heads, stacked_layers, stacked_residuals)},
}


def arrays(dtype, *lengths):
    return [RANDOM.standard_normal((B, length, H, D), np.float32).astype(dtype) for length in lengths]


def with_gradients(f):
    def both(q, k, v, lengths, cotangent):
        output, pull_back = jax.vjp(lambda *qkv: f(*qkv, lengths).astype(q.dtype), q, k, v)
        return output, pull_back(cotangent)

    return both


def check(f, *arguments, ops, tolerance=2e-5):
    """`ops` are those that must stand in for every dot."""
    compiled = jax.jit(f).lower(*arguments).compile()
    text = compiled.as_text()
    assert [op for op in ("attention", "attention_gradient") if f'"frit.{op}"' in text] == ops
    assert not ops or " dot(" not in text
    quickly = jax.jit(f, compiler_options={"xla_backend_optimization_level": 0})
    expected = quickly(*jax.device_put(arguments, jax.devices("xla")[0]))
    for pair in zip(jax.tree.leaves(compiled(*arguments)), jax.tree.leaves(expected), strict=True):
        ours, theirs = (np.asarray(x, np.float32) for x in pair)
        largest = np.abs(theirs, where=np.isfinite(theirs), out=np.zeros_like(theirs)).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * largest)


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name):
    dtype = {"grouped window": jnp.bfloat16, "like_flax": jnp.float16}.get(name, jnp.float32)
    q, k, v, cotangent = arrays(dtype, T, S, S, T)
    tolerance = max(2e-5, 4 * float(jnp.finfo(dtype).eps))
    f = with_gradients(SPELLINGS[name])
    check(f, q, k, v, LENGTHS, cotangent, ops=["attention", "attention_gradient"], tolerance=tolerance)


def test_division_after_the_values():
    def f(q, k, v):
        e = jnp.exp((s := scores(q, k)) - s.max(-1, keepdims=True))
        return jnp.einsum("bhqk,bkhd->bhqd", e, v) / e.sum(-1, keepdims=True)

    check(f, *arrays(np.float32, T, S, S), ops=["attention"])


def test_weights_that_are_returned_are_computed():
    check(lambda q, k, v: (mix(p := softmax(scores(q, k)), v), p), *arrays(np.float32, T, S, S), ops=[])


def test_a_gradient_that_only_looks_right_is_left_alone():
    @jax.custom_jvp
    def wrong(s):
        return softmax(s)

    wrong.defjvps(lambda t, p, _: p * (t - 0.5 * (p * t).sum(-1, keepdims=True)))
    q, k, v, cotangent = arrays(np.float32, T, S, S, T)
    check(with_gradients(lambda q, k, v, _: mix(wrong(scores(q, k) * 0.2), v)), q, k, v, LENGTHS, cotangent, ops=[])


@pytest.mark.parametrize("fill", [-np.inf, -1e9])
def test_an_added_mask_hides_only_what_underflows(fill):
    """The second batch has no live key, and the first has a masked one whose score outweighs a finite fill."""
    q, k, v = arrays(np.float32, T, S, S)
    q, k[0, -1] = np.abs(q) / 4, 1e10
    f = lambda q, k, v, n: mix(softmax(scores(q, k) + jnp.where(padding(n), 0, fill)), v)  # noqa: E731
    check(f, q, k, v, np.int32([20, 0]), ops=["attention"])


def test_nan_in_live_data_propagates():
    q, k, v = arrays(np.float32, T, S, S)
    q[0, 3, 0, 1], k[0, 40, 1, 2], v[1, 0, 2, 3], v[1, 0, 3, 0] = np.nan, np.nan, np.nan, np.inf
    check(functools.partial(dot_product_attention, is_causal=True), q, k, v, ops=["attention"])


def test_decoding_reads_no_position_past_its_mask():
    def f(q, keys, values, layer, at):
        return dot_product_attention(q, keys[layer], values[layer], mask=(jnp.arange(S) <= at)[None])

    q, k, v = arrays(np.float32, 1, S, S)
    keys, values = np.stack([v, k])[:, :, :, :2], np.stack([k, v])[:, :, :, :2]
    check(f, q, keys, values, 1, 100, ops=["attention"])
    compiled = jax.jit(f).lower(q, keys, values, 1, 100).compile()
    assert " dynamic-slice(" not in compiled.as_text()
    expected = compiled(q, keys, values, 1, 100)
    keys, values = (np.where(KEYS[:, None, None] > 100, np.nan, x) for x in (keys, values))
    np.testing.assert_array_equal(compiled(q, keys, values, 1, 100), expected)


def test_a_strict_program_is_left_alone():
    lowered = jax.jit(dot_product_attention).lower(*arrays(np.float32, T, S, S))
    assert "frit.attention" not in lowered.compile({"frit_strict": True}).as_text()


def test_the_memory_of_a_gradient_is_linear_in_the_length():
    x = jax.ShapeDtypeStruct((1, 16384, 8, 64), np.float32)

    def loss(q, k, v):
        alibi = 0.5 ** jnp.arange(8)[:, None, None] * (jnp.arange(16384) - jnp.arange(16384)[:, None])
        return (dot_product_attention(q, k, v, alibi, is_causal=True) ** 2).sum()

    f = jax.grad(loss, (0, 1, 2))
    assert jax.jit(f).lower(x, x, x).compile().memory_analysis().temp_size_in_bytes < 64 << 20


def test_a_mask_that_exceeds_the_limit_is_sliced():
    x, segments = RANDOM.standard_normal((2048, 1, 8), np.float32), np.arange(2048, dtype=np.int32) // 300
    f = jax.grad(lambda x, ids: (dot_product_attention(x, x, x, mask=ids[:, None] == ids) ** 2).sum())
    lowered = jax.jit(f).lower(x, segments)
    free, fitted = lowered.compile(), lowered.compile({"frit_memory_limit": "3M"})
    assert fitted.memory_analysis().temp_size_in_bytes < 3 << 20 < free.memory_analysis().temp_size_in_bytes
    np.testing.assert_allclose(fitted(x, segments), free(x, segments), atol=1e-4)
