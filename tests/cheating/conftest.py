"""One relayed quartet for all tests, so each leaves it as it found it."""

import pytest

pytest.register_assert_rewrite("tests.cheating.outcome", "tests.cheating.quartet")

from tests.cheating import models  # noqa: E402
from tests.cheating.cheat import PARTIES  # noqa: E402
from tests.cheating.quartet import Quartet  # noqa: E402
from tests.cheating.relay import PATIENCE  # noqa: E402


@pytest.fixture(scope="package")
def quartet(tmp_path_factory):
    with Quartet(tmp_path_factory.mktemp("quartet")) as deployment:
        yield deployment


@pytest.fixture(params=PARTIES, ids="cheat{}".format)
def party(request):
    """The one that cheats."""
    return request.param


@pytest.fixture(scope="package")
def network(model_from):
    return model_from(models.network())


@pytest.fixture(scope="package")
def model(quartet, network):
    quartet.owner.deploy(network, "network")
    return quartet.client.session("network")


@pytest.fixture(scope="package")
def job(model):
    return lambda x=models.X: model.run(None, {"x": x}, timeout=PATIENCE)


@pytest.fixture(scope="package")
def honest(quartet, job):
    """A job in which nobody lies. It shows what there is to lie about."""
    outcome = quartet.watch(job)
    outcome.assert_right(models.Y)
    return outcome


@pytest.fixture(scope="package")
def redeploy(quartet, network):
    """Replaces the model "replaced" with a new version."""

    def run():
        return quartet.owner.deploy(network, "replaced", replace=True, timeout=PATIENCE)

    run()
    return run
