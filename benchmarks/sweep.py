"""The section that times single layers."""

from bench import Contestant
from latency import OVER_BEST, OVER_EXECUTORCH, PEERS
from layers import LAYERS
from report import Table, pick, ratio, time_cells
from runtimes import ExecuTorch, Pte
from timing import race_calls


def sweep(bench):
    in_float32 = [_row(bench, *case, "xnnpack", PEERS, OVER_BEST) for case in bench.each(LAYERS)]
    note = "A convolution and its ReLU as a whole call, so each runtime also changes to its own layout and back."
    yield Table("Single layers in float32", note, in_float32)
    quantized = [name for name, layer in LAYERS.items() if "int8" in layer.forms]
    peers = [Contestant("ExecuTorch", ExecuTorch, "int8")]
    in_int8 = [_row(bench, *case, "int8", peers, OVER_EXECUTORCH) for case in bench.each(quantized)]
    yield Table("Single layers in int8", "Each call also quantizes its input and dequantizes its output.", in_int8)


def _row(bench, layer, threads, form, peers, heading):
    seconds = race_calls(bench, layer, [Contestant("pte", Pte, form), *peers], threads)
    speed = ratio(pick(min, seconds, peers), seconds["pte"])
    return {"Layer": layer.replace("_", " "), "Threads": threads, **time_cells(seconds, "µs"), heading: speed}
