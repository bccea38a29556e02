"""frit.explain, and the figures in its report."""

import functools
import html
import linecache
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import frit

SQUARE = np.ones((256, 256), "f4")


def chain(x):
    for _ in range(8):
        x = jnp.tanh(x @ x)
    return x.sum()


def test_the_figures_of_a_chain_of_products(tmp_path):
    explanation = frit.explain(chain, SQUARE)
    data, memory = explanation.data, explanation.data["memory"]
    products = [step for step in data["steps"] if step["title"].startswith("dot_general")]
    assert [step["calls"] for step in products] == [1] * 8
    assert all(step["flops"] == pytest.approx(2 * 256**3, rel=0.01) and step["seconds"] > 0 for step in products)
    assert [step["inputs"] for step in data["steps"]] == [[], *([i] for i in range(len(data["steps"]) - 1))]
    assert (data["steps"][0]["arguments"], data["steps"][-1]["results"]) == ([0], [0])

    assert memory["peak_bytes"] == SQUARE.nbytes + 4 + memory["scratch_bytes"]
    assert memory["total_allocated_bytes"] >= 8 * SQUARE.nbytes > 2 * SQUARE.nbytes + memory["argument_bytes"]
    scratch = [array for array in memory["arrays"] if array["kind"] == "scratch"]
    for i, step in enumerate(data["steps"]):
        alive = sum(array["bytes"] for array in scratch if array["first"] <= i <= array["last"])
        assert alive == step["live_scratch_bytes"] <= data["steps"][memory["fullest_step"]]["live_scratch_bytes"]
    assert 2 * SQUARE.nbytes <= data["steps"][memory["fullest_step"]]["live_scratch_bytes"] <= memory["scratch_bytes"]

    assert {line["text"] for line in data["lines"]} == {"x = jnp.tanh(x @ x)", "return x.sum()"}
    total = sum(step["seconds"] for step in data["steps"])
    assert sum(line["seconds"] for line in data["lines"]) == pytest.approx(total, rel=1e-3)
    assert min(data["machine"]["flops_per_second"], data["machine"]["bytes_per_second"]) > 0
    assert all(
        words in repr(explanation) for words in ("jit_chain", "Slowest kernels", "x = jnp.tanh(x @ x)", "at the peak")
    )
    assert f'srcdoc="{html.escape(explanation.html)}"' in explanation._repr_html_()
    explanation.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == explanation.html


def test_it_runs_on_the_arguments_given_and_leaves_them_intact():
    @functools.partial(jax.jit, static_argnums=1, static_argnames="scale", donate_argnums=0)
    def repeat(x, offset, unused, trips, key, *, scale, extra):
        x += jax.random.normal(key, x.shape) + extra
        return lax.fori_loop(0, trips, lambda _, x: jnp.tanh(x @ x * scale + offset), x)

    x, extra = jnp.array(SQUARE), jax.ShapeDtypeStruct((256,), "f4")
    steps = frit.explain(repeat, x, 3, SQUARE, 7, jax.random.key(0), scale=2, extra=extra).data["steps"]
    (product,) = (step for step in steps if step["title"].startswith("dot_general"))
    assert (product["calls"], steps[product["within"]]["kind"]) == (7, "loop")
    np.testing.assert_array_equal(x, SQUARE)


def test_a_jitted_method_gets_its_object_and_any_callable_is_jitted():
    class Model:
        trace = True  # A jitted function has an attribute of this name too.

        def __call__(self, x):
            return x @ x

        @functools.partial(jax.jit, static_argnums=0)
        def apply(self, x):
            return self(x)

    for function in Model(), Model().__call__, Model().apply:
        (step,) = frit.explain(function, SQUARE).data["steps"]
        assert (step["arguments"], step["calls"]) == ([0], 1)


def test_refs_are_read_whether_given_or_closed_over_and_are_left_intact():
    given, held = jax.new_ref(jnp.int32(2)), jax.new_ref(jnp.int32(5))

    def repeat(unused, start, x):
        held[...] += 1
        return lax.fori_loop(start[...], held[...], lambda _, x: x @ x, x)

    steps = frit.explain(repeat, 1.0, given, SQUARE).data["steps"]
    assert [step["calls"] for step in steps if step["title"].startswith("dot_general")] == [4]
    assert (given[...], held[...]) == (2, 5)


def test_a_slice_counts_only_the_bytes_that_it_reads():
    (step,) = frit.explain(lambda x, i: jnp.exp(x[i]), SQUARE, 3, run=False).data["steps"]
    assert 2 * 256 * 4 <= step["bytes"] < 3 * 256 * 4
    assert [stored["reason"] for stored in step["stored"]] == ["it is a result"]


def test_a_function_with_effects_is_not_run():
    calls = []
    explanation = frit.explain(lambda x: jax.debug.callback(calls.append, x + 1), 1.0)
    assert (calls, explanation.data["runs"]) == ([], 0)
    assert "because it has effects" in explanation.summary


def test_compiler_options_count_and_errors_are_raised():
    portable = jax.jit(jnp.sin, compiler_options={"frit_isa": "portable"})
    assert frit.explain(portable, SQUARE, run=False).data["interpreted"] == 1
    with pytest.raises(RuntimeError, match='no handler is registered for the target "nobody"'):
        frit.explain(jax.ffi.ffi_call("nobody", SQUARE), SQUARE)


def test_a_notebooks_cell_is_quoted(monkeypatch):
    name, source, cell = "<cell-3>", "def f(x):\n    return x * x\n", {}
    monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(keepends=True), name))
    exec(compile(source, name, "exec"), cell)
    assert [line["text"] for line in frit.explain(cell["f"], SQUARE, run=False).data["lines"]] == ["return x * x"]


def test_a_keyboard_interrupt_stops_an_endless_loop():
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    try:
        with pytest.raises(KeyboardInterrupt):
            frit.explain(lambda x: lax.while_loop(lambda x: x < 2, jnp.sin, x), 1.0)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_a_program_that_cannot_fit_is_shown_and_not_run():
    explanation = frit.explain(jax.jit(chain, compiler_options={"frit_memory_limit": "100K"}), SQUARE)
    assert explanation.data["memory"]["peak_bytes"] > explanation.data["memory"]["limit_bytes"] == 100 << 10
    assert "needs more memory than the limit" in explanation.summary


def test_a_sharded_program_is_pointed_to_a_dump(run_script, tmp_path):
    script = """
        import frit
        x = jax.device_put(np.ones(8), jax.NamedSharding(jax.make_mesh((2,), "d"), jax.P("d")))
        x.sum()
        frit.explain(jnp.sum, x)
    """
    assert "FRIT_DUMP=folder" in run_script(script, check=False, FRIT_DEVICES="cpu:2", FRIT_DUMP=str(tmp_path)).stderr
    assert any("frit.all-reduce" in page.read_text(encoding="utf-8") for page in tmp_path.glob("*/report.html"))
