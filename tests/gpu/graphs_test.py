"""Straight runs of steps as CUDA graphs, on the emulator."""

import pytest

# A trip of `f` is several kernels, and its state is double-buffered. All its arithmetic is exact.
PRELUDE = """
        import ctypes, gc, os, threading
        jax.devices()
        class Counts(ctypes.Structure):
            _fields_ = [(name, ctypes.c_int64) for name in ("launches", "replays", "made", "alive")]
        counts = Counts.in_dll(ctypes.CDLL("libcuda.so.1"), "emulated_counts")
        def trip(x):
            x = x[::-1] + x.sum() % 5
            return (x - x.max()) % 101
        def loop(trips):
            return jax.jit(lambda x: jax.lax.fori_loop(0, trips, lambda _, x: trip(x), x))
        def check(f, trips, seed):
            x = np.arange(40, dtype="i4") * seed % 97
            found = f(jax.device_put(x))
            for _ in range(trips):
                x = trip(x)
            np.testing.assert_array_equal(found, x)
            return found
"""


@pytest.fixture(scope="module")
def run(run_on_emulator, tmp_path_factory):
    cache = tmp_path_factory.mktemp("kernels")
    return lambda script, **settings: run_on_emulator(PRELUDE + script, FRIT_CACHE=cache, FRIT_LOG="info", **settings)


def test_runs_are_replayed_on_their_own_addresses_and_freed_with_their_program(run):
    script = """
        f, before = loop(301), counts.launches
        check(f, 301, 1)
        assert counts.replays >= 10 and counts.launches - before < 301

        f = loop(3)
        for seed in range(4):
            check(f, 3, seed)
        launches, replays, made = counts.launches, counts.replays, counts.made
        for seed in range(10):
            check(f, 3, seed)
        assert (counts.launches, counts.replays, counts.made) == (launches, replays + 10, made)

        failures = []
        threading.excepthook = failures.append
        def work(first):
            for seed in range(first, first + 20):
                check(f, 3, seed)
        threads = [threading.Thread(target=work, args=(20 * i,)) for i in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        assert not failures and counts.replays > replays + 10

        held = [check(f, 3, seed) for seed in range(150)]
        replays = counts.replays
        del held
        for seed in range(4):
            check(f, 3, seed)
        assert counts.replays == replays

        f = loop(5)
        for seed in range(4):
            check(f, 5, seed)
        assert counts.alive > 0
        del f
        jax.clear_caches(), gc.collect()
        assert counts.alive == 0
    """
    log = run(script).stderr
    assert "begun to replay CUDA graphs" in log
    assert log.count("its addresses seldom repeat") == 1


def test_conditions_callbacks_and_libraries_see_all_that_came_before(run):
    script = """
        def body(state):
            i, x = state
            x = jax.pure_callback(lambda x: np.asarray(x) + 1, x, trip(trip(x)))
            rows = (trip(trip(x))[:, None] + jnp.zeros(40)).astype("f4")
            return i + 1, trip((rows @ rows)[:, 0].astype("i4"))
        x = np.arange(40, dtype="i4")
        found = jax.jit(lambda n, x: jax.lax.while_loop(lambda state: state[0] < n, body, (0, x)))(6, x)[1]
        for _ in range(6):
            x = trip(trip(trip(trip(x)) + 1))
            x = trip(x * x.sum())
        np.testing.assert_array_equal(found, x)
        assert counts.replays > 0
    """
    assert "cuBLAS ran" in run(script).stderr


def test_each_kernel_is_still_timed_alone(run):
    script = """
        import re
        report = str(frit.explain(loop(20), np.arange(40, dtype="i4")))
        times = re.findall(r"^ *([\\d.]+) [mun]?s +\\d+% .* #\\d+ ", report, re.MULTILINE)
        assert len(times) >= 3 and all(float(time) > 0 for time in times) and counts.replays > 0, report
    """
    run(script)


def test_a_graph_that_fails_gives_way_to_plain_launches(run):
    script = """
        for name in "Create", "AddKernelNode_v2", "AddMemcpyNode", "InstantiateWithFlags", "Launch":
            os.environ["EMULATED_FAILING"] = "cuGraph" + name
            f = loop(3)
            for seed in range(5):
                check(f, 3, seed)
            assert counts.alive == counts.replays == 0, name
    """
    assert run(script).stderr.count("warning: a program launches its kernels one by one") == 5


@pytest.mark.parametrize("settings", [{"FRIT_WITHOUT": "graphs"}, {"FRIT_GUARD": "end"}])
def test_graphs_can_be_turned_off(run, settings):
    run("        check(loop(301), 301, 1)\n        assert counts.made == 0", **settings)
