"""A token's steps touch only its own row of a key-value cache, however the program spells the update."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from plans import whole_passes

LAYERS, CAPACITY, WIDTH, BATCH, TOKENS = 3, 256, 24, 2, 5


def by_slice(cache, row, at):
    return lax.dynamic_update_slice(cache, row[None], (at, 0))


def by_index(cache, row, at):
    return cache.at[at].set(row)


def by_where(cache, row, at):
    return jnp.where((jnp.arange(len(cache)) == at)[:, None], row, cache)


def by_one_hot_sum(cache, row, at):
    return cache + jax.nn.one_hot(at, len(cache))[:, None] * row


def by_one_hot_blend(cache, row, at):
    hot = jax.nn.one_hot(at, len(cache))[:, None]
    return cache * (1 - hot) + hot * row


def by_cond(cache, row, at):
    return lax.cond(at % 3 != 1, lambda c: c.at[at].add(row), lambda c: c, cache)


def by_switch(cache, row, at):
    return lax.switch(at % 3, [lambda c: c, lambda c: by_slice(c, row, at), lambda c: c.at[at - 1].mul(row)], cache)


def layer(write, x, cache, at):
    cache = write(cache, jnp.sin(x), at)
    return x + jnp.tanh(cache.max(0)), cache


def scanned(write, x, stack, at):
    return lax.scan(lambda x, cache: layer(write, x, cache, at), x, stack)


def unrolled_scan(write, x, stack, at):
    return lax.scan(lambda x, cache: layer(write, x, cache, at), x, stack, unroll=True)


def indexed(write, x, stack, at):
    def body(i, state):
        x, cache = layer(write, state[0], state[1][i], at)
        return x, state[1].at[i].set(cache)

    return lax.fori_loop(0, LAYERS, body, (x, stack))


def set_in_turn(write, x, stack, at):
    for i in range(LAYERS):
        x, cache = layer(write, x, stack[i], at)
        stack = stack.at[i].set(cache)
    return x, stack


def restacked(write, x, stack, at):
    caches = []
    for i in range(LAYERS):
        x, cache = layer(write, x, stack[i], at)
        caches.append(cache)
    return x, jnp.stack(caches)


def scan_tokens(step):
    return lambda x, stack, at: lax.scan(lambda s, t: (step(*s, at + t), None), (x, stack), jnp.arange(TOKENS))[0]


def while_tokens(step):
    def run(x, stack, at):
        return lax.while_loop(lambda s: s[2] < CAPACITY + 1, lambda s: (*step(*s), s[2] + 1), (x, stack, at))[:2]

    return run


def one_token(step):
    return step


def check(function, batch, tmp_path):
    rng = np.random.default_rng(0)
    x, stack = rng.standard_normal((*batch, WIDTH), "f"), rng.standard_normal((*batch, LAYERS, CAPACITY, WIDTH), "f")
    at = np.int32([CAPACITY - 4, CAPACITY - 2]) if batch else np.int32(CAPACITY - 4)  # The last is out of bounds.
    with jax.default_device(jax.devices("xla")[0]):
        expected = jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})(x, stack, at)
    compiled = jax.jit(function, donate_argnums=1).lower(x, stack, at).compile({"frit_dump": str(tmp_path)})
    for ours, theirs in zip(compiled(x, jnp.array(stack), at), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    plan = next(tmp_path.glob("*/plan.txt")).read_text()
    # vmap wants the batch first outside the loops, which may cost a transpose before them and one after.
    found = [line for line in whole_passes(plan, CAPACITY * WIDTH) if not (batch and re.match(r" {0,4}\S", line))]
    assert not found, plan


WRITES = [by_slice, by_index, by_where, by_one_hot_sum, by_one_hot_blend, by_cond, by_switch]
STACKS = [scanned, unrolled_scan, indexed, set_in_turn, restacked]
CASES = [
    *((write, scanned, scan_tokens, ()) for write in WRITES),
    *((by_index, layers, one_token, ()) for layers in STACKS),
    (by_slice, scanned, while_tokens, (BATCH,)),
    (by_where, indexed, while_tokens, (BATCH,)),
    (by_switch, restacked, while_tokens, (BATCH,)),
]


@pytest.mark.parametrize(("write", "layers", "tokens", "batch"), CASES)
def test_no_step_rewrites_a_whole_layer(write, layers, tokens, batch, tmp_path):
    function = tokens(lambda *state: layers(write, *state))
    check(jax.vmap(function) if batch else function, batch, tmp_path)
