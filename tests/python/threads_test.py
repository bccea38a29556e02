"""Programs that are cut for many threads, and the prediction of their speed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from command import refusal, report, succeed

import frit

STEPS = """
    from jax import lax
    random = np.random.default_rng(0)
    def normal(*shape): return random.standard_normal(shape, "f4")
    def convolve(x, w):
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    def check(function, *arguments, expected=None, tolerance=0):
        lowered = jax.jit(function).lower(*arguments)
        alone, *others = (jax.tree.leaves(lowered.compile({"frit_threads": str(n)})(*arguments)) for n in (1, 2, 9, 64))
        assert all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for other in others for a, b in zip(alone, other))
        if expected is not None:
            np.testing.assert_allclose(alone[0], expected, rtol=0, atol=tolerance * np.abs(expected).max())
"""

KINDS = {
    "scatters": """
        places, x = random.permutation(3_000_000).astype("i4"), normal(3_000_000)
        shuffle = lambda i, x: jnp.zeros_like(x).at[i].set(x, unique_indices=True)
        check(shuffle, places, x, expected=x[np.argsort(places)])
        bins = random.integers(0, 500, 4_200_001, "i4")
        check(lambda i: jnp.zeros(500).at[i].add(1), bins, expected=np.bincount(bins))
    """,
    "reductions": """
        x = normal(131_072, 64)
        check(lambda x: jnp.abs(x).sum(0), x, expected=np.abs(x).sum(0, "f8"), tolerance=1e-5)
        check(lambda x: jnp.tanh(x.reshape(128, -1) * x.reshape(-1)[:65_536]), x)
        check(lambda x: jnp.sort(x[:8192].ravel()), x, expected=np.sort(x[:8192].ravel()))
    """,
    "products": """
        x, y = normal(40_000, 160), normal(40_000, 300)
        check(lambda x, y: x.T @ y, x, y, expected=x.T.astype("f8") @ y, tolerance=1e-5)
        x, y = x[:2000], y[:160]
        check(lambda x, y: jax.nn.relu(x @ y), x, y, expected=np.maximum(x @ y, 0), tolerance=1e-5)
        check(jax.grad(lambda x, w: jnp.sum(convolve(x, w) ** 2), (0, 1)), normal(8, 28, 28, 96), normal(3, 3, 96, 80))
    """,
    "factorisations": """
        a, b = normal(1500, 1500), normal(1500, 400)
        a = a @ a.T / 1500 + np.eye(1500, dtype="f4")
        check(jnp.linalg.cholesky, a, expected=np.linalg.cholesky(a.astype("f8")), tolerance=1e-5)
        check(jnp.linalg.solve, a, b, expected=np.linalg.solve(a.astype("f8"), b), tolerance=1e-4)
    """,
}


def branches(x, weights):
    return sum(jnp.tanh(jnp.tanh(x @ w) @ w.T) for w in weights)


@pytest.mark.parametrize("kind", KINDS)
def test_the_bits_are_the_same_at_any_count_of_threads(run_script, kind):
    run_script(STEPS + KINDS[kind].replace("\n    ", "\n"), FRIT_THREADS="64")


def test_branches_run_side_by_side_as_far_as_the_memory_limit_allows(run_script, tmp_path):
    script = f"""
        import frit, pathlib
        def branches(x, weights):
            return [jnp.sort(x @ w, axis=0)[-1] for w in weights]
        random = np.random.default_rng(0)
        x, weights = random.standard_normal((4096, 32), "f4"), list(random.standard_normal((12, 32, 64), "f4"))
        function = jax.jit(branches)
        np.testing.assert_allclose(function(x, weights), [(x @ w).max(0) for w in weights], rtol=1e-5)
        print(frit.explain(function, x, weights, run=False).data["memory"]["peak_bytes"])
        print(any("side by side" in path.read_text() for path in pathlib.Path({str(tmp_path)!r}).rglob("*.txt")))
    """
    peak, has_waves = run_script(script, FRIT_THREADS="32", FRIT_DUMP=str(tmp_path)).stdout.split()
    assert has_waves == "True"
    limit = int(peak) * 3 // 4
    assert int(run_script(script, FRIT_THREADS="32", FRIT_MEMORY_LIMIT=str(limit)).stdout.split()[0]) <= limit


def test_a_prediction_is_labelled_and_bounded_by_its_critical_path():
    x, weights = np.ones((512, 256), "f4"), [np.ones((256, 256), "f4")] * 3
    explanation = frit.explain(branches, x, weights, cores=16)
    prediction = explanation.data["prediction"]
    assert prediction["cores"] == 16
    assert 0 < prediction["critical_seconds"] <= prediction["seconds"]
    assert prediction["speed_up"] == pytest.approx(prediction["one_core_seconds"] / prediction["seconds"], rel=1e-3)
    assert {step["limit"] for step in prediction["steps"]} <= {"serial", "idle cores", "repeated work", "bandwidth"}
    assert "A prediction for 16 cores, and not a measurement" in explanation.summary
    assert "prediction" not in frit.explain(branches, x, weights).data


def test_a_prediction_takes_the_stated_bandwidth():
    x = jax.ShapeDtypeStruct((1 << 27,), jnp.float32)
    prediction = frit.explain(jnp.negative, x, cores=64, memory_bandwidth=0.001).data["prediction"]
    assert prediction["bytes_per_second"] == 1e6
    assert [step["limit"] for step in prediction["steps"]] == ["bandwidth"]
    assert prediction["seconds"] > 100


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"cores": 0}, "from 1 to 4096"),
        ({"cores": 4, "memory_bandwidth": -1}, "positive"),
        ({"memory_bandwidth": 100}, "needs cores"),
        ({"cores": 4, "run": False}, "takes a run"),
    ],
)
def test_a_prediction_refuses_bad_settings(settings, words):
    with pytest.raises(ValueError, match=words):
        frit.explain(jnp.negative, np.ones(4, "f4"), **settings)


def test_the_command_predicts(tmp_path):
    program = tmp_path / "tanh.mlir"
    program.write_text(jax.jit(jnp.tanh).lower(np.ones(1 << 20, "f4")).as_text())
    assert report("explain", program, "--cores", 8, "--bandwidth", 50)["prediction"]["bytes_per_second"] == 50e9
    assert "critical path" in succeed("explain", program, "--cores", 8)
    assert "from 1 to 4096" in refusal("explain", program, "--cores", "1.5", status=2)
    assert "needs --cores" in refusal("explain", program, "--bandwidth", 50, status=2)
