"""The sweep's layers. Each is a model of its own, so that a weak shape shows without a model that has it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layer:
    """A convolution and its ReLU, over a square image whose side is `size`. Padding keeps the size at stride 1."""

    inputs: int
    outputs: int
    size: int
    window: int = 1
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    is_transposed: bool = False

    @property
    def name(self):
        options = {"stride": self.stride, "dilation": self.dilation, "groups": self.groups}
        words = [f"{self.window}x{self.window}", f"{self.inputs}to{self.outputs}", f"size{self.size}"]
        words += [f"{option}{number}" for option, number in options.items() if number > 1]
        return "_".join(["transposed" if self.is_transposed else "layer", *words])

    @property
    def forms(self):
        # The exporter's quantizer leaves a transposed convolution in float32.
        return ("xnnpack", "onnx") if self.is_transposed else ("xnnpack", "onnx", "int8")


_LAYERS = (
    # Depth.
    Layer(16, 96, 112),
    Layer(32, 192, 28),
    Layer(64, 256, 56),
    Layer(256, 64, 56),
    Layer(1024, 256, 14),
    Layer(512, 2048, 7),
    # Channels that do not fill a panel.
    Layer(32, 21, 128),
    Layer(96, 24, 56),
    Layer(240, 40, 28),
    Layer(100, 255, 20),
    # First layers.
    Layer(3, 32, 224, 3, stride=2),
    Layer(3, 64, 224, 7, stride=2),
    Layer(3, 16, 128, 3),
    Layer(1, 8, 96, 5),
    # Size and stride.
    Layer(8, 8, 128, 3),
    Layer(64, 64, 56, 3),
    Layer(256, 256, 14, 3),
    Layer(512, 512, 7, 3),
    Layer(64, 128, 56, 3, stride=2),
    Layer(256, 512, 56, stride=2),
    Layer(32, 32, 48, 5),
    # Dilation.
    Layer(64, 64, 64, 3, dilation=2),
    Layer(256, 128, 33, 3, dilation=12),
    # Groups.
    Layer(128, 128, 56, 3, groups=32),
    Layer(256, 256, 28, 3, groups=32),
    Layer(128, 128, 56, 3, stride=2, groups=8),
    Layer(240, 240, 28, groups=3),
    # Depthwise.
    Layer(32, 32, 112, 3, groups=32),
    Layer(144, 144, 56, 3, stride=2, groups=144),
    Layer(960, 960, 7, 3, groups=960),
    Layer(120, 120, 28, 5, groups=120),
    Layer(96, 96, 56, 7, groups=96),
    Layer(128, 128, 32, 3, dilation=2, groups=128),
    Layer(64, 32, 64, 2, stride=2, is_transposed=True),
    Layer(128, 64, 32, 4, stride=2, is_transposed=True),
)
LAYERS = {layer.name: layer for layer in _LAYERS}
