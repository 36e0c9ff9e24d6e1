"""Small files, and what the reader makes of them."""

import pytest
import xlsxwriter

from yieldledger.errors import InputError
from yieldledger.reading import ReadOptions, read


def table_of(source, known=None, **options):
    (reading,) = read(source, ReadOptions(**options), lambda part: None if part else known)
    return reading.table


def cells_of(table):
    """Each cell, by its zone's name, its year, its period and its attribute."""
    return {
        (table.names[row["zone"]], row["year"], row["period"], name): value
        for row in table.frame.to_dicts()
        for name, value in list(row.items())[3:]
        if value is not None
    }


def cells(source, known=None, **options):
    return cells_of(table_of(source, known, **options))


def values(source, known=None, **options):
    return [value for _, value in sorted(cells(source, known, **options).items())]


def notes(source, **options):
    """What the preview says of how the file was read, with its guesses."""
    reading = read(source, ReadOptions(**options))[0]
    return "\n".join(map(str, (*reading.notes, *reading.guesses)))


def stop(source, known=None, **options):
    with pytest.raises(InputError) as caught:
        read(source, ReadOptions(**options), lambda part: None if part else known)
    return caught.value


def refusal(source, known=None, **options):
    return str(stop(source, known, **options))


def offered(source, known=None, **options):
    """The flags that a stop offers."""
    return [choice.flag for choice in stop(source, known, **options).problem.values["choices"]]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path
