"""JAX on a GPU, against XLA's CPU."""

import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
COMPARE = """
        def same_as_xla(f, *shapes):
            arrays = [np.random.default_rng(0).standard_normal(shape, "f") for shape in shapes]
            with jax.default_device(jax.devices("xla")[0]):
                expected = jax.tree.leaves(jax.jit(f)(*arrays))
            for ours, theirs in zip(jax.tree.leaves(jax.jit(f)(*arrays)), expected, strict=True):
                assert "frit" in ours.device.client.platform_version
                np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-4 * np.abs(np.asarray(theirs)).max())
"""


def test_each_kind_of_kernel(run_on_gpu):
    run_on_gpu(
        COMPARE
        + """
        def f(x, k):
            rows, images = x.reshape(-1, 700), x.reshape(5, 10, 35, 12)
            def convolved(images, k):
                y = jax.lax.conv_general_dilated(images, k, (2, 1), "SAME", None, (1, 2), ("NHWC", "HWIO", "NHWC"), 2)
                return jnp.sum(y * y)
            places = jnp.arange(40) * 7 % 33
            return (jnp.tanh(x.transpose(2, 1, 0)), jax.nn.softmax(rows), x.sum(), x.max(0), rows.argmax(1),
                    rows.cumsum(1), rows[:, :9].T @ rows, rows @ rows.T, jnp.sin(1e30 * k), k.astype("f2").astype("f4"),
                    rows.at[places].add(rows.repeat(2, 0)[:40]), jax.grad(convolved, (0, 1))(images, k),
                    jax.lax.fori_loop(0, 3, lambda i, y: jax.lax.cond(i > 0, jnp.flip, jnp.sin, y), rows))
        same_as_xla(f, (35, 12, 50), (3, 2, 6, 4))
        assert frit.stats().on_host == 0
    """
    )


def test_sorts_and_scatters_give_the_cpus_bits(run_on_gpu, tmp_path):
    script = f"""
        rng = np.random.default_rng(0)
        def awkward(dtype, *shape):
            special = np.array([0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1], dtype)
            any_bits = np.frombuffer(rng.bytes(special.itemsize * np.prod(shape)), dtype).reshape(shape)
            return np.where(rng.random(shape) < 0.5, any_bits, rng.choice(special, shape))
        def f(row, halves, small, places, rows):
            whole = (100 * rows[:, 0]).astype("i4")
            return (*jax.lax.sort_key_val(row, places), *jax.lax.top_k(row.reshape(2, -1), 7),
                    *jax.lax.sort((small, halves), 0, num_keys=2),
                    jnp.arange(90).at[places].add(whole), jnp.arange(90).at[places].set(whole),
                    jnp.ones((90, 3), "bfloat16").at[places].add(rows.astype("bfloat16")))
        places = np.where(rng.random(5000) < 0.5, 17, rng.integers(-99, 99, 5000)).astype("i4")
        results = jax.jit(f)(awkward("f4", 5000), awkward("f2", 30, 20), rng.integers(-2, 2, (30, 20), "i1"), places,
                             rng.standard_normal((5000, 3), "f"))
        np.savez("{tmp_path}/bits.npz", *[np.frombuffer(np.asarray(r).tobytes(), "u1") for r in results])
        assert frit.stats().on_host == 0
    """

    def results(**settings):
        run_on_gpu(script, **settings)
        with np.load(tmp_path / "bits.npz") as saved:
            return dict(saved)

    np.testing.assert_equal(results(FRIT_DUMP=tmp_path), results(FRIT_DEVICES="cpu"))
    assert "break;" in next(tmp_path.glob("*jit_f/**/kernels.cl")).read_text()  # At the end of a group of updates.


def test_any_comparator_sorts_and_one_that_is_no_order_loses_nothing(run_on_gpu, tmp_path):
    (tmp_path / "sort.mlir").write_text("""
        func.func @main(%x: tensor<2x77xf32>) -> tensor<2x77xf32> {
          %sorted = "stablehlo.sort"(%x) ({
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %p = stablehlo.abs %a : tensor<f32>
            %q = stablehlo.abs %b : tensor<f32>
            %less = stablehlo.compare LT, %p, %q : (tensor<f32>, tensor<f32>) -> tensor<i1>
            stablehlo.return %less : tensor<i1>
          }) {dimension = 1 : i64, is_stable = true} : (tensor<2x77xf32>) -> tensor<2x77xf32>
          return %sorted : tensor<2x77xf32>
        }
    """)
    x = np.random.default_rng(0).integers(-20, 20, (2, 77)).astype("f")
    x[1, ::5] = np.nan
    np.save(tmp_path / "x.npy", x)
    command = ["frit", "run", f"{tmp_path}/sort.mlir", f"{tmp_path}/x.npy", "-o", f"{tmp_path}/y.npy"]
    assert " 0 ops on the CPU" in run_on_gpu(["-c", f"import os; os.execvp('frit', {command})"], FRIT_LOG="info").stderr
    y = np.load(tmp_path / "y.npy")
    np.testing.assert_array_equal(y[0], x[0, np.argsort(abs(x[0]), kind="stable")])
    np.testing.assert_array_equal(np.sort(y[1]), np.sort(x[1]))


def test_the_host_counts_trips_and_transposes_use_local_memory(run_on_gpu, tmp_path):
    script = """
        def f(x, y):
            def trip(i, x):
                return jax.lax.fori_loop(0, 3, lambda j, x: x[::-1] + i * j, x)
            counted = jax.lax.fori_loop(5, 106, trip, x)
            return jax.lax.while_loop(lambda x: x[0, 0] < 9e4, lambda x: 2 * x, counted), x[3:].T + y.T * y.T[::-1]
        same_as_xla(f, (40, 21), (37, 21))
    """
    run_on_gpu(COMPARE + script, FRIT_DUMP=tmp_path)
    (dump,) = tmp_path.glob("*jit_f")
    assert re.findall(r"counted to (\d+)", (dump / "image.txt").read_text()) == ["101", "3"]
    assert len(re.findall(r"LOCAL f32 tile\d", next(dump.glob("**/kernels.cl")).read_text())) == 3


def test_special_values_are_the_cpus_whether_or_not_the_card_flushes(run_on_gpu, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from gpu_check import special_values

    def results(**settings):
        run_on_gpu([special_values.__file__, tmp_path / "values.npz"], **settings)
        with np.load(tmp_path / "values.npz") as saved:
            return dict(saved)

    cpu = results(FRIT_DEVICES="cpu")
    for flags in "", "-cl-denorms-are-zero":
        card = results(POCL_EXTRA_BUILD_FLAGS=flags)
        for dtype in special_values.DTYPES:
            assert not [
                line for mode in special_values.MODES for line in special_values.differences(card, cpu, dtype, mode)
            ]
        if not str(card["device"]).startswith(("pthread-", "cpu-")):  # Only PoCL takes those flags.
            break
        assert special_values.flushes(card, "float32") == special_values.flushes(card, "float64") == bool(flags)


def test_what_has_no_kernel_runs_on_the_cpu_and_is_named(run_on_gpu):
    script = (
        COMPARE
        + """
        def f(x):
            doubled = jax.pure_callback(lambda y: np.asarray(y) * 2, x, x)
            many = jnp.concatenate([jax.lax.optimization_barrier((x, x[i % 6]))[1] for i in range(600)])
            return jnp.fft.fft(doubled), jnp.linalg.inv(x + 9 * jnp.eye(6)), many
        same_as_xla(f, (6, 6))
        same_as_xla(lambda *parts: jax.lax.concatenate(parts, 0), *[(1 + i % 7,) for i in range(600)])
        assert "stablehlo.fft" in str(frit.explain(jnp.fft.fft, jnp.ones(50, "F")))
    """
    )
    log = run_on_gpu(script, FRIT_LOG="info", FRIT_WITHOUT="cufft,cusolver").stderr
    assert re.search(r"stablehlo.fft.*: it has no GPU kernel", log)
    assert "lapack_sgetrf_ffi has no GPU kernel" in log
    assert re.search(r"stablehlo.concatenate.*: its kernel has more arrays than the driver can pass", log)


def test_arrays_donation_and_memory(run_on_gpu):
    script = """
        import pytest
        device, a = jax.devices()[0], np.arange(2.0**20, dtype="f").reshape(1024, 1024)
        assert device.memory_stats()["pool_bytes"] == 0
        np.testing.assert_array_equal(jax.device_put(a.T[::2]), a.T[::2])
        np.testing.assert_array_equal(np.from_dlpack(jnp.from_dlpack(a)), a)
        step, x = jax.jit(lambda x, y: x + y[::-1], donate_argnums=0), jax.device_put(a)
        for i in range(20):
            old, x = x, step(x, np.full_like(a, i)).block_until_ready()
            assert old.is_deleted()
        np.testing.assert_array_equal(x, a + 190)
        assert device.memory_stats()["peak_bytes_in_use"] <= 4 * a.nbytes
        with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
            jnp.ones((4096, 4096))
        row = jnp.arange(8000.0) / 8000
        pairs = jax.jit(lambda x: (jnp.tanh(x[:, None] * x) @ jnp.ones((8000, 16))).sum())
        np.testing.assert_allclose(pairs(row), 16 * np.tanh(np.outer(row, row)).sum(dtype="f8"), rtol=1e-4)
        assert device.memory_stats()["peak_bytes_in_use"] <= 32 << 20
        assert frit.stats().on_host == 0
        long = np.arange(2.0**21, dtype="f")
        np.testing.assert_array_equal(jax.lax.sort(jax.device_put(long[::-1])), long)  # The card has no room.
        assert frit.stats().on_host == 1
    """
    run_on_gpu(script, FRIT_MEMORY_LIMIT="32M")


def test_two_devices_give_the_loss_of_one(run_on_gpu):
    script = """
        mesh = jax.make_mesh((2,), "d", (jax.sharding.AxisType.Auto,))
        w, x = np.linspace(-1, 1, 64, dtype="f").reshape(8, 8), np.linspace(0, 1, 80, dtype="f").reshape(10, 8)
        step = jax.jit(jax.value_and_grad(lambda w, x: jnp.tanh(x @ w).max(0).sum()))
        expected = step(w, x)
        for spec in jax.P(), jax.P("d"):
            found = step(*jax.device_put((w, x), (jax.NamedSharding(mesh, spec), jax.NamedSharding(mesh, jax.P("d")))))
            jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6), found, expected)
        np.testing.assert_array_equal(jax.device_put(expected[1], jax.devices()[1]), expected[1])
        assert frit.stats().on_host == 0
    """
    run_on_gpu(script, FRIT_DEVICES="KIND:0,0")


def test_softmax_regression_trains(run_on_gpu):
    done = run_on_gpu([EXAMPLES / "mnist_softmax.py"], FRIT_LOG="info")
    assert float(re.search(r"Accuracy: (\S+)%", done.stdout)[1]) >= 88
    assert set(re.findall(r"(\d+) ops? on the CPU", done.stderr)) == {"0"}


def test_the_cache_is_used_and_a_damaged_entry_is_made_again(run_on_gpu, tmp_path):
    def log():
        return run_on_gpu("assert float(jax.jit(jnp.square)(3.0)) == 9", FRIT_CACHE=tmp_path, FRIT_LOG="info").stderr

    assert "built 1 kernels" in log()
    assert "found cached 1 kernels" in log()
    for entry in tmp_path.glob("*.kernels"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert "built 1 kernels" in log()
    assert "found cached 1 kernels" in log()


def test_the_cache_keeps_to_its_limit(run_on_gpu, tmp_path):
    script = "for n in range(1, 5): assert jax.jit(jnp.square)(np.ones(n)).shape == (n,)"
    run_on_gpu(script, FRIT_CACHE=tmp_path / "all")
    sizes = [entry.stat().st_size for entry in tmp_path.glob("all/*.kernels")]
    run_on_gpu(script, FRIT_CACHE=tmp_path / "some", FRIT_CACHE_LIMIT=sum(sizes) * 2 // 3)
    assert len(sizes) > 4
    assert 0 < sum(entry.stat().st_size for entry in tmp_path.glob("some/*.kernels")) <= sum(sizes) * 2 // 3


def test_a_card_that_is_not_there_is_named(run_on_gpu):
    assert (
        ":31: the cards are numbered from 0"
        in run_on_gpu("jax.devices()", check=False, FRIT_DEVICES="KIND:0,31").stderr
    )
