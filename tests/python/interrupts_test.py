"""Ctrl-C stops a loop. Each script sends itself the signal once its loop has been running for a while."""

import textwrap

import pytest

PRELUDE = """
import os, signal, threading, time
import frit

def spin(x, trips=-1):
    return jax.lax.while_loop(lambda c: c[0] != trips, lambda c: ((c[0] + 1) % 2**30, jnp.cos(c[1])), (0, x))[1]

def press(times=1):
    before = frit.stats().executions

    def wait_and_press():
        while frit.stats().executions == before:
            time.sleep(0.01)
        for _ in range(times):
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait_and_press).start()

def check_that_it_stops(function, x):
    function = jax.jit(function).lower(x).compile()
    press()
    try:
        function(x)
    except KeyboardInterrupt:
        print(jax.jit(lambda x: spin(x * 0, 1).sum())(x))

signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@pytest.fixture
def run(run_script):
    return lambda script, **settings: run_script(PRELUDE + textwrap.dedent(script), **settings).stdout.split()


@pytest.mark.parametrize("size", [1, 100_000])
def test_an_endless_loop_raises_keyboard_interrupt_and_the_next_call_works(run, size):
    assert run(f"check_that_it_stops(spin, jnp.ones({size}))") == [f"{size}.0"]


def test_it_stops_again_after_the_handler_is_put_back_as_jupyter_does(run):
    script = """
    for _ in range(3):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        check_that_it_stops(spin, jnp.ones(2))
    """
    assert run(script) == ["2.0"] * 3


def test_it_stops_all_the_devices(run):
    script = """
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
    endless = lambda x: jax.lax.while_loop(lambda x: x.sum() > 0, jnp.sqrt, x)
    check_that_it_stops(endless, jax.device_put(np.ones(8, np.float32), sharding))
    """
    assert run(script, FRIT_DEVICES="cpu:4") == ["8.0"]


def test_with_a_handler_of_the_scripts_own_it_takes_a_second_press(run):
    script = """
    signal.signal(signal.SIGINT, lambda *_: print("handled"))
    released = lambda: np.bool_(time.sleep(0.01) or threading.active_count() == 1)
    wait = lambda x: jax.lax.while_loop(lambda x: ~jax.experimental.io_callback(released, np.False_), jnp.abs, x)
    x = jnp.ones(())
    patient, endless = (jax.jit(function).lower(x).compile() for function in (wait, spin))
    press()
    print(patient(x))
    press(2)
    try:
        endless(x)
    except jax.errors.JaxRuntimeError as error:
        print("CANCELLED" in str(error))
    """
    assert run(script) == ["handled", "1.0", "handled", "True"]
