"""The fields of a program's flatbuffer."""

from pte.format.flatbuffer import (
    BOOL,
    BYTES,
    F64,
    I8,
    I32,
    I64,
    POSITION,
    STRING,
    U8,
    U32,
    U64,
    UNUSED,
    Table,
    Union,
    Unused,
    Vector,
)

_INDICES = Vector(I32, "MAX_LIST_LENGTH")

_TENSOR = Table(
    "Tensor",
    scalar_type=I8,
    storage_offset=I32,
    sizes=Vector(I32),
    dim_order=Vector(U8),
    requires_grad=UNUSED,
    data_index=U32,
    allocation=Table("Allocation", memory_id=U32, offset_low=U32, offset_high=U32),
    layout=UNUSED,
    dynamism=I8,
    extra=Table("TensorExtra", state_segment=U64, name=STRING, location=I8),
)
INT, BOOLEAN, DOUBLE = Table("Int", value=I64), Table("Bool", value=BOOL), Table("Double", value=F64)
VALUE = Table(
    "Value",
    content=Union(
        "kind of value",
        Null=Table("Null"),
        Int=INT,
        Bool=BOOLEAN,
        Double=DOUBLE,
        Tensor=_TENSOR,
        String=Table("String", value=STRING),
        IntList=Table("IntList", items=Vector(I64, "MAX_LIST_LENGTH")),
        DoubleList=Table("DoubleList", items=Vector(F64, "MAX_LIST_LENGTH")),
        BoolList=Table("BoolList", items=Vector(BOOL, "MAX_LIST_LENGTH")),
        TensorList=Table("TensorList", items=_INDICES),
        OptionalTensorList=Table("OptionalTensorList", items=_INDICES),
    ),
)
_INSTRUCTION = Table(
    "Instruction",
    content=Union(
        "kind of instruction",
        Kernel=Table("KernelCall", operator=I32, args=_INDICES),
        Delegate=Table("DelegateCall", delegate=I32, args=_INDICES),
        Move=Table("MoveCall", source=I32, target=I32),
        JumpFalse=Table("JumpFalseCall", condition=I32, destination=I32),
        Free=Table("FreeCall", value=I32),
    ),
)
_FRAME = Table("Frame", file=STRING, line=I32, function=STRING, source=STRING)
_CHAIN = Table(
    "Chain",
    inputs=Unused(_INDICES),
    outputs=Unused(_INDICES),
    instructions=Vector(_INSTRUCTION, "MAX_INSTRUCTIONS", "instructions"),
    stack_traces=Unused(Vector(Table("StackTrace", frames=Vector(_FRAME)))),
)
_DELEGATE = Table(
    "Delegate",
    backend=STRING,
    payload=Table("PayloadReference", location=I8, entry=U32),
    compile_specs=Vector(Table("CompileSpec", key=STRING, value=Vector(U8))),
)
METHOD_NAME = Table("Method", name=STRING)
METHOD = Table(
    "Method",
    name=STRING,
    containers=Table("Containers", inputs=STRING, outputs=STRING),
    values=Vector(VALUE, "MAX_VALUES", "values"),
    inputs=Vector(I32, "MAX_INPUTS", "inputs"),
    outputs=Vector(I32, "MAX_OUTPUTS", "outputs"),
    chains=Vector(_CHAIN),
    operators=Vector(Table("Operator", name=STRING, overload=STRING)),
    delegates=Vector(_DELEGATE),
    arena_sizes=Vector(I64),
    arena_devices=Unused(Vector(Table("ArenaDevice", arena=I32, device_type=I8, device_index=I8))),
)

SEGMENT = Table("Segment", offset=U64, size=U64)
_SUBSEGMENTS = Table("Subsegments", segment=U32, offsets=Vector(U64))
_INLINE_DATA = Table("InlineData", span=BYTES)
PROGRAM = Table(
    "Program",
    version=U32,
    methods=Vector(POSITION, "MAX_METHODS", "methods"),
    inline_constants=Vector(_INLINE_DATA),
    inline_payloads=Vector(_INLINE_DATA),
    segments=Vector(SEGMENT),
    constants=_SUBSEGMENTS,
    states=Vector(_SUBSEGMENTS),
    named_data=Vector(Table("NamedData", key=STRING, segment=U32)),
)
