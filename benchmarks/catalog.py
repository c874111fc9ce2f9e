"""The benchmark models, the forms that each is exported in, and their file names."""

from pathlib import Path

from layers import LAYERS

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "benchmarks" / "models"
_COMMON = ("portable", "xnnpack", "onnx")
# Each with its name in tests/data/lowering.py. Core ML's exporter gives float16 unless it is told otherwise.
LIFTED_FORMS = {"coreml": "coreml-17", "coreml_half": "coreml-half", "vulkan": "vulkan"}
NETWORKS = {
    "mlp": _COMMON,
    "keyword": (*_COMMON, "int8"),
    "mobilenet_v2": (*_COMMON, "int8", "half", *LIFTED_FORMS),
    "resnet50": (*_COMMON, "int8"),
    "minilm": (*_COMMON, "dynamic_int8", "half_xnnpack", "bfloat16", *LIFTED_FORMS),
    "dinov2": _COMMON,
    "whisper": _COMMON,
    "distilgpt2": _COMMON,
    "unet": _COMMON,
    "lstm": _COMMON,
    "detector": ("xnnpack", "onnx"),
    "segmenter": _COMMON,
    "volume": _COMMON,
    "wide": ("xnnpack", "onnx", "half", "bfloat16", "byte_weights"),
}
NARROW_FORMS = ("half", "half_xnnpack", "bfloat16", "byte_weights")
# It has no kernel for one of their operators.
TOO_MUCH_FOR_EXECUTORCH = ("volume",)
# Made for one measurement each: the share of the peak, and how loading grows.
PROBES = {"product": _COMMON, "layers30": ("portable", "xnnpack"), "layers300": ("portable", "xnnpack")}
PRODUCT_SIZES = (1024, 2048, 2048)
LANGUAGE_MODEL = "smollm2"
FORMS = NETWORKS | PROBES | {LANGUAGE_MODEL: ("int4", "fp32", "q4_0")}
FORMS |= {name: layer.forms for name, layer in LAYERS.items()}
_ENDINGS = {"onnx": ".onnx", "q4_0": "-q4_0.gguf"}


def model_path(folder, model, form):
    return folder / (model + _ENDINGS.get(form, f"-{form}.pte"))


def case_path(path):
    """The program whose case a file must match. An ONNX file has no case of its own."""
    return model_path(path.parent, path.stem, "xnnpack") if path.suffix == ".onnx" else path


def tokenizer_path(folder, name="tokenizer.json"):
    return folder / f"{LANGUAGE_MODEL}-{name}"
