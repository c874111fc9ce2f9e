"""A method's way from instructions to a plan: lift, infer shapes, rewrite, schedule, place and link."""

from collections.abc import Collection

from pte.compiler.linking import Compiled, link
from pte.compiler.placement import Placement, place
from pte.compiler.schedule import Schedule
from pte.format.containers import mutated_inputs
from pte.graph.inference import infer_shapes
from pte.graph.ir import Graph, Unliftable, Value
from pte.graph.lifting import lift
from pte.graph.resolved import ResolvedMethod, shared_offset
from pte.graph.rewrites import rewrite, rewrite_in_float32
from pte.plan.targets import CompileOptions


def compile_method(
    method: ResolvedMethod,
    options: CompileOptions,
    observed: bool = False,
    traced: bool = False,
    held: Collection[int] = (),
) -> Compiled:
    """Raises `Unliftable` if the graph cannot express the method. No weight is packed.

    An `observed` plan returns to Python around each row of `explain`, and a `traced` one shows its tensors there.
    One with `held` inputs can skip what depends on them alone, and borrows its state from another instance.
    """
    return link(method, *lay_out(method, options, observed, traced, held))


def lay_out(
    method: ResolvedMethod,
    options: CompileOptions,
    observed: bool = False,
    traced: bool = False,
    held: Collection[int] = (),
) -> tuple[Schedule, Placement]:
    graph = lift(method.record, method.instructions, method.state, traced)
    infer_shapes(graph)
    # A NumPy kernel widens its own operands, and would need a float32 copy of each weight.
    (rewrite_in_float32 if options.tiles else rewrite)(graph)
    result = next(iter(graph.outputs[len(mutated_inputs(method.record)) :]), None)
    if isinstance(result, Value) and result.is_dynamic:
        from pte.graph.rewrites.last_rows import limit_rows

        limit_rows(graph, result)
    if held:
        _hoist(graph, method, held)
    schedule = Schedule(graph, method.record, options, observed)
    return schedule, place(schedule, method)


def _hoist(graph: Graph, method: ResolvedMethod, held: Collection[int]) -> None:
    """A caller can write named state through a view, and another method shared state."""
    from pte.graph.hoisting import hoist

    if not all(value.static for value in graph.state):
        raise Unliftable("the sizes of its state are in one instance's registers")
    records = zip(graph.state, (entry.record for entry in method.state))
    hoist(graph, held, {value for value, record in records if not record.name and shared_offset(record) is None})
