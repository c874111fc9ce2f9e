"""Writes Core ML payloads that no exporter does.

    mil = Mil()
    mil.output(mil.call("relu", np.zeros(3, np.float32), x=mil.input(np.zeros(3, np.float32))))

An array stands for a type and its sizes, or is a constant.
"""

import json
from dataclasses import dataclass

import numpy as np

from pte.graph.payloads.coreml.messages import model_class
from tests.builder import MethodBuilder, program_bytes

_DATATYPES = {"bool": 1, "float16": 10, "float32": 11, "int8": 21, "int32": 23, "uint8": 31}
_STRING = 2


@dataclass(frozen=True)
class Variable:
    name: str
    like: np.ndarray


class Mil:
    def __init__(self, opset="CoreML8"):
        self.model = model_class()()
        self.function = self.model.program.functions.add(name="main").function
        self.function.opset = opset
        self.block = self.function.blocks.add(opset=opset).block
        self.inputs, self.outputs = [], []

    def input(self, like):
        self.inputs.append(_declared(self.function.inputs, f"input_{len(self.inputs)}", like))
        return self.inputs[-1]

    def call(self, kind, *results, **args):
        """A tuple is an argument with several values. Gives one variable, or a list of them."""
        operation = self.block.operations.add(kind=kind)
        for name, given in args.items():
            bindings = operation.args.add(name=name).argument.bindings
            for value in given if isinstance(given, tuple) else (given,):
                if isinstance(value, Variable):
                    bindings.add(name=value.name)
                else:
                    _store(bindings.add().value, value)
        prefix = f"{kind}_{len(self.block.operations)}"
        variables = [_declared(operation.results, f"{prefix}_{at}", like) for at, like in enumerate(results)]
        return variables[0] if len(variables) == 1 else variables

    def output(self, *variables):
        self.outputs += variables

    def payload(self):
        names = {"inputNames": [v.name for v in self.inputs], "outputNames": [v.name for v in self.outputs]}
        return archive(self.model.SerializeToString(), b"", names)

    def add_call(self, method, payload=None):
        inputs = [method.input(str(v.like.dtype), v.like.shape) for v in self.inputs]
        outputs = tuple(method.tensor(str(v.like.dtype), v.like.shape) for v in self.outputs)
        method.output(*method.delegate("CoreMLBackend", payload or self.payload(), *inputs, out=outputs))

    def program(self, payload=None):
        method = MethodBuilder()
        self.add_call(method, payload)
        return program_bytes(method)


def archive(model, weights, metadata, package="model.mlpackage"):
    folder = {"com.apple.CoreML": {"model.mlmodel": model, "weights": {"weight.bin": weights}}}
    data, nodes = bytearray(), []

    def add(name, content):
        is_folder = isinstance(content, dict)
        children = {child: add(child, inner) for child, inner in content.items()} if is_folder else {}
        region = {"offset": len(data), "size": 0 if is_folder else len(content)}
        data.extend(b"" if is_folder else content)
        nodes.append({"children": children, "dataRegion": region, "kind": int(is_folder), "name": name})
        return len(nodes) - 1

    add("lowered_module", {"metadata.json": json.dumps(metadata).encode(), package: {"Data": folder}})
    return bytes(data) + json.dumps({"nodes": nodes}).encode()[::-1]


def _describe(type, array):
    type.tensor.datatype, type.tensor.rank = _DATATYPES[array.dtype.name], array.ndim
    for size in array.shape:
        type.tensor.dimensions.add().known.size = size


def _declared(variables, name, like):
    _describe(variables.add(name=name).type, like)
    return Variable(name, like)


def _store(value, given):
    if isinstance(given, str):
        value.type.tensor.datatype = _STRING
        value.immediate.elements.strings.items.append(given)
        return
    array = np.asarray(given)
    array = array.astype({"int64": "int32", "float64": "float32"}.get(array.dtype.name, array.dtype))
    _describe(value.type, array)
    value.immediate.elements.bytes.items = array.tobytes()
