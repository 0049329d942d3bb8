"""Turning SmolLM's published weights into the GGUF file that llama.cpp loads."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (importing it teaches NumPy bfloat16)
import numpy as np
from safetensors import safe_open

from promptsteps.support import output

Q4, Q8 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0
# llama.cpp's name for each architecture's way of splitting text. SmolLM2's architecture is llama.
PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}


def convert(source: Path, shards: Iterable[Path], target: Path) -> None:
    """Write `target` from the settings in `source`. Each shard is deleted once it has been read."""
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, config["model_type"])
    _add_shape(writer, config)
    _add_tokenizer(writer, source)
    for shard in shards:
        _add_tensors(writer, shard, config)
        shard.unlink()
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
    kinds = {}
    for added in tokenizer["added_tokens"]:
        ids[added["content"]] = added["id"]
        kinds[added["content"]] = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[writer.arch])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_tensors(writer: gguf.GGUFWriter, shard: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    # Four bits a weight suit the 1.7B and 3B models. Smaller ones have no accuracy to spare.
    matrix_type = Q4 if config["hidden_size"] >= 2048 else Q8
    with safe_open(shard, "numpy") as weights, output.spinner("Converting the model") as reword:
        keys = weights.keys()
        for done, key in enumerate(keys):
            reword(f"Converting {shard.name}: {done / len(keys):.0%}")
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
