"""StableHLO's quantized types, against the specification's formulas in NumPy, from text and from bytecode."""

from dataclasses import dataclass

import numpy as np
import pytest
from command import refusal, succeed
from jax._src.interpreters import mlir
from jaxlib.mlir.dialects import stablehlo


@dataclass
class Quantized:
    """The scales are powers of two, so that floats hold every product exactly."""

    shape: tuple
    scale: object
    zero: object = 0
    axis: int | None = None
    storage: str = "i8"
    range: tuple = (-128, 127)

    def __str__(self):
        pairs = ", ".join(f"{s:f}:{z}" for s, z in np.broadcast(self.scale, self.zero))
        parameters = f", {pairs}" if self.axis is None else f":{self.axis}, {{{pairs}}}"
        element = f"!quant.uniform<{self.storage}<{self.range[0]}:{self.range[1]}>:f32{parameters}>"
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{element}>"

    def along(self, values):
        return np.reshape(values, [-1 if d == self.axis else 1 for d in range(len(self.shape))])

    def draw(self, rng):
        stored = rng.integers(self.range[0], self.range[1] + 1, self.shape).astype(self.storage[0] + "1")
        return stored, (stored.astype("f8") - self.along(self.zero)) * self.along(self.scale)

    def expect(self, x):
        return np.rint(np.clip(x / self.along(self.scale) + self.along(self.zero), *self.range))


@dataclass
class Floats:
    shape: tuple

    def __str__(self):
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}f32>"

    def draw(self, rng):
        x = (rng.integers(-300, 300, self.shape) / 4).astype("f")
        return x, x

    def expect(self, x):
        return x


def correlate(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (0, 0)]), 3, 1)
    return np.einsum("nwck,kco->nwo", windows, w)


A, B = Quantized((4, 6), 0.5, -3), Quantized((4, 6), 0.25, 130, storage="u8", range=(0, 255))
BY_COLUMN = Quantized((4, 6), [0.5, 1, 2, 0.25, 1, 4], [1, 0, -7, 3, 0, 9], axis=1, range=(-127, 127))
WEIGHTS, SUMS = Quantized((6, 3), [0.5, 0.125, 1], axis=1), Quantized((4, 3), 64, 5)
DOT = "dot_general %0, %1, contracting_dims = [1] x [0]"
CONVOLUTION = """convolution(%0, %1) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}"""
IMAGE, FILTER = Quantized((2, 5, 4), 0.5, 20), Quantized((3, 4, 2), [0.25, 0.5], axis=2)
CASES = [
    ("uniform_quantize %0", [Floats((4, 6))], A, lambda x: x),
    ("uniform_quantize %0", [B], BY_COLUMN, lambda x: x),
    ("uniform_dequantize %0", [BY_COLUMN], Floats((4, 6)), lambda x: x),
    ("add %0, %1", [A, Quantized((4, 6), 0.25, 9)], Quantized((4, 6), 1, 2), np.add),
    ("maximum %0, %1", [A, A], A, np.maximum),
    ("maximum %0, %1", [A, Quantized((4, 6), 1, 2)], A, np.maximum),
    ("abs %0", [A], Quantized((4, 6), 0.25, -100), np.abs),
    ("slice %0 [1:3, 0:6]", [A], Quantized((2, 6), 0.5, -3), lambda x: x[1:3]),
    ("transpose %0, dims = [1, 0]", [WEIGHTS], Quantized((3, 6), WEIGHTS.scale, axis=0), np.transpose),
    (DOT, [A, WEIGHTS], SUMS, np.dot),
    (DOT, [B, Quantized((6, 3), 0.5)], SUMS, np.dot),
    (DOT, [A, Quantized((6, 3), 0.5, 11)], SUMS, np.dot),
    (DOT, [Floats((4, 6)), WEIGHTS], Floats((4, 3)), np.dot),
    (CONVOLUTION, [IMAGE, FILTER], Quantized((2, 5, 2), [32, 64], [1, -1], axis=2), correlate),
    (CONVOLUTION, [Floats((2, 5, 4)), FILTER], Floats((2, 5, 2)), correlate),
    (
        "reduce(%0 init: %1) applies stablehlo.maximum across dimensions = [1]",
        [A, Quantized((), 0.5, -3)],
        Quantized((4,), 0.5, -3),
        lambda x, least: np.maximum(x.max(1), least),
    ),
]


def program_of(op, operands, result):
    parameters = ", ".join(f"%{i}: {each}" for i, each in enumerate(operands))
    return f"""func.func @main({parameters}) -> {result} {{
      %y = stablehlo.{op} : ({", ".join(map(str, operands))}) -> {result}
      return %y : {result}
    }}"""


@pytest.mark.parametrize(("op", "operands", "result", "function"), CASES)
def test_ops_follow_the_specification(tmp_path, op, operands, result, function):
    rng = np.random.default_rng(0)
    stored, numbers = zip(*(each.draw(rng) for each in operands), strict=True)
    np.savez(tmp_path / "inputs.npz", *stored)
    text = program_of(op, operands, result)
    (tmp_path / "text").write_text(text)
    forms = ["text"]
    if ":11" not in text:  # MLIR's own verifier wants a dot's weights to have no zero point.
        with mlir.make_ir_context():
            (tmp_path / "bytecode").write_bytes(stablehlo.serialize_portable_artifact_str(text, "1.0.0"))
        forms.append("bytecode")
    for form in forms:
        succeed("run", tmp_path / form, tmp_path / "inputs.npz", "-o", tmp_path / f"{form}.npy")
        np.testing.assert_array_equal(np.load(tmp_path / f"{form}.npy"), result.expect(function(*numbers)))


def test_constants_pass_through_calls_and_checks():
    q = "tensor<2x!quant.uniform<u4:f32:0, {1.000000e-01:3, 0.5}>>"
    text = f"""func.func private @same(%x: {q}) -> {q} {{ return %x : {q} }}
    func.func @main() {{
      %c = stablehlo.constant() {{value = dense<[13, 8]> : tensor<2xui4>}} : () -> {q}
      %x = func.call @same(%c) : ({q}) -> {q}
      %y = stablehlo.uniform_dequantize %x : ({q}) -> tensor<2xf32>
      check.expect_almost_eq_const %y, dense<[1.0, 4.0]> : tensor<2xf32>
      return
    }}"""
    assert "1 passed" in succeed("check", "-", text=text)


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ("i8:f32, 0.0", "not positive"),
        ("i8:f32, 1.0:300", "zero point"),
        ("i8<5:-5>:f32, 1.0", "range is empty"),
        ("i7:f32, 1.0", "2, 4, 8, 16 or 32 bits"),
        ("i8:i32, 1.0", "floats"),
        ("i8:f32:0, {1.0, 2.0}", "2 scales along dimension 0"),
        ("i8:f32:3, {1.0}", "along dimension 3"),
        ("i8:f32:{0:2}, {1.0, 2.0}", "each block"),
    ],
)
def test_a_bad_type_is_refused(element, message):
    text = program_of("uniform_quantize %0", [Floats((4,))], f"tensor<4x!quant.uniform<{element}>>")
    assert message in refusal("run", "-", text=text)
