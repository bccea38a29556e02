"""A Llama-shaped model of 100 million weights, at four precisions.

Quantized weights are integers with an f16 scale for each 32 along the sum, as in GGUF's Q8_0 and Q4_0.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workload import Array, Workload

WIDTH, LAYERS, HEADS, KV_HEADS, HIDDEN, VOCABULARY, HEAD, GROUP = 768, 12, 12, 4, 2048, 32000, 64, 32


def matrix(rng: np.random.Generator, rows: int, columns: int, kind: str) -> Any:
    w = rng.standard_normal((rows, columns), np.float32) * np.float32(columns**-0.5)
    if kind in ("f32", "bf16"):
        return w.astype(jnp.bfloat16 if kind == "bf16" else np.float32)
    groups = w.reshape(rows, -1, GROUP)
    scale = np.abs(groups).max(-1, keepdims=True) / (127 if kind == "i8" else 7)
    return np.rint(groups / scale).astype(np.int8).astype(np.int8 if kind == "i8" else jnp.int4), scale.astype(
        np.float16
    )


def linear(x: Array, w: Any) -> Array:
    if isinstance(w, tuple):
        w = (w[0].astype(jnp.float32) * w[1].astype(jnp.float32)).reshape(len(w[0]), -1)
    return jnp.einsum("ti,oi->to", x.astype(w.dtype), w, preferred_element_type=jnp.float32)


def rms(x: Array) -> Array:
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def rotate(x: Array, positions: Array) -> Array:
    angles = positions[:, None, None] * 10000.0 ** (-jnp.arange(HEAD // 2) / (HEAD // 2))
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * jnp.cos(angles) - b * jnp.sin(angles), a * jnp.sin(angles) + b * jnp.cos(angles)], -1)


def forward(weights: Any, x: Array, caches: Any, start: Array) -> tuple[Any, Any]:
    positions = start + jnp.arange(len(x))
    updated = []
    for (wq, wk, wv, wo, gate, up, down), cached in zip(weights[:-1], caches, strict=True):
        h = rms(x)
        q, k, v = (linear(h, w).reshape(len(x), -1, HEAD) for w in (wq, wk, wv))
        keys = lax.dynamic_update_slice_in_dim(cached[0], rotate(k, positions), start, 0)
        values = lax.dynamic_update_slice_in_dim(cached[1], v, start, 0)
        mask = jnp.arange(len(keys)) <= positions[:, None]
        x = x + linear(
            jax.nn.dot_product_attention(rotate(q, positions), keys, values, mask=mask[None]).reshape(x.shape), wo
        )
        h = rms(x)
        x = x + linear(jax.nn.silu(linear(h, gate)) * linear(h, up), down)
        updated.append((keys, values))
    return linear(rms(x[-1:]), weights[-1]), updated


def make_weights(kind: str) -> list[Any]:
    rng = np.random.default_rng(0)
    shapes = [(WIDTH, WIDTH), *[(KV_HEADS * HEAD, WIDTH)] * 2, (WIDTH, WIDTH), *[(HIDDEN, WIDTH)] * 2, (WIDTH, HIDDEN)]
    return [[matrix(rng, *shape, kind) for shape in shapes] for _ in range(LAYERS)] + [
        matrix(rng, VOCABULARY, WIDTH, kind)
    ]


def empty_caches(length: int) -> list[Any]:
    return [(jnp.zeros((length, KV_HEADS, HEAD)),) * 2] * LAYERS


def workload(phase: str, kind: str) -> Callable[[], Workload]:
    def make(tokens: int = 16 if phase == "decode" else 256) -> Workload:
        def prefill(weights: Any, x: Array) -> Array:
            return forward(weights, x, empty_caches(tokens), 0)[0]

        def decode(weights: Any, x: Array) -> Array:
            """Each token's input depends on the last one's output, as in generation."""

            def step(state: Any, t: Array) -> tuple[Any, Any]:
                logits, caches = forward(weights, x[t][None] + 0.1 * state[0][:, :WIDTH], state[1], t)
                return (logits, caches), None

            return lax.scan(step, (jnp.zeros((1, VOCABULARY)), empty_caches(256)), jnp.arange(tokens))[0][0]

        x = np.random.default_rng(1).standard_normal((tokens, WIDTH), np.float32)
        function = decode if phase == "decode" else prefill
        return Workload(function, (make_weights(kind), x), tolerance=3e-2 if kind == "bf16" else 1e-4)

    make.__name__ = f"{phase}_{kind}"
    return make


WORKLOADS = [workload(phase, kind) for phase in ("decode", "prefill") for kind in ("f32", "bf16", "i8", "i4")]
