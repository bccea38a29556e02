"""The layers of the networks, in plain JAX. Images have their channels last."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workload import Array

Model = Callable[..., Array]


class JaxLayers:
    """Hands out weights in call order: makes them on the first trace, and replays them afterwards."""

    relu, relu6, gelu = staticmethod(jax.nn.relu), staticmethod(jax.nn.relu6), staticmethod(jax.nn.gelu)

    def __init__(self, weights: list[Array] | None = None) -> None:
        self.weights = [] if weights is None else weights
        self.used = 0
        self.rng = np.random.default_rng(0)

    def weight(self, shape: tuple[int, ...], std: float = 0.0, mean: float = 0.0) -> Array:
        if self.used == len(self.weights):
            self.weights.append((mean + std * self.rng.standard_normal(shape)).astype(np.float32))
        self.used += 1
        return jnp.asarray(self.weights[self.used - 1])

    def dense(self, x: Array, width: int) -> Array:
        return x @ self.weight((x.shape[-1], width), x.shape[-1] ** -0.5) + self.weight((width,))

    def conv(
        self,
        x: Array,
        channels: int,
        kernel: Any,
        stride: int = 1,
        padding: str = "SAME",
        groups: int = 1,
        bias: bool = False,
    ) -> Array:
        rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
        inputs = x.shape[-1] // groups
        w = self.weight((rows, columns, inputs, channels), (2 / (rows * columns * inputs)) ** 0.5)
        y = lax.conv_general_dilated(
            x, w, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=groups
        )
        return y + self.weight((channels,), mean=0.1) if bias else y

    def upsample(self, x: Array, channels: int) -> Array:
        return lax.conv_transpose(
            x, self.weight((4, 4, x.shape[-1], channels), (4 * x.shape[-1]) ** -0.5), (2, 2), "SAME"
        )

    def _normalize(self, x: Array, axes: tuple[int, ...]) -> Array:
        # A shift of 1 keeps deep ReLU stacks well conditioned, so two compilers' gradients can be compared.
        scale, shift = self.weight(x.shape[-1:], mean=1.0), self.weight(x.shape[-1:], mean=1.0)
        centred = x - x.mean(axes, keepdims=True)
        return centred * lax.rsqrt((centred**2).mean(axes, keepdims=True) + 1e-3) * scale + shift

    def batch_norm(self, x: Array) -> Array:
        return self._normalize(x, (0, 1, 2))

    def layer_norm(self, x: Array) -> Array:
        return self._normalize(x, (-1,))

    def max_pool(self, x: Array, size: int) -> Array:
        return lax.reduce_window(x, -np.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), "VALID")

    def average_pool(self, x: Array) -> Array:
        return lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 1, 1, 1), "SAME") / 9

    def join(self, parts: Sequence[Array]) -> Array:
        return jnp.concatenate(parts, -1)

    def dropout(self, x: Array, key: Array) -> Array:
        return jnp.where(jax.random.bernoulli(key, 0.5, x.shape), 2 * x, 0)

    def causal_attention(self, q: Array, k: Array, v: Array) -> Array:
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
        visible = jnp.tril(jnp.ones(scores.shape[-2:], bool))
        return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(jnp.where(visible, scores, -1e30)), v)

    def lstm(self, x: Array, width: int) -> Array:
        w = self.weight((x.shape[-1] + width, 4 * width), width**-0.5)

        def cell(state: tuple[Array, Array], x_t: Array) -> tuple[tuple[Array, Array], None]:
            i, f, g, o = jnp.split(self.join([x_t, state[0]]) @ w, 4, -1)
            c = jax.nn.sigmoid(f + 1) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

        zeros = jnp.zeros((x.shape[1], width))
        return lax.scan(cell, (zeros, zeros), x)[0][0]

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return -(jax.nn.one_hot(labels, logits.shape[-1]) * jax.nn.log_softmax(logits)).sum(-1).mean()


def prepare_step(model: Model, batch: tuple[Array, ...], optimizer: str) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """A function and its arguments: one update by "adam" or "sgd", or with "" only the forward pass."""
    first = JaxLayers()
    jax.eval_shape(lambda *b: model(first, *b), *batch)

    def forward(weights: list[Array], *batch: Array) -> Array:
        return model(JaxLayers(weights), *batch)

    def sgd(weights: list[Array], *batch: Array) -> Any:
        loss, gradients = jax.value_and_grad(forward)(weights, *batch)
        return loss, jax.tree.map(lambda w, g: w - 0.5 * g, weights, gradients)

    def adam(weights: list[Array], m: list[Array], v: list[Array], *batch: Array) -> Any:
        loss, gradients = jax.value_and_grad(forward)(weights, *batch)
        m = jax.tree.map(lambda a, g: 0.9 * a + 0.1 * g, m, gradients)
        v = jax.tree.map(lambda a, g: 0.999 * a + 0.001 * g * g, v, gradients)
        return loss, jax.tree.map(lambda w, a, b: w - 1e-4 * a / (jnp.sqrt(b) + 1e-8), weights, m, v), m, v

    if optimizer == "adam":
        moments = ([np.full_like(w, start) for w in first.weights] for start in (0.0, 1e-4))
        return adam, (first.weights, *moments, *batch)
    return sgd if optimizer else forward, (first.weights, *batch)
