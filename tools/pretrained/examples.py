"""Runs one of the examples that need a pretrained model, and checks what it says."""

from __future__ import annotations

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import transformers

import tercet
from examples.generation import generate
from tools.cases import ROOT
from tools.decoding import greedy_tokens
from tools.pretrained import samples
from tools.pretrained.catalogue import cache

PROMPTS = [
    "The first rule of cooking is",
    "The best way to learn a language is",
    "Dear Sir, I am writing to",
]
TOKENS = 20


def run(example: str, *arguments: str | Path) -> list[str]:
    command: list[str | Path] = [sys.executable, ROOT / "examples" / example, *arguments]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(output, end="")
    return output.splitlines()


def image_example() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("1.jpg", "2.jpg")]
        for path, photograph in zip(paths, samples.photographs(), strict=False):
            photograph.save(path)
        cat, coffee = run("image.py", *paths)
    return ("cat" in cat or "tabby" in cat) and "espresso" in coffee


def sentiment_example() -> bool:
    verdicts = [line.split(":")[0] for line in run("sentiment.py", *samples.SENTENCES[:2])]
    return verdicts == ["POSITIVE", "NEGATIVE"]


def generation_example() -> bool:
    folder = cache() / "gpt2_cached"
    if not (folder / "model.onnx").exists():
        run("generation/export.py", folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    equal = 0
    with tercet.LocalParties() as parties:
        generate.deploy(parties.owner, folder / "model.onnx")
        model = parties.client().session("decoder")
        for text in PROMPTS:
            prompt = tokenizer.encode(text)
            with model.stateful() as session:
                started = time.monotonic()
                tokens = list(itertools.islice(generate.generate(session, prompt), TOKENS))
                rate = TOKENS / (time.monotonic() - started)
            equal += tokens == greedy_tokens(folder / "model.onnx", prompt, TOKENS)
            print(f"{rate:.1f} tokens/s: {tokenizer.decode(prompt + tokens)!r}")

        prefix = tokenizer.encode(samples.PASSAGE)[:32]
        with model.stateful() as session:
            _, whole = session.run_with_report(None, {"input_ids": [prefix]})
            _, step = session.run_with_report(None, {"input_ids": [prefix[:1]]})
    print(f"{equal} of {len(PROMPTS)} texts equal onnxruntime's")
    print(f"32 tokens send {whole.bytes / 1e6:.0f} MB, the next step {step.bytes / 1e6:.0f} MB")
    return equal == len(PROMPTS) and 5 * step.bytes <= whole.bytes


if __name__ == "__main__":
    examples = {f.__name__: f for f in (image_example, sentiment_example, generation_example)}
    sys.exit(0 if examples[sys.argv[1]]() else 1)
