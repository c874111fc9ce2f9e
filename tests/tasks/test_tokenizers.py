"""SentencePiece and tiktoken files."""

import base64
import io
import json
import sys

import pytest
import sentencepiece

import pte
from pte.tasks.tokenizer import TextStream, Tokenizer
from tests.language_models import reciter

TEXT = "the cat sat on the mat, é日"
RANKS = [*(bytes([byte]) for byte in range(256)), b"th", b"the", b" the"]


def write_sentencepiece(folder, **options):
    model = io.BytesIO()
    sentences = iter([TEXT[:22], "a dog sat on a log"] * 5)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences,
        model_writer=model,
        vocab_size=290,
        model_type="bpe",
        byte_fallback=True,
        minloglevel=3,
        **options,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def write_tiktoken(folder, ranks=RANKS):
    lines = (b"%s %d\n" % (base64.b64encode(piece), rank) for rank, piece in enumerate(ranks))
    (folder / "tokenizer.model").write_bytes(b"".join(lines))


def test_sentencepiece_gives_its_librarys_tokens(tmp_path):
    library, tokenizer = write_sentencepiece(tmp_path), Tokenizer(tmp_path, None)
    assert tokenizer.encode(TEXT, add_special_tokens=True) == library.encode(TEXT, add_bos=True)
    assert tokenizer.encode("<s>the cat</s>", add_special_tokens=False) == [1, *library.encode("the cat"), 2]
    assert (tokenizer.stop_tokens(), tokenizer.decode([1, *library.encode(TEXT), 2, 999])) == ({2}, TEXT)


def test_a_vocabulary_with_no_first_token_ends_a_text_with_one(tmp_path):
    library = write_sentencepiece(tmp_path, bos_id=-1)
    assert Tokenizer(tmp_path, None).encode(TEXT, add_special_tokens=True) == library.encode(TEXT, add_eos=True)


def test_tiktoken_merges_by_rank_and_has_llamas_special_tokens(tmp_path):
    write_tiktoken(tmp_path)
    tokenizer = Tokenizer(tmp_path, None)
    assert tokenizer.encode("the then<|eot_id|>", add_special_tokens=True) == [259, 257, 258, ord("n"), 259 + 9]
    assert (tokenizer.stop_tokens(), tokenizer.decode([259, 257, 258, 9999])) == ({260}, "the the")


@pytest.mark.parametrize("write", [write_sentencepiece, write_tiktoken])
def test_the_configuration_adds_tokens_and_text_streams_whole(tmp_path, write):
    write(tmp_path)
    added = {"300": {"content": "<|end|>", "special": True}, "301": {"content": "<think>", "special": False}}
    config = {"added_tokens_decoder": added, "add_bos_token": False, "eos_token": "<|end|>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(tmp_path, None)
    first, *rest = tokens = tokenizer.encode(f"{TEXT}<think><|end|>", add_special_tokens=True)
    assert (tokens[-2:], tokenizer.stop_tokens()) == ([301, 300], {300})
    assert tokenizer.decode([first]) + "".join(map(TextStream(tokenizer, [first]).push, rest)) == f"{TEXT}<think>"


def test_a_model_generates_with_the_file_beside_it(tmp_path):
    write_tiktoken(tmp_path, RANKS[:256])
    (tmp_path / "model.pte").write_bytes(reciter([256, *b"Hi"], [*b" all", 257], get_eos_ids=None))
    assert pte.generate(tmp_path / "model.pte", "Hi").read() == " all"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is not a Hugging Face, SentencePiece or tiktoken"),
        (b"\n\x0e\xff", "is not a Hugging Face, SentencePiece or tiktoken"),
        (b"YQ== 0\nYg== 1\n", "a single byte is missing"),
        (b"YQ== 0\nYg", "damaged tiktoken"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, content, words):
    (tmp_path / "tokenizer.model").write_bytes(content)
    with pytest.raises(pte.InvalidArgument, match=f"tokenizer.model .*{words}"):
        Tokenizer(tmp_path, None)


@pytest.mark.parametrize(("write", "package"), [(write_sentencepiece, "sentencepiece"), (write_tiktoken, "tiktoken")])
def test_a_missing_library_says_how_to_install_it(tmp_path, monkeypatch, write, package):
    write(tmp_path)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(pte.NotSupported, match=rf"needs {package}.*\[llm\]"):
        Tokenizer(tmp_path, None)
