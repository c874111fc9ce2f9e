"""Compares our field tables with ExecuTorch's schemas. The names differ, so fields are matched by their slots."""

import re
from dataclasses import dataclass
from itertools import zip_longest

from pte.core.scalar_type import ScalarType, ShapeDynamism
from pte.format import bundled, data_map, header, program_tables
from pte.format.flatbuffer import BYTES, F32, POSITION, STRING, U8, Scalar, Table, Union, Unused, Vector
from pte.graph.payloads.fx import tables as fx
from pte.graph.payloads.mps import reading as mps
from pte.graph.payloads.mps import tables as mps_tables
from pte.graph.payloads.vulkan import tables as vulkan
from pte.graph.payloads.xnnpack import reading as xnnpack
from pte.graph.payloads.xnnpack import tables as xnnpack_tables


@dataclass(frozen=True)
class Format:
    """`schema` is a path inside the executorch package, which only an `optional` format's may lack."""

    schema: str
    root: Table
    identifiers: tuple[bytes, ...]
    optional: bool = False


FORMATS = (
    Format("schema/program.fbs", program_tables.PROGRAM, (header.PROGRAM_IDENTIFIER,)),
    Format("extension/flat_tensor/serialize/flat_tensor.fbs", data_map.DATA_FILE, (header.DATA_IDENTIFIER,)),
    Format("devtools/bundled_program/schema/bundled_program_schema.fbs", bundled.BUNDLE, (header.BUNDLE_IDENTIFIER,)),
    Format("backends/xnnpack/serialization/schema.fbs", xnnpack_tables.GRAPH, xnnpack.IDENTIFIERS),
    Format("backends/xnnpack/serialization/runtime_schema.fbs", xnnpack_tables.GRAPH, xnnpack.IDENTIFIERS),
    Format("backends/apple/mps/serialization/schema.fbs", mps_tables.GRAPH, mps.IDENTIFIERS, optional=True),
    Format("backends/vulkan/serialization/schema.fbs", vulkan.GRAPH, vulkan.IDENTIFIERS),
    Format("backends/native/serialization/native_graph.fbs", fx.PROGRAM, fx.IDENTIFIERS),
)
# The numbers that we understand, for each enum that we read. A file's identifier marks one that is its own.
ENUMS = {
    "ScalarType": set(ScalarType),
    ("NPTG", "ScalarType"): set(fx.DATATYPES),
    "TensorShapeDynamism": set(ShapeDynamism),
    "TensorDataLocation": {0, 1},
    "DataLocation": {0, 1},
    "XNNDatatype": set(xnnpack.DATATYPES),
    "MPSDataType": set(mps.DATATYPES),
    "VkDataType": set(vulkan.DATATYPES),
    "OpKind": {fx.CALL, fx.PLACEHOLDER, fx.OUTPUT},
    "OutputKind": {fx.USER_OUTPUT, fx.BUFFER_MUTATION, fx.INPUT_MUTATION},
    "OutputValueKind": {fx.TENSOR, fx.TENSOR_LIST, *fx.NUMBERS},
}
# Fields and enum members that we have no use for, by the reason.
IGNORED = {
    "Every tensor is on the CPU": "ExtraTensorInfo.device_type ExtraTensorInfo.device_index DeviceType.CPU",
    "Only the CUDA backend, which we lack, uses it": "DeviceType.CUDA",
    "A payload's memory is planned with the rest of the graph": "DelegateCall.scratch",
    "No value has this type": """
        XNNDatatype.xnn_datatype_invalid MPSDataType.mps_data_type_invalid MPSDataType.mps_data_type_uint4
        VkDataType.UNSET""",
    "The tensors' own types and sizes say it": """
        PerChannelQuant.num_scales PerChannelGroupQuant.num_scales MPSSoftmax.half_to_float _MPSFull.dtype
        MPSArange.dtype MPSDequantizePerChannelGroup.quant_min MPSDequantizePerChannelGroup.quant_max
        MPSDequantizePerChannelGroup.dtype MPSDequantizePerChannelGroup.group_size
        MPSDequantizePerChannelGroup.output_dtype""",
    "It matters only to training": "MPSEmbedding.padding_idx MPSEmbedding.scale_grad_by_freq MPSEmbedding.sparse",
    "It chooses between two ways to run the same nodes": "MPSGraph.graph_type",
    "The payload's header says it": "MPSGraph.constant_segment",
}
_IGNORED_NAMES = " ".join(IGNORED.values()).split()
# Union members whose name is no part of the schema's.
_OTHER_NAMES = {"Plain": "XNNTensorValue", "PerGroup": "PerChannelGroupQuant", "Size": "SymInt", "Codec": "PackedQuant"}
_OTHER_NAMES |= {"Nothing": "None", "Datatype": "ScalarType"}
_OTHER_NAMES |= {f"{item}s": f"{item}List" for item in ("Int", "Float", "Bool", "Tensor", "OptionalTensor")}
# Each scalar type's format in `struct`. All but bool have two names.
_CODES = {
    **dict(zip(("bool", "byte", "ubyte", "short", "ushort", "int", "uint", "long", "ulong"), "?bBhHiIqQ")),
    **dict(zip(("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"), "bBhHiIqQ")),
    **dict(zip(("float", "double", "float32", "float64"), "fdfd")),
}
# What a field holds whose reading is put off.
_DEFERRED = {POSITION: program_tables.METHOD, BYTES: Vector(U8), xnnpack_tables.FLOATS: Vector(F32)}
# This one holds a table of the kind that is being compared.
_RECURSIVE = fx.INNER_GRAPH


def format_differences(format, schema):
    """A sentence for each."""
    if schema.identifier.encode() not in format.identifiers:
        yield f"its identifier is {schema.identifier!r}, which we refuse"
    yield from dict.fromkeys(_type_differences(schema, "the root", format.root, schema.root))


def _type_differences(schema, place, ours, type):
    ours = _DEFERRED.get(ours, ours)
    stored, members = schema.enums.get(type, (type, {}))
    if isinstance(ours, Table) and type in schema.tables:
        yield from _table_differences(schema, ours, type)
    elif isinstance(ours, Union) and type in schema.unions:
        yield from _union_differences(schema, ours, type)
    elif isinstance(ours, Vector) and type.startswith("["):
        yield from _type_differences(schema, f"an item of {place}", ours.item, type[1:-1])
    elif isinstance(ours, Scalar) and ours.code == _CODES.get(stored):
        for number, name in members.items():
            known = ENUMS.get((schema.identifier, type)) or ENUMS.get(type, ())
            if number not in known and f"{type}.{name}" not in _IGNORED_NAMES:
                yield f"we lack {type}.{name} = {number}"
    elif not (ours is _RECURSIVE or (ours is STRING and type == "string")):
        yield f"{place} is {type}, and we read {_described(ours)}"


def _table_differences(schema, table, type):
    for name, kind, field in zip_longest(table.names, table.kinds, schema.tables[type]):
        if field is None:
            continue  # It is newer than this release, whose files leave it at its default.
        place = f"{type}.{field.name}"
        if kind is None:
            if place not in _IGNORED_NAMES:
                yield f"we lack the field {place}: {field.type}"
        elif re.search(r"\bid:", field.attributes):
            yield f"{place} chooses its slot, so its table's order says nothing"
        elif isinstance(kind, Unused):
            if kind.kind:
                yield from _type_differences(schema, place, kind.kind, field.type)
            elif field.type in schema.unions:
                yield f"{place} is a union, which takes two slots, and we skip one as {name!r}"
        else:
            yield from _type_differences(schema, place, kind, field.type)
            if isinstance(kind, Scalar) and kind.default != _default_of(schema, field):
                yield f"{place} is {field.default or 0} by default, and we take {kind.default}"


def _union_differences(schema, union, type):
    for number, (member, table) in enumerate(schema.unions[type], 1):
        if number not in union.members:
            yield f"we lack {member}, member {number} of {type}"
            continue
        name, ours = union.members[number]
        if _OTHER_NAMES.get(name, name) not in member:
            yield f"member {number} of {type} is {member}, and we read {name}"
        yield from _type_differences(schema, member, ours, table)


def _default_of(schema, field):
    members = schema.enums.get(field.type, ("", {}))[1]
    named = {"": 0, "false": 0, "true": 1, "null": None} | {name: number for number, name in members.items()}
    return named[field.default] if field.default in named else float(field.default)


def _described(kind):
    if isinstance(kind, Scalar):
        return next(name for name, code in _CODES.items() if code == kind.code)
    return "a string" if kind is STRING else f"a {type(kind).__name__.lower()}"
