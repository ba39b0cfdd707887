"""Writes tests/cases/decoder: python -m tools.make_cases.decoder OUT_DIR"""

import sys
from pathlib import Path

import torch
import transformers

from examples.generation.export import export
from tools.make_cases.export import SEED, strip_stack_traces

if __name__ == "__main__":
    torch.manual_seed(SEED)
    config = transformers.GPT2Config(
        vocab_size=100, n_embd=32, n_layer=2, n_head=2, n_positions=64,
        bos_token_id=0, eos_token_id=0, initializer_range=0.3,
    )  # fmt: skip
    path = Path(sys.argv[1], "model.onnx")
    path.parent.mkdir(parents=True, exist_ok=True)
    export(transformers.GPT2LMHeadModel(config), path)
    strip_stack_traces(path)
