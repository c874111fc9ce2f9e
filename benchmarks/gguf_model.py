"""Write SmolLM2-135M-Instruct for llama.cpp, in Q4_0 as its own quantizer makes it. The file has no vocabulary."""

from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import llama_cpp
import torch
import transformers
from smollm2 import CONTEXT_LENGTH, REPOSITORY


def paired(weight, heads):
    """llama.cpp rotates neighbouring elements of a head, where the checkpoint rotates its two halves."""
    return weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def tensors(model):
    config = model.config
    yield "token_embd", model.model.embed_tokens.weight
    yield "output_norm", model.model.norm.weight
    for index, layer in enumerate(model.model.layers):
        attention = layer.self_attn
        parts = {
            "attn_norm": layer.input_layernorm.weight,
            "attn_q": paired(attention.q_proj.weight, config.num_attention_heads),
            "attn_k": paired(attention.k_proj.weight, config.num_key_value_heads),
            "attn_v": attention.v_proj.weight,
            "attn_output": attention.o_proj.weight,
            "ffn_norm": layer.post_attention_layernorm.weight,
            **{f"ffn_{name}": getattr(layer.mlp, f"{name}_proj").weight for name in ("gate", "up", "down")},
        }
        yield from ((f"blk.{index}.{name}", weight) for name, weight in parts.items())


def write_float32(path):
    model = transformers.LlamaForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(CONTEXT_LENGTH)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("none")
    for name, weight in tensors(model):
        writer.add_tensor(f"{name}.weight", weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def export(path):
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    with TemporaryDirectory(dir=path.parent) as scratch:
        exact, quantized = Path(scratch, "float32.gguf"), Path(scratch, "q4_0.gguf")
        write_float32(exact)
        if llama_cpp.llama_model_quantize(bytes(exact), bytes(quantized), options):
            raise RuntimeError("llama.cpp could not quantize the model")
        quantized.replace(path)
