"""Which records rest on a key that their owner has reported stolen."""

import polars as pl

from yieldledger.datasets import cells
from yieldledger.datasets.dataset import REPLACING, revisions
from yieldledger.datasets.rebuild import name_records
from yieldledger.errors import VerificationError
from yieldledger.ledger.view import View
from yieldledger.table import RECORD, ROW_SCHEMA
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import AnyBody, Entry, Input, Theft, Version


def is_stolen(view: View, entry: Entry[AnyBody]) -> bool:
    """Whether an entry's organisation has reported that a thief held the key that signed it."""
    return any(
        theft.body.signing_key == entry.signing_key and theft.body.height <= view.height_of(entry)
        for theft in view.all(Theft, keys_subject(entry.org))
    )


def suspect_versions(view: View, dataset: str) -> set[int]:
    if not any(view.all(Theft, keys_subject(dataset.partition("/")[0]))):
        return set()
    return {entry.body.number for entry in view.all(Version, dataset) if is_stolen(view, entry)}


def suspect_records(view: View, cited: Input) -> pl.DataFrame:
    """Return the records of an input that a stolen key wrote and their owner hasn't vouched for.

    `view` is the ledger now, even for an old input: a theft is reported after the fact. A later
    reaffirmation vouches for the input's values only if nothing replaced them in between.
    """
    stolen = suspect_versions(view, cited.dataset)
    suspect: set[tuple[str, int | None]] = set()
    replaced = set()
    if stolen:
        history = revisions(view, cited.dataset, cited.scope).select(*RECORD, "version", "kind")
        for zone, year, version, kind in history.iter_rows():
            record, later = (zone, year), version > cited.version
            if later and kind in REPLACING:
                replaced.add(record)
            elif version in stolen and not later:
                suspect.add(record)
            elif version not in stolen and kind in ("reaffirm", "withdraw"):
                suspect -= {record} - replaced
    schema = {name: ROW_SCHEMA[name] for name in RECORD}
    return cells.records(pl.DataFrame(list(suspect), schema, orient="row"))


def suspect_description(view: View, cited: Input) -> bool:
    """Whether only a stolen key has signed since a version. Each batch restates units and crop."""
    stolen, head = suspect_versions(view, cited.dataset), view.latest(Version, cited.dataset)
    return head is not None and stolen.issuperset(range(cited.version, head.body.number + 1))


def require_trusted(view: View, cited: Input, names: dict[str, str]) -> None:
    suspect = suspect_records(view, cited)
    if not suspect.is_empty():
        raise VerificationError(
            f"Records of {cited.dataset} version {cited.version} were signed with a key reported"
            f" stolen: {name_records(suspect, names)}.",
            "Their owner must check them, correct what is wrong, and run `yieldledger reaffirm`.",
        )
    if suspect_description(view, cited):
        raise VerificationError(
            f"The description of {cited.dataset} was signed with a key reported stolen.",
            "Its owner must check it, correct what is wrong, and run `yieldledger reaffirm`.",
        )
