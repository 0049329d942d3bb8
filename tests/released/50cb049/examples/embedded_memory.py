"""Send the model only the memories that are close in meaning to the question."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import CompiledTokenizer, Tokenizer

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry

MODEL = "Xenova/all-MiniLM-L6-v2"
MEMORIES = ["Mei is allergic to peanuts.", "We deploy on Tuesdays.", "The shop shuts at 6 pm."]


@cache
def load() -> tuple[CompiledTokenizer, InferenceSession]:
    tokenizer = Tokenizer.from_pretrained(MODEL)
    tokenizer.padding = None
    weights = hf_hub_download(MODEL, "onnx/model_quantized.onnx")
    return tokenizer.compile(), InferenceSession(weights)


@lru_cache(10_000)  # A builder runs before every model call.
def embed(text: str) -> Any:
    tokenizer, model = load()
    ids = np.array([tokenizer.encode(text).ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
    vector = model.run(None, inputs)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)


def recall(request: Request) -> str:
    scores = {memory: embed(memory) @ embed(request.question) for memory in MEMORIES}
    best = sorted(scores, key=lambda memory: -scores[memory])[:3]
    return "\n".join(f"Remember: {memory}" for memory in best if scores[memory] > 0.3)


if __name__ == "__main__":
    registry = ToolRegistry()
    context = ContextBuilder(Path(), registry)
    context.builder(50, stable=False)(recall)
    print(Agent(registry, context).ask("What time does the store close?"))
