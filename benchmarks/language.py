"""The section that times SmolLM2: loading, a prompt, and decoding."""

from dataclasses import dataclass
from statistics import median

import numpy as np
from bench import Contestant, Entry
from catalog import FORMS, LANGUAGE_MODEL
from checkout import read_case
from decoding import next_logits, passage_tokens
from latency import OVER_EXECUTORCH
from report import FAILED, Table, ratio
from runtimes import ExecuTorchWithTorch, Pte
from timing import timed

RUNTIMES = {"pte": Pte, "ExecuTorch": ExecuTorchWithTorch}
TOKENS = {"prefill": 128, "decoding": 24}


@dataclass(frozen=True)
class Turn:
    """`seconds` has the load and each phase, and `logits` those of the prompt and of the last decoded token."""

    seconds: dict
    logits: list


def time_text(runtime, path, tokens):
    prompt, case = TOKENS["prefill"], read_case(path)

    def first_token():
        # ExecuTorch finishes loading in its first call.
        runtime.load(path)
        next_logits(runtime, tokens[:1], 0)

    def decode():
        for position in range(prompt, prompt + TOKENS["decoding"]):
            logits = next_logits(runtime, [tokens[position]], position)
        return logits

    load, _ = timed(first_token)
    for call in case.calls:
        case.check(runtime.run(call.inputs), call)
    yield
    while True:
        (prefill, first), (decoding, last) = timed(next_logits, runtime, tokens[:prompt], 0), timed(decode)
        yield Turn({"load": load, "prefill": prefill, "decoding": decoding}, [first, last])


def smollm2(bench):
    speeds, loads = [], []
    for form in FORMS[LANGUAGE_MODEL]:
        for model, threads in bench.each([LANGUAGE_MODEL]):
            turns = _race(bench, model, form, threads)
            speeds += [_speed_row(turns, model, form, phase, threads) for phase in TOKENS]
            times = {f"{name} (s)": each[0].seconds["load"] if each else FAILED for name, each in turns.items()}
            loads.append({"Model": f"{model} {form}", "Threads": threads, **times})
    note = "A prompt of {prefill} tokens in one call, then {decoding} calls of a token each. Both get the same text."
    yield Table("SmolLM2-135M", note.format(**TOKENS), speeds)
    yield Table("Loading SmolLM2-135M", "One load and a call of one token, with the runtime already imported.", loads)


def _race(bench, model, form, threads):
    arguments = path, _ = bench.file(model, form), passage_tokens(bench.folder)
    entries = [Entry(Contestant(name, runtime, form), time_text, arguments) for name, runtime in RUNTIMES.items()]
    turns = bench.race(f"{model} {form}", entries, threads)
    if all(turns.values()):
        ours, official = (np.array([each.logits for each in rounds]) for rounds in turns.values())
        if not (error := np.abs(ours - official).max()) <= read_case(path).atol:
            turns["pte"] = None
            bench.fail(f"pte on {model} {form}, threads={threads}: logits are {error:.3g} from ExecuTorch's")
    return turns


def _speed_row(turns, model, form, phase, threads):
    rates = {name: each and [TOKENS[phase] / turn.seconds[phase] for turn in each] for name, each in turns.items()}
    speed = ratio(rates["pte"], rates["ExecuTorch"])
    return {
        "Model": f"{model} {form} {phase}",
        "Threads": threads,
        **{f"{name} (tokens/s)": median(each) if each else FAILED for name, each in rates.items()},
        OVER_EXECUTORCH: speed,
    }
