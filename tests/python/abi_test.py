"""What a release has offered stays. tests/abi has the symbols, the layouts and a saved executable of each format."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import succeed

from frit import _library

ROOT = Path(__file__).parents[2]
ABI = ROOT / "tests" / "abi"


def recorded(name):
    return [line for line in (ABI / name).read_text().splitlines() if line and not line.startswith("#")]


def test_the_library_exports_just_the_recorded_symbols():
    listing = subprocess.run(["nm", "-D", "--defined-only", _library.PATH], capture_output=True, text=True, check=True)
    assert {line.split()[-1] for line in listing.stdout.splitlines()} == set(recorded("symbols.txt"))


def test_the_headers_keep_their_layouts_numbers_and_declarations():
    command = [os.environ.get("CC", "cc"), "-std=c11", "-Werror", "-fsyntax-only", "-I", ROOT / "include"]
    done = subprocess.run([*command, ABI / "headers.c"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["text", "bytecode"])
def test_a_saved_executable_of_version_1_runs(tmp_path, name):
    x = np.arange(6, dtype=np.float32).reshape(2, 3) * np.float32(1e-39)
    np.save(tmp_path / "x.npy", x)
    succeed("run", ABI / f"version-1-{name}.frit", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    # Only the strictness that was saved with it keeps these subnormals.
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), (x + x).sum(0))
