"""Rewrites: each is a pattern, which a function's signature and first lines state, and what replaces it."""

import importlib

from pte.graph.handlers import Handlers
from pte.graph.ir import Graph, Value
from pte.graph.rewrites import views
from pte.graph.rewrites.editor import apply_rules
from pte.graph.vocabulary import PERMUTE, TO_CHANNELS_LAST
from pte.kernels.shapes import BYTE_RANGES, HALF_TYPES
from pte.kernels.table import full_name

# The modules whose rules share the main pass. One is imported, and tried, only if the graph has one of these operators.
_NEEDS = {
    "resampling": "index.Tensor_out",
    "activations": "sigmoid erf tanh exp clamp hardtanh",
    "affine": "mm addmm linear convolution _native_batch_norm_legit_no_training "
    "pte::quantized_linear pte::dynamic_linear",
    "attention": "_softmax",
    "norms": "rsqrt aten::rms_norm _native_batch_norm_legit.no_stats_out",
    "rotary": "neg",
}


def rewrite_in_float32(graph: Graph) -> None:
    """As `rewrite`, with any arithmetic in 16 bits widened first, since patterns and the engine want float32."""
    values = (value for node in graph.nodes() for value in (*node.outputs, *node.reads()))
    if {value.scalar_type for value in values if type(value) is Value}.isdisjoint(HALF_TYPES):
        rewrite(graph)
        return
    from pte.graph.rewrites.narrow_operands import use_narrow_operands
    from pte.graph.rewrites.widening import widen

    widen(graph)
    rewrite(graph)
    use_narrow_operands(graph)


def rewrite(graph: Graph) -> None:
    # A pass of its own, since a value that has just been moved still seems to have its old reader too.
    if any(node.name == PERMUTE and node.arg("dims") == list(TO_CHANNELS_LAST) for node in graph.nodes()):
        apply_rules(graph, [views.rules, _rules_in("layout")], fold=False)
    # Before folding can turn quantized weights into floats.
    if _is_quantized(graph):
        fits_ranges = any(node.name == "aten::amin.out" for node in graph.nodes())
        modules = ["quantization", "torchao"] if fits_ranges else ["quantization"]
        apply_rules(graph, [views.rules, *map(_rules_in, modules)], fold=False)
    present = {node.name for node in graph.nodes()}
    wanted = [module for module, names in _NEEDS.items() if not present.isdisjoint(map(full_name, names.split()))]
    apply_rules(graph, [views.rules, *map(_rules_in, wanted)])
    if graph.state:
        from pte.graph.rewrites.state import update_state_in_place

        update_state_in_place(graph)


def _is_quantized(graph: Graph) -> bool:
    for node in graph.nodes():
        for value in node.reads():
            if type(value) is Value and value.constant and value.scalar_type in BYTE_RANGES:
                return True
        if node.operator.dequantizes:
            return True
    return False


def _rules_in(module: str) -> Handlers:
    rules: Handlers = importlib.import_module(f"{__name__}.{module}").rules
    return rules
