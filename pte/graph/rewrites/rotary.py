"""The rewrite that recognises rotary position embedding, in the form that pairs a row's two halves."""

from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.rewrites.editor import Editor
from pte.kernels.reference.views import slice_range

rules = Handlers()


@rules.on("add")
def rotary(editor: Editor, a: Value, b: Value, alpha: float) -> Value | None:
    """x * cos + cat([-x[..., half:], x[..., :half]], -1) * sin"""
    straight, turned = (editor.producer(term, "aten::mul.out", sole=True) for term in (a, b))
    if straight is None or turned is None or alpha != 1:
        return None
    (input, cos), (rotated, sin) = straight.args, turned.args
    operands = (input, cos, sin, rotated, a, b, editor.output)
    if not all(isinstance(value, Value) and value.scalar_type is ScalarType.FLOAT32 for value in operands):
        return None
    join = editor.producer(rotated, "aten::cat.out", sole=True)
    if join is None or len(join.arg("tensors")) != 2 or join.arg("dim") not in (-1, rotated.rank - 1):
        return None
    negated, kept = join.arg("tensors")
    width, negation = rotated.shape[-1], editor.producer(negated, "aten::neg.out")
    if (
        negation is None
        or not isinstance(width, int)
        or any(value.shape[-1:] != (width,) for value in (input, cos, sin))
    ):
        return None
    halves = (_columns(editor, negation.input, input), _columns(editor, kept, input))
    is_swap = width % 2 == 0 and halves == ((width // 2, width), (0, width // 2))
    return editor.emit("pte::rotary", input, cos, sin) if is_swap else None


def _columns(editor: Editor, part: Value, whole: Value) -> object:
    """The range of the whole's last axis that `part` is a slice of."""
    node = editor.producer(part, "aten::slice_copy.Tensor_out")
    if node is None or node.input is not whole or node.arg("dim") not in (-1, whole.rank - 1) or node.arg("step") != 1:
        return None
    return slice_range(whole.shape[-1], node.arg("start"), node.arg("end"))
