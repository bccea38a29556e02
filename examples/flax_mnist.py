"""The convolutional MNIST network in Flax, with Optax. Nothing here names Frit."""

from typing import Any

import jax
import optax
from flax import linen

import frameworks


def network(x: Any, training: bool) -> Any:
    for features in 32, 64:
        x = linen.max_pool(linen.relu(linen.Conv(features, (5, 5))(x)), (2, 2), (2, 2))
    x = linen.relu(linen.Dense(1024)(x.reshape(len(x), -1)))
    return linen.Dense(10)(linen.Dropout(0.5, deterministic=not training)(x))


class Network(linen.Module):  # type: ignore[misc]
    __call__ = linen.compact(lambda _, x, training=False: network(x, training))


MODEL, ADAM = Network(), optax.adam(1e-3)


def update(state: Any, images: Any, labels: Any) -> tuple[Any, Any]:
    weights, moments, key = state
    key, dropout_key = jax.random.split(key)

    def loss_of(weights: Any) -> Any:
        logits = MODEL.apply(weights, images, True, rngs={"dropout": dropout_key})
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    loss, gradients = jax.value_and_grad(loss_of)(weights)
    changes, moments = ADAM.update(gradients, moments)
    return (optax.apply_updates(weights, changes), moments, key), loss


if __name__ == "__main__":
    steps = frameworks.arguments(__doc__).steps
    weights = jax.jit(MODEL.init)(jax.random.key(0), jax.numpy.zeros((1, 28, 28, 1)))
    state = [weights, ADAM.init(weights), jax.random.key(1)]
    update_in_place, apply = jax.jit(update, donate_argnums=0), jax.jit(MODEL.apply)

    def step(images: Any, labels: Any) -> Any:
        state[:], loss = update_in_place(tuple(state), images, labels)
        return loss

    frameworks.train(step, lambda images: apply(state[0], images), steps)
