"""Tiny language models that recite a text, and a tokenizer with a token for each byte.

A model looks its next token up by a sum over every token so far, weighted by position. So it recites only if each
token reached it once, in the right place; otherwise it says "?".
"""

import json

import numpy as np
from tokenizers import Tokenizer, decoders, models

from tests.builder import MethodBuilder, program_bytes

BOS, EOS, END_OF_TURN, VOCABULARY = 256, 257, 258, 259
_KEYS = 10_007


def byte_tokenizer(add_bos=False, **fields):
    """`fields` go into its JSON, which unlike the constructors is the same in all versions of the library."""
    tokenizer = Tokenizer(models.BPE({f"<0x{byte:02X}>": byte for byte in range(256)}, [], byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens(["<s>", "</s>", "<end>"])
    if add_bos:
        bos, first, second = (
            {"SpecialToken": {"id": "<s>", "type_id": 0}},
            *({"Sequence": {"id": name, "type_id": 0}} for name in "AB"),
        )
        fields["post_processor"] = {
            "type": "TemplateProcessing",
            "single": [bos, first],
            "pair": [bos, first, second],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [BOS], "tokens": ["<s>"]}},
        }
    return Tokenizer.from_str(json.dumps(json.loads(tokenizer.to_str()) | fields))


def reciter(prompt, answer, *, context=64, dynamic=True, multimodal=False, **options):
    """A program that follows the tokens `prompt` with `answer`. The options are those of `reciting_method`.

    Any others replace its constant methods, and None removes one.
    """
    own = {name: options.pop(name) for name in reciting_method.__kwdefaults__ if name in options}
    own |= {"context": context, "dynamic": dynamic, "embedded": multimodal}
    method = reciting_method("text_decoder" if multimodal else "forward", [(prompt, answer)], **own)
    constants = constant_methods(**{"get_max_seq_len": context, "enable_dynamic_shape": dynamic} | options)
    return program_bytes(method, *constants, *([_embedder(own.get("bound", 5))] if multimodal else []))


def constant_methods(**values):
    values = {"get_eos_ids": [EOS, END_OF_TURN]} | values
    return [_constant(name, value) for name, value in values.items() if value is not None]


def reciting_method(
    name,
    texts,
    *,
    context=64,
    bound=5,
    position_size=1,
    dynamic=True,
    logits_rank=2,
    dtype="float32",
    embedded=False,
    recurrent=True,
    arena=0,
    conditioned=False,
):
    """`texts` has (prompt, answer) pairs. `position_size=None` makes a method with no cache.

    A `recurrent` cache adds to what a position holds, so it cannot be written over. The text of a method that is
    `conditioned` begins with the sum of its second input, as if that were a token before the first.
    """
    b = MethodBuilder(name)

    def call(operator, *args, sizes=(bound,), dtype="int64"):
        return b.call(f"aten::{operator}", *args, out=b.tensor(dtype, sizes, dynamic=dynamic))

    tokens = b.input("float32" if embedded else "int64", (1, bound), dynamic=dynamic)
    if conditioned:
        encoded = b.input("float32", (1, context), dynamic=True)
        total = b.call("aten::sum.IntList_out", encoded, [1], False, None, out=b.tensor("float32", (1,)))
        total = b.call("aten::_to_copy.out", total, False, None, out=b.tensor("int64", (1,)))
    tokens = call(
        "_to_copy.out", call("select_copy.int_out", tokens, 0, 0, dtype=b.values[tokens].scalar_type), False, None
    )
    places = call("sub.Scalar_out", call("cumsum.out", call("full_like.out", tokens, 1, None), 0, None), 1, 1)
    if position_size is not None:
        position = b.input("int64", (position_size,), dynamic=dynamic and position_size > 1)
        places = call("add.out", places, position, 1) if position_size == 1 else position
    weights = np.random.default_rng(0).integers(1, _KEYS, context, dtype=np.int64)
    terms = call("mul.out", call("add.Scalar_out", tokens, 1, 1), call("index_select.out", weights, 0, places))
    if position_size is None:
        sums = call("cumsum.out", terms, 0, None)
    else:
        cache = b.call(
            "aten::index_put_", b.state(np.zeros(context, np.int64), arena=arena), [places], terms, recurrent
        )
        sums = call("index_select.out", call("cumsum.out", cache, 0, None, sizes=(context,)), 0, places)
    if conditioned:
        sums = call("add.out", sums, total, 1)
    chosen = call("index_select.out", _table(texts, weights, conditioned), 0, call("remainder.Scalar_out", sums, _KEYS))
    logits = call(
        "index_select.out", 8 * np.eye(VOCABULARY, dtype=np.float32), 0, chosen, sizes=(bound, VOCABULARY), dtype=dtype
    )
    logits = call("unsqueeze_copy.out", logits, 0, sizes=(1, bound, VOCABULARY), dtype=dtype)
    b.output(
        logits if logits_rank == 3 else call("select_copy.int_out", logits, 1, -1, sizes=(1, VOCABULARY), dtype=dtype)
    )
    return b


def translator(texts, context=32, **constants):
    """An encoder-decoder that starts from BOS. `texts` has (source, translation) pairs."""
    b = MethodBuilder("encoder")
    tokens = b.input("int64", (1, context), dynamic=True)
    b.output(b.call("aten::_to_copy.out", tokens, False, None, out=b.tensor("float32", (1, context), dynamic=True)))
    pairs = [([sum(source), BOS], answer) for source, answer in texts]
    decoder = reciting_method("text_decoder", pairs, context=context, bound=1, dynamic=False, conditioned=True)
    constants = {"get_max_seq_len": context, "decoder_start_token_id": BOS} | constants
    return program_bytes(b, decoder, *constant_methods(**constants))


def _table(texts, weights, conditioned):
    following = {}
    for prompt, answer in texts:
        first, prompt = (prompt[0], prompt[1:]) if conditioned else (0, prompt)
        text = np.array([*prompt, *answer], np.int64)[: len(weights)]
        keys = ((first + np.cumsum((text + 1) * weights[: len(text)])) % _KEYS)[len(prompt) - 1 : -1]
        for key, token in zip(keys, text[len(prompt) :]):
            assert following.setdefault(key, token) == token, "two prefixes share a key; choose another text"
    table = np.full(_KEYS, ord("?"), np.int64)
    table[list(following)] = list(following.values())
    return table


def _constant(name, value):
    b = MethodBuilder(name)
    b.output(*(value if isinstance(value, list) else [value]))
    return b


def _embedder(bound):
    b = MethodBuilder("token_embedding")
    tokens = b.input("int64", (1, bound), dynamic=True)
    b.output(b.call("aten::_to_copy.out", tokens, False, None, out=b.tensor("float32", (1, bound), dynamic=True)))
    return b
