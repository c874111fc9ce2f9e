"""The fields of an fx payload's flatbuffer."""

from pte.core.scalar_type import ScalarType
from pte.format.flatbuffer import (
    BOOL,
    F64,
    I8,
    I32,
    I64,
    STRING,
    UNUSED,
    Reference,
    Scalar,
    Table,
    Union,
    Unused,
    Vector,
)

IDENTIFIERS = (b"NPTG",)
# The last three are not ExecuTorch's numbers.
DATATYPES = {number: ScalarType(number) for number in (*range(8), 11, 15)}
DATATYPES |= {16: ScalarType.UINT16, 17: ScalarType.UINT32, 18: ScalarType.UINT64}
CALL, PLACEHOLDER, OUTPUT = range(3)
USER_OUTPUT, BUFFER_MUTATION, INPUT_MUTATION = range(3)
TENSOR, TENSOR_LIST, *NUMBERS = range(5)
# Where a graph lies, which is read when its branch is.
INNER_GRAPH = Reference()


def _list(item: Scalar | Reference) -> Vector:
    return Vector(item, "MAX_LIST_LENGTH")


_AFFINE = Table(
    "Affine", scales=STRING, scale_type=I8, least=I32, most=I32, group_size=I32, zero_points=STRING, zero_type=I8
)
_META = Table(
    "Meta",
    datatype=I8,
    sizes=Vector(Table("Range", least=I64, most=Scalar("q", -1)), "MAX_RANK", "axes"),
    dim_order=Vector(I32, "MAX_RANK", "axes"),
    quantization=Table("Quantization", scheme=Union("scheme", Affine=_AFFINE, Codec=Table("Codec", name=STRING))),
)
_CONTENT = Union(
    "kind of argument",
    Tensor=Table("TensorName", name=STRING),
    Nothing=Table("Nothing"),
    Int=Table("IntArgument", value=I64, name=STRING),
    Float=Table("FloatArgument", value=F64, name=STRING),
    Bool=Table("BoolArgument", value=BOOL, name=STRING),
    String=Table("StringArgument", value=STRING),
    Datatype=Table("DatatypeArgument", value=I8),
    Ints=Table("Ints", values=_list(I64), names=_list(STRING)),
    Floats=Table("Floats", values=_list(F64)),
    Bools=Table("Bools", values=_list(BOOL)),
    Tensors=Table("Tensors", names=_list(STRING)),
    OptionalTensors=Table("OptionalTensors", names=_list(STRING), present=_list(BOOL)),
    Graph=Table("GraphArgument", label=Unused(STRING), position=INNER_GRAPH),
)
_NODE = Table(
    "FxNode",
    name=STRING,
    kind=I8,
    target=STRING,
    args=_list(Table("FxArgument", name=Unused(STRING), holder=Table("Holder", content=_CONTENT), mutated=BOOL)),
    results=_list(Table("FxResult", name=STRING, alias_of=Unused(STRING), kind=I8, names=_list(STRING))),
    notes=Unused(Vector(Table("Note", key=STRING, value=STRING))),
)
GRAPH = Table(
    "FxGraph",
    nodes=Vector(_NODE, "MAX_INSTRUCTIONS", "nodes"),
    inputs=Vector(STRING, "MAX_INPUTS", "inputs"),
    outputs=Vector(STRING, "MAX_OUTPUTS", "outputs"),
    tensors=Vector(Table("FxTensor", name=STRING, meta=_META), "MAX_VALUES", "values"),
)
_METHOD = Table(
    "FxMethod",
    name=Unused(STRING),
    graph=GRAPH,
    constants=Vector(Table("FxConstant", name=STRING, key=STRING, meta=_META, kind=UNUSED, mutated=BOOL), "MAX_VALUES"),
    outputs=Vector(Table("FxOutput", name=STRING, kind=I8, target=STRING), "MAX_OUTPUTS", "outputs"),
    buffers=Vector(Table("FxBuffer", name=STRING, key=STRING), "MAX_VALUES"),
)
PROGRAM = Table("FxProgram", version=STRING, methods=Vector(_METHOD, "MAX_METHODS", "methods"))
