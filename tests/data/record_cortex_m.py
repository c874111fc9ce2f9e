"""Record what CMSIS-NN itself gives for random calls of the Cortex-M operators.

    python -m tests.data.record_cortex_m CMSIS_NN [--rounds N]

CMSIS_NN is a checkout of that library, whose portable C is compiled for this machine. Every round is compared with
our kernels, and the first three are written to operators/cortex_m.npz.
"""

import argparse
import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.data import recordings
from tests.kernels.reference.replay import dense, replay

KEPT_ROUNDS = 3
NO_SCRATCH = np.zeros(0, np.uint8)


def words(*numbers):
    """Most of the library's structs are runs of int32."""
    return np.array(numbers, np.int32)


def pointers(*arrays):
    return np.array([array.ctypes.data for array in arrays], np.uintp)


class Round:
    """One random call of each operator, as (name, arguments, result)."""

    def __init__(self, library, seed):
        self.library, self.random = library, np.random.default_rng(seed)
        self.buffers = [np.zeros(1 << 20, np.uint8) for _ in range(2)]
        self.contexts = [np.array([buffer.ctypes.data, buffer.size], np.uintp) for buffer in self.buffers]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def numbers(self, count, low, high):
        return [self.number(low, high) for _ in range(count)]

    def tensor(self, *sizes):
        return self.random.integers(-128, 128, sizes).astype(np.int8)

    def scaling(self, low, high):
        """A half is a multiplier that makes many ties."""
        return self.random.choice([2**30, self.number(2**30, 2**31 - 1)]).item(), self.number(low, high)

    def limits(self):
        return self.number(-128, -100), self.number(100, 127)

    def call(self, name, *args):
        function = getattr(self.library, f"arm_{name}_s8")
        status = function(*(ctypes.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in args))
        assert name == "softmax" or status == 0, name

    def elementwise(self):
        a, b, (zero, other_zero, out_zero), limits = *self.tensor(2, 6, 20), self.numbers(3, -60, 60), self.limits()
        first, second, last, result = self.scaling(-2, 0), self.scaling(-2, 0), self.scaling(-20, -18), np.empty_like(a)
        self.call(
            "elementwise_add", a, b, -zero, *first, -other_zero, *second, 20, result, out_zero, *last, *limits, a.size
        )
        yield "quantized_add", [a, zero, *first, b, other_zero, *second, out_zero, *last, *limits], result
        last, result = self.scaling(-8, 1), np.empty_like(a)
        self.call("elementwise_mul", a, b, -zero, -other_zero, result, out_zero, *last, -128, 127, a.size)
        yield "quantized_mul", [a, zero, b, other_zero, out_zero, *last], result

    def softmax(self):
        x, (multiplier, shift) = self.tensor(5, self.number(1, 40)), self.scaling(17, 25)
        least, result = -((31 << 26) >> shift), np.empty_like(x)
        self.call("softmax", x, *x.shape, multiplier, shift, least, result)
        yield "softmax", [x, -1, 3, -128, multiplier, shift, least], result

    def products(self):
        (rows, depth, width), offsets, (least, most) = self.numbers(3, 1, 12), self.numbers(3, -60, 60), self.limits()
        x, weight, bias = self.tensor(rows, depth), self.tensor(width, depth), words(*self.numbers(width, -999, 999))
        (multiplier, shift), result = self.scaling(-9, -6), np.empty((rows, width), np.int8)
        operands = words(rows, 1, 1, depth), x, words(depth, 1, 1, width), weight, words(1, 1, 1, width), bias
        parameters = self.contexts[0], words(*offsets, least, most), words(multiplier, shift)
        self.call("fully_connected", *parameters, *operands, words(rows, 1, 1, width), result)
        rest = [*offsets, [multiplier], [shift], most, least]
        yield "quantized_linear", [x, weight, bias, None, *rest], result
        sums = (bias + (weight.astype(np.int32) + offsets[1]).sum(1) * offsets[0]).astype(np.int32)
        yield "quantized_linear", [x, weight, None, sums, *rest], result

        left, right, result = (
            self.tensor(2, rows, depth),
            self.tensor(2, width, depth),
            np.empty((2, rows, width), np.int8),
        )
        operands = words(1, *left.shape), left, words(1, *right.shape), right, words(1, *result.shape), result
        self.call("batch_matmul", self.contexts[0], words(0, *offsets, -128, 127), words(multiplier, shift), *operands)
        yield "quantized_batch_matmul", [left, offsets[0], right, *offsets[1:], multiplier, shift, NO_SCRATCH], result

    def convolutions(self):
        window, stride, padding = self.numbers(2, 2, 3), self.numbers(2, 1, 2), self.numbers(2, 0, 1)
        x, offsets, limits, outputs = self.tensor(1, 6, 7, 3), self.numbers(2, -60, 60), self.limits(), 6
        bias = words(*self.numbers(outputs, -999, 999))
        multipliers, shifts = (words(*column) for column in zip(*(self.scaling(-9, -7) for _ in range(outputs))))
        rest = [*offsets, multipliers, shifts, *limits, NO_SCRATCH]

        def result_of(name, weight, sizes, *parameters, contexts=1):
            result = np.empty((1, *sizes, outputs), np.int8)
            operands = words(*x.shape), x, words(*weight.shape), weight, words(1, 1, 1, outputs), bias
            first = *self.contexts[:contexts], words(*offsets, *parameters, *limits), pointers(multipliers, shifts)
            self.call(f"{name}_wrapper", *first, *operands, words(*result.shape), result)
            return result

        dilation = self.numbers(2, 1, 2)
        axes = list(zip(x.shape[1:], window, stride, padding, dilation))
        sizes = [(size + 2 * pad - spread * (span - 1) - 1) // step + 1 for size, span, step, pad, spread in axes]
        geometry, weight = [*stride[::-1], *padding[::-1], *dilation[::-1]], self.tensor(outputs, *window, 3)
        result = result_of("convolve", weight, sizes, *geometry)
        yield "quantized_conv2d_nhwc", [x, weight, bias, stride, padding, dilation, *rest], result
        yield "quantized_conv2d_nhwc", [x, weight, bias, stride, padding * 2, dilation, *rest], result
        filters = self.tensor(1, *window, outputs)
        result = result_of("depthwise_conv", filters, sizes, 2, *geometry)
        yield "quantized_depthwise_conv2d_nhwc", [x, filters, bias, stride, padding, dilation, 2, *rest], result
        # The library writes past its result if padding cuts more than the windows overlap.
        padding = [min(pad, span - step) for _, span, step, pad, _ in axes]
        sizes = [(size - 1) * step + span - 2 * pad for (size, span, step, _, _), pad in zip(axes, padding)]
        result = result_of("transpose_conv", weight, sizes, *stride[::-1], *padding[::-1], 0, 0, 1, 1, contexts=2)
        yield (
            "quantized_transpose_conv2d_nhwc",
            [x, weight, bias, stride, padding, [0, 0], [1, 1], *rest, NO_SCRATCH],
            result,
        )

    def pools(self):
        window, stride, padding = self.numbers(2, 2, 4), self.numbers(2, 1, 3), self.numbers(2, 0, 1)
        x, axes = self.tensor(1, 6, 7, 3), zip((6, 7), window, stride, padding)
        shape = (1, *((size + 2 * pad - span) // step + 1 for size, span, step, pad in axes), 3)
        for function, name, limits in (("avgpool", "avg", (-128, 127)), ("max_pool", "max", self.limits())):
            result, parameters = np.empty(shape, np.int8), words(*stride[::-1], *padding[::-1], *limits)
            self.call(
                function, self.contexts[0], parameters, words(*x.shape), x, words(1, *window, 1), words(*shape), result
            )
            rest = [False, 5, 2**30, 1, NO_SCRATCH] if name == "avg" else [[1, 1], False, 5, 5, *limits]
            yield f"quantized_{name}_pool2d_nhwc", [x, window, stride, padding, *rest], result

    def recordings(self):
        for calls in (self.elementwise, self.softmax, self.products, self.convolutions, self.pools):
            for name, arguments, result in calls():
                yield recordings.Recording(f"cortex_m::{name}.out", arguments, [result], [], 0)
                if name.endswith("_nhwc"):
                    image, result = (array.transpose(0, 3, 1, 2) for array in (arguments[0], result))
                    yield recordings.Recording(f"cortex_m::{name[:-5]}.out", [image, *arguments[1:]], [result], [], 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, metavar="CMSIS_NN")
    parser.add_argument("--rounds", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, sources = Path(folder, "library.so"), options.source.glob("Source/*/*.c")
        sources = [source for source in sources if not source.stem.endswith(("f16", "f32"))]
        subprocess.run(["cc", "-shared", "-fPIC", "-I", options.source / "Include", *sources, "-o", path], check=True)
        library = ctypes.CDLL(str(path))
    rounds = [list(Round(library, seed).recordings()) for seed in range(options.rounds)]
    recordings.save("cortex_m", [recording for calls in rounds[:KEPT_ROUNDS] for recording in calls])
    for calls in rounds:
        for recording in calls:
            replay(recording, dense)
    print(f"{sum(map(len, rounds)):,} calls give the library's bytes")


if __name__ == "__main__":
    main()
