"""MIL's recurrent layers, unrolled as the portable exporter unrolls them."""

from collections.abc import Callable

from pte.core.errors import NotSupported
from pte.graph.ir import Value
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows

rows = Rows()

_ACTIVATIONS = {"sigmoid": "sigmoid", "tanh": "tanh", "relu": "relu", "linear": "alias_copy"}


def _activated(emit: MilComposer, name: str, x: Value) -> Value:
    if name.lower() not in _ACTIVATIONS:
        raise NotSupported(f"a recurrent layer of the Core ML payload has the activation {name!r}")
    return emit(_ACTIVATIONS[name.lower()], x)


def _unrolled(
    emit: MilComposer,
    x: Value,
    weights: tuple[Value, Value, Value | None],
    state: list[Value],
    cell: Callable[[Value, list[Value]], list[Value]],
    is_reversed: bool,
    is_sequence: bool,
) -> list[Value]:
    """The outputs, and then the last state. `cell` takes the gates and the state, whose first part is the output."""
    (from_input, from_state, bias), length = weights, x.shape[0]
    if not isinstance(length, int):
        raise NotSupported("a recurrent layer of the Core ML payload has a length that is not fixed")
    inputs, outputs = emit("linear", x, from_input, bias), {}
    for time in reversed(range(length)) if is_reversed else range(length):
        gates = emit("add", emit("linear", state[0], from_state, None), emit("select_copy.int_out", inputs, 0, time))
        state = cell(gates, state)
        outputs[time] = state[0]
    return [emit("stack", [outputs[time] for time in range(length)] if is_sequence else state[:1], 0), *state]


@rows.on("rnn")
def _rnn(
    emit: MilComposer,
    x: Value,
    initial_h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    direction: str = "forward",
    output_sequence: bool = False,
    activation: str = "tanh",
) -> list[Value]:
    def cell(gates: Value, state: list[Value]) -> list[Value]:
        return [_activated(emit, activation, gates)]

    return _unrolled(emit, x, (weight_ih, weight_hh, bias), [initial_h], cell, direction == "reverse", output_sequence)


@rows.on("lstm")
def _lstm(
    emit: MilComposer,
    x: Value,
    initial_h: Value,
    initial_c: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    weight_ih_back: Value | None = None,
    weight_hh_back: Value | None = None,
    bias_back: Value | None = None,
    direction: str = "forward",
    output_sequence: bool = False,
    recurrent_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    activation: str = "tanh",
    peephole: Value | None = None,
    peephole_back: Value | None = None,
    clip: Value | None = None,
) -> list[Value]:
    if peephole or peephole_back or clip:
        raise NotSupported("an LSTM of the Core ML payload has peepholes or clipping, which PyTorch's have not")
    width = weight_hh.bound[-1]

    def cell(gates: Value, state: list[Value]) -> list[Value]:
        *opening, candidate = emit.many("split_with_sizes_copy", gates, [width] * 4, -1)
        admit, keep, show = (_activated(emit, recurrent_activation, gate) for gate in opening)
        added = emit("mul", admit, _activated(emit, cell_activation, candidate))
        memory = emit("add", emit("mul", keep, state[1]), added)
        return [emit("mul", show, _activated(emit, activation, memory)), memory]

    weights, state = (weight_ih, weight_hh, bias), [initial_h, initial_c]
    if not (direction == "bidirectional" and weight_ih_back and weight_hh_back):
        return _unrolled(emit, x, weights, state, cell, direction == "reverse", output_sequence)
    halves = zip(*(emit.many("split_with_sizes_copy", part, [width] * 2, -1) for part in state))
    passes = zip((weights, (weight_ih_back, weight_hh_back, bias_back)), halves, (False, True))
    results = [_unrolled(emit, x, own, list(half), cell, is_back, output_sequence) for own, half, is_back in passes]
    return [emit("cat", list(pair), -1) for pair in zip(*results)]
