"""The comparison with an installed ExecuTorch names each kind of change. These schemas and operators are made up."""

import pytest

from pte import compat
from pte.format.flatbuffer import BYTES, F32, I8, I32, STRING, UNUSED, Table, Union, Unused, Vector
from pte.kernels.table import operators
from tests.upstream.formats import Format, format_differences
from tests.upstream.interfaces import interface_differences
from tests.upstream.operators import Argument, operator_differences
from tests.upstream.schemas import read_schema

_ROUND = Table("Round", radius=F32, points=Vector(I32))
DRAWING = Table(
    "Drawing",
    title=Unused(STRING),
    retired=UNUSED,
    shapes=Vector(Table("Item", content=Union("kind of shape", Circle=_ROUND, Ring=_ROUND))),
    type=I8,
    pixels=BYTES,
)
SCHEMA = """
include "types.fbs";
file_identifier "DR01";
// A comment { with: braces; }
table Circle { radius: float = 0.0; points: [int32]; }
union Shape { Circle, WideRing: Circle, }
table Item { shape: Shape; }
table Drawing {
  title: string;  /* another: one; */
  old: [ushort] (deprecated);
  items: [Item];
  type: other.ScalarType = BYTE;
  pixels: [ubyte] (force_align: 16);
}
root_type Drawing;
"""
TYPES = "namespace other; enum ScalarType : byte { BYTE, CHAR, FLOAT = 6, }"


@pytest.mark.parametrize(
    ("old", "new", "differences"),
    [
        ("", "", []),
        ("pixels: [ubyte] (force_align: 16);", "", []),
        ('"DR01"', '"DR02"', ["its identifier is 'DR02', which we refuse"]),
        ("[int32];", "[int32]; filled: bool;", ["we lack the field Circle.filled: bool"]),
        ("radius: float", "radius: double", ["Circle.radius is double, and we read float"]),
        ("[int32]", "[uint]", ["an item of Circle.points is uint, and we read int"]),
        ("[ubyte]", "string", ["Drawing.pixels is string, and we read a vector"]),
        ("title: string", "title: Item", ["Drawing.title is Item, and we read a string"]),
        ("= 0.0", "= 1.5", ["Circle.radius is 1.5 by default, and we take 0.0"]),
        ("= BYTE", "= CHAR", ["Drawing.type is CHAR by default, and we take 0"]),
        ("Circle, }", "Circle, Dot: Circle }", ["we lack Dot, member 3 of Shape"]),
        ("WideRing", "Square", ["member 2 of Shape is Square, and we read Ring"]),
        (
            "FLOAT = 6,",
            "FLOAT = 6, FLOAT4 = 0x40, FLOAT2",
            [f"we lack ScalarType.FLOAT{n}" for n in ("4 = 64", "2 = 65")],
        ),
        (
            "old: [ushort]",
            "old: Shape",
            ["Drawing.old is a union, which takes two slots, and we skip one as 'retired'"],
        ),
        ("[Item];", "[Item] (id: 7);", ["Drawing.items chooses its slot, so its table's order says nothing"]),
    ],
)
def test_each_change_to_a_schema_is_one_sentence(tmp_path, old, new, differences):
    for name, text in (("drawing.fbs", SCHEMA), ("types.fbs", TYPES)):
        (tmp_path / name).write_text(text.replace(old, new))
    format = Format("drawing.fbs", DRAWING, (b"DR01",))
    assert list(format_differences(format, read_schema(tmp_path / format.schema))) == differences


SELF, DIMS = Argument("self", "Tensor"), Argument("dims", "List[int]")


@pytest.mark.parametrize(
    ("arguments", "difference"),
    [
        ([SELF, DIMS], None),
        ([SELF, DIMS, Argument("lazy", "bool")], "it takes (self, dims, lazy), and ours takes (input, dims)"),
        ([DIMS, SELF], "it takes (dims, self), and ours takes (input, dims)"),
        ([SELF, Argument("dims", "Optional[Tensor]")], "dims is Optional[Tensor], and ours takes a list of numbers"),
        ([Argument("self", "Tensor", is_written=True), DIMS], "it writes to self, and ours does not"),
    ],
)
def test_each_change_to_an_operators_arguments_is_one_sentence(arguments, difference):
    found = list(operator_differences(operators(), ["aten::flip.out"], {"aten::flip.out": arguments}))
    assert found == ([f"aten::flip.out: {difference}"] if difference else [])


def test_a_registered_operator_that_we_lack_is_named():
    assert list(operator_differences(operators(), ["aten::add.out", "new::op.out"], {})) == ["we lack new::op.out"]


def test_a_new_method_or_parameter_is_named():
    class Method:
        metadata = property()

        def execute(self, inputs, clone_outputs=True, stream=None): ...
        def warm_up(self): ...

    assert list(interface_differences(compat.Method, Method)) == [
        "Method.execute takes (inputs, clone_outputs, stream), and ours takes (inputs, clone_outputs)",
        "we lack Method.warm_up",
    ]
