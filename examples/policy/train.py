"""Trains a network to balance a pole on a cart, and compiles it to a library for control_loop.c and batch.cc."""

import argparse
from functools import partial
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import export

import frit

Layers = list[tuple[jax.Array, jax.Array]]
STEP_SECONDS = 0.02


def act(layers: Layers, state: jax.Array) -> jax.Array:
    """The force on the cart, from its position and speed and the pole's angle and speed."""
    for weights, bias in layers:
        state = jnp.tanh(state @ weights + bias)
    return 10 * state


def advance(state: jax.Array, force: jax.Array) -> jax.Array:
    """A cart of 1 kg, with a light pole of 1 m. control_loop.c has the same."""
    _, speed, angle, spin = state
    turn = 1.5 * (9.8 * jnp.sin(angle) - force[0] * jnp.cos(angle))
    return state + STEP_SECONDS * jnp.stack([speed, force[0], spin, turn])


def cost(layers: Layers, start: jax.Array) -> jax.Array:
    def step(state: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        return advance(state, act(layers, state)), jnp.log1p(state**2 @ jnp.array([1, 0.1, 4, 0.1]))

    return jax.lax.scan(step, start, length=100)[1].mean()


@jax.jit
def learn(layers: Layers, key: jax.Array) -> Layers:
    """Follows the gradient through the simulation, by steps of one length."""
    starts = jax.random.uniform(key, (64, 4), minval=-0.3, maxval=0.3)
    gradient = jax.grad(lambda layers: jax.vmap(partial(cost, layers))(starts).mean())(layers)
    length = jnp.sqrt(sum(jnp.sum(part**2) for part in jax.tree.leaves(gradient)))
    moved: Layers = jax.tree.map(lambda value, slope: value - 0.02 * slope / length, layers, gradient)
    return moved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets libpolicy.so, policy.h and policy.export")
    folder = parser.parse_args().folder
    layers = [
        (jax.random.normal(jax.random.key(inputs + outputs), (inputs, outputs)) / inputs, jnp.zeros(outputs))
        for inputs, outputs in pairwise([4, 32, 32, 1])
    ]
    for key in jax.random.split(jax.random.key(0), 1000):
        layers = learn(layers, key)

    def policy(state: jax.Array) -> jax.Array:
        return act(layers, state)

    folder.mkdir(parents=True, exist_ok=True)
    frit.compile_library(policy, jnp.zeros(4), path=folder / "libpolicy.so")
    rows = jax.ShapeDtypeStruct(export.symbolic_shape("rows, 4"), jnp.float32)
    (folder / "policy.export").write_bytes(export.export(jax.jit(policy))(rows).serialize())


if __name__ == "__main__":
    main()
