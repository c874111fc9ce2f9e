"""Export the programs in programs/ with PyTorch and the official exporter, and record PyTorch's outputs.

    python tests/data/export_programs.py [NAME...]

Needs benchmarks/requirements.txt in an active environment. program_recipes.py defines the programs, and
tests/cases.py the format of the recordings.
"""

import copy
import sys
from pathlib import Path

import torch
from choosing import chosen_names
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.core import BundledProgram
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from program_models import Function
from program_recipes import RECIPES
from torch.utils._pytree import tree_leaves, tree_map_only

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.cases import PROGRAMS, Call, write_case


def export(recipe):
    traced = {}
    for name, model in recipe.methods.items():
        call = copy.deepcopy(next(call for call in recipe.calls if call.method == name))
        # A Function has a single parameter, *inputs.
        dynamic = (recipe.dynamic,) if recipe.dynamic and isinstance(model, Function) else recipe.dynamic
        traced[name] = torch.export.export(copy.deepcopy(model), call.args, call.kwargs, dynamic_shapes=dynamic)
    edge = to_edge_transform_and_lower(
        traced,
        partitioner=recipe.partitioner,
        constant_methods=recipe.constants or None,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    # A stack trace would put this machine's paths in the file.
    return edge.to_executorch(ExecutorchBackendConfig(emit_stacktrace=False, **recipe.config))


def record(recipe):
    """Run the calls in PyTorch. Each works on a copy of its arguments, which it may mutate."""
    for call in recipe.calls:
        args, kwargs = copy.deepcopy((call.args, call.kwargs))
        before, after = tree_leaves((call.args, call.kwargs)), tree_leaves((args, kwargs))
        constant = call.method in recipe.constants
        result = recipe.constants[call.method] if constant else recipe.methods[call.method](*args, **kwargs)
        mutated = {i: new for i, new in enumerate(after) if torch.is_tensor(new) and not torch.equal(before[i], new)}
        yield Call(call.method, before, copy.deepcopy(tree_leaves(result)), mutated)


def as_numpy(values):
    def convert(tensor):
        return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).contiguous().numpy()

    return tree_map_only(torch.Tensor, convert, values)


def bundle(program, calls):
    suites = [
        MethodTestSuite(method, [MethodTestCase(call.inputs, call.outputs) for call in calls if call.method == method])
        for method in sorted({call.method for call in calls})
    ]
    return serialize_from_bundled_program_to_flatbuffer(BundledProgram(program, suites))


def write(name):
    torch.manual_seed(0)
    recipe = RECIPES[name]()
    for model in recipe.methods.values():
        model.eval().requires_grad_(False)
    program, calls = export(recipe), list(record(recipe))
    path = PROGRAMS / f"{name}.pte"
    path.write_bytes(program.buffer)
    program.write_tensor_data_to_file(PROGRAMS)
    if recipe.bundled:
        path.with_suffix(".bpte").write_bytes(bundle(program, calls))
    write_case(
        path,
        program.executorch_program.execution_plan,
        [Call(call.method, *as_numpy((call.inputs, call.outputs, call.mutated))) for call in calls],
        rtol=10 * recipe.tolerance,
        atol=recipe.tolerance,
        data=sorted(f"{file}.ptd" for file in program._tensor_data),
    )


def main():
    names = chosen_names(__doc__, RECIPES)
    PROGRAMS.mkdir(exist_ok=True)
    for name in names:
        write(name)
        print(name, flush=True)


if __name__ == "__main__":
    main()
