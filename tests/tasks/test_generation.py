"""`pte.generate`."""

import json
import sys

import pytest
from tokenizers import Tokenizer, decoders, models

import pte
from tests.builder import program_bytes
from tests.format.samples import add_weight
from tests.language_models import (
    BOS,
    END_OF_TURN,
    EOS,
    byte_tokenizer,
    constant_methods,
    reciter,
    reciting_method,
    translator,
)

PROMPT = "To be or not"
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}\n  {% generation %}{{ m.role[0] }}:{{ m.content }};{% endgeneration %}"
    "{% endfor %}{% if add_generation_prompt %}a:{% endif %}"
)
CONVENTIONS = {
    "chunks from a start": {},
    "chunks with every position": {"position_size": 5},
    "every row of logits": {"logits_rank": 3},
    "static, a token at a time": {"bound": 1, "dynamic": False},
    "static, logits of rank 3": {"bound": 1, "dynamic": False, "logits_rank": 3},
    "dynamic shapes not declared": {"enable_dynamic_shape": None},
    "flags as integers": {"enable_dynamic_shape": 1, "use_kv_cache": 1},
    "a context longer than a call": {"get_max_seq_len": 4, "get_max_context_len": 64},
    "no cache": {"position_size": None, "bound": 64, "use_kv_cache": False},
    "no cache, no limits": {"position_size": None, "bound": 64, "logits_rank": 3, "get_max_seq_len": None},
    "no cache, static": {"position_size": None, "bound": 64, "dynamic": False, "logits_rank": 3},
    "half": {"dtype": "float16"},
    "bfloat16": {"dtype": "bfloat16"},
    "multimodal": {"multimodal": True},
}


def model(answer=(*b" to be", EOS), prompt=PROMPT, **options):
    return reciter(prompt.encode() if isinstance(prompt, str) else prompt, answer, **options)


def generate(program, prompt=PROMPT, **options):
    return pte.generate(program, prompt, **{"tokenizer": byte_tokenizer()} | options)


@pytest.fixture
def folder(tmp_path):
    byte_tokenizer(add_bos=True).save(str(tmp_path / "tokenizer.json"))
    return tmp_path


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_each_calling_convention_recites_the_answer(convention, backend):
    generation = generate(pte.load(model(**CONVENTIONS[convention]), backend=backend))
    assert list(generation) == list(" to be")
    assert (generation.text, generation.tokens, generation.stop_reason) == (" to be", [*b" to be"], "stop_token")
    assert (generation.prefill.tokens, generation.decoding.tokens) == (12, 6)
    assert generation.decoding.tokens_per_second == 6 / generation.decoding.seconds


@pytest.mark.parametrize(
    ("options", "lengths"),
    [
        ({}, [5, 5, 2]),
        ({"get_max_seq_len": 4, "get_max_context_len": 64}, [4] * 3),
        ({"enable_dynamic_shape": 0}, [1] * 12),
    ],
)
def test_the_prompt_goes_in_the_longest_chunks_and_nothing_runs_ahead(options, lengths, monkeypatch):
    module, seen = pte.load(model(**options)), []
    generation, execute = generate(module), module.execute
    monkeypatch.setattr(module, "execute", lambda name, x, at: seen.append(x.shape[1]) or execute(name, x, at))
    assert next(generation) == " "
    assert seen == lengths


def test_a_prefill_asks_only_for_the_last_logits(monkeypatch):
    module, shapes = pte.load(model(logits_rank=3)), []
    generation, execute = generate(module), module.execute

    def spy(*arguments, **keywords):
        outputs = execute(*arguments, **keywords)
        shapes.append(outputs[0].shape[:2])
        return outputs

    monkeypatch.setattr(module, "execute", spy)
    assert (next(generation), shapes) == (" ", [(1, 1)] * 3)


@pytest.mark.parametrize(
    ("prefill", "constants", "calls"),
    [
        ({}, {}, "p5 p5 p2"),
        ({"position_size": 5}, {}, "p5 p5 p2"),
        ({}, {"get_min_prefill_chunk": 3}, "p5 p5 d1 d1"),
        ({"dynamic": False, "logits_rank": 3}, {}, "p5 p5 d1 d1"),
        ({"arena": 0}, {}, " ".join(["d1"] * 12)),
    ],
    ids=["dynamic", "every position", "a least length", "static", "a cache each"],
)
def test_prefill_and_decode_methods(prefill, constants, calls, monkeypatch):
    texts, prefill = [(PROMPT.encode(), [*b" to be", EOS])], {"arena": 1} | prefill
    decode = reciting_method("decode", texts, bound=1, dynamic=False, arena=prefill["arena"])
    methods = [decode, reciting_method("prefill", texts, **prefill), *constant_methods(get_max_seq_len=64, **constants)]
    module, seen = pte.load(program_bytes(*methods)), []
    generation, execute = generate(module), module.execute
    monkeypatch.setattr(
        module, "execute", lambda n, x, at, **k: seen.append(f"{n[0]}{x.size}") or execute(n, x, at, **k)
    )
    assert generation.read() == " to be"
    assert " ".join(seen) == calls + " d1" * 6


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_an_encoder_decoder_answers_each_prompt(backend):
    module = pte.load(translator([(b"one", [*b"eins", EOS]), (b"three", [*b"drei", EOS])]), backend=backend)
    first, second = generate(module, "one"), generate(module, "three")
    assert (first.read(), second.read(), second.stop_reason) == ("eins", "drei", "stop_token")
    assert (second.prompt_tokens, second.prefill.tokens, second.decoding.tokens) == ([*b"three"], 5, 4)
    assert generate(translator([(b"one", b"abcdefgh")], context=4), "one").read() == "abc"
    with pytest.raises(pte.InvalidArgument, match="33 tokens, but the encoder takes at most 32"):
        generate(module, "x" * 33)


def test_an_encoder_decoder_with_no_constant_methods_uses_its_configuration(tmp_path):
    unsaid = dict.fromkeys(["get_max_seq_len", "decoder_start_token_id", "get_eos_ids"])
    (tmp_path / "model.pte").write_bytes(translator([(b"one", [*b"eins", EOS])], **unsaid))
    byte_tokenizer().save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "generation_config.json").write_text(json.dumps({"decoder_start_token_id": BOS, "eos_token_id": EOS}))
    assert pte.generate(tmp_path / "model.pte", "one").read() == "eins"


@pytest.mark.parametrize(
    ("stop", "pieces", "reason"),
    [
        ("to", [" "], "stop_string"),
        (["be", "o b"], [" ", "t"], "stop_string"),
        ("to go", [" ", "to b", "e"], "stop_token"),
        ("be!", [" ", "t", "o", " ", "be"], "stop_token"),
    ],
)
def test_a_stop_string_is_never_shown(stop, pieces, reason):
    generation = generate(model(), stop=stop)
    assert (list(generation), generation.text, generation.stop_reason) == (pieces, "".join(pieces), reason)


def test_the_generation_config_gives_defaults(folder):
    def text(config, **options):
        (folder / "generation_config.json").write_text(json.dumps(config))
        return generate(model(prompt=[BOS, *PROMPT.encode()]), tokenizer=folder, seed=1, **options).read()

    hot = {"temperature": 50, "max_new_tokens": 6}
    assert text({"max_new_tokens": 2}) == text({"eos_token_id": [ord("o")]}) == text({"stop_strings": "o"}) == " t"
    assert text({"max_new_tokens": 2}, max_tokens=3) == " to"
    assert text(hot) == text(hot | {"do_sample": True}, temperature=0) == " to be"
    assert text(hot | {"do_sample": True}) == text(hot, top_p=1) != " to be"
    assert text(hot | {"do_sample": True, "top_k": 1}) == " to be"
    with pytest.raises(pte.InvalidArgument, match=r"generation_config.json: top-p must be"):
        text({"do_sample": True, "top_p": 2})


def test_the_tokenizer_is_found_beside_the_model(folder, monkeypatch):
    (folder / "a b.pte").write_bytes(model(prompt=[BOS, *PROMPT.encode()]))
    monkeypatch.chdir(folder)
    module = pte.load("a b.pte")
    monkeypatch.chdir(folder.parent)
    assert pte.generate(module, PROMPT).read() == " to be"
    byte_tokenizer().save(str(folder / "a b-tokenizer.json"))
    assert pte.generate(module, PROMPT).prompt_tokens == [*PROMPT.encode()]
    for path in folder.glob("*.json"):
        path.unlink()
    with pytest.raises(pte.AccessFailed, match=r"has no tokenizer\.json or tokenizer\.model"):
        pte.generate(module, PROMPT)


def test_a_list_of_messages_goes_through_the_template(folder):
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    messages = [{"role": role, "content": text} for role, text in [("user", "A"), ("assistant", "B"), ("user", "C")]]
    assert bytes(generate(model(), messages, tokenizer=folder, system="S").prompt_tokens) == b"s:S;u:A;a:B;u:C;a:"
    with pytest.raises(pte.InvalidArgument, match="message 1 must be a dictionary"):
        generate(model(), [messages[0], "B"], tokenizer=folder)


def test_any_stop_token_of_the_file_ends_the_text():
    assert generate(model([*b"ab", END_OF_TURN, *b"c"])).read() == "ab"


def test_the_tokenizer_gives_the_stop_token_only_if_the_file_has_none(folder):
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": {"content": "<end>"}}))
    for stops, text in [(None, "a"), ([EOS], "ab")]:
        program = model([*b"a", END_OF_TURN, *b"b", EOS], [BOS, *PROMPT.encode()], get_eos_ids=stops)
        assert generate(program, tokenizer=folder).read() == text


@pytest.mark.parametrize(("stops", "text"), [(EOS, "ab"), ([EOS], "ab"), ([EOS, END_OF_TURN], "a")])
def test_optimums_stop_tokens_are_a_number_or_a_list(stops, text):
    generation = generate(model([*b"a", END_OF_TURN, *b"b", EOS], get_eos_ids=None, get_eos_id=stops))
    assert (generation.read(), generation.stop_reason) == (text, "stop_token")


def test_optimums_stop_token_joins_the_tokenizers_and_yields_to_a_full_list(folder):
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<end>"}))
    answer, prompt = [*b"a", END_OF_TURN, *b"b", EOS], [BOS, *PROMPT.encode()]
    assert generate(model(answer, prompt, get_eos_ids=None, get_eos_id=EOS), tokenizer=folder).read() == "a"
    assert generate(model(answer, prompt, get_eos_ids=[EOS], get_eos_id=ord("b")), tokenizer=folder).read() == "ab"


def test_max_tokens_ends_the_text():
    generation = generate(model(), max_tokens=3)
    assert (generation.read(), generation.stop_reason, list(generation)) == (" to", "max_tokens", [])


@pytest.mark.parametrize("options", [{"context": 15}, {"position_size": None, "bound": 15}])
def test_the_context_length_ends_the_text_and_limits_the_prompt(options):
    generation = generate(model(**options))
    assert (generation.read(), generation.stop_reason) == (" to", "context_length")
    for length in (15, 20):
        with pytest.raises(pte.InvalidArgument, match=f"has {length} tokens.* context length.* is 15"):
            generate(model(**options), "x" * length)


def test_a_character_split_over_tokens_arrives_whole():
    assert list(generate(model([*"é日😀!".encode(), EOS]))) == ["é", "日", "😀", "!"]


def test_bytes_that_make_no_character_are_replaced_once():
    assert generate(model("a日".encode()), max_tokens=2).read() == "a\ufffd"


def test_words_keep_the_spaces_that_a_decoder_strips_at_the_start():
    tokenizer = Tokenizer(models.WordLevel({"▁to": 0, "▁be": 1, "▁or": 2}, unk_token="▁or"))
    tokenizer.decoder = decoders.Metaspace()
    assert list(generate(model([1, 2, EOS], [0]), "▁to", tokenizer=tokenizer)) == [" be", " or"]


def test_a_tokenizer_that_truncates_loses_nothing_and_is_left_as_it_was():
    truncation = {"max_length": 3, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    tokenizer = byte_tokenizer(truncation=truncation)
    assert generate(model(), tokenizer=tokenizer).read() == " to be"
    assert tokenizer.truncation is not None


def test_an_empty_prompt_begins_with_the_files_first_token():
    assert generate(model(prompt=[BOS], get_bos_id=BOS), "").read() == " to be"


def test_a_new_generation_starts_afresh_and_ends_the_old_one():
    module = pte.load(model())
    old = generate(module)
    next(old)
    assert generate(module).read() == " to be"
    with pytest.raises(pte.InvalidState, match="another generation"):
        next(old)


def test_a_seed_repeats_the_draws():
    first, again, other = (generate(model(), temperature=3, seed=seed, max_tokens=8) for seed in (1, 1, 2))
    assert first.read() == again.read() != other.read()
    assert generate(model(), top_p=0.5).read() == " to be"


@pytest.mark.parametrize("prefix", ["", "tiny-"])
@pytest.mark.parametrize("form", ["file", "configuration", "named"])
def test_chat_applies_the_template_beside_the_tokenizer(folder, prefix, form):
    (folder / "chat_template.jinja").write_text("another model's" if prefix else TEMPLATE)
    if form == "file":
        (folder / f"{prefix}chat_template.jinja").write_text(TEMPLATE)
    elif not prefix:
        (folder / "chat_template.jinja").unlink()
    named = [{"name": "tool_use", "template": ""}, {"name": "default", "template": TEMPLATE}]
    template = {"file": "an older one", "configuration": TEMPLATE, "named": named}[form]
    (folder / f"{prefix}tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "chat_template": template}))
    path = (folder / "tokenizer.json").rename(folder / f"{prefix}tokenizer.json")
    assert generate(model(), "Hi", tokenizer=path, chat=True).prompt_tokens == [BOS, *b"u:Hi;a:"]
    assert generate(model(), "Hi", tokenizer=path, system="No").prompt_tokens == [BOS, *b"s:No;u:Hi;a:"]


@pytest.mark.parametrize(
    ("name", "content", "error", "words"),
    [
        ("tokenizer_config.json", b"{}", pte.NotFound, "no chat template beside .*chat_template.jinja"),
        ("tokenizer_config.json", b"{", pte.InvalidArgument, "is not JSON"),
        ("tokenizer_config.json", b"[]", pte.InvalidArgument, "JSON object"),
        ("tokenizer.json", b"\n\x0e\xff", pte.InvalidArgument, "not a Hugging Face tokenizer.json"),
        ("chat_template.jinja", b"\xff", pte.InvalidArgument, "not UTF-8"),
        ("chat_template.jinja", b"{% for %}", pte.InvalidArgument, "chat template failed"),
        ("chat_template.jinja", b"{{ raise_exception('No system') }}", pte.InvalidArgument, "No system"),
        ("chat_template.jinja", b"{{ messages.__class__.__name__ }}", pte.InvalidArgument, "unsafe"),
    ],
)
def test_a_faulty_file_is_named(folder, name, content, error, words):
    (folder / name).write_bytes(content)
    with pytest.raises(error, match=words):
        generate(model(), tokenizer=folder, chat=True)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"prompt": ""}, pte.InvalidArgument, "prompt is empty"),
        ({"prompt": b"a"}, pte.InvalidArgument, "must be strings"),
        ({"prompt": "\udc80"}, pte.InvalidArgument, "not valid Unicode"),
        ({"max_tokens": 0}, pte.InvalidArgument, "at least 1"),
        ({"chat": True}, pte.NotFound, "tokenizer's path"),
        ({"tokenizer": None}, pte.InvalidArgument, "must be a path"),
        ({"tokenizer": "absent.json"}, pte.AccessFailed, "cannot read absent.json"),
        (
            {"tokenizer": Tokenizer(models.WordLevel({"x": 300}, unk_token="x"))},
            pte.InvalidArgument,
            "token 300.* 259 tokens",
        ),
    ],
)
def test_a_wrong_argument_is_refused_at_once(options, error, words):
    with pytest.raises(error, match=words):
        generate(model(), **options)


def test_a_program_that_cannot_generate_is_refused():
    for program, error, words in [
        (program_bytes(add_weight()), pte.InvalidArgument, "not a language model"),
        (model(get_max_seq_len=None), pte.InvalidArgument, "get_max_seq_len"),
        (model(get_eos_ids="x"), pte.InvalidArgument, "get_eos_ids must give integers"),
        (model(dynamic=False), pte.NotSupported, "exactly 5 tokens"),
    ]:
        with pytest.raises(error, match=words):
            generate(program)


@pytest.mark.parametrize("package", ["tokenizers", "jinja2"])
def test_a_missing_extra_says_how_to_install_it(folder, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(pte.NotSupported, match=rf"needs {package}.*pip install -e '\.\[llm\]"):
        pte.generate(model(), PROMPT, tokenizer=folder, chat=True)
