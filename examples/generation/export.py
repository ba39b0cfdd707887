"""Exports a GPT-2 model with its key-value cache as inputs and outputs.

    python export.py gpt2/ [--model openai-community/gpt2]

Needs torch, transformers and onnxscript.
"""

import argparse
from pathlib import Path

import torch
import transformers


class Step(torch.nn.Module):
    """New tokens and the cache in; the next token's scores and the longer cache out."""

    def __init__(self, model: transformers.GPT2LMHeadModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, past: list[torch.Tensor]) -> list[torch.Tensor]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(input_ids, past_key_values=cache, logits_to_keep=1).logits
        return [logits[:, 0], *(t for layer in cache.layers for t in (layer.keys, layer.values))]


def export(model: transformers.GPT2LMHeadModel, path: Path) -> None:
    config = model.config
    names = [f"{layer}.{kind}" for layer in range(config.n_layer) for kind in ("key", "value")]
    past = [torch.zeros(1, config.n_head, 3, config.n_embd // config.n_head) for _ in names]
    torch.onnx.export(
        Step(model).eval(),
        (torch.zeros(1, 2, dtype=torch.int64), past),
        path,
        input_names=["input_ids", *(f"past_key_values.{name}" for name in names)],
        output_names=["next_token", *(f"present.{name}" for name in names)],
        dynamic_shapes=({1: "sequence"}, [{2: "past"} for _ in names]),
        verbose=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Export GPT-2 with its key-value cache.")
    parser.add_argument("folder", type=Path, help="gets model.onnx and the tokenizer")
    parser.add_argument("--model", default="openai-community/gpt2")
    args = parser.parse_args()
    transformers.AutoTokenizer.from_pretrained(args.model).save_pretrained(args.folder)
    export(transformers.GPT2LMHeadModel.from_pretrained(args.model), args.folder / "model.onnx")
