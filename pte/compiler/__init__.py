"""A method's way from instructions to a plan: lift, infer shapes, rewrite, schedule, place and link."""

from pte.compiler.linking import Compiled, link
from pte.compiler.placement import Placement, place
from pte.compiler.schedule import Schedule
from pte.graph.inference import infer_shapes
from pte.graph.lifting import lift
from pte.graph.resolved import ResolvedMethod
from pte.graph.rewrites import rewrite, rewrite_in_float32
from pte.plan.targets import CompileOptions


def compile_method(
    method: ResolvedMethod, options: CompileOptions, observed: bool = False, traced: bool = False
) -> Compiled:
    """Raises `Unliftable` if the graph cannot express the method. No weight is packed.

    An `observed` plan returns to Python around each row of `explain`, and a `traced` one shows its tensors there.
    """
    return link(method, *lay_out(method, options, observed, traced))


def lay_out(
    method: ResolvedMethod, options: CompileOptions, observed: bool = False, traced: bool = False
) -> tuple[Schedule, Placement]:
    graph = lift(method.record, method.instructions, method.state, traced)
    infer_shapes(graph)
    # A NumPy kernel widens its own operands, and would need a float32 copy of each weight.
    (rewrite_in_float32 if options.tiles else rewrite)(graph)
    schedule = Schedule(graph, method.record, options, observed)
    return schedule, place(schedule, method)
