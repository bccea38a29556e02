"""Inception v3 (Szegedy et al., 2015) on 299x299 colour images, without its auxiliary head.

--data takes a folder with a subfolder of images for each class. By default it classifies enlarged digits.
"""

import jax
import jax.numpy as jnp
from jax import lax

import images
import training
from layers import Layers, Size

WIDE, TALL = (1, 7), (7, 1)


def tower(n: Layers, x: jax.Array, *units: tuple[int, Size]) -> jax.Array:
    for channels, size in units:
        x = n.unit(x, channels, size)
    return x


def pooled_tower(n: Layers, x: jax.Array, channels: int) -> jax.Array:
    return n.unit(lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 1, 1, 1), "SAME") / 9, channels, 1)


def shrink(n: Layers, x: jax.Array, channels: int) -> jax.Array:
    return n.unit(x, channels, 3, 2, "VALID")


def max_pool(x: jax.Array) -> jax.Array:
    pooled: jax.Array = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "VALID")
    return pooled


def join(*towers: jax.Array) -> jax.Array:
    return jnp.concatenate(towers, axis=-1)


def module_35(n: Layers, x: jax.Array, pooled: int) -> jax.Array:
    """The modules are named for the side of their grids."""
    five, threes = tower(n, x, (48, 1), (64, 5)), tower(n, x, (64, 1), (96, 3), (96, 3))
    return join(n.unit(x, 64, 1), five, threes, pooled_tower(n, x, pooled))


def module_17(n: Layers, x: jax.Array, inner: int) -> jax.Array:
    once = tower(n, x, (inner, 1), (inner, WIDE), (192, TALL))
    twice = tower(n, x, (inner, 1), (inner, TALL), (inner, WIDE), (inner, TALL), (192, WIDE))
    return join(n.unit(x, 192, 1), once, twice, pooled_tower(n, x, 192))


def module_8(n: Layers, x: jax.Array) -> jax.Array:
    stems = n.unit(x, 384, 1), tower(n, x, (448, 1), (384, 3))
    forks = [n.unit(stem, 384, size) for stem in stems for size in ((1, 3), (3, 1))]
    return join(n.unit(x, 320, 1), *forks, pooled_tower(n, x, 192))


def network(n: Layers, x: jax.Array, classes: int) -> jax.Array:
    x = max_pool(n.unit(n.unit(shrink(n, x, 32), 32, 3, padding="VALID"), 64, 3))
    x = max_pool(n.unit(n.unit(x, 80, 1), 192, 3, padding="VALID"))
    for pooled in (32, 64, 64):
        x = module_35(n, x, pooled)
    x = join(shrink(n, x, 384), shrink(n, tower(n, x, (64, 1), (96, 3)), 96), max_pool(x))
    for inner in (128, 160, 160, 192):
        x = module_17(n, x, inner)
    sevens = tower(n, x, (192, 1), (192, WIDE), (192, TALL))
    x = join(shrink(n, n.unit(x, 192, 1), 320), shrink(n, sevens, 192), max_pool(x))
    return n.classify(module_8(n, module_8(n, x)).mean((1, 2)), classes)


TASK = training.Task(network, images.for_classification, side=299, least_side=75, side_step=1, batch=8)

if __name__ == "__main__":
    training.main(TASK, __doc__)
