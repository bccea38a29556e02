"""How Frit starts, and what its options do to a process."""

import os
import re

import pytest

SUM = "print(jax.default_backend(), repr(jax.devices()[0]), jax.jit(lambda x: (x * 2).sum())(np.arange(4.0)))"
ON_FRIT, ON_XLA = "cpu FritCpuDevice(id=0) 12.0\n", "cpu CpuDevice(id=0) 12.0\n"


@pytest.mark.parametrize("platforms", ["", "cpu", "frit", "frit,cpu", "cpu,xla"])
def test_frit_is_the_cpu_and_starts_quietly(run_script, platforms):
    script = f"""
        {SUM}
        import frit
        on_xla = jax.jit(jnp.sin)(jax.device_put(1.0, jax.devices("xla")[0]))
        print(frit.active(), jax.devices("cpu") == jax.devices("frit"), repr(on_xla.device), frit.stats().compiles)
    """
    done = run_script(script, JAX_PLATFORMS=platforms)
    assert (done.stdout, done.stderr) == (ON_FRIT + "True True CpuDevice(id=0) 1\n", "")


@pytest.mark.parametrize("settings", [{"FRIT_OFF": "1"}, {"JAX_PLATFORMS": "xla"}])
def test_xla_comes_back_on_request(run_script, settings):
    done = run_script(f"{SUM}; import frit; print(frit.active(), frit.stats().compiles)", **settings)
    assert (done.stdout, done.stderr) == (ON_XLA + "False 0\n", "")


def test_when_off_frit_changes_nothing_in_jax(run_script):
    script = """
        from jax._src import xla_bridge
        jax.devices()
        print("frit" in xla_bridge.known_platforms(), "libfrit" in open("/proc/self/maps").read())
    """
    assert run_script(script, FRIT_OFF="1", FRIT_THREDS="1").stdout == "False False\n"


def test_an_accelerator_comes_first_and_reaches_frit_as_its_host(run_script):
    script = """
        from jax._src import xla_bridge
        xla_bridge.register_backend_factory("card", xla_bridge.make_cpu_client, priority=300)
        x = jnp.arange(3) + 1
        y = jax.pure_callback(lambda x: print(repr(x.device)) or 2 * x, x, x)
        import frit
        print(repr(x.device), repr(y.device), jax.device_put(y, jax.devices("cpu")[0]) + 1, frit.active())
    """
    done = run_script(script)
    assert (done.stdout, done.stderr) == ("FritCpuDevice(id=0)\nCpuDevice(id=0) CpuDevice(id=0) [3 5 7] False\n", "")


def test_without_a_code_generator_jax_keeps_xla_and_says_why(run_script):
    script = f"""
        from frit import _library
        _library.load().frit_why_no_code_generator = lambda: b"this processor is too old"
        {SUM}
    """
    done = run_script(script)
    assert (done.stdout, len(done.stderr.splitlines())) == (ON_XLA, 1)
    assert re.search("XLA.*too old", done.stderr)
    assert run_script(script, JAX_PLATFORMS="frit").stdout == ON_FRIT


def test_a_script_that_needs_gspmd_keeps_xla(run_script):
    done = run_script(SUM, JAX_USE_SHARDY_PARTITIONER="0", JAX_NUM_CPU_DEVICES="2")
    assert (done.stdout, done.stderr.count("GSPMD")) == (ON_XLA, 1)


def test_the_environments_description_names_frit(run_script):
    assert re.search(r"^frit: +\d", run_script("jax.print_environment_info()").stdout, re.MULTILINE)
    assert "frit: " not in run_script("jax.print_environment_info()", JAX_PLATFORMS="xla").stdout


def test_nothing_needs_xlas_back_end(run_script):
    script = """
        jax.jit(lambda x: jax.debug.print("{}", x))(np.ones(2))
        print(np.from_dlpack(jnp.from_dlpack(np.arange(2))), jnp.linalg.eigvalsh(2 * jnp.eye(2)))
    """
    assert run_script(script, JAX_PLATFORMS="frit").stdout == "[1. 1.]\n[0 1] [2. 2.]\n"


def test_a_dlpack_import_that_starts_jax_lands_on_frit(run_script):
    assert "Frit" in run_script("print(repr(jnp.from_dlpack(np.ones(2, np.float32)).device))").stdout


def test_a_lost_private_name_costs_only_its_feature(run_script):
    done = run_script(f"import jax._src.environment_info as e; del e.platform; {SUM}")
    assert done.stdout == ON_FRIT
    assert re.findall(r"Frit cannot support (.*) with this version", done.stderr) == [
        "its line in print_environment_info"
    ]


def test_a_wrapped_private_function_may_ask_for_more(run_script):
    script = """
        from jax._src.interpreters import mlir, pxla

        pxla.batched_device_put = lambda aval, new: new
        mlir._get_lowering_rules = lambda module, primitive, new: ({}, None, new)
        jax.devices()
        module = type("Module", (), {})
        print(pxla.batched_device_put(None, new=2), mlir._get_lowering_rules(module, jax.lax.sin_p, new=3)[2])
    """
    assert run_script(script).stdout == "2 3\n"


def test_the_log_has_a_line_for_each_compile(run_script):
    script = """
        @jax.jit
        def squares(x):
            return x * x + 1
        squares(np.ones(8)), squares(np.ones(8)), squares(np.ones(9))
    """
    lines = run_script(script, FRIT_LOG="info", FRIT_ISA="portable", FRIT_THREADS="3").stderr.splitlines()
    assert len(lines) == 2
    for words in ["frit: ", "squares", "ops", "kernel", "native", "portable", "3 threads", "scratch"]:
        assert words in lines[0]


def test_a_misspelt_variable_is_explained(run_script):
    assert "did you mean 'FRIT_THREADS'?" in run_script(SUM, check=False, FRIT_THREDS="1").stderr


def test_the_threads_are_capped_and_rest_when_idle(run_script):
    script = """
        import pathlib, time

        def workers():
            tasks = pathlib.Path("/proc/self/task").iterdir()
            return [task for task in tasks if (task / "comm").read_text() == "frit-worker\\n"]

        def switches():
            return [line for task in workers() for line in (task / "status").open() if "ctxt_switches" in line]

        jnp.tanh(jnp.ones((600, 600)) @ jnp.ones((600, 600))).block_until_ready()
        time.sleep(0.5)
        before = switches()
        time.sleep(0.2)
        asleep = all("sleeping" in (task / "status").read_text() for task in workers())
        print(len(workers()), asleep and switches() == before)
    """
    assert run_script(script, FRIT_THREADS="1").stdout == "0 True\n"
    workers = min(3, len(os.sched_getaffinity(0))) - 1
    assert run_script(script, FRIT_THREADS="3").stdout == f"{workers} True\n"


def test_a_forked_child_computes(run_script):
    script = """
        import os
        product = jax.jit(lambda x: (x @ x)[0, 0])
        x = np.ones((400, 400), np.float32)
        product(x)
        if os.fork() == 0:
            os._exit(int(product(x)) != 400)
        print(os.wait()[1])
    """
    assert run_script(script, FRIT_THREADS="2").stdout == "0\n"


def test_each_device_runs_its_own_programs(run_script):
    script = """
        first, second = jax.devices()
        x = jax.device_put(np.arange(256, dtype=np.float32)[::-1], second) + 1
        first_was_spared = first.memory_stats()["peak_bytes_in_use"] < x.nbytes
        print(x.device.id, x[0], first_was_spared, (jax.device_put(x, first) + 1).device.id)
    """
    assert run_script(script, FRIT_DEVICES="cpu:2").stdout == "1 256.0 True 0\n"
