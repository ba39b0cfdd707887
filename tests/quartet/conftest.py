"""The common fixtures, with four parties.

Those that lead to `parties` are defined again, or they would keep whichever they were first given.
"""

import pytest

from tests.quartet.support import Quartets


@pytest.fixture(scope="session")
def parties(tmp_path_factory):
    """One quartet for all tests, so each gives its models names of its own."""
    clients = [f"--client={name}" for name in ("client", "bank", "insurer", "auditor")]
    with Quartets(tmp_path_factory.mktemp("quartet"), clients) as quartet:
        yield quartet
        assert quartet.failed_checks() == [0] * 4


@pytest.fixture(scope="session")
def acting(cli, parties):
    def run(identity, *arguments, status=0):
        return cli(*arguments, "--config", parties.config(identity), status=status)

    return run


@pytest.fixture(scope="session")
def owner(parties):
    return parties.client()


@pytest.fixture
def quartet(tmp_path):
    """A quartet of the test's own, to break."""
    with Quartets(tmp_path, ["--client=client", "--client=bank"]) as own:
        yield own
