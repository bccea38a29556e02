"""Drives the C API's graph builder from Python."""

import ctypes

import numpy as np
from c_programs import Buffer, Program

from frit._library import function, make
from frit._runtime import Ints, Type, context


class Window(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        *((name, Ints) for name in ("strides", "padding_low", "padding_high", "dilations", "input_dilations")),
        ("groups", ctypes.c_int64),
        ("same", ctypes.c_bool),
    )


def window(**fields):
    lists = {name: Ints.of(value) if isinstance(value, tuple) else value for name, value in fields.items()}
    return ctypes.pointer(Window(ctypes.sizeof(Window), **lists))


def handles(tensors):
    return (ctypes.c_void_p * len(tensors))(*tensors)


def to_c(value):
    if isinstance(value, np.dtype):
        return Type.of(value, ()).dtype
    kinds = {tuple: Ints.of, list: handles, float: ctypes.c_double, int: ctypes.c_int64}
    return kinds.get(type(value), lambda same: same)(value)


class Graph:
    """`graph.add(x, y)` is `frit_op_add(x, y)`. A tuple is a frit_ints, and a list is one of tensors."""

    def __init__(self):
        self.handle, self.arguments = make("graph_create"), []

    def __del__(self):
        function("graph_destroy", None)(self.handle)

    def __getattr__(self, op):
        return lambda *arguments: ctypes.c_void_p(function(f"op_{op}")(*map(to_c, arguments)))

    def given(self, array):
        self.arguments.append(np.asarray(array))
        return self.parameter(self.handle, Type.of(self.arguments[-1].dtype, self.arguments[-1].shape))

    def gradients(self, of, inputs):
        found = handles([None] * len(inputs))
        function("graph_gradients", None)(of, handles(inputs), len(inputs), found)
        return [ctypes.c_void_p(each) for each in found]

    def call(self, source, inputs, count=1):
        results, copy = handles([None] * count), ctypes.create_string_buffer(bytes(source), len(source))
        size = ctypes.c_size_t(len(source))
        function("graph_call", None)(self.handle, copy, size, handles(inputs), len(inputs), results, count)
        ctypes.memset(copy, 0, size.value)  # The graph must not need the bytes again.
        return [ctypes.c_void_p(each) for each in results]

    def build(self, results):
        program = Program(make("graph_compile", self.handle, context(), handles(results), len(results), None))
        return lambda arguments: [each.view() for each in program.run([Buffer.borrow(a) for a in arguments])]

    def evaluate(self, *results):
        return self.build(results)(self.arguments)
