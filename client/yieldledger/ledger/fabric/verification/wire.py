"""Reads protobuf as leniently as Fabric does.

Go's parser takes overlong numbers, and unknown fields nested thousands deep. Python's refuses both,
so a member could otherwise put bytes in a block that every peer reads and no mirror can.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from google.protobuf.message import DecodeError

MALFORMED = (
    DecodeError,
    LookupError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
    UnsupportedAlgorithm,
    x509.DuplicateExtension,
    x509.InvalidVersion,
    x509.UnsupportedGeneralNameType,
)
"""What parsing hostile bytes can raise."""

BYTES = 2
_NUMBER, _GROUP_START, _GROUP_END = 0, 3, 4
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_NUMBER = 10


class WireField(NamedTuple):
    number: int
    wire_type: int
    value: bytes


def decode(kind: Any, content: bytes) -> Any:
    """Parse a message, without its unknown fields if they are what stands in the way."""
    try:
        return kind.FromString(content)
    except DecodeError:
        return kind.FromString(_known_fields(kind.DESCRIPTOR, content))


def fields(content: bytes) -> Iterator[WireField]:
    """Yield a message's own fields. Groups, which none of Fabric's messages has, are left out."""
    at = depth = 0
    while at < len(content):
        tag, start = _read_number(content, at)
        number, wire_type = divmod(tag, 8)
        if wire_type in (_GROUP_START, _GROUP_END):
            at, depth = start, depth + (1 if wire_type == _GROUP_START else -1)
            if depth < 0:
                raise DecodeError("a group ends that never began")
            continue
        if wire_type == _NUMBER:
            _, at = _read_number(content, start)
        elif wire_type == BYTES:
            size, start = _read_number(content, start)
            at = start + size
        elif wire_type in _FIXED_SIZES:
            at = start + _FIXED_SIZES[wire_type]
        else:
            raise DecodeError(f"no field has the wire type {wire_type}")
        if not depth:
            yield WireField(number, wire_type, content[start:at])
    if depth or at > len(content):
        raise DecodeError("a field is cut off")


def _known_fields(message: Any, content: bytes) -> bytes:
    kept = []
    for number, wire_type, value in fields(content):
        if (field := message.fields_by_number.get(number)) is None:
            continue
        if wire_type == BYTES:
            value = _known_fields(field.message_type, value) if field.message_type else value
            value = _write_number(len(value)) + value
        kept.append(_write_number(8 * number + wire_type) + value)
    return b"".join(kept)


def _read_number(content: bytes, at: int) -> tuple[int, int]:
    """Return a varint, and where it ends."""
    number = 0
    for place, byte in enumerate(content[at : at + _LONGEST_NUMBER]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, at + place + 1
    raise DecodeError("a number has no end")


def _write_number(number: int) -> bytes:
    rest, low = divmod(number, 0x80)
    return bytes([low | 0x80]) + _write_number(rest) if rest else bytes([low])
