"""`report`: forecast a year, write it up as one HTML file, and log the file's hash."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from yieldledger.errors import InputError
from yieldledger.ledger.signatures import Signature
from yieldledger.runs.artifacts import log_report
from yieldledger.storage.files import write_file
from yieldledger.workspace import Workspace
from yieldledger_chaincode import messages
from yieldledger_ml.data.verified import Provenance
from yieldledger_ml.evaluation.verdict import Verdict
from yieldledger_ml.forecasting import Issued, issue
from yieldledger_ml.reporting import Lang
from yieldledger_ml.reporting.geography import Map
from yieldledger_ml.reporting.language import Language
from yieldledger_ml.reporting.outlines import Outlines
from yieldledger_ml.reporting.page import render
from yieldledger_ml.reporting.phrases import Yields
from yieldledger_ml.reporting.sources import Source
from yieldledger_ml.reporting.trust import Trust
from yieldledger_ml.reporting.zones import ranked_zones


@dataclass(frozen=True)
class Report:
    file: Path
    id: str
    """Of its entry on the ledger."""
    hash: str
    """The SHA-256 of the file."""
    forecast: str
    """The id of the forecast's entry."""
    unmapped_zones: list[str]
    """Zones that are forecast and that the GeoJSON file lacks."""
    verdict: Verdict
    provenance: Provenance
    checkpoint: str


def report(
    model: str,
    year: int,
    out: str | Path,
    *,
    lang: Lang = "en",
    geojson: str | Path | None = None,
    level: float = 0.8,
    workspace: Workspace | None = None,
) -> Report:
    """Forecast `year` with a logged model, and write its report. Both go on the ledger first."""
    if Path(out).is_dir():  # Otherwise the ledger would get a report that nobody holds.
        raise InputError(f"{out} is a folder.", f"Name a file, such as {Path(out, 'report.html')}.")
    workspace = workspace or Workspace.open()
    writer = Writer(lang, geojson)
    return writer.write(issue(model, year, None, level, workspace), Path(out), workspace)


class Writer:
    """Made before any work, so that a wrong language or map stops a run at once."""

    def __init__(self, lang: Lang, geojson: str | Path | None) -> None:
        self._say = Language(lang)
        self._outlines = None if geojson is None else Outlines.read(Path(geojson))

    def write(self, issued: Issued, out: Path, workspace: Workspace) -> Report:
        view, say = workspace.ledger.view(), self._say
        made, entry, model, outlook = issued.forecast, issued.entry, issued.model, issued.prediction
        trust = Trust.of(outlook, made.level)
        drawn = self._outlines and Map.of(self._outlines, outlook.zones["zone"])
        zones = ranked_zones(issued.data.panel, outlook, say, trust.drivers_matter)
        unmapped = sorted(zone.name for zone in zones if drawn and zone.key not in drawn.paths)
        sources = [Source.of(table, made.year, workspace) for table in issued.data.tables]
        # The last height that the report speaks of, so that making it again gives the same file.
        height = max(view.height_of(entry), *(source.height for source in sources))
        content = render(
            say=say,
            amount=Yields(say, made.unit, made.national.normal),
            made=made,
            model=model,
            model_entry=view.get(messages.Model, entry.body.model),
            signature=Signature.of(view, entry),
            trust=trust,
            zones=zones,
            map=drawn,
            unmapped=unmapped,
            sources=sources,
            checkpoint=view.at(height).checkpoint,
            file=shlex.quote(out.name),
        )
        logged = log_report(workspace, entry, content)
        write_file(out, content)
        return Report(
            file=out,
            id=logged.entry.id,
            hash=logged.entry.body.hash,
            forecast=made.id,
            unmapped_zones=unmapped,
            verdict=made.verdict,
            provenance=made.provenance,
            checkpoint=logged.checkpoint,
        )
