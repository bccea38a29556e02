"""A U-Net (Ronneberger et al., 2015) with a ResNet-18 encoder, which parts 320x320 grey images into two classes.

--data takes a folder with images/ and masks/, whose files pair up by name; a mask is the second class wherever it is
not 0. By default it finds the ink of enlarged digits among noise.
"""

import jax
import jax.numpy as jnp
from jax import lax

import images
import training
from layers import Layers


def residual_block(n: Layers, x: jax.Array, channels: int, stride: int) -> jax.Array:
    change = n.normalise(n.convolve(n.unit(x, channels, 3, stride), channels, 3))
    return jax.nn.relu(change + (x if stride == 1 else n.normalise(n.convolve(x, channels, 1, stride))))


def network(n: Layers, x: jax.Array, classes: int) -> jax.Array:
    levels = [x, n.unit(x, 64, 7, 2)]  # Each has half the side of the one before.
    x = lax.reduce_window(levels[-1], -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    for channels, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        x = residual_block(n, residual_block(n, x, channels, stride), channels, 1)
        levels.append(x)
    for channels, level in zip((256, 128, 64, 32, 16), reversed(levels[:-1]), strict=True):
        x = n.unit(jnp.concatenate([n.double(x, channels), level], axis=-1), channels, 3)
    return n.classify(x, classes)


TASK = training.Task(network, images.for_segmentation, side=320, least_side=32, side_step=32, batch=4)

if __name__ == "__main__":
    training.main(TASK, __doc__)
