"""Export a random sample of PyTorch's OpInfo cases, to measure how much of the unseen the runtime gets right.

    python tests/data/export_opinfo_sample.py OUT --seed 1 --count 400 [--form vulkan]

Needs benchmarks/requirements.txt and expecttest in an active environment. OUT gets cases in the format of
tests/cases.py, and left-out.json. A program calls one operator of `op_db` on up to four of its samples, in one of
its dtypes. A draw is left out only if PyTorch cannot run or export it, or if its result is not determined.
"""

import argparse
import gc
import json
import logging
import random
import sys
import warnings
from collections import defaultdict
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import torch
from export_programs import as_numpy
from lowering import FORMS, lowered
from program_models import Function
from torch.export import Dim
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.cases import Call, write_case

DTYPES = [
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128),
]
TOLERANCES = defaultdict(lambda: 1e-4, {torch.float16: 1e-2, torch.bfloat16: 5e-2})
SAMPLES_PER_PROGRAM = 4
CHANNELS_LAST_SHARE, DYNAMIC_SHARE = 0.3, 0.2

UNINITIALISED = {
    *("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"),
    *("resize_", "resize_as_"),
}
# Vectors are free up to a sign or a phase, and a general matrix's eigenvalues have no order.
AMBIGUOUS = {"svd", "svd_lowrank", "pca_lowrank", "linalg.svd", "linalg.eig", "linalg.eigh", "linalg.eigvals"}


class LeftOut(Exception):
    """The message is the reason."""


@contextmanager
def left_out_on_failure(reason):
    try:
        yield
    except Exception as error:  # PyTorch and the exporter refuse with exceptions of every class.
        raise LeftOut(reason) from error


def as_function(operator, samples):
    """A function of the samples' tensors that calls the operator on each sample, and those tensors."""
    leaves, structure = tree_flatten([((sample.input, *sample.args), sample.kwargs) for sample in samples])

    def function(*tensors):
        given = iter(tensors)
        calls = tree_unflatten([next(given) if torch.is_tensor(leaf) else leaf for leaf in leaves], structure)
        results = tree_leaves([operator(*args, **kwargs) for args, kwargs in calls])
        return [result for result in results if result is not None]

    return function, [leaf.detach().contiguous().clone() for leaf in leaves if torch.is_tensor(leaf)]


def record(function, tensors):
    return Call("forward", as_numpy(tensors), as_numpy([*map(resolved, function(*(t.clone() for t in tensors)))]))


def resolved(value):
    return value.detach().resolve_conj().resolve_neg() if torch.is_tensor(value) else value


def shorter_call(function, traced, tensors, length):
    """A call with every axis of this length one shorter, if the operator and the traced guards allow it."""
    shorter = [t[tuple(slice(size - (size == length)) for size in t.shape)].clone() for t in tensors]
    try:
        with left_out_on_failure("the shorter inputs are refused"):
            traced.module()(*(t.clone() for t in shorter))
            return [record(function, shorter)]
    except LeftOut:
        return []


def is_random(graph):
    return any(torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) for node in graph.nodes)


def write(folder, number, operator, draw, form, dtypes):
    if operator.name in UNINITIALISED:
        raise LeftOut("uninitialised")
    if operator.name in AMBIGUOUS:
        raise LeftOut("ambiguous")
    with left_out_on_failure("PyTorch cannot run it"):
        dtype = draw.choice([dtype for dtype in dtypes if dtype in operator.supported_dtypes("cpu")])
        torch.manual_seed(draw.getrandbits(32))
        samples = list(operator.sample_inputs_func(operator, "cpu", dtype, False))
        function, tensors = as_function(operator, draw.sample(samples, min(len(samples), SAMPLES_PER_PROGRAM)))
        name = [f"{number:04}", operator.formatted_name, str(dtype).removeprefix("torch.")]
        if draw.random() < CHANNELS_LAST_SHARE and any(t.ndim == 4 for t in tensors):
            tensors = [t.to(memory_format=torch.channels_last) if t.ndim == 4 else t for t in tensors]
            name.append("channels_last")
        calls = [record(function, tensors)]

    lengths = sorted({size for t in tensors for size in t.shape if size > 2})
    length = draw.choice(lengths) if lengths and draw.random() < DYNAMIC_SHARE else None
    dynamic = tuple({i: Dim.AUTO(max=size) for i, size in enumerate(t.shape) if size == length} for t in tensors)
    with left_out_on_failure("the exporter cannot export it"):
        examples = tuple(t.clone() for t in tensors)
        traced = torch.export.export(Function(function), examples, dynamic_shapes=(dynamic,) if length else None)
        shorter = shorter_call(function, traced, tensors, length) if length else []
        edge = lowered(traced, form)
        drawn_at_random = is_random(traced.graph) or is_random(edge.exported_program().graph)
        program = edge.to_executorch()
    if drawn_at_random:
        raise LeftOut("random")
    if form != "portable" and not program.executorch_program.execution_plan[0].delegates:
        raise LeftOut("the backend does not take it")

    path = folder / f"{'-'.join(name + ['dynamic'] * len(shorter))}.pte"
    path.write_bytes(program.buffer)
    write_case(path, program.executorch_program.execution_plan, calls + shorter, TOLERANCES[dtype], TOLERANCES[dtype])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="OUT", help="a new folder")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=400, help="programs to write")
    parser.add_argument("--form", choices=FORMS, default="portable", help="the backend to lower them to")
    parser.add_argument("--dtypes", nargs="+", type=partial(getattr, torch), default=DTYPES, help="default: all")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists")
    options.folder.mkdir(parents=True)
    warnings.simplefilter("ignore")
    logging.disable()
    # PyTorch lists its operators afresh 78 times an export, which is a third of the time.
    torch._export.utils._materialize_cpp_cia_ops = cache(torch._export.utils._materialize_cpp_cia_ops)
    gc.freeze()

    draw, left_out, operators, written = random.Random(options.seed), defaultdict(list), [], 0
    while written < options.count:
        operators = operators or draw.sample(op_db, len(op_db))
        operator = operators.pop()
        try:
            write(options.folder, written, operator, draw, options.form, options.dtypes)
            written += 1
        except LeftOut as reason:
            left_out[str(reason)].append(operator.full_name)
            (options.folder / "left-out.json").write_text(json.dumps(left_out, indent=1))
    counts = {reason: len(names) for reason, names in left_out.items()}
    print(f"{written} programs; left out: {counts}")


if __name__ == "__main__":
    main()
