"""A lowering rule for linear algebra that JAX would spell as a loop."""

from typing import Any

from frit._patches import feature


@feature("applying LU's pivots in one step")
def _lower_pivots() -> None:
    from jax._src import core, ffi
    from jax._src.interpreters import mlir
    from jax._src.lax import linalg

    primitive = linalg.lu_pivots_to_permutation_p
    default, call = mlir._lowerings[primitive].rule, ffi.ffi_lowering("frit.lu_permutation")

    def rule(ctx: Any, pivots: Any, **params: Any) -> Any:
        if ctx.module_context.lowering_parameters.for_export or not core.is_constant_shape(ctx.avals_out[0].shape):
            return default(ctx, pivots, **params)
        return call(ctx, pivots)

    mlir.register_lowering(primitive, rule, platform="frit")
