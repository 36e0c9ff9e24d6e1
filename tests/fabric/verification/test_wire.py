"""Reading protobuf as Go does."""

import pytest
from fabric_protos.common.common_pb2 import Payload
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from tests.fabric.forging import NESTED
from tests.fabric.support import varint
from yieldledger.ledger.fabric.verification.wire import decode


@given(st.binary(max_size=300), st.binary(max_size=300))
def test_nested_groups_at_any_level_change_nothing(creator, data):
    plain = Payload(header={"signature_header": creator}, data=data)
    header = NESTED + plain.header.SerializeToString()
    content = b"\n" + varint(len(header)) + header + NESTED + Payload(data=data).SerializeToString()
    with pytest.raises(DecodeError):
        Payload.FromString(content)
    assert decode(Payload, content) == plain


@pytest.mark.parametrize("end", [b"\x7b", b"\x7c", b"\x12\x05ab", b"\x78\x80", b"\x7e", b"\x79abc"])
def test_what_go_refuses_is_refused(end):
    with pytest.raises(DecodeError):
        decode(Payload, NESTED + end)
