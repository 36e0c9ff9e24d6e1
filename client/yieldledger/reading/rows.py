"""Which rows count, and how they group by crop, season, attribute and unit."""

from collections.abc import Iterator

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.grid import FILL_IN, Grid
from yieldledger.reading.options import Context
from yieldledger.reading.roles import TIME, Roles, split_keys
from yieldledger.records.csv import unguard
from yieldledger.records.vocabulary import CROPS, HARVEST, TOTAL, label_key, meaning, slug

Labels = dict[str, str]

_POSITION = " position"  # No slug has a space.
_LAST_ROWS = 3


def chosen_rows(grid: Grid, context: Context) -> Grid:
    """Apply `--only`."""
    for header, wanted in context.options.only.items():
        if (at := grid.find(header)) is not None:
            column, key = grid.cells[:, at], label_key(wanted)
            spellings = [cell for cell in column.drop_nulls().unique() if label_key(cell) == key]
            grid = grid.rows_where(column.is_in(spellings))
            context.note(f"Read only the rows where {grid.header[at]} is {wanted}.")
    return grid


def check_one_table(grid: Grid, roles: Roles) -> None:
    """Refuse a second header, or a section's title, among the zones: what follows is other data."""
    if not roles.zone:
        return
    at = roles.zone[0]
    zones = grid.cells[:, at]
    titles = [
        text
        for text in zones.filter(grid.cells.select(_alone(grid, at)).to_series()).unique()
        if slug(text) in CROPS or meaning(slug(text)) in HARVEST
    ]
    is_title = pl.nth(at).is_in(titles) & _alone(grid, at) if titles else False
    starts = grid.cells.select((pl.nth(at) == grid.header[at]) | is_title).to_series()
    if starts.any():
        row = starts.arg_true()[0]
        raise InputError(
            f"{grid.place(grid.lines[row])}: {zones[row]!r} seems to begin another table.",
            "Remove the row. If it does, give that table its own sheet or file.",
        )


def _alone(grid: Grid, at: int) -> pl.Expr:
    """Say of each row whether its only cell is in one column."""
    others = pl.all().exclude(grid.cells.columns[at])
    return pl.nth(at).is_not_null() & pl.all_horizontal(True, others.is_null())


def rows_with_values(grid: Grid, roles: Roles, values: list[int]) -> Grid:
    """Leave out rows with no value, and footnotes: a lone sentence in the first column."""
    wanted = pl.any_horizontal(pl.nth(values).is_not_null())
    if 0 in values and (roles.zone or roles.keys):
        wanted &= ~(_alone(grid, 0) & pl.first().str.contains(r"\pL.* ").fill_null(False))
    return grid.rows_where(grid.cells.select(wanted).to_series())


def without_closing_totals(grid: Grid, roles: Roles, context: Context) -> Grid:
    """Leave out totals at the foot of the table that belong to no year, or to no attribute."""
    if not roles.keys:
        return grid
    times = [at for role, at in roles.keys.items() if role in TIME]
    placed = (
        pl.nth(times).str.contains(r"\d").fill_null(False)
        if times
        else pl.nth(list(set(roles.keys.values()))).is_not_null()
    )
    total = pl.any_horizontal(pl.nth(list({0, *times, *roles.zone})).str.contains(f"(?i){TOTAL}"))
    last = grid.cells.tail(_LAST_ROWS).select(total & ~pl.any_horizontal(placed)).to_series()
    lines = grid.lines.tail(_LAST_ROWS).filter(last).to_list()
    for line in lines:
        context.note(f"Left out the totals at {grid.place(line)}.")
    return grid.rows_where(~grid.lines.is_in(lines)) if lines else grid


def groups(
    table: pl.DataFrame, grid: Grid, roles: Roles, context: Context
) -> Iterator[tuple[Labels, pl.DataFrame]]:
    """Give each set of labels with its share of `table`, whose rows are the grid's."""
    wanted = ("crop", "season", "attribute", "unit", *split_keys(context))
    columns = {key: roles.keys[key] for key in wanted if key in roles.keys}
    if not columns:
        yield {}, table
        return
    labels = pl.DataFrame({key: grid.cells[:, at] for key, at in columns.items()})
    if grid.layout.crop and "crop" in labels and labels["crop"].n_unique() == 1:
        labels = labels.with_columns(pl.col("crop").str.extract(grid.layout.crop))
    numbered = labels.cast(pl.Categorical).with_row_index(_POSITION)
    grouped = numbered.group_by(labels.columns, maintain_order=True).all()
    limits.COLUMNS.check(grouped.height, f"The number of crops and attributes in {grid.source}")
    # A blank label is harmless only where there is nothing for it to be mistaken for.
    needed = [
        key
        for key in columns
        if key == "attribute" or (key != "unit" and grouped[key].drop_nulls().n_unique() > 1)
    ]
    table = table.rechunk()  # Or each group would do so.
    for row, positions in zip(grouped.drop(_POSITION).to_dicts(), grouped[_POSITION], strict=True):
        for key in needed:
            if not slug(row[key] or ""):
                place = grid.place(grid.lines[positions[0]], grid.header[columns[key]])
                raise InputError(f"{place}: the row has values but no {key}.", FILL_IN)
        yield {key: unguard(label) for key, label in row.items() if label}, table[positions]
