"""Long calls return before they end, and short ones do not. A gate holds a call open for as long as a test needs."""

import contextlib
import gc
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

import frit


def count_up(x, trips):
    return lax.fori_loop(0, trips, lambda _, x: x + 1, x)


class Gate:
    """`hold(x)` gives a copy of x that is not ready until the gate opens. Its loop makes the call a long one."""

    def __init__(self):
        self._opened, self.error = threading.Event(), None
        self.hold = jax.jit(lambda x: x + count_up(0, io_callback(self._wait, np.int32(0))).astype(x.dtype))

    def _wait(self):
        assert self._opened.wait(60)
        if self.error:
            raise self.error
        return np.int32(0)

    def open(self):
        self._opened.set()


@pytest.fixture
def gate():
    """The held calls end with the test, or the next test's calls would queue behind them."""
    yield (made := Gate())
    made.open()
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        jax.effects_barrier()
    jax._src.dispatch.runtime_tokens.clear()


increment = jax.jit(lambda x: x + 1, donate_argnums=0)


def test_a_short_call_has_ended_when_it_returns(gate):
    held = gate.hold(jnp.ones(3))
    assert (jnp.ones(3) + 1).is_ready()
    assert not held.is_ready()


def test_a_call_with_much_work_runs_on_another_thread():
    threads = []

    def step(x):
        jax.debug.callback(lambda: threads.append(threading.get_ident()))
        return x @ x

    for size in 4, 512:
        jax.jit(step)(np.ones((size, size), np.float32)).block_until_ready()
    assert [thread == threading.get_ident() for thread in threads] == [True, False]


def test_what_depends_on_a_queued_call_is_queued_too(gate):
    held = gate.hold(jnp.arange(4))
    narrow, copy = (held + 1).astype(jnp.int4), jax.device_put(held, may_alias=False)
    narrow.copy_to_host_async()
    assert not any(x.is_ready() for x in (held, narrow, copy))
    gate.open()
    assert (np.asarray(narrow).tolist(), copy.tolist()) == ([1, 2, 3, 4], [0, 1, 2, 3])


def test_donations_pass_memory_along_the_queue(gate):
    x = gate.hold(jnp.zeros(1000))
    address, totals = x.unsafe_buffer_pointer(), []
    for _ in range(5):
        totals.append(x.sum())
        x, donor = increment(x), x
        assert donor.is_deleted()
    gate.open()
    assert (x.unsafe_buffer_pointer(), x[0], np.array(totals).tolist()) == (address, 5, [0, 1000, 2000, 3000, 4000])


@pytest.mark.parametrize("on_another_thread", [False, True])
def test_a_donation_does_not_overtake_a_queued_reader(gate, on_another_thread):
    x, later = jnp.zeros(1000), []
    read = x + gate.hold(jnp.zeros(1000))
    donate = threading.Thread(target=lambda: later.append(increment(x).block_until_ready()))
    if on_another_thread:
        donate.start()
        donate.join()
    else:
        later.append(increment(x))
    gate.open()
    assert (read.max(), later[0].min()) == (0, 1)


def test_a_numpy_argument_may_be_overwritten_once_the_call_returns(gate):
    host = np.ones(1 << 16, np.float32)
    total = jax.jit(jnp.add)(gate.hold(jnp.zeros(())), host)
    host[:] = 7
    gate.open()
    assert total.max() == 1


def test_a_call_that_reads_a_view_has_ended_when_it_returns():
    host = np.ones((512, 512), np.float32)
    product = jax.jit(lambda x: x @ x)(jnp.from_dlpack(host))
    host[:] = 7
    assert product.max() == 512


def test_a_later_error_is_raised_by_each_use_of_a_result(gate):
    gate.error = KeyError("too late")
    held = gate.hold(jnp.ones(3))
    derived = held + 1
    gate.open()
    for use in held.block_until_ready, lambda: np.asarray(derived), lambda: held * 2, lambda: jax.device_get(held):
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="too late"):
            use()
    assert jnp.ones(3).sum() == 3


def test_effects_keep_their_order_behind_a_queued_call(gate):
    seen = []
    note = jax.jit(lambda x: jax.debug.callback(lambda x: seen.append(int(x)), x))
    note(gate.hold(jnp.int32(1)))
    note(2)
    gate.open()
    jax.effects_barrier()
    assert seen == [1, 2]


@pytest.mark.parametrize("donates", [False, True])
def test_a_loop_that_turns_out_long_is_started_again_with_its_arguments_intact(donates):
    loop = jax.jit(count_up, donate_argnums=(0,) if donates else ())
    x = jnp.zeros(100, np.int32)
    for trips in 1, 1, 1, 30_000_000, 1, 1, 1, 20_000_000:
        before, executions = int(x[0]), frit.stats().executions
        x = loop(x, trips)
        assert frit.stats().executions == executions + 1
        assert (np.asarray(x) == before + trips).all()


@pytest.mark.parametrize("large_side", ["result", "argument"])
def test_the_queue_is_bounded(gate, large_side):
    held, made = gate.hold(jnp.zeros(())), []
    grow, shrink = jax.jit(lambda x: jnp.full(1 << 23, x)), jax.jit(lambda x, batch: x + batch.sum())
    step = (lambda: grow(held)[0]) if large_side == "result" else lambda: shrink(held, np.zeros(1 << 23, np.float32))
    caller = threading.Thread(target=lambda: [made.append(step()) for _ in range(20)])
    caller.start()
    caller.join(1)
    assert len(made) <= 3
    gate.open()
    caller.join()
    assert np.array(made).tolist() == [0] * 20


def test_nothing_is_left_in_use_when_a_result_is_ready(gate):
    def bytes_in_use():
        gc.collect()
        return jax.devices()[0].memory_stats()["bytes_in_use"]

    gate.open()
    x = jnp.ones((512, 512))
    before = bytes_in_use()
    y = jax.jit(lambda x: jnp.tanh(x @ x) @ x)(gate.hold(x)).block_until_ready()
    assert bytes_in_use() == before + y.nbytes


def test_under_a_limit_a_call_waits_for_the_queues_memory_and_a_refusal_is_the_calls(run_script):
    script = """
        step = jax.jit(lambda x: jnp.tanh(x @ x) @ x * 1e-3)
        x = jnp.ones((1024, 1024))
        for _ in range(12):
            x = step(x)
            batch = jax.device_put(np.ones((1024, 1024), np.float32))
            del batch
        try:
            jax.jit(lambda x: jnp.tile(x, 5))(x)
        except jax.errors.JaxRuntimeError as error:
            print("RESOURCE_EXHAUSTED" in str(error))
        print(np.isfinite(x).all(), x.device.memory_stats()["peak_bytes_in_use"] <= 16 << 20)
    """
    done = run_script(script, FRIT_MEMORY_LIMIT="16M")
    assert done.stdout == "True\nTrue True\n"


def test_jaxs_setting_makes_every_call_wait(run_script):
    script = """
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        print(jax.jit(lambda x: x @ x @ x)(np.ones((1024, 1024), np.float32)).is_ready())
    """
    assert run_script(script).stdout == "True\n"


@pytest.mark.parametrize("size", [1, 100_000])
@pytest.mark.parametrize("is_nested", [False, True])
def test_an_endless_loop_starves_no_other_thread(run_script, size, is_nested):
    script = f"""
        import os, threading, time
        spin = lambda x: jax.lax.while_loop(lambda x: x.sum() > 0, jnp.sqrt, x)
        nested = lambda x: jax.lax.fori_loop(0, x[0].astype(int) + 1, lambda _, x: spin(x), x)
        loop = jax.jit(nested if {is_nested} else spin).lower(x := jnp.ones({size})).compile()
        threading.Thread(target=lambda: loop(x).block_until_ready(), daemon=True).start()
        time.sleep(0.3)
        count = jax.jit(lambda n: jax.lax.fori_loop(0, n, lambda i, total: total + i % 3, 0))
        print((jnp.ones(3) + 1).sum(), count(30_000_000), (jnp.ones((700, 700)) @ jnp.ones(700))[0], flush=True)
        os._exit(0)  # jaxlib may abort if Python ends while a thread waits for an array.
    """
    assert run_script(script, FRIT_THREADS="1").stdout == "6.0 30000000 700.0\n"


def test_a_fork_and_the_exit_wait_for_queued_calls(run_script):
    script = """
        import os
        slow = jax.jit(lambda x, n: jax.lax.fori_loop(0, n, lambda _, x: x + 1, x))
        x = slow(0, 50_000_000)
        if os.fork() == 0:
            os._exit(int(slow(x, 50_000_000)) != 100_000_000)
        print(os.wait()[1])
        jax.jit(lambda x: jax.debug.print("{}", x))(slow(x, 50_000_000))
    """
    assert run_script(script).stdout == "0\n100000000\n"


def test_several_devices_queue_together(run_script):
    script = """
        import threading
        gate = threading.Event()
        sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
        wait = lambda: jax.experimental.io_callback(lambda: np.int32(gate.wait(60)), np.int32(0))
        step = jax.jit(lambda x: jax.lax.fori_loop(0, wait(), lambda _, x: x + x.sum(), x), donate_argnums=0)
        x = step(step(jax.device_put(np.ones(4, np.float32), sharding)))
        print(x.is_ready(), gate.set(), x)
    """
    assert run_script(script, FRIT_DEVICES="cpu:4").stdout == "False None [25. 25. 25. 25.]\n"
