"""Export SmolLM2-135M-Instruct through ExecuTorch's own command for language models, with a case and the tokenizer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from catalog import tokenizer_path
from checkout import Call, write_case
from executorch.exir._serialize._program import deserialize_pte_binary
from huggingface_hub import snapshot_download
from runtimes import ExecuTorchWithTorch

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json"]
CONTEXT_LENGTH = 512
QUANTIZATION = {"fp32": {}, "int4": {"qmode": "8da4w", "group_size": 32, "embedding_quantize": "8,0"}}
# Activations are rounded to 8 bits in int4, so sound runs differ by whole logits. agreement.py is the finer check.
TOLERANCE = {"fp32": 5e-3, "int4": 3.0}


def checkpoint(model):
    """The weights under the names of the exporter's Llama."""
    modules = {"tok_embeddings": model.model.embed_tokens, "norm": model.model.norm, "output": model.lm_head}
    for index, layer in enumerate(model.model.layers):
        parts = {
            "attention_norm": layer.input_layernorm,
            **{f"attention.w{letter}": getattr(layer.self_attn, f"{letter}_proj") for letter in "qkvo"},
            "ffn_norm": layer.post_attention_layernorm,
            "feed_forward.w1": layer.mlp.gate_proj,
            "feed_forward.w2": layer.mlp.down_proj,
            "feed_forward.w3": layer.mlp.up_proj,
        }
        modules |= {f"layers.{index}.{name}": module for name, module in parts.items()}
    # The embedding and the output share a tensor, and are quantized differently.
    return {f"{name}.weight": module.weight.detach().clone() for name, module in modules.items()}


def architecture(config):
    return {
        "vocab_size": config.vocab_size,
        "n_layers": config.num_hidden_layers,
        "dim": config.hidden_size,
        "hidden_dim": config.intermediate_size,
        "ffn_dim_multiplier": 1,
        "n_heads": config.num_attention_heads,
        "n_kv_heads": config.num_key_value_heads,
        "norm_eps": config.rms_norm_eps,
        "rope_theta": config.rope_parameters["rope_theta"],
        "use_hf_rope": True,
        "use_scaled_rope": False,
    }


def run_exporter(form, scratch):
    model = transformers.LlamaForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    weights, params, recipe, program = (scratch / name for name in ("in.pth", "params.json", "recipe.yaml", "out.pte"))
    torch.save(checkpoint(model), weights)
    params.write_text(json.dumps(architecture(model.config)))
    metadata = json.dumps({"get_bos_id": model.config.bos_token_id, "get_eos_ids": [model.config.eos_token_id]})
    settings = {
        "base": {"model_class": "smollm2", "checkpoint": weights, "params": params, "metadata": metadata},
        "model": {"use_kv_cache": True, "use_sdpa_with_kv_cache": True},
        "quantization": QUANTIZATION[form],
        "backend": {"xnnpack": {"enabled": True, "extended_ops": True}},
        "export": {"max_seq_length": CONTEXT_LENGTH, "max_context_length": CONTEXT_LENGTH, "output_name": program},
    }
    # JSON is YAML.
    recipe.write_text(json.dumps(settings, default=str))
    command = [sys.executable, "-m", "executorch.extension.llm.export.export_llm", "--config", recipe]
    subprocess.run(command, check=True, cwd=scratch)
    return program


def official_calls(program, steps=8):
    """A question and the start of its greedy answer, with the logits that ExecuTorch's runtime gives."""
    question = [{"role": "user", "content": "Why is the sea salty?"}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    text = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_dict=False)
    runtime, calls, seen = ExecuTorchWithTorch(threads=1), [], 0
    runtime.load(program)
    for _ in range(steps):
        inputs = [np.array([text[seen:]], np.int64), np.array([seen], np.int64)]
        calls.append(Call("forward", inputs, runtime.run(inputs)))
        seen, text = len(text), [*text, int(calls[-1].outputs[0].argmax())]
    return calls


def export(form, path):
    downloads = Path(snapshot_download(REPOSITORY, allow_patterns=TOKENIZER_FILES))
    for name in TOKENIZER_FILES:
        shutil.copyfile(downloads / name, tokenizer_path(path.parent, name))
    with TemporaryDirectory(dir=path.parent) as scratch:
        program = run_exporter(form, Path(scratch).resolve())
        plans = deserialize_pte_binary(program.read_bytes()).program.execution_plan
        write_case(path, plans, official_calls(program), rtol=0, atol=TOLERANCE[form], source="ExecuTorch's runtime")
        program.replace(path)
