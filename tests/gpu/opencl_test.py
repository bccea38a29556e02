"""What PoCL does not show of OpenCL by itself. A library stands between Frit and the driver, and plays a small card."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Every argument is an integer or a pointer, so one signature passes any call on.
COMMON = """
#include "backends/gpu/opencl/api.h"
#include <dlfcn.h>
#include <stdlib.h>
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i
#define REAL(name) ((long (*)(WORDS))dlsym(dlopen(LOADER, RTLD_NOW), #name))(a, b, c, d, e, f, g, h, i)
"""
OTHERS = """
#define PASS_ON(result, name, parameters) __attribute__((weak)) long name(WORDS) { return REAL(name); }
FRIT_OPENCL_FUNCTIONS(PASS_ON)
"""
CARD = """
enum { LARGEST = 9 << 20, FAILED_COMMAND = -14 };
static int queues;
long clCreateCommandQueue(WORDS) { if (queues++) abort(); return REAL(clCreateCommandQueue); }
long clCreateBuffer(WORDS) { if (c > LARGEST) abort(); return getenv("FAULT") ? 0 : REAL(clCreateBuffer); }
long clGetDeviceInfo(WORDS) {
    long code = REAL(clGetDeviceInfo);
    if ((unsigned)b == 0x1010) *(long *)d = LARGEST;
    return code;
}
long clWaitForEvents(WORDS) { long code = REAL(clWaitForEvents); return getenv("FAULT") ? FAILED_COMMAND : code; }
long clEnqueueNDRangeKernel(WORDS) { return getenv("IDLE") ? 0 : REAL(clEnqueueNDRangeKernel); }
long clGetEventProfilingInfo(WORDS) { /* Each kernel takes 7 ns. */
    long code = REAL(clGetEventProfilingInfo);
    *(long *)d = (unsigned)b == 0x1283 ? 107 : 100;
    return code;
}
"""


@pytest.fixture(scope="module")
def on_small_card(run_on_gpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    loader = subprocess.check_output(["cc", "-print-file-name=libOpenCL.so.1"], text=True).strip()
    if not Path(loader).is_absolute():
        pytest.skip("libOpenCL.so.1 is not in the system's folders")
    (folder / "card.c").write_text(COMMON + CARD)
    (folder / "others.c").write_text(COMMON + OTHERS)
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT / 'src'}", f'-DLOADER="{loader}"', "card.c", "others.c"]
    subprocess.run([*command, "-o", "libOpenCL.so.1"], cwd=folder, check=True)
    return {"LD_LIBRARY_PATH": str(folder), "FRIT_DEVICES": "opencl:0", "FRIT_CACHE": "off"}


def test_one_queue_small_allocations_the_cards_clock_and_then_a_fault(run_on_gpu, on_small_card):
    script = """
        import os, pytest
        with pytest.raises(jax.errors.JaxRuntimeError, match="more than the 9437184 that the device allows in one"):
            jax.device_put(np.ones(10 << 20, "u1")).block_until_ready()
        row = np.arange(2000, dtype="f") / 2000
        # With so many columns, the tanh is stored, and is no prologue.
        pairs = jax.jit(lambda x: (jnp.tanh(x[:, None] * x) @ x[:, None].repeat(65, 1)).sum())
        assert pairs.lower(row).compile().memory_analysis().temp_size_in_bytes > 9 << 20
        np.testing.assert_allclose(pairs(row), 65 * (np.tanh(np.outer(row, row)) @ row).sum(dtype="f8"), rtol=1e-4)

        def twice(x):
            return x + x
        data = frit.explain(twice, row).data
        assert data["runs"] and [step["seconds"] for step in data["steps"]] == pytest.approx([7e-9])

        x = jax.jit(twice)(row).block_until_ready()
        os.environ["FAULT"] = "1"
        cause = r"has failed: .* error -14, in kernel #0 of jit_twice .stablehlo.add at <string>:13.; restart"
        for later in lambda: jax.jit(twice)(x), lambda: jax.device_put(np.ones(8 << 20, "u1")), lambda: np.asarray(x):
            with pytest.raises(jax.errors.JaxRuntimeError, match=cause):
                jax.block_until_ready(later())
    """
    run_on_gpu(script, **on_small_card)


def test_a_card_that_computes_nothing_is_refused(on_small_card, tmp_path):
    command = ["frit", "compile", ROOT / "tests/golden/softmax.mlir", "-o", tmp_path / "saved"]
    environment = os.environ | on_small_card | {"IDLE": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode
    assert "failed Frit's self-check" in done.stderr
