"""Commands that hand a ledger or one record to an auditor, and that check them."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.audit_lines import member_lines, qualified, section
from yieldledger.cli.options import AUDITORS, OFFICERS, AsOf, DatasetName
from yieldledger.cli.output import Json, columns, first, show
from yieldledger.errors import VerificationError
from yieldledger.problems import words
from yieldledger.problems.wording import counted

if TYPE_CHECKING:
    from yieldledger.audit.check import Audit
    from yieldledger.audit.disclosure import CheckedDisclosure, DisclosedRecord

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
    lines = [f"Wrote {counted(done.height, 'block')} to {out}", f"Checkpoint: {done.checkpoint}"]
    show(done, as_json, lambda _: lines)


@audit.command()
def check(
    file: Annotated[Path, typer.Argument(help="A file from `audit export`.")],
    checkpoint: Pin = None,
    as_json: Json = False,
) -> None:
    """Check every hash and signature, and replay the contract. Needs no network or workspace.

    Example: yieldledger audit check ledger.audit --checkpoint CHECKPOINT
    """
    show(yieldledger.audit_check(file, checkpoint=checkpoint), as_json, _audit_lines)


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
    if not checked:
        raise typer.Exit(VerificationError.exit_code)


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
        f"Wrote the proof of revision {done.revision} to {out}. Whoever has it can read:",
        *_record_lines(done.record),
        f"Checkpoint: {done.checkpoint}",
    ]
    show(done, as_json, lambda _: lines)


def _audit_lines(result: "Audit") -> Iterator[str]:
    blocks = f"{counted(result.height, 'block')} of this {result.ledger} ledger"
    if result.verdict == "pinned":
        yield f"PASSED: all {blocks} are signed, follow the rules, and end at the checkpoint."
    elif result.verdict == "partly-pinned":
        past = counted(result.height - result.pinned_height, "block")
        yield f"PINNED TO HEIGHT {result.pinned_height} ONLY: {past} past the checkpoint."
        yield f"All {blocks} are signed and follow the rules, and the chain holds the checkpoint."
    else:
        yield "INCOMPLETE: no checkpoint was given, so this shows only that the file is consistent."
        yield f"The {blocks} follow the rules, under keys that the file itself names."
    yield from section(words("audit-quarantines"), [str(q.problem) for q in result.quarantines])
    yield from section(words("audit-rulings"), [str(ruling.problem) for ruling in result.rulings])
    yield from section("Not established:", result.not_established)
    if result.verdict == "unpinned":
        yield "  To settle both, give --checkpoint from a receipt or from another member."
    yield from ["", *member_lines(result.members)]
    yield "A name proves nothing. Ask each member for its fingerprint, and compare."
    if result.datasets:
        rows = ([d.dataset, d.versions, f"{d.revisions:,}"] for d in result.datasets)
        yield from ["", *first(columns(["dataset", "versions", "record revisions"], rows), 50)]
    yield f"{counted(result.models, 'model')}, {counted(result.forecasts, 'forecast')}."
    stolen = [
        f"{key.signing_key} of {key.report.signature.org}, from height {key.from_height}"
        for key in result.stolen_keys
    ]
    yield from section("Keys reported stolen:", stolen)
    yield f"The file ends at: {result.checkpoint}"


def _disclosure_lines(checked: "CheckedDisclosure") -> Iterator[str]:
    yield from (f"FAILED: {problem}" for problem in checked.problems)
    yield f"The proof matches the seal of revision {checked.revision}{qualified(checked.pinning)}"
    yield from _record_lines(checked.record)
    yield f"Version {checked.version}, batch {checked.batch.id[:12]}, signed by {checked.batch}"
    if checked.extended_since:
        yield "The record has gained cells since, which this proof doesn't show."
    yield from section("Not established:", checked.not_established)
    yield f"Checkpoint: {checked.checkpoint}"


def _record_lines(record: "DisclosedRecord") -> Iterator[str]:
    yield f"  {record.dataset}, {record.zone} {record.year or '(static)'}"
    yield from first(
        [
            f"    {attribute}{f' ({period})' if period else ''}: {value!r}"
            for period, cells in record.cells.items()
            for attribute, value in cells.items()
        ]
    )
