"""The fields of a Core ML model's protobuf that hold its ML Program, and the parser that they make."""

from functools import cache
from typing import Any

from pte.core.errors import InvalidProgram, NotSupported

# Each field is its number, its type and its name, and `*` repeats it. A map is a repeated pair.
MESSAGES = {
    "Model": "502 Program program",
    "Program": "2 *NamedFunction functions",
    "NamedFunction": "1 string name, 2 Function function",
    "Function": "1 *Variable inputs, 2 string opset, 3 *NamedBlock blocks",
    "NamedBlock": "1 string opset, 2 Block block",
    "Block": "1 *Variable inputs, 2 *string outputs, 3 *Operation operations",
    "Operation": "1 string kind, 2 *NamedArgument args, 3 *Variable results, 4 *Block blocks, 5 *Attribute attributes",
    "NamedArgument": "1 string name, 2 Argument argument",
    "Argument": "1 *Binding bindings",
    "Binding": "1 string name, 2 Value value",
    "Attribute": "1 string name, 2 Value value",
    "Variable": "1 string name, 2 Type type",
    "Type": "1 TensorType tensor, 5 StateType state",
    "StateType": "1 Type type",
    "TensorType": "1 int32 datatype, 2 int64 rank, 3 *Dimension dimensions",
    "Dimension": "1 Size known",
    "Size": "1 uint64 size",
    "Value": "2 Type type, 3 Immediate immediate, 5 Blob blob",
    "Blob": "1 string file, 2 uint64 offset",
    "Immediate": "1 Elements elements",
    "Elements": "1 Floats floats, 2 Ints ints, 3 Bools bools, 4 Strings strings, 5 Longs longs, 6 Doubles doubles, "
    "7 Bytes bytes",
    "Floats": "1 *float items",
    "Ints": "1 *int32 items",
    "Bools": "1 *bool items",
    "Strings": "1 *string items",
    "Longs": "1 *int64 items",
    "Doubles": "1 *double items",
    "Bytes": "1 bytes items",
}


def parse_program(data: memoryview) -> Any:
    try:
        from google.protobuf.message import DecodeError
    except ImportError:
        raise NotSupported("reading a Core ML payload needs protobuf: pip install 'pte-runtime[coreml]'") from None
    try:
        model = model_class().FromString(bytes(data))
    except (DecodeError, UnicodeError, RecursionError):
        raise InvalidProgram("its protobuf is damaged") from None
    if not model.HasField("program"):
        raise NotSupported("the Core ML payload's model is not an ML Program")
    return model.program


@cache
def model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="mil.proto", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, kind, label in map(str.split, fields.split(",")):
            repeats, kind = kind.startswith("*"), kind.lstrip("*")
            field = message.field.add(name=label, number=int(number))
            field.label = Field.LABEL_REPEATED if repeats else Field.LABEL_OPTIONAL
            if kind in MESSAGES:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
