"""Generates text privately: python generate.py gpt2/ "The first rule of cooking is"

The prompt, the weights and the cache stay secret, and the client learns only the tokens.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import tercet


def deploy(owner: tercet.Client, model: Path) -> None:
    owner.deploy(model, "decoder", reveal="label", state={"present.*": "past_key_values.*"})


def generate(session: tercet.StatefulSession, prompt: list[int]) -> Iterator[int]:
    """The likeliest tokens. The parties keep the cache, so each step sends just the last one."""
    tokens = prompt
    while True:
        (chosen,) = session.run(["next_token"], {"input_ids": [tokens]})
        tokens = [chosen.item()]
        yield tokens[0]


def main() -> None:
    from transformers import AutoTokenizer

    parser = argparse.ArgumentParser(description="Generate text privately.")
    parser.add_argument("folder", type=Path, help="as export.py wrote it")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=20)
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(args.folder)

    with tercet.LocalParties() as parties:
        deploy(parties.owner, args.folder / "model.onnx")
        with parties.client().session("decoder").stateful() as session:
            print(args.prompt, end="", flush=True)
            tokens = generate(session, tokenizer.encode(args.prompt))
            for token in itertools.islice(tokens, args.tokens):
                print(tokenizer.decode([token]), end="", flush=True)
            print()


if __name__ == "__main__":
    main()
