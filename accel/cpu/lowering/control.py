"""What branches and loops are made of: checks, integers in registers, and variables whose sizes change."""

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted, typed
from pte.accel.cpu.view import View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.vocabulary import COPY_INDEX
from pte.kernels.symbolic import Dim, Expr, Shape

lowerings = Handlers()


@lowerings.on("pte::check")
def check(builder: Builder, condition: Dim, message: str, details: list[Dim]) -> None:
    builder.assembler.check(condition, message, details)


@lowerings.on("aten::_local_scalar_dense pte::truth")
def load_integer(builder: Builder, input: Value) -> None:
    builder.emit("load_integer", target=builder.result_register(), input=typed(builder.view(input)))


@lowerings.on("pte::set_integer")
def set_integer(builder: Builder, value: Dim) -> None:
    builder.assembler.set_symbol(builder.node.outputs[0].symbol, value)


@lowerings.on("pte::assign")
def assign(builder: Builder, input: Value) -> View:
    view = converted(builder, builder.view(input), builder.output.scalar_type)
    _resize(builder, builder.output, view.shape)
    return view


@lowerings.on("pte::snapshot")
def snapshot(builder: Builder, variable: Value) -> View:
    """The builder copies a view of a variable."""
    _resize(builder, builder.output, variable.shape)
    return View.dense(builder.view(variable).buffer, variable.scalar_type, builder.output.shape, variable.order)


@lowerings.on(COPY_INDEX)
def copy_index(builder: Builder, destination: Value, source: Value, index: Dim) -> None:
    _resize(builder, destination, (index + 1, *source.shape))
    row = builder.view(destination).narrowed(0, index, 1).permuted(range(1, destination.rank))
    builder.copy(row, converted(builder, builder.view(source), destination.scalar_type))


def _resize(builder: Builder, value: Value, shape: Shape) -> None:
    """Each size of the value that can vary is a symbol of its own."""
    for symbol, size in zip(value.shape, shape):
        if isinstance(symbol, Expr):
            builder.assembler.set_symbol(symbol, size)
