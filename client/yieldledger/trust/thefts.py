"""Which records rest on a key that their owner has reported stolen."""

import polars as pl

from yieldledger.ledger.view import View
from yieldledger.records import cells
from yieldledger.records.table import RECORD, ROW_SCHEMA
from yieldledger.trust.entries import suspect_versions
from yieldledger.trust.revisions import REPLACING, revisions
from yieldledger_chaincode.messages import Input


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
