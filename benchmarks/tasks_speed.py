"""The speed of speech beside ExecuTorch's, and of a chat's later turns beside its early ones.

    python benchmarks/tasks_speed.py CHAT/model.pte WHISPER/model.pte [THREADS]

The files come from examples/export_pretrained.py.
"""

import statistics
import sys
import tempfile
import time

import numpy as np
import soundfile
from checkout import pte
from runtimes import ExecuTorch
from spoken import PASSAGE, speak
from timing import timed, turn

from pte.tasks.features import LogMel
from pte.tasks.model_files import GENERATION_CONFIG, ModelFiles

ROUNDS = 5


def race(label, calls):
    """Prints each call's median time, and the median of the last one's time over the first one's."""
    rounds = []
    for _ in range(ROUNDS):
        rounds.append([])
        for call in calls.values():
            time.sleep(0.2)  # Until the other runtime's threads sleep.
            rounds[-1].append(turn(call)[0])
    times = ", ".join(f"{name} {statistics.median(each) * 1e3:,.1f} ms" for name, each in zip(calls, zip(*rounds)))
    print(f"{label}: {times}; ratio {statistics.median(row[-1] / row[0] for row in rounds):.2f}")


def time_speech(path, threads, recording):
    module, peer, files = pte.load(path, threads=threads), ExecuTorch(threads), ModelFiles(path, None)
    peer.load(path)
    config, log_mel = (
        files.config(GENERATION_CONFIG),
        LogMel(files, module.method_meta("encoder").input_tensor_meta(0).sizes),
    )
    prompt = [config["decoder_start_token_id"], config["lang_to_id"]["<|en|>"], config["task_to_id"]["transcribe"]]
    prompt.append(config["no_timestamps_token_id"])
    features = log_mel(speak(recording, PASSAGE, seconds=30))
    (segment,) = pte.transcribe(module, recording).segments

    def with_executorch():
        (encoded,) = peer.model.run_method("encoder", [log_mel(soundfile.read(recording, dtype="float32")[0])])
        encoded, chosen = np.array(encoded), []
        for position, token in enumerate([*prompt, *segment.tokens]):
            (logits,) = peer.model.run_method("text_decoder", [np.array([[token]]), encoded, np.array([position])])
            chosen.append(int(np.asarray(logits).argmax()))
        agreeing = sum(ours == theirs for ours, theirs in zip(segment.tokens, chosen[len(prompt) - 1 :]))
        assert agreeing > 0.9 * len(segment.tokens), "only a suppressed token may differ"

    (encoded,) = module.execute("encoder", features)
    held, token, position = module.hold({1: encoded}, "text_decoder"), np.array([prompt[:1]]), np.array([0])
    race(
        "A token",
        {
            "held": lambda: held(token, position),
            "plain": lambda: module.execute("text_decoder", token, encoded, position),
        },
    )
    race(
        f"30 s of speech, {len(segment.tokens)} tokens",
        {"pte": lambda: pte.transcribe(module, recording), "ExecuTorch": with_executorch},
    )


def time_chat(path, threads):
    chat, words, rounds = pte.Chat(pte.load(path, threads=threads)), PASSAGE.split(), []
    for _ in range(ROUNDS):
        chat.reset()
        rounds.append([])
        for number in range(10):
            # Each message has the same words, so the same length.
            message = " ".join(["Continue:", *np.roll(words[1:21], number)])
            seconds, reply = timed(first_piece, chat, message)
            reply.read()
            rounds[-1].append(seconds)
    second, tenth = (statistics.median(row[turn] for row in rounds) * 1e3 for turn in (1, 9))
    ratio = statistics.median(row[9] / row[1] for row in rounds)
    print(f"To the first token: turn 2 {second:.1f} ms, turn 10 {tenth:.1f} ms; ratio {ratio:.2f}")
    print(f"Turn 10 read {reply.prefill.tokens} of its {len(reply.prompt_tokens)} tokens")


def first_piece(chat, message):
    reply = chat.send(message, max_tokens=40)
    next(reply, "")
    return reply


if __name__ == "__main__":
    chat_path, whisper_path, threads, *_ = *sys.argv[1:], 1
    time_chat(chat_path, int(threads))
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        time_speech(whisper_path, int(threads), file.name)
