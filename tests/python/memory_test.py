"""Programs under a memory limit: that they fit, give the same results, and are refused well if they cannot."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

MIB = 2**20


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32) - 0.5


def peak_of(compiled):
    needs = compiled.memory_analysis()
    return needs.argument_size_in_bytes + needs.output_size_in_bytes + needs.temp_size_in_bytes


def network(layer, rows, width=32, depth=6):
    def loss(weights, x):
        for w in weights:
            x = layer(x, w)
        return (x**2).mean()

    return jax.value_and_grad(loss), ([uniform(width, width, seed=i) / 2 for i in range(depth)], uniform(rows, width))


def dense(x, w):
    return jnp.tanh(x @ w)


def batch_normalised(x, w):
    y = x @ w
    return jnp.tanh((y - y.mean(0)) * lax.rsqrt(y.var(0) + 1e-3))


def dropped_out(x, w):
    return jnp.where(jax.random.bernoulli(jax.random.key(3), 0.5, x.shape), dense(x, w), 0)


def attention_gradient():
    """The weights are squared, so that this is not one op and stores its scores."""

    def loss(q, k):
        return (jnp.einsum("hqk,hkd->hqd", jax.nn.softmax(jnp.einsum("hqd,hkd->hqk", q, k)) ** 2, k) ** 2).sum()

    return jax.grad(loss, (0, 1)), (uniform(2, 512, 8), uniform(2, 512, 8, seed=1))


def inside_a_loop():
    def step(x, _):
        return x + jnp.tanh(x @ x.T) @ x / 700, None

    return lambda x: lax.scan(step, x, length=3)[0], (uniform(701, 8),)


def scanned_layers():
    def loss(weights, x):
        return (lax.scan(lambda x, w: (dropped_out(x, w), None), x, weights)[0] ** 2).mean()

    return jax.value_and_grad(loss), (uniform(8, 32, 32) / 2, uniform(2003, 32))


def recurrent():
    def loss(w, bias, xs):
        return lax.scan(lambda h, x: (jnp.tanh(h @ w + x + bias), h.sum(1)), jnp.zeros(xs.shape[1:]), xs)[1].mean()

    return jax.value_and_grad(loss, (0, 1)), (uniform(32, 32) / 2, uniform(32), uniform(12, 1000, 32))


def gradient_of_maximum():
    """Its backward pass finds the maximum again by comparing, so that must not be computed with other rounding."""

    def layer(x, w):
        y = 0.3 * (x @ w) + 0.7 * (x @ w.T)
        return batch_normalised(batch_normalised(y * y.max(0), w), w)

    return network(layer, 2000, depth=3)


def nearest_neighbours():
    def search(q, x):
        return lax.top_k(-((q[:, None] - x) ** 2).sum(-1), 3)

    return search, (uniform(40, 4), uniform(60_000, 4, seed=1))


def narrow_sum():
    def total(x):
        return jnp.sum(jnp.sort(x[:, None] + x[:50], 1), 0)

    return total, (jnp.ones(20_000, jnp.bfloat16),)


def long_scan(trips, reverse=False):
    """Its outputs and their cotangents stay whole, and nothing else has a dimension to slice."""

    def loss(w, xs):
        def step(state, x):
            h, count = state
            return (jnp.tanh(h @ w + x), count + 1), h[:2] * (count % 3)

        return jnp.mean(lax.scan(step, (jnp.ones(len(w)), 0), xs, reverse=reverse)[1] ** 2)

    return jax.value_and_grad(loss, (0, 1)), (uniform(256, 256) / 16, uniform(trips))


def waves(u):
    return u + 0.01 * jnp.sin(jnp.roll(u, 1))


def simulation():
    return jax.grad(lambda u: lax.fori_loop(0, 503, lambda _, u: waves(u), u).sum()), (uniform(8192),)


def scan_of_scans():
    def loss(u):
        return lax.fori_loop(0, 5, lambda _, u: lax.fori_loop(0, 120, lambda _, u: waves(u), u), u).sum()

    return jax.grad(loss), (uniform(8192),)


def two_scans():
    def loss(u):
        u = lax.fori_loop(0, 211, lambda _, u: waves(u), u)
        return lax.fori_loop(0, 300, lambda _, u: waves(u), u[::-1] * u.max()).sum()

    return jax.grad(loss), (uniform(8192),)


def selection(select):
    """Of a prime number of values, with many ties."""
    return lambda x: select(jnp.round(1000 * jnp.sin(x))), (uniform(1_100_009),)


def closest_pair():
    return lambda a, b: jnp.argmin(jnp.abs(a[:, None] - b)), (uniform(1201), uniform(1103, seed=1))


def first_nan():
    x = np.array(uniform(1_100_009))
    x[[700_001, 900_000]] = np.nan
    return lambda x: jnp.argmax(jnp.exp(x)), (x,)


@pytest.mark.parametrize(
    ("program", "share", "logged"),
    [
        pytest.param(network(dense, 4000), 0.1, "sliced 1 region", id="batch"),
        pytest.param(network(dense, 4001), 0.1, "sliced 1 region", id="ragged"),
        pytest.param(network(jax.checkpoint(dense), 4000), 0.1, "sliced 1 region", id="checkpoint"),
        pytest.param(network(dropped_out, 4000), 0.1, "sliced 1 region", id="random-bits"),
        pytest.param(network(batch_normalised, 4000, depth=10), 0.5, "recomputes", id="batch-statistics"),
        pytest.param(attention_gradient(), 0.1, "sliced", id="heads-and-rows"),
        pytest.param(inside_a_loop(), 0.2, "sliced", id="loop"),
        pytest.param(scanned_layers(), 0.2, "sliced", id="through-a-scan"),
        pytest.param(recurrent(), 0.2, "sliced", id="through-time"),
        pytest.param(gradient_of_maximum(), 0.9, "fitted", id="maximum"),
        pytest.param(nearest_neighbours(), 0.3, "sliced", id="blocks"),
        pytest.param(narrow_sum(), 0.1, "sliced", id="bf16"),
        pytest.param(long_scan(3001), 0.2, "1 loop again from checkpoints", id="long-scan"),
        pytest.param(long_scan(3000, reverse=True), 0.8, "1 loop again from checkpoints", id="reversed-scan"),
        pytest.param(simulation(), 0.05, "checkpoints", id="levels-of-checkpoints"),
        pytest.param(scan_of_scans(), 0.08, "checkpoints", id="nested-scans"),
        pytest.param(two_scans(), 0.2, "2 loops again from checkpoints", id="two-scans"),
        pytest.param(selection(lambda x: lax.top_k(x, 3000)), 0.2, "sliced", id="top-k"),
        pytest.param(selection(jnp.argmin), 0.1, "sliced", id="argmin"),
        pytest.param(closest_pair(), 0.1, "sliced", id="closest-pair"),
        pytest.param(first_nan(), 0.1, "sliced", id="first-nan"),
    ],
)
def test_a_program_fits_a_share_of_its_scratch_and_gives_the_same(program, share, logged, capfd):
    function, arguments = program
    lowered = jax.jit(function).lower(*arguments)
    free = lowered.compile()
    limit = peak_of(free) - int((1 - share) * free.memory_analysis().temp_size_in_bytes)
    fitted = lowered.compile({"frit_memory_limit": str(limit), "frit_log": "warning"})
    assert peak_of(fitted) <= limit
    (line,) = capfd.readouterr().err.splitlines()
    assert logged in line
    assert re.search(r"[\d.]+% more flops", line)
    for ours, theirs in zip(*(jax.tree.leaves(compiled(*arguments)) for compiled in (fitted, free)), strict=True):
        expected = np.asarray(theirs, np.float64)
        np.testing.assert_allclose(np.asarray(ours, np.float64), expected, 0, 1e-4 * min(np.abs(expected).max(), 1))


def test_slices_for_the_cache_need_no_limit_and_count_all_their_flops():
    def assign(x, centres):
        return jnp.argmin((centres**2).sum(1) - 2 * x @ centres.T, 1)

    x, centres = uniform(20_000, 8), uniform(256, 8, seed=1)
    compiled = jax.jit(assign).lower(x, centres).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 20_000 * 256
    assert compiled.cost_analysis()["flops"] >= 2 * 20_000 * 256 * 8
    distances = ((x[:, None] - centres) ** 2).sum(-1)
    np.testing.assert_allclose(distances[np.arange(len(x)), compiled(x, centres)], distances.min(1), atol=1e-5)


def test_a_refusal_names_the_least_that_works_and_the_largest_arrays():
    def gram(x):
        return jnp.linalg.eigvalsh(x @ x.T)

    lowered = jax.jit(gram).lower(uniform(300, 4))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED.*The limit is 100\.0 KiB") as refusal:
        lowered.compile({"frit_memory_limit": "100K"})
    message = str(refusal.value)
    assert re.search(r"4\.7 KiB of arguments, 1\.2 KiB of results and .* of scratch", message)
    assert re.search(r"tensor<300x300xf32> .* at .*memory_test\.py:\d+", message)
    least = re.search(r"FRIT_MEMORY_LIMIT=(\d+K)", message)[1]
    assert lowered.compile({"frit_memory_limit": least})(uniform(300, 4)).shape == (300,)


GRAM = """
    gram = jax.jit(lambda x: x + jnp.tanh(x @ x.T) @ x, donate_argnums=0)
    start = np.full((1000, 4), 0.5, np.float32)
    def run():
        return float(gram(jnp.array(start))[0, 0])
    def stats():
        return jax.devices()[0].memory_stats()
"""


def test_held_arrays_count_and_the_program_is_planned_again_for_what_they_leave(run_script):
    script = """
    first = run()
    held = jnp.zeros(15 * 2**20, np.uint8)
    print(np.isclose(run(), first), stats()["bytes_limit"], stats()["peak_bytes_in_use"] <= 2**24)
    """
    done = run_script(GRAM + script, FRIT_MEMORY_LIMIT="16M", FRIT_LOG="warning")
    assert done.stdout == "True 16777216 True\n"
    assert done.stderr.count("fitted") == 1


def test_a_refusal_leaves_donated_inputs_intact_and_the_process_usable(run_script):
    script = """
    x = jnp.array(start)
    first = run()
    held = jnp.zeros(2**24 - stats()["bytes_in_use"] - 1000, np.uint8)
    try:
        gram(x)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        print(error)
    del held
    print(np.isclose(float(gram(x)[0, 0]), first))
    """
    lines = run_script(GRAM + script, FRIT_MEMORY_LIMIT="16M").stdout.splitlines()
    assert re.match(r"RESOURCE_EXHAUSTED: .* 16\.0 MiB of other arrays that are held", lines[0])
    assert lines[-1] == "True"


def test_the_planned_peak_is_the_measured_one(run_script):
    script = """
    x = jax.device_put(start)
    compiled = jax.jit(lambda x: jnp.tanh(x @ x.T) @ x).lower(x).compile()
    compiled(x)
    print(compiled.memory_analysis().peak_memory_in_bytes, stats()["peak_bytes_in_use"])
    """
    planned, measured = map(int, run_script(GRAM + script, FRIT_MEMORY_LIMIT="1M").stdout.split())
    assert planned == measured <= MIB


def test_with_no_limit_a_program_fits_what_the_process_may_have(run_script):
    script = """
    import resource
    used = 1024 * int(open("/proc/self/status").read().split("VmData:")[1].split()[0])
    jax.devices()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 600 * 2**20, resource.RLIM_INFINITY))
    x = np.ones((16_000, 1), np.float32)
    print(jax.jit(lambda x: jnp.sort(x + x.T, 1).max())(x))
    """
    assert run_script(script).stdout == "2.0\n"


def test_the_least_that_is_named_is_near_the_least_that_works(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    import networks

    workload = networks.mnist_cnn()
    lowered = jax.jit(workload.function, donate_argnums=(0, 1, 2)).lower(*workload.arguments)
    with pytest.raises(jax.errors.JaxRuntimeError, match="does not fit") as refusal:
        lowered.compile({"frit_memory_limit": "1M"})
    least = int(re.search(r"FRIT_MEMORY_LIMIT=(\d+)M", str(refusal.value))[1])
    assert lowered.compile({"frit_memory_limit": f"{least}M"}).memory_analysis().peak_memory_in_bytes <= least * MIB
    with pytest.raises(jax.errors.JaxRuntimeError, match="does not fit"):
        lowered.compile({"frit_memory_limit": f"{0.9 * least}M"})


def test_an_array_that_an_op_reads_twice_counts_once():
    def powers(x):
        a = jnp.exp(x) / 512
        b = a @ a
        c = b @ b
        return a @ (c @ c)

    x = uniform(1024, 1024)
    compiled = jax.jit(powers).lower(x).compile({"frit_memory_limit": "19M"})
    assert peak_of(compiled) <= 19 * MIB
    np.testing.assert_allclose(compiled(x), np.linalg.matrix_power(np.exp(x.astype("f8")) / 512, 9), rtol=1e-4)
