"""Names that several passes and backends use. An operator's is the first in its definition."""

RESHAPE, PERMUTE = "aten::view_copy.out", "aten::permute_copy.out"
CAST = "aten::_to_copy.out"
CASTS = (CAST, "dim_order_ops::_to_dim_order_copy.out")
ADD, MULTIPLY, DIVIDE = "aten::add.out", "aten::mul.out", "aten::div.out"
LINEAR, CONVOLUTION = "aten::linear.out", "aten::convolution.out"
INDEX = "aten::index.Tensor_out"
QUANTIZE = "quantized_decomposed::quantize_per_tensor.out"
DEQUANTIZE = "quantized_decomposed::dequantize_per_tensor.out"
DEQUANTIZE_CHANNELS = "quantized_decomposed::dequantize_per_channel.out"
COPY_INDEX = "executorch_prim::et_copy_index.tensor"
# The overload of RESHAPE whose result shares its input's memory.
VIEW = "executorch_prim::et_view.default"

TO_CHANNELS_LAST, TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
