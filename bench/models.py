"""Today's model work: low precision, quantization, experts and decoding."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workload import Array, Workload

F32 = np.float32

Function = Callable[..., Array]


class Draw:
    """Seeded arrays."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(1)

    def real(self, *shape: int, scale: float = 1.0) -> Array:
        return (self.rng.random(shape, F32) - F32(0.5)) * F32(12**0.5 * scale)

    def weight(self, *shape: int) -> Array:
        return self.real(*shape, scale=shape[-2] ** -0.5)

    def whole(self, low: int, high: int, *shape: int, dtype: Any = np.int32) -> Array:
        return self.rng.integers(low, high, shape, dtype=dtype)

    def block(self, width: int, kv_width: int, hidden: int, *stack: int) -> dict[str, Array]:
        shapes = {
            "q": (width, width),
            "k": (width, kv_width),
            "v": (width, kv_width),
            "o": (width, width),
            "gate": (width, hidden),
            "up": (width, hidden),
            "down": (hidden, width),
        }
        return {name: self.weight(*stack, *shape) for name, shape in shapes.items()}


def rms_norm(x: Array) -> Array:
    y = x.astype(F32)
    return (y * lax.rsqrt((y * y).mean(-1, keepdims=True) + 1e-6)).astype(x.dtype)


def rope(x: Array, positions: Array) -> Array:
    half = x.shape[-1] // 2
    angle = positions[:, None, None] * 1e4 ** (-jnp.arange(half) / half)
    cos, sin, (a, b) = jnp.cos(angle), jnp.sin(angle), jnp.split(x, 2, -1)
    return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1).astype(x.dtype)


def llama_block(p: Any, x: Array, positions: Array, attend: Function, dot: Function = jnp.matmul) -> Array:
    h = rms_norm(x)
    q, k, v = (dot(h, p[name]).reshape(*x.shape[:2], -1, 64) for name in "qkv")
    x = x + dot(attend(rope(q, positions), rope(k, positions), v).reshape(x.shape), p["o"])
    h = rms_norm(x)
    return x + dot(jax.nn.silu(dot(h, p["gate"])) * dot(h, p["up"]), p["down"])


def causal(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def int8_mlp(tokens: int = 512, width: int = 768, layers: int = 2) -> Workload:
    """W8A8 with a scale for each token, and int32 sums."""

    def dense(x: Array, w: Any, scale: Array) -> Array:
        step = jnp.abs(x).max(-1, keepdims=True) / 127
        return jnp.dot(jnp.round(x / step).astype(np.int8), w, preferred_element_type=np.int32) * step * scale

    def f(x: Array, weights: Any) -> Array:
        for up, down in weights:
            x = x + dense(jax.nn.relu(dense(x, *up)), *down)
        return x

    d = Draw()

    def layer(inputs: int, outputs: int) -> tuple[Array, Array]:
        return d.whole(-127, 128, inputs, outputs, dtype=np.int8), np.full(outputs, inputs**-0.5 / 73, F32)

    arguments = d.real(tokens, width), [(layer(width, 4 * width), layer(4 * width, width)) for _ in range(layers)]
    return Workload(f, arguments, tolerance=1e-2)  # A last bit can move a value by a whole step.


def int8_convnet(batch: int = 2, size: int = 28, channels: int = 128, layers: int = 3) -> Workload:
    """Residual int8 convolutions, requantized with a shift, so the results are exact."""

    def f(x: Array, kernels: Any) -> Array:
        for w in kernels:
            y = lax.conv_general_dilated(
                x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"), preferred_element_type=np.int32
            )
            x = jnp.clip((y >> 12) + x, 0, 127).astype(np.int8)
        return x

    d = Draw()
    return Workload(
        f,
        (
            d.whole(0, 128, batch, size, size, channels, dtype=np.int8),
            [d.whole(-127, 128, 3, 3, channels, channels, dtype=np.int8) for _ in range(layers)],
        ),
    )


def llama_train_bf16(
    batch: int = 2, length: int = 256, width: int = 512, layers: int = 2, vocabulary: int = 4096
) -> Workload:
    """Gradients in mixed precision: f32 master weights, bf16 arithmetic, layers under scan and remat."""

    def loss(params: Any, tokens: Array) -> Array:
        table, blocks = jax.tree.map(lambda w: w.astype(jnp.bfloat16), params)
        layer = jax.checkpoint(lambda x, p: (llama_block(p, x, jnp.arange(length), causal), None))
        x = lax.scan(layer, table[tokens[:, :-1]], blocks)[0]
        logits = jnp.dot(rms_norm(x), table.T, preferred_element_type=F32)
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[:, 1:, None], -1).mean()

    d = Draw()
    params = d.real(vocabulary, width, scale=0.05), d.block(width, width // 4, 3 * width, layers)
    # bf16 keeps 8 bits, and the two sides round at different places.
    return Workload(jax.grad(loss), (params, d.whole(0, vocabulary, batch, length + 1)), tolerance=5e-2)


def decoder(blocks: Any, table: Array, tokens: Array, cache: Any, dot: Function) -> Array:
    """Feeds `tokens` one at a time into the end of a stacked KV cache, and returns each step's logits."""

    def step(cache: Any, inputs: Any) -> tuple[Any, Any]:
        token, at = inputs

        def layer(x: Array, state: Any) -> tuple[Any, Any]:
            p, kv = state
            kept: list[Array] = []

            def attend(q: Array, k: Array, v: Array) -> Array:
                kept.extend(
                    lax.dynamic_update_slice(old, new, (0, at, 0, 0)) for old, new in zip(kv, (k, v), strict=True)
                )
                return jax.nn.dot_product_attention(q, *kept, key_value_seq_lengths=jnp.full(len(q), at + 1))

            return llama_block(p, x, at[None], attend, dot), tuple(kept)

        x, cache = lax.scan(layer, table[token][:, None], (blocks, cache))
        return cache, rms_norm(x[:, 0]) @ table.T

    context = cache[0].shape[2]
    return lax.scan(step, cache, (tokens, jnp.arange(context - len(tokens), context)))[1]


def decode_nf4(
    batch: int = 1, context: int = 256, width: int = 1024, layers: int = 4, steps: int = 4, vocabulary: int = 4096
) -> Workload:
    """Weight-only 4 bits as in QLoRA: two codes in a byte, a table of 16 levels, a scale for each 64 weights."""
    levels = np.tan(np.linspace(-1, 1, 16)).astype(F32)

    def dot(x: Array, w: Any) -> Array:
        codes, scale = w
        values = jnp.asarray(levels)[jnp.stack([codes & 15, codes >> 4], -1).reshape(*scale.shape[:2], 64)]
        return x @ (values * scale).reshape(len(codes), -1).T

    d = Draw()
    shapes = {name: w.shape for name, w in d.block(width, width // 4, 2 * width).items()}
    blocks = {
        name: (d.whole(0, 256, layers, o, i // 2, dtype=np.uint8), np.full((layers, o, i // 64, 1), i**-0.5, F32))
        for name, (i, o) in shapes.items()
    }
    cache = tuple(d.real(layers, batch, context, width // 256, 64) for _ in "kv")
    return Workload(
        partial(decoder, dot=dot), (blocks, d.real(vocabulary, width), d.whole(0, vocabulary, steps, batch), cache)
    )


def moe_ragged(tokens: int = 512, width: int = 256, hidden: int = 512, experts: int = 32, chosen: int = 2) -> Workload:
    """Dropless top-k routing. The useful work is that of one expert on tokens * chosen rows."""

    def f(x: Array, router: Array, up: Array, down: Array) -> Array:
        score, expert = lax.top_k(x @ router, chosen)
        order = jnp.argsort(expert.ravel())
        sizes = jnp.bincount(expert.ravel(), length=experts)
        y = lax.ragged_dot(jax.nn.silu(lax.ragged_dot(x[order // chosen], up, sizes)), down, sizes)
        return x.at[order // chosen].add(y * jax.nn.softmax(score).ravel()[order, None])

    d = Draw()
    return Workload(
        f,
        (
            d.real(tokens, width),
            d.weight(width, experts),
            d.weight(experts, width, hidden),
            d.weight(experts, hidden, width),
        ),
    )


def window_attention(length: int = 4096, heads: int = 4, window: int = 256) -> Workload:
    """Causal, grouped and local: all but about window / length of the scores are masked."""

    def f(q: Array, k: Array, v: Array) -> Array:
        at = jnp.arange(length)
        return jax.nn.dot_product_attention(rope(q, at), rope(k, at), v, is_causal=True, local_window_size=(window, 0))

    d = Draw()
    return Workload(
        f, (d.real(1, length, heads, 64), d.real(1, length, heads // 2, 64), d.real(1, length, heads // 2, 64))
    )


def colour_jitter(batch: int = 32, size: int = 224) -> Workload:
    """A random saturation for each image, with 3 channels last."""

    def f(x: Array, saturation: Array) -> Array:
        gray = (x @ jnp.array([0.299, 0.587, 0.114]))[..., None]
        return jnp.clip(gray + saturation * (x - gray), 0, 1)

    d = Draw()
    return Workload(f, (0.5 + d.real(batch, size, size, 3, scale=0.25), 1 + d.real(batch, 1, 1, 1, scale=0.2)))


def retrieval_approx_top_k(queries: int = 32, items: int = 200_000, width: int = 32, k: int = 20) -> Workload:
    """Inner-product search with lax.approx_max_k. Whole numbers keep the scores exact."""
    d = Draw()
    return Workload(
        lambda q, table: lax.approx_max_k(q @ table.T, k)[0],
        (d.whole(-99, 100, queries, width).astype(F32), d.whole(-99, 100, items, width).astype(F32)),
    )


WORKLOADS: list[Callable[[], Workload]] = [
    int8_mlp,
    int8_convnet,
    llama_train_bf16,
    decode_nf4,
    moe_ragged,
    window_attention,
    colour_jitter,
    retrieval_approx_top_k,
]
