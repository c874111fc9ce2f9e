"""`pte generate`."""

import io
import re
import sys

import pytest

from tests.language_models import EOS, byte_tokenizer, reciter
from tests.tasks.conversations import TURNS, write_chat_model


@pytest.fixture
def generate(command, folder):
    byte_tokenizer().save("tokenizer.json")

    def run(answer, *arguments, prompt="Hi"):
        (folder / "model.pte").write_bytes(reciter(prompt.encode(), [*answer.encode(), EOS]))
        return command("generate", "model.pte", "--tokenizer", "tokenizer.json", *arguments)

    return run


def test_the_text_goes_to_standard_output_and_the_speeds_to_standard_error(generate):
    status, out, err = generate(" thére", "Hi")
    assert (status, out) == (0, " thére\n")
    assert re.fullmatch(r"prefill: 2 tokens, [\d,.]+ tokens/s; decoding: 7 tokens, [\d,.]+ tokens/s\n", err)


def test_a_text_that_was_cut_short_says_so(generate):
    result = generate("abc", "--max-tokens", "1", "Hi")
    assert result.out == "a\n"
    assert result.err.endswith("decoding: 0 tokens; stopped at --max-tokens\n")


def test_control_characters_are_escaped_and_prose_is_not(generate):
    assert generate("\x1b[2J\r\x9b\u202e\t\xa0\u200d\n", "Hi").out == "\\x1b[2J\\r\\x9b\\u202e\t\xa0\u200d\n"


def test_chat_writes_the_system_message_and_the_question(generate, folder):
    generate("Yes", "--chat", "Hi").assert_fails("NotFound", "no chat template")
    (folder / "chat_template.jinja").write_text("{% for m in messages %}[{{ m.content }}]{% endfor %}")
    assert generate("Yes", "--chat", "--system", "Agree", "Hi", prompt="[Agree][Hi]").out == "Yes\n"


def test_sampling_options_reach_the_sampler(generate):
    hot = ["Hi", "--max-tokens", "8", "--temperature", "3", "--seed", "1"]
    assert generate("abc", *hot).out == generate("abc", *hot).out != "abc\n"
    assert generate("abc", *hot, "--top-p", "0.01").out == "abc\n"


def test_a_prompt_past_the_context_is_refused_with_both_numbers(generate):
    generate("a", "x" * 70).assert_fails("InvalidArgument", "70 tokens, but the model's context length")


def test_the_new_settings_and_the_old_abbreviations_both_work(generate):
    hot = ["Hi", "--m", "8", "--temperature", "3", "--seed", "1"]
    for cut in (["--top-k", "1"], ["--min-p", "0.9"], ["--top", "0.01"]):
        assert generate("abc", *hot, *cut).out == "abc\n"
    assert generate("abc", "--stop", "x", "--stop", "c", "Hi").out == "ab\n"
    generate("abc", "--repetition-penalty", "0", "Hi").assert_fails("InvalidArgument", "repetition penalty")
    generate("abc").assert_fails("InvalidArgument", "give a PROMPT", status=2)


class Keyboard(io.StringIO):
    def isatty(self):
        return True


def test_chat_with_no_prompt_is_a_conversation(command, folder, monkeypatch):
    write_chat_model(folder)
    (one, _), (two, _), _ = TURNS
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{one}\n\n{two}\n/reset\n{one}"))
    assert command("generate", "model.pte", "--chat") == (0, "Hello\nFine\nHello\n", "")
    monkeypatch.setattr(sys, "stdin", io.StringIO("x" * 200))
    command("generate", "model.pte", "--chat").assert_fails("InvalidArgument", "205 tokens")


def test_at_a_terminal_a_conversation_outlives_a_refusal_and_ctrl_c(command, folder, monkeypatch):
    write_chat_model(folder)
    pieces = []

    def interrupt_once(piece):
        pieces.append(piece)
        if len(pieces) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("pte.tools.generate.show_prose", interrupt_once)
    monkeypatch.setattr(sys, "stdin", Keyboard(f"Hi\n{'x' * 200}\n/reset\nHi\n{'x' * 70}\n"))
    status, _, err = command("generate", "model.pte", "--chat")
    assert (status, "".join(pieces)[:9]) == (0, "He\nHello\n")
    assert "has 215 tokens, but the model's context length" in err
    assert "has 96 tokens, and the model's context length is 96" in err
