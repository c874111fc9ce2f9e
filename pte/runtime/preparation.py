"""From a resolved method to a sized one. A load that finds its plans in a cache never imports this."""

from collections.abc import Mapping

from pte.core.errors import Error
from pte.graph.ir import Unliftable
from pte.graph.resolved import ResolvedMethod
from pte.kernels.operator import Operator
from pte.runtime.backends import Backends
from pte.runtime.executable import PreparedMethod
from pte.runtime.instance import PlannedMethod
from pte.runtime.weights import StoredWeights, WeightStore


def prepare(
    method: ResolvedMethod,
    backends: Backends,
    store: WeightStore,
    custom: Mapping[str, Operator],
    observed: bool = False,
    traced: bool = False,
    held: tuple[int, ...] = (),
) -> PreparedMethod:
    """On the reference backend, or if no graph can express the method, its instructions run as they stand."""
    try:
        if backends.options is None:
            return interpreted(method, store)
        from pte.compiler import compile_method

        try:
            compiled = compile_method(method, backends.options, observed, traced, held)
        except Unliftable as obstacle:
            return interpreted(method, store, str(obstacle))
    except Error as error:
        raise error.within(method.record.name) from error.__cause__
    return PlannedMethod(compiled.plan, StoredWeights(store, compiled.weights), backends, custom, compiled.regions)


def interpreted(method: ResolvedMethod, store: WeightStore, reason: str | None = None) -> PreparedMethod:
    from pte.runtime.interpreter import InterpretedMethod

    return InterpretedMethod(method, store, reason)
