"""Frit takes JAX's lowering rules for `cpu`, except where one is registered for `frit`.

Those apply only to a program that is lowered for a device of Frit's, or by Frit itself. What is exported, or
lowered for XLA, is the same as without Frit.
"""

import ctypes
import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from frit import _settings
from frit._backends import is_frit
from frit._patches import around, enable_features, feature

_STABLEHLO_VERSION = "1.25.0"  # What src/pjrt/plugin.c asks jaxlib for.
# Their rules for `cpu` work around XLA, or call LAPACK for what Frit does itself in any layout.
_BETTER_BY_DEFAULT = {"threefry2x32", "select_and_scatter_add", "cholesky", "triangular_solve"}


def _is_for_frit(module: Any) -> bool:
    parameters = module.lowering_parameters
    return hasattr(parameters, "is_for_frit") or (is_frit(module.backend) and not parameters.for_export)


def lower_for_frit(traced: Any, **parameters: bool) -> Any:
    """Lowers a traced function as for a device of Frit's, wherever JAX would run it."""
    return traced.lower(lowering_platforms=("cpu",), _private_parameters=_marked_parameters()(**parameters))


@functools.cache
def hide_own_frames() -> None:
    """JAX would otherwise take Frit's files for the user's."""
    from jax.extend import source_info_util

    source_info_util.register_exclusion(f"{Path(__file__).parent}{os.sep}")


def serialize(lowered: Any) -> bytes:
    """The bytes that jaxlib would send to the plugin. They differ from the text, since it expands some ops first."""
    from jax._src.interpreters import mlir
    from jaxlib import _jax
    from jaxlib.mlir.dialects import stablehlo

    version = stablehlo.get_smaller_version(_STABLEHLO_VERSION, stablehlo.get_current_version())
    return bytes(_jax.mlir.serialize_portable_artifact(mlir.module_to_bytecode(lowered.compiler_ir()), version, True))


def options_of(lowered: Any) -> "ctypes.Array[ctypes.c_char_p]":
    """Its compiler options: keys and values in turn, and then NULL."""
    options = [str(part).encode() for pair in lowered._lowering._compiler_options_kvs for part in pair]
    return (ctypes.c_char_p * (len(options) + 1))(*options)


@functools.cache
def _marked_parameters() -> type:
    """JAX's caches tell this class from its base, so XLA never gets what was lowered with it."""
    from jax._src import xla_bridge
    from jax._src.interpreters import mlir

    xla_bridge.backends()  # This runs Frit's entry point.
    if _settings.is_off():
        xla_bridge._nonexperimental_plugins.add("frit")  # JAX takes rules only for platforms that it has heard of.
        enable_features(__name__, "frit._callbacks", "frit._partitioning")
    return type("ParametersForFrit", (mlir.LoweringParameters,), {"is_for_frit": True})


@feature("lowering rules for `frit`")
def _prefer_frits_rules() -> None:
    from jax._src.interpreters import mlir

    rules = mlir._platform_specific_lowerings

    @around(mlir, "_get_lowering_rules")
    def _(original: Callable[..., Any], module: Any, primitive: Any, *args: Any, **kwargs: Any) -> Any:
        by_platform, *rest = original(module, primitive, *args, **kwargs)
        if primitive in rules["frit"] and _is_for_frit(module):
            by_platform["cpu"] = rules["frit"][primitive].rule
        elif primitive.name in _BETTER_BY_DEFAULT and _is_for_frit(module):
            by_platform.pop("cpu", None)
        return by_platform, *rest


def _edit_parameter(primitive: Any, name: str, edit: Callable[[Any, Any], Any]) -> None:
    """Changes a parameter of a primitive, if it is there, on its way to the default rule."""
    from jax._src.interpreters import mlir

    entry = mlir._lowerings[primitive]

    def rule(ctx: Any, *args: Any, **params: Any) -> Any:
        if params.get(name) is not None:
            params[name] = edit(ctx.module_context, params[name])
        return entry.rule(ctx, *args, **params)

    mlir._lowerings[primitive] = dataclasses.replace(entry, rule=rule)


def _exchange_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple({"frit": "cpu", "cpu": "frit"}.get(name, name) for name in names)


@feature("platform_dependent(frit=...)")
def _take_frits_branches() -> None:
    from jax._src.lax.control_flow import conditionals

    def edit(module: Any, branches: Any) -> Any:
        if _is_for_frit(module) and any("frit" in names for names in branches if names):
            return tuple(names and _exchange_names(names) for names in branches)
        return branches

    _edit_parameter(conditionals.platform_index_p, "platforms", edit)
    _edit_parameter(conditionals.cond_p, "branches_platforms", edit)


@feature("calling what was exported for `frit`")
def _accept_frits_exports() -> None:
    from jax._src.export import _export

    def edit(module: Any, exported: Any) -> Any:
        wanted = _is_for_frit(module) or ("cpu" in module.platforms and "cpu" not in exported.platforms)
        if wanted and "frit" in exported.platforms:
            return dataclasses.replace(exported, platforms=_exchange_names(exported.platforms))
        return exported

    _edit_parameter(_export.call_exported_p, "exported", edit)


@feature("every dot algorithm, and attention in f16")
def _allow_dot_algorithms() -> None:
    """The rule for `cpu` refuses the algorithms that XLA would ignore."""
    from jax._src.interpreters import mlir
    from jax._src.lax import lax

    default, for_cpu = mlir._lowerings[lax.dot_general_p], mlir._platform_specific_lowerings["cpu"][lax.dot_general_p]

    def rule(ctx: Any, *args: Any, **params: Any) -> Any:
        has_algorithm = isinstance(params.get("precision"), lax.DotAlgorithm | lax.DotAlgorithmPreset)
        return (default if has_algorithm else for_cpu).rule(ctx, *args, **params)

    mlir.register_lowering(lax.dot_general_p, rule, platform="frit")


@feature("a faster `betainc`")
def _lower_betainc() -> None:
    from jax._src.interpreters import mlir
    from jax._src.lax import special

    from frit._special import betainc

    rule = mlir.lower_fun(betainc, multiple_results=False)
    mlir.register_lowering(special.regularized_incomplete_beta_p, rule, platform="frit")
