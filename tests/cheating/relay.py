"""Carries all of a trial deployment's gRPC calls, and shows each message to a `Tap`.

It holds the trial's throwaway keys, so each end takes it for the other.
"""

from __future__ import annotations

import contextlib
import functools
import ssl
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import grpc
from google.protobuf.message import Message

from tests.cheating import wire

PATIENCE = 30  # Seconds. Only a test that is failing waits this long.
MARK = "grpc-status-details-bin"
CHANNEL_OPTIONS = [
    ("grpc.ssl_target_name_override", "tercet"),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]

Who = int | str  # A party's number within its quartet, or a client's name.


@dataclass(frozen=True)
class Ending:
    code: grpc.StatusCode
    text: str = ""
    marked: bool = True  # As a party marks its own errors, and gRPC does not.


@dataclass(eq=False)
class Call:
    method: str
    caller: Who
    party: int
    metadata: dict[str, str | bytes]
    sent: list[Sent] = field(default_factory=list)
    ending: Ending | None = None  # The party's own.
    hung_up: bool = False  # The caller left before it had the ending.
    over: bool = False


@dataclass(frozen=True, eq=False)
class Sent:
    call: Call
    sender: Who
    receiver: Who
    position: int  # Among this sender's messages in this call.
    message: Message  # As the sender wrote it.


class CutShort(Exception):
    """Raised by a tap in place of a party's answer, to end that call there."""


class Tap:
    """Passes everything on."""

    def metadata(self, call: Call) -> dict[str, str | bytes]:
        return call.metadata

    def messages(self, sent: Sent) -> Iterable[Message]:
        return [sent.message]

    def ending(self, call: Call) -> Ending:
        return call.ending


class Relay:
    def __init__(self, folder: Path, fronts: Sequence[str], backs: Sequence[str]):
        """Party `i` is called at `fronts[i]`, and listens at `backs[i]`."""
        self.tap = Tap()
        self.calls: list[Call] = []
        self._folder, self._backs = folder, backs
        self._changed = threading.Condition()
        self._channels: dict[tuple[str, int], grpc.Channel] = {}
        names = [key.stem for key in folder.glob("*/*.key")]
        self._names = {_der(self._pem(name, "crt")): name for name in names}
        roots = b"".join(self._pem(name, "crt") for name in names)
        self._servers = [self._serve(index, front, roots) for index, front in enumerate(fronts)]

    def close(self) -> None:
        for server in self._servers:
            server.stop(None).wait()
        for channel in self._channels.values():
            channel.close()

    def wait_until(self, condition) -> None:
        """The condition is looked at again after each message and each ending."""
        with self._changed:
            assert self._changed.wait_for(condition, PATIENCE), "the relay waited in vain"

    def ask(self, caller: str, party: int, method: str, request: Message) -> Message:
        """One call straight to a party, which no tap sees."""
        path = f"/tercet.proto.{method}"
        asks, answers = wire.types_of(path)
        stub = self._channel(caller, party).unary_unary(
            path, asks.SerializeToString, answers.FromString
        )
        return stub(request, timeout=PATIENCE, wait_for_ready=True)

    def reconnect(self, index: int) -> None:
        """Drops the connections to a party that has restarted, which would first back off."""
        with self._changed:
            stale = [self._channels.pop(key) for key in list(self._channels) if key[1] == index]
        for channel in stale:
            channel.close()

    def _pem(self, name: str, suffix: str) -> bytes:
        return (self._folder / name / f"{name}.{suffix}").read_bytes()

    def _channel(self, caller: str, index: int) -> grpc.Channel:
        with self._changed:
            if (caller, index) not in self._channels:
                own = self._pem(caller, "key"), self._pem(caller, "crt")
                credentials = grpc.ssl_channel_credentials(self._pem(f"party{index}", "crt"), *own)
                self._channels[caller, index] = grpc.secure_channel(
                    self._backs[index], credentials, CHANNEL_OPTIONS
                )
            return self._channels[caller, index]

    def _serve(self, index: int, address: str, roots: bytes) -> grpc.Server:
        forward = self._forward

        class AnyMethod(grpc.GenericRpcHandler):
            def service(self, details):
                handler = functools.partial(forward, index, details.method)
                return grpc.stream_stream_rpc_method_handler(handler)

        # The product pings more often than gRPC's servers allow by default.
        options = [("grpc.http2.max_ping_strikes", 0)]
        server = grpc.server(ThreadPoolExecutor(64), [AnyMethod()], options=options)
        own = self._pem(f"party{index}", "key"), self._pem(f"party{index}", "crt")
        server.add_secure_port(address, grpc.ssl_server_credentials([own], roots, True))
        server.start()
        return server

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changed:
            yield
            self._changed.notify_all()

    def _carry(self, call: Call, sender: Who, receiver: Who, kind, stream) -> Iterator[bytes]:
        with contextlib.suppress(grpc.RpcError):
            for position, raw in enumerate(stream):
                sent = Sent(call, sender, receiver, position, kind.FromString(raw))
                with self._changing():
                    call.sent.append(sent)
                for message in self.tap.messages(sent):
                    yield raw if message is sent.message else message.SerializeToString()

    def _forward(self, index: int, path: str, requests, context) -> Iterator[bytes]:
        name = self._names[_der(context.auth_context()["x509_pem_cert"][0])]
        caller = int(name.removeprefix("party")) % 4 if name.startswith("party") else name
        metadata = {k: v for k, v in context.invocation_metadata() if k.startswith("tercet-")}
        call = Call(path.rpartition("/")[2], caller, index % 4, metadata)
        asks, answers = wire.types_of(path)
        with self._changing():
            self.calls.append(call)
        onward = self._channel(name, index).stream_stream(path)(
            self._carry(call, caller, call.party, asks, requests),
            metadata=tuple(self.tap.metadata(call).items()),
        )

        def end():
            onward.cancel()
            with self._changing():
                call.hung_up, call.over = call.ending is None, True

        if not context.add_callback(end):
            end()
        try:
            yield from self._carry(call, call.party, caller, answers, onward)
        except CutShort:
            onward.cancel()
        marked = any(key == MARK for key, _ in onward.trailing_metadata() or ())
        with self._changing():
            call.ending = Ending(onward.code(), onward.details() or "", marked)
        ending = self.tap.ending(call)
        if ending.code != grpc.StatusCode.OK:
            if ending.marked:
                context.set_trailing_metadata([(MARK, bytes([8, ending.code.value[0]]))])
            context.set_code(ending.code)
            context.set_details(ending.text)


def _der(pem: bytes) -> bytes:
    return ssl.PEM_cert_to_DER_cert(pem.decode())
