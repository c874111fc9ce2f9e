"""Descriptions as `executorch.runtime` gives them: by methods, where ours has properties."""

from collections.abc import Callable

import pte

_TYPE_NAMES = """
    Byte Char Short Int Long Half Float Double ComplexHalf ComplexFloat ComplexDouble Bool QInt8 QUInt8 QInt32 BFloat16
"""
_NAMES = dict(enumerate(_TYPE_NAMES.split())) | {27: "UInt16", 28: "UInt32", 29: "UInt64"}


class TensorInfo:
    def __init__(self, info: pte.TensorInfo) -> None:
        self._info = info

    def sizes(self) -> tuple[int, ...]:
        return self._info.sizes

    def dtype(self) -> int:
        return int(self._info.scalar_type)

    def dtype_name(self) -> str:
        return str(self._info.scalar_type)

    def device(self) -> str:
        return "cpu"

    def is_memory_planned(self) -> bool:
        return self._info.is_memory_planned

    def nbytes(self) -> int:
        return self._info.nbytes

    def __repr__(self) -> str:
        name = _NAMES.get(self.dtype(), self.dtype_name().capitalize())
        return (
            f"TensorInfo(sizes={list(self.sizes())}, dtype={name}, "
            f"is_memory_planned={self.is_memory_planned()}, nbytes={self.nbytes()})"
        )


class MethodMeta:
    def __init__(self, description: pte.MethodMeta) -> None:
        self._meta = description

    def name(self) -> str:
        return self._meta.name

    def num_inputs(self) -> int:
        return self._meta.num_inputs

    def num_outputs(self) -> int:
        return self._meta.num_outputs

    def num_attributes(self) -> int:
        return self._meta.num_attributes

    def input_tensor_meta(self, index: int) -> TensorInfo:
        return TensorInfo(self._meta.input_tensor_meta(index))

    def output_tensor_meta(self, index: int) -> TensorInfo:
        return TensorInfo(self._meta.output_tensor_meta(index))

    def attribute_tensor_meta(self, index: int) -> TensorInfo:
        return TensorInfo(self._meta.attribute_tensor_meta(index))

    def __repr__(self) -> str:
        inputs = _shown(self.num_inputs(), self._meta.input_tag, self.input_tensor_meta)
        outputs = _shown(self.num_outputs(), self._meta.output_tag, self.output_tensor_meta)
        return (
            f"MethodMeta(name={self.name()!r}, num_inputs={len(inputs)}, input_tensor_meta={inputs}, "
            f"num_outputs={len(outputs)}, output_tensor_meta={outputs})"
        )


def _shown(count: int, tag: Callable[[int], pte.Tag], info: Callable[[int], TensorInfo]) -> list[str]:
    return [repr(info(index)) if tag(index) is pte.Tag.TENSOR else tag(index).name for index in range(count)]
