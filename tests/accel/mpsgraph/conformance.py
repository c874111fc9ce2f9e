"""Compares the binding and the stand-in with a table of Apple's interfaces, and exits with 1 if they differ.

python -m tests.accel.mpsgraph.conformance FOLDER    # which holds mpsgraph_abi.json
"""

import json
import os
import re
import sys
import tempfile
from enum import IntEnum
from functools import partial
from pathlib import Path

import numpy as np

from pte.accel import mpsgraph as mps
from pte.accel.delegation.libraries import library_path
from pte.accel.mpsgraph import descriptors, enums, messages, objc
from pte.accel.mpsgraph.building import Builds
from pte.accel.mpsgraph.operations import Operations
from tests.accel.mpsgraph import samples, test_graph
from tests.accel.mpsgraph.standin import build, runtime

ENUM_NAMES = {
    "DataType": "MPSDataType",
    "Layout": "MPSGraphTensorNamedDataLayout",
    "FftScalingMode": "MPSGraphFFTScalingMode",
}
ENUM_NAMES |= {"ResourceOptions": "MTLResourceOptions", "CommandBufferStatus": "MTLCommandBufferStatus"}
FUNCTION_CODES = {
    "Class": "#",
    "SEL": ":",
    "const char *": "*",
    "void *": "^v",
    "void": "v",
    "BOOL": "B",
    "id<MTLDevice>": "@",
}
# apple-mpsgraph's names that are not ours.
RENAMED = {"as_ptr": "pointer", "constant_f32_slice": "constant", "variable_f32_slice": "variable"}
RENAMED |= {f"{verb}_shared_event_raw": f"{verb}_shared_event" for verb in ("wait_for", "signal")}
# NSObject's protocol declares this for instances, and a class is an instance of its root.
AS_INSTANCE = {"+respondsToSelector:": "-respondsToSelector:"}


def bound_messages():
    found = [item for module in (objc, messages) for item in vars(module).values() if isinstance(item, objc.Message)]
    found += [message for group in messages.EXECUTION.values() for message in group]
    found += [item.message for item in vars(Operations).values() if isinstance(item, Builds)]
    for kind in (item for item in vars(descriptors).values() if isinstance(item, type) and "OWNER" in vars(item)):
        new, setters = descriptors.messages_of(kind)
        found += [new, *(setter for _, setter in setters.values())]
    return found


def declared(table, owner, name):
    while owner and name not in table["classes"][owner]["methods"]:
        owner = table["classes"][owner].get("superclass")
    return table["classes"][owner]["methods"][name] if owner else None


def binding(table):
    for message in bound_messages():
        entry = declared(table, message.owner, message.name) or {}
        ours = f"{message.result}@:{message.arguments}", message.is_owned
        yield f"{message.owner} {message.name}", ours, (entry.get("enc"), entry.get("owned", False))
    for name, (library, result, arguments) in objc.FUNCTIONS.items():
        entry = table["functions"][name]
        theirs = entry["library"], FUNCTION_CODES[entry["ret"]], "".join(FUNCTION_CODES[kind] for kind in entry["args"])
        yield name, (library, result, arguments), theirs
    yield "the libraries", objc.LIBRARIES, table["libraries"]
    platform, sys.platform = sys.platform, "darwin"
    path, sys.platform = library_path("mpsgraph"), platform
    yield "the library on macOS", path, table["libraries"]["MetalPerformanceShadersGraph"]
    for kind in (item for item in vars(enums).values() if isinstance(item, type) and item.__base__ is IntEnum):
        values = table["enums"][ENUM_NAMES.get(kind.__name__, f"MPSGraph{kind.__name__}")]["values"]
        for name, member in kind.__members__.items():
            tail = name.replace("_", "")
            # The shortest name with this ending: INT8 is not UInt8.
            matches = sorted((full for full in values if full.upper().replace("_", "").endswith(tail)), key=len)
            yield f"{kind.__name__}.{name}", [member.value], [values[full] for full in matches[:1]]


def spelling(table, kind):
    """A type of the table, as the stand-in writes it."""
    kind = re.sub(r"const|[ *]", "", table["typedefs"].get(kind.rstrip(" *"), kind))
    for pattern, ours in (
        (r"NSArray<(.*)>", r"[\1]"),
        (r"NSDictionary<MPSGraphTensor,(.*)>", r"{\1}"),
        (r"id<(.*)>", r"\1"),
    ):
        kind = re.sub(pattern, ours, kind)
    return kind


def stand_in(table):
    for entry in runtime.METHODS.values():
        theirs = declared(table, entry.owner, AS_INSTANCE.get(entry.name, entry.name))
        label = f"the stand-in's {entry.owner} {entry.name}"
        yield label, (entry.encoding, entry.owned), theirs and (theirs["enc"], theirs.get("owned", False))
        if theirs:
            yield (
                f"{label}: nil",
                [at for at, kind in enumerate(entry.arguments) if "?" in kind],
                theirs.get("nullable", []),
            )
            kinds = [kind.rstrip("?*") for kind in entry.arguments]
            yield f"{label}: classes", kinds, [spelling(table, kind) for kind in theirs["args"]]
        if theirs and entry.owner.startswith("MPSGraph"):
            yield f"{label}: macOS", entry.since, float(theirs["macos"])
    for name, entry in runtime.CLASSES.items():
        if name.startswith("MPSGraph"):
            yield f"the stand-in's {name}", entry.superclass, table["classes"][name]["superclass"]
    for name, (code, count) in runtime.ENUMERATIONS.items():
        values = set(table["enums"][name]["values"].values())
        yield f"the stand-in's {name}", (code, set(range(count)) - values), (table["enums"][name]["enc"], set())
    for value, (name, _) in runtime.DATA_TYPES.items():
        yield f"the stand-in's {name}", value, table["enums"]["MPSDataType"]["values"][f"MPSDataType{name}"]


def counterpart_calls():
    """For each function that sends something, a call of ours alone, on what it needs."""
    graph, x, y, targets = test_graph.difference()
    device, executable, fed = (
        mps.MetalDevice(),
        test_graph.compiled(),
        [*map(test_graph.data, (samples.M, samples.ROW))],
    )
    queue, event, feeds = device.new_command_queue(), device.new_shared_event(), [*map(mps.Feed, (x, y), fed)]
    variable, shaped = graph.variable(samples.ROW), mps.ShapedType([1], x.data_type)
    descriptions = [mps.FeedDescription(tensor, tensor.shape, tensor.data_type) for tensor in (x, y)]
    receivers = {"Graph": graph, "Executable": executable, "ShapedType": shaped, "GraphType": shaped.as_graph_type()}
    receivers |= {"Operation": variable.operation, "VariableOp": variable.operation.as_variable()}
    arguments = {name: samples.realised(graph, args) for name, (args, _) in samples.SAMPLES.items()} | {
        "placeholder": [[1], x.data_type],
        "constant": [np.ones(1, np.float32)],
        "variable": [np.ones(1, np.float32)],
        "read_variable": [variable],
        "assign_variable": [variable, y],
        "Graph.run": [feeds, targets],
        "run_with_command_queue": [queue, feeds, targets],
        "compile": [device, descriptions, targets],
        "Executable.run": [queue, fed],
        "wait_for_shared_event": [event, 0],
        "signal_shared_event": [event, mps.ExecutionStage.COMPLETED, 1],
        "Pooling2DDescriptor.new": [2, 2],
        "CreateSparseDescriptor.new": samples.CSR.args,
    }

    def prepared(owner, name):
        kind, args = getattr(mps, owner), arguments.get(f"{owner}.{name}", arguments.get(name, []))
        if name == "new":
            return partial(kind, *args)
        receiver = receivers.get(owner) or kind()
        member = getattr(kind, name)
        return (
            partial(member.fget, receiver) if isinstance(member, property) else partial(getattr(receiver, name), *args)
        )

    return prepared


def prior_art(table):
    prepared = counterpart_calls()
    for functions in table["prior_art"].values():
        for function, wanted in functions.items():
            owner, _, name = function.partition("::")
            owner, name = owner.removesuffix("Info"), RENAMED.get(name, name)
            exists = hasattr(mps, owner) and (name in ("", "new") or hasattr(getattr(mps, owner), name))
            yield f"{function} has a counterpart", exists, True
            if exists and wanted:
                call, runtime.state.log = prepared(owner, name), []
                call()
                sent = {(base, entry.name) for kind, entry in runtime.state.log for base in runtime.lineage(kind)}
                yield f"what {function} does not send", {*map(tuple, wanted)} - sent, set()


def main(folder):
    table = json.loads((Path(folder) / "mpsgraph_abi.json").read_text())
    os.environ.pop("PTE_MPSGRAPH_LIBRARY", None)
    facts = [*binding(table)]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PTE_MPSGRAPH_LIBRARY"] = str(build.build(scratch))
        facts += [*prior_art(table), *stand_in(table)]
    differences = [f"{label}: {ours}, but the table has {theirs}" for label, ours, theirs in facts if ours != theirs]
    print(*differences, f"MPSGraph: {len(facts)} facts compared, {len(differences)} differ", sep="\n")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
