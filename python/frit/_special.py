"""Special functions that Frit lowers in a way of its own. Importing this imports JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

_PAIRS_PER_TRIP = 4
_MOST_PAIRS = 1000  # About the square root of the larger parameter are needed.

# The number of pairs taken; the latest convergent, as a numerator over 1; the one before it, as a numerator and a
# denominator; and the determinant of those four.
_Fraction = tuple[jax.Array, jax.Array, jax.Array, jax.Array, jax.Array]


def _beta_fraction(a: jax.Array, b: jax.Array, x: jax.Array) -> jax.Array:
    """The continued fraction of DLMF 8.17.22, by its forward recurrence.

    The determinant is the product of the terms. It gives the change between convergents with no cancellation, so
    rounding cannot keep an element from settling. An element that has settled changes no more.
    """
    eps = float(np.finfo(x.dtype).eps)

    def inverse(denominator: jax.Array) -> jax.Array:
        return 1 / jnp.where(abs(denominator) < eps * eps, eps, denominator)

    def is_unsettled(state: _Fraction) -> jax.Array:
        _, value, _, below, determinant = state
        return abs(determinant) > eps / 4 * abs(value * below)

    def take_pair(state: _Fraction) -> _Fraction:
        pairs, value, above, below, determinant = state
        m = (pairs + 1).astype(x.dtype)
        share = x / (a + 2 * m)
        even = m * share * ((b - m) / (a + (2 * m - 1)))
        odd = -(a + b + m) * share * ((a + m) / (a + (2 * m + 1)))
        above, below = value + even * above, 1 + even * below
        scale = inverse(below + odd)
        determinant = (determinant * even * scale) * (odd * scale)
        return pairs + 1, (above + odd * value) * scale, above * scale, below * scale, determinant

    def take_trip(state: _Fraction) -> _Fraction:
        later = state
        for _ in range(_PAIRS_PER_TRIP):
            later = take_pair(later)
        value, above, below, determinant = (
            jnp.where(is_unsettled(state), new, old) for new, old in zip(later[1:], state[1:], strict=True)
        )
        return later[0], value, above, below, determinant

    first = -(a + b) * x / (a + 1)
    scale = inverse(1 + first)
    start = (jnp.int32(0), scale, scale, scale, first * scale * scale)
    value: jax.Array = lax.while_loop(lambda s: (s[0] < _MOST_PAIRS) & is_unsettled(s).any(), take_trip, start)[1]
    return value


def betainc(a: jax.Array, b: jax.Array, x: jax.Array) -> jax.Array:
    """JAX's own loop ends only if all elements settle in the same step, so on a large array it runs to its limit."""
    dtype = x.dtype
    a, b, x = (value.astype(jnp.float64 if dtype == jnp.float64 else jnp.float32) for value in (a, b, x))
    all_at_0, all_at_1 = (a == 0) | (b == jnp.inf), (b == 0) | (a == jnp.inf)
    is_defined = (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1) & ~(all_at_0 & all_at_1)

    # The fraction converges quickly on one side of the mean. The other side is its mirror image.
    is_near = x < (a + 1) / (a + b + 2)
    p, q = jnp.where(is_near, a, b), jnp.where(is_near, b, a)
    fraction = _beta_fraction(p, q, jnp.where(is_defined, jnp.where(is_near, x, 1 - x), 0))
    log_beta = lax.lgamma(jnp.minimum(a, b)) + (lax.lgamma(jnp.maximum(a, b)) - lax.lgamma(a + b))
    tail = fraction * jnp.exp(a * jnp.log(x) + b * jnp.log1p(-x) - (log_beta + jnp.log(p)))

    value = jnp.where(is_near, tail, 1 - tail)
    value = jnp.where(all_at_0 | all_at_1, jnp.where(all_at_0, x > 0, x == 1).astype(x.dtype), value)
    return jnp.where(is_defined, value, jnp.nan).astype(dtype)
