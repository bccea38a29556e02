"""The check that folders include only those above them."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / ".ci" / "check_includes.py"
HEADERS = ["include/frit/frit.h", "src/base/a.h", "src/ir/a.h", "src/ir/eval/a.h", "src/cli/a.h", "tests/a.h"]


def check(root, source, line):
    for name, text in (dict.fromkeys(HEADERS, "") | {source: f"/* A file. */\n{line}\n"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("src/ir/b.c", '#include "base/a.h"'),
        ("src/ir/b.c", '#include "ir/eval/a.h"'),
        ("src/ir/b.c", '#include "a.h"'),
        ("src/base/b.c", "#include <frit/frit.h>"),
        ("src/base/b.c", "#include <stdio.h>"),
    ],
)
def test_includes_from_above_pass(tmp_path, source, line):
    result = check(tmp_path, source, line)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("src/base/b.c", '#include "ir/a.h"'),
        ("src/base/b.def", "#  include <ir/a.h>"),
        ("src/base/b.h", '#include "../ir/a.h"'),
        ("src/pjrt/ffi/b.c", '#include "cli/a.h"'),
        ("src/cli/b.c", '#include "../../tests/a.h"'),
        ("include/frit/b.h", '#include "base/a.h"'),
    ],
)
def test_includes_from_below_or_beside_fail(tmp_path, source, line):
    result = check(tmp_path, source, line)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{source}:2: ")


def test_a_new_folder_must_be_given_a_place(tmp_path):
    result = check(tmp_path, "src/new/b.c", "")
    assert result.returncode == 1
    assert "no place in LAYERS" in result.stderr
