"""Chat with a language model that three parties run on secret shares."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys

import tercet


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tercet-chat", description=__doc__)
    parser.add_argument("folder", help="holds the model's tokenizer and chat template")
    parser.add_argument("--name", default="chat", help="of the deployed model (default: chat)")
    parties = parser.add_mutually_exclusive_group()
    parties.add_argument("--config", help="a client.pbtxt (default: $TERCET_CONFIG)")
    parties.add_argument(
        "--local", action="store_true", help="deploy the folder on parties on this machine"
    )
    parser.add_argument(
        "--parties", type=int, choices=(3, 4), default=3, help="with --local; four catch a cheat"
    )
    parser.add_argument(
        "--port",
        type=int,
        help="serve OpenAI's API at 127.0.0.1, in place of the terminal chat; 0 takes a free port",
    )
    parser.add_argument("--system", metavar="TEXT", help="the terminal chat's system message")
    parser.add_argument(
        "--temperature", type=float, default=0, help="where a request names none (default: 0)"
    )
    parser.add_argument(
        "--drafts", type=int, default=0, metavar="N", help="tokens to guess ahead in each step"
    )
    args = parser.parse_args()
    if not 0 <= (args.port or 0) < 2**16:
        parser.error("--port must lie in 0 to 65535")
    return args


def run(args: argparse.Namespace, stack: contextlib.ExitStack) -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    from tercet.chat import _assistant, _endpoint, _terminal

    tokenizer = _assistant.load_tokenizer(args.folder)
    if args.local:
        print(f"Sharing the model among {args.parties} local parties...", file=sys.stderr)
        parties = stack.enter_context(tercet.LocalParties(parties=args.parties))
        parties.owner.deploy(args.folder, args.name, generate=True, sampling=True)
    client = parties.client() if args.local else tercet.Client(args.config)
    assistant = _assistant.Assistant(
        client.session(args.name), tokenizer, temperature=args.temperature, drafts=args.drafts
    )
    stack.callback(assistant.close)
    if args.port is None:
        _terminal.chat(assistant, args.system)
    else:
        _endpoint.serve(assistant, args.port, os.environ.get("TERCET_CHAT_KEY"))


def main() -> int:
    args = arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with contextlib.ExitStack() as stack:
            run(args, stack)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 1
    except ModuleNotFoundError as error:
        print(f"tercet-chat: {error}; install tercet[chat]", file=sys.stderr)
        return 2
    except tercet.Error as error:
        print(f"tercet-chat: {error}", file=sys.stderr)
        return 2 if isinstance(error, tercet.RefusedError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
