"""`frit doctor` runs this in the user's Python, where Frit may not be installed.

Each line that starts with "finding" has, after tabs: a name, a state, what was found, and what to do.
"""

import importlib.metadata
import importlib.util
import logging
import os
import sys

INSTALL = f"run `{sys.executable} -m pip install .` in Frit's folder"


def report(name: str, state: str, detail: object, advice: str = "") -> None:
    print("\t".join(" ".join(str(part).split()) for part in ("finding", name, state, detail, advice)), flush=True)


def why_not_frit(picked: str, platforms: str | None, errors: dict[str, str]) -> tuple[str, str, str]:
    """A state, the reason, and what to do."""
    if platforms and platforms.split(",")[0] != "frit":
        return "note", f"JAX_PLATFORMS is {platforms}", "unset JAX_PLATFORMS, or set it to frit"
    if name := os.environ.get("JAX_PLATFORM_NAME"):
        return "note", f"JAX_PLATFORM_NAME is {name}", "unset JAX_PLATFORM_NAME"
    if "frit" in errors:
        return "failed", f"Frit did not start: {errors['frit']}", ""
    if importlib.util.find_spec("frit") is None:
        return "note", "Frit is not installed in this Python", INSTALL
    if picked != "cpu":
        return "note", "an accelerator comes before Frit", "set JAX_PLATFORMS=frit to prefer Frit"
    return "failed", "Frit is there, but JAX did not register it", INSTALL


def examine_jax() -> None:
    if importlib.util.find_spec("jax") is None:
        report("JAX", "absent", f"{sys.executable} does not have it; the command works without", INSTALL)
        return
    import jax
    from jax._src import xla_bridge

    report("JAX", "ok", f"{jax.__version__}, with jaxlib {importlib.metadata.version('jaxlib')}, in {sys.executable}")
    picked = jax.default_backend()
    if picked == "frit":
        total = int(jax.jit(lambda x: (x * x).sum())(jax.numpy.arange(100)))
        state, outcome = ("ok", "passed") if total == 328350 else ("failed", "gave a wrong result")
        report("JAX back end", state, f"frit; a checked program {outcome}")
    else:
        platforms = getattr(jax.config, "jax_platforms", None)
        state, reason, advice = why_not_frit(picked, platforms, getattr(xla_bridge, "_backend_errors", {}))
        report("JAX back end", state, f"{picked}, because {reason}", advice)


if __name__ == "__main__":
    logging.disable()
    try:
        examine_jax()
    except Exception as error:  # noqa: BLE001 - Whatever stops JAX is the finding.
        report("JAX back end", "failed", f"JAX did not start: {error}", "set JAX_PLATFORMS=cpu to run without Frit")
