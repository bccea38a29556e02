"""Has each `tf.compat.v1.Session` run its shadow. The script still sees only its own graph."""

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.client import session as sessions

from frit._patches import around
from frit._tf import rewrite, switch, timeline
from frit._tf.devices import LOCALHOST
from frit._tf.graphs import Tensor
from frit._tf.shadows import Shadow, parse, spell

_servers: weakref.WeakSet[Any] = weakref.WeakSet()


class Session(tf.compat.v1.Session):  # type: ignore[misc]
    """A `tf.compat.v1.Session` that runs on Frit, whether or not the others do."""

    def __init__(self, target: str = "", graph: Any = None, config: Any = None) -> None:
        install()
        super().__init__(target, graph, config)


def _task_of(target: str | bytes | None) -> tf.DeviceSpec | None:
    """None if it is in another process."""
    if not target:
        return LOCALHOST
    for server in _servers:
        if tf.compat.as_str(server.target) == tf.compat.as_str(target):
            return tf.DeviceSpec(job=server.server_def.job_name, task=server.server_def.task_index)
    return None


def _note_server(start: Callable[..., None], server: Any, /, *args: Any, **kwargs: Any) -> None:
    start(server, *args, **kwargs)
    _servers.add(server)


def _open(start: Callable[..., None], session: Any, target: Any = "", graph: Any = None, config: Any = None) -> None:
    source = tf.compat.v1.get_default_graph() if graph is None else graph
    if not isinstance(source, tf.Graph) or not (switch.is_on or isinstance(session, Session)):
        start(session, target, graph, config)
        return
    start(session, target, tf.Graph(), config)
    session._frit_shadow = Shadow(session._graph, source, _task_of(target), session._config)
    session._graph = source


def _shadow_of(session: Any) -> Shadow | None:
    shadow: Shadow | None = getattr(session, "_frit_shadow", None)
    return shadow


def _close(close: Callable[..., None], session: Any) -> None:
    close(session)
    if shadow := _shadow_of(session):
        shadow.drop_programs()


def _tensor(output: Any) -> Tensor:
    return Tensor(c_api.TF_OperationName(output.oper), output.index)


def _run(
    run: Callable[..., Any],
    session: Any,
    options: Any,
    feeds: Mapping[Any, Any],
    fetches: Sequence[Any],
    targets: Sequence[Any],
    metadata: Any,
) -> Any:
    """TensorFlow takes only the names from its outputs and operations, so those of either graph will do."""
    shadow = _shadow_of(session)
    if not shadow or session._closed:
        return run(session, options, feeds, fetches, targets, metadata)
    names = tuple(map(c_api.TF_OperationName, targets))
    plan = shadow.plan((frozenset(map(_tensor, feeds)), tuple(map(_tensor, fetches)), names))
    session._extend_graph()
    outputs, operations = [*map(shadow.output, plan.fetches)], [*map(shadow.operation, plan.targets)]
    try:
        return run(session, options, feeds, outputs, operations, metadata)
    except tf.errors.OpError as error:
        error._message = rewrite.without_suffixes(error.message)
        raise


def _run_traced(run: Callable[..., Any], session: Any, *args: Any, **kwargs: Any) -> Any:
    def call(fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        if not (_shadow_of(session) and options and options.trace_level and run_metadata):
            return run(session, fetches, feed_dict, options, run_metadata)
        with timeline.recording(run_metadata):
            return run(session, fetches, feed_dict, options, run_metadata)

    return call(*args, **kwargs)


def _set_up_partial_run(set_up: Callable[..., Any], session: Any, *args: Any, **kwargs: Any) -> Any:
    if shadow := _shadow_of(session):
        shadow.copy_all("a partial run may stop at any op")
    return set_up(session, *args, **kwargs)


def _make_callable(make: Callable[..., Any], session: Any, options: Any) -> Any:
    """tf-keras runs TensorFlow 1's graphs this way."""
    if not (shadow := _shadow_of(session)):
        return make(session, options)
    if options.tensor_connection or options.fetch_devices:
        shadow.copy_all("a callable connects its tensors")
        return make(session, options)
    plan = shadow.plan((frozenset(map(parse, options.feed)), tuple(map(parse, options.fetch)), tuple(options.target)))
    ours = type(options).FromString(options.SerializeToString())
    ours.fetch[:], ours.target[:] = map(spell, plan.fetches), plan.targets
    return make(session, ours)


@functools.cache
def install() -> None:
    around(tf.distribute.Server, "__init__")(_note_server)
    around(sessions.BaseSession, "__init__")(_open)
    around(sessions.BaseSession, "close")(_close)
    around(sessions.BaseSession, "run")(_run_traced)
    around(sessions.BaseSession, "_call_tf_sessionrun")(_run)
    around(sessions.BaseSession, "partial_run_setup")(_set_up_partial_run)
    around(sessions.BaseSession, "_make_callable_from_options")(_make_callable)
