"""Softmax regression on MNIST: one layer, from 784 pixels to 10 classes, trained by plain gradient descent."""

import jax
import jax.numpy as jnp

import mnist

LEARNING_RATE = 0.5

Weights = dict[str, jax.Array]


def init(key: jax.Array) -> Weights:
    return {"w": 0.01 * jax.random.normal(key, (784, 10)), "b": jnp.zeros(10)}


@jax.jit
def predict(weights: Weights, images: jax.Array) -> jax.Array:
    return images.reshape(-1, 784) @ weights["w"] + weights["b"]


@jax.jit
def step(weights: Weights, images: jax.Array, labels: jax.Array) -> tuple[Weights, jax.Array]:
    loss, gradients = jax.value_and_grad(lambda weights: mnist.cross_entropy(predict(weights, images), labels))(weights)
    return jax.tree.map(lambda w, gradient: w - LEARNING_RATE * gradient, weights, gradients), loss


MODEL = mnist.Model(init, step, predict, batch=100, steps=1000)

if __name__ == "__main__":
    mnist.main(MODEL, __doc__)
