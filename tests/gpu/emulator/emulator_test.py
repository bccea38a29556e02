"""The emulator computes as a card does, and catches each kind of fault that it claims to. Frit has no part in these."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SHUFFLE = "a[t] = __shfl_xor_sync(%s, t, %d);"
HALVES = """
    for (int i = t; i < 65536; i += 64) {
        float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"((unsigned short)i));
        unsigned short z; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(z) : "f"(__int_as_float(a[i])));
        a[i] = z, a[65536 + i] = __float_as_int(y);
    }"""
MOST_PARAMETERS = """
a = allocate(256)
launch(build("a[t] = q510 - p;", "char *p" + "".join(f", char *q{i}" for i in range(511))), *range(a, a + 512))
assert download(a, 1, "i") == [511]
"""
ONLY_A_WAIT_MAKES_WORK_HAPPEN = """
other, event = make(cuda.cuStreamCreate, 1), make(cuda.cuEventCreate, 0)
call(cuda.cuEventRecord, event, stream)
launch(build("a[t] = 7;"), a := allocate(256))
call(cuda.cuEventSynchronize, event)
assert download(a, 1, "i", other) == [-1]
call(cuda.cuEventRecord, event, stream)
call(cuda.cuEventSynchronize, event)
assert download(a, 1, "i", other) == [7]
launch(build(""), a)
assert [cuda.cuStreamQuery(c_void_p(stream)) for _ in range(2)] == [600, 0]
"""


@pytest.fixture
def use(emulator):
    """Runs statements in a new process, with the names of client.py."""

    def run(statements, given="", **settings):
        command = [sys.executable, "-S", "-c", f"from client import *\n{statements}"]
        environment = emulator | settings | {"PYTHONPATH": str(Path(__file__).parent)}
        return subprocess.run(command, env=environment, input=given, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(
    "statements",
    [
        f"assert run({SHUFFLE % ('~0u', 5)!r})[:64] == [t ^ 5 for t in range(64)]",
        f"assert run({'if (t < 4) ' + SHUFFLE % ('15', 3)!r})[:4] == [3, 2, 1, 0]",
        "assert run('__shared__ int s[64]; s[t] = t; __syncthreads(); a[t] = s[63 - t];')[:64] == [*range(63, -1, -1)]",
        "assert run('a[t] = t; __syncthreads(); a[64 + t] = a[63 - t];')[64:] == [*range(63, -1, -1)]",
        # A value that races, but is discarded. The launch is run twice, and counts once.
        "assert run('int x = a[t ? t : 1]; a[t] = t ? x + 3 : 9;')[:64] == [9] + [2] * 63",
        # Fresh memory, and shared memory that an earlier block has used, hold garbage.
        "assert run('') == [-1] * 128",
        "assert run('__shared__ int s[64]; a[64 * blockIdx.y + t] = s[t]++;', blocks=(1, 2, 1)) == [-1] * 128",
        # Subnormals are kept, f32 has one NaN, and nothing is contracted.
        "assert run('float x = __int_as_float(t); a[t] = __float_as_int(x + x);')[:64] == [*range(0, 128, 2)]",
        "assert run('float x = t; a[t] = __float_as_int(x / x);')[0] == 0x7FFFFFFF",
        "assert run('a[t] = __float_as_int(sqrt(t - 1.0f));')[0] == 0x7FFFFFFF",
        "assert run('float x = 4097 + t, y = x * x; a[t] = x * x - y, a[64 + t] = fma(x, x, -y);')[::64] == [0, 1]",
        MOST_PARAMETERS,
        ONLY_A_WAIT_MAKES_WORK_HAPPEN,
        "assert add_up() == [-2, -2]",
        "assert multiply() == [22, 28, 49, 64]",
        "assert multiply((1, 1), leading=(3, 2, 2), count=2) == [22, 49, 28, 64] * 2",
        "assert [multiply(a=upload([4097] + [0] * 5), compute=c)[0] for c in (68, 77)] == [4097, 4096]",
        "assert convolve() == [21, 32] and convolve(mode=0, width=4, padding=1) == [1, 12, 23, 30]",
        "assert convolve((4097, 0)) == [4097, 8194] and convolve((4097, 0), math=0) == [4096, 8192]",
    ],
)
def test_what_is_right_works(use, statements):
    done = use(statements)
    assert (done.returncode, done.stderr) == (0, "")


def test_halves_are_converted_as_numpy_does(use):
    halves = np.arange(1 << 16, dtype="u2").view("f2").astype("f4")
    # Every f16 in turn, or the tie after it, or a neighbour of that.
    steps = np.random.default_rng(0).choice([0, 0xFFF, 0x1000, 0x1001, 0x400000], halves.size).astype("u4")
    singles = (halves.view("u4") + steps).view("f4")
    statements = f"""a = upload([*map(int, input().split())] * 2, 'I'); launch(build({HALVES!r}), a)
print(*download(a, 2 << 16, 'I'))"""
    narrow, wide = np.array(use(statements, " ".join(map(str, singles.view("u4")))).stdout.split(), "u4").reshape(2, -1)
    np.testing.assert_array_equal(wide, np.where(np.isnan(halves), 0x7FFFFFFF, halves.view("u4")))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(narrow, np.where(np.isnan(singles), 0x7FFF, singles.astype("f2").view("u2")))


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("a[t + 65] = 0;", 700, "thread 63 of block 0 writes 4 bytes out of bounds"),
        ("a[t] = a[-1];", 700, "reads 4 bytes out of bounds"),
        ("__shared__ int r[64], s[64]; int *c = r, *d = s; c[t + 1] = d[0];", 700, "out of bounds"),
        ("static const int table[] = {1, 2}; const int *c = table; a[t] = c[t];", 700, "thread 2 of block 0 reads"),
        ("*(long long *)(a + 1) = 0;", 716, "misaligned"),
        ("if (t < 40) __syncthreads();", 715, "thread 40 of block 0 does not reach the same barrier"),
        ("if (t) __syncthreads(); else __syncthreads();", 715, "does not reach the same barrier"),
        (SHUFFLE % ("0xFFFF", 1), 715, "lacks its own lane or its source"),
        (f"if (t < 2) {SHUFFLE % ('3', 2)}", 715, "lacks its own lane or its source"),
        (f"if (t < 16) {SHUFFLE % ('~0u', 16)}", 715, "from a thread that has ended"),
        (f"if (t < 2) {SHUFFLE % ('~0u', 1)} __syncthreads();", 715, "some threads of its mask do not reach"),
        ("__shared__ int s[64]; s[t] = t; int x = s[t ^ 1];", 719, "of a shared variable, which another thread reads"),
        ("a[t / 2] = t;", 719, "of an allocation, which another thread writes"),
        ("a[t] = 0;", 719, "thread 0 of block 1 races"),
        ("if (!blockIdx.x) a[t] = a[t + 1] + 1;", 719, "depends on the order of its threads"),
        ("if (!blockIdx.x && t % 32 == 0) a[t] = a[t ^ 32] + 1;", 719, "depends on the order of its threads"),
        ("a[64 * blockIdx.x + t] = a[t] + 1;", 719, "depends on the order of its threads"),
        ("__shared__ int s[1]; int x = *s; __shfl_xor_sync(~0u, x, 1); if (!t) *s = x;", 719, "another thread reads"),
        ("int x = 0x7FFFFFFF + t;", 719, "overflows a signed sum"),
        ("int x = 1 << t;", 719, "thread 32 of block 0 shifts too far"),
        ("int x = 1 / t;", 719, "divides by 0"),
        ("int x = 3e9f * t;", 719, "converts a float"),
        ("int own[4]; own[t] = 0;", 719, "thread 4 of block 0 indexes past an array"),
    ],
)
def test_a_kernels_fault_shows_at_the_next_wait_and_ends_only_its_card(use, body, code, words):
    done = use(f"""
launch(build({body!r}), allocate(512), blocks=(2, 1, 1))
allocate(4)
print(cuda.cuStreamSynchronize(c_void_p(stream)), cuda.cuMemAlloc_v2(byref(c_void_p()), 4))
import client
client.stream = enter(1)
print(run('a[t] = t; __syncthreads();')[63])""")
    assert done.stdout.split() == [str(code), str(code), "63"], done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("statements", "refusal"),
    [
        ("make(cuda.cuCtxPopCurrent_v2); allocate(4)", "cuMemAlloc_v2 gave 201"),
        ("import os\nif os.fork(): os.wait()\nelse: allocate(4)", "cuMemAlloc_v2 gave 3"),
        ("enter(2)", "cuDevicePrimaryCtxRetain gave 101"),
        ("allocate(1 << 20); allocate((3 << 20) + 1)", "cuMemAlloc_v2 gave 2"),
        ("download(allocate(8), 3)", "cuMemcpyDtoHAsync_v2 gave 1"),
        ("call(cuda.cuMemcpyDtoDAsync_v2, a := allocate(16), a + 4, 8, stream)", "cuMemcpyDtoDAsync_v2 gave 1"),
        ("call(cuda.cuMemFree_v2, allocate(8) + 4)", "cuMemFree_v2 gave 1"),
        ("enter(1); download(allocate(4), 1)", "cuMemcpyDtoHAsync_v2 gave 400"),
        ("k = build(''); enter(1); launch(k, 0)", "cuLaunchKernel gave 400"),
        ("e = make(cuda.cuEventCreate, 2); make(cuda.cuEventElapsedTime, e, e)", "cuEventElapsedTime gave 400"),
        ("run('', threads=65)", "cuLaunchKernel gave 1"),
        ("run('', blocks=(0, 1, 1))", "cuLaunchKernel gave 1"),
        ("run('', blocks=(1 << 31, 1, 1))", "cuLaunchKernel gave 1"),
        ("run('', blocks=(1, 1 << 16, 1))", "cuLaunchKernel gave 1"),
        ("build('__shared__ int r[8192], s[4097];')", "cuModuleLoadData gave 200"),
        ("build('', 'char *p' + ', char *' * 512)", "cuModuleLoadData gave 200"),
        ("build('', architecture=86)", "cuModuleLoadData gave 209"),
        ("build('', architecture=70)", "nvrtcCompileProgram gave 5"),
        ("build('no such thing')", "nvrtcCompileProgram gave 6"),
        # The memory of the host, of another card, and that was freed too soon.
        ("launch(build('a[t] = 0;'), id(ONE)); upload([0])", "cuStreamSynchronize gave 700"),
        (
            "enter(1); a = allocate(256); enter(0); launch(build('a[t] = 0;'), a); upload([0])",
            "cuStreamSynchronize gave 700",
        ),
        (
            "launch(build('a[t] = 0;'), a := allocate(256)); call(cuda.cuMemFree_v2, a); upload([0])",
            "cuStreamSynchronize gave 700",
        ),
        ("multiply(depth=-1)", "cublasLtMatmulAlgoGetHeuristic gave 7"),
        ("multiply((1, 0))", "cublasLtMatmulAlgoGetHeuristic gave 7"),
        ("multiply(leading=(2, 2, 2))", "cublasLtMatmulAlgoGetHeuristic gave 7"),
        ("multiply(leading=(2, 3, 1))", "cublasLtMatmulAlgoGetHeuristic gave 7"),
        ("multiply(strides=(0, 0, 3), count=2)", "cublasLtMatmulAlgoGetHeuristic gave 7"),
        ("multiply(compute=72)", "cublasLtMatmulAlgoGetHeuristic gave 15"),
        ("multiply(a=(a := allocate(64)), c=a + 20)", "cublasLtMatmul gave 7"),
        ("multiply(room=31)", "cublasLtMatmul gave 7"),
        ("multiply(shift=64)", "cublasLtMatmul gave 7"),
        ("multiply(strides=(1, 0, 4), count=2)", "cuStreamSynchronize gave 700"),
        ("multiply(c=allocate(64) + 16)", "cuStreamSynchronize gave 716"),
        ("add_up(cards=[0], counts=[2])", "ncclGroupEnd gave 5"),
        ("add_up(cards=(1, 1))", "ncclGroupEnd gave 5"),
        ("add_up(counts=(2, 1))", "ncclGroupEnd gave 5"),
        ("add_up(counts=(3, 3))", "cuStreamSynchronize gave 700"),
        ("convolve(padding=-1)", "cudnnSetConvolution2dDescriptor gave 2000"),
        ("convolve(width=3)", "cudnnConvolutionForward gave 2000"),
        ("convolve(groups=2)", "cudnnConvolutionForward gave 2000"),
        ("convolve(room=4)", "cudnnConvolutionForward gave 2000"),
        ("convolve(in_place=True)", "cudnnConvolutionForward gave 2000"),
        ("convolve(algorithm=3)", "cudnnConvolutionForward gave 3000"),
        ("convolve(shift=4)", "cuStreamSynchronize gave 716"),
        ("convolve(room=65)", "cuStreamSynchronize gave 700"),
    ],
)
def test_a_misuse_is_refused(use, statements, refusal):
    assert use(statements, EMULATED_MIB="4").stderr.endswith(f"RefusedError: {refusal}\n")


def test_a_library_that_is_newer_than_the_driver_is_refused(use):
    assert "cuModuleLoadData gave 200" in use("build('')", EMULATED_DRIVER="12080").stderr
    assert "cublasLtCreate gave 1" in use("multiply()", EMULATED_DRIVER="12080").stderr


def test_the_host_cannot_read_the_card(use):
    assert use("ctypes.string_at(allocate(4), 4)").returncode == -signal.SIGSEGV


def test_a_misuse_can_be_made_fatal(use):
    assert use("convolve(width=3)", EMULATED_ABORT="1").returncode == -signal.SIGABRT
