import pytest

from tests.fabric.support import connect


def test_a_call_that_starts_after_its_connection_closed_fails_cleanly(fabric_workspaces):
    """A poll returns once two organisations agree, and its third call may start only then."""
    with connect(fabric_workspaces["auditor"]) as connection:
        assert connection.header(0, 10).number == 0
    with pytest.raises(ValueError, match="closed"):
        connection.header(0, 10)
