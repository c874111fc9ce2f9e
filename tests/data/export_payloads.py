"""Export the programs in payloads/, which are lowered to a delegate, and record the outputs that they must give.

    python tests/data/export_payloads.py [NAME...]

Needs benchmarks/requirements.txt in an active environment. payload_recipes.py and lifted_recipes.py define the
programs. Outputs are PyTorch's, except that a quantized XNNPACK program's are those of the official runtime.
"""

import copy
import sys
from pathlib import Path
from unittest import mock

import lifted_recipes
import payload_recipes
import torch
from choosing import chosen_names
from executorch.exir import to_edge
from executorch.exir.backend.backend_api import to_backend
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.extension.pybindings import portable_lib
from executorch.kernels import quantized  # noqa: F401  Registers the out variants.
from lowering import coreml_settings, lowered, static_quantizer
from torch.utils._pytree import tree_leaves
from torchao.quantization import (
    Int8DynamicActivationIntxWeightConfig,
    IntxWeightOnlyConfig,
    PerAxis,
    PerGroup,
    quantize_,
)
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.cases import Call, write_case

PAYLOADS = Path(__file__).parent / "payloads"
RECIPES = payload_recipes.RECIPES | lifted_recipes.RECIPES


def traced(model, recipe):
    shapes = torch.export.ShapesCollection()
    for tensor, dims in zip(recipe.calls[0], recipe.dynamic or ()):
        shapes[tensor] = dims
    return torch.export.export(model, recipe.calls[0], dynamic_shapes=recipe.dynamic and shapes)


def quantize(recipe):
    """The schemes: tensor, channel and dynamic in int8; int4 and int4-group, which are dynamic too; and for weights
    alone, weights-int4 in groups, and rows-int4 and rows-int8.
    """
    model, scheme = recipe.model, recipe.quantization
    if scheme.startswith("int4"):
        granularity = PerGroup(32) if scheme == "int4-group" else PerAxis(0)
        quantize_(model, Int8DynamicActivationIntxWeightConfig(torch.int4, granularity))
        return model
    if scheme == "weights-int4":
        quantize_(model, IntxWeightOnlyConfig(torch.int4, PerGroup(32)), lambda layer, name: hasattr(layer, "weight"))
        return model
    prepared = prepare_pt2e(traced(model, recipe).module(), static_quantizer(recipe.form, scheme))
    for inputs in recipe.calls:
        prepared(*inputs)
    return convert_pt2e(prepared)


def converted(model, recipe):
    """The model as one Core ML payload, made from TorchScript. The program around it needs only its signature."""
    import coremltools as ct
    from executorch.backends.apple.coreml.compiler import CoreMLBackend

    inputs, settings = recipe.calls[0], coreml_settings(recipe.form.partition("-")[2])
    package = ct.convert(
        torch.jit.trace(model, inputs), inputs=[ct.TensorType(shape=x.shape) for x in inputs], **settings
    )
    package = recipe.compress(package) if recipe.compress else package
    results = tree_leaves(model(*inputs))
    signature = payload_recipes.Layers(
        lambda m, *given: [sum(map(torch.sum, given)).expand(r.shape).to(r.dtype).clone() for r in results]
    )
    with mock.patch.object(CoreMLBackend, "_convert_to_mlmodel", return_value=package):
        delegate = to_backend("CoreMLBackend", to_edge(traced(signature, recipe)).exported_program(), [])
    return to_edge(traced(payload_recipes.Layers(lambda m, *given: m.delegate(*given), delegate=delegate), recipe))


def write(path, recipe):
    model = recipe.model.eval().requires_grad_(False)
    if recipe.quantization:
        model = quantize(recipe)
    if recipe.external:
        model = traced(model, recipe).module()
        delegate_external_constants_pass_unlifted(model, lambda node: path.stem)
    # The Vulkan exporter changes the weights that it is given.
    original = copy.deepcopy(model) if recipe.form.startswith("vulkan") else model
    edge = converted(model, recipe) if recipe.converts else lowered(traced(model, recipe), recipe.form)
    program = edge.to_executorch()
    contents, is_official = bytes(program.buffer), recipe.quantization and recipe.form == "xnnpack"
    official = is_official and portable_lib._load_for_executorch_from_buffer(contents)
    calls = []
    for inputs in recipe.calls:
        results = tree_leaves(official.forward(inputs) if official else original(*inputs))
        calls.append(Call("forward", *([x.contiguous().numpy().copy() for x in side] for side in (inputs, results))))
    path.write_bytes(contents)
    program.write_tensor_data_to_file(path.parent)
    write_case(
        path,
        program.executorch_program.execution_plan,
        calls,
        rtol=recipe.tolerance,
        atol=recipe.tolerance,
        data=sorted(f"{file}.ptd" for file in program._tensor_data),
        source="ExecuTorch runtime" if official else "PyTorch eager",
    )


def main():
    names = chosen_names(__doc__, RECIPES)
    PAYLOADS.mkdir(exist_ok=True)
    for name in names:
        torch.manual_seed(0)
        write(PAYLOADS / f"{name}.pte", RECIPES[name]())
        print(name, flush=True)


if __name__ == "__main__":
    main()
