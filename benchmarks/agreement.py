"""Compare what SmolLM2 says in pte and in ExecuTorch's runtime: top tokens over a text, and a greedy answer."""

import argparse
import sys
from pathlib import Path

import numpy as np
from catalog import FOLDER, LANGUAGE_MODEL, model_path, tokenizer_path
from checkout import pte
from decoding import next_logits, passage_tokens
from report import Table, markdown
from runtimes import ExecuTorchWithTorch, Pte

RUNTIMES = {"pte": Pte, "ExecuTorch": ExecuTorchWithTorch}
POSITIONS = 300
ALLOWED_POINTS = 3
QUESTION = "Explain in a few sentences why the sky is blue."
ANSWER_TOKENS = 64


def top_tokens(runtime, path, text):
    """The model reads the text itself, so that one different choice does not change the later ones."""
    runtime.load(path)
    return np.array([next_logits(runtime, [text[position]], position).argmax() for position in range(POSITIONS)])


def greedy(runtime, path, prompt):
    runtime.load(path)
    stops = runtime.model.run_method("get_eos_ids")
    text, seen = list(prompt), 0
    while len(text) < len(prompt) + ANSWER_TOKENS:
        if (token := int(next_logits(runtime, text[seen:], seen).argmax())) in stops:
            break
        seen, text = len(text), [*text, token]
    return text[len(prompt) :]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models-dir", type=Path, default=FOLDER, metavar="DIR", help="default: benchmarks/models")
    folder = parser.parse_args().models_dir
    paths = {form: model_path(folder, LANGUAGE_MODEL, form) for form in ("int4", "fp32")}
    if missing := [path for path in paths.values() if not path.exists()]:
        parser.error(f"{missing[0]} is missing; run `python benchmarks/export.py {LANGUAGE_MODEL}`")

    runtimes, text = {name: runtime(threads=1) for name, runtime in RUNTIMES.items()}, passage_tokens(folder)
    tops = {(name, form): top_tokens(runtimes[name], paths[form], text) for name in runtimes for form in paths}
    reference = tops.pop(("ExecuTorch", "fp32"))
    same = {key: int((top == reference).sum()) for key, top in tops.items()}
    rows = [
        {"Runtime": name, "Form": form, "Positions": count, "Share (%)": 100 * count / POSITIONS}
        for (name, form), count in same.items()
    ]
    note = f"Of {POSITIONS} positions, those where the top token is the one that ExecuTorch's float32 model gives."
    print(markdown(Table("Agreement with float32", note, rows)))
    points = 100 * (same["pte", "int4"] - same["ExecuTorch", "int4"]) / POSITIONS
    print(f"In int4, pte is {points:+.1f} points from ExecuTorch.\n")

    answers = {}
    for form, path in paths.items():
        answers[form] = pte.generate(
            path, QUESTION, tokenizer=tokenizer_path(folder), chat=True, max_tokens=ANSWER_TOKENS
        )
        print(f"pte in {form}, asked {QUESTION!r}: {answers[form].read()!r}\n")
    ours = answers["fp32"].tokens
    equal = ours == greedy(runtimes["ExecuTorch"], paths["fp32"], answers["fp32"].prompt_tokens)
    print(f"pte's {len(ours)} greedy float32 tokens {'equal' if equal else 'differ from'} ExecuTorch's.")
    return 0 if equal and abs(points) <= ALLOWED_POINTS else 1


if __name__ == "__main__":
    sys.exit(main())
