"""The fields of a Vulkan payload's flatbuffer."""

from pte.core.scalar_type import ScalarType
from pte.format.flatbuffer import (
    BOOL,
    F64,
    I8,
    I32,
    I64,
    STRING,
    U32,
    U64,
    UNUSED,
    Scalar,
    Table,
    Union,
    Unused,
    Vector,
)

IDENTIFIERS = (b"VK00",)
DATATYPES = dict(
    enumerate(ScalarType[name] for name in ["BOOL", "UINT8", "INT8", "INT32", "FLOAT16", "FLOAT32", "FLOAT64", "INT64"])
)


def _list(name: str, item: Scalar) -> Table:
    return Table(name, items=Vector(item, "MAX_LIST_LENGTH"))


# The fields that are not read say how a GPU holds the tensor.
_TENSOR = Table(
    "VulkanTensor",
    datatype=I8,
    dims=Vector(U32, "MAX_RANK", "axes"),
    constant=I32,
    memory_object=UNUSED,
    storage=UNUSED,
    layout=UNUSED,
    staging_datatype=UNUSED,
)
_CONTENT = Union(
    "kind of value",
    Null=Table("VulkanNull"),
    Int=Table("VulkanInt", value=I64),
    Double=Table("VulkanDouble", value=F64),
    Bool=Table("VulkanBool", value=BOOL),
    Tensor=_TENSOR,
    IntList=_list("VulkanInts", I64),
    DoubleList=_list("VulkanDoubles", F64),
    BoolList=_list("VulkanBools", BOOL),
    ValueList=_list("VulkanValues", I32),
    String=Table("VulkanString", value=STRING),
    Size=Table("VulkanSize", value=I32),
)
_BYTES = Table("VulkanBytes", offset=U64, size=U64, key=STRING)
GRAPH = Table(
    "VulkanGraph",
    version=Unused(STRING),
    calls=Vector(
        Table("VulkanCall", number=UNUSED, target=STRING, args=Vector(I32, "MAX_LIST_LENGTH")),
        "MAX_INSTRUCTIONS",
        "nodes",
    ),
    values=Vector(Table("VulkanValue", content=_CONTENT), "MAX_VALUES", "values"),
    inputs=Vector(U32, "MAX_INPUTS", "inputs"),
    outputs=Vector(U32, "MAX_OUTPUTS", "outputs"),
    constants=Vector(_BYTES),
    shaders=Unused(Vector(_BYTES)),
    storage=UNUSED,
    layout=UNUSED,
)
