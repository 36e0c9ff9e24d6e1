"""`pull`: download, show what would change, then certify it as public data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import polars as pl
from msgspec import structs

from yieldledger.datasets.certify import PendingCertification, commit, preview
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.fetch import fetch
from yieldledger.datasets.planning import Preview
from yieldledger.datasets.revise import withdraw
from yieldledger.datasets.submission import stated
from yieldledger.errors import InputError
from yieldledger.problems import Problem, words
from yieldledger.records import cells
from yieldledger.records.csv import frame_csv
from yieldledger.records.table import RECORD, ROW, Table
from yieldledger.records.vocabulary import crops_in, label_key
from yieldledger.records.zones import zone_key
from yieldledger.sources.base import Country, Extract, Job, Request, Source
from yieldledger.sources.download import Downloader
from yieldledger.sources.harveststat import harveststat
from yieldledger.sources.hdx import wfp
from yieldledger.sources.power import power
from yieldledger.sources.zones import boundaries
from yieldledger.storage.files import write_file
from yieldledger.workspace import Workspace

SOURCES: dict[str, tuple[Source, set[str]]] = {
    "wfp-rain": (wfp, {"level"}),
    "wfp-ndvi": (wfp, {"level"}),
    "power": (power, {"level"}),
    "harveststat": (harveststat, {"crop", "season", "release"}),
    "boundaries": (boundaries, {"level", "yields"}),
}
"""Each source, and the options that it takes."""

_SETTLED_YEARS = 2
"""Sources replace quick figures within months. Older ones change only if history is restated."""
_WHOLESALE = 0.2
_NOTICEABLE = 0.005
"""Smoothing moves old NDVI by less than this share of its value."""

Approve = Callable[[list[Preview]], bool]


@dataclass(frozen=True)
class PulledDataset:
    source: str
    preview: Preview
    notes: list[Problem]


@dataclass(frozen=True)
class Pulled:
    datasets: list[PulledDataset]
    files: list[Path]
    """The map and the proposed matches of a zone table."""
    notes: list[Problem]
    checkpoint: str


@dataclass(frozen=True)
class Update:
    """What one extract would do to its dataset."""

    name: str
    extract: Extract
    pending: PendingCertification = field(repr=False)
    dropped: list[tuple[str, int | None]]

    @property
    def shown(self) -> Preview:
        """A new time of retrieval is no change."""
        [found] = self.pending.datasets
        notes = [one for one in found.notes if one.code != "options-need-reason"]
        if self.dropped:
            records = cells.name_some(self.dropped)
            notes.append(Problem.of("records-dropped", count=len(self.dropped), records=records))
        return replace(found, notes=notes, withdrawn=len(self.dropped), redescribed=[])


def pull(
    source: str,
    country: str,
    dataset: str,
    *,
    level: int | None = None,
    crop: str | None = None,
    season: str | None = None,
    release: str | None = None,
    yields: Sequence[str] = (),
    mirror: str | None = None,
    reason: str | None = None,
    folder: str | Path = ".",
    dry_run: bool = False,
    approve: Approve = lambda previews: True,
    workspace: Workspace | None = None,
) -> Pulled:
    """Bring a dataset up to date with a public source. It remembers the options of its last pull.

    `reason` is your consent to a history that the source has restated. For `boundaries`, `yields`
    names the datasets whose zones are to be joined, and the map goes in `folder`.
    """
    given = {"level": level, "crop": crop, "season": season, "release": release, "yields": yields}
    if source not in SOURCES:
        raise InputError("no-such-source", source=source, choices=list(SOURCES))
    for option in sorted({name for name in given if given[name]} - SOURCES[source][1]):
        raise InputError("not-an-option-of-source", source=source, option=option)
    workspace = workspace or Workspace.open()
    request = Request(source, Country.of(country).iso3, level, crop, season, release, mirror)
    with Puller(workspace, reason) as puller:
        tables = [fetch(name, workspace=workspace).table for name in yields]
        puller.add(request, dataset, tables)
        return puller.finish(approve, Path(folder), dry_run=dry_run)


def refresh(
    datasets: Iterable[str],
    *,
    mirror: str | None = None,
    approve: Approve = lambda previews: True,
    workspace: Workspace | None = None,
) -> Pulled:
    """Pull again each of `datasets` that this organisation pulled, other than a zone table."""
    workspace = workspace or Workspace.open()
    with Puller(workspace) as puller:
        for name in dict.fromkeys(map(workspace.qualify, datasets)):
            last = puller.last_request(name) if name.startswith(f"{workspace.org}/") else None
            if last and last.source != "boundaries":
                puller.add(structs.replace(last, mirror=mirror), name)
        if not puller.updates:
            puller.notes.append(Problem.of("nothing-to-pull"))
        return puller.finish(approve, Path())


class Puller:
    """Gathers updates, and certifies none until all have been downloaded and approved."""

    def __init__(self, workspace: Workspace, reason: str | None = None) -> None:
        self._workspace, self._reason = workspace, stated(reason)
        self._webs: dict[str | None, Downloader] = {}
        self.updates: list[Update] = []
        self.notes: list[Problem] = []

    def __enter__(self) -> "Puller":
        return self

    def __exit__(self, *_: object) -> None:
        for web in self._webs.values():
            web.close()

    def last_request(self, name: str) -> Request | None:
        dataset = self._dataset(name)
        origins = dataset.manifest().description.origins if dataset.head else ()
        if not origins or not origins[0].request:
            return None
        try:
            request = msgspec.convert(origins[0].request, Request)
        except msgspec.ValidationError as error:
            raise InputError("not-pulled-so", dataset=dataset.name) from error
        if request.source not in SOURCES:
            raise InputError("no-such-source", source=request.source, choices=list(SOURCES))
        return request

    def extracts(
        self, request: Request, held: Table | None = None, yields: Sequence[Table] = ()
    ) -> list[Extract]:
        if request.mirror not in self._webs:
            self._webs[request.mirror] = Downloader(request.mirror)
        job = Job(request, self._webs[request.mirror], held, bool(self._reason), yields)
        return SOURCES[request.source][0](job)

    def add(self, request: Request, name: str, yields: Sequence[Table] = ()) -> list[Extract]:
        """Download what `request` asks for, and set it against the dataset `name`."""
        request, held = self._continued(request, name), self._held(name)
        extracts = self.extracts(request, held, yields)
        for extract in extracts:
            if len(extracts) == 1:
                self._plan(name, extract, held)
            else:
                own = f"{name}-{extract.part}"
                self._continued(extract.request, own)
                self._plan(own, extract, self._held(own))
        return extracts

    def finish(
        self,
        approve: Approve,
        folder: Path,
        *,
        dry_run: bool = False,
        own: Sequence[PendingCertification] = (),
    ) -> Pulled:
        """Certify all that has changed, with the user's `own` files."""
        shown, files = [update.shown for update in self.updates], []
        if not dry_run:
            previews = [*(one for pending in own for one in pending.datasets), *shown]
            if previews and not approve(previews):
                raise InputError("called-off")
            files = [file for update in self.updates for file in self._write(update, folder)]
            for pending in own:
                commit(pending)
            shown = [self._certify(update) for update in self.updates]
            for web in self._webs.values():
                web.finish()
        datasets = [
            PulledDataset(update.extract.request.source, one, update.extract.notes)
            for update, one in zip(self.updates, shown, strict=True)
        ]
        return Pulled(datasets, files, self.notes, str(self._workspace.ledger.view().checkpoint))

    def _dataset(self, name: str) -> Dataset:
        return Dataset(self._workspace, self._workspace.ledger.view(), self._workspace.own(name))

    def _held(self, name: str) -> Table | None:
        return fetch(name, workspace=self._workspace).table if self._dataset(name).head else None

    def _continued(self, request: Request, name: str) -> Request:
        """Fill in what the last pull was told. A dataset never changes its subject."""
        if not (dataset := self._dataset(name)).head:
            return request
        last = self.last_request(name)
        if last is None:
            raise InputError("not-pulled-so", dataset=dataset.name)
        for option in ("source", "country", "level", "crop", "season"):
            was, now = getattr(last, option), getattr(request, option)
            if (
                was
                and now
                and label_key(str(now)) not in (label_key(str(was)), *crops_in(str(was)))
            ):
                raise InputError("pulled-otherwise", dataset=dataset.name, option=option, value=was)
        return structs.replace(last, **msgspec.to_builtins(request))

    def _preview(self, name: str, extract: Extract) -> PendingCertification:
        first, *others = extract.origins
        asked = structs.replace(first, request=msgspec.to_builtins(extract.request))
        options = structs.replace(
            extract.options, producer=first.producer, origins=(asked, *others)
        )
        frame = extract.frame.select(one for one in extract.frame if one.count())
        return preview(
            frame,
            name,
            reason=self._reason,
            public=True,
            options=options,
            workspace=self._workspace,
        )

    def _plan(self, name: str, extract: Extract, held: Table | None) -> None:
        pending = self._preview(name, extract)
        dropped = _dropped(held, extract) if held else cells.empty().select(RECORD)
        if held and not self._reason:
            _refuse_restated(pending.datasets[0], held, dropped, extract.since or 0)
        self.updates.append(Update(name, extract, pending, dropped.sort(RECORD).rows()))

    def _certify(self, update: Update) -> Preview:
        shown, pending = update.shown, update.pending
        if not shown.changes_ledger:
            return shown
        origin = update.extract.origins[0]
        said = {"producer": origin.producer, "retrieved": origin.retrieved}
        if update.dropped:
            why = self._reason or words("dropped-by-source", **said)
            withdraw(update.name, why, records=update.dropped, workspace=self._workspace)
            # What is left of those records comes back, since a record is withdrawn whole.
            pending = self._preview(update.name, update.extract)
        revises = update.dropped or pending.datasets[0].needs_reason
        reason = words("revised-by-source", **said) if revises else None
        [done] = commit(pending, reason=self._reason or reason).datasets
        return replace(shown, receipt=done.receipt)

    def _write(self, update: Update, folder: Path) -> list[Path]:
        extract, stem, files = update.extract, update.name.rpartition("/")[2], []
        if extract.outlines:
            files.append(folder / f"{stem}.geojson")
            write_file(files[-1], extract.outlines)
        if extract.proposals is not None:
            files.append(folder / f"{stem}-proposed.csv")
            write_file(files[-1], frame_csv(extract.proposals))
            extract.notes.append(Problem.of("confirm-matches", file=str(files[-1]), dataset=stem))
        return files


def _dropped(held: Table, extract: Extract) -> pl.DataFrame:
    """The records that hold a cell which the source no longer has."""
    if extract.since is None:
        return cells.empty().select(RECORD)
    frame = extract.frame
    keys = {name: zone_key(name) for name in frame["zone"].unique()}
    year, period = pl.col("year"), pl.lit("")
    if "date" in frame:
        days = frame["date"].unique()
        year, period = (
            pl.col("date").dt.year(),
            pl.col("date").replace_strict(days, days.dt.strftime("%m-%d")),
        )
    names = cells.attributes(held.frame)
    now = frame.select(
        pl.col("zone").replace_strict(keys),
        year.cast(pl.Int32).alias("year"),
        period.alias("period"),
        *(pl.col(one).is_not_null().alias(f"has {one}") for one in names if one in frame),
    )
    both = held.frame.filter(pl.col("year") >= extract.since).join(now, ROW, "left")
    lost = (
        pl.col(one).is_not_null()
        & (~pl.col(f"has {one}").fill_null(False) if one in frame else True)
        for one in names
    )
    return cells.records(both.filter(pl.any_horizontal(lost)))


def _refuse_restated(found: Preview, held: Table, dropped: pl.DataFrame, since: int) -> None:
    """Stop if the source has changed or dropped much of what had long been settled."""
    records = cells.records(held.frame).filter(pl.col("year") >= since)
    if records.is_empty():
        return
    last = records.select(pl.max("year")).item() - _SETTLED_YEARS
    settled = set(records.filter(pl.col("year") <= last).rows())
    keys = {name: key for key, name in held.names.items()}
    moved = {
        (keys.get(cell.zone), cell.year)
        for cell in found.changes
        if isinstance(cell.before, float)
        and isinstance(cell.after, float)
        and abs(cell.after - cell.before) > _NOTICEABLE * abs(cell.before)
    }
    count = len(settled & (moved | set(dropped.rows())))
    if count > _WHOLESALE * len(settled):
        raise InputError(
            "history-restated",
            dataset=found.dataset,
            count=count,
            total=len(settled),
            last=last,
            **{name: found.description.origins[0].request[name] for name in ("source", "country")},
        )
