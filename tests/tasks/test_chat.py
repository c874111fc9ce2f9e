"""`pte.Chat`."""

import itertools

import pytest

import pte
from tests.language_models import translator
from tests.runtime.lines import interrupted, lines_of
from tests.tasks.conversations import CONTEXT, FORGETFUL, TURNS, write_chat_model


def converse(chat, turns=TURNS):
    """How many tokens the model read for each message."""
    counts = []
    for question, answer in turns:
        reply = chat.send(question)
        assert reply.read() == answer
        counts.append(reply.prefill.tokens)
    return counts


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize("recurrent", [False, True])
def test_a_turn_reads_only_its_new_tokens(tmp_path, backend, recurrent):
    chat = pte.Chat(pte.load(write_chat_model(tmp_path, recurrent=recurrent), backend=backend))
    assert converse(chat) == [len("u:Hi;a:"), len(";u:And you?;a:"), len(";u:Bye;a:")]
    assert [(message["role"], message["content"]) for message in chat.messages] == [
        pair for turn in TURNS for pair in zip(("user", "assistant"), turn)
    ]


def test_a_template_that_rewrites_is_read_from_the_change(tmp_path):
    chat = pte.Chat(write_chat_model(tmp_path, FORGETFUL, recurrent=False))
    # One token more shows that the cache can be written over.
    assert converse(chat)[1:] == [1 + len("llo;u:And you?;a:"), 1 + len("ne;u:Bye;a:")]


def test_a_state_that_cannot_go_back_is_read_from_the_start(tmp_path):
    counts = converse(pte.Chat(write_chat_model(tmp_path, FORGETFUL, recurrent=True)))
    assert counts[2] == 1 + len("u:Hi;a:llo;u:And you?;a:ne;u:Bye;a:")


def test_a_model_with_no_cache_reads_everything(tmp_path):
    assert converse(pte.Chat(write_chat_model(tmp_path, position_size=None, bound=CONTEXT)))[1] == 26


@pytest.mark.parametrize("recurrent", [False, True])
def test_messages_can_be_edited_and_reset(tmp_path, recurrent):
    chat = pte.Chat(write_chat_model(tmp_path, recurrent=recurrent))
    converse(chat)
    del chat.messages[2:]
    converse(chat, TURNS[1:])
    chat.reset()
    assert chat.messages == []
    converse(chat)


def test_the_system_message_and_the_settings_last(tmp_path):
    chat = pte.Chat(write_chat_model(tmp_path, others=[("s:Be brief;u:Hi;a:", "Hey")]), system="Be brief", max_tokens=2)
    assert chat.send("Hi").read() == "He"
    chat.reset()
    assert chat.messages == [{"role": "system", "content": "Be brief"}]
    assert chat.send("Hi", max_tokens=9).read() == "Hey"


@pytest.mark.parametrize(
    "intrude",
    [
        lambda module: module.reset(),
        lambda module: module.load_state_dict({key: array + 1 for key, array in module.state_dict().items()}),
        lambda module: pte.generate(module, "Other", max_tokens=2).read(),
        lambda module: converse(pte.Chat(module)),
    ],
)
def test_other_uses_of_the_model_cost_only_time(tmp_path, intrude):
    module = pte.load(write_chat_model(tmp_path))
    chat = pte.Chat(module)
    reply = chat.send("Hi")
    next(reply)
    intrude(module)
    assert reply.read() == "Hello"
    intrude(module)
    converse(chat, TURNS[1:])


def test_a_conversation_past_the_context_is_refused_and_kept(tmp_path):
    chat = pte.Chat(write_chat_model(tmp_path))
    converse(chat, TURNS[:1])
    with pytest.raises(pte.InvalidArgument, match=f"conversation has 118 tokens.* is {CONTEXT}"):
        chat.send("x" * 100)
    assert len(chat.messages) == 2
    assert converse(chat, TURNS[1:]) == [14, 9]


def test_a_reply_that_is_left_stays_in_the_history_as_far_as_it_got(tmp_path):
    chat = pte.Chat(write_chat_model(tmp_path, others=[("u:Hi;a:He;u:Go on;a:", "llo")]))
    reply = chat.send("Hi")
    assert list(itertools.islice(reply, 2)) == ["H", "e"]
    converse(chat, [("Go on", "llo")])
    with pytest.raises(pte.InvalidState, match="chat has gone on"):
        next(reply)
    assert chat.messages[1]["content"] == "He"


@pytest.mark.parametrize("recurrent", [False, True])
def test_ctrl_c_at_any_line_leaves_the_chat_usable(tmp_path, recurrent):
    chat = pte.Chat(module := pte.load(write_chat_model(tmp_path, recurrent=recurrent)))
    converse(chat, TURNS[:1])

    def second_turn():
        del chat.messages[2:]
        converse(chat, TURNS[1:2])

    lines = {line: count for line, count in lines_of(second_turn).items() if "tasks" in line[0].co_filename}
    hits = 0
    for line, count in lines.items():
        for visit in {1, (count + 1) // 2}:
            if visit == 1:
                module.load_state_dict({key: array + 1 for key, array in module.state_dict().items()})
            hits += interrupted(second_turn, line, visit)
            assert [message["role"] for message in chat.messages[2:]] in ([], ["user", "assistant"])
            second_turn()
    assert hits > 100


def test_what_cannot_chat_is_refused(tmp_path):
    chat = pte.Chat(write_chat_model(tmp_path))
    with pytest.raises(pte.InvalidArgument, match="must be a string"):
        chat.send(["Hi"])
    with pytest.raises(pte.InvalidArgument, match="holds no conversation"):
        pte.Chat(translator([]), tmp_path)
