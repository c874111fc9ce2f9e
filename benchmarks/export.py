"""Export one benchmark model with the official exporters. Each .pte gets a case beside it; see tests/cases.py."""

import argparse
from pathlib import Path

import executorch.kernels.quantized  # noqa: F401 (registers the quantized operators)
import networks
import smollm2
import torch
from catalog import FOLDER, FORMS, LANGUAGE_MODEL, LIFTED_FORMS, NARROW_FORMS, model_path
from checkout import Call, lowering, write_case
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.runtime import Runtime
from layers import LAYERS
from torchao.quantization import Int8WeightOnlyConfig, quantize_
from torchao.quantization.pt2e import quantize_pt2e


class DynamicQuantizer(XNNPACKQuantizer):
    def transform_for_annotation(self, model):
        """Leave scalars alone: the base class would make float tensors of integer indices."""
        return model


def quantize(model, inputs, dynamic):
    quantizer = DynamicQuantizer() if dynamic else XNNPACKQuantizer()
    quantizer.set_global(get_symmetric_quantization_config(is_per_channel=True, is_dynamic=dynamic))
    observed = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    observed(*inputs)
    return quantize_pt2e.convert_pt2e(observed)


class SixteenBits(torch.nn.Module):
    """Takes and gives float32."""

    def __init__(self, model, dtype):
        super().__init__()
        self.model, self.dtype = model.to(dtype), dtype

    def forward(self, *inputs):
        return self.model(*(each.to(self.dtype) if each.is_floating_point() else each for each in inputs)).float()


def narrowed(model, form):
    if form != "byte_weights":
        return SixteenBits(model, torch.bfloat16 if form == "bfloat16" else torch.float16)
    quantize_(model, Int8WeightOnlyConfig())
    return model


def lower(model, inputs, form):
    if form in LIFTED_FORMS:
        return lowering().lowered(torch.export.export(model, inputs), LIFTED_FORMS[form]).to_executorch()
    is_portable = form in ("portable", "half", "bfloat16", "byte_weights")
    edge = to_edge_transform_and_lower(
        torch.export.export(model, inputs),
        partitioner=[] if is_portable else [XnnpackPartitioner()],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return edge.to_executorch()


def export_program(model, inputs, form, path):
    """Write the case for `path`, and give the program's bytes."""
    quantized = form.endswith("int8")
    exact = model(*inputs)
    if quantized:
        model = quantize(model, inputs, dynamic=form == "dynamic_int8")
    elif form in NARROW_FORMS:
        model = narrowed(model, form)
    program, expected = lower(model, inputs, form), model(*inputs)
    limits = {"rtol": 1e-3, "atol": 1e-5 + 1e-4 * expected.abs().max().item()}
    if quantized:
        # Two sound integer runs drift apart layer by layer. Allow twice the drift between PyTorch's and
        # ExecuTorch's, and at least 1% of the output's range.
        (official,) = Runtime.get().load_program(program.buffer).load_method("forward").execute(inputs)
        drift, span = (official - expected).abs().max().item(), (official.max() - official.min()).item()
        expected, limits = official, {"rtol": 0, "atol": max(2 * drift, span / 100), "source": "ExecuTorch's runtime"}
    elif form in NARROW_FORMS:
        # A runtime may keep more bits between layers than PyTorch does, and so be nearer to the exact result.
        limits = {"rtol": 0, "atol": 2 * (expected - exact).abs().max().item()}
    elif form == "coreml_half":
        limits = {"rtol": 0, "atol": 2 * (SixteenBits(model, torch.float16)(*inputs) - exact).abs().max().item()}
    call = Call("forward", [tensor.numpy() for tensor in inputs], [expected.numpy()])
    write_case(path, program.executorch_program.execution_plan, [call], **limits)
    return program.buffer


def export(name, form, path):
    torch.manual_seed(0)
    model, inputs = networks.single_layer(LAYERS[name]) if name in LAYERS else getattr(networks, name)()
    model.eval().requires_grad_(False)
    # An interrupted export must not leave a file that looks finished.
    partial = path.with_suffix(".partial")
    if form == "onnx":
        torch.onnx.export(model, inputs, dynamo=True, verbose=False).save(partial, external_data=False)
    else:
        partial.write_bytes(export_program(model, inputs, form, path))
    partial.replace(path)


def export_missing(name, form, folder):
    if (path := model_path(folder, name, form)).exists():
        return
    if form == "q4_0":
        # It needs llama.cpp, which nothing else does.
        import gguf_model

        gguf_model.export(path)
    elif name == LANGUAGE_MODEL:
        smollm2.export(form, path)
    else:
        export(name, form, path)
    print(f"exported {path.name}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[*FORMS, "sweep"], metavar="model", help="sweep is all the single layers")
    parser.add_argument("forms", nargs="*", metavar="form", help="default: all; files that exist are kept")
    parser.add_argument("--models-dir", type=Path, default=FOLDER, metavar="DIR")
    args = parser.parse_args()
    names = list(LAYERS) if args.model == "sweep" else [args.model]
    if set(args.forms) - set(FORMS[names[0]]):
        parser.error(f"the forms of {args.model} are {', '.join(FORMS[names[0]])}")
    args.models_dir.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        for name in names:
            for form in (form for form in FORMS[name] if form in args.forms or not args.forms):
                export_missing(name, form, args.models_dir)


if __name__ == "__main__":
    main()
