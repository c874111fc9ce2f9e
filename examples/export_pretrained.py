"""Export a chat model, a T5 or a Whisper from Hugging Face, as FOLDER/model.pte with its tokenizer beside it."""

import argparse
import shutil
from pathlib import Path

from executorch.exir import EdgeCompileConfig, to_edge
from huggingface_hub import snapshot_download
from optimum.exporters.executorch import main_export
from transformers import AutoConfig, AutoModelForSeq2SeqLM
from transformers.integrations.executorch import Seq2SeqLMExportableModule

BESIDE = ["*.json", "*.jinja", "*.model"]


def export_t5(source, folder, context):
    """optimum-executorch 1.1 fails on T5, and `transformers` exports the same two methods."""
    model = AutoModelForSeq2SeqLM.from_pretrained(source).eval()
    parts = Seq2SeqLMExportableModule(model, max_hidden_seq_length=context, max_cache_length=context).export()
    program = to_edge(
        {"encoder": parts.exported_encoder, "text_decoder": parts.exported_decoder},
        constant_methods={"get_max_seq_len": context},
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    (folder / "model.pte").write_bytes(program.to_executorch().buffer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as HuggingFaceTB/SmolLM2-135M-Instruct, or a folder")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--context", type=int, default=1024, help="the most tokens of a text; default: 1024")
    parser.add_argument("--int4", action="store_true", help="quantize a chat model's weights")
    options = parser.parse_args()

    source = options.name
    if not Path(source).is_dir():
        source = snapshot_download(
            source, allow_patterns=[*BESIDE, "*.txt", "model*.safetensors"], ignore_patterns="*/*"
        )
    options.folder.mkdir(parents=True, exist_ok=True)
    config = AutoConfig.from_pretrained(source)
    if config.model_type == "whisper":
        main_export(source, "automatic-speech-recognition", "xnnpack", str(options.folder))
    elif config.is_encoder_decoder:
        export_t5(source, options.folder, options.context)
    else:
        chosen = {"max_seq_len": options.context, "use_custom_sdpa": True, "use_custom_kv_cache": True}
        if options.int4:
            chosen |= {"qlinear": "8da4w", "qembedding": "8w"}
        main_export(source, "text-generation", "xnnpack", str(options.folder), **chosen)
    for file in (file for pattern in BESIDE for file in Path(source).glob(pattern)):
        shutil.copyfile(file, options.folder / file.name)
    print(f"Wrote {options.folder / 'model.pte'}")


if __name__ == "__main__":
    main()
