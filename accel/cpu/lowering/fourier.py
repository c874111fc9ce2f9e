"""Fourier transforms, an axis at a time."""

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted
from pte.accel.cpu.lowering.movement import padded
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.shapes import with_size
from pte.kernels.symbolic import Dim, Expr, maximum

lowerings = Handlers()

FLOAT32, COMPLEX64 = ScalarType.FLOAT32, ScalarType.COMPLEX64


@lowerings.on("_fft_c2c")
def complex_to_complex(builder: Builder, input: Value, dims: list[int], normalization: int, forward: bool) -> View:
    view = _operand(builder, input, COMPLEX64, COMPLEX64)
    return _along_each(builder, view, dims, "forward" if forward else "inverse", normalization)


@lowerings.on("_fft_r2c")
def real_to_complex(builder: Builder, input: Value, dims: list[int], normalization: int, onesided: bool) -> View:
    view = _operand(builder, input, FLOAT32, COMPLEX64)
    if not onesided:
        return _along_each(builder, converted(builder, view, COMPLEX64), dims, "forward", normalization)
    *others, last = dims
    spectrum = _transform(builder, view, last, "from_real", input.shape[last], normalization)
    return _along_each(builder, spectrum, others, "forward", normalization)


@lowerings.on("_fft_c2r")
def complex_to_real(builder: Builder, input: Value, dims: list[int], normalization: int) -> View:
    *others, last = dims
    view = _along_each(builder, _operand(builder, input, COMPLEX64, FLOAT32), others, "inverse", normalization)
    length = builder.output.shape[last]
    missing = maximum(length // 2 + 1 - view.shape[last], 0)
    if missing != 0:
        amounts: list[tuple[Dim, Dim]] = [(0, missing if axis == last % view.rank else 0) for axis in range(view.rank)]
        view = padded(builder, view, amounts, 0, None)
    return _transform(builder, view, last, "to_real", length, normalization)


def _operand(builder: Builder, input: Value, takes: ScalarType, gives: ScalarType) -> View:
    if (input.scalar_type, builder.output.scalar_type) != (takes, gives):
        raise Refusal(f"it is not from {takes} to {gives}")
    return builder.view(input)


def _along_each(builder: Builder, view: View, dims: list[int], kind: str, normalization: int) -> View:
    for dim in dims:
        view = _transform(builder, view, dim, kind, view.shape[dim], normalization)
    return view


def _transform(builder: Builder, view: View, dim: int, kind: str, length: Dim, normalization: int) -> View:
    """The result is dense along that axis."""
    axis = dim % view.rank
    lines = [other for other in view.order if other != axis]
    shape = with_size(view.shape, axis, builder.output.shape[axis])
    out = builder.allocate(shape, FLOAT32 if kind == "to_real" else COMPLEX64, [*lines, axis])
    target, source = (x.permuted([*lines, axis]) for x in (out, view))
    target, source = (x.parts()[0] if x.scalar_type is COMPLEX64 else x for x in (target, source))
    builder.emit(
        "fourier",
        out=target,
        input=source,
        kind=kind,
        length=length,
        varies=isinstance(length, Expr),
        normalization=int(normalization),
        out_step=target.strides[-1],
        in_step=source.strides[-1],
        rank=len(lines),
        sizes=target.shape[:-1],
        out_strides=target.strides[:-1],
        in_strides=source.strides[:-1],
    )
    return out
