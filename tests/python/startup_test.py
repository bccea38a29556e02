"""How Frit starts, and what its options do to a process."""

import re

SUM = "print(jax.devices()[0].platform, jax.jit(lambda x: (x * 2).sum())(np.arange(4.0)))"


def test_frit_is_the_default_and_starts_quietly(run_script):
    done = run_script(SUM)
    assert (done.stdout, done.stderr) == ("frit 12.0\n", "")


def test_xla_comes_back_on_request(run_script):
    done = run_script(f"{SUM}; import frit; print(frit.stats().compiles)", JAX_PLATFORMS="cpu")
    assert (done.stdout, done.stderr) == ("cpu 12.0\n0\n", "")


def test_nothing_needs_xlas_back_end(run_script):
    script = """
        jax.jit(lambda x: jax.debug.print("{}", x))(np.ones(2))
        print(np.from_dlpack(jnp.from_dlpack(np.arange(2))), jnp.linalg.eigvalsh(2 * jnp.eye(2)))
    """
    assert run_script(script, JAX_PLATFORMS="frit").stdout == "[1. 1.]\n[0 1] [2. 2.]\n"


def test_a_dlpack_import_that_starts_jax_lands_on_frit(run_script):
    assert run_script("print(jnp.from_dlpack(np.ones(2, np.float32)).device)").stdout == "frit:0\n"


def test_a_lost_private_name_costs_only_its_feature(run_script):
    done = run_script(
        f"import jax._src.compilation_cache as c; f = c.is_cache_used; del c.is_cache_used\n"
        f"jax.devices(); c.is_cache_used = f; {SUM}"
    )
    assert done.stdout == "frit 12.0\n"
    assert re.findall(r"Frit cannot support (.*) with this version", done.stderr) == [
        "the persistent compilation cache"
    ]


def test_a_wrapped_private_function_may_ask_for_more(run_script):
    script = """
        from jax._src import compilation_cache, dlpack
        from jax._src.numpy import array_constructors

        compilation_cache.is_cache_used = lambda backend, new: (backend.platform, backend.device_count(), new)
        array_constructors._get_platform = lambda device, new: new
        dlpack._place_array = lambda x, device, new: new
        device = jax.devices()[0]
        print(*compilation_cache.is_cache_used(device.client, new=2), array_constructors._get_platform(device, new=3))
        print(dlpack._place_array(None, device, new=4))
    """
    assert run_script(script).stdout == "cpu 1 2 3\n4\n"


def test_the_cpus_rules_are_found_however_jax_asks(run_script):
    script = """
        from jax._src.interpreters import mlir

        jax.devices()
        ours, cpus = (mlir._platform_specific_lowerings[platform] for platform in ("frit", "cpu"))
        for primitive in (jax.lax.linalg.eigh_p, jax.lax.linalg.cholesky_p):
            print(primitive in ours, ours.get(primitive) is cpus[primitive])
    """
    assert run_script(script).stdout == "True True\nFalse False\n"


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
    assert run_script(script, FRIT_THREADS="3").stdout == "2 True\n"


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
