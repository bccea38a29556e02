"""What can be checked of the CUDA driver without a card. None of it is evidence that the kernels give right results."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLKITS = [Path(sysconfig.get_path("purelib")) / "nvidia", Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]
HEADERS = ["cuda.h", "nvrtc.h", "cublasLt.h", "cudnn.h", "nccl.h", "crt/host_defines.h", "nv/target"]

DECLARATIONS = """
#include "backends/gpu/cuda/api.h"
#define SAME_FUNCTION(result, name, parameters) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define SAME_CONSTANT(name, value) _Static_assert(name == value, #name);
#define SAME_FIELD(ours, theirs, name) _Static_assert(offsetof(ours, name) == offsetof(theirs, name), #name);
#define SAME_CHOICE(ours, theirs, a, b, c, d) _Static_assert(sizeof(ours) == sizeof(theirs), #theirs); \\
    SAME_FIELD(ours, theirs, a) SAME_FIELD(ours, theirs, b) SAME_FIELD(ours, theirs, c) SAME_FIELD(ours, theirs, d)
FRIT_CUDA_FUNCTIONS(SAME_FUNCTION) FRIT_NVRTC_FUNCTIONS(SAME_FUNCTION) FRIT_CUBLAS_FUNCTIONS(SAME_FUNCTION)
FRIT_CUDNN_FUNCTIONS(SAME_FUNCTION) FRIT_NCCL_FUNCTIONS(SAME_FUNCTION) FRIT_CUDA_CONSTANTS(SAME_CONSTANT)
SAME_CHOICE(frit_cudnn_choice, cudnnConvolutionFwdAlgoPerf_t, algo, status, memory, determinism)
SAME_CHOICE(frit_cudnn_choice, cudnnConvolutionBwdDataAlgoPerf_t, algo, status, memory, determinism)
SAME_CHOICE(frit_cudnn_choice, cudnnConvolutionBwdFilterAlgoPerf_t, algo, status, memory, determinism)
SAME_CHOICE(frit_cublas_choice, cublasLtMatmulHeuristicResult_t, algo, workspaceSize, state, wavesCount)
_Static_assert(sizeof(frit_nccl_id) == sizeof(ncclUniqueId), "an id");
_Static_assert(sizeof(CUdevice) == 4 && sizeof(CUresult) == 4 && sizeof(CUdeviceptr) == 8, "the numbers");
"""

NUMERICS_DECLARATIONS = """
#include <cufft.h>
#include <cusolverDn.h>
#include "backends/gpu/cuda/numerics_api.h"
FRIT_CUFFT_FUNCTIONS(SAME_FUNCTION) FRIT_CUSOLVER_FUNCTIONS(SAME_FUNCTION) FRIT_NUMERICS_CONSTANTS(SAME_CONSTANT)
"""

GRAPH_DECLARATIONS = """
#define SAME_PLACE(own, theirs, name) \\
    _Static_assert(sizeof(own) == sizeof(theirs) && offsetof(own, name) == offsetof(theirs, name), #name);
#define KERNEL(name) SAME_PLACE(frit_cuda_kernel_node, CUDA_KERNEL_NODE_PARAMS, name)
#define COPY(name) SAME_PLACE(frit_cuda_copy_node, CUDA_MEMCPY3D, name)
KERNEL(func) KERNEL(gridDimX) KERNEL(gridDimZ) KERNEL(blockDimX) KERNEL(blockDimZ) KERNEL(kernelParams)
COPY(srcMemoryType) COPY(srcDevice) COPY(dstMemoryType) COPY(dstDevice) COPY(WidthInBytes) COPY(Height) COPY(Depth)
"""

# Every function succeeds and does nothing, but for these.
FAKE_DRIVER = """
#include "backends/gpu/cuda/api.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
CUresult cuGetExportTable(void) { return 1; } /* NVRTC asks. */
CUresult cuInit(unsigned flags) { return setting("INIT", 0); }
CUresult cuDriverGetVersion(int *version) { *version = setting("VERSION", 13000); return 0; }
CUresult cuDeviceGetCount(int *count) { *count = 1; return 0; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { strcpy(name, "a fake"); return 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? setting("MAJOR", 8) : 0;
    return 0;
}
CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) { *kernel = kernel; return 0; }
CUresult cuEventSynchronize(CUevent event) { /* Shows the files that are loaded once a program has run. */
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) putc(c, stderr);
    return fclose(maps);
}
size_t cudnnGetCudartVersion(void) { return setting("CUDNN_FOR", 13010); }
ncclResult_t ncclCommInitRank(ncclComm_t *made, int count, ncclUniqueId id, int rank) { return setting("NCCL", 0); }
const char *ncclGetErrorString(ncclResult_t code) { return "unhandled cuda error"; }
CUresult cuMemGetInfo_v2(size_t *bytes, size_t *total) { *bytes = (size_t)setting("FREE", 1024) << 20; return 0; }
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) { *address = (CUdeviceptr)malloc(bytes); return 0; }
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    memset(to, 0, bytes);
    return 0;
}
"""
NO_OPS = """
#include "backends/gpu/cuda/api.h"
#define NO_OP(result, name, parameters) __attribute__((weak)) int name() { return 0; }
FRIT_CUDA_FUNCTIONS(NO_OP) FRIT_CUBLAS_FUNCTIONS(NO_OP) FRIT_CUDNN_FUNCTIONS(NO_OP) FRIT_NCCL_FUNCTIONS(NO_OP)
"""


def find(name):
    found = next((path for toolkit in TOOLKITS for path in sorted(toolkit.glob(f"**/{name}"))), None)
    return found or pytest.skip(f"{name} is not installed")


def test_the_declarations_are_the_toolkits():
    folders = [f"-I{find(header).parents[header.count('/')]}" for header in HEADERS]
    source = "".join(f"#include <{header}>\n" for header in HEADERS[:5]) + DECLARATIONS
    source += GRAPH_DECLARATIONS + NUMERICS_DECLARATIONS
    folders += [f"-I{find(header).parent}" for header in ("cufft.h", "cusolverDn.h")]
    command = ["cc", "-fsyntax-only", "-w", f"-I{ROOT / 'src'}", *folders, "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def workload_kernels(run_on_gpu, tmp_path_factory):
    """The source is the same for every card, and is dumped before any driver sees it."""
    folder = tmp_path_factory.mktemp("dump")
    script = """
        import networks, numerics
        for make in networks.WORKLOADS + numerics.WORKLOADS:
            workload = make()
            jax.jit(workload.function).lower(*workload.arguments).compile({"frit_dump": f"%s/{make.__name__}"})
    """
    run_on_gpu(script % folder, PYTHONPATH=os.pathsep.join([str(ROOT / "bench"), *sys.path]))
    sources = {path.parts[-3]: path.read_bytes() for path in folder.glob("*/*/kernels.cu")}
    assert len(sources) == 16
    return sources


@pytest.mark.parametrize(("version", "architectures"), [(13, [80, 90]), (12, [60, 70])])
def test_every_kernel_of_the_workloads_compiles(workload_kernels, version, architectures):
    path = find(f"libnvrtc.so.{version}")
    ctypes.CDLL(str(next(path.parent.glob(f"libnvrtc-builtins.so.{version}.*"))))
    nvrtc = ctypes.CDLL(str(path))

    def complaint(job):
        source, architecture = job
        program, log = ctypes.c_void_p(), ctypes.c_size_t()
        assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None) == 0
        # The last option is not the driver's. It makes machine code all the same, in much less time.
        words = b"--gpu-architecture=sm_%d --fmad=false --modify-stack-limit=false -Ofc=max" % architecture
        options = (ctypes.c_char_p * 4)(*words.split())
        has_failed = nvrtc.nvrtcCompileProgram(program, len(options), options)
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(log))
        nvrtc.nvrtcGetProgramLog(program, text := ctypes.create_string_buffer(log.value))
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
        return text.value.decode() or "it failed" if has_failed else ""

    sources = sorted(workload_kernels.values(), key=len, reverse=True)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        assert not "".join(threads.map(complaint, [(source, each) for source in sources for each in architectures]))


@pytest.fixture(scope="module")
def fake_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fake")
    (folder / "fake.c").write_text(FAKE_DRIVER)
    (folder / "rest.c").write_text(NO_OPS)
    for name in "cufft.so.11", "cufft.so.12", "cusolver.so.11", "cusolver.so.12":
        (folder / f"lib{name}").write_text("damaged")
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{ROOT / 'src'}", "fake.c", "rest.c", "-o", "libcuda.so.1"],
        cwd=folder,
        check=True,
    )
    for name in "cublasLt.so.12", "cublasLt.so.13", "cudnn.so.9", "nccl.so.2":
        shutil.copy(folder / "libcuda.so.1", folder / f"lib{name}")
    (folder / "libcublasLt.so.11").write_text("damaged")
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The command and NVIDIA's wheels, as pip lays them out. Nothing else leads from the one to the others."""
    folder = tmp_path_factory.mktemp("prefix") / "[a]*"
    for version in 12, 13:
        if TOOLKITS[0] not in find(f"libnvrtc.so.{version}").parents:
            pytest.skip(f"the wheel of NVRTC {version} is not installed")
    for part in "bin", "lib/python3.99/site-packages":
        (folder / part).mkdir(parents=True)
    shutil.copy(shutil.which("frit"), folder / "bin")
    (folder / "lib/python3.99/site-packages/nvidia").symlink_to(TOOLKITS[0])
    return folder


def on_fake_card(fake_driver):
    return {"LD_LIBRARY_PATH": str(fake_driver), "FRIT_DEVICES": "cuda", "FRIT_CACHE": "off", "CUDA_CACHE_DISABLE": "1"}


@pytest.fixture(scope="module")
def run_doctor(fake_driver, prefix):
    """Returns the finished process, and the findings by their names. It finds no Python and no OpenCL to examine."""

    def run(settings):
        environment = on_fake_card(fake_driver) | {"PATH": "", "OCL_ICD_VENDORS": str(fake_driver)} | settings
        command = [prefix / "bin/frit", "doctor", "--json"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        return done, {finding["name"]: finding for finding in json.loads(done.stdout)["findings"]}

    return run


def loaded_files(stderr):
    """Those that were loaded when the card first ran a program."""
    return {Path(line.split()[-1]) for line in stderr.split("[stack]")[0].splitlines() if ".so" in line}


def assert_nvrtc_is_the_wheels(files, version):
    assert sorted(file for file in files if "nvrtc" in file.name) == [
        find(f"libnvrtc-builtins.so.{version}.*").resolve(),
        find(f"libnvrtc.so.{version}").resolve(),
    ]


@pytest.mark.parametrize(("settings", "version"), [({}, 13), ({"VERSION": "12080"}, 12), ({"MAJOR": "6"}, 12)])
def test_the_command_takes_the_wheels_that_suit_the_driver_and_the_card(run_doctor, settings, version):
    done, findings = run_doctor(settings)
    assert "failed Frit's self-check" in findings["cuda:0"]["detail"]
    assert_nvrtc_is_the_wheels(loaded_files(done.stderr), version)
    assert f"libcublasLt.so.{version}\n" in done.stderr
    assert f"libcublasLt.so.{25 - version}" not in done.stderr


def test_jax_finds_the_wheel_of_nvrtc_and_starts_without_the_other_libraries(fake_driver, prefix):
    command = [sys.executable, "-c", "import jax; jax.devices()"]
    done = subprocess.run(
        command, env=os.environ | on_fake_card(fake_driver), capture_output=True, text=True, check=False
    )
    assert "failed Frit's self-check" in done.stderr
    assert_nvrtc_is_the_wheels(loaded_files(done.stderr), 13)
    assert not [name for name in ("libcublas", "libcudnn", "libnccl") if name in done.stderr]


@pytest.mark.parametrize(
    ("settings", "cause", "remedy"),
    [
        ({"INIT": "100"}, "cuInit failed with error 100", "CUDA_VISIBLE_DEVICES"),
        ({"VERSION": "11040"}, "is for CUDA 11.4", "upgrade"),
        ({"MAJOR": "3"}, "a fake is too old", "newer card"),
        ({"MAJOR": "99"}, "does not compile for a fake, which is sm_990", "a later NVRTC"),
        ({"FREE": "5"}, "is full, with 5 MiB free", "end what else uses it"),
        ({}, "failed Frit's self-check", "use the CPU"),
    ],
)
def test_a_card_that_cannot_be_used_fails_alone(run_doctor, settings, cause, remedy):
    done, findings = run_doctor(settings)
    card = findings.get("cuda:0") or findings["cuda"]
    assert (done.returncode, card["state"], findings["CPU back end"]["state"]) == (1, "failed", "ok")
    assert cause in card["detail"]
    assert remedy in card["advice"]


@pytest.mark.parametrize(
    ("settings", "library", "words"),
    [
        ({"CUDNN_FOR": "11080"}, "cuDNN", "it needs libcublasLt.so.11, which does not load"),
        ({"VERSION": "12080"}, "cuDNN", "is for CUDA 13, which is too new"),
        ({"CUDNN_FOR": "12090"}, "cuDNN", "does not run a small product"),
        ({"NCCL": "1"}, "NCCL", 'does not start, with "unhandled cuda error"'),
        ({}, "NCCL", "libnccl.so.2 passed a trial"),
        ({"FRIT_WITHOUT": "nccl"}, "NCCL", "FRIT_WITHOUT turns it off"),
    ],
)
def test_the_doctor_says_why_a_library_is_not_used(run_doctor, settings, library, words):
    _, findings = run_doctor(settings | {"FREE": "5"})  # A full card is spared the self-check.
    assert words in findings[library]["detail"]


def test_without_a_card_the_error_is_clear_and_the_cpu_works_afterwards():
    script = """
import os, jax.extend, pytest
with pytest.raises(RuntimeError, match="cuda: .*leave FRIT_DEVICES unset for the CPU"):
    jax.devices()
del os.environ["FRIT_DEVICES"]
jax.extend.backend.clear_backends()
x = jax.numpy.arange(3).sum()
assert (int(x), repr(x.device)) == (3, "FritCpuDevice(id=0)")
"""
    environment = os.environ | {"FRIT_DEVICES": "cuda", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
