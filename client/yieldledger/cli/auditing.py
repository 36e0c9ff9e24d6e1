"""Commands that hand a ledger or one record to an auditor, and that check them."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.lines import failure_lines, member_lines, qualified, section
from yieldledger.cli.options import AUDITORS, OFFICERS, AsOf, DatasetName
from yieldledger.cli.output import Json, columns, conclude, first, show
from yieldledger.problems import Problem, words

if TYPE_CHECKING:
    from yieldledger import Audit, CheckedDisclosure, DisclosedRecord

app = typer.Typer(rich_help_panel=AUDITORS)
audit = typer.Typer(no_args_is_help=True, help="Export a ledger, and check it offline.")
app.add_typer(audit, name="audit")

AuditFile = Annotated[
    Path | None, typer.Option("--audit", help="Work offline, from this audit file alone.")
]
Pin = Annotated[
    str | None,
    typer.Option("--checkpoint", help="LEDGER:HEIGHT:HEAD, from a source that you trust."),
]


@audit.command()
def export(
    out: Annotated[Path, typer.Option(help="The audit file to write.")], as_json: Json = False
) -> None:
    """Write the whole ledger to one file. It holds seals and signatures, and no values.

    Example: yieldledger audit export --out ledger.audit
    """
    done = yieldledger.audit_export(out)
    lines = [
        words("audit-exported", blocks=done.height, file=out),
        f"Checkpoint: {done.checkpoint}",
    ]
    show(done, as_json, lambda _: lines)


@audit.command()
def check(
    file: Annotated[Path, typer.Argument(help="A file from `audit export`.")],
    checkpoint: Pin = None,
    as_json: Json = False,
) -> None:
    """Check every hash and signature, and replay the contract. Needs no network or workspace.

    Exits 4 if no checkpoint is given.

    Example: yieldledger audit check ledger.audit --checkpoint CHECKPOINT
    """
    result = yieldledger.audit_check(file, checkpoint=checkpoint)
    show(result, as_json, _audit_lines)
    conclude(True, established=result.verdict != "unpinned")


@audit.command()
def disclosure(
    file: Annotated[Path, typer.Argument(help="A proof from `disclose`.")],
    audit: AuditFile = None,
    checkpoint: Pin = None,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Check a disclosed record against its seal. Exits 1 unless it matches and still stands.

    Example: yieldledger audit disclosure kolda.json --audit ledger.audit --checkpoint CHECKPOINT
    """
    checked = yieldledger.check_disclosure(file, as_of=as_of, audit=audit, checkpoint=checkpoint)
    show(checked, as_json, _disclosure_lines)
    conclude(checked.ok, established=checked.pinning != "unpinned")


@app.command(rich_help_panel=OFFICERS)
def disclose(
    dataset: DatasetName,
    zone: Annotated[str, typer.Option(help="The record's zone.")],
    out: Annotated[Path, typer.Option(help="The proof to write.")],
    year: Annotated[
        int | None, typer.Option(min=1, max=9999, help="Its year. Static data has none.")
    ] = None,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Write a proof that shows one record's values, and opens no other.

    Example: yieldledger disclose --dataset millet --zone Kolda --year 2008 --out kolda.json
    """
    done = yieldledger.disclose(dataset, zone, year, out, as_of=as_of)
    lines = [
        *failure_lines(done.problems),
        words("proof-written", revision=done.revision, file=out),
        *_record_lines(done.record),
        f"Checkpoint: {done.checkpoint}",
    ]
    show(done, as_json, lambda _: lines)
    conclude(not done.problems)


def _audit_lines(result: "Audit") -> Iterator[str | Problem]:
    past = result.height - result.pinned_height
    heights = {"blocks": result.height, "pinned": result.pinned_height, "past": past}
    yield Problem.of(f"audit-{result.verdict}", ledger=words(f"ledger-{result.ledger}"), **heights)
    yield from section(words("audit-quarantines"), (each.problem for each in result.quarantines))
    yield from section(words("audit-rulings"), (each.problem for each in result.rulings))
    yield from section(words("not-established-title"), result.not_established)
    if result.verdict == "unpinned":
        yield f"  {words('audit-how-to-pin')}"
    yield from ["", *member_lines(result.members), words("audit-compare-fingerprints")]
    if result.datasets:
        rows = ([d.dataset, d.versions, d.revisions] for d in result.datasets)
        yield from ["", *first(columns(words("audit-datasets-header").split(";"), rows), 50)]
    yield words("audit-runs", models=result.models, forecasts=result.forecasts)
    stolen = (
        words("stolen-key-line", key=k.signing_key, org=k.report.signature.org, since=k.from_height)
        for k in result.stolen_keys
    )
    yield from section(words("stolen-keys-title"), stolen)
    yield words("audit-ends-at", checkpoint=result.checkpoint)


def _disclosure_lines(checked: "CheckedDisclosure") -> Iterator[str]:
    yield from failure_lines(checked.problems)
    yield qualified(words("proof-matches", revision=checked.revision), checked.pinning)
    yield from _record_lines(checked.record)
    batch = checked.batch
    yield words("proof-batch", version=checked.version, id=batch.id[:12], by=str(batch))
    if checked.extended_since:
        yield words("proof-extended")
    yield from section(words("not-established-title"), checked.not_established)
    yield f"Checkpoint: {checked.checkpoint}"


def _record_lines(record: "DisclosedRecord") -> Iterator[str]:
    from yieldledger.records.cells import label, spelt

    yield f"  {record.dataset}, {label(record.zone, record.year)}"
    yield from first(
        [
            f"    {attribute}{f' ({period})' if period else ''}: {spelt(value)}"
            for period, cells in record.cells.items()
            for attribute, value in cells.items()
        ]
    )
