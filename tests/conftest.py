"""Fixtures of the command line's and the Python package's tests."""

import subprocess

import onnx
import pytest

from tools.cases import TERCET
from tools.deployment import Deployment


@pytest.fixture(scope="session")
def cli():
    """Runs `tercet`, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [TERCET, *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=120, check=False, **options
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def parties(tmp_path_factory):
    """One deployment for all tests, so each gives its models names of its own."""
    clients = [f"--client={name}" for name in ("client", "bank", "insurer", "auditor")]
    with Deployment(tmp_path_factory.mktemp("parties"), flags=clients) as deployment:
        yield deployment


@pytest.fixture(scope="session")
def model_from(tmp_path_factory):
    """Writes a graph, given in ONNX's text syntax, as a model file."""

    def write(graph):
        path = tmp_path_factory.mktemp("model") / "model.onnx"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), path)
        return path

    return write


@pytest.fixture(scope="session")
def running_sum(model_from):
    return model_from("""sum (float[2] x, float[2] before) => (float[2] total, float[2] after) {
        after = Add(x, before)
        total = Relu(after)
    }""")
