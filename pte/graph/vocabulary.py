"""Groups of operators that shape rules, rewrites and backends treat alike."""

from pte.core.scalar_type import ScalarType


def aten(names: str) -> tuple[str, ...]:
    """Full names from short ones: "relu add.Scalar_out" is "aten::relu.out" and "aten::add.Scalar_out"."""
    return tuple(name if "::" in name else f"aten::{name if '.' in name else name + '.out'}" for name in names.split())


RESHAPE, PERMUTE = "aten::view_copy.out", "aten::permute_copy.out"
VIEW, COPY_INDEX = "executorch_prim::et_view.default", "executorch_prim::et_copy_index.tensor"
# Copies into a tensor that takes the sizes of what it is given.
RESIZING = ("pte::assign", "pte::snapshot", COPY_INDEX)
LINEAR, CONVOLUTION = "aten::linear.out", "aten::convolution.out"
QUANTIZE = "quantized_decomposed::quantize_per_tensor.out"
DEQUANTIZE = "quantized_decomposed::dequantize_per_tensor.out"
DEQUANTIZE_CHANNELS = "quantized_decomposed::dequantize_per_channel.out"
BYTE_RANGES = {ScalarType.INT8: (-128, 127), ScalarType.UINT8: (0, 255)}
# Dynamic quantization in portable files: choosing a range, then quantizing and dequantizing with it.
FITTED_RANGES = tuple(
    tuple(f"quantized_decomposed::{name}" for name in names)
    for names in (
        ("choose_qparams.Tensor_out", "quantize_per_tensor.Tensor_out", "dequantize_per_tensor.Tensor_out"),
        ("choose_qparams_per_token_asymmetric.out", "quantize_per_token.out", "dequantize_per_token.out"),
    )
)
# Dynamic quantization and back, and whether the range is fitted as portable files fit it.
ROUNDINGS = {"pte::round_to_int8": False, "pte::round_to_fitted_range": True}
EMBEDDING_BITS = {
    f"quantized_decomposed::embedding_{name}.{overload}": bits
    for name, bits in (("byte", 8), ("4bit", 4), ("2bit", 2))
    for overload in ("out", "dtype_out")
}
TO_CHANNELS_LAST, TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
# The same elements, in the type and layout of the output.
COPIES = aten("""
    clone alias_copy detach_copy lift_fresh_copy _to_copy
    dim_order_ops::_to_dim_order_copy.out dim_order_ops::_clone_dim_order.out
""")
# The same elements in the same order, under other sizes.
RESHAPES = aten("view_copy unsqueeze_copy squeeze_copy.dim_out squeeze_copy.dims_out")
EDGE_PADS = aten("replication_pad1d replication_pad2d replication_pad3d")
MIRROR_PADS = aten("reflection_pad1d reflection_pad2d reflection_pad3d")
ADD = aten("add add.Scalar_out")
SUBTRACT = aten("sub sub.Scalar_out")
MULTIPLY = aten("mul mul.Scalar_out")
DIVIDE = aten("div div.Scalar_out")
COMPARISONS = {name: aten(f"{name}.Tensor_out {name}.Scalar_out") for name in ("eq", "ne", "lt", "le", "gt", "ge")}
UNARY = aten("""
    abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh elu erf exp expm1 floor gelu hardtanh isinf isnan
    leaky_relu log log10 log1p log2 logical_not neg reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan tanh
    trunc clamp pte::silu pte::hardswish
""")
# Tensor operands broadcast against each other.
ELEMENTWISE = (
    *UNARY,
    *ADD,
    *SUBTRACT,
    *MULTIPLY,
    *DIVIDE,
    *(name for names in COMPARISONS.values() for name in names),
    *aten("""
        atan2 bitwise_and.Scalar_out bitwise_and.Tensor_out bitwise_or.Scalar_out bitwise_or.Tensor_out
        bitwise_xor.Scalar_out bitwise_xor.Tensor_out clamp.Tensor_out div.out_mode div.Scalar_mode_out floor_divide
        fmod.Scalar_out fmod.Tensor_out logical_and logical_or logical_xor masked_fill.Scalar_out maximum minimum
        pow.Scalar_out pow.Tensor_Scalar_out pow.Tensor_Tensor_out remainder.Scalar_out remainder.Tensor_out
        rsub.Scalar_out where.self_out
    """),
)
