"""A Llama-family model in plain JAX, from the files that Hugging Face keeps. chat.py talks with it.

Llama is the work of Meta. Mistral, Qwen2 and SmolLM2 have the same shape.
"""

import json
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from safetensors import safe_open

FAMILY = ("llama", "mistral", "qwen2")
PRECISIONS = ("f32", "bf16", "int8", "int4")
GROUP = 32  # So many weights share a scale.

Cache = list[tuple[jax.Array, jax.Array]]  # Each layer's keys and values, as [positions, heads, size].


class ModelError(Exception):
    """The files are not those of a model that this can run."""


class Matrix(NamedTuple):
    """It is [outputs, inputs]; or, with scales, [outputs, groups, GROUP] integers."""

    values: jax.Array
    scales: jax.Array | None = None
    bias: jax.Array | None = None


class Layer(NamedTuple):
    attention_norm: jax.Array
    query_key_value: Matrix
    output: Matrix
    feed_norm: jax.Array
    gate_up: Matrix
    down: Matrix


class Weights(NamedTuple):
    embedding: Matrix
    layers: list[Layer]
    norm: jax.Array
    head: Matrix


@dataclass(frozen=True)
class Config:
    layers: int
    heads: int
    shared_heads: int  # Of keys and values.
    frequencies: tuple[float, ...]  # For each pair of a head's features.
    epsilon: float
    positions: int
    is_tied: bool


def read_json(path: Path) -> dict[str, Any]:
    """An absent file counts as empty."""
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except ValueError as error:
        raise ModelError(f"{path.name} is not JSON: {error}") from None
    return content


def rope_frequencies(size: int, rope: dict[str, Any]) -> tuple[float, ...]:
    frequencies = float(rope["rope_theta"]) ** (-np.arange(0, size, 2) / size)
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "linear":
        frequencies /= rope["factor"]
    elif kind == "llama3":  # Slow rotations are scaled, fast ones are kept, and those between are blended.
        turns = frequencies * rope["original_max_position_embeddings"] / (2 * math.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        frequencies *= kept + (1 - kept) / rope["factor"]
    elif kind != "default":
        raise ModelError(f"its rope scaling is {kind!r}, and only 'linear' and 'llama3' are supported")
    return tuple(frequencies)


def read_config(folder: Path) -> Config:
    config = read_json(folder / "config.json")
    if config.get("model_type") not in FAMILY or config.get("hidden_act", "silu") != "silu":
        raise ModelError(f"its type is {config.get('model_type')!r}, and only {', '.join(FAMILY)} with SiLU will do")
    if "quantization_config" in config:
        raise ModelError("it is quantized already; use the original, with --weights")
    try:
        heads, positions = config["num_attention_heads"], config["max_position_embeddings"]
        rope = {"rope_theta": config.get("rope_theta", 1e4)}
        rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
        # Within one window, sliding attention is the same as the whole.
        window = config.get("sliding_window") if config.get("use_sliding_window", True) else None
        return Config(
            config["num_hidden_layers"],
            heads,
            config.get("num_key_value_heads") or heads,
            rope_frequencies(config.get("head_dim") or config["hidden_size"] // heads, rope),
            config["rms_norm_eps"],
            min(positions, window or positions),
            config.get("tie_word_embeddings", False),
        )
    except KeyError as error:
        raise ModelError(f"config.json lacks {error}") from None


@partial(jax.jit, static_argnames="precision")
def narrow(parts: list[jax.Array], precision: str) -> Matrix:
    """Joins matrices that have the same inputs. Each group's extreme weight becomes the least integer."""
    whole = jnp.concatenate(parts).astype(jnp.float32)
    if precision in ("f32", "bf16"):
        return Matrix(whole.astype(jnp.float32 if precision == "f32" else jnp.bfloat16))
    dtype, least = (jnp.int8, -128) if precision == "int8" else (jnp.int4, -8)
    groups = whole.reshape(len(whole), -1, math.gcd(whole.shape[1], GROUP))
    low, high = groups.min(-1, keepdims=True), groups.max(-1, keepdims=True)
    scales = (jnp.where(high > -low, high, low) / least).astype(jnp.float16)
    steps = jnp.rint(groups / jnp.where(scales == 0, 1, scales))
    return Matrix(steps.clip(least, -least - 1).astype(dtype), scales)


def read_weights(folder: Path, config: Config, precision: str) -> Weights:
    """One matrix at a time, so that memory never holds the model in a wider type."""
    shards = read_json(folder / "model.safetensors.index.json").get("weight_map", {"": "model.safetensors"})
    files: dict[str, Any] = {}
    for shard in sorted(set(shards.values())):
        if Path(shard).name != shard or not (folder / shard).is_file():
            raise ModelError(f"it lacks {shard}")
        file: Any = safe_open(folder / shard, "numpy")
        files |= dict.fromkeys(file.keys(), file)

    def tensor(name: str) -> jax.Array:
        if name not in files:
            raise ModelError(f"it has no tensor {name}")
        return jnp.asarray(files[name].get_tensor(name))

    def matrix(*names: str, precision: str = precision) -> Matrix:
        joined: Matrix = narrow([tensor(f"{name}.weight") for name in names], precision)
        if f"{names[0]}.bias" not in files:
            return joined
        return joined._replace(bias=jnp.concatenate([tensor(f"{name}.bias") for name in names]))

    def layer(at: str) -> Layer:
        return Layer(
            tensor(f"{at}.input_layernorm.weight"),
            matrix(*(f"{at}.self_attn.{name}_proj" for name in "qkv")),
            matrix(f"{at}.self_attn.o_proj"),
            tensor(f"{at}.post_attention_layernorm.weight"),
            matrix(f"{at}.mlp.gate_proj", f"{at}.mlp.up_proj"),
            matrix(f"{at}.mlp.down_proj"),
        )

    ends = "int8" if precision == "int4" else precision  # Four bits lose too much in the tables of tokens.
    embedding = matrix("model.embed_tokens", precision=ends)
    layers = [layer(f"model.layers.{index}") for index in range(config.layers)]
    head = embedding if config.is_tied else matrix("lm_head", precision=ends)
    return Weights(embedding, layers, tensor("model.norm.weight"), head)


def empty_cache(config: Config, positions: int) -> Cache:
    shape = positions, config.shared_heads, 2 * len(config.frequencies)
    return [(jnp.zeros(shape), jnp.zeros(shape)) for _ in range(config.layers)]


def widen(matrix: Matrix) -> jax.Array:
    if matrix.scales is None:
        return matrix.values
    return (matrix.values.astype(jnp.float32) * matrix.scales.astype(jnp.float32)).reshape(len(matrix.values), -1)


def linear(x: jax.Array, matrix: Matrix) -> jax.Array:
    values = widen(matrix)
    y = jnp.einsum("ti,oi->to", x.astype(values.dtype), values, preferred_element_type=jnp.float32)
    return y if matrix.bias is None else y + matrix.bias


def normalize(config: Config, x: jax.Array, gains: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + config.epsilon) * gains


def rotate(x: jax.Array, cosines: jax.Array, sines: jax.Array) -> jax.Array:
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * cosines - second * sines, first * sines + second * cosines], -1)


@partial(jax.jit, static_argnames="config")  # So that JAX traces one layer, and not each.
def apply_layer(
    config: Config, layer: Layer, x: jax.Array, cached: tuple[jax.Array, jax.Array], start: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    positions = start + jnp.arange(len(x))
    angles = positions[:, None, None] * jnp.array(config.frequencies)
    turn = partial(rotate, cosines=jnp.cos(angles), sines=jnp.sin(angles))
    heads = linear(normalize(config, x, layer.attention_norm), layer.query_key_value)
    heads = heads.reshape(len(x), config.heads + 2 * config.shared_heads, -1)
    query, key, value = jnp.split(heads, [config.heads, config.heads + config.shared_heads], 1)
    keys = jax.lax.dynamic_update_slice_in_dim(cached[0], turn(key), start, 0)
    values = jax.lax.dynamic_update_slice_in_dim(cached[1], value, start, 0)
    mask = jnp.arange(len(keys)) <= positions[:, None]
    x += linear(
        jax.nn.dot_product_attention(turn(query), keys, values, mask=mask[None]).reshape(len(x), -1), layer.output
    )
    gate, up = jnp.split(linear(normalize(config, x, layer.feed_norm), layer.gate_up), 2, -1)
    return x + linear(jax.nn.silu(gate) * up, layer.down), (keys, values)


def forward(
    config: Config, weights: Weights, cache: Cache, tokens: jax.Array, start: jax.Array, last: jax.Array
) -> tuple[Cache, jax.Array]:
    """Takes in the tokens from position `start` on, and returns the logits that follow the one at the index `last`."""
    x = widen(jax.tree.map(lambda table: table[tokens], weights.embedding)).astype(jnp.float32)
    updated = []
    for layer, cached in zip(weights.layers, cache, strict=True):
        x, renewed = apply_layer(config, layer, x, cached, start)
        updated.append(renewed)
    return updated, linear(normalize(config, x[last][None], weights.norm), weights.head)[0]
