"""One form for the graphs of sessions and of functions, which spell their edges differently."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tensorflow.core.framework import attr_value_pb2, function_pb2, node_def_pb2, types_pb2
from tensorflow.python.framework import op_def_library, op_def_registry

RESOURCE, VARIANT = types_pb2.DT_RESOURCE, types_pb2.DT_VARIANT
REFERENCE: int = types_pb2.DT_FLOAT_REF - types_pb2.DT_FLOAT  # A ref's type is its element's, plus this.
ARGUMENT, RESULT = "_Arg", "_Retval"
_NO_VALUE = attr_value_pb2.AttrValue()


class Tensor(NamedTuple):
    node: str
    port: int = 0


@dataclasses.dataclass(eq=False, slots=True)
class Node:
    """`proto` has its attributes and its device, and is shared between copies."""

    name: str
    op: str
    proto: Any
    signature: Any
    inputs: list[Tensor]
    controls: list[str]
    dtypes: list[int]  # Of its outputs.

    def attr(self, name: str) -> Any:
        """Its own value, or else the default, or else an empty one."""
        if name in self.proto.attr:
            return self.proto.attr[name]
        defaults = (each.default_value for each in self.signature.attr if each.name == name)
        return next(defaults, _NO_VALUE)

    def places(self, arguments: Sequence[Any]) -> list[tuple[str, int, int]]:
        """The name, the place in its list and the type of each of the signature's inputs, or of its outputs."""
        found: list[tuple[str, int, int]] = []
        for each in arguments:
            if each.type_list_attr:
                dtypes = self.attr(each.type_list_attr).list.type
            else:
                dtype = (self.attr(each.type_attr).type if each.type_attr else each.type) + REFERENCE * each.is_ref
                dtypes = [dtype] * (self.attr(each.number_attr).i if each.number_attr else 1)
            found += [(each.name, place, dtype) for place, dtype in enumerate(dtypes)]
        return found

    def seeds(self) -> tuple[int, int]:
        """Of a random op. Both are 0 if it has none."""
        return self.attr("seed").i, self.attr("seed2").i

    def predecessors(self) -> list[str]:
        return [each.node for each in self.inputs] + self.controls

    def functions(self) -> list[Any]:
        """The `NameAttrList` of each function in its attributes."""
        found: list[Any] = []
        for each in self.signature.attr:
            if each.type.endswith(("func", "func)")) and each.name in self.proto.attr:
                value = self.proto.attr[each.name]
                found += [value.func] if each.type == "func" else value.list.func
        return [each for each in found if each.name]

    def copy(self, *, owns_proto: bool = False) -> "Node":
        proto = self.proto
        if owns_proto:
            proto = node_def_pb2.NodeDef()
            proto.CopyFrom(self.proto)
        return Node(self.name, self.op, proto, self.signature, [*self.inputs], [*self.controls], self.dtypes)

    def write(self, into: Any, name: str, inputs: Iterable[str]) -> None:
        into.CopyFrom(self.proto)
        into.name, into.input[:] = name, inputs


class Library:
    """The functions that a graph may call. `find` gives the `FunctionDef` of a name."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = functools.cache(find)
        self._graphs: dict[str, Graph] = {}
        self.added: dict[str, Any] = {}

    def take_added(self) -> list[Any]:
        """It also drops what it has read, which may hold large constants."""
        added, self.added, self._graphs = self.added, {}, {}
        self._find.cache_clear()
        return [*added.values()]

    def definition(self, name: str) -> Any:
        return self.added[name] if name in self.added else self._find(name)

    def graph(self, name: str) -> "Graph":
        """It is shared, so it must not be changed."""
        if name not in self._graphs:
            self._graphs[name] = read_function(self.definition(name), self)
        return self._graphs[name]

    def callees(self, node: Node) -> list[str]:
        return [each.name for each in node.functions()] + ([] if op_def_registry.get(node.op) else [node.op])

    def reached_from(self, nodes: Iterable[Node]) -> dict[str, "Graph"]:
        """All the functions that they call, however deeply."""
        found: dict[str, Graph] = {}
        waiting = [*nodes]
        while waiting:
            for name in self.callees(waiting.pop()):
                if name not in found:
                    found[name] = self.graph(name)
                    waiting += found[name].ops()
        return found


class Graph:
    """Its arguments or feeds are `_Arg` nodes. A `_Retval` has one input, or else one control input."""

    def __init__(self, library: Library, name: str = "") -> None:
        self.library, self.name = library, name
        self.nodes: dict[str, Node] = {}
        self.arguments: list[str] = []
        self.results: list[Node] = []
        self.uses: list[Any] | None = None  # What `variables.argument_uses` found.

    def copy(self) -> "Graph":
        other = Graph(self.library, self.name)
        other.nodes = {name: node.copy() for name, node in self.nodes.items()}
        other.arguments, other.results = [*self.arguments], [other.nodes[each.name] for each in self.results]
        return other

    def dtype(self, tensor: Tensor) -> int:
        return self.nodes[tensor.node].dtypes[tensor.port]

    def value_dtype(self, tensor: Tensor) -> int:
        return self.dtype(tensor) % REFERENCE

    def fresh_name(self, wanted: str) -> str:
        name, count = wanted, len(self.nodes)
        while name in self.nodes:
            name, count = f"{wanted}_{count}", count + 1
        return name

    def insert(self, name: str, proto: Any, inputs: Iterable[Tensor] = (), controls: Iterable[str] = ()) -> Node:
        signature = op_def_registry.get(proto.op) or self.library.definition(proto.op).signature
        node = self.nodes[name] = Node(name, proto.op, proto, signature, [*inputs], [*controls], [])
        node.dtypes = [dtype for _, _, dtype in node.places(signature.output_arg)]
        return node

    def add(
        self, name: str, op: str, inputs: Iterable[Tensor] = (), controls: Iterable[str] = (), **attrs: Any
    ) -> Tensor:
        """Makes a node, with a name like this one. Returns its first output."""
        proto = node_def_pb2.NodeDef(op=op)
        for each in op_def_registry.get(op).attr:
            if each.name in attrs:
                value = op_def_library.value_to_attr_value(attrs[each.name], each.type, each.name)
                proto.attr[each.name].CopyFrom(value)
        return Tensor(self.insert(self.fresh_name(name), proto, inputs, controls).name)

    def add_argument(self, name: str, dtype: int) -> Tensor:
        argument = self.add(name, ARGUMENT, T=dtype)
        self.arguments.append(argument.node)
        return argument

    def add_results(self, tensors: Iterable[Tensor] = (), targets: Iterable[str] = ()) -> None:
        """Tensors to return, and nodes to run."""
        made = [self.add("a result", RESULT, [each]) for each in tensors]
        made += [self.add("a result", RESULT, controls=[each]) for each in targets]
        self.results += [self.nodes[each.node] for each in made]

    def returned(self) -> list[Tensor]:
        return [tensor for each in self.results for tensor in each.inputs]

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """With these nodes themselves."""
        return reach(names, lambda name: self.nodes[name].predecessors())

    def keep(self, names: set[str]) -> None:
        self.nodes = {name: node for name, node in self.nodes.items() if name in names or node.op == ARGUMENT}

    def ops(self) -> Iterator[Node]:
        return (node for node in self.nodes.values() if node.op not in (ARGUMENT, RESULT))

    def redirect(self, tensors: Mapping[Tensor, Tensor], controls: Mapping[str, str]) -> None:
        for node in self.nodes.values():
            node.inputs = [tensors.get(each, each) for each in node.inputs]
            node.controls = [*dict.fromkeys(controls.get(each, each) for each in node.controls)]


def reach(names: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    waiting = [*names]
    found = set(waiting)
    while waiting:
        for name in neighbours(waiting.pop()):
            if name not in found:
                found.add(name)
                waiting.append(name)
    return found


def read_function(definition: Any, library: Library) -> Graph:
    graph, signature = Graph(library, definition.signature.name), definition.signature
    tensors = {each.name: graph.add_argument(each.name, each.type) for each in signature.input_arg}
    nodes = [graph.insert(graph.fresh_name(proto.name), proto) for proto in definition.node_def]
    names = {node.proto.name: node.name for node in nodes}
    for node in nodes:
        for port, (output, place, _) in enumerate(node.places(node.signature.output_arg)):
            tensors[f"{node.proto.name}:{output}:{place}"] = Tensor(node.name, port)
    for node in nodes:
        node.inputs = [tensors[each] for each in node.proto.input if each[0] != "^"]
        node.controls = [names.get(each[1:], each[1:]) for each in node.proto.input if each[0] == "^"]
    graph.add_results(
        (tensors[definition.ret[each.name]] for each in signature.output_arg),
        (names[definition.control_ret[each]] for each in signature.control_output),
    )
    return graph


def write_function(graph: Graph, name: str) -> Any:
    definition = function_pb2.FunctionDef()
    signature = definition.signature
    signature.name = name
    signature.is_stateful = any(node.signature.is_stateful or node.functions() for node in graph.ops())
    # TensorFlow is strict about the names of arguments.
    names = {each: f"frit_argument_{place}" for place, each in enumerate(graph.arguments)}
    tensors = {Tensor(each): names[each] for each in names}
    for each in graph.arguments:
        signature.input_arg.add(name=names[each], type=graph.dtype(Tensor(each)))
    for node in graph.ops():
        for port, (output, place, _) in enumerate(node.places(node.signature.output_arg)):
            tensors[Tensor(node.name, port)] = f"{node.name}:{output}:{place}"
    for node in graph.ops():
        inputs = [tensors[each] for each in node.inputs] + [f"^{names.get(each, each)}" for each in node.controls]
        node.write(definition.node_def.add(), node.name, inputs)
    for place, tensor in enumerate(graph.returned()):
        signature.output_arg.add(name=f"frit_result_{place}", type=graph.dtype(tensor))
        definition.ret[f"frit_result_{place}"] = tensors[tensor]
    for each in dict.fromkeys(name for result in graph.results for name in result.controls):
        signature.control_output.append(each)
        definition.control_ret[each] = each
    return definition
