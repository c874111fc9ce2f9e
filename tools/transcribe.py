"""`pte transcribe`: speech to text."""

import json
import os
from dataclasses import asdict

from pte.core.files import replacing
from pte.tasks.transcription import Transcript, subtitle, transcribe
from pte.tools.call import load_model, require_other_file
from pte.tools.parser import Parser
from pte.tools.progress import StatusLine
from pte.tools.terminal import show_json, show_prose

_FORMATS = ("text", "srt", "json")


def main(argv: list[str]) -> int:
    parser = Parser(
        "transcribe",
        "Write down the speech in a recording, with a Whisper model.",
        "pte transcribe whisper/model.pte speech.wav",
        "pte transcribe whisper/model.pte lecture.mp3 --language de -o lecture.srt",
    )
    parser.allow_abbrev = False
    parser.add_argument("file", metavar="FILE", help="the program (.pte)")
    parser.add_argument("audio", metavar="AUDIO", help="a WAV, FLAC, Ogg or MP3 file")
    parser.add_tokenizer_option()
    parser.add_argument("--language", metavar="CODE", help="such as en or de; default: detected")
    parser.add_argument("--translate", action="store_true", help="write English, whatever is spoken")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--format", choices=_FORMATS, help="default: text, or what the output's name ends in")
    for name in _FORMATS[1:]:
        formats.add_argument(f"--{name}", dest="format", action="store_const", const=name, help=f"--format {name}")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file")
    parser.add_load_options()
    parser.add_cache_option()
    options = parser.parse_args(argv)
    if options.output:
        require_other_file(options.output, options, options.audio, options.tokenizer)
    ending = os.path.splitext(options.output or "")[1][1:].lower()
    form = options.format or (ending if ending in _FORMATS else "text")

    model, shown = load_model(options), 0
    with StatusLine() as status:

        def show_progress(transcript: Transcript) -> None:
            nonlocal shown
            status.show("")
            if not options.output and form != "json":
                show_prose(_lines(transcript, form, shown))
                shown = len(transcript.segments)
            total = f" of {transcript.duration:,.0f}" if transcript.duration else ""
            status.show(f"transcribing... {transcript.seconds:,.0f}{total} s")

        transcript = transcribe(
            model,
            options.audio,
            tokenizer=options.tokenizer,
            language=options.language,
            translate=options.translate,
            timestamps=form != "text",
            progress=show_progress,
        )
    if options.output:
        text = (
            json.dumps(_document(transcript), ensure_ascii=False, indent=2) + "\n"
            if form == "json"
            else _lines(transcript, form)
        )
        with replacing(options.output) as file:
            file.write(text.encode())
    elif form == "json":
        show_json(_document(transcript))
    return 0


def _lines(transcript: Transcript, form: str, first: int = 0) -> str:
    numbered = enumerate(transcript.segments[first:], first + 1)
    return "".join(subtitle(number, segment) if form == "srt" else f"{segment.text}\n" for number, segment in numbered)


def _document(transcript: Transcript) -> dict[str, object]:
    segments = list(map(asdict, transcript.segments))
    return {
        "text": transcript.text,
        "language": transcript.language,
        "duration": transcript.duration,
        "segments": segments,
    }
