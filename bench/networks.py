"""Neural networks. Each is written once, over layers that JAX or PyTorch supplies as `n`."""

from collections.abc import Callable
from typing import Any

import numpy as np

import jax_layers
from workload import Array, Workload, integers, uniform

Layers = Any


def network(model: jax_layers.Model, *batch: Array, optimizer: str = "adam", tolerance: float = 1e-4) -> Workload:
    """One rounding error flips some ReLUs, so the gradients of a deep network need a wide tolerance."""

    def prepare_torch() -> Callable[[], object]:
        import torch_layers

        return torch_layers.prepare_step(model, batch, optimizer)

    step, arguments = jax_layers.prepare_step(model, batch, optimizer)
    return Workload(step, arguments, "PyTorch", prepare_torch, is_dense=True, tolerance=tolerance)


def conv_bn_relu(n: Layers, x: Array, *layer: Any) -> Array:
    return n.relu(n.batch_norm(n.conv(x, *layer)))


def mnist_softmax(batch: int = 100) -> Workload:
    def loss(n: Layers, x: Array, y: Array) -> Array:
        return n.cross_entropy(n.dense(x, 10), y)

    return network(loss, uniform(batch, 784), integers(10, batch), optimizer="sgd")


def mnist_cnn(batch: int = 100) -> Workload:
    def loss(n: Layers, h: Array, y: Array, key: Array) -> Array:
        for channels in (32, 64):
            h = n.max_pool(n.relu(n.conv(h, channels, 5, bias=True)), 2)
        h = n.dropout(n.relu(n.dense(h.reshape(batch, -1), 1024)), key)
        return n.cross_entropy(n.dense(h, 10), y)

    return network(loss, uniform(batch, 28, 28, 1), integers(10, batch), np.array([0, 7], np.uint32), tolerance=0.01)


def inception_v3(batch: int = 4) -> Workload:
    def loss(n: Layers, x: Array, y: Array) -> Array:
        def chain(h: Array, *layers: tuple[Any, ...]) -> Array:
            for layer in layers:
                h = conv_bn_relu(n, h, *layer)
            return h

        def branches(h: Array, *chains: list[tuple[Any, ...]]) -> list[Array]:
            return [chain(h, *layers) for layers in chains]

        row, column, halve = (1, 7), (7, 1), (3, 2, "VALID")
        h = n.max_pool(chain(x, (32, *halve), (32, 3, 1, "VALID"), (64, 3)), 3)
        h = n.max_pool(chain(h, (80, 1), (192, 3, 1, "VALID")), 3)
        for pooled in (32, 64, 64):
            parts = branches(h, [(64, 1)], [(48, 1), (64, 5)], [(64, 1), (96, 3), (96, 3)])
            h = n.join([*parts, chain(n.average_pool(h), (pooled, 1))])
        h = n.join([*branches(h, [(384, *halve)], [(64, 1), (96, 3), (96, *halve)]), n.max_pool(h, 3)])
        for c in (128, 160, 160, 192):
            parts = branches(
                h,
                [(192, 1)],
                [(c, 1), (c, row), (192, column)],
                [(c, 1), (c, column), (c, row), (c, column), (192, row)],
            )
            h = n.join([*parts, chain(n.average_pool(h), (192, 1))])
        parts = branches(h, [(192, 1), (320, *halve)], [(192, 1), (192, row), (192, column), (192, *halve)])
        h = n.join([*parts, n.max_pool(h, 3)])
        for _ in range(2):
            direct, *stems = branches(h, [(320, 1)], [(384, 1)], [(448, 1), (384, 3)])
            forks = [n.join(branches(stem, [(384, (1, 3))], [(384, (3, 1))])) for stem in stems]
            h = n.join([direct, *forks, chain(n.average_pool(h), (192, 1))])
        return n.cross_entropy(n.dense(h.mean((1, 2)), 1000), y)

    return network(loss, uniform(batch, 299, 299, 3), integers(1000, batch), tolerance=0.1)


def resnet18_unet(batch: int = 3) -> Workload:
    def loss(n: Layers, x: Array, y: Array) -> Array:
        def block(h: Array, channels: int, stride: int) -> Array:
            residual = n.conv(conv_bn_relu(n, h, channels, 3, stride), channels, 3)
            return n.relu(n.batch_norm(residual) + n.batch_norm(n.conv(h, channels, 1, stride)))

        h, skips = conv_bn_relu(n, x, 64, 7, 2), [x]
        for channels, stride in ((64, 2), (128, 2), (256, 2), (512, 1)):
            if stride == 2:
                skips.append(h)
            h = block(block(h, channels, stride), channels, 1)
        for channels in (256, 128, 64, 32):
            h = conv_bn_relu(n, n.join([n.upsample(h, channels), skips.pop()]), channels, 3)
        return n.cross_entropy(n.conv(h, 2, 3), y)

    return network(loss, uniform(batch, 320, 320, 1), integers(2, batch, 320, 320), tolerance=0.03)


def mobilenet_v2_forward(batch: int = 1) -> Workload:
    stages = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))

    def model(n: Layers, x: Array) -> Array:
        h = n.relu6(n.conv(x, 32, 3, 2, bias=True))
        for expansion, channels, repeats, stride in stages:
            for i in range(repeats):
                wide = h.shape[-1] * expansion
                r = n.relu6(n.conv(h, wide, 1, bias=True)) if expansion > 1 else h
                r = n.relu6(n.conv(r, wide, 3, 1 if i else stride, groups=wide, bias=True))
                r = n.conv(r, channels, 1, bias=True)
                h = h + r if i else r
        return n.dense(n.relu6(n.conv(h, 1280, 1, bias=True)).mean((1, 2)), 1000)

    return network(model, uniform(batch, 224, 224, 3), optimizer="")


def transformer(
    batch: int = 4, length: int = 256, width: int = 256, heads: int = 8, vocabulary: int = 4096
) -> Workload:
    def loss(n: Layers, tokens: Array) -> Array:
        h = n.weight((vocabulary, width), 0.02)[tokens[:, :-1]] + n.weight((length, width), 0.02)
        for _ in range(4):
            qkv = n.dense(n.layer_norm(h), 3 * width).reshape(batch, length, 3, heads, -1)
            h = h + n.dense(n.causal_attention(qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2]).reshape(h.shape), width)
            h = h + n.dense(n.gelu(n.dense(n.layer_norm(h), 4 * width)), width)
        return n.cross_entropy(n.dense(n.layer_norm(h), vocabulary), tokens[:, 1:])

    return network(loss, integers(vocabulary, batch, length + 1))


def lstm(batch: int = 16, length: int = 200, width: int = 128) -> Workload:
    def loss(n: Layers, x: Array, y: Array) -> Array:
        return n.cross_entropy(n.dense(n.lstm(x, width), 10), y)

    return network(loss, uniform(length, batch, 32), integers(10, batch))


WORKLOADS: list[Callable[[], Workload]] = [
    mnist_softmax,
    mnist_cnn,
    inception_v3,
    resnet18_unet,
    mobilenet_v2_forward,
    transformer,
    lstm,
]
