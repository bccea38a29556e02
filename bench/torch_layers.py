"""The layers of the networks, on PyTorch's own fused operators. Images have their channels last in memory.

The work is that of the JAX layers, but the weights and the side of any odd padding differ, so results are not compared.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from workload import Array


def _on_images(operator: Callable[..., Array], x: Array, *args: Any, **kwargs: Any) -> Array:
    return operator(x.permute(0, 3, 1, 2), *args, **kwargs).permute(0, 2, 3, 1)


class TorchLayers:
    """Hands out weights in call order: makes them in the first pass, and replays them afterwards."""

    relu, relu6 = staticmethod(functional.relu), staticmethod(functional.relu6)

    def __init__(self) -> None:
        self.weights: list[Array] = []
        self.used = 0

    def weight(self, shape: tuple[int, ...], std: float = 0.0, mean: float = 0.0) -> Array:
        if self.used == len(self.weights):
            w = mean + std * torch.randn(shape)
            self.weights.append(
                (w.contiguous(memory_format=torch.channels_last) if len(shape) == 4 else w).requires_grad_()
            )
        self.used += 1
        return self.weights[self.used - 1]

    def gelu(self, x: Array) -> Array:
        return functional.gelu(x, approximate="tanh")

    def dense(self, x: Array, width: int) -> Array:
        return functional.linear(x, self.weight((width, x.shape[-1]), x.shape[-1] ** -0.5), self.weight((width,)))

    def conv(
        self,
        x: Array,
        channels: int,
        kernel: Any,
        stride: int = 1,
        padding: str = "SAME",
        groups: int = 1,
        bias: bool = False,
    ) -> Array:
        rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
        inputs = x.shape[-1] // groups
        w = self.weight((channels, inputs, rows, columns), (2 / (rows * columns * inputs)) ** 0.5)
        margins = (rows // 2, columns // 2) if padding == "SAME" else 0
        return _on_images(
            functional.conv2d, x, w, self.weight((channels,), mean=0.1) if bias else None, stride, margins, 1, groups
        )

    def upsample(self, x: Array, channels: int) -> Array:
        w = self.weight((x.shape[-1], channels, 4, 4), (4 * x.shape[-1]) ** -0.5)
        return _on_images(functional.conv_transpose2d, x, w, stride=2, padding=1)

    def _scale_and_shift(self, x: Array) -> list[Array]:
        return [self.weight((x.shape[-1],), mean=1.0) for _ in range(2)]

    def batch_norm(self, x: Array) -> Array:
        return _on_images(functional.batch_norm, x, None, None, *self._scale_and_shift(x), training=True, eps=1e-3)

    def layer_norm(self, x: Array) -> Array:
        scale, shift = self._scale_and_shift(x)
        return functional.layer_norm(x, x.shape[-1:], scale, shift, eps=1e-3)

    def max_pool(self, x: Array, size: int) -> Array:
        return _on_images(functional.max_pool2d, x, size, 2)

    def average_pool(self, x: Array) -> Array:
        return _on_images(functional.avg_pool2d, x, 3, 1, 1)

    def join(self, parts: Sequence[Array]) -> Array:
        return torch.cat(list(parts), -1)

    def dropout(self, x: Array, key: Array) -> Array:
        return functional.dropout(x, 0.5)

    def causal_attention(self, q: Array, k: Array, v: Array) -> Array:
        q, k, v = (a.transpose(1, 2) for a in (q, k, v))
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)

    def lstm(self, x: Array, width: int) -> Array:
        weights = [self.weight((4 * width, inputs), width**-0.5) for inputs in (x.shape[-1], width)]
        zeros = torch.zeros(1, x.shape[1], width)
        return torch.lstm(x, (zeros, zeros), weights, False, 1, 0.0, True, False, False)[1][0]

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return functional.cross_entropy(logits.reshape(-1, logits.shape[-1]), labels.reshape(-1))


def prepare_step(model: Callable[..., Array], batch: tuple[Array, ...], optimizer: str) -> Callable[[], object]:
    """One update by "adam" or "sgd", or with "" only the forward pass."""
    layers = TorchLayers()
    tensors = [torch.from_numpy(a if a.dtype.kind == "f" else a.astype("int64")) for a in batch]

    def forward() -> Array:
        layers.used = 0
        return model(layers, *tensors)

    forward()
    if not optimizer:
        forward_only: Callable[[], object] = torch.inference_mode()(forward)
        return forward_only
    update = (
        torch.optim.Adam(layers.weights, 1e-4, fused=True)
        if optimizer == "adam"
        else torch.optim.SGD(layers.weights, 0.5)
    )

    def step() -> None:
        update.zero_grad()
        forward().backward()
        update.step()

    return step
