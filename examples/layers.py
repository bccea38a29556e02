"""The layers of the two image networks. Images have their channels last."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

MOMENTUM, EPSILON = 0.9, 1e-3  # Of batch normalisation.

Size = int | tuple[int, int]


class Variables(NamedTuple):
    """Each list is in the order that the network asks for its entries."""

    weights: list[jax.Array]
    averages: list[jax.Array]  # The running mean and variance of each batch normalisation.


class Layers:
    """One pass through a network. When training, `averages` collects the new running averages."""

    def __init__(self, variables: Variables, *, training: bool) -> None:
        self._weights, self._averages = iter(variables.weights), iter(variables.averages)
        self.training = training
        self.averages: list[jax.Array] = []

    def weight(self, shape: tuple[int, ...], fill: float | None = None) -> jax.Array:
        return next(self._weights)

    def average(self, channels: int) -> jax.Array:
        return next(self._averages)

    def convolve(self, x: jax.Array, channels: int, size: Size, stride: int = 1, padding: str = "SAME") -> jax.Array:
        kernel = self.weight((*np.broadcast_to(size, 2).tolist(), x.shape[-1], channels))
        return lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def double(self, x: jax.Array, channels: int) -> jax.Array:
        """Twice the height and the width, by a transposed convolution."""
        return lax.conv_transpose(x, self.weight((4, 4, x.shape[-1], channels)), (2, 2), "SAME")

    def normalise(self, x: jax.Array) -> jax.Array:
        """The statistics are the whole batch's, however many devices share it."""
        channels = x.shape[-1]
        moments = self.average(channels)
        if self.training:
            mean = x.mean((0, 1, 2))
            current = jnp.stack([mean, jnp.square(x - mean).mean((0, 1, 2))])
            self.averages.append(MOMENTUM * moments + (1 - MOMENTUM) * current)
            moments = current
        scale = self.weight((channels,), 1) * lax.rsqrt(moments[1] + EPSILON)
        return (x - moments[0]) * scale + self.weight((channels,), 0)

    def unit(self, x: jax.Array, channels: int, size: Size, stride: int = 1, padding: str = "SAME") -> jax.Array:
        return jax.nn.relu(self.normalise(self.convolve(x, channels, size, stride, padding)))

    def classify(self, x: jax.Array, classes: int) -> jax.Array:
        """Logits, from the last dimension."""
        return x @ self.weight((x.shape[-1], classes)) + self.weight((classes,), 0)


Network = Callable[[Layers, jax.Array, int], jax.Array]  # (layers, images, classes) -> logits


class _Initialiser(Layers):
    """Makes each variable as it is asked for. NumPy does that, so every process gets the same."""

    def __init__(self) -> None:
        super().__init__(Variables([], []), training=False)
        self.generator = np.random.default_rng(0)
        self.made: tuple[list[NDArray[np.float32]], list[NDArray[np.float32]]] = ([], [])

    def weight(self, shape: tuple[int, ...], fill: float | None = None) -> jax.Array:
        if fill is None:
            value = self.generator.standard_normal(shape, np.float32) * np.float32(math.sqrt(2 / math.prod(shape[:-1])))
        else:
            value = np.full(shape, fill, np.float32)
        self.made[0].append(value)
        return jnp.zeros(shape)

    def average(self, channels: int) -> jax.Array:
        self.made[1].append(np.repeat(np.array([[0], [1]], np.float32), channels, axis=1))
        return jnp.zeros((2, channels))


def initial_variables(
    network: Network, image_shape: tuple[int, ...], classes: int
) -> tuple[list[NDArray[np.float32]], list[NDArray[np.float32]]]:
    initialiser = _Initialiser()
    jax.eval_shape(lambda: network(initialiser, jnp.zeros((1, *image_shape)), classes))
    return initialiser.made
