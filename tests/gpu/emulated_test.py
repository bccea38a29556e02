"""Frit's CUDA path, on the emulator. StableHLO's tests run on it through `make gpu-check`."""

import re
import subprocess
import sys
from pathlib import Path

import gpu_test
import pytest

# The results are sums of integers, and so are exact in any order. Some need more bits than TF32 has.
COMPARE = """
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        def same_as_xla(*cases):
            random = np.random.default_rng(0)
            arrays = [(random.integers(-2100, 2100, a).astype(dtype), random.integers(-9, 9, b).astype(dtype))
                      for dtype in ("f4", "f8") for _, a, b in cases]
            f = jax.jit(lambda arrays: [case[0](*pair) for case, pair in zip(cases * 2, arrays, strict=True)])
            with jax.default_device(jax.devices("xla")[0]):
                expected = f(arrays)
            for ours, theirs in zip(f(arrays), expected, strict=True):
                assert "emulated" in ours.device.device_kind
                np.testing.assert_array_equal(ours, theirs)
"""


def check_library(run, library, script, shapes):
    """The library must compute the products whose results have these shapes, in both types."""
    log = run(COMPARE + script, FRIT_LOG="info", NVIDIA_TF32_OVERRIDE="").stderr
    found = set(re.findall(rf"{library} ran, for a tensor<(\w+)>", log))
    assert found == {f"{shape}x{dtype}" for shape in shapes for dtype in ("f32", "f64")}


@pytest.mark.parametrize("test", [gpu_test.test_each_kind_of_kernel, gpu_test.test_two_devices_give_the_loss_of_one])
def test_as_on_any_card(run_on_emulator, test):
    test(run_on_emulator)


@pytest.mark.parametrize(
    "test",
    [
        gpu_test.test_sorts_and_scatters_give_the_cpus_bits,
        gpu_test.test_the_host_counts_trips_and_transposes_use_local_memory,
    ],
)
def test_kernels_that_share_local_memory(run_on_emulator, tmp_path, test):
    test(run_on_emulator, tmp_path)


@pytest.mark.parametrize(("capability", "driver"), [("61", "12000"), ("121", "12080"), ("103", "13000")])
def test_old_and_new_cards_pass_the_self_check(emulator, capability, driver):
    environment = emulator | {"EMULATED_CAPABILITY": capability, "EMULATED_DRIVER": driver, "EMULATED_ABORT": "1"}
    subprocess.run(["frit", "check", "-"], input=b"func.func @main() { return }", env=environment, check=True)


def test_kernels_that_overwrite_an_operand_do_not_depend_on_the_order_of_threads(run_on_emulator):
    script = """
        for length in 68, 700:
            x, y = np.ones((300, length), "f"), jnp.arange(300.0)
            found = jax.jit(lambda x, y: x.sum(1) + y, donate_argnums=1)(x, y)
            np.testing.assert_array_equal(found, length + np.arange(300))
        found = jax.jit(lambda y: y.at[1:].set(2 * y[1:]), donate_argnums=0)(jnp.arange(300.0))
        np.testing.assert_array_equal(found, 2 * np.arange(300))
    """
    run_on_emulator(script)


def test_a_kernels_fault_is_an_error(run_on_emulator):
    script = """
        import pytest
        falsely_unique = jax.jit(lambda x, places: x.at[places].add(1, unique_indices=True))
        with pytest.raises(jax.errors.JaxRuntimeError, match="error 719"):
            np.asarray(falsely_unique(np.zeros(99, "f"), np.zeros(64, "i")))
    """
    assert "which another thread writes" in run_on_emulator(script, EMULATED_ABORT=0).stderr


def test_cublas_takes_every_layout_of_matrices(run_on_emulator):
    script = """
        def dot(a, b, m):
            sizes, result = dict(b=3, m=m, n=50, k=60), "bmn" if "b" in a else "mn"
            return lambda x, y: jnp.einsum(f"{a},{b}->{result}", x, y), [*map(sizes.get, a)], [*map(sizes.get, b)]
        same_as_xla(dot("mk", "kn", 40), dot("km", "kn", 41), dot("mk", "nk", 42), dot("km", "nk", 43),
                    dot("bmk", "bkn", 40), dot("bkm", "bkn", 41), dot("bmk", "bnk", 42), dot("bkm", "bnk", 43),
                    dot("mbk", "kbn", 44))
    """
    check_library(run_on_emulator, "cuBLAS", script, [f"{b}{m}x50" for b in ("", "3x") for m in range(40, 44)])


def test_cudnn_takes_strides_dilations_groups_and_flips(run_on_emulator):
    script = """
        def convolution(features, layouts="NHWC HWIO NHWC", stride=(1, 1), pad=(0, 0), taps=None, groups=1, flips=()):
            layouts, sizes = tuple(layouts.split()), dict(N=2, C=6, I=6 // groups, O=features)
            def f(x, k):
                padding = [(p, p) for p in pad]
                return jax.lax.conv_general_dilated(x, jnp.flip(k, flips), stride, padding, None, taps, layouts, groups)
            return f, [*map(dict(sizes, H=9, W=8).get, layouts[0])], [*map(dict(sizes, H=3, W=2).get, layouts[1])]
        same_as_xla(convolution(4), convolution(5, "NCHW OIHW NCHW"), convolution(6, stride=(2, 3), pad=(1, 2)),
                    convolution(7, taps=(2, 3)), convolution(8, groups=2), convolution(9, flips=(0, 1)),
                    convolution(10, flips=0), convolution(12, groups=6), convolution(13, "CHWN IOWH WNCH"))
    """
    shapes = ["2x7x7x4", "2x5x7x7", "2x5x4x6", "2x5x5x7", "2x7x7x8", "2x7x7x9", "2x7x7x12", "7x2x13x7"]
    check_library(run_on_emulator, "cuDNN", script, shapes)


def test_three_cards_sum_and_gather_through_nccl(run_on_emulator):
    script = """
        from jax.lax import all_gather, psum, psum_scatter
        mesh = jax.make_mesh((3,), "d", (jax.sharding.AxisType.Auto,))
        def f(x):
            return psum(x, "d"), psum_scatter(2 * x, "d", tiled=True), all_gather(x, "d", tiled=True)
        f = jax.jit(jax.shard_map(f, mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d")))
        for dtype in "f4", "i4", "c8":
            x = np.arange(90).reshape(18, 5).astype(dtype)
            total = x.reshape(3, 6, 5).sum(0)
            for found, expected in zip(f(x), (np.tile(total, (3, 1)), 2 * total, np.tile(x, (3, 1))), strict=True):
                np.testing.assert_array_equal(found, expected)
        assert frit.stats().on_host == 0
    """
    run_on_emulator(script, FRIT_DEVICES="cuda", EMULATED_CARDS=3)


def test_random_programs(emulator, tmp_path):
    program = Path(emulator["LD_LIBRARY_PATH"]).parent / "tests" / "programs_test"
    settings = {"FRIT_RANDOM_COUNT": "150", "FRIT_CACHE": str(tmp_path), "EMULATED_ABORT": "1"}
    settings["NVIDIA_TF32_OVERRIDE"] = "0"  # The bounds on errors are those of f32.
    done = subprocess.run([program], env=emulator | settings, capture_output=True, text=True, check=False)
    assert (done.returncode, "150 programs" in done.stdout) == (0, True), done.stdout + done.stderr


def test_the_check_of_a_card_builds_frit_without_cmake(emulator, tmp_path):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-m", "gpu_check", "build", "--cases=none", f"--logs={tmp_path}"]
    settings = {"PYTHONPATH": f"{root / 'tools'}:{root / '.ci'}", "CFLAGS": "-O0"}
    done = subprocess.run(command, env=emulator | settings, capture_output=True, text=True, check=False)
    assert (done.returncode, "cuda:0: ok" in done.stdout) == (0, True), done.stdout + done.stderr
