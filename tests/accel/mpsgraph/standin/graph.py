"""The stand-in's graph, tensors, descriptors and executables, and their evaluation."""

import math
import os
from types import SimpleNamespace

import numpy as np

from tests.accel.mpsgraph.standin import system
from tests.accel.mpsgraph.standin.runtime import DATA_TYPES, Instance, declare, expect, faults, instances_in, method

SHAPE, TENSOR, DATA = "[NSNumber]", "MPSGraphTensor", "MPSGraphTensorData"
SHORT = {
    "T": TENSOR,
    "S": SHAPE,
    "Layout": "MPSGraphTensorNamedDataLayout",
    "Style": "MPSGraphPaddingStyle",
    "U": "NSUInteger",
    "I": "NSInteger",
    "Type": "MPSDataType",
}

declare("MPSGraphObject")
for name in ("", "Device", "Tensor", "TensorData", "Operation", "Type"):
    declare(f"MPSGraph{name}", "MPSGraphObject")
declare("MPSGraphExecutable", "MPSGraphObject", 12)
declare("MPSGraphShapedType", "MPSGraphType")
declare("MPSGraphVariableOp", "MPSGraphOperation")


def spelled(signature):
    return " ".join(
        SHORT.get(kind.rstrip("?"), kind.rstrip("?")) + "?" * kind.endswith("?") for kind in signature.split()
    )


def type_code(dtype):
    return next(code for code, (_, known) in DATA_TYPES.items() if np.dtype(known) == dtype)


def descriptor(name, since, **groups):
    """Each keyword is a type, and lists the fields that have it as `name` or `name@version`. None has a default."""
    declare(f"MPSGraph{name}", "MPSGraphObject", since)
    for kind, fields in groups.items():
        for field, _, version in (field.partition("@") for field in fields.split()):
            setter = f"-set{field[0].upper()}{field[1:]}:"
            add = method(f"MPSGraph{name}", setter, spelled(f"void {kind}"), float(version or since))
            add(lambda self, value, field=field: setattr(self, field, value))


def node(graph, function, args, name=None, kind="MPSGraphOperation", **fields):
    for tensor in instances_in(args):
        expect(tensor.graph is graph, "a tensor of another graph was given")
    tensor = Instance(
        TENSOR, operation=Instance(kind, name=name or "unnamed"), inputs=args, function=function, **fields
    )
    # Neither keeps the graph alive.
    tensor.graph, tensor.operation.tensor, tensor.serial = graph, tensor, len(graph.held)
    graph.hold(last=tensor)
    return tensor


def frozen(arg):
    """An operation copies its descriptor."""
    if isinstance(arg, Instance) and arg.kind != TENSOR:
        return arg.data if arg.kind == "NSData" else SimpleNamespace(**vars(arg))
    return arg


def operation(selector, signature, since=11, results=1):
    """A decorator for a function on arrays. The signature leaves out the result, and the name if there is one."""
    is_named = selector.endswith("name:")

    def add(function):
        def build(graph, *args):
            name, args = args[-1] if is_named else None, [*map(frozen, args[: len(args) - is_named])]
            if results == 1:
                return node(graph, function, args, name)
            return [node(graph, lambda *a, at=at: function(*a)[at], args, name) for at in range(results)]

        result = TENSOR if results == 1 else f"[{TENSOR}]"
        method("MPSGraph", f"-{selector}", spelled(f"{result} {signature}" + " NSString?" * is_named), since)(build)
        return function

    return add


def evaluate(targets, feeds):
    """`feeds` gives a placeholder's array."""
    needed, waiting = set(), list(targets)
    while waiting:
        if (tensor := waiting.pop()) not in needed:
            needed.add(tensor)
            waiting += instances_in(tensor.inputs)
    values = {}

    def value(arg):
        return [*map(value, arg)] if isinstance(arg, list) else values[arg] if isinstance(arg, Instance) else arg

    for tensor in sorted(needed, key=lambda tensor: tensor.serial):
        expect(tensor.graph.count, "a tensor was used after its graph was deallocated")
        with np.errstate(all="ignore"):
            values[tensor] = np.asarray(tensor.function(*value(tensor.inputs)) if tensor.function else feeds(tensor))
        expect(values[tensor].dtype != np.float64, "the stand-in computed in float64")
    return [values[tensor] for tensor in targets]


def run(targets, operations, feeds):
    if "abort" in faults():
        os.abort()
    for tensor, data in feeds.items():
        shape = data.array.shape if tensor.shape is None else tensor.shape
        fits = all(size in (-1, n) for size, n in zip(shape, data.array.shape, strict=True))
        expect(fits and data.array.dtype == tensor.dtype, f"{tensor.shape} was fed {data.array.shape}")
    arrays = evaluate([*targets, *(op.tensor for op in operations or ())], lambda tensor: feeds[tensor].array)
    is_wrong = "wrong" in faults()
    return [array + array.dtype.type(is_wrong) if is_wrong else array.copy() for array in arrays[: len(targets)]]


def described(descriptor, work):
    """Nothing else runs meanwhile, so an event that is not yet signalled would never be."""
    events = getattr(descriptor, "events", [])
    expect(all(event.value >= value for waits, event, value in events if waits), "waiting for an event never ends")
    result = work()
    for waits, event, value in events:
        event.value = event.value if waits else value
    return result


def run_graph(self, feeds, targets, operations):
    values = [Instance(DATA, array=array) for array in run(targets, operations, feeds)]
    return Instance("NSDictionary", keys=targets, values=values)


def run_graph_async(self, queue, feeds, targets, operations, descriptor):
    expect(descriptor.waitUntilCompleted, "the results would be read before they are ready")
    return described(descriptor, lambda: run_graph(self, feeds, targets, operations))


def compile_graph(self, device, feeds, targets, operations, descriptor):
    """The executable takes its feeds, and gives its results, in an order of its own."""
    if "compile" in faults():
        return None
    order = {"feeds": rotated([*feeds]), "targets": rotated(targets)}
    types = {tensor: (shaped.shape, shaped.dtype) for tensor, shaped in feeds.items()}
    return Instance("MPSGraphExecutable", types=types, operations=operations, **order)


def rotated(items):
    return [*items[1:], *items[:1]]


def execute(self, inputs, results):
    for tensor, data in zip(self.feeds, inputs, strict=True):
        expect(self.types[tensor] == ([*data.array.shape], data.array.dtype), "an input is not of the compiled type")
    arrays = run(self.targets, self.operations, dict(zip(self.feeds, inputs)))
    if results is None:
        return [Instance(DATA, array=array) for array in arrays]
    for data, array in zip(results, arrays, strict=True):
        expect(
            (data.array.shape, data.array.dtype) == (array.shape, array.dtype),
            f"a result is {array.dtype} {array.shape}",
        )
        data.array[...] = array
    return results


def encode(self, commands, inputs, results, descriptor):
    """As the framework may, this commits the work and goes on in a new buffer."""
    commands.root.hold(used=[self, inputs, results]).work.append(lambda: execute(self, inputs, results))
    system.commit(commands)
    commands.hold(root=system.command_buffer())
    return results


def array_of(memory, shape, dtype):
    expect(min(shape, default=1) > 0, f"a tensor cannot have the shape {shape}")
    return np.frombuffer(memory, dtype, math.prod(shape)).reshape(shape)


def example(tensor):
    """What it holds when every placeholder is zero."""
    return evaluate([tensor], lambda leaf: np.zeros([abs(size) for size in leaf.shape or [1]], leaf.dtype))[0]


def shape_of(tensor):
    if tensor.function is None:
        return tensor.shape
    leaves = [item for item in tensor.graph.held if item.function is None]
    is_open = instances_in(tensor.inputs) and any(leaf.shape is None or -1 in leaf.shape for leaf in leaves)
    return None if is_open else [size or -1 for size in example(tensor).shape]


def variable(graph, data, shape, dtype, name):
    array = array_of(data.data, shape, dtype).copy()
    return node(graph, lambda: array, [], name, "MPSGraphVariableOp")


def assign(graph, target, value, name):
    expect(target.operation.kind == "MPSGraphVariableOp", "only a variable can be assigned")
    return node(graph, lambda array, new: np.copyto(array, new, "no") or array, [target, value], name).operation


def define(owner, name, signature, function, since=11, owned=False):
    method(f"MPSGraph{owner}", name, spelled(signature), since, owned)(function)


RUN = f"{{{DATA}}} [{TENSOR}] [MPSGraphOperation]?"
EXECUTE = f"[{DATA}] [{DATA}]? MPSGraphExecutableExecutionDescriptor?"
descriptor(
    "CompilationDescriptor", 12, MPSGraphOptimization="optimizationLevel@12.3", BOOL="waitForCompilationCompletion@13"
)
for name, since in (("ExecutionDescriptor", 11), ("ExecutableExecutionDescriptor", 12)):
    descriptor(name, since, BOOL="waitUntilCompleted")
    for selector, signature, waits in (
        ("-waitForEvent:value:", "void MTLSharedEvent uint64_t", True),
        ("-signalEvent:atExecutionEvent:value:", "void MTLSharedEvent MPSGraphExecutionStage uint64_t", False),
    ):

        def add_event(self, event, *rest, waits=waits):
            self.hold(events=[*getattr(self, "events", []), [waits, event, rest[-1]]])

        define(name, selector, signature, add_event, 13)

define("Device", "+deviceWithMTLDevice:", "id MTLDevice", lambda kind, device: Instance(kind, device=device))
define("Tensor", "-shape", "S?", shape_of)
define("Tensor", "-dataType", "Type", lambda self: type_code(example(self).dtype))
define("Tensor", "-operation", "MPSGraphOperation", lambda self: self.operation)
define("Operation", "-name", "NSString", lambda self: self.name)
define("VariableOp", "-shape", "S", lambda self: self.tensor.function().shape)
define("VariableOp", "-dataType", "Type", lambda self: type_code(self.tensor.function().dtype))
define(
    "ShapedType", "-initWithShape:dataType:", "id S? Type", lambda self, s, t: self.hold(shape=s, dtype=t), owned=True
)
define("ShapedType", "-shape", "S?", lambda self: self.shape)
define("ShapedType", "-dataType", "Type", lambda self: type_code(self.dtype))
define(
    "TensorData",
    "-initWithDevice:data:shape:dataType:",
    "id MPSGraphDevice NSData S Type",
    lambda self, device, data, *type: self.hold(array=array_of(bytearray(data.data), *type)),
    owned=True,
)
define(
    "TensorData",
    "-initWithMTLBuffer:shape:dataType:",
    "id MTLBuffer S Type",
    lambda self, buffer, *type: self.hold(buffer=buffer, array=array_of(buffer.memory, *type)),
    owned=True,
)
define("TensorData", "-shape", "S", lambda self: self.array.shape)
define("TensorData", "-dataType", "Type", lambda self: type_code(self.array.dtype))
define("TensorData", "-mpsndarray", "MPSNDArray", lambda self: Instance("MPSNDArray", array=self.array))
define(
    "",
    "-placeholderWithShape:dataType:name:",
    "T S? Type NSString?",
    lambda self, shape, dtype, name: node(self, None, [], name, shape=shape, dtype=dtype),
)
define("", "-variableWithData:shape:dataType:name:", "T NSData S Type NSString?", variable)
define("", "-assignVariable:withValueOfTensor:name:", "MPSGraphOperation T T NSString?", assign)
define("", "-runWithFeeds:targetTensors:targetOperations:", f"{{{DATA}}} {RUN}", run_graph)
define(
    "",
    "-runWithMTLCommandQueue:feeds:targetTensors:targetOperations:",
    f"{{{DATA}}} MTLCommandQueue {RUN}",
    lambda self, queue, *rest: run_graph(self, *rest),
)
define(
    "",
    "-runAsyncWithMTLCommandQueue:feeds:targetTensors:targetOperations:executionDescriptor:",
    f"{{{DATA}}} MTLCommandQueue {RUN} MPSGraphExecutionDescriptor?",
    run_graph_async,
)
define(
    "",
    "-compileWithDevice:feeds:targetTensors:targetOperations:compilationDescriptor:",
    f"MPSGraphExecutable MPSGraphDevice? {{MPSGraphShapedType}} [{TENSOR}] [MPSGraphOperation]? "
    "MPSGraphCompilationDescriptor?",
    compile_graph,
    12,
)
define("Executable", "-feedTensors", f"[{TENSOR}]?", lambda self: self.feeds, 12)
define("Executable", "-targetTensors", f"[{TENSOR}]?", lambda self: self.targets, 12)
define(
    "Executable",
    "-runWithMTLCommandQueue:inputsArray:resultsArray:executionDescriptor:",
    f"[{DATA}] MTLCommandQueue {EXECUTE}",
    lambda self, queue, inputs, results, descriptor: described(descriptor, lambda: execute(self, inputs, results)),
    12,
)
define(
    "Executable",
    "-encodeToCommandBuffer:inputsArray:resultsArray:executionDescriptor:",
    f"[{DATA}] MPSCommandBuffer {EXECUTE}",
    encode,
    12,
)
