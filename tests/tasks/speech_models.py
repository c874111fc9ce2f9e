"""A tiny program in Whisper's form. The pitch of a window's beeps chooses a script, which it then says."""

import json

import numpy as np
from tokenizers import Tokenizer, decoders, models

from tests.builder import MethodBuilder, program_bytes
from tests.language_models import constant_methods

RATE, CONTEXT = 16_000, 32
NAMES = ["endoftext", "startoftranscript", "en", "de", "translate", "transcribe", "nospeech", "notimestamps"]
END, START, ENGLISH, GERMAN, TRANSLATE, TRANSCRIBE, NO_SPEECH, NO_TIMESTAMPS = range(256, 264)
VOCABULARY = 264 + 1501
# One pitch in each quarter of the mel bands.
PITCHES = [400, 1200, 2600, 5500]


def at(seconds):
    return NO_TIMESTAMPS + 1 + round(seconds * 50)


def beeps(script, seconds, rate=RATE):
    times = np.arange(round(seconds * rate)) / rate
    return 0.3 * np.sin(2 * np.pi * PITCHES[script] * times) * np.sin(np.pi * times) ** 2


def write_whisper(folder, *scripts, **generation_config):
    """A script has what follows each token, from the start token on: a token, or a dictionary of logits."""
    logits = np.zeros((len(PITCHES), CONTEXT, VOCABULARY), np.float16)
    logits[:, :, END] = 20
    for rows, script in zip(logits, scripts):
        for row, choice in zip(rows, script):
            for token, logit in (choice if isinstance(choice, dict) else {choice: 40}).items():
                row[token] = logit

    b = MethodBuilder("encoder")
    features = b.view(b.input("float32", (1, 80, 3000)), (1, len(PITCHES), 20 * 3000))
    b.output(b.call("aten::amax.out", features, [2], False, out=b.tensor("float32", (1, len(PITCHES)))))

    d = MethodBuilder("text_decoder")
    _, encoded, position = d.input("int64", (1, 1)), d.input("float32", (1, len(PITCHES))), d.input("int64", (1,))
    script = d.call("aten::argmax.out", encoded, 1, False, out=d.tensor("int64", (1,)))
    rows = d.call("aten::index_select.out", logits, 0, script, out=d.tensor("float16", (1, CONTEXT, VOCABULARY)))
    d.output(d.call("aten::index_select.out", rows, 1, position, out=d.tensor("float16", (1, 1, VOCABULARY))))
    (folder / "whisper.pte").write_bytes(program_bytes(b, d, *constant_methods(get_max_seq_len=CONTEXT)))

    tokenizer = Tokenizer(models.BPE({f"<0x{byte:02X}>": byte for byte in range(256)}, [], byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens([f"<|{name}|>" for name in NAMES])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "preprocessor_config.json").write_text(json.dumps({"feature_size": 80, "sampling_rate": RATE}))
    (folder / "generation_config.json").write_text(json.dumps(generation_config))
    return folder / "whisper.pte"


def plain(text, language=ENGLISH):
    return [language, TRANSCRIBE, NO_TIMESTAMPS, *text.encode()]


def timed(*parts):
    """Each part is seconds or text."""
    tokens = (part.encode() if isinstance(part, str) else [at(part)] for part in parts)
    return [ENGLISH, TRANSCRIBE, *(token for part in tokens for token in part)]
