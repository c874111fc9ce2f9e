"""Writing a conversation in the form that a chat model was trained on, with its own Jinja template."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

from pte.core.errors import InvalidArgument, NotFound
from pte.tasks.extras import import_extra
from pte.tasks.model_files import CHAT_TEMPLATE, TOKENIZER_CONFIG, read
from pte.tasks.tokenizer import Tokenizer

Message = Mapping[str, Any]

# Hugging Face's own tag marks an answer for training, and renders as its body.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")


class ChatTemplate:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._failure = tokenizer, import_extra("jinja2").TemplateError
        # Templates are written for the settings and the functions that `transformers` gives them.
        environment = import_extra("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
        environment.globals |= {"raise_exception": _refuse, "strftime_now": time.strftime}
        environment.globals |= {"tools": None, "documents": None, **tokenizer.special_tokens()}
        source = _GENERATION_TAG.sub(r"\1with\2", _source_for(tokenizer))
        with _template_errors(self._failure):
            self._template = environment.from_string(source)

    def tokens(self, messages: Sequence[Message]) -> list[int]:
        """The conversation, and the start of an answer to it."""
        for number, message in enumerate(messages):
            if not (isinstance(message, Mapping) and isinstance(message.get("role"), str) and "content" in message):
                raise InvalidArgument(f'message {number} must be a dictionary with a "role" and a "content"')
        with _template_errors(self._failure):
            text = self._template.render(messages=list(messages), add_generation_prompt=True)
        # A template writes the special tokens itself.
        return self._tokenizer.encode(text, add_special_tokens=False)


def system_messages(system: str | None) -> list[dict[str, Any]]:
    if not isinstance(system, str | None):
        raise InvalidArgument("the prompt and the system message must be strings")
    return [] if system is None else [{"role": "system", "content": system}]


def _source_for(tokenizer: Tokenizer) -> str:
    if path := tokenizer.files.find(CHAT_TEMPLATE):
        try:
            return read(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InvalidArgument(f"{path} is not UTF-8 text") from error
    template = tokenizer.config.get("chat_template")
    if isinstance(template, list):
        named = (entry for entry in template if isinstance(entry, dict) and entry.get("name") == "default")
        template = next(named, {}).get("template")
    if isinstance(template, str):
        return template
    if tokenizer.files.tokenizer is None:
        raise NotFound("a chat needs the template that lies beside the tokenizer, so pass the tokenizer's path")
    raise NotFound(
        f"there is no chat template beside {tokenizer.files.tokenizer}; "
        f"copy the model's {CHAT_TEMPLATE}, or its {TOKENIZER_CONFIG} with a chat_template, into that folder"
    )


@contextmanager
def _template_errors(failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (failure, ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InvalidArgument(f"the chat template failed: {error}") from error


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
