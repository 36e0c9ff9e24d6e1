"""One synthetic table, written in generated ways, gives its own cells or a stop: never others."""

import csv
import io
import random
from dataclasses import dataclass, field
from datetime import date
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from yieldledger import InputError, ReadOptions, Upload
from yieldledger.reading import read

ENGLISH = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
FRENCH = "janv. févr. mars avril mai juin juil. août sept. oct. nov. déc.".split()  # noqa: SIM905
MEASURES = [
    ("Rain (mm)", "mm"),
    ("Pluie (0.1 mm)", "0.1 mm"),
    ("rain_mm_day", "mm/day"),
    ("Production (million tonnes)", "million t"),
    ("Superficie ('000 ha)", "1000 ha"),
    ("Rendement (kg/ha)", "kg/ha"),
]
NUMBER_STYLES = [("point", ""), ("comma", ""), ("point", ","), ("comma", "."), ("comma", " ")]


@dataclass
class Written:
    """A file, the cells that it was written from, and what its author would answer if asked."""

    upload: Upload
    cells: dict
    unit: str
    answers: dict = field(default_factory=dict)


def spelt(figure, style):
    mark, between = style
    text = f"{figure:,.3f}".rstrip("0").rstrip(".")
    return text.translate(str.maketrans({",": between, ".": "." if mark == "point" else ","}))


def time_columns(draw, step, answers):
    """Choose how to write a time: give the keys' headers, and each time's cells under them."""
    names = draw.choice([ENGLISH, FRENCH])
    month = draw.choice([lambda t: names[t.month - 1], lambda t: str(t.month)])
    if step == "year":
        label = draw.choice(["{1}", "{0}/{2:02}", "{0}-{2:02}", "{0}-{1}"])
        answers["harvest_year"] = "second"
        header = draw.choice(["year", "Campagne", "Date", "Période"])
        return [header], lambda t: [label.format(t.year - 1, t.year, t.year % 100)]
    if step == "month":
        ways = [
            (["year", "month"], lambda t: [t.year, month(t)]),
            (["date"], lambda t: [f"{t:%Y-%m}"]),
            (["Mois"], lambda t: [f"{names[t.month - 1]} {t.year}"]),
            (["period"], lambda t: [f"{t.year}M{t:%m}"]),
        ]
        return draw.choice(ways)
    answers["date_order"] = order = draw.choice(["dmy", "mdy"])
    pattern = draw.choice(
        ["%Y-%m-%d", "%Y%m%d", "%d %b %Y", *["%d/%m/%Y" if order == "dmy" else "%m/%d/%y"] * 2]
    )
    ways = [
        (["date"], lambda t: [t.strftime(pattern)]),
        (["date"], lambda t: [t.strftime(pattern)]),
        (["year", "month", "day"], lambda t: [t.year, month(t), t.day]),
        (["year", "DOY"], lambda t: [t.year, t.timetuple().tm_yday]),
    ]
    if step == "dekad":
        ways += [
            (["year", "month", "dekad"], lambda t: [t.year, month(t), f"D{t.day // 10 + 1}"]),
            (["Année", "Décade"], lambda t: [t.year, t.month * 3 - 2 + t.day // 10]),
        ] * 2
    return draw.choice(ways)


def written(seed):
    draw = random.Random(seed)
    step = draw.choice(["year", "month", "month", "dekad", "day"])
    first_year, first_month = draw.choice([1999, 2005, 2010, 2019]), draw.choice([1, 5, 11, 12])
    days = {"dekad": [1, 11, 21], "day": draw.choice([[1, 2], [12, 13, 28]])}.get(step, [1])
    months = [0] if step == "year" else range(first_month - 1, first_month + draw.randint(0, 2))
    moments = [
        date(year + month // 12, month % 12 + 1, day)
        for year, month, day in product(
            range(first_year, first_year + draw.randint(1, 2)), months, days
        )
    ]
    zones = draw.sample(["Thiès", "Kolda", "Saint-Louis"], 2)
    scale = draw.choice([1, 1000, 1000, 1_000_000])
    figures = {
        key: draw.randint(1001, 2_000_000) * scale / 1e6 // 0.001 / 1000
        for key in product(zones, moments)
    }
    figures = {
        key: round(figure if scale < 1e6 else figure // 10, 3) for key, figure in figures.items()
    }
    measure, unit = draw.choice(MEASURES)
    style = draw.choice(NUMBER_STYLES)
    answers = {"decimal": style[0], "attribute": measure}
    keys, key_cells = time_columns(draw, step, answers)

    # Any of the time's last fields may run across, or the year, or the zones.
    across = draw.choice(
        [[], [], [0], *(list(range(at, len(keys))) for at in range(len(keys))), "zones"]
    )
    by_harvest = across != "zones" and 1 in across and 0 not in across and "DOY" not in keys
    crosses = by_harvest and months[-1] > 11
    answers["year_is"] = "harvest" if crosses else "calendar"
    rows, headers = {}, {}
    for (zone, moment), figure in figures.items():
        fields = [str(text) for text in key_cells(moment)]
        if crosses:
            fields[0] = str(moment.year + (moment.month >= first_month))
        if across == "zones":
            row, column = tuple(fields), (zone,)
        else:
            row = (zone, *(text for at, text in enumerate(fields) if at not in across))
            column = tuple(as_header(keys[at], fields[at]) for at in across)
        headers[column] = None
        rows.setdefault(row, {})[column] = spelt(figure, style)
    if across == "zones":
        left, answers["zones_across"] = keys, True
    else:
        left = [
            draw.choice(["zone", "Station"]),
            *(k for at, k in enumerate(keys) if at not in across),
        ]
    lines = header_rows(draw, left, list(headers), measure)
    lines += [[*row, *(own.get(column, "") for column in headers)] for row, own in rows.items()]
    if draw.random() < 0.3:
        lines = [["Synthetic survey"], [], *lines, [], ["Source: nobody"]]
    # A file with commas between its cells has no points between its thousands.
    text, separator = io.StringIO(), draw.choice(";\t" if style[1] == "." else ",;\t")
    csv.writer(text, delimiter=separator).writerows(lines)
    content = text.getvalue().encode(draw.choice(["utf-8", "cp1252", "utf-16"]))
    period = {"year": "", "month": "%m"}.get(step, "%m-%d")
    cells = {(zone, t.year, t.strftime(period)): figure for (zone, t), figure in figures.items()}
    return Written(Upload("data.csv", content), cells, unit, answers)


def as_header(key, text):
    """A bare number in a header needs a word that says what it counts."""
    if key in ("day", "DOY", "Décade"):
        return f"{key} {text}"
    return ENGLISH[int(text) - 1] if key == "month" and text.isdecimal() else text


def header_rows(draw, left, columns, measure):
    if columns == [()]:
        return [[*left, measure]]
    if len(columns[0]) == 1 or draw.random() < 0.5:
        return [[*left, *map(" ".join, columns)]]
    rows = []
    for level in range(len(columns[0])):
        before = [(), *columns]
        own = [
            c[level] * (c[: level + 1] != b[: level + 1])
            for b, c in zip(before, columns, strict=False)
        ]
        rows.append([*([""] * len(left) if level else left), *own])
    return rows


def cells_and_unit(file, options):
    (reading,) = read(file.upload, options)
    table = reading.table
    ((_, attribute),) = table.description.attributes.items()
    cells = {(table.names[zone], *time): value for zone, *time, value in table.frame.rows()}
    return cells, attribute.unit


def true_choices(file, choices):
    """The choices that the file's author would recognise as true of it."""
    for choice in choices:
        answer = (file.answers | {"figures": "dated"}).get(choice.option)
        if answer and choice.value in (None, answer):
            yield choice, answer
        elif choice.key == "month" and "harvest_year" not in file.answers:
            yield choice, None


@given(st.integers(0, 2**32))
def test_a_table_gives_its_own_cells_or_a_stop_that_names_the_cause(seed):
    file = written(seed)
    for options in (ReadOptions(), ReadOptions(attribute=file.answers["attribute"])):
        try:
            found = cells_and_unit(file, options)
        except InputError as error:
            stopped = error.message
        else:
            assert found == (file.cells, file.unit)
            continue
        assert stopped.startswith(("data.csv", "An option has no effect on data.csv"))


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_following_the_advice_leads_to_the_right_cells(seed):
    file = written(seed)

    def follow(options):
        try:
            found = cells_and_unit(file, options)
        except InputError as error:
            choices, said = error.problem.values.get("choices", []), str(error)
        else:
            assert found == (file.cells, file.unit)
            return
        true = list(true_choices(file, choices))
        assert true, said
        for choice, typed in true:
            assert choice.flag in said
            follow(choice.applied(options, typed))

    follow(ReadOptions())
