"""The two programs that the wheel carries, and their console scripts."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def program(name: str) -> Path:
    return Path(__file__).parent / "bin" / name


def _become(name: str) -> NoReturn:
    os.execv(program(name), [name, *sys.argv[1:]])


def tercet() -> NoReturn:
    _become("tercet")


def party() -> NoReturn:
    _become("tercet-party")
