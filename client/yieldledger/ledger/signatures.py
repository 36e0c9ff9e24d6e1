"""Who put an entry on the ledger, in the form that results show."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from yieldledger.ledger.view import View
from yieldledger.problems import words
from yieldledger_chaincode.messages import AnyBody, Entry

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_SECOND = 253_402_300_799  # Of the year 9999.


@dataclass(frozen=True)
class Signature:
    org: str
    signer: str
    signing_key: str
    claimed_time: str
    """The signer's word. Only `height` proves what came first."""
    height: int

    @classmethod
    def of(cls, view: View, entry: Entry[AnyBody]) -> "Signature":
        seconds = min(max(entry.claimed_time, 0), _LAST_SECOND)  # A signer may claim any time.
        claimed = f"{_EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"
        return cls(entry.org, entry.signer, entry.signing_key, claimed, view.height_of(entry))

    def __str__(self) -> str:
        """A signer chooses its own name, so that is quoted."""
        return words(
            "signature",
            org=self.org,
            signer=self.signer,
            key=self.signing_key[:12],
            height=self.height,
            time=self.claimed_time,
        )
