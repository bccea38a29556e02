"""The gates of CI must shut when they should."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Stands in for `frit check`: a file says what becomes of it, under one instruction set or under all.
CHECKER = """
import os, pathlib, sys
texts = [pathlib.Path(name).read_text() for name in sys.argv[2:]]
if "crash" in texts:
    sys.exit(3)
failed = sum(text.split()[0] in ("fail", os.environ.get("FRIT_ISA")) for text in texts)
print(f"{len(texts) - failed} passed, {failed} failed")
sys.exit(failed > 0)
"""


@pytest.mark.parametrize("source", ["def test():\n    pytest.skip('no part')", "pytest.importorskip('no_part')"])
@pytest.mark.parametrize("ci", ["", "true"])
def test_a_skip_fails_only_in_ci(tmp_path, source, ci):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "a_test.py").write_text(f"import pytest\n{source}\ndef test_other():\n    assert True\n")
    (tmp_path / "b_test.py").write_text("def test():\n    assert True\n")
    command = [sys.executable, "-m", "pytest"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | {"CI": ci}, capture_output=True, check=False)
    assert (result.returncode != 0) == (b"No test may skip in CI" in result.stdout) == bool(ci)


@pytest.mark.parametrize(
    ("cases", "status"),
    [
        ({}, 0),
        ({"testdata": ["pass"] * 199 + ["fail"]}, 0),
        ({"testdata": ["pass"] * 198 + ["fail"]}, 1),
        ({"interpret": ["pass"], "math": ["fail"]}, 0),
        ({"interpret": ["pass", "fail interpreter.run_parallel"]}, 1),
        ({"interpret": ["pass"] * 300 + ["portable"]}, 1),
        ({"math": ["crash"]}, 1),
        ({"testdata": []}, 1),
    ],
)
def test_conformance_holds_its_floors(tmp_path, cases, status):
    checker, archive = tmp_path / "frit", tmp_path / "cases.tar"
    checker.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", CHECKER])} "$@"\n')
    checker.chmod(0o755)
    with tarfile.open(archive, "w") as tar:
        for folder in ["testdata", "interpret", "math"]:
            for index, text in enumerate(cases.get(folder, ["pass"])):
                member = tarfile.TarInfo(f"{folder}/{index}.mlir")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
    command = [sys.executable, ROOT / ".ci" / "check_conformance.py", checker, archive]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)
