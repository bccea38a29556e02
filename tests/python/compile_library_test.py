"""Programs that are compiled to libraries, which run without Frit."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from command import PROGRAM, hostile_program, identity, refusal, report, succeed

import frit
from standalone import PROGRAMS, WEIGHTS, build_caller, call, check_close, network, normal

QUIET_CALLER = r"""
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "f.h"

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
static int allocations;
void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }

static float x[F_ARGUMENT0_COUNT], y[F_RESULT0_COUNT];
static char scratch[F_SCRATCH_BYTES];

int main(int count, char **words) {
    __typeof__(f_run) *run = (__typeof__(f_run) *)dlsym(dlopen(words[1], RTLD_LAZY), "f_run");
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) /* From here on, nearly any system call is fatal. */
        return 50;
    int errors = allocations = 0;
    for (int i = 0; i < 5; i++)
        errors += run(x, y, scratch);
    syscall(SYS_exit, errors ? 51 : allocations ? 52 : 0);
}
"""


def output_of(*command, **settings):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **settings).stdout


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def scratch_bytes(header):
    return int(re.search(r"_SCRATCH_BYTES (\d+)", header.read_text())[1])


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "program.mlir"
    path.write_text(identity("3xf32"))
    return path


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_library_gives_the_bits_of_the_jit(kind, tmp_path):
    function, *arguments = PROGRAMS[kind]
    frit.compile_library(function, *arguments, path=tmp_path / "libf.so")
    expected = jax.tree.leaves(jax.jit(function)(*arguments))
    found = call([build_caller(tmp_path / "libf.so", "f")], arguments, expected)
    assert [one.tobytes() for one in found] == [np.asarray(one).tobytes() for one in expected]


def test_doubles_and_lapack(tmp_path):
    def function(a):
        return jnp.linalg.eigvalsh(a @ a.T), jnp.linalg.inv(a)

    with jax.enable_x64():
        a = normal(140, 140, dtype="f8")
        frit.compile_library(function, a, path=tmp_path / "libf.a")
        expected = [np.linalg.eigvalsh(a @ a.T), np.linalg.inv(a)]
        check_close(call([build_caller(tmp_path / "libf.a", "f")], [a], expected), expected)


def test_a_small_network_is_small_and_needs_only_the_c_library(tmp_path):
    library = tmp_path / "libpolicy.so"
    isa = ["avx2", "avx512"] if platform.machine() == "x86_64" else None
    frit.compile_library(network, normal(100, 64), path=library, isa=isa)
    assert library.stat().st_size - sum(weights.nbytes for weights in WEIGHTS) < 500_000
    needed = re.findall(r"NEEDED.*\[([a-z]+)", output_of("readelf", "-d", library))
    assert set(needed) <= {"libc", "libm", "libpthread", "ld"}
    symbols = output_of("nm", "-D", library).splitlines()
    names = {"message", "run", "run_in_pool", "pool_create", "pool_destroy"}
    assert {line.split()[-1] for line in symbols if line[0] != " "} == {f"policy_{name}" for name in names}
    assert b"machine code executable" not in library.read_bytes()  # A message of the code that maps new code.


def test_a_run_allocates_nothing_and_makes_no_system_call(tmp_path):
    def function(x):
        y = jax.lax.fori_loop(0, 9, lambda i, y: y.at[i].add(y[i + 1]), network(x))
        return jnp.sort(y @ jnp.linalg.cholesky(y.T @ y + jnp.eye(8)), axis=0)

    frit.compile_library(function, normal(3000, 64), path=tmp_path / "libf.so")
    output_of("cc", "-I", tmp_path, "-x", "c", "-", "-o", tmp_path / "quiet", "-ldl", input=QUIET_CALLER)
    output_of(tmp_path / "quiet", tmp_path / "libf.so")


def test_threads_and_pools_give_the_same_bits(tmp_path):
    x = normal(3000, 64)
    expected = np.asarray(jax.jit(network)(x))
    frit.compile_library(network, x, path=tmp_path / "libf.so")
    library = ctypes.CDLL(str(tmp_path / "libf.so"))
    library.f_pool_create.restype, library.f_message.restype = ctypes.c_void_p, ctypes.c_char_p
    pools = [ctypes.c_void_p(library.f_pool_create(threads)) for threads in (0, 1, 5)]

    def run(turn):
        y, scratch = np.zeros_like(expected), np.empty(scratch_bytes(tmp_path / "f.h"), "u1")
        arrays = address(x), address(y)
        error = (
            library.f_run(*arrays, address(scratch)) if turn % 2 else library.f_run_in_pool(pools[turn % 3], *arrays)
        )
        return error, y.tobytes()

    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(run, range(48))) == {(0, expected.tobytes())}
    for pool in [*pools, None]:
        library.f_pool_destroy(pool)
    assert library.f_pool_create(-1) is None
    assert b"NULL" in library.f_message(library.f_run(address(x), address(x), None))
    assert b"NULL" in library.f_message(library.f_run_in_pool(None, address(x), address(x)))


def test_the_processor_chooses_among_instruction_sets_or_gets_an_error(tmp_path):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("this needs x86-64, and qemu-user for its older processors")
    for kind in ("packed weights", "bytes"):
        function, *arguments = PROGRAMS[kind]
        frit.compile_library(function, *arguments, path=tmp_path / "libf.so", isa=["avx512", "avx2"])
        caller, expected = build_caller(tmp_path / "libf.so", "f"), jax.jit(function)(*arguments)
        check_close(call(["qemu-x86_64", "-cpu", "Haswell", caller], arguments, expected), expected)
    old = subprocess.run(
        ["qemu-x86_64", "-cpu", "Nehalem", caller], input=bytes(99_999), capture_output=True, check=False
    )
    assert (old.returncode, b"none of the instruction sets" in old.stderr) == (1, True)


def test_unused_static_and_donated_arguments(tmp_path):
    @partial(jax.jit, static_argnums=1, donate_argnums=2)
    def function(unused, power, x):
        return x**power

    frit.compile_library(function, np.int8(1), 3, normal(4), path=tmp_path / "libf.so")
    x = np.arange(4, dtype="f4")
    assert call([build_caller(tmp_path / "libf.so", "f")], [np.int8(0), x], [x])[0].tolist() == [0, 1, 8, 27]
    assert "argument0 is i8[], named unused" in (tmp_path / "f.h").read_text()


def test_two_static_libraries_link_into_one_program_of_cpp(tmp_path, program):
    name = b"*/ #error /* ??/\n\\\n\xff\xe2\x80\xae %n"
    (tmp_path / "hostile.mlir").write_text(hostile_program(name))
    succeed("compile", tmp_path / "hostile.mlir", "-o", tmp_path / "libone.a")
    assert report("compile", program, "--name", "two", "-o", tmp_path / "a b$(c).a")["header"] == f"{tmp_path}/two.h"
    source = """
        #include "one.h"
        #include "two.h"
        float x[8] = {1, 2, 3}, y[8];
        char scratch[ONE_SCRATCH_BYTES + TWO_SCRATCH_BYTES];
        const int early = two_run(x, y, scratch);
        int main() { return early || y[2] != 3 || one_run(x, y, scratch) || y[0] < 0.76 || y[0] > 0.77; }
    """
    libraries = ["-x", "none", "libone.a", "a b$(c).a", "-pthread"]
    output_of("c++", "-std=c++11", "-Wall", "-Werror", "-I.", "-x", "c++", "-", *libraries, input=source, cwd=tmp_path)
    output_of(tmp_path / "a.out")
    output_of("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", tmp_path / "one.h")


def test_a_memory_limit_bounds_the_scratch(tmp_path):
    def function(x):
        return jnp.sum(jnp.tanh(jnp.tanh(x @ x.T) @ x), 0)

    x = normal(4096, 32) / 8
    frit.compile_library(jax.jit(function, compiler_options={"frit_memory_limit": "4M"}), x, path=tmp_path / "libf.so")
    assert scratch_bytes(tmp_path / "f.h") < 4 << 20
    expected = [np.tanh(np.tanh(x @ x.T) @ x).sum(0, "f8").astype("f4")]
    check_close(call([build_caller(tmp_path / "libf.so", "f")], [x], expected), expected)


def test_callbacks_and_unknown_calls_are_refused_with_their_line(tmp_path):
    def calls_back(x):
        return jax.pure_callback(np.sin, x, x)

    def prints(x):
        jax.debug.print("{}", x, ordered=True)

    def calls_out(x):
        return jax.ffi.ffi_call("mine", x)(x)

    for function, words in [(calls_back, "call back into Python"), (prints, "call back"), (calls_out, '"mine"')]:
        with pytest.raises(frit.FritError, match=words) as caught:
            frit.compile_library(function, normal(3), path=tmp_path / "libf.so")
        assert f"compile_library_test.py:{function.__code__.co_firstlineno + 1}" in str(caught.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "settings", "words"),
    [
        (["--name", "my-policy"], {}, "cannot name a library"),
        (["--name", "frit"], {}, "cannot name a library"),
        (["--isa", "portable"], {}, "not for 'portable'"),
        (["--isa", "avx2,neon"], {}, "both x86-64 and Arm"),
        (["--runtime", os.devnull], {}, "not the runtime of this Frit"),
        (["--shape", "rows=1"], {}, "no symbolic sizes"),
        ([], {"PATH": "/nowhere", "CC": ""}, "`cc` was not found"),
        ([], {"CC": "cc --no-such-flag"}, "no-such-flag"),
        ([], {"TMPDIR": "/nowhere"}, "set TMPDIR"),
    ],
)
def test_a_refusal_leaves_the_older_library(program, flags, settings, words):
    library = program.with_name("libf.so")
    library.write_text("older")
    assert words in refusal("compile", program, "-o", library, *flags, **settings)
    assert (library.read_text(), sorted(program.parent.iterdir())) == ("older", [library, program])


def test_only_a_header_of_frits_is_replaced(program):
    library, header = program.with_name("libf.so"), program.with_name("f.h")
    for _ in range(2):
        assert "1 entry point" in succeed("compile", program, "-o", library, TMPDIR=program.parent)
    assert sorted(program.parent.iterdir()) == [header, library, program]
    header.write_text("mine")
    assert "would be lost" in refusal("compile", program, "-o", library)
    assert header.read_text() == "mine"
    assert "are for a library" in refusal("compile", program, "--name", "f", "-o", "f.frit", status=2)


def test_the_policy_example(tmp_path):
    example = Path(__file__).parents[2] / "examples/policy"
    output_of(sys.executable, example / "train.py", tmp_path)
    output_of("cmake", "-G", "Ninja", "-S", example, "-B", tmp_path, f"-DFRIT={PROGRAM}")
    output_of("cmake", "--build", tmp_path)
    lean = re.search(r"at most ([\d.]+) radians.*99.9th", output_of(tmp_path / "control_loop"), re.DOTALL)
    assert float(lean[1]) < 0.2
    alone, first, last = map(float, re.findall(r"-?\d+\.\d+", output_of(tmp_path / "batch")))
    assert alone == pytest.approx(first, rel=1e-4)
    assert first < 0 < last
