"""Libraries for macOS, made with Apple's linker and never run. `make test-macos` builds their runtime and tools."""

import subprocess
from pathlib import Path

import pytest

import frit
from standalone import PROGRAMS, build_caller

BUILD = Path(__file__).parents[2] / "build"
RUNTIME, TOOLS = BUILD / "macos/libfrit_runtime.a", BUILD / "macos-tools/mac"
ENTRY_POINTS = ["message", "pool_create", "pool_destroy", "run", "run_in_pool"]


def compile_for_macos(path, kind="packed weights"):
    frit.compile_library(*PROGRAMS[kind], path=path, isa="neon", runtime=RUNTIME)
    return path


def words_of(tool, *arguments):
    return subprocess.run([TOOLS / tool, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout.split()


def symbols_of(file, *flags):
    return [word for word in words_of("nm", "-j", *flags, file) if word.startswith("_")]


@pytest.fixture(autouse=True)
def compiler(monkeypatch):
    monkeypatch.setenv("CC", str(TOOLS / "cc"))


@pytest.mark.parametrize("file", ["libf.dylib", "libf.a"])
def test_a_library_exports_only_its_entry_points_and_takes_only_what_it_uses(file, tmp_path):
    library = compile_for_macos(tmp_path / file)
    assert symbols_of(library, "-g", "-U") == [f"_f_{name}" for name in ENTRY_POINTS]
    needed = symbols_of(library, "-u")
    assert "_pthread_create" in needed
    assert not {"_pthread_jit_write_protect_np", "_dlopen"} & set(needed)
    caller = build_caller(library, "f", TOOLS / "cc")
    loaded = [word for word in words_of("otool", "-L", caller) if word.endswith(".dylib")]
    assert loaded == ["@rpath/libf.dylib"] * (file == "libf.dylib") + ["/usr/lib/libSystem.B.dylib"]


def test_a_runtime_for_another_system_needs_a_compiler_for_it(tmp_path, monkeypatch):
    monkeypatch.delenv("CC")
    with pytest.raises(frit.FritError, match="is for another operating system; name a compiler for that in CC"):
        compile_for_macos(tmp_path / "libf.dylib")


def test_a_dylib_is_never_for_linux(tmp_path):
    with pytest.raises(frit.FritError, match=r"a \.dylib is for macOS, and the runtime is for Linux"):
        frit.compile_library(*PROGRAMS["one row"], path=tmp_path / "libf.dylib")
    assert not list(tmp_path.iterdir())
