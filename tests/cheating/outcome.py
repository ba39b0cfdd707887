"""What a client got, and what the relay saw meanwhile."""

import re
from dataclasses import dataclass, field

import numpy as np
from grpc import StatusCode

import tercet
from tests.cheating.cheat import kind_of
from tests.cheating.relay import Call, Sent

FAILED_CHECK = "integrity check failed"


def assert_blames_nobody(text: str) -> None:
    assert FAILED_CHECK in text
    assert not re.search(r"(?i)part(y|ies) ?\d|127\.0\.0\.1", text)


@dataclass
class Outcome:
    result: object
    error: tercet.Error | None
    calls: list[Call] = field(repr=False)
    jobs: set[bytes] = field(init=False, repr=False)  # The ids of jobs and of deploys.

    def __post_init__(self) -> None:
        self.jobs = {sent.message.header.job_id for sent in self.sent("InferRequest")}
        self.jobs |= {sent.message.header.upload_id for sent in self.sent("DeployRequest")}
        self.jobs -= {b""}

    def sent(self, kind: str | None = None, by: int | str | None = None) -> list[Sent]:
        every = (sent for call in self.calls for sent in call.sent)
        return [s for s in every if kind in (None, kind_of(s)) and by in (None, s.sender)]

    def frames(self, by: int) -> list[Sent]:
        return [sent for sent in self.sent(by=by) if sent.call.method == "Link"]

    @property
    def finders(self) -> set[int]:
        """The parties that reported a failed check."""
        endings = ((call.party, call.ending) for call in self.calls if call.ending)
        return {party for party, ending in endings if ending.code == StatusCode.UNAUTHENTICATED}

    def assert_caught(self, finding: str = "", jobs: int = 1) -> None:
        """A failed check, which blamed nobody and was neither retried nor committed."""
        assert isinstance(self.error, tercet.IntegrityError), self
        assert_blames_nobody(str(self.error))
        assert finding in str(self.error)
        assert len(self.jobs) == jobs
        requests = self.sent("InferRequest") + self.sent("DeployRequest")
        assert not any(sent.message.commit for sent in requests)

    def assert_right(self, expected) -> None:
        assert self.error is None, self
        np.testing.assert_allclose(self.result, expected, atol=2e-3, strict=True)

    def assert_caught_or_right(self, expected) -> None:
        self.assert_caught() if self.error else self.assert_right(expected)

    def assert_not_wrong(self, expected) -> None:
        """For lies that may also just stop the job, which any party can do."""
        if self.error is None or isinstance(self.error, tercet.IntegrityError):
            self.assert_caught_or_right(expected)
