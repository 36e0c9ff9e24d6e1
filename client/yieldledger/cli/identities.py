"""Commands for members and their keys."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.lines import entry_line, member_lines, section
from yieldledger.cli.options import ADMINISTRATORS, Reason
from yieldledger.cli.output import Json, show
from yieldledger.problems import words

if TYPE_CHECKING:
    from yieldledger.membership.keys import PublishedKey, Revocation, Rotation
    from yieldledger.membership.members import Membership
    from yieldledger.membership.thefts import TheftReport

app = typer.Typer(rich_help_panel=ADMINISTRATORS)
member = typer.Typer(no_args_is_help=True, help="List the ledger's members, or add one.")
identity = typer.Typer(no_args_is_help=True, help="Publish, rotate, revoke or disown a key.")
app.add_typer(member, name="member")
app.add_typer(identity, name="identity")

Key = Annotated[str, typer.Argument(help="The key's hash, its first digits, or its certificate.")]
Authority = Annotated[
    Path | None, typer.Option(help="Your authority.pem, if it is kept outside the workspace.")
]


@member.command("list")
def list_members(as_json: Json = False) -> None:
    """Show each member, with the fingerprint of its certificate authority.

    Example: yieldledger member list
    """
    show(yieldledger.list_members(), as_json, _membership_lines)


@member.command()
def add(
    certificate: Annotated[Path, typer.Argument(help="Its authority-certificate.pem.")],
    read_only: Annotated[bool, typer.Option("--read-only", help="As for an auditor.")] = False,
    authority: Authority = None,
    as_json: Json = False,
) -> None:
    """As the founder of an embedded ledger, admit an organisation.

    Example: yieldledger member add ../weather/.yieldledger/authority-certificate.pem
    """
    done = yieldledger.add_member(certificate, read_only=read_only, authority=authority)
    show(done, as_json, _membership_lines)


@identity.command()
def publish(
    out: Annotated[Path | None, typer.Option(help="Also write it to a file, to send.")] = None,
    as_json: Json = False,
) -> None:
    """Tell the members your public encryption key and your store, so that they can share with you.

    Example: yieldledger identity publish
    """
    show(yieldledger.publish_key(out), as_json, _published_lines)


@identity.command()
def rotate(
    msp: Annotated[
        Path | None, typer.Option(help="On Fabric, take the new key from this MSP folder.")
    ] = None,
    authority: Authority = None,
    as_json: Json = False,
) -> None:
    """Sign with a new key from now on. What the old one signed stays valid.

    Example: yieldledger identity rotate
    """
    show(yieldledger.rotate_key(msp=msp, authority=authority), as_json, _rotation_lines)


@identity.command()
def revoke(key: Key, authority: Authority = None, as_json: Json = False) -> None:
    """Bar a key of yours, and those it replaced, from writing and from reading later versions.

    Example: yieldledger identity revoke 3f9a1c0e77b2
    """
    show(yieldledger.revoke_key(key, authority=authority), as_json, _revocation_lines)


@identity.command()
def report_stolen(
    key: Key,
    reason: Reason,
    from_height: Annotated[
        int | None, typer.Option(help="The first height at which a thief may have had it.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="With --from-version.")] = None,
    from_version: Annotated[
        int | None, typer.Option(help="Or else from the height of this version of --dataset.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Disown all that a key signs from some point on. Runs refuse it until it is reaffirmed.

    Example: yieldledger identity report-stolen 3f9a1c0e77b2 --from-height 41 --reason "Laptop lost"
    """
    done = yieldledger.report_stolen(
        key, reason, from_height=from_height, dataset=dataset, from_version=from_version
    )
    show(done, as_json, _theft_lines)


def _membership_lines(membership: "Membership") -> list[str]:
    return [*member_lines(membership.members), f"Checkpoint: {membership.checkpoint}"]


def _published_lines(done: "PublishedKey") -> Iterator[str]:
    yield words("key-published", key=done.encryption_key)
    if done.store and done.on_ledger:
        yield words("key-store-announced", store=done.store)
    if done.file:
        yield words("key-file-written", file=done.file)
    elif not done.on_ledger:
        yield words("key-not-on-ledger")
    yield f"Checkpoint: {done.checkpoint}"


def _rotation_lines(done: "Rotation") -> Iterator[str]:
    yield words("rotated", key=done.signing_key, expires=done.expires)
    if done.old_key != done.signing_key:
        yield words("rotated-back-up")
        if done.old_key:
            yield words("rotated-revoke", key=done.old_key)
    yield f"Checkpoint: {done.checkpoint}"


def _revocation_lines(done: "Revocation") -> Iterator[str]:
    yield words("revoked", key=done.signing_key)
    yield (
        words("revoked-signatures", count=done.entries) if done.entries else words("revoked-unused")
    )
    yield from (words("revoked-earlier", key=key) for key in done.earlier_keys)
    if done.in_use:
        yield words("revoked-in-use")
    yield f"Checkpoint: {done.checkpoint}"


def _theft_lines(done: "TheftReport") -> Iterator[str]:
    yield words("theft-reported", key=done.signing_key, height=done.from_height)
    if not done.suspect:
        yield words("theft-unused")
    yield from section(words("theft-suspect"), list(map(entry_line, done.suspect)))
    datasets = dict.fromkeys(entry.subject for entry in done.suspect if entry.kind == "version")
    steps = [
        *(["yieldledger identity rotate"] if done.in_use else []),
        f"yieldledger identity revoke {done.signing_key}",
        *(words("theft-reaffirm", name=name) for name in datasets),
    ]
    yield from section(words("theft-next"), steps)
    yield f"Checkpoint: {done.checkpoint}"
