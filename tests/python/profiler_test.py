"""Frit's kernels in the traces of jax.profiler."""

import collections
import contextlib
import gc
import gzip
import json
import threading
import types
from pathlib import Path

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable

pytestmark = pytest.mark.filterwarnings("ignore:builtin type .* has no __module__:DeprecationWarning")
SQUARE = np.eye(128, dtype="f4")


def read_events(folder):
    (file,) = Path(folder).glob("**/*.xplane.pb")
    plane = jax.profiler.ProfileData.from_file(str(file)).find_plane_with_name("/host:CPU")
    return [
        types.SimpleNamespace(line=line.name, name=e.name, start=e.start_ns, end=e.end_ns, stats=dict(e.stats))
        for line in plane.lines
        for e in line.events
    ]


@contextlib.contextmanager
def traced(folder, **options):
    """Yields a list that has the events afterwards."""
    events = []
    with jax.profiler.trace(folder, **options):
        yield events
    events += read_events(folder)


def kernels(events, start=""):
    return [event for event in events if event.stats.get("hlo_op") and event.name.startswith(start)]


@jax.jit
def block(x):
    with jax.named_scope("product"):
        return x @ x


@jax.jit
def model(x):
    with jax.named_scope("first"):
        x = block(x)
    with jax.named_scope("second"):
        x = jnp.tanh(block(x)[::2])
    with jax.named_scope("third"):
        return jnp.sort(x + 1)


def test_kernels_have_their_scopes_and_lie_within_the_hosts_events(tmp_path):
    model(SQUARE).block_until_ready()
    with traced(tmp_path, create_perfetto_trace=True) as events, jax.profiler.TraceAnnotation("mine"):
        model(SQUARE).block_until_ready()
    first, second, fusion, sort = found = kernels(events)
    assert [event.name for event in found] == ["dot_general.0", "dot_general.1", "tanh_add_slice.2", "sort.3"]
    assert all((event.stats["hlo_op"], event.stats["hlo_module"]) == (event.name, "jit_model") for event in found)
    assert first.stats["tf_op"] == "jit(model)/first/jit(block)/product/dot_general:"
    assert second.stats["tf_op"] == "jit(model)/second/jit(block)/product/dot_general:"
    assert fusion.stats["fused_scopes"] == "second, third"
    file, line = sort.stats["source"].rsplit(":", 1)
    assert "jnp.sort" in Path(file).read_text(encoding="utf-8").splitlines()[int(line) - 1]

    named = {event.name: event for event in events}
    assert named["mine"].start < named["jit_model"].start <= first.start < first.end <= second.start
    assert sort.end <= named["jit_model"].end < named["mine"].end
    assert (named["second"].start, named["second"].end) == (second.start, fusion.end)
    assert named["second"].line == f"{second.line} scopes"
    with gzip.open(next(tmp_path.glob("**/perfetto_trace.json.gz"))) as perfetto:
        (shown,) = (event for event in json.load(perfetto)["traceEvents"] if event.get("name") == "sort.3")
    assert "third" in shown["args"]["tf_op"]


def test_a_product_has_the_scopes_of_its_epilogue(tmp_path):
    @jax.jit
    def layer(x):
        x = jax.named_scope("dense")(jnp.matmul)(x, x)
        return jax.named_scope("activation")(jnp.tanh)(x)

    with traced(tmp_path) as events:
        layer(SQUARE).block_until_ready()
    (product,) = kernels(events)
    assert sorted(product.stats["fused_scopes"].split(", ")) == ["activation", "dense"]


def test_each_trace_has_its_own_calls_even_of_programs_that_are_gone(tmp_path):
    for calls in 2, 0, 3:
        model(SQUARE).block_until_ready()
        with traced(tmp_path / str(calls)) as events:
            for _ in range(calls):
                jax.jit(lambda x: jnp.cos(x))(SQUARE).block_until_ready()  # noqa: PLW0108 - A new program each time.
                gc.collect()
        assert [event.name for event in kernels(events)] == ["cosine.0"] * calls
        assert len({event.stats["program_id"] for event in kernels(events)}) == calls


def test_any_name_is_taken(tmp_path):
    @jax.jit
    def odd(x):
        with jax.named_scope("né\0e\n(<b>:#,=" + "x" * 5000):
            return x @ x

    with traced(tmp_path) as events:
        odd(SQUARE).block_until_ready()
    (product,) = kernels(events)
    assert product.stats["tf_op"].startswith("jit(odd)/né?e?(<b>:#,=xxx")


def test_a_trace_that_starts_during_a_run_has_the_rest_of_it(tmp_path):
    trips, stopped = threading.Semaphore(0), threading.Event()

    def goes_on(_):
        trips.release()
        return np.bool_(not stopped.wait(0.001))

    @jax.jit
    def loop(x):
        flag = jax.ShapeDtypeStruct((), bool)
        return lax.while_loop(lambda x: jax.experimental.io_callback(goes_on, flag, x[0, 0]), lambda x: x @ x, x)

    thread = threading.Thread(target=lambda: loop(SQUARE).block_until_ready())
    thread.start()
    try:
        assert trips.acquire(timeout=60)
        for attempt in range(3):
            with traced(tmp_path / str(attempt)) as events:
                while trips.acquire(blocking=False):
                    pass
                assert all(trips.acquire(timeout=60) for _ in range(4))
            assert len(kernels(events, "dot_general")) >= 2
            assert all(0 <= event.start <= event.end < 120e9 for event in kernels(events))
    finally:
        stopped.set()
        thread.join()


def test_a_long_loop_is_cut_short_and_leaves_room(tmp_path, run_script):
    run_script(f"""
        loop = jax.jit(lambda x: jax.lax.fori_loop(0, 1_000_000, lambda _, x: jnp.sort(x), x))
        with jax.profiler.trace({str(tmp_path)!r}):
            loop(np.ones(40)).block_until_ready()
            jnp.cos(np.ones(40)).block_until_ready()
    """)
    events = read_events(tmp_path)
    sorts = kernels(events, "sort")
    (mark,) = (event for event in events if event.stats.get("of") == sorts[0].name)
    assert len(sorts) + mark.stats["calls"] == 1_000_000
    assert len(kernels(events)) <= 1 << 18
    assert len(kernels(events, "cosine")) == 1


def test_devices_have_their_numbers_and_threads_beside_frits_own_profile(tmp_path, run_script):
    script = f"""
        mesh = jax.sharding.Mesh(jax.devices()[1:], "d")
        x = jax.device_put(np.ones((64, 64), "f4"), jax.NamedSharding(mesh, jax.P("d")))
        y = jax.device_put(np.ones(8, "f4"), jax.devices()[2])
        gram = jax.jit(lambda x: x.T @ x, out_shardings=jax.NamedSharding(mesh, jax.P()))
        with jax.profiler.trace({str(tmp_path)!r}):
            jax.block_until_ready([gram(x), jnp.cos(y)])
    """
    run_script(script, FRIT_DEVICES="cpu:3", FRIT_PROFILE=str(tmp_path / "own.json"))
    events, devices = read_events(tmp_path), collections.defaultdict(list)
    for event in kernels(events):
        devices[event.name.rpartition(".")[0]].append(event.stats["device_ordinal"])
    assert (sorted(devices["dot_general"]), sorted(devices["frit.all-reduce"])) == ([1, 2], [1, 2])
    assert devices["cosine"] == [2]
    assert len({event.line for event in kernels(events, "dot_general")}) == 2
    own = json.loads((tmp_path / "own.json").read_text(encoding="utf-8"))
    assert sum(event.get("name", "").endswith(" dot_general") for event in own) >= 2


@pytest.mark.parametrize("is_dropped", [False, True])
def test_the_kernels_of_a_loaded_executable_have_the_same_names(tmp_path, is_dropped):
    compiled = model.lower(SQUARE).compile()
    with traced(tmp_path / "compiled") as expected:
        compiled(SQUARE).block_until_ready()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    with traced(tmp_path / "loaded") as events:
        loaded(SQUARE).block_until_ready()
        if is_dropped:
            del loaded
            gc.collect()
    assert len(kernels(expected)) >= 4
    assert [event.name for event in kernels(events)] == [event.name for event in kernels(expected)]
