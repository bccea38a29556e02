"""Past a limit, the refusal is clear, within 1 GiB and 5 s of processor time. docs/reliability.md has the limits."""

import subprocess

import pytest
from command import PROGRAM

T = "tensor<f32>"


def function(name, body, kind=T):
    return f"func.func @{name}(%x: {kind}) -> {kind} {{\n{body}\nreturn %y : {kind} }}\n"


def call(result, name, operand):
    return f"%{result} = call @{name}(%{operand}) : ({T}) -> {T}\n"


def negation(kind):
    return function("main", f"%y = stablehlo.negate %x : {kind}", kind)


def doubling_calls(body=f"%y = stablehlo.sine %x : {T}"):
    levels = (function(f"f{i + 1}", call("t", f"f{i}", "x") + call("y", f"f{i}", "t")) for i in range(80))
    return function("f0", body) + "".join(levels) + function("main", call("y", "f80", "x"))


def nested_branches():
    opening = "".join(f'%y{i} = "stablehlo.case"(%x) ({{' for i in range(100_000))
    return function("main", opening, "tensor<i32>")


def chain(count):
    ops = "\n".join(f"%{i + 1} = stablehlo.sine %{i} : {T}" for i in range(count))
    return function("main", f"%0 = stablehlo.sine %x : {T}\n{ops}\n%y = stablehlo.sine %{count} : {T}")


def many_huge_arguments():
    kind = f"tensor<{2**48}xcomplex<f64>>"
    return "func.func @main(" + ", ".join(f"%x{i}: {kind}" for i in range(5000)) + ") { return }"


LOOP = f"""%y = stablehlo.while(%i = %x) : {T} cond {{
  %go = stablehlo.compare LT, %i, %i : ({T}, {T}) -> tensor<i1> stablehlo.return %go : tensor<i1>
}} do {{ stablehlo.return %i : {T} }}"""

CASES = {
    "rank": (lambda: negation("tensor<" + "1x" * 65 + "f32>"), "64"),
    "elements": (lambda: negation(f"tensor<{2**48 + 1}xi8>"), "elements"),
    "elements that wrap around": (lambda: negation(f"tensor<{2**32}x{2**32}xi8>"), "elements"),
    "bytes that wrap around": (many_huge_arguments, "memory"),
    "nested types": (lambda: negation("tuple<" * 100_000), "more than 200 deep"),
    "nested regions": (nested_branches, "more than 200 deep"),
    "recursion": (lambda: function("main", call("y", "f", "x")) + function("f", call("y", "main", "x")), "itself"),
    "inlining": (doubling_calls, "with its calls inlined"),
    "inlining of loops": (lambda: doubling_calls(LOOP), "with its calls inlined"),
    "ops": (lambda: chain(2_000_000), "more than 1200000 ops"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_refusal_is_quick_and_clear(tmp_path, name):
    make, words = CASES[name]
    (tmp_path / "program.mlir").write_text(make())
    capped = 'ulimit -v 1048576 -t 5 && exec "$0" run program.mlir --random'
    done = subprocess.run(["bash", "-c", capped, PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=False)
    (tmp_path / "program.mlir").unlink()
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr[:1000]
