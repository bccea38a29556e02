"""JAX's entry point to Frit. Each module that is imported here lists the features that it adds to JAX."""

from typing import Any

from frit import _arrays, _backends, _callbacks, _ffi, _interrupts, _linalg, _lowering, _patches, _settings  # noqa: F401


def initialize() -> None:
    """JAX calls this once, before it starts its back ends."""
    if not _settings.is_off():
        _backends.register()
        _patches.enable_features()


@_patches.feature("its line in print_environment_info")
def _describe_frit() -> None:
    """That function may be the one that is starting JAX. Its `uname` is the first thing that it looks up afterwards."""
    from jax._src import environment_info, xla_bridge

    module: Any = environment_info
    platform = module.platform

    def uname() -> Any:
        client: Any = xla_bridge.backends().get("cpu")
        if not _backends.is_frit(client):
            return platform.uname()
        return f"{platform.uname()}\n  frit:   {client.platform_version.rpartition('frit ')[2]}, as the back end cpu"

    module.platform = _patches.Overlay(platform, uname=uname)
