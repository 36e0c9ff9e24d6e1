"""The steps from a file to its Tables, in the order that the package's docstring gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import polars as pl
from msgspec import structs

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.advice import with_tried_choices
from yieldledger.reading.context import ReadContext
from yieldledger.reading.formats.sources import Source, open_source
from yieldledger.reading.layouts import roles
from yieldledger.reading.layouts.headers import tidy
from yieldledger.reading.layouts.rows import chosen_rows
from yieldledger.reading.layouts.slices import Slice, cut_all
from yieldledger.reading.layouts.yearly import with_yearly_figures
from yieldledger.reading.layouts.zones import with_file_names
from yieldledger.reading.options import ReadOptions
from yieldledger.reading.values import assembly, attributes, parts, weeks
from yieldledger.reading.values.cells import read_values
from yieldledger.records.description import Attribute, Description
from yieldledger.records.table import ROW_SCHEMA, Table

Known = Callable[[str], Description | None]


@dataclass(frozen=True)
class Reading:
    """What a file holds for one dataset."""

    part: str
    """The crop, season or sheet that names its dataset, or "" where the file isn't split."""
    table: Table
    """This file's cells, under the dataset's whole description as this file leaves it."""
    notes: tuple[Problem, ...]
    """How the file was read, and what was left out."""
    mentioned_crop: str | None
    """A guess from the file's name, title or headers, where no column or option states the crop."""
    guesses: tuple[Problem, ...] = ()
    """What the reader took to be so where the file doesn't say."""

    @property
    def sample(self) -> list[dict[str, str | float | None]]:
        """The first, the middle and the last row with a figure, as they will be signed."""
        frame = self.table.frame
        has_figure = pl.any_horizontal(False, pl.col(pl.Float64).is_not_null())
        at = frame.select(has_figure).to_series().arg_true()
        at = at if len(at) else pl.int_range(len(frame), eager=True)
        rows = frame[sorted({at[0], at[len(at) // 2], at[-1]})].to_dicts()
        return [row | {"zone": self.table.names[row["zone"]]} for row in rows]


def read(
    source: Source,
    options: ReadOptions | None = None,
    known: Known = lambda part: None,
    certified_parts: Iterable[str] = (),
) -> list[Reading]:
    """Read a file, a folder or a frame.

    `known` gives a part's certified description, if it has one. `certified_parts` are the parts
    that an earlier file may have been split into: they remember the layout for this one.
    """
    options = options or ReadOptions()
    siblings = {} if known("") else _siblings(known, certified_parts)

    def attempt(options: ReadOptions) -> list[Problem]:
        return [note for one in _readings(source, options, known, siblings) for note in one.notes]

    try:
        readings = _readings(source, options, known, siblings)
    except InputError as error:
        stop = error.problem
    else:
        # The file's text has been let go by now, which makes room for the keys as text.
        return [replace(one, table=_spelt_out(one.table)) for one in readings]
    raise InputError(with_tried_choices(stop, options, attempt))


def _readings(
    source: Source, options: ReadOptions, known: Known, siblings: dict[str, Description]
) -> list[Reading]:
    context = ReadContext(options, _unsplit(known("")) or next(iter(siblings.values()), None))
    slices = _slices(source, context)
    place = slices[0].grid.place()
    if not weeks.rows_are_iso(slices, context):
        readings = _of_each_part(slices, known, siblings, context)
        if not weeks.figures_are_iso([one.table for one in readings], place, context):
            return readings
    # As an option, the guess is remembered for next season's file, which can't show it.
    readings = _readings(source, structs.replace(options, weeks="iso"), known, siblings)
    # A dataset may hold the same weeks already, under other dates.
    if context.dataset or any(known(one.part) for one in readings):
        raise weeks.question("iso-weeks-unlike-dataset", place)
    return [replace(one, guesses=(Problem("guess-iso-weeks"), *one.guesses)) for one in readings]


def _of_each_part(
    slices: list[Slice], known: Known, siblings: dict[str, Description], context: ReadContext
) -> list[Reading]:
    attributes.check_named_attributes(slices, context)
    columns = [one.cells for one in slices]
    readings = []
    for part, own in parts.split(slices, siblings, context).items():
        certified = known(part)
        notes, guesses = [*context.notes], [*context.guesses]
        of_part = replace(
            context, dataset=certified or context.dataset, notes=notes, guesses=guesses
        )
        if table := _table(part, own, columns, certified, of_part):
            crop = parts.mentioned_crop(own, of_part)
            readings.append(Reading(part, table, tuple(notes), crop, tuple(guesses)))
    file = slices[0].grid.file
    if not readings:
        raise InputError("file-without-values", file=file)
    if idle := next(context.idle_options(), None):
        raise InputError("idle-option", file=file, label=idle.label, option=idle)
    return readings


def _slices(source: Source, context: ReadContext) -> list[Slice]:
    grids = with_file_names([tidy(grid, context) for grid in open_source(source, context)], context)
    roles.check_named_columns(grids, context)
    grids = [roles.with_year_column(grid, context) for grid in grids]
    chosen = [chosen_rows(roles.with_sheet_column(grid, context), context) for grid in grids]
    if slices := cut_all(chosen, context):
        return with_yearly_figures(slices, context)
    if only := [f"{header}={label}" for header, label in context.options.only.items()]:
        raise InputError("no-such-rows", file=grids[0].file, only=only)
    raise InputError("file-without-values", file=grids[0].file)


def _unsplit(own: Description | None) -> Description | None:
    """A file sent straight to one part of a split file is not split again."""
    layout = own.layout if own else {}
    return own and structs.replace(own, layout={k: v for k, v in layout.items() if k != "split_by"})


def _siblings(known: Known, certified_parts: Iterable[str]) -> dict[str, Description]:
    """Tell the parts of an earlier split file from datasets whose names only start alike."""
    found = {part: known(part) for part in certified_parts}
    return {part: one for part, one in found.items() if one and one.layout.get("part") == part}


def _table(
    part: str,
    slices: list[Slice],
    columns: list[pl.Series],
    known: Description | None,
    context: ReadContext,
) -> Table | None:
    """Type one part's cells and set them side by side. A part with no values gives None."""
    crop, season = (parts.the_one(kind, slices, known, context) for kind in parts.KINDS)
    parts.check_one_system(slices)
    before = known or Description({})
    groups = assembly.groups(attributes.gather(slices, before.attributes, crop, context))
    values, described = _typed(groups, columns, before.attributes, context)
    grid = slices[0].grid
    if (frame := assembly.side_by_side(groups, values, described, context)).is_empty():
        return None
    names = assembly.zone_names(frame, groups)
    layouts = {id(one.layout): one.layout for one in slices}.values()
    within = {zone: wider for one in layouts for zone, wider in one.within.items() if zone in names}
    described = {name: attribute for name, attribute in described.items() if name in frame}
    description = Description(
        dict(sorted((before.attributes | described).items())),
        crop,
        season,
        context.given.producer or before.producer or (None if known else grid.export.producer),
        context.given.synthetic or before.synthetic,
        context.layout(known, part),
        _widest(before.months, *(one.months for one in layouts)),
        before.within | within,
        context.given.origins or before.origins,
    )
    return Table(frame, names, description)


def _typed(
    groups: list[assembly.AttributeGroup],
    columns: list[pl.Series],
    known: attributes.Certified,
    context: ReadContext,
) -> tuple[dict[str, pl.Series], dict[str, Attribute]]:
    """Give the values and the description of each attribute that has any."""
    values, described, doubts = {}, {}, []
    for group in groups:
        for cells in group.attributes:
            unit = attributes.unit_of(cells, context)
            expected = attributes.expected_type(cells, unit, known, context)
            try:
                own = read_values(cells, expected, unit, columns, context)
            except InputError as error:
                if error.problem.code != "ambiguous-number":
                    raise
                doubts.append(error.problem)
                continue
            if (
                own.count()
                and (own := assembly.dated_values(cells, group.rows, own, context)).count()
            ):
                values[cells.name] = own
                described[cells.name] = attributes.describe(cells, group.rows, own, known, context)
    if doubts:
        raise InputError(_all_doubts(doubts))
    return values, described


def _all_doubts(doubts: list[Problem]) -> Problem:
    """Name every column of ambiguous numbers at once. Each may have its own decimal mark."""
    first, *others = doubts
    if not others:
        return first
    name, choices = first.values["name"], first.values["choices"]
    own = [structs.replace(choice, option="decimals", key=name) for choice in choices]
    headers = [other.place["column"] for other in others[:12]]
    values = first.values | {"others": headers, "choices": [*choices, *own * (own != choices)]}
    return Problem("ambiguous-numbers", first.place, values)


def _widest(*seasons: str | None) -> str | None:
    """Give a season that runs over New Year and covers all of these, if they leave a gap."""
    spans = [season.split("-") for season in seasons if season]
    if not spans:
        return None
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    return f"{first}-{last}" if first > last else "-".join(spans[-1])


def _spelt_out(table: Table) -> Table:
    """Give the keys the types that a Table promises."""
    return replace(table, frame=table.frame.cast(ROW_SCHEMA))
