"""The layers of inference.py on PyTorch, from which ONNX Runtime and OpenVINO get their models too."""

from collections.abc import Callable

import torch
from torch.nn import functional

from inference import Weights
from workload import Array


def _as_filters(w: Array) -> Array:
    return w.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)


class OnTorch(Weights):
    """Images are indexed with their channels first, and have them last in memory. An export makes sizes tensors."""

    relu, gelu = staticmethod(functional.relu), staticmethod(functional.gelu)

    def dense(self, x: Array, width: int) -> Array:
        inputs = int(x.shape[-1])
        w = self.weight((inputs, width), inputs**-0.5, arrange=lambda w: w.T.contiguous())
        return functional.linear(x, w, self.weight((width,), 0.1))

    def conv(self, x: Array, channels: int, size: int, stride: int = 1, groups: int = 1) -> Array:
        inputs = int(x.shape[1]) // groups
        w = self.weight((size, size, inputs, channels), (size * size * inputs) ** -0.5, arrange=_as_filters)
        return functional.conv2d(x, w, self.weight((channels,), 0.1), stride, size // 2, 1, groups)

    def norm(self, x: Array) -> Array:
        shape = (int(x.shape[-1]),)
        return functional.layer_norm(x, shape, self.weight(shape, 0.1, 1), self.weight(shape, 0.1))

    def attend(self, *heads: Array, is_causal: bool) -> Array:
        q, k, v = (each.transpose(1, 2) for each in heads)
        return functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal).transpose(1, 2)

    def pool(self, x: Array) -> Array:
        return functional.max_pool2d(x, 3, 2, 1)

    def product(self, a: Array, b: Array) -> Array:
        return torch._int_mm(a, b) if a.dtype == torch.int8 else a @ b

    def image(self, x: Array) -> Array:
        return x.permute(0, 3, 1, 2)

    def average(self, x: Array) -> Array:
        return x.mean((2, 3))


def prepare_module(model: Callable[..., Array], x: Array, *, is_narrow: bool) -> tuple[Array, Array]:
    """Returns a module that has made its weights, and its input."""
    torch.set_grad_enabled(False)
    weights: list[Array] = []

    def convert(array: Array) -> Array:
        return torch.from_numpy(array).to(torch.bfloat16) if is_narrow else torch.from_numpy(array)

    module, tensor = torch.nn.Module().eval(), convert(x)
    module.forward = lambda x: model(OnTorch(weights, convert), x)
    module(tensor)
    return module, tensor
