"""What `make wheels` leaves in dist/. This Python has installed the wheel for x86-64."""

import subprocess
import tarfile
import zipfile
from pathlib import Path

import jax
import pytest
from command import succeed

import frit
from standalone import PROGRAMS, build_caller, call, check_close

ROOT = Path(__file__).parents[2]
# A product from the library, and then a generated kernel.
CHECKED = """func.func @main() {
  %x = stablehlo.constant dense<3.0> : tensor<64x64xf32>
  %y = stablehlo.dot %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %z = stablehlo.sqrt %y : tensor<64x64xf32>
  check.expect_eq_const %z, dense<24.0> : tensor<64x64xf32>
  return
}"""


def output_of(*command, **settings):
    return subprocess.check_output(command, text=True, **settings)


def committed(folder="."):
    return set(output_of("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=ROOT / folder).splitlines())


@pytest.fixture(params=["x86_64", "aarch64"])
def machine(request):
    return request.param


@pytest.fixture
def unpacked(machine, tmp_path):
    (wheel,) = ROOT.glob(f"dist/frit-*-py3-none-manylinux_2_28_{machine}.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_the_source_distribution_holds_what_was_committed():
    (path,) = ROOT.glob("dist/frit-*.tar.gz")
    with tarfile.open(path) as archive:
        names = {member.name.partition("/")[2] for member in archive if not member.isdir()}
    assert names == {name for name in committed() if not name.startswith(".github/")} | {"PKG-INFO"}


def test_a_wheel_holds_the_package_and_what_was_built(machine, unpacked):
    (command,) = unpacked.glob("frit-*.data/scripts/frit")
    built = {command, unpacked / "frit/libfrit.so", unpacked / "frit/libfrit_runtime.a"}
    if machine == "x86_64":
        built.add(unpacked / "frit/libfrit_runtime_arm.a")
    files = {path for path in unpacked.rglob("*") if path.is_file() and ".dist-info" not in str(path)}
    assert files == built | {unpacked / name for name in committed("python")}
    assert [path for path in built if bytes(ROOT) in path.read_bytes()] == []


def test_a_wheels_command_runs_on_the_oldest_glibc(machine, unpacked):
    (command,) = unpacked.glob("frit-*.data/scripts/frit")
    libraries = ROOT / f"build/toolchain/{machine}-conda-linux-gnu/sysroot/lib64"
    emulator = ["qemu-aarch64"] if machine == "aarch64" else []
    loader = [*emulator, libraries / "ld-2.28.so", "--library-path", libraries]
    assert output_of(*loader, command, "check", "-", input=CHECKED, stderr=subprocess.STDOUT) == "1 passed, 0 failed\n"


@pytest.mark.parametrize("front_end", ["Python", "command"])
def test_the_wheel_for_x86_64_has_the_runtime_for_arm(front_end, tmp_path):
    function, *arguments = PROGRAMS["packed weights"]
    library, jitted = tmp_path / "libf.so", jax.jit(function)
    if front_end == "Python":
        frit.compile_library(function, *arguments, path=library, isa="neon")
    else:
        succeed("compile", "-", "--isa", "neon", "-o", library, text=jitted.lower(*arguments).as_text())
    caller, expected = build_caller(library, "f", "aarch64-linux-gnu-gcc"), jitted(*arguments)
    check_close(call(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", caller], arguments, expected), expected)
