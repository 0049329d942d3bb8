"""Train a LoRA adapter for SmolLM3-3B on a CPU, and write it as GGUF.

python training/train.py adapter.gguf

One step is one project. A run that was stopped goes on from its checkpoint, adapter.pt.
"""

import argparse
import random
import time
from pathlib import Path
from typing import Any

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from conversations import FILES, Project, read_projects
from promptsteps.local import DEFAULT_MODEL

RANK, SCALE, RATE = 4, 4.0, 3e-4
FIRST_LAYER = 8  # The layers below it need no backward pass, which saves time and memory.
CHOICE_WEIGHT = 4.0  # A reply's first token counts extra, since it chooses to call or to answer.
SAVE_EVERY = 10
# Each matrix's name in transformers, and in llama.cpp.
MATRICES = {
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


class Adapted(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A frozen matrix, plus the product of two thin ones that we train."""

    def __init__(self, base: torch.nn.Linear) -> None:
        super().__init__()
        self.base, bound = base, base.in_features**-0.5
        self.a = torch.nn.Parameter(torch.empty(RANK, base.in_features).uniform_(-bound, bound))
        self.b = torch.nn.Parameter(torch.zeros(base.out_features, RANK))

    def forward(self, x: torch.Tensor) -> Any:
        return self.base(x) + x @ self.a.to(x.dtype).T @ (SCALE * self.b).to(x.dtype).T


def adapt(model: Any) -> dict[str, Adapted]:
    adapters = {}
    for number, layer in enumerate(model.model.layers[FIRST_LAYER:], FIRST_LAYER):
        for name, gguf_name in MATRICES.items():
            adapters[f"blk.{number}.{gguf_name}"] = adapted = Adapted(layer.get_submodule(name))
            layer.set_submodule(name, adapted)
    return adapters


def pack(tokenizer: Any, project: Project) -> list[torch.Tensor]:
    """Lay a project's chats end to end, so that they share one reading of the system prompt.

    Return each token's id, its place in its chat, that chat's number and its weight in the loss.
    """
    ids = tokenizer.encode(project.text([]), add_special_tokens=False)
    rows = [(token, place, 0, 0.0) for place, token in enumerate(ids)]
    for number, chat in enumerate(project.chats, 1):
        place = len(ids)
        for text, written in project.pieces(chat):
            for index, token in enumerate(tokenizer.encode(text, add_special_tokens=False)):
                rows.append((token, place, number, written * (1.0 if index else CHOICE_WEIGHT)))
                place += 1
    return [torch.tensor(column) for column in zip(*rows, strict=True)]


def loss_of(model: Any, packed: list[torch.Tensor]) -> Any:
    ids, places, chats, weights = packed
    # A token sees the system prompt and what came before it in its own chat, and no other chat.
    mask = ((chats[:, None] == chats) | (chats == 0)).tril()
    hidden = model.model(
        ids[None], position_ids=places[None], attention_mask=mask[None, None], use_cache=False
    ).last_hidden_state[0]
    written = weights.nonzero()[:, 0]
    logits = model.lm_head(hidden[written - 1]).float()
    losses = torch.nn.functional.cross_entropy(logits, ids[written], reduction="none")
    return losses @ weights[written] / weights.sum()


def save(adapters: dict[str, Adapted], path: Path, head_size: int) -> None:
    writer = gguf.GGUFWriter(path, "smollm3")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, SCALE * RANK)
    for name, each in adapters.items():
        b = each.b.detach()
        if name.endswith(("attn_q", "attn_k")):  # llama.cpp orders a head's rows differently.
            b = b.reshape(-1, 2, head_size // 2, RANK).swapaxes(1, 2).reshape(b.shape)
        writer.add_tensor(f"{name}.weight.lora_a", each.a.detach().half().numpy())
        writer.add_tensor(f"{name}.weight.lora_b", b.half().contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def train(target: Path, weights: str) -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(weights)
    steps = [pack(tokenizer, project) for path in FILES for project in read_projects(path)]
    random.Random(0).shuffle(steps)
    print(f"{len(steps)} projects, {sum(len(step[0]) for step in steps)} tokens", flush=True)

    model = AutoModelForCausalLM.from_pretrained(weights, dtype=torch.bfloat16)
    adapters = adapt(model.requires_grad_(False))
    trained = torch.nn.ParameterList(p for each in adapters.values() for p in (each.a, each.b))
    optimizer = torch.optim.AdamW(trained, betas=(0.9, 0.98), weight_decay=0)
    checkpoint, start = target.with_suffix(".pt"), 0
    if checkpoint.exists():
        start, numbers, moments = torch.load(checkpoint)
        trained.load_state_dict(numbers)
        optimizer.load_state_dict(moments)

    for done, step in enumerate(steps[start:], start + 1):
        began = time.monotonic()
        # The rate rises for six steps, holds, and then falls almost to nothing.
        share = min(done / 6, 1, 0.05 + 1.6 * (1 - done / len(steps)))
        optimizer.param_groups[0]["lr"] = RATE * share
        (loss := loss_of(model, step)).backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        optimizer.zero_grad()
        speed = len(step[0]) / (time.monotonic() - began)
        print(f"step {done}: loss {loss.item():.2f}, {speed:.0f} tokens a second", flush=True)
        if done % SAVE_EVERY == 0:
            draft = target.with_suffix(".draft")  # Ctrl-C must not leave half a checkpoint.
            torch.save((done, trained.state_dict(), optimizer.state_dict()), draft)
            draft.replace(checkpoint)
    save(adapters, target, model.model.layers[0].self_attn.head_dim)
    checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path, help="the GGUF file to write")
    parser.add_argument("--weights", default=DEFAULT_MODEL, help="a folder, or a name on the hub")
    train(**vars(parser.parse_args()))
