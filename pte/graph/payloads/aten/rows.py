"""The calls that a portable program never has, in the graph's operators."""

import operator
from collections.abc import Callable
from typing import Any

from pte.core.scalar_type import ScalarType
from pte.graph.ir import ScalarValue, Value
from pte.graph.payloads import layers
from pte.graph.payloads.aten import torchao
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.rows import Rows
from pte.kernels import symbolic
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.shapes import COMPLEX_TYPES, FLOAT_TYPES
from pte.kernels.symbolic import Dim, Expr
from pte.kernels.table import operator_named
from pte.plan.interface import TensorBounds

rows = Rows(torchao.rows)


def _add_arithmetic(name: str, function: Callable[[Any, Any], Dim]) -> None:
    @rows.on(f"executorch_prim::{name}")
    def row(emit: Composer, a: Dim | float | ScalarValue, b: Dim | float | ScalarValue) -> Any:
        if isinstance(a, int | Expr) and isinstance(b, int | Expr):
            return function(a, b)
        return emit.declared(operator_named(f"executorch_prim::{name}.Scalar"), [a, b], [None])


for _name in ("add", "sub", "mul", "floordiv"):
    _add_arithmetic(_name, getattr(operator, _name))
_add_arithmetic("sym_min", symbolic.minimum)
_add_arithmetic("sym_max", symbolic.maximum)


@rows.on("aten::sym_size")
def _size(emit: Composer, input: Value, dim: int) -> Dim:
    return input.shape[Checks.axis(dim, input.rank)]


@rows.on("aten::sym_numel")
def _count(emit: Composer, input: Value) -> Dim:
    return symbolic.product(input.shape)


@rows.on("aten::_local_scalar_dense aten::item")
def item(emit: Composer, input: Value | Dim) -> Any:
    if not isinstance(input, Value):
        return input
    if input.scalar_type in (ScalarType.BOOL, *FLOAT_TYPES, *COMPLEX_TYPES):
        return emit.declared(operator_named("aten::_local_scalar_dense"), [input], [None])
    return emit.element(input)


@rows.on("aten::_assert_scalar aten::_assert_tensor_metadata aten::sym_constrain_range_for_size")
def _promise(emit: Composer) -> list[Any]:
    """The exporter's notes on ranges. The nodes that rely on one check it themselves."""
    return [None]


@rows.on("aten::reshape aten::_reshape_alias aten::_reshape_alias_copy")
def _reshape(emit: Composer, input: Value, size: list[Dim]) -> Value:
    return emit.reshape(input, size)


@rows.on("aten::squeeze aten::squeeze_copy")
def _squeeze(emit: Composer, input: Value, dims: list[int] | int | None = None) -> Value:
    """A size that cannot pass 1 was 1 at export, though the program may mark its whole tensor as dynamic."""
    named = [dims] if isinstance(dims, int) else list(range(input.rank)) if dims is None else dims
    axes = {Checks.axis(dim, max(input.rank, 1)) for dim in named}
    sizes = [1 if axis in axes and bound == 1 else None for axis, bound in enumerate(input.bound)]
    return emit("squeeze_copy.dims_out", emit.with_sizes(input, sizes), named)


@rows.on("aten::zeros_like")
def _zeros_like(emit: Composer, input: Value, *, result: TensorBounds) -> Value:
    return emit("full_like", input, 0, to=result.scalar_type)


@rows.on("aten::ones_like")
def _ones_like(emit: Composer, input: Value, *, result: TensorBounds) -> Value:
    return emit("full_like", input, 1, to=result.scalar_type)


@rows.on("aten::hardshrink")
def _hardshrink(emit: Composer, input: Value, limit: float) -> Value:
    return emit("masked_fill.Scalar_out", input, emit("le.Scalar_out", emit("abs", input), limit), 0)


@rows.on("aten::rms_norm")
def _rms_norm(emit: Composer, input: Value, sizes: list[Dim], weight: Value | None, eps: float | None) -> Value:
    usual = 2.0**-52 if input.scalar_type is ScalarType.FLOAT64 else 2.0**-23
    return emit("aten::rms_norm", input, sizes, weight, usual if eps is None else eps)


@rows.on("aten::index_copy")
def _index_copy(emit: Composer, input: Value, dim: int, index: Value, source: Value) -> Value:
    return emit("index_put", input, [*[None] * Checks.axis(dim, input.rank), index], source, False)


@rows.on("aten::max_pool2d")
def _max_pool(
    emit: Composer,
    input: Value,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil: bool,
) -> Value:
    return emit("max_pool2d_with_indices", input, size, stride, padding, dilation, ceil)


@rows.on("aten::avg_pool1d")
def _average_of_rows(
    emit: Composer, input: Value, size: list[int], stride: list[int], padding: list[int], ceil: bool, with_pad: bool
) -> Value:
    window = ([1, *size], [1, *(stride or size)], [0, *padding])
    return emit(
        "select_copy.int_out", emit("avg_pool2d", emit("unsqueeze_copy", input, -2), *window, ceil, with_pad), -2, 0
    )


@rows.on("aten::adaptive_avg_pool1d")
def _adaptive_average_of_rows(emit: Composer, input: Value, size: list[int]) -> Value:
    pooled = emit("_adaptive_avg_pool2d", emit("unsqueeze_copy", input, -2), [1, *size])
    return emit("select_copy.int_out", pooled, -2, 0)


@rows.on("aten::_weight_int8pack_mm")
def _byte_weights(emit: Composer, input: Value, weight: Value, scales: Value) -> Value:
    return emit(
        "linear", input, layers.dequantized(emit, weight, scales, None, (weight.shape[0], 1), input.scalar_type)
    )


@rows.on("aten::scaled_dot_product_attention")
def _attention(
    emit: Composer,
    query: Value,
    keys: Value,
    values: Value,
    mask: Value | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
) -> Value:
    if dropout or (is_causal and mask):
        raise Mismatch("it has dropout, or two masks")
    if is_causal:
        rows = emit("unsqueeze_copy", layers.positions(emit, query.shape[-2]), 1)
        mask = emit("ge.Tensor_out", rows, layers.positions(emit, keys.shape[-2]))
    return layers.attention(emit, query, keys, values, mask, scale)


@rows.on("native::rope")
def _rotary(emit: Composer, input: Value, places: Value, frequencies: Value, interleaved: bool, factor: float) -> Value:
    places = emit.reshape(emit.converted(places, ScalarType.FLOAT32), (places.shape[0], 1, places.shape[1], 1))
    phases = emit("mul", places, emit.converted(frequencies, ScalarType.FLOAT32))
    phases = phases if interleaved else emit("cat", [phases, phases], -1)
    cos, sin = (emit.converted(emit("mul", emit(name, phases), factor), input.scalar_type) for name in ("cos", "sin"))
    return layers.rotated(emit, input, cos, sin, interleaved)
