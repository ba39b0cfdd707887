"""The messages of proto/, and a lie for each field that they have."""

import subprocess
import tempfile
from collections.abc import Iterator

from google.protobuf import message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import Message

from tools.cases import ROOT


def _compile() -> dict[str, type[Message]]:
    with tempfile.NamedTemporaryFile() as out:
        command = ["protoc", "--include_imports", f"-o{out.name}", "proto/peer.proto"]
        subprocess.run(command, cwd=ROOT, check=True)
        classes = message_factory.GetMessages(FileDescriptorSet.FromString(out.read()).file)
    return {name.removeprefix("tercet.proto."): kind for name, kind in classes.items()}


MESSAGES = _compile()


def types_of(path: str) -> tuple[type[Message], type[Message]]:
    """The request and the response of a method such as /tercet.proto.Peer/Link."""
    _, service, name = path.split("/")
    pool = MESSAGES["PeerFrame"].DESCRIPTOR.file.pool
    method = pool.FindServiceByName(service).methods_by_name[name]
    return MESSAGES[method.input_type.name], MESSAGES[method.output_type.name]


def fields_of(name: str) -> list[str]:
    """Every field at any depth, as in "usage.rounds", so that a new one gets its test."""

    def walk(descriptor: Descriptor) -> Iterator[str]:
        for field in descriptor.fields:
            if field.message_type is None:
                yield field.name
            else:
                yield from (f"{field.name}.{rest}" for rest in walk(field.message_type))

    return list(walk(MESSAGES[name].DESCRIPTOR))


def flipped(data: bytes) -> bytes:
    """The lowest bit of the first byte is never a spare one."""
    return bytes([data[0] ^ 1]) + data[1:]


def _other(field: FieldDescriptor, value):
    if field.type == field.TYPE_BYTES:
        return flipped(value) if value else b"\x01" * 16
    if field.type == field.TYPE_STRING:
        return (value or "") + "x"
    if field.type == field.TYPE_BOOL:
        return not value
    return (value or 0) + 1


def falsify(message: Message, path: str) -> None:
    """Changes one field a little. In a list, it changes the first entry, or adds one."""
    name, _, rest = path.partition(".")
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    if rest and field.is_repeated:
        falsify(value[0] if value else value.add(), rest)
    elif rest:
        falsify(value, rest)
    elif field.is_repeated:
        value[:] = [_other(field, value[0] if value else None), *value[1:]]
    else:
        setattr(message, name, _other(field, value))
