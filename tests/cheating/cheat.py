"""A hacked party: the real program, behind a tap that changes what it says."""

import copy
from collections.abc import Callable, Container

from google.protobuf.message import Message
from grpc import StatusCode

from tests.cheating import wire
from tests.cheating.relay import Call, CutShort, Ending, Relay, Sent, Tap

PARTIES = range(4)

# Edits the message in place, or returns the messages to send in its stead.
Lie = Callable[[Message, Sent], list[Message] | None]


def peers_of(party: int) -> list[int]:
    return [peer for peer in PARTIES if peer != party]


def kind_of(sent: Sent) -> str:
    """Such as "hello" for a frame between parties, and else such as "InferResponse"."""
    if sent.call.method == "Link":
        return sent.message.WhichOneof("kind")
    return sent.message.DESCRIPTOR.name


def falsifying(path: str) -> Lie:
    return lambda message, _: wire.falsify(message, path)


class Cheat(Tap):
    """Skips the handshake's checks and reports none, so whatever is found, an honest end found."""

    def __init__(
        self,
        party: int,
        kind: str | None = None,
        lie: Lie | None = None,
        *,
        to: Container[int | str] | None = None,
        echoes: bool = False,
    ):
        """Applies `lie` to its messages of this kind, or of any, and to these receivers, or all.

        With `echoes`, it covers up by sending each peer that peer's own Hello.
        """
        self.party, self.kind, self.lie, self.to, self.echoes = party, kind, lie, to, echoes
        self.told: list[Sent | Call] = []  # Where the receiver was sent something untrue.
        self.relay: Relay | None = None

    def messages(self, sent: Sent) -> list[Message]:
        swapped = sent.receiver == self.party or (self.echoes and sent.sender == self.party)
        if swapped and kind_of(sent) == "hello":
            return self._receivers_hello(sent)
        chosen = self.kind in (None, kind_of(sent)) and (
            self.to is None or sent.receiver in self.to
        )
        if sent.sender != self.party or self.lie is None or not chosen:
            return [sent.message]
        edited = copy.deepcopy(sent.message)
        instead = self.lie(edited, sent)
        messages = [edited] if instead is None else instead
        if messages != [sent.message]:
            self.told.append(sent)
        return messages

    def ending(self, call: Call) -> Ending:
        if call.party == self.party and call.ending.code == StatusCode.UNAUTHENTICATED:
            return Ending(StatusCode.ABORTED, "a peer left the job")
        return call.ending

    def _receivers_hello(self, sent: Sent) -> list[Message]:
        """Both ends of a link write the same Hello if they agree, so its own always passes."""

        def hellos(sender):
            return [s for s in sent.call.sent if s.sender == sender and kind_of(s) == "hello"]

        number = hellos(sent.sender).index(sent)
        call = sent.call
        self.relay.wait_until(
            lambda: len(hellos(sent.receiver)) > number or call.over or call.ending
        )
        return [own.message for own in hellos(sent.receiver)[number : number + 1]]


class Voicing(Cheat):
    """Gives an error of its choice in place of its answers to one method."""

    def __init__(self, party: int, method: str, error: Ending, *lie):
        super().__init__(party, *lie)
        self.method, self.error = method, error

    def messages(self, sent: Sent) -> list[Message]:
        if (sent.sender, sent.call.method) == (self.party, self.method):
            raise CutShort
        return super().messages(sent)

    def ending(self, call: Call) -> Ending:
        if (call.party, call.method) != (self.party, self.method):
            return super().ending(call)
        self.told.append(call)
        return self.error
