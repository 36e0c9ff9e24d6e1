"""Whether something on the ledger may be relied on. Commands raise these problems, or show them.

`now` is always the ledger as it stands, even for an old version: a theft is reported after the
fact. Whether stored values match their seals is for `datasets.rebuild` to find.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal

from yieldledger.errors import DatasetKeyError, NoGrantError, VerificationError
from yieldledger.ledger.quarantine import quarantine_of
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.storage.sealed import MissingObjectError
from yieldledger.storage.stores import DeniedError
from yieldledger.trust.entries import inputs_of, lineage, suspect_versions, the_kind
from yieldledger.workspace import Workspace
from yieldledger.workspace.objects import has_objects
from yieldledger_chaincode.messages import AnyBody, Entry, Input, Model, Version, kind_of


def require(problems: Sequence[Problem]) -> None:
    if problems:
        raise VerificationError(problems[0])


def quarantine_problems(now: View, kind: Literal["dataset", "model"], name: str) -> list[Problem]:
    """Ask this before looking a name up: a forged write may have been its only one."""
    found = quarantine_of(now.state, kind, name)
    return [found.problem] if found else []


def version_problems(now: View, cited: Input) -> list[Problem]:
    """Return what spoils a version of a dataset, whichever of its records are read."""
    name, head = cited.dataset, now.latest(Version, cited.dataset)
    assert head is not None
    problems = quarantine_problems(now, "dataset", name)
    if head.body.heading.ledger != now.checkpoint.ledger:
        problems.append(Problem.of("signed-for-another-ledger", dataset=name))
    if _is_description_suspect(now, cited):
        problems.append(Problem.of("stolen-description", dataset=name))
    return problems


def _is_description_suspect(now: View, cited: Input) -> bool:
    """Any batch may change the units or the crop, and the next ones inherit that unnoticed.

    So a thief's stands until the owner has looked: until a reaffirmation, a withdrawal or a batch
    that only describes.
    """
    stolen = suspect_versions(now, cited.dataset)
    last = max((number for number in stolen if number <= cited.version), default=None)
    if last is None:
        return False
    versions = (entry.body for entry in now.all(Version, cited.dataset))
    later = (each for each in versions if each.number > last and each.number not in stolen)
    return not any(not each.pages or each.kinds.keys() & {"reaffirm", "withdraw"} for each in later)


def data_problems(
    now: View,
    cited: Input,
    names: Callable[[], Mapping[str, str]] = dict,
    only: Collection[tuple[str, int | None]] | None = None,
) -> list[Problem]:
    """Return what spoils a version, or the records in its scope, or `only` some of those."""
    problems = version_problems(now, cited)
    if not suspect_versions(now, cited.dataset):
        return problems
    from yieldledger.records.cells import name_some  # Only now is it worth loading polars.
    from yieldledger.trust.thefts import suspect_records

    suspect = suspect_records(now, cited).sort("zone", "year").rows()
    if suspect := [record for record in suspect if only is None or record in only]:
        written = names()
        records = name_some([(written.get(zone, zone), year) for zone, year in suspect])
        stolen = Problem.of(
            "stolen-records", dataset=cited.dataset, version=cited.version, records=records
        )
        # One reaffirmation mends both, so the description needs no problem of its own.
        return [stolen, *(each for each in problems if each.code != "stolen-description")]
    return problems


def entry_problems(now: View, entry: Entry[AnyBody]) -> list[Problem]:
    """Return what spoils an entry itself, whatever it rests on."""
    is_model = isinstance(entry.body, Model)
    problems = quarantine_problems(now, "model", entry.subject) if is_model else []
    if now.is_stolen(entry):
        kind = the_kind(kind_of(type(entry.body)))
        problems.append(
            Problem.of("stolen-entry", kind=kind, id=entry.id[:12], subject=entry.subject)
        )
    return problems


def run_problems(now: View, run: Entry[AnyBody]) -> list[Problem]:
    """Return what spoils a run, the entries that it rests on, or the data that any of them read."""
    problems = []
    for entry in lineage(now, run):
        problems += entry_problems(now, entry)
        for cited in inputs_of(entry):
            problems += data_problems(now, cited)
    return distinct(problems)


def is_withheld(
    error: VerificationError, owner: str, workspace: Workspace, read_before: bool = False
) -> bool:
    """Whether a key or an object is absent only because this member isn't meant to have it.

    That leaves it with the seals, and proves nothing. Any other absence is a loss.
    """
    if isinstance(error, NoGrantError):
        return True
    is_absence = isinstance(error, DatasetKeyError | MissingObjectError)
    if owner == workspace.org or read_before or not is_absence:
        return False
    try:
        return not has_objects(workspace, owner)  # The owner keeps its objects elsewhere.
    except DeniedError:
        return True


def distinct(problems: Sequence[Problem]) -> list[Problem]:
    return list({repr(problem): problem for problem in problems}.values())
