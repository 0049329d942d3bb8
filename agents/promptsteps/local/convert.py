"""Turning SmolLM2's published weights into the GGUF file that llama.cpp loads."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (importing it teaches NumPy bfloat16)
import numpy as np
from safetensors import safe_open

Q4, Q8 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, source)
    _add_tensors(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_tensors(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    # Four bits a weight suit the 1.7B model. The smaller ones have no accuracy to spare.
    matrix_type = Q4 if config["hidden_size"] >= 2048 else Q8
    with safe_open(source / "model.safetensors", "numpy") as weights:
        for key in weights.keys():  # noqa: SIM118  (not a dict)
            name = str(names.get_name(key, try_suffixes=[".weight"]))
            tensor = weights.get_tensor(key).astype(np.float32)
            if "q_proj" in key or "k_proj" in key:
                # llama.cpp rotates neighbouring rows; the source pairs the two halves of a head.
                halves = tensor.reshape(-1, 2, half_head, tensor.shape[1])
                tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor)
            else:
                kind = Q8 if "embed" in key else matrix_type
                writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
