"""A convolutional MNIST network in PyTorch, which torchax turns into JAX. Nothing here names Frit."""

from typing import Any

import jax
import optax
import torch
import torchax
from torch import nn

import frameworks

if __name__ == "__main__":
    steps = frameworks.arguments(__doc__).steps
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(3136, 1024), nn.ReLU(), nn.Linear(1024, 10)),
    )
    weights, forward = torchax.extract_jax(model)
    adam = optax.adam(1e-3)
    state = [weights, adam.init(weights)]

    @jax.jit
    def predict(weights: Any, images: Any) -> Any:
        return forward(weights, (images.transpose(0, 3, 1, 2),))

    @jax.jit
    def update(weights: Any, moments: Any, images: Any, labels: Any) -> Any:
        def loss_of(weights: Any) -> Any:
            return optax.softmax_cross_entropy_with_integer_labels(predict(weights, images), labels).mean()

        loss, gradients = jax.value_and_grad(loss_of)(weights)
        changes, moments = adam.update(gradients, moments)
        return [optax.apply_updates(weights, changes), moments], loss

    def step(images: Any, labels: Any) -> Any:
        state[:], loss = update(*state, images, labels)
        return loss

    frameworks.train(step, lambda images: predict(state[0], images), steps)
