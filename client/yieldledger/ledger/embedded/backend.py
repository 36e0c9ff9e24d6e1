"""Writing to an embedded ledger. SQLite's lock puts writers in order."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from yieldledger.errors import UnreachableError, VerificationError
from yieldledger.ledger.embedded import blocks
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.members import AddMember, Revoke
from yieldledger.ledger.refusals import refused
from yieldledger.ledger.replay import BlockFormat
from yieldledger_chaincode.context import Refusal
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import encode


class EmbeddedBackend:
    blocks: BlockFormat = blocks

    def __init__(self, path: Path, journal: Path, org: str, signer: Callable[[], Identity]) -> None:
        if not path.parent.is_dir():
            raise UnreachableError("ledger-folder-missing", folder=path.parent)
        if not path.exists():
            raise VerificationError("ledger-missing", file=path)
        self.log = BlockLog(path)
        self.journal = Journal(journal, self.log)
        self._org, self._signer = org, signer

    def close(self) -> None:
        """It holds nothing but the log and the journal."""

    def refresh(self) -> None:
        """The log is the ledger, so it is always up to date."""

    def submit(self, calls: Sequence[Call]) -> None:
        signer = self._signer()
        for call in calls:
            self._append(call, signer)

    def change_membership(self, change: AddMember | Revoke, authority: Identity) -> None:
        self._append(Call(type(change).__name__, encode(change)), authority)

    def _append(self, call: Call, signer: Identity) -> None:
        with self.log.locked():
            self.journal.follow(blocks.apply)
            block = blocks.Block.next(self.journal, self._org, signer, int(time.time()), call)
            try:
                writes = block.writes(self.journal)
            except Refusal as refusal:
                raise refused(refusal) from refusal
            if not writes:
                return
            self.log.append(content := block.signed(signer))
        self.journal.follow(partial(blocks.apply, tried={content: writes}))
