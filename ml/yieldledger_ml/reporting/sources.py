"""Where a forecast's data came from, and all that is known against it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from yieldledger import (
    DisputeRecord,
    Finding,
    Revision,
    VerifiedTable,
    VersionRecord,
    Workspace,
    history,
)
from yieldledger.problems.wording import spans
from yieldledger.records.description import Description
from yieldledger_chaincode.messages import Input


@dataclass(frozen=True)
class Source:
    """One input, as far as the version and the years that the forecast read."""

    input: Input
    description: Description
    records: int
    publishable: bool
    signers: list[list[VersionRecord]]
    """The versions that each key signed."""
    corrections: list[tuple[VersionRecord, list[Revision]]]
    disputes: list[DisputeRecord]
    findings: dict[tuple[str, str | None], list[str]]
    """For each code and attribute, the zones and years, such as `Kolda (2001-2003, 2008)`."""

    @classmethod
    def of(cls, table: VerifiedTable, year: int, workspace: Workspace) -> "Source":
        past = history(table.input.dataset, workspace=workspace)
        versions = past.versions[: table.input.version]
        signers, revised = defaultdict(list), defaultdict(list)
        for version in versions:
            signers[version.signature.signing_key].append(version)
        for revision in past.revisions:
            if revision.kind != "extend" and (revision.year or year) <= year:
                revised[revision.version].append(revision)
        return cls(
            input=table.input,
            description=table.table.description,
            records=table.records,
            publishable=table.publishable,
            signers=list(signers.values()),
            corrections=[(one, revised[one.version]) for one in versions if one.version in revised],
            disputes=[dispute for dispute in past.disputes if (dispute.year or year) <= year],
            findings=_grouped(table.findings, table.table.names),
        )

    @property
    def credits(self) -> list[str]:
        """Who measured it, with the licence of a public source, or else who signed it."""
        about = self.description
        public = [f"{origin.producer} ({origin.licence})" for origin in about.origins]
        return public or [about.producer or self.input.dataset.partition("/")[0]]

    @property
    def height(self) -> int:
        """The ledger's height at the last dispute or answer."""
        last = (dispute.answers[-1] if dispute.answers else dispute for dispute in self.disputes)
        return max((note.signature.height for note in last), default=0)


def _grouped(
    findings: list[Finding], names: Mapping[str, str]
) -> dict[tuple[str, str | None], list[str]]:
    groups: dict[tuple[str, str | None], dict[str, set[int | None]]] = defaultdict(dict)
    for finding in findings:
        zones = groups[finding.code, finding.attribute]
        if finding.zone is not None:
            zones.setdefault(names.get(finding.zone, finding.zone), set()).add(finding.year)
    return {
        kind: [_place(zone, sorted(filter(None, years))) for zone, years in sorted(zones.items())]
        for kind, zones in groups.items()
    }


def _place(zone: str, years: list[int]) -> str:
    return f"{zone} ({spans(years)})" if years else zone
