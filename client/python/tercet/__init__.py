"""Private inference: three parties run an ONNX model on secret shares.

    with tercet.LocalParties() as parties:
        session = parties.owner.deploy("model.onnx")
        outputs = session.run(None, {"x": array})

The names in `__all__` are the public API. Modules that start with an underscore are internal.
"""

from tercet._analysis import check, inspect
from tercet._client import Client, LocalParties
from tercet._errors import DeniedError, Error, IntegrityError, RefusedError, UnavailableError
from tercet._native import version as __version__
from tercet._session import InferenceSession, StatefulSession
from tercet._types import (
    GenerateOptions,
    GenerationInfo,
    JointResult,
    JointTerms,
    ModelInfo,
    ModelOptions,
    ModelPolicy,
    NodeArg,
    Part,
    PartyStatus,
    Report,
)

__all__ = [
    "Client",
    "DeniedError",
    "Error",
    "GenerateOptions",
    "GenerationInfo",
    "InferenceSession",
    "IntegrityError",
    "JointResult",
    "JointTerms",
    "LocalParties",
    "ModelInfo",
    "ModelOptions",
    "ModelPolicy",
    "NodeArg",
    "Part",
    "PartyStatus",
    "RefusedError",
    "Report",
    "StatefulSession",
    "UnavailableError",
    "__version__",
    "check",
    "inspect",
]
