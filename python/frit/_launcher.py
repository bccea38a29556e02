"""`python -m frit`: runs a script as `python` does, and turns Frit on for TensorFlow if the script imports that."""

import atexit
import builtins
import functools
import importlib
import importlib.machinery
import linecache
import os
import pkgutil
import runpy
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from frit import _settings, _stats
from frit._patches import around
from frit._tf import report

_USAGE = """usage: python -m frit (SCRIPT | -m MODULE | -c CODE) [ARGUMENT...]

Runs it as python does, with Frit in XLA's place under TensorFlow and JAX."""


class _Watcher:
    """A finder that lets the others find a module, and acts once that has been imported."""

    def __init__(self, name: str, action: Callable[[types.ModuleType], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = [finder for finder in sys.meta_path if finder is not self] if name == self._name else []
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            around(spec.loader, "exec_module")(self._execute)
        return spec

    def _execute(self, execute: Callable[..., None], module: types.ModuleType) -> None:
        execute(module)
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            self._action(module)


class _InChild:
    """Unpickling it starts watching in a new process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return watch_imports, ()


def _extend_to_children(spawn: types.ModuleType) -> None:
    around(spawn, "get_preparation_data")(lambda prepare, *args: prepare(*args) | {"frit": _InChild()})


def _enable(_: types.ModuleType) -> None:
    importlib.import_module("frit.tensorflow").enable()


@functools.cache
def watch_imports() -> None:
    for name, action in ("tensorflow", _enable), ("multiprocessing.spawn", _extend_to_children):
        if name in sys.modules:
            action(sys.modules[name])
        else:
            sys.meta_path.insert(0, _Watcher(name, action))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _why_nothing_ran() -> str:
    if _settings.is_off():
        return "FRIT_OFF is set"
    if report.last_reason:
        return report.last_reason
    if "tensorflow" in sys.modules:
        return "the script ran no session, no Keras step and no function with jit_compile=True"
    if "jax" in sys.modules:
        return "JAX gave it no program"
    return "the script imported neither TensorFlow nor JAX"


def _summary() -> str:
    stats, totals = _stats.stats(), report.totals()
    if not stats.executions:
        return f"nothing ran on Frit: {_why_nothing_ran()}"
    line = f"{_count(stats.compiles, 'program')} ran on Frit, in {_count(stats.executions, 'call')}"
    if totals.flops:
        line += f" of {totals.flops / 1e9:.4g} GFLOP in all"
    if totals.declined_calls:
        line += f"; {_count(totals.declined_calls, 'call')} fell back to TensorFlow"
    return f"{line}; {report.last_reason}" if report.has_declined else line


def _say_summary(process: int) -> None:
    if os.getpid() == process and sys.__stderr__ and not sys.__stderr__.closed:
        print(f"frit: {_summary()}", file=sys.__stderr__, flush=True)


def _set_first_path(path: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = path


def _prepare_script(path: str, namespace: dict[str, Any]) -> Callable[[], None]:
    whole = str(Path.cwd() / path)
    if pkgutil.get_importer(whole):  # A folder or an archive.
        sys.path[: int(not sys.flags.safe_path)] = [whole]
        return functools.partial(runpy._run_module_as_main, "__main__", False)  # type: ignore[attr-defined]
    try:
        source = Path(whole).read_bytes()
    except OSError as error:
        print(f"{sys.executable}: can't open file {whole!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
        sys.exit(2)
    _set_first_path(str(Path(whole).resolve().parent))
    namespace.update(
        __file__=whole, __cached__=None, __loader__=importlib.machinery.SourceFileLoader("__main__", whole)
    )
    return lambda: exec(compile(source, whole, "exec", dont_inherit=True), namespace)


def _prepare(arguments: list[str], namespace: dict[str, Any]) -> Callable[[], None]:
    """Sets `sys.argv` and `sys.path`, and returns what runs the program."""
    match arguments:
        case ["-m", module, *rest]:
            sys.argv[:] = ["-m", *rest]
            return functools.partial(runpy._run_module_as_main, module)  # type: ignore[attr-defined]
        case ["-c", code, *rest]:
            sys.argv[:] = ["-c", *rest]
            _set_first_path("")
            if sys.version_info >= (3, 13):  # Its tracebacks quote the command.
                linecache.cache["<string>"] = len(code), None, code.splitlines(keepends=True), "<string>"
            return lambda: exec(compile(code, "<string>", "exec", dont_inherit=True), namespace)
        case [script, *_] if not script.startswith("-"):
            sys.argv[:] = arguments
            return _prepare_script(script, namespace)
    is_asked = arguments in (["-h"], ["--help"])
    print(_USAGE, file=sys.stdout if is_asked else sys.stderr)
    sys.exit(0 if is_asked else 2)


def _hide_launcher(error: BaseException) -> None:
    """Python will print this error, and its traceback is to start in the script."""
    hook, trace = sys.excepthook, error.__traceback__
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    sys.excepthook = lambda kind, value, _: hook(kind, value.with_traceback(trace), trace)


def main() -> None:
    module = types.ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    run = _prepare(sys.argv[1:], vars(module))
    sys.modules["frit.__main__"], sys.modules["__main__"] = sys.modules["__main__"], module
    if not _settings.is_off():
        watch_imports()
    atexit.register(_say_summary, os.getpid())
    try:
        run()
    except BaseException as error:
        _hide_launcher(error)
        raise
