"""The section that times SmolLM2: loading, a prompt, and decoding after a short text and after a long one."""

from dataclasses import dataclass
from itertools import pairwise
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
# In int4 two right runs give logits that only resemble each other: ExecuTorch's own differ by 0.45, as a root mean
# square, with how the text is cut into calls. So int4 is judged by its mean loss on the text, in nats. llama.cpp also
# rounds the weights in its own way.
LOSS_TOLERANCE = {"pte": 0.02, "llama.cpp": 0.3}
LEAST_CORRELATION = {"pte": 0.98, "llama.cpp": 0.8}


@dataclass(frozen=True)
class Turn:
    """`seconds` has the load and each phase, and `logits` the prompt's and the first decoding's last."""

    seconds: dict
    logits: list
    loss: float


def mean_loss(runtime, tokens):
    losses = []
    for position, (token, following) in enumerate(pairwise(tokens)):
        logits = next_logits(runtime, [token], position).ravel()
        losses.append(np.logaddexp.reduce(logits, dtype=np.float64) - logits[following])
    return float(np.mean(losses))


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
    loss = mean_loss(runtime, tokens)
    yield
    while True:
        (prefill, first), (early, last) = timed(next_logits, runtime, tokens[:PROMPT], 0), timed(decode, PROMPT)
        for start in range(PROMPT, LONG_PROMPT, PROMPT):
            next_logits(runtime, tokens[start : start + PROMPT], start)
        late, _ = timed(decode, LONG_PROMPT)
        yield Turn({"load": load, **dict(zip(TOKENS, (prefill, early, late), strict=True))}, [first, last], loss)


def smollm2(bench, form="int4"):
    speeds, loads = [], []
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
        official = turns["ExecuTorch"]
        for name in turns.keys() - {"ExecuTorch"}:
            if fault := _fault(name, form, turns[name], official, read_case(bench.file(model, form)).atol):
                turns[name] = None
                bench.fail(f"{name} on {model} {form}, threads={threads}: {fault}")
    return turns


def _fault(name, form, turns, official, atol):
    logits, expected = (np.array([turn.logits for turn in each]).ravel() for each in (turns, official))
    if not abs(turns[0].loss - official[0].loss) <= LOSS_TOLERANCE[name]:
        return f"its loss is {turns[0].loss:.3f}, and ExecuTorch's {official[0].loss:.3f}"
    if not (likeness := np.corrcoef(logits, expected)[0, 1]) >= LEAST_CORRELATION[name]:
        return f"its logits' correlation with ExecuTorch's is {likeness:.2f}"
    if form == "fp32" and not (error := np.abs(logits - expected).max()) <= atol:
        return f"its logits are {error:.3g} from ExecuTorch's"
    return None


def _speed_row(turns, model, form, phase, threads):
    seconds = {name: each and [turn.seconds[phase] for turn in each] for name, each in turns.items()}
    rates = {f"{name} (tokens/s)": TOKENS[phase] / median(each) if each else FAILED for name, each in seconds.items()}
    speed = ratio(pick(min, seconds, RACES[form][1:]), seconds["pte"])
    return {"Model": f"{model} {form} {phase}", "Threads": threads, **rates, OVER_BEST: speed}
