"""Export the programs in payloads/, lowered to XNNPACK or MPS, and record the outputs that they must give.

    python tests/data/export_payloads.py [NAME...]

Needs benchmarks/requirements.txt in an active environment. payload_recipes.py defines the programs. Outputs are
PyTorch's, except that a quantized program's are those of the official runtime.
"""

import logging
import sys
from pathlib import Path

import torch
from choosing import chosen_names
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.extension.pybindings import portable_lib
from executorch.kernels import quantized  # noqa: F401  Registers the out variants.
from payload_recipes import RECIPES
from torch.utils._pytree import tree_leaves
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerAxis, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.cases import Call, write_case

PAYLOADS = Path(__file__).parent / "payloads"


def traced(model, recipe):
    shapes = torch.export.ShapesCollection()
    for tensor, dims in zip(recipe.calls[0], recipe.dynamic or ()):
        shapes[tensor] = dims
    return torch.export.export(model, recipe.calls[0], dynamic_shapes=recipe.dynamic and shapes)


def quantize(recipe):
    model, scheme = recipe.model, recipe.quantization
    if scheme.startswith("int4"):
        granularity = PerGroup(32) if scheme == "int4-group" else PerAxis(0)
        quantize_(model, Int8DynamicActivationIntxWeightConfig(torch.int4, granularity))
        return model
    config = get_symmetric_quantization_config(is_per_channel=scheme != "tensor", is_dynamic=scheme == "dynamic")
    prepared = prepare_pt2e(traced(model, recipe).module(), XNNPACKQuantizer().set_global(config))
    for inputs in recipe.calls:
        prepared(*inputs)
    return convert_pt2e(prepared)


def partitioners(form):
    if form.startswith("mps"):
        # ExecuTorch 1.6 has no MPS exporter.
        from executorch.backends.apple.mps.operators.node_visitor import NodeVisitor
        from executorch.backends.apple.mps.partition import MPSPartitioner

        logging.root.setLevel(logging.WARNING)  # Importing it turns on debugging output.
        # It would otherwise give a number the id that it had in an earlier program.
        NodeVisitor._tensor_to_id.clear()
        return [MPSPartitioner([CompileSpec("use_fp16", bytes([form == "mps-half"]))])]
    return [XnnpackPartitioner()] if form == "xnnpack" else None


def write(path, recipe):
    model = recipe.model.eval().requires_grad_(False)
    if recipe.quantization:
        model = quantize(recipe)
    if recipe.external:
        model = traced(model, recipe).module()
        delegate_external_constants_pass_unlifted(model, lambda node: path.stem)
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(
        traced(model, recipe), partitioner=partitioners(recipe.form), compile_config=config
    )
    program = edge.to_executorch()
    official = recipe.quantization and portable_lib._load_for_executorch_from_buffer(program.buffer)
    results = [tree_leaves(official.forward(inputs) if official else model(*inputs)) for inputs in recipe.calls]
    path.write_bytes(program.buffer)
    program.write_tensor_data_to_file(path.parent)
    write_case(
        path,
        program.executorch_program.execution_plan,
        [
            Call("forward", *([x.contiguous().numpy() for x in side] for side in call))
            for call in zip(recipe.calls, results)
        ],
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
