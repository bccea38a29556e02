"""The check that only base/os/ knows the system, and only backends/ knows a back end."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / ".ci" / "check_boundaries.py"
SYSTEM = [
    "#include <sys/mman.h>",
    "#  include <linux/futex.h>",
    "#include <malloc.h>",
    "#include <mach/mach.h>",
    "sem_init(&alarm, 0, 0);",
    "#ifdef __APPLE__",
    "madvise(start, bytes, 4);",
    'pthread_setname_np(pthread_self(), "x");',
    'fopen("/proc/self/statm", "r");',
    """char quote = '"'; int id = gettid(); const char *x = "";""",
]
BACK_ENDS = [
    '#include "backends/cpu/backend.h"',
    "if (options->gpus.kind) {}",
    "enum { FRIT_CUDA };",
    "bool is_card;",
    "cublasHandle_t handle;",
]


def check(root, source, line):
    (root / source).parent.mkdir(parents=True)
    (root / source).write_text(f"/* A file,\n * for a GPU, with madvise. */\n{line}\n")
    return subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "line"),
    [("src/base/os/a.c", line) for line in SYSTEM]
    + [("src/backends/gpu/a.c", line) for line in BACK_ENDS]
    + [
        ("src/base/options.c", "enum { FRIT_CUDA };"),
        ("src/api/a.c", '#include "backends/target.h"'),
        ("src/api/a.c", "#include <sys/stat.h>"),
        ("src/api/a.c", 'discard("an array on a GPU, from mmap");'),
    ],
)
def test_what_is_in_its_place_passes(tmp_path, source, line):
    result = check(tmp_path, source, line)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [("src/backends/gpu/a.c", line, "belongs in src/base/os") for line in SYSTEM]
    + [("src/base/os/a.h", line, "names a back end") for line in BACK_ENDS],
)
def test_what_is_out_of_place_fails(tmp_path, source, line, words):
    result = check(tmp_path, source, line)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{source}:3: ")
    assert words in result.stderr
