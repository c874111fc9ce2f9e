"""Property tests for exported programs: strategies for a method's inputs, and a comparison with any callable."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, cast, numpy_dtype
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ShapeDynamism
from pte.core.torch_tensors import from_torch, loaded_torch, to_torch
from pte.format.records import TensorRecord
from pte.runtime.meta import MethodMeta
from pte.runtime.module import Module

try:
    from hypothesis import HealthCheck, given, settings
    from hypothesis import strategies as st
    from hypothesis.extra.numpy import arrays
except ImportError as error:
    raise ImportError("pte.testing needs Hypothesis: run `pip install hypothesis`") from error

__all__ = ["assert_matches", "inputs"]

# Hypothesis draws and shrinks this many elements one by one. A larger array comes from a seed that it draws.
_FEW_ELEMENTS = 64


def inputs(
    meta: MethodMeta,
    *,
    shapes: Mapping[int, Sequence[int | str | None]] | None = None,
    dims: Mapping[str, tuple[int, int] | st.SearchStrategy[int]] | None = None,
    values: Mapping[int, tuple[float, float]] | None = None,
) -> st.SearchStrategy[tuple[Any, ...]]:
    """A method's flat inputs. A file keeps only upper bounds, so a size varies only where `shapes` names it.

    `shapes` gives an input's axes, each a size, a name, or None for its bound. Axes of one name are equal, and range
    over `dims[name]`: by default from 1 to their bound. `values` gives an input's least and greatest element.
    """
    records = [meta._method.values[slot] for slot in meta._method.inputs]
    shapes, dims, values = shapes or {}, dims or {}, values or {}
    tensors = {index: record for index, record in enumerate(records) if isinstance(record, TensorRecord)}
    if unknown := [index for index in (*shapes, *values) if index not in tensors]:
        raise InvalidArgument(f"{meta.name} has no tensor input {unknown[0]!r}; it has {list(tensors)}")
    if backward := [index for index, (least, most) in values.items() if not least <= most]:
        raise InvalidArgument(f"values[{backward[0]}] must be the least and the greatest, got {values[backward[0]]}")
    axes = {index: _axes(f"{meta.name}: input {index}", record, shapes.get(index)) for index, record in tensors.items()}
    bounds: dict[str, float] = {}
    for axis, bound in (pair for pairs in axes.values() for pair in pairs):
        if isinstance(axis, str):
            bounds[axis] = min(bound, bounds.get(axis, bound))
    if unused := [name for name in dims if name not in bounds]:
        raise InvalidArgument(f"dims has {unused[0]!r}, which no axis in shapes is named")
    sizes = st.fixed_dictionaries({name: _sizes(name, bound, dims.get(name)) for name, bound in bounds.items()})

    def sized(drawn: Mapping[Any, int]) -> st.SearchStrategy[tuple[Any, ...]]:
        found = {
            index: _arrays(record, tuple(drawn.get(axis, axis) for axis, _ in axes[index]), values.get(index))
            for index, record in tensors.items()
        }
        # The export fixed the value of each other input.
        return st.tuples(*(found.get(index, st.just(record)) for index, record in enumerate(records)))

    return sizes.flatmap(sized)


def assert_matches(
    model: Module,
    function: Callable[..., Any],
    examples: st.SearchStrategy[Sequence[Any]] | Sequence[Any] | None = None,
    *,
    method: str = "forward",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    max_examples: int = 25,
) -> None:
    """Raise `AssertionError` unless the method gives what `function` does.

    `examples` is one call's inputs, or a strategy for them: by default `inputs` of the method. For each drawn example
    the model's state is reset. A `torch.nn.Module` is given tensors, and any other function arrays.
    """
    if isinstance(examples, Sequence):
        _compare(model, method, function, examples, rtol, atol)
        return
    if not isinstance(examples, st.SearchStrategy | None):
        raise InvalidArgument(f"examples must be a strategy, or a tuple of inputs; got {type(examples).__name__}")

    @settings(max_examples=max_examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(example=inputs(model.method_meta(method)) if examples is None else examples)
    def matches(example: Sequence[Any]) -> None:
        model.reset()
        _compare(model, method, function, example, rtol, atol)

    matches()


def _axes(label: str, record: TensorRecord, shape: Sequence[int | str | None] | None) -> list[tuple[Any, float]]:
    """Each axis as a size or a name, with its bound."""
    given = [None] * len(record.sizes) if shape is None else shape
    if len(given) != len(record.sizes):
        raise InvalidArgument(f"{label} has {len(record.sizes)} axes, but shapes gives {len(given)}")
    axes = [size if axis is None else axis for axis, size in zip(given, record.sizes)]
    if record.dynamism is ShapeDynamism.STATIC and axes != list(record.sizes):
        raise InvalidArgument(f"{label} has the fixed shape {list(record.sizes)}")
    bounds = [math.inf if record.dynamism is ShapeDynamism.DYNAMIC_UNBOUND else size for size in record.sizes]
    if any(not isinstance(axis, str) and not 0 <= axis <= bound for axis, bound in zip(axes, bounds)):
        raise InvalidArgument(f"{label} is at most {list(record.sizes)}, but shapes gives {axes}")
    return list(zip(axes, bounds))


def _sizes(name: str, bound: float, given: Any) -> st.SearchStrategy[int]:
    if isinstance(given, st.SearchStrategy):
        return given.filter(lambda size: 0 <= size <= bound)
    least, most = given or (min(1, bound), bound)
    if not 0 <= least <= most <= bound or most == math.inf:
        raise InvalidArgument(f"dims[{name!r}] must be a range within 0 and {bound}, got {given}")
    return st.integers(int(least), int(most))


def _arrays(record: TensorRecord, shape: tuple[int, ...], within: Any) -> st.SearchStrategy[Array]:
    """By default floats lie within 3 of zero, and integers are 0 or 1, which serve as tokens, masks and indices."""
    dtype = numpy_dtype(record.scalar_type)
    is_whole = dtype.kind in "biu"
    low, high = within or ((0, 1) if is_whole else (-3.0, 3.0))

    def seeded(seed: int) -> Array:
        generator = np.random.default_rng(seed)
        if is_whole:
            return generator.integers(int(low), int(high), shape, endpoint=True)
        return generator.uniform(low, high, shape)

    if math.prod(shape) > _FEW_ELEMENTS:
        drawn = st.integers(0, 2**32 - 1).map(seeded)
    elif is_whole:
        drawn = arrays(np.int64, shape, elements=st.integers(int(low), int(high)))
    else:
        drawn = arrays(np.float64, shape, elements=st.floats(low, high))
    return drawn.map(lambda array: np.array(cast(array, dtype), dtype.str))


def _compare(
    model: Module, method: str, function: Callable[..., Any], example: Sequence[Any], rtol: float, atol: float
) -> None:
    def copies() -> list[Any]:
        """Either side may change its inputs."""
        return [np.copy(item) if isinstance(item, np.ndarray) else item for item in map(from_torch, example)]

    outputs, arguments = model.execute(method, *copies()), copies()
    if loaded_torch() and isinstance(function, loaded_torch().nn.Module):
        record = model.method_meta(method)._method
        types = [getattr(record.values[slot], "scalar_type", None) for slot in record.inputs]
        arguments = list(map(to_torch, arguments, types))
    expected = list(_flattened(function(*arguments)))
    if len(outputs) != len(expected):
        raise AssertionError(f"{method} gave {len(outputs)} outputs, and the function {len(expected)}")
    for index, (got, wanted) in enumerate(zip(outputs, expected)):
        place = f"{method}: output {index}"
        if np.shape(got) != np.shape(wanted):
            raise AssertionError(
                f"{place} has shape {list(np.shape(got))}, and the function's {list(np.shape(wanted))}"
            )
        if np.asarray(got).dtype.kind in "fc":
            np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=place)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=place)


def _flattened(result: Any) -> Iterator[Any]:
    if isinstance(result, Mapping | list | tuple):
        for item in result.values() if isinstance(result, Mapping) else result:
            yield from _flattened(item)
    else:
        yield from_torch(result)
