"""Derives the constants of CHLO's special functions. Needs mpmath.

python3 tools/fit_special_functions.py | clang-format > src/import/chlo/coefficients.h
"""

from collections.abc import Callable
from typing import Any

import mpmath as mp  # type: ignore[import-not-found, import-untyped, unused-ignore]

mp.mp.dps = 50
Number = Any
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)


def emit(name: str, comment: str, values: list[Number]) -> None:
    listed = ", ".join(repr(float(value)) for value in values)
    print(f"/* {comment} */\nstatic const double {name}[] = {{{listed}}};\n")


def fit(name: str, comment: str, function: Callable[[Number], Number], error: float = 3e-17) -> None:
    """Emits the Chebyshev interpolant on [-1, 1], cut where its terms fall under the error, as powers of t."""
    count = 64
    angles = [mp.pi * (k + mp.mpf(0.5)) / count for k in range(count)]
    values = [function(mp.cos(angle)) for angle in angles]
    series = [mp.fdot(values, [mp.cos(n * a) for a in angles]) * (2 if n else 1) / count for n in range(count)]
    degree = max(n for n in range(count) if abs(series[n]) > error * min(values))
    powers = [mp.mpf(0)] * (degree + 1)
    for n in range(degree + 1):
        for k, coefficient in enumerate(mp.taylor(lambda t, n=n: mp.chebyt(n, t), 0, n)):
            powers[k] += series[n] * coefficient
    emit(name, comment, powers)


def erfc_scaled(t: Number) -> Number:
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def erf_inv_slope(share: Number) -> Number:
    w = 11 * share / (1 - share)
    x = mp.sqrt(-mp.expm1(-w))
    return (mp.erfinv(x) / x - mp.sqrt(mp.pi) / 2) / w


def gamma_argument(t: Number) -> Number:
    return mp.exp(1.5 * t + 0.8125)


def lgamma_reduced(t: Number) -> Number:
    z = gamma_argument(t)
    return mp.loggamma(z) / ((z - 1) * (z - 2))


def digamma_reduced(t: Number) -> Number:
    z = gamma_argument(t)
    return mp.digamma(z) * z / (z - DIGAMMA_ROOT)


def i1e(x: Number) -> Number:
    return mp.besseli(1, x) * mp.exp(-x)


def i1e_near(t: Number) -> Number:
    x = 4 * (t + 1)
    return i1e(x) * (1 + x) / x


def i1e_far(t: Number) -> Number:
    x = 16 / (t + 1)
    return i1e(x) * mp.sqrt(x)


def main() -> None:
    print("/* Written by tools/fit_special_functions.py. Each list starts with its constant term. */")
    print("#ifndef FRIT_IMPORT_CHLO_COEFFICIENTS_H\n#define FRIT_IMPORT_CHLO_COEFFICIENTS_H\n")
    fit("ERFC_SCALED", "(1 + 2x) exp(x^2) erfc(x), in t = (x - 4) / (x + 4).", erfc_scaled)
    slope = "(erf_inv(x) / x - sqrt(pi) / 2) / w for w = -log(1 - x^2), in t = 2.609375 w / (w + 11) - 1."
    fit("ERF_INV_SLOPE", slope, lambda t: erf_inv_slope((t + 1) / 2.609375))
    narrow = "The same for an x of 24 bits, and less exactly, in t = 3.375 w / (w + 11) - 1."
    fit("NARROW_ERF_INV_SLOPE", narrow, lambda t: erf_inv_slope((t + 1) / 3.375), 1e-10)
    fit("LGAMMA_REDUCED", "lgamma(z) / ((z - 1) (z - 2)), in t = (log z - 0.8125) / 1.5.", lgamma_reduced)
    fit("DIGAMMA_REDUCED", "digamma(z) z / (z - root), in the same t.", digamma_reduced)
    emit("DIGAMMA_ROOT", "That root, as a sum.", [DIGAMMA_ROOT, DIGAMMA_ROOT - float(DIGAMMA_ROOT)])
    fit("I1E_NEAR", "i1e(x) (1 + x) / x, in t = x / 4 - 1.", i1e_near)
    fit("I1E_FAR", "i1e(x) sqrt(x), in t = 16 / x - 1.", i1e_far)
    evens = range(2, 26, 2)
    emit("LGAMMA_FAR", "B(n) / (n (n - 1)) for even n.", [mp.bernoulli(n) / (n * (n - 1)) for n in evens[:8]])
    emit("DIGAMMA_FAR", "B(n) / n for even n.", [mp.bernoulli(n) / n for n in evens[:8]])
    emit("ZETA_FAR", "B(n) / n! for even n.", [mp.bernoulli(n) / mp.factorial(n) for n in evens])
    print("#endif")


if __name__ == "__main__":
    main()
