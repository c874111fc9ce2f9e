"""Checks the binding against tables of NNAPI's interface, and the stand-in against Android's own test vectors.

    python -m tests.accel.nnapi.conformance FOLDER

The folder has nnapi_abi.json and nnapi_vectors.json.
"""

import ctypes
import json
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from pte.accel import nnapi
from pte.accel.nnapi import prototypes
from tests.accel.nnapi.stand_in_library import build

# Each enumeration's name in the table, and the word that the binding leaves out of its members' names.
ENUMS = {
    nnapi.Type: ("OperandCode", ""),
    nnapi.Operation: ("OperationCode", ""),
    nnapi.Result: ("ResultCode", ""),
    nnapi.ExecutePreference: ("PreferenceCode", ""),
    nnapi.ExecutePriority: ("PriorityCode", "PRIORITY_"),
    nnapi.Duration: ("DurationCode", "DURATION_"),
    nnapi.DeviceType: ("DeviceTypeCode", "DEVICE_"),
    nnapi.FeatureLevel: ("FeatureLevelCode", "FEATURE_"),
    nnapi.Fuse: ("FuseCode", "FUSED_"),
    nnapi.Padding: ("PaddingCode", "PADDING_"),
}
STRUCTS = {
    "ANeuralNetworksOperandType": prototypes.OperandTypeStruct,
    "ANeuralNetworksSymmPerChannelQuantParams": prototypes.SymmPerChannelQuantParamsStruct,
}
DTYPES = {"FLOAT32": np.float32, "INT32": np.int32, "BOOL": np.bool_, "QUANT8_ASYMM": np.uint8}


def c_type(spelling, abi):
    name = spelling.replace("const", "").replace(" ", "")
    name = abi["typedefs"].get(name, name)
    if name == "char*":
        return ctypes.c_char_p
    if name.endswith("*"):
        is_opaque = name[:-1] in ("void", *abi["opaque"], *abi["external_opaque"])
        return ctypes.c_void_p if is_opaque else ctypes.POINTER(c_type(name[:-1], abi))
    if name in ("void", *STRUCTS):
        return STRUCTS.get(name)
    return getattr(ctypes, f"c_{name if name == 'size_t' else name.removesuffix('_t')}")


def layout(fields, pointer):
    """The size and the offsets, where pointers are as wide as this integer type."""
    members = [(name, pointer if hasattr(kind, "contents") else kind) for name, kind in fields]
    dtype = np.dtype(members, align=True)
    return dtype.itemsize, [dtype.fields[name][1] for name in dtype.names]


def interface_facts(abi):
    """What each is about, what the binding says, and what the table says."""
    for name, prototype in prototypes.PROTOTYPES.items():
        listed = abi["functions"][prototypes.PREFIX + name]
        arguments = tuple(c_type(kind, abi) for kind, _ in listed["args"])
        yield "functions", name, prototype, prototypes.Prototype(listed["api"], arguments, c_type(listed["ret"], abi))
    for enum, (key, word) in ENUMS.items():
        listed = {name.removeprefix("ANEURALNETWORKS_").replace(word, ""): n for name, n in abi["enums"][key].items()}
        for name in (listed.keys() | enum.__members__.keys()) - {"FEATURE_LEVEL_TOO_LOW"}:
            yield "enum values", name, enum.__members__.get(name), listed.get(name)
    for name, value in abi["enums"]["anonymous"].items():
        yield "enum values", name, getattr(nnapi, name.removeprefix("ANEURALNETWORKS_")), value
    for name, struct in STRUCTS.items():
        size, fields = abi["structs"][name]["size"], abi["structs"][name]["fields"]
        yield "structs", name, list(struct._fields_), [(field["name"], c_type(field["type"], abi)) for field in fields]
        for model, pointer in (("lp64", np.uint64), ("ilp32", np.uint32)):
            listed = size[model], [field["offset"][model] for field in fields]
            yield "struct layouts", f"{name} on {model}", layout(struct._fields_, pointer), listed


def array_of(operand):
    dtype = DTYPES.get(operand["type"].removeprefix("TENSOR_"), np.int8)
    return np.array(operand["value"], dtype) if operand.get("value") else None


def type_of(operand):
    channels = None
    if "channel_scales" in operand:
        channels = nnapi.SymmPerChannelQuantParams(operand["channel_scales"], operand["channel_dim"])
    numbers = operand.get("dims", ()), operand.get("scale", 0), operand.get("zero_point", 0)
    return nnapi.OperandType(nnapi.Type[operand["type"]], *numbers, channels)


def run_vector(case, tolerances):
    """Raises unless the outputs are the expected ones."""
    operands = case["operands"]
    with nnapi.Model() as model:
        for index, operand in enumerate(operands):
            model.add_operand(type_of(operand))
            if index not in case["inputs"] + case["outputs"]:
                model.set_operand_value(index, array_of(operand))
        for operation in case["operations"]:
            model.add_operation(nnapi.Operation[operation["op"]], operation["inputs"], operation["outputs"])
        model.identify_inputs_and_outputs(case["inputs"], case["outputs"])
        model.finish()
        with nnapi.Compilation(model) as compilation:
            compilation.finish()
            execution = nnapi.Execution(compilation)
    with execution:
        for place, index in enumerate(case["inputs"]):
            execution.set_input(place, array_of(operands[index]))
        results = [np.zeros_like(array_of(operands[index])) for index in case["outputs"]]
        for place, result in enumerate(results):
            execution.set_output(place, result)
        execution.compute()
    for index, result in zip(case["outputs"], results):
        limits = tolerances.get(result.dtype.name, tolerances["quant8"])
        np.testing.assert_allclose(
            result.astype(float), array_of(operands[index]), limits.get("rtol", 0), limits["atol"]
        )


def emitted_operations():
    """All that the lowerings name, and those that the builder adds between them."""
    sources = (Path(nnapi.__file__).parent / "lowering").glob("*.py")
    named = {name for path in sources for name in re.findall(r"\bOperation\.([A-Z]\w+)", path.read_text())}
    return named | {"RESHAPE", "TRANSPOSE", "DEQUANTIZE"}


def vector_differences(vectors):
    emitted, ran, others = emitted_operations(), Counter(), Counter()
    for case in vectors["cases"]:
        names = {operation["op"] for operation in case["operations"]}
        (ran if names <= emitted else others).update(names)
        if names <= emitted:
            try:
                run_vector(case, vectors["tolerance"])
            except (nnapi.NnapiError, AssertionError) as error:
                yield f"{case['name']}: {error}"
    yield from (f"{name} has no vectors" for name in emitted - ran.keys())
    print(f"{ran.total()} vectors: all those of the {len(emitted)} operations that the backend emits")
    print(f"{others.total()} more are of operations that it never emits: {', '.join(sorted(others))}")


def main(folder):
    abi, vectors = (json.loads((Path(folder) / f"nnapi_{name}.json").read_text()) for name in ("abi", "vectors"))
    facts = list(interface_facts(abi))
    differences = [f"{name}: {ours}, but the table has {theirs}" for _, name, ours, theirs in facts if ours != theirs]
    print(", ".join(f"{count} {kind}" for kind, count in Counter(kind for kind, *_ in facts).items()))
    with tempfile.TemporaryDirectory() as scratch:
        stand_in = build(Path(scratch) / "libneuralnetworks.so")
        os.environ["PTE_NNAPI_LIBRARY"] = stand_in.path
        differences += vector_differences(vectors)
    if stand_in.live_objects or stand_in.take_violations():
        differences.append("an object leaked, or was misused")
    print(*differences, f"{len(differences)} differences", sep="\n")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
