"""Models for inference, and the layers of JAX and PyTorch that they are written over. Both get the same weights."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from workload import Array

Layers = Any


class Weights:
    """Hands out weights in call order: makes them in the first pass, and replays them afterwards."""

    def __init__(self, values: list[Array], convert: Callable[[Array], Array] = np.asarray) -> None:
        self.values, self.convert, self.used = values, convert, 0

    def weight(
        self, shape: tuple[int, ...], std: float, mean: float = 0.0, arrange: Callable[[Array], Array] = lambda w: w
    ) -> Array:
        if self.used == len(self.values):
            noise = np.random.default_rng(self.used).standard_normal(shape, np.float32)
            self.values.append(arrange(self.convert(np.float32(mean) + np.float32(std) * noise)))
        self.used += 1
        return self.values[self.used - 1]


class OnJax(Weights):
    """Images have their channels last."""

    relu = staticmethod(jax.nn.relu)

    def dense(self, x: Array, width: int) -> Array:
        return x @ self.weight((x.shape[-1], width), x.shape[-1] ** -0.5) + self.weight((width,), 0.1)

    def conv(self, x: Array, channels: int, size: int, stride: int = 1, groups: int = 1) -> Array:
        inputs = x.shape[-1] // groups
        w = self.weight((size, size, inputs, channels), (size * size * inputs) ** -0.5)
        padding, layouts = [(size // 2, size // 2)] * 2, ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(
            x, w, (stride, stride), padding, feature_group_count=groups, dimension_numbers=layouts
        )
        return y + self.weight((channels,), 0.1)

    def norm(self, x: Array) -> Array:
        y = jax.nn.standardize(x.astype(jnp.float32)).astype(x.dtype)
        return y * self.weight(x.shape[-1:], 0.1, 1) + self.weight(x.shape[-1:], 0.1)

    def attend(self, q: Array, k: Array, v: Array, *, is_causal: bool) -> Array:
        return jax.nn.dot_product_attention(q, k, v, is_causal=is_causal)

    def gelu(self, x: Array) -> Array:
        return jax.nn.gelu(x, approximate=False)

    def pool(self, x: Array) -> Array:
        padding = [(0, 0), (1, 1), (1, 1), (0, 0)]
        return jax.lax.reduce_window(x, np.array(-np.inf, x.dtype), jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)

    def product(self, a: Array, b: Array) -> Array:
        return jnp.matmul(a, b, preferred_element_type=jnp.int32 if a.dtype == jnp.int8 else None)

    def image(self, x: Array) -> Array:
        return x

    def average(self, x: Array) -> Array:
        return x.mean((1, 2))


def matmul(n: Layers, x: Array) -> Array:
    return n.product(x[0], x[1])


def attention(n: Layers, x: Array) -> Array:
    return n.attend(x[0], x[1], x[2], is_causal=True)


def bert(n: Layers, x: Array) -> Array:
    for _ in range(12):
        q, k, v = (n.dense(x, 768).reshape(1, 128, 12, 64) for _ in range(3))
        x = n.norm(x + n.dense(n.attend(q, k, v, is_causal=False).reshape(1, 128, 768), 768))
        x = n.norm(x + n.dense(n.gelu(n.dense(x, 3072)), 768))
    return x


def resnet50(n: Layers, x: Array) -> Array:
    x = n.pool(n.relu(n.conv(n.image(x), 64, 7, 2)))
    for width, blocks, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            stride = 1 if block else first_stride
            y = n.conv(n.relu(n.conv(n.relu(n.conv(x, width, 1)), width, 3, stride)), 4 * width, 1)
            x = n.relu(y + (x if block else n.conv(x, 4 * width, 1, stride)))
    return n.dense(n.average(x), 1000)


def mobilenet(n: Layers, x: Array) -> Array:
    x, width = n.relu(n.conv(n.image(x), 32, 3, 2)), 32
    stages = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)
    for growth, out, blocks, first_stride in stages:
        for block in range(blocks):
            y = n.relu(n.conv(x, growth * width, 1)) if growth > 1 else x
            y = n.conv(n.relu(n.conv(y, growth * width, 3, 1 if block else first_stride, growth * width)), out, 1)
            x, width = x + y if block else y, out
    return n.dense(n.average(n.relu(n.conv(x, 1280, 1))), 1000)


# Each with the shape of its input.
MODELS = {
    "matmul": (matmul, (2, 1536, 1536)),
    "attention": (attention, (3, 1, 2048, 8, 64)),
    "bert": (bert, (1, 128, 768)),
    "resnet50": (resnet50, (1, 224, 224, 3)),
    "mobilenet": (mobilenet, (1, 224, 224, 3)),
}
