"""The section that times SmolLM2: loading, a prompt, and decoding after a short text and after a long one."""

from dataclasses import dataclass
from statistics import median

import numpy as np
from bench import Contestant, Entry
from catalog import LANGUAGE_MODEL
from checkout import read_case
from decoding import next_logits, passage_tokens
from latency import OVER_BEST
from report import FAILED, Table, pick, ratio
from runtimes import ExecuTorchWithTorch, LlamaCpp, Pte
from timing import timed

PROMPT, LONG_PROMPT, DECODED = 128, 384, 24
TOKENS = {"prefill": PROMPT, "decoding": DECODED, f"decoding {LONG_PROMPT} in": DECODED}
RACES = {
    form: [Contestant("pte", Pte, form), Contestant("ExecuTorch", ExecuTorchWithTorch, form), *others]
    for form, others in {"int4": [Contestant("llama.cpp", LlamaCpp, "q4_0")], "fp32": []}.items()
}
# llama.cpp rounds the weights in its own way, so its logits can only resemble the others'.
LEAST_CORRELATION = 0.8


@dataclass(frozen=True)
class Turn:
    """`seconds` has the load and each phase, and `logits` the prompt's and the first decoding's last."""

    seconds: dict
    logits: list


def time_text(runtime, path, tokens):
    def first_token():
        # ExecuTorch finishes loading in its first call.
        runtime.load(path)
        next_logits(runtime, tokens[:1], 0)

    def decode(start):
        for position in range(start, start + DECODED):
            logits = next_logits(runtime, [tokens[position]], position)
        return logits

    load, _ = timed(first_token)
    if path.suffix == ".pte":
        case = read_case(path)
        for call in case.calls:
            case.check(runtime.run(call.inputs), call)
    yield
    while True:
        (prefill, first), (early, last) = timed(next_logits, runtime, tokens[:PROMPT], 0), timed(decode, PROMPT)
        for start in range(PROMPT, LONG_PROMPT, PROMPT):
            next_logits(runtime, tokens[start : start + PROMPT], start)
        late, _ = timed(decode, LONG_PROMPT)
        yield Turn({"load": load, **dict(zip(TOKENS, (prefill, early, late), strict=True))}, [first, last])


def smollm2(bench):
    speeds, loads = [], []
    for form in RACES:
        for model, threads in bench.each([LANGUAGE_MODEL]):
            turns = _race(bench, model, form, threads)
            speeds += [_speed_row(turns, model, form, phase, threads) for phase in TOKENS]
            times = {f"{name} (s)": each[0].seconds["load"] if each else FAILED for name, each in turns.items()}
            loads.append({"Model": f"{model} {form}", "Threads": threads, **times})
    note = (
        f"A prompt of {PROMPT} tokens in one call, then {DECODED} calls of a token each, and as many again "
        f"{LONG_PROMPT} tokens in. All get the same text. llama.cpp runs Q4_0."
    )
    yield Table("SmolLM2-135M", note, speeds)
    yield Table("Loading SmolLM2-135M", "One load and a call of one token, with the runtime already imported.", loads)


def _race(bench, model, form, threads):
    paths = {each: bench.file(model, each.form) for each in RACES[form]}
    tokens = np.resize(passage_tokens(bench.folder), LONG_PROMPT + DECODED).tolist()
    entries = [Entry(each, time_text, (path, tokens)) for each, path in paths.items()]
    turns = bench.race(f"{model} {form}", entries, threads)
    if all(turns.values()):
        ours, official, *others = (np.array([each.logits for each in rounds]).ravel() for rounds in turns.values())
        if not (error := np.abs(ours - official).max()) <= read_case(bench.file(model, form)).atol:
            turns["pte"] = None
            bench.fail(f"pte on {model} {form}, threads={threads}: logits are {error:.3g} from ExecuTorch's")
        if others and not (likeness := np.corrcoef(*others, official)[0, 1]) >= LEAST_CORRELATION:
            turns["llama.cpp"] = None
            bench.fail(f"llama.cpp, threads={threads}: its logits' correlation with ExecuTorch's is {likeness:.2f}")
    return turns


def _speed_row(turns, model, form, phase, threads):
    seconds = {name: each and [turn.seconds[phase] for turn in each] for name, each in turns.items()}
    rates = {f"{name} (tokens/s)": TOKENS[phase] / median(each) if each else FAILED for name, each in seconds.items()}
    speed = ratio(pick(min, seconds, RACES[form][1:]), seconds["pte"])
    return {"Model": f"{model} {form} {phase}", "Threads": threads, **rates, OVER_BEST: speed}
