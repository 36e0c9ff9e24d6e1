"""`report`: the bulletin's page for one crop, and the writer that an outlook shares with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from yieldledger import InputError, Problem, Workspace
from yieldledger.progress import track
from yieldledger_ml.data.assembly import Cache
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.verified import Provenance, Verified
from yieldledger_ml.evaluation.verdict import Verdict
from yieldledger_ml.exports import check_writable, hand_out, read_map, zones_on
from yieldledger_ml.forecasting import Issued, issue
from yieldledger_ml.notebook import framed
from yieldledger_ml.reporting import Lang
from yieldledger_ml.reporting.crops import CropPage
from yieldledger_ml.reporting.language import Language, capitalised
from yieldledger_ml.reporting.page import Masthead, render


@dataclass(frozen=True)
class WrittenReport:
    file: Path
    id: str
    """Of its entry on the ledger."""
    hash: str
    """The SHA-256 of the file."""
    forecast: str
    """The id of the forecast's entry."""
    unmapped_zones: list[str]
    """Zones that are forecast and that the map lacks."""
    out_of_date: list[Problem]
    """What was corrected since the model learnt from it."""
    verdict: Verdict
    provenance: Provenance
    checkpoint: str

    def _repr_html_(self) -> str:
        return framed(self.file)


def report(
    model: str,
    year: int,
    out: str | Path,
    *,
    lang: Lang = "en",
    geojson: str | Path | None = None,
    level: float = 0.8,
    forecaster: object = None,
    workspace: Workspace | None = None,
) -> WrittenReport:
    """Forecast `year` with a logged model, and write its report. Both go on the ledger first."""
    workspace = workspace or Workspace.open()
    writer = Writer(lang, geojson, [Path(out)], workspace)
    issued = issue(model, year, None, level, workspace, forecaster, writer.outlines)
    return writer.report(issued, Path(out))


class Writer:
    """Made before any work, so that a wrong language, map or place stops a run at once."""

    def __init__(
        self, lang: Lang, map: str | Path | None, files: Sequence[Path], workspace: Workspace
    ) -> None:
        check_writable(files)
        self.say, self.outlines, self._workspace = Language(lang), read_map(map), workspace
        self.cache: Cache = {}

    def report(self, issued: Issued, out: Path) -> WrittenReport:
        made, name = issued.forecast, self.say.crop(issued.data.crop)
        [crop] = self.pages([(name, issued)])
        matched = zones_on(self.outlines, [issued.data.panel], crop.table)
        title = capitalised(" · ".join(filter(None, [name, issued.data.description.season])))
        page = render(Masthead(title), [crop], matched, self.say, self._workspace)
        [logged] = hand_out({out: page}, [issued.entry], self._workspace)
        return WrittenReport(
            file=out,
            id=logged.entry.id,
            hash=logged.entry.body.hash,
            forecast=made.id,
            unmapped_zones=matched.absent if matched else [],
            out_of_date=crop.out_of_date,
            verdict=made.verdict,
            provenance=made.provenance,
            checkpoint=logged.checkpoint,
        )

    def pages(self, crops: Sequence[tuple[str, Issued]]) -> list[CropPage]:
        """Of crops with their names. A zone is spelt as the first crop that has it spells it."""
        first: dict[str, str] = {}
        pages = []
        for number, (name, issued) in enumerate(track(crops, Problem.of("writing-crops")), 1):
            panel, whole = issued.data.panel, self._whole_season(issued.data)
            spellings = {
                own: first.setdefault(key, own)
                for key, own in zip(panel.zones, panel.names, strict=True)
            }
            pages.append(
                CropPage(issued, name, number, whole, spellings, self.say, self._workspace)
            )
        return pages

    def _whole_season(self, data: Verified) -> Panel | None:
        """None where months after the cut-off hold what no run may read."""
        if not data.task.season.until:
            return data.panel
        task = replace(data.task, season=replace(data.task.season, until=None))
        try:
            whole = Verified.of(data.tables, task, self.cache).panel
        except InputError:
            return None
        return (
            whole
            if (whole.zones, whole.first_year) == (data.panel.zones, data.panel.first_year)
            else None
        )
