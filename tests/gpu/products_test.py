"""Tensor cores, and the gradients of convolutions, on the emulator. Sums are of integers, and so exact in any order."""

import re

import pytest

PRELUDE = """
        jax.config.update("jax_enable_x64", True)
        from jax import lax
        bf16, random = jnp.bfloat16, np.random.default_rng(0)
        def whole(most, dtype, *shape):
            return random.integers(-most, most, shape).astype(dtype)
        def check(*cases):
            \"""Each is a function, the results that it must give, and its arguments.\"""
            f = jax.jit(lambda arguments: [case[0](*some) for case, some in zip(cases, arguments, strict=True)])
            for ours, case in zip(f([case[2:] for case in cases]), cases, strict=True):
                assert "emulated" in ours.device.device_kind and ours.dtype == case[1].dtype
                np.testing.assert_array_equal(np.asarray(ours).astype("f8"), np.asarray(case[1]).astype("f8"))
        def dot(formula, dtype, result, most=100, **sizes):
            x, y = (whole(most, dtype, *map(sizes.get, part)) for part in formula.split("->")[0].split(","))
            right = np.einsum(formula, x.astype("i8"), y.astype("i8")).astype("f4" if result == bf16 else result)
            return lambda x, y: jnp.einsum(formula, x, y, preferred_element_type=result), right.astype(result), x, y
        def layer(dtype, o, formats="NHWC HWIO NHWC", stride=(1, 1), pad="SAME", taps=None, groups=1, most=9, **more):
            \"""A convolution and its two gradients, which XLA's CPU computes in f64.\"""
            formats, sizes = tuple(formats.split()), dict(N=2, C=6, I=6 // groups, O=o)
            x = whole(most, dtype, *map(dict(sizes, H=o, W=8).get, formats[0]))
            w = whole(9, dtype, *map(dict(sizes, H=3, W=2).get, formats[1]))
            def f(x, w):
                return lax.conv_general_dilated(x, w, stride, pad, None, taps, formats, groups, **more)
            y = whole(9, dtype, *jax.eval_shape(f, x, w).shape)
            all = [lambda x, w, y: f(x, w), *(lambda x, w, y, i=i: jax.vjp(f, x, w)[1](y)[i] for i in (0, 1))]
            with jax.default_device(jax.devices("xla")[0]):
                right = jax.jit(lambda *a: [g(*a) for g in all])(*(a.astype("f8") for a in (x, w, y)))
            return [(g, np.asarray(r).astype(dtype), x, w, y) for g, r in zip(all, right, strict=True)]
"""

NARROW_DOTS = """
        check(dot("mk,kn->mn", bf16, bf16, m=20, n=9, k=600), dot("km,nk->mn", bf16, "f4", m=21, n=9, k=33),
              dot("bmk,bnk->bmn", "f2", "f2", 30, b=2, m=22, n=9, k=600), dot("mk,kn->mn", "f2", "f4", m=23, n=9, k=9),
              dot("mbk,nbk->bmn", bf16, bf16, b=2, m=24, n=9, k=33),
              dot("mk,nk->mn", "i1", "i4", 128, m=25, n=8, k=600),
              dot("bkm,bkn->bmn", "i1", "i4", 128, b=2, m=26, n=9, k=33), dot("mk,kn->mn", "i1", "i1", m=27, n=8, k=8))
"""
NARROW_RESULTS = {"20x9xbf16", "21x9xf32", "2x22x9xf16", "23x9xf32", "2x24x9xbf16", "25x8xi32", "2x26x12xi32"}
NARROW_RESULTS |= {"1x27x8xi32"}


@pytest.fixture
def run(run_on_emulator):
    """Returns the log."""
    return lambda script, **settings: (
        run_on_emulator(PRELUDE + script, FRIT_LOG="info", NVIDIA_TF32_OVERRIDE="", **settings).stderr
    )


def computed_by(library, log):
    return set(re.findall(rf"{library} ran, for a tensor<(\w+)>", log))


def test_cublas_takes_narrow_operands_with_no_widened_copy(run):
    script = """
        for dtype, result in (bf16, bf16), ("f2", "f4"), ("i1", "i4"):
            x, y = (jax.ShapeDtypeStruct((8, 1 << 16), dtype),) * 2
            compiled = jax.jit(lambda x, y: jnp.dot(x, y.T, preferred_element_type=result)).lower(x, y).compile()
            assert compiled.memory_analysis().temp_size_in_bytes < x.size // 4
    """
    log = run(NARROW_DOTS + script)
    assert computed_by("cuBLAS", log) == NARROW_RESULTS
    assert "warning" not in log


def test_frits_own_kernel_takes_the_kinds_that_fail_their_trials(run):
    script = """
        check(*layer("f2", 5, stride=(2, 2), most=99), *layer("f4", 7))
    """
    log = run(NARROW_DOTS + script, EMULATED_SHORT_SUMS=1)
    assert computed_by("cuBLAS", log) == {result for result in NARROW_RESULTS if "i32" in result}
    assert computed_by("cuDNN", log) == {"2x7x8x7xf32", "2x7x8x6xf32", "3x2x6x7xf32"}
    assert "cuBLAS is not used for dots from bf16 to f32: it gave" in log
    for direction in "", "backward-data ", "backward-filter ":
        assert f"cuDNN is not used for {direction}convolutions from f16 to f16: it gave" in log


@pytest.mark.parametrize(
    ("settings", "default"), [({}, 4096), ({"EMULATED_CAPABILITY": 75}, 4097), ({"FRIT_STRICT": 1}, 4097)]
)
def test_tf32_is_used_only_where_it_is_allowed(run, settings, default):
    script = f"""
        x, y = np.full((16, 16), 4097, "f4"), np.eye(16, dtype="f4")
        def both(precision, right):
            def convolve(x, y):
                return lax.conv(x[None, :, None], y[..., None, None], (1, 1), "VALID", precision)[0, :, 0]
            cases = [lambda x, y: jnp.dot(x, y, precision=precision)] + [convolve] * (precision in (None, "highest"))
            return [(f, np.full_like(x, right), x, y) for f in cases]
        def integers(x, y):
            return jnp.dot(x.astype("i4"), (y & 1).astype(jnp.int4).astype("i4"))
        check(*both(None, {default}), *both("high", {default}), *both("highest", 4097), *both("F32_F32_F32", 4097),
              *both("BF16_BF16_F32_X6", 4097), (integers, x.astype("i4"), x.astype("i2"), y.astype("i1")),
              dot("mk,kn->mn", bf16, bf16, m=20, n=9, k=33), dot("mk,nk->mn", "i1", "i4", m=20, n=8, k=8))
    """
    log = run(script, **settings)
    assert ("for a tensor<20x9xbf16>: it has no algorithm" in log) == ("EMULATED_CAPABILITY" in settings)
    assert bool(computed_by("cuBLAS", log)) == bool(computed_by("cuDNN", log)) == ("FRIT_STRICT" not in settings)


def test_long_sums_of_bytes_wrap_and_sliced_sums_stay_wide(run):
    script = """
        x = np.full((4, 140000), -128, "i1")
        right = np.full((4, 4), 140000 * 128 * 128).astype("i4")
        check((lambda x: jnp.dot(x, x.T, preferred_element_type="i4"), right, x))
        def f(v):
            x = (lax.broadcasted_iota("i4", (3, 1 << 19), 1) % 7 + v[:, None]).astype(bf16)
            return x @ x.T
        v = np.arange(3, dtype="i4")
        x = np.arange(1 << 19) % 7 - 3 + v[:, None]
        found = jax.jit(f).lower(v - 3).compile({"frit_memory_limit": "1M"})(v - 3)
        np.testing.assert_array_equal(np.asarray(found).astype("f4"), (x @ x.T).astype("f4").astype(bf16).astype("f4"))
    """
    run(script)


def test_cudnn_takes_both_gradients(run):
    script = """
        check(*layer("f4", 5), *layer("f8", 7, "NCHW OIHW NCHW", (2, 3), "VALID"), *layer(bf16, 8, stride=(2, 2)),
              *layer("f2", 9, stride=(2, 1), pad=((2, 2), (1, 1)), taps=(2, 3)),
              *layer("f4", 12, stride=(2, 2), groups=6), *layer("f4", 10, groups=2),
              *layer("f4", 11, "CHWN IOWH WNCH", (3, 2), most=5000, precision="highest"))
    """
    log = run(script)
    assert len(computed_by("cuDNN", log)) == 3 * 7
    assert "is not used" not in log
