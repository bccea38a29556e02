"""The classic convolutional network on MNIST: two 5x5 convolutions with pooling, a dense layer, dropout and Adam."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

import mnist

SHAPES = [(5, 5, 1, 32), (5, 5, 32, 64), (7 * 7 * 64, 1024), (1024, 10)]
KEEP = 0.5  # The share of the dense layer that dropout leaves.
LEARNING_RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8

Layers = list[tuple[jax.Array, jax.Array]]  # The weights and the bias of each.


class State(NamedTuple):
    layers: Layers
    mean: Layers  # Adam's running averages of the gradients,
    square: Layers  # and of their squares.
    steps: jax.Array
    key: jax.Array


@jax.jit
def init(key: jax.Array) -> State:
    key, *keys = jax.random.split(key, 1 + len(SHAPES))
    layers = [
        (jax.random.normal(key, shape) / math.sqrt(math.prod(shape[:-1])), jnp.zeros(shape[-1]))
        for key, shape in zip(keys, SHAPES, strict=True)
    ]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    return State(layers, zeros, zeros, jnp.zeros((), jnp.int32), key)


def forward(layers: Layers, images: jax.Array, dropout_key: jax.Array | None = None) -> jax.Array:
    *convolutions, (hidden_w, hidden_b), (output_w, output_b) = layers
    x = images[..., None]
    for w, b in convolutions:
        x = lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        x = lax.reduce_window(jax.nn.relu(x + b), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = jax.nn.relu(x.reshape(len(x), -1) @ hidden_w + hidden_b)
    if dropout_key is not None:
        x = jnp.where(jax.random.bernoulli(dropout_key, KEEP, x.shape), x / KEEP, 0)
    return x @ output_w + output_b


@jax.jit
def predict(state: State, images: jax.Array) -> jax.Array:
    return forward(state.layers, images)


@partial(jax.jit, donate_argnums=0)
def step(state: State, images: jax.Array, labels: jax.Array) -> tuple[State, jax.Array]:
    key, dropout_key = jax.random.split(state.key)

    def loss_of(layers: Layers) -> jax.Array:
        return mnist.cross_entropy(forward(layers, images, dropout_key), labels)

    loss, gradients = jax.value_and_grad(loss_of)(state.layers)
    steps = state.steps + 1
    mean = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, state.mean, gradients)
    square = jax.tree.map(lambda s, g: BETA2 * s + (1 - BETA2) * g * g, state.square, gradients)
    rate = LEARNING_RATE * jnp.sqrt(1 - BETA2**steps) / (1 - BETA1**steps)
    layers = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + EPSILON), state.layers, mean, square)
    return State(layers, mean, square, steps, key), loss


MODEL = mnist.Model(init, step, predict, batch=100, steps=200)

if __name__ == "__main__":
    mnist.main(MODEL, __doc__)
