"""Sampling gives XLA's tokens, without sorting all the logits."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

VOCABULARY = 3000


def kth_as_threshold(key, logits, _):
    return jax.random.categorical(key, jnp.where(logits < jnp.sort(logits)[:, -40, None], -jnp.inf, logits))


def first_of_argsort(key, logits, _):
    best = jnp.argsort(logits, descending=True)[:, :40]
    choice = jax.random.categorical(key, jnp.take_along_axis(logits, best, -1))
    return jnp.take_along_axis(best, choice[:, None], -1)


def cutoff_logit(key, logits, p):
    ordered = jnp.sort(logits)[:, ::-1]
    count = (jax.nn.softmax(ordered).cumsum(-1) < p).sum(-1, keepdims=True)
    return jax.random.categorical(key, jnp.where(logits < jnp.take_along_axis(ordered, count, -1), -1e7, logits))


def mask_and_unsort(key, logits, p):
    ordered, places = lax.top_k(logits, VOCABULARY)
    keep = jnp.roll(jax.nn.softmax(ordered).cumsum(-1) < p, 1).at[:, 0].set(True)
    return jax.random.categorical(key, lax.sort_key_val(places, jnp.where(keep, ordered, -jnp.inf))[1])


def sample_in_order(key, logits, p):
    weights, places = lax.top_k(jax.nn.softmax(logits), VOCABULARY)
    weights = jnp.where(weights.cumsum(-1) - weights > p, 0, weights)
    return jnp.take_along_axis(places, jax.random.categorical(key, jnp.log(weights))[:, None], -1)


@pytest.mark.parametrize("sample", [kth_as_threshold, first_of_argsort, cutoff_logit, mask_and_unsort, sample_in_order])
def test_tokens_are_xlas(sample):
    logits = np.random.default_rng(0).standard_normal((6, VOCABULARY), "f") * np.float32([[1], [3], [6], [3], [3], [0]])
    logits[3] = logits[3].round()
    logits[4, 30:] = -np.inf
    key = np.uint32([1, 2])
    ours = jax.jit(sample).lower(key, logits, np.float32(0)).compile()
    with jax.default_device(jax.devices("xla")[0]):
        theirs = jax.jit(sample).lower(key, logits, np.float32(0)).compile({"xla_backend_optimization_level": 0})
    for seed, p in enumerate(np.float32([0, 0.3, 0.9, 0.95, 1.5])):
        np.testing.assert_array_equal(ours(key + seed, logits, p), theirs(key + seed, logits, p))
    # A sort remains only for top-p, where a branch finishes it if need be.
    assert ("stablehlo.sort" in ours.as_text()) == ("stablehlo.case" in ours.as_text())
