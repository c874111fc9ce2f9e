"""`pte generate`: stream text from a language model."""

import argparse
import sys

from pte.core.errors import counted
from pte.runtime.generation import Generation, Speed, generate
from pte.tools.call import load_model
from pte.tools.parser import Parser, positive_integer
from pte.tools.terminal import show_prose

_ENDINGS = {"max_tokens": "; stopped at --max-tokens", "context_length": "; stopped at the model's context length"}


def main(argv: list[str]) -> int:
    parser = Parser(
        "generate",
        "Stream text from a language model. The speeds follow on standard error.",
        'pte generate model.pte --tokenizer tokenizer.json --chat "What is the capital of France?"',
        'pte generate model.pte --tokenizer tokenizer.json --temperature 0.8 --top-p 0.9 "Once upon a time"',
    )
    parser.add_argument("file", metavar="FILE", help="the program (.pte)")
    parser.add_argument("prompt", metavar="PROMPT", help="the text to continue, or with --chat the question")
    parser.add_argument("--tokenizer", required=True, metavar="PATH", help="a tokenizer.json, or its folder")
    parser.add_argument("--chat", action="store_true", help="apply the chat template that lies beside the tokenizer")
    parser.add_argument("--system", metavar="TEXT", help="a system message; implies --chat")
    parser.add_argument("--max-tokens", type=positive_integer, metavar="N", help="default: until the context is full")
    parser.add_argument("--temperature", type=float, metavar="T", help="default: 0 (greedy), or 1 with --top-p")
    parser.add_argument("--top-p", type=float, metavar="P", help="draw from the likeliest tokens that add up to P")
    parser.add_argument("--seed", type=int, metavar="N", help="makes the draws repeatable")
    parser.add_load_options()
    parser.add_cache_option()
    # This shortened --chat before --cache made it ambiguous.
    parser.add_argument("--c", dest="chat", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(argv)

    generation = generate(
        load_model(options),
        options.prompt,
        tokenizer=options.tokenizer,
        max_tokens=options.max_tokens,
        temperature=options.temperature,
        top_p=options.top_p,
        seed=options.seed,
        chat=options.chat,
        system=options.system,
    )
    try:
        for piece in generation:
            show_prose(piece)
    finally:
        if generation.text and not generation.text.endswith("\n"):
            show_prose("\n")
    print(_summary(generation), file=sys.stderr)
    return 0


def _summary(generation: Generation) -> str:
    ending = _ENDINGS.get(generation.stop_reason or "", "")
    return f"prefill: {_speed(generation.prefill)}; decoding: {_speed(generation.decoding)}{ending}"


def _speed(speed: Speed) -> str:
    count = counted(speed.tokens, "token")
    return f"{count}, {speed.tokens_per_second:,.1f} tokens/s" if speed.tokens else count
