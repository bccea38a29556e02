"""Runs the `frit` program, as the tests of each of its commands do."""

import json
import os
import shutil
import subprocess
import sysconfig

PROGRAM = shutil.which("frit", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))

ENDLESS = """func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %y = stablehlo.while(%i = %x) : tensor<i32> cond {
    %ten = stablehlo.constant dense<10> : tensor<i32>
    %go = stablehlo.compare LT, %i, %ten : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %ten = stablehlo.constant dense<10> : tensor<i32>
    %square = stablehlo.multiply %i, %i : tensor<i32>
    %next = stablehlo.remainder %square, %ten : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %y : tensor<i32>
}"""


def frit(*arguments, text=None, **settings):
    """Its standard input is `text`. If that is bytes, so is its output."""
    command, is_text = [PROGRAM, *map(str, arguments)], not isinstance(text, bytes)
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    return subprocess.run(
        command, input=text, env=environment, capture_output=True, text=is_text, timeout=120, check=False
    )


def succeed(*arguments, **settings):
    done = frit(*arguments, **settings)
    assert (done.returncode, len(done.stderr)) == (0, 0), done.stderr
    return done.stdout


def report(*arguments, **settings):
    return json.loads(succeed(*arguments, "--json", **settings))


def refusal(*arguments, status=1, **settings):
    done = frit(*arguments, **settings)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr


def identity(*types):
    """The text of a program that returns its arguments."""
    tensors = [f"tensor<{each}>" for each in types]
    parameters = ", ".join(f"%x{i}: {tensor}" for i, tensor in enumerate(tensors))
    values, listed = ", ".join(f"%x{i}" for i in range(len(types))), ", ".join(tensors)
    return f"func.func @main({parameters}) -> ({listed}) {{ return {values} : {listed} }}"


def hostile_program(name):
    """Has this as the name of its module, its file, its op's scope and its argument."""
    quoted = '"' + "".join(f"\\{byte:02X}" for byte in name) + '"'
    return f"""module @{quoted} {{ func.func @main(%x: tensor<8xf32> loc({quoted})) -> tensor<8xf32> {{
      %y = stablehlo.tanh %x : tensor<8xf32> loc({quoted}({quoted}:1:1))
      return %y : tensor<8xf32>
    }} }}"""
