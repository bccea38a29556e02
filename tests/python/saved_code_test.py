"""Saved executables and JAX's persistent cache hold machine code, which is loaded where it suits."""

import pickle
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable

import frit

X = np.linspace(-4, 4, 96 * 96, dtype=np.float32).reshape(96, 96)
WEIGHTS = np.cos(X * 3)

PRELUDE = """
import pickle
from jax.experimental.serialize_executable import deserialize_and_load, serialize
import frit
"""


def everything(x):
    """It has a constant, kernels with tables, library calls, both kinds of loop, a branch and a comparator."""
    y = jnp.sin(1e6 * (x @ WEIGHTS)) + jnp.float32([1, 2, 3])[jnp.arange(96) % 3]
    y = jax.lax.fori_loop(0, 3, lambda _, y: jnp.tanh(y @ WEIGHTS), y)
    total = jax.lax.fori_loop(0, 50, lambda i, total: total * 0.5 + y[i, 0], 0.0)
    y = jax.lax.cond(total > 0, lambda: y @ y, lambda: jnp.fft.fft(y).real)
    rows = jax.lax.map(lambda row: jnp.outer(row, row) @ row, y)
    return jnp.argsort(y[0]), jnp.linalg.cholesky(y @ y.T + 1e4 * jnp.eye(96)), rows, total


def load(saved):
    """Returns the executable, and whether it came without a compile."""
    before = frit.stats().loaded
    loaded = serialize_executable.deserialize_and_load(*saved)
    return loaded, frit.stats().loaded == before + 1


@pytest.mark.parametrize("options", [{}, {"frit_isa": "portable"}, {"frit_strict": True}, {"frit_guard": "end"}])
def test_a_loaded_executable_gives_the_same_bits_and_the_same_reports(options):
    compiled = jax.jit(everything).lower(X).compile(options)
    loaded, is_loaded = load(serialize_executable.serialize(compiled))
    assert is_loaded
    for found, expected in zip(loaded(X), compiled(X), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert loaded.cost_analysis() == compiled.cost_analysis()
    assert str(loaded.memory_analysis()) == str(compiled.memory_analysis())
    assert loaded.as_text() == compiled.as_text()
    assert load(serialize_executable.serialize(loaded))[1]


def test_a_large_constant_is_saved_once_however_often_it_is_saved_and_loaded():
    weights = np.random.default_rng(0).standard_normal((96, 4096), np.float32)
    compiled = jax.jit(lambda x: jax.lax.fori_loop(0, 2, lambda _, y: y * weights, x @ weights)).lower(X).compile()
    saved = serialize_executable.serialize(compiled)
    assert weights.nbytes < len(saved[0]) < 1.1 * weights.nbytes
    loaded, is_loaded = load(saved)
    assert is_loaded
    np.testing.assert_array_equal(loaded(X), compiled(X))
    assert loaded.runtime_executable().serialize() == compiled.runtime_executable().serialize()
    assert loaded.runtime_executable().fingerprint == compiled.runtime_executable().fingerprint


def test_a_loaded_executable_donates():
    compiled = jax.jit(lambda x: x * 2, donate_argnums=0).lower(X).compile()
    x = jnp.array(X) + 0
    place = x.unsafe_buffer_pointer()
    y = load(serialize_executable.serialize(compiled))[0](x)
    assert x.is_deleted()
    assert y.unsafe_buffer_pointer() == place
    np.testing.assert_array_equal(y, X * 2)


@pytest.fixture(scope="module")
def saved_file(tmp_path_factory):
    compiled = jax.jit(everything).lower(X).compile()
    path = tmp_path_factory.mktemp("saved") / "everything.pickle"
    path.write_bytes(pickle.dumps((serialize_executable.serialize(compiled), X, jax.device_get(compiled(X)))))
    return path


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"FRIT_THREADS": "1"}, None),
        ({"FRIT_THREADS": "7"}, None),
        ({"FRIT_MEMORY_LIMIT": "1G"}, None),
        ({"FRIT_ISA": "portable"}, "other options"),
        ({"FRIT_STRICT": "1"}, "other options"),
    ],
)
def test_another_process_loads_the_code_unless_its_options_differ(run_script, saved_file, settings, reason):
    script = f"""{PRELUDE}
saved, x, expected = pickle.loads(open({str(saved_file)!r}, "rb").read())
results = deserialize_and_load(*saved)(x)
print(frit.stats().loaded, all(np.array_equal(a, b) for a, b in zip(results, expected)))
"""
    ran = run_script(script, FRIT_LOG="info", **settings)
    if reason:
        assert ran.stdout.startswith("0 ")
        assert re.search(f"saved machine code is not used, because .*{reason}", ran.stderr)
    else:
        assert ran.stdout == "1 True\n"
        assert "loaded jit_everything" in ran.stderr
        assert "compiled jit_everything" not in ran.stderr


LARGE = """
def large(x):
    y = jnp.tanh(x[:, None] * x)
    return (y @ y).sum(0)
x = np.linspace(0, 1, 1024, dtype=np.float32)
"""


def test_a_plan_serves_only_the_memory_limits_that_it_suits(run_script, tmp_path):
    def save(name, **settings):
        run_script(
            f"{PRELUDE}{LARGE}pickle.dump(serialize(jax.jit(large).lower(x).compile()), open({name!r}, 'wb'))",
            **settings,
        )

    def run(name, **settings):
        script = f"""{PRELUDE}{LARGE}
step = deserialize_and_load(*pickle.load(open({name!r}, "rb")))
y = np.tanh(np.outer(x, x).astype(np.float64))
np.testing.assert_allclose(step(x), (y @ y).sum(0), rtol=1e-4)
print(frit.stats().loaded, step.memory_analysis().peak_memory_in_bytes <= 6 << 20)
"""
        return run_script(script, **settings).stdout

    free, fitted = str(tmp_path / "free"), str(tmp_path / "fitted")
    save(free)
    save(fitted, FRIT_MEMORY_LIMIT="6M")
    assert run(free, FRIT_MEMORY_LIMIT="6M") == "0 True\n"
    assert run(fitted, FRIT_MEMORY_LIMIT="6M") == "1 True\n"
    assert run(fitted) == "0 False\n"


def test_a_loaded_executable_is_planned_again_when_memory_runs_short(run_script):
    script = f"""{PRELUDE}{LARGE}
step = deserialize_and_load(*serialize(jax.jit(large).lower(x).compile()))
expected = np.asarray(step(x))
held = jax.device_put(np.zeros((58 << 18) + 1, np.float32)[1:], may_alias=False).block_until_ready()
np.testing.assert_allclose(step(x), expected, rtol=1e-4)
print(frit.stats().loaded, step.memory_analysis().peak_memory_in_bytes + held.nbytes > 64 << 20)
"""
    assert run_script(script, FRIT_MEMORY_LIMIT="64M").stdout == "1 True\n"


def test_a_sharded_program_loads_with_its_shardings(run_script):
    script = f"""{PRELUDE}
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
whole = np.arange(64, dtype=np.float32).reshape(8, 8)
x = jax.device_put(whole, NamedSharding(mesh, P("a", "b")))
compiled = jax.jit(lambda x: (x @ x.T, x.sum(0))).lower(x).compile()
loaded = deserialize_and_load(*serialize(compiled))
np.testing.assert_array_equal(loaded(x)[0], whole @ whole.T)
np.testing.assert_array_equal(loaded(x)[1], whole.sum(0))
print(frit.stats().loaded, loaded.output_shardings == compiled.output_shardings, loaded.as_text() == compiled.as_text())
"""
    assert run_script(script, FRIT_DEVICES="cpu:4").stdout == "1 True True\n"


def test_a_hit_in_the_persistent_cache_compiles_nothing(run_script, tmp_path):
    script = """
        import frit
        print(jax.jit(lambda x: jnp.cumsum(x * 7))(np.int32([6, 1])), frit.stats().loaded)
    """
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    assert run_script(script, **settings).stdout == "[42 49] 0\n"
    ran = run_script(script, **settings, FRIT_LOG="info")
    assert ran.stdout == "[42 49] 1\n"
    assert "compiled" not in ran.stderr
