"""FFTs and factorizations by cuFFT and cuSOLVER, on the emulator."""

import json
import re
import subprocess

PRELUDE = """
        import os, pytest
        from jax.lax import linalg
        jax.config.update("jax_enable_x64", True)
        def draw(dtype, *shape):
            parts = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
            return (parts[0] + 1j * parts[1] if dtype in "FD" else parts[0]).astype(dtype)
        def dominant(dtype, *shape):
            return draw(dtype, *shape) + 9 * np.eye(shape[-1], dtype=dtype)
        def compare(*cases, with_xla=True, on_host=0):
            "A strict program's steps are done by Frit's CPU."
            f, operands = jax.jit(lambda xs: [case[0](*x) for case, x in zip(cases, xs)]), [case[1:] for case in cases]
            with jax.default_device(jax.devices("xla" if with_xla else None)[0]):
                expected = f.lower(operands).compile({} if with_xla else {"frit_strict": "1"})(operands)
            before, on_card = frit.stats().on_host, jax.device_put(operands)
            for ours, theirs in zip(*map(jax.tree.leaves, ((f(on_card), on_card), (expected, operands))), strict=True):
                assert "emulated" in ours.device.device_kind
                tolerance = 1e-11 if ours.dtype.char in "dD" else 1e-4
                np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
            assert frit.stats().on_host - before == on_host
"""


def test_every_kind_of_fft(run_on_emulator):
    """The spectra are not Hermitian, and must be left as they are."""
    script = """
        def cases(real, complex, *lengths):
            def fft(kind):
                return lambda x: jax.lax.fft(x, kind, lengths)
            signal, half = draw(complex, 2, *lengths), draw(complex, 3, *lengths[:-1], lengths[-1] // 2 + 1)
            kinds = jax.lax.FftType
            return [(fft(kinds.FFT), signal), (fft(kinds.IFFT), signal), (fft(kinds.IRFFT), half),
                (fft(kinds.RFFT), draw(real, *lengths))]
        compare(*cases("f", "F", 16), *cases("d", "D", 7), *cases("f", "F", 4, 5), *cases("d", "D", 3, 4, 6),
                *cases("f", "F", 5, 1, 2))
    """
    run_on_emulator(PRELUDE + script)


def test_cholesky_and_solves(run_on_emulator):
    script = """
        import itertools
        def positive(dtype, *shape):
            a = dominant(dtype, *shape)
            return a @ a.conj().swapaxes(-1, -2)
        bad = positive("d", 4, 5, 5)
        bad[0, 3, 3], bad[1, 4, 2], bad[2, 0, 4] = -1, np.nan, np.nan
        cases = [(lambda a: linalg.cholesky(a, symmetrize_input=False), a)
                 for a in (positive("f", 7, 7), positive("F", 3, 6, 6), positive("D", 4, 4), bad, bad[1])]
        for i, (left, lower, how) in enumerate(itertools.product((False, True), (False, True), range(3))):
            dtype, batch = "fdFD"[(i + how) % 4 if how < 2 else 2 + left], (3,) * (i % 2)
            def solve(a, b, left=left, lower=lower, how=how, i=i):
                return linalg.triangular_solve(a, b, left_side=left, lower=lower, transpose_a=how > 0,
                                               conjugate_a=how > 1, unit_diagonal=i % 5 == 0)
            cases.append((solve, dominant(dtype, *batch, 5, 5), draw(dtype, *batch, *(5, 3)[:: 2 * left - 1])))
        compare(*cases, with_xla=False)
    """
    run_on_emulator(PRELUDE + script)


def test_lu_qr_and_eigh(run_on_emulator):
    """An eigenvector's phase is free."""
    script = """
        singular, spoilt = draw("d", 2, 4, 4), draw("f", 3, 5, 5)
        singular[1, :, 2], spoilt[0, 3, 1], spoilt[1, 1, 3] = 0, np.nan, np.nan
        def eigh(lower):
            return lambda a: jax.tree.map(abs, linalg.eigh(a, lower=lower, symmetrize_input=False))
        matrices = draw("f", 6, 6), draw("F", 3, 5, 5), draw("D", 2, 6, 4), draw("d", 3, 5), singular
        compare(*[(linalg.lu, a) for a in matrices],
                (jnp.linalg.solve, dominant("d", 2, 6, 6), draw("d", 2, 6, 3)),
                *[(jnp.linalg.qr, a) for a in (draw("f", 6, 4), draw("D", 2, 3, 5), draw("F", 4, 4))],
                (lambda a: jnp.linalg.qr(a, "complete"), draw("d", 2, 6, 3)),
                (eigh(True), draw("D", 2, 6, 6)), (eigh(False), draw("d", 5, 5)), (eigh(False), draw("F", 4, 4)))
        values = jax.jit(eigh(True))(spoilt)[1]
        assert np.isnan(values[0]).all()
        np.testing.assert_allclose(values[1:], abs(np.linalg.eigvalsh(spoilt[1:])), 1e-4)
    """
    run_on_emulator(PRELUDE + script)


def test_calls_of_lapack_keep_its_conventions(run_on_emulator):
    script = """
        def lapack(name, results, **letters):
            def f(*operands):
                call = jax.ffi.ffi_call(f"lapack_d{name}_ffi", jax.eval_shape(results, *operands))
                return call(*operands, **{key: np.uint8(ord(letter)) for key, letter in letters.items()})
            return f
        def potrf(uplo):
            return lapack("potrf", lambda a: (a, jnp.zeros(a.shape[0], "i4")), uplo=uplo)
        a = dominant("d", 3, 5, 5)
        bad = a.copy()
        bad[0, 2, 2] = -1
        compare((potrf("L"), a), (potrf("U"), a), (lambda a: potrf("L")(a)[1], bad),
                (lapack("trsm", lambda a, b: b, side="R", uplo="U", trans_x="T", diag="N"), a, draw("d", 3, 5, 2)),
                with_xla=False)
        bad[1, 1, 3] = np.nan
        assert jax.jit(potrf("L"))(bad)[1].tolist() == [3, 4, 0]
    """
    run_on_emulator(PRELUDE + script)


def test_a_step_that_its_library_does_not_take_goes_through_the_host(run_on_emulator):
    script = """
        def compile(f, x, **options):
            before = frit.stats().on_host
            compiled = jax.jit(lambda x: f(x)).lower(x).compile(options)
            return compiled, frit.stats().on_host - before
        x = draw("F", 256, 64)
        for options in {"frit_strict": "1"}, {"frit_memory_limit": "300K"}, {}:
            f, on_host = compile(jnp.fft.fft, x, **options)
            assert on_host == len(options), options
            np.testing.assert_allclose(f(x), np.fft.fft(x), atol=1e-4)
        assert f.memory_analysis().temp_size_in_bytes >= x.nbytes

        os.environ["EMULATED_FAILING"] = "cufftExecC2C"
        with pytest.raises(Exception, match="cuFFT failed with error 6; FRIT_WITHOUT=cufft"):
            f(x).block_until_ready()
        os.environ["EMULATED_FAILING"] = "cufftMakePlanMany64"
        assert compile(jnp.fft.ifft, x)[1] == 1
        os.environ["EMULATED_FAILING"] = "cusolverDnSpotrfBatched"
        compare((jnp.linalg.cholesky, dominant("f", 5, 5)), on_host=1)
    """
    log = run_on_emulator(PRELUDE + script, FRIT_LOG="info").stderr
    reasons = re.findall(r"cuFFT is not used for stablehlo.fft: (.*)", log)
    assert reasons == [
        "the program is strict",
        "its workspace does not fit in the memory",
        "it makes no plan, with error 7",
    ]
    assert "warning: cuSOLVER is not used: cuSOLVER failed" in log


def test_the_libraries_can_be_turned_off(run_on_emulator):
    script = """
        compare((jnp.fft.fft, draw("F", 6)), (jnp.linalg.cholesky, dominant("f", 5, 5)), on_host=2)
        with open("/proc/self/maps") as maps:
            assert not [line for line in maps if "libcufft" in line or "libcusolver" in line]
    """
    log = run_on_emulator(PRELUDE + script, FRIT_LOG="info", FRIT_WITHOUT="cufft,cublas").stderr
    assert "cuSOLVER is not used for stablehlo.cholesky: FRIT_WITHOUT turns it off" in log


def test_each_card_has_plans_and_handles_of_its_own(run_on_emulator):
    script = """
        mesh = jax.make_mesh((2,), "d", (jax.sharding.AxisType.Auto,))
        f = jax.shard_map(mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d"))(
            lambda a: jnp.fft.ifft(jnp.linalg.inv(a)))
        a = dominant("D", 4, 5, 5)
        np.testing.assert_allclose(jax.jit(f)(a), np.fft.ifft(np.linalg.inv(a)), atol=1e-12)
        assert frit.stats().on_host == 0
    """
    run_on_emulator(PRELUDE + script, FRIT_DEVICES="cuda")


def test_the_doctor_tries_the_release_that_suits_the_driver(emulator):
    environment = emulator | {"EMULATED_DRIVER": "12000", "EMULATED_CARDS": "1", "EMULATED_ABORT": "1"}
    environment["OCL_ICD_VENDORS"] = emulator["LD_LIBRARY_PATH"]
    done = subprocess.run(["frit", "doctor", "--json"], env=environment, capture_output=True, text=True, check=False)
    findings = {finding["name"]: finding["detail"] for finding in json.loads(done.stdout)["findings"]}
    assert "libcufft.so.11 passed a trial" in findings["cuFFT"]
    assert "libcusolver.so.11 passed a trial" in findings["cuSOLVER"]
