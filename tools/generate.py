"""`pte generate`: stream text from a language model, or talk with it."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields

from pte.core.errors import InvalidArgument, counted
from pte.tasks.chat import Chat
from pte.tasks.generation import Generation, Speed, generate
from pte.tasks.settings import Settings
from pte.tools.call import load_model
from pte.tools.parser import Parser, positive_integer
from pte.tools.terminal import report, show_prose

_ENDINGS = {"max_tokens": "; stopped at --max-tokens", "context_length": "; stopped at the model's context length"}


def main(argv: list[str]) -> int:
    parser = Parser(
        "generate",
        "Stream text from a language model. The speeds follow on standard error.",
        "pte generate model.pte --chat",
        'pte generate model.pte --chat "What is the capital of France?"',
        'pte generate model.pte --tokenizer tokenizer.json --temperature 0.8 --top-p 0.9 "Once upon a time"',
    )
    parser.add_argument("file", metavar="FILE", help="the program (.pte)")
    parser.add_argument(
        "prompt", nargs="?", metavar="PROMPT", help="the text to continue; with --chat a question, or none to converse"
    )
    parser.add_tokenizer_option()
    parser.add_argument("--chat", action="store_true", help="apply the chat template that lies beside the tokenizer")
    parser.add_argument("--system", metavar="TEXT", help="a system message; implies --chat")
    draws = parser.add_argument_group("choosing tokens", "Defaults come from the model's generation_config.json.")
    draws.add_argument("--max-tokens", type=positive_integer, metavar="N", help="default: until the context is full")
    draws.add_argument("--temperature", type=float, metavar="T", help="0 takes the likeliest token")
    draws.add_argument("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens")
    draws.add_argument("--top-p", type=float, metavar="P", help="draw from the likeliest tokens that add up to P")
    draws.add_argument(
        "--min-p", type=float, metavar="P", help="draw from those at least P times as likely as the best"
    )
    draws.add_argument(
        "--repetition-penalty", type=float, metavar="R", help="above 1, makes earlier tokens less likely"
    )
    draws.add_argument("--stop", action="append", metavar="TEXT", help="end before this text; may be repeated")
    draws.add_argument("--seed", type=int, metavar="N", help="makes the draws repeatable")
    parser.add_load_options()
    parser.add_cache_option()
    # These shortened their options before later ones made them ambiguous.
    parser.add_argument("--c", dest="chat", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--m", dest="max_tokens", type=positive_integer, help=argparse.SUPPRESS)
    parser.add_argument("--top", "--top-", dest="top_p", type=float, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args(argv)
    if options.prompt is None and not options.chat and options.system is None:
        parser.error("give a PROMPT, or --chat for a conversation")

    settings = {field.name: getattr(options, field.name) for field in fields(Settings)}
    settings |= {"tokenizer": options.tokenizer, "system": options.system}
    if options.prompt is None:
        return _converse(Chat(load_model(options), **settings))
    generation = generate(load_model(options), options.prompt, chat=options.chat, **settings)
    _show(generation)
    print(_summary(generation), file=sys.stderr)
    return 0


def _converse(chat: Chat) -> int:
    """At a terminal, Ctrl-C ends a reply, and a refused message can be followed by another."""
    is_terminal = bool(sys.stdin and sys.stdin.isatty())
    for message in _messages(is_terminal):
        if message == "/reset":
            chat.reset()
            continue
        try:
            _show(reply := chat.send(message))
        except (InvalidArgument, KeyboardInterrupt) as error:
            if not is_terminal:
                raise
            if isinstance(error, InvalidArgument):
                report(error)
            continue
        if reply.stop_reason == "context_length":
            length = len(reply.prompt_tokens) + len(reply.tokens)
            limit = f"the model's context length is {chat.context_length}"
            print(f"The conversation has {length} tokens, and {limit}. /reset begins again.", file=sys.stderr)
    return 0


def _messages(is_terminal: bool) -> Iterator[str]:
    if is_terminal:
        # Importing it gives `input` its line editing.
        with suppress(ImportError):
            import readline  # noqa: F401
        end_of_input = "Ctrl-Z with Enter" if sys.platform == "win32" else "Ctrl-D"
        print(f"Ctrl-C ends a reply, /reset begins again, and {end_of_input} leaves.", file=sys.stderr)
    while sys.stdin:
        try:
            line = input("> " if is_terminal and sys.stdout.isatty() else "").strip()
        except EOFError:
            show_prose("\n" * is_terminal)
            return
        except UnicodeDecodeError as error:
            raise InvalidArgument(f"standard input is not {error.encoding} text") from error
        if line:
            yield line


def _show(generation: Generation) -> None:
    try:
        for piece in generation:
            show_prose(piece)
    finally:
        if generation.text and not generation.text.endswith("\n"):
            show_prose("\n")


def _summary(generation: Generation) -> str:
    ending = _ENDINGS.get(generation.stop_reason or "", "")
    return f"prefill: {_speed(generation.prefill)}; decoding: {_speed(generation.decoding)}{ending}"


def _speed(speed: Speed) -> str:
    count = counted(speed.tokens, "token")
    return f"{count}, {speed.tokens_per_second:,.1f} tokens/s" if speed.tokens else count
