"""Whether `pte`'s greedy tokens equal those of `transformers`, for a chat, a translation and speech.

    python benchmarks/tasks_agreement.py CHAT/model.pte T5/model.pte WHISPER/model.pte

The files are float32 exports of the three models below, from examples/export_pretrained.py.
"""

import sys
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import transformers
from checkout import pte
from spoken import PASSAGE, RATE, speak

from pte.tasks.features import LogMel
from pte.tasks.model_files import ModelFiles

CHAT, T5, WHISPER = "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small", "openai/whisper-tiny"
TURNS = ["My name is Ada, and I keep bees.", "Name three flowers that they like.", "What is my name?"]
TRANSLATIONS = ["translate English to German: The house is wonderful.", f"summarize: {PASSAGE}"]
SPEECH = [("en", "We will meet at the station tomorrow morning.", None), ("de", "Ich fahre heute nach Berlin.", None)]
MOST_TOKENS = 80


def same(label, ours, theirs):
    print(f"{label}: {len(ours)} tokens,", "equal" if ours == theirs else f"DIFFERENT\n  {ours}\n  {theirs}")
    return ours == theirs


def check_chat(path):
    # In `transformers` 5, AutoTokenizer leaves out the splitting of digits that this tokenizer.json asks for.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(CHAT)
    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32")
    chat, messages = pte.Chat(path), []
    for number, turn in enumerate(TURNS, 1):
        messages.append({"role": "user", "content": turn})
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=MOST_TOKENS)[0, inputs["input_ids"].shape[1] :].tolist()
        messages.append({"role": "assistant", "content": tokenizer.decode(tokens, skip_special_tokens=True)})
        reply = chat.send(turn, max_tokens=MOST_TOKENS)
        reply.read()
        yield same(f"chat, turn {number}", reply.tokens, [token for token in tokens if token != tokenizer.eos_token_id])


def check_translation(path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)
    model, module = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5), pte.load(path)
    for prompt in TRANSLATIONS:
        tokens = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=MOST_TOKENS)[0, 1:].tolist()
        for name in ("tokenizer.json", "spiece.model"):
            ours = pte.generate(module, prompt, tokenizer=Path(path).with_name(name), max_tokens=MOST_TOKENS)
            ours.read()
            yield same(f"T5, {name}", ours.tokens, [token for token in tokens if token != tokenizer.eos_token_id])


def check_speech(path):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(WHISPER)
    model, module = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER), pte.load(path)
    log_mel = LogMel(ModelFiles(path, None), module.method_meta("encoder").input_tensor_meta(0).sizes)
    for voice, text, seconds in [*SPEECH, ("en", PASSAGE, 20), ("en", PASSAGE, 30), ("en", PASSAGE, 100)]:
        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            samples = speak(file.name, text, voice, seconds)
            is_long = len(samples) > log_mel.window_samples
            whole = {"truncation": False, "padding": "longest", "return_attention_mask": True} if is_long else {}
            inputs = extractor(samples, sampling_rate=RATE, return_tensors="pt", **whole)
            label = f"Whisper, {len(samples) / RATE:.0f} s of {voice}"
            if not is_long:
                error = np.abs(log_mel(samples) - inputs["input_features"].numpy()).max()
                print(f"{label}: the features differ by {error:.1e}")
                yield error < 1e-4
            for timestamps in (True,) if is_long else (False, True):
                tokens = model.generate(**inputs, return_timestamps=timestamps)[0].tolist()
                windows = []
                segments = pte.transcribe(module, file.name, timestamps=timestamps, progress=windows.append).segments
                ours = [token for segment in segments for token in segment.tokens]
                theirs = [token for token in tokens if token < model.config.eos_token_id]
                # `transformers` cuts later windows from the whole recording's features, which are scaled by its peak.
                if len(windows) == 1:
                    yield same(label + ", with timestamps" * timestamps, ours, theirs)
                else:
                    share = SequenceMatcher(None, ours, theirs, autojunk=False).ratio()
                    print(f"{label}, in several windows: {len(ours)} tokens, {share:.1%} in common")


if __name__ == "__main__":
    checks = zip((check_chat, check_translation, check_speech), sys.argv[1:], strict=True)
    results = [result for check, path in checks for result in check(path)]
    sys.exit(not all(results))
