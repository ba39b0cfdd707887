"""Compares the tokens that the parties generate with transformers' greedy ones."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import transformers

import tercet
from examples.transcribe import RATE, read_samples
from tools import cases
from tools.generation.exports import REPOSITORIES, exported
from tools.generation.reference import greedy

# A token may differ where transformers has the best two scores this close.
NEAR_TIE = 0.02
# From LibriVox's Sense and Sensibility, as Debian's pocketsphinx-testdata has it.
RECORDINGS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))[1:4]
TEXTS = {
    "smollm2": [
        "What is the capital of France?",
        "I have had a headache for three days. What should I do?",
        "Write a Python function that adds two numbers.",
    ],
    "gpt2": [
        "The first rule of cooking is",
        "The best way to learn a language is",
        "Dear Sir, I am writing to",
    ],
    "flan_t5": [
        "translate English to German: The house is wonderful.",
        "translate English to French: My brother has lost his keys again.",
        "Answer the question: Why do birds fly south in the winter?",
    ],
}
# Each with its arguments, and a word that it must print.
EXAMPLES = {
    "translate": ("flan_t5", "The house is wonderful.", "Haus"),
    "transcribe": ("whisper", *RECORDINGS[:1], "young man"),
}


def feeds(name: str, processor: Any) -> list[dict[str, Any]]:
    if name == "whisper":
        heard = (processor(read_samples(str(path)), sampling_rate=RATE) for path in RECORDINGS)
        return [{"input_features": features.input_features} for features in heard]
    if processor.chat_template is None:
        return [{"input_ids": [processor.encode(text)]} for text in TEXTS[name]]
    chats = [[{"role": "user", "content": text}] for text in TEXTS[name]]
    prompts = processor.apply_chat_template(chats, add_generation_prompt=True)
    return [{"input_ids": [prompt]} for prompt in prompts]


def compare(name: str, count: int, group_size: int) -> bool:
    folder = exported(name)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    kind = {"whisper": "SpeechSeq2Seq", "flan_t5": "Seq2SeqLM"}.get(name, "CausalLM")
    original = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(REPOSITORIES[name])
    agrees = True
    with tercet.LocalParties(parties=group_size) as parties:
        model = parties.owner.deploy(folder, generate=True)
        for feed in feeds(name, processor):
            expected, margins = greedy(original, feed, count)
            tokens = list(model.generate(feed, max_new_tokens=count))
            verdict = f"all {len(tokens)} tokens equal, least margin {min(margins):.3f}"
            if tokens != expected:
                pairs = enumerate(zip([*tokens, -1], [*expected, -1], strict=False))
                first = next(i for i, (got, wanted) in pairs if got != wanted)
                margin = [*margins, float("inf")][first]
                verdict = f"token {first} differs, at a margin of {margin:.4f}"
                agrees &= margin < NEAR_TIE
            print(
                f"{name}: {verdict}: {processor.decode(tokens)!r}\n  {model.last_report}",
                flush=True,
            )
    return agrees


def run_example(name: str) -> bool:
    model, given, word = EXAMPLES[name]
    command = [sys.executable, cases.ROOT / f"examples/{name}.py", exported(str(model)), given]
    output = subprocess.check_output(list(map(str, command)), text=True)
    print(f"{name}: {output}", end="")
    return str(word) in output


def main() -> int:
    known = [*REPOSITORIES, *EXAMPLES]
    parser = argparse.ArgumentParser("./dev generation", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}")
    parser.add_argument("--tokens", type=int, default=32, help="for each prompt")
    parser.add_argument("--parties", type=int, choices=(3, 4), default=3, help="for the models")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    failed = [
        name
        for name in args.names or known
        if not (run_example(name) if name in EXAMPLES else compare(name, args.tokens, args.parties))
    ]
    print(f"FAILED: {', '.join(failed)}" if failed else "All match.")
    return 1 if failed else 0


sys.exit(main())
