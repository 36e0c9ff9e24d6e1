"""Institutions' files, as they are, into Tables. `reader.read` takes these steps in order.

1. `formats` opens a file, a folder or a frame as grids of text.
2. `layouts` cuts each grid into slices, which are runs of one attribute's cells:
   `headers` makes one row of headers, and knows an export by `exports`;
   `rows` leaves out what is no measurement, and `roles` says what each column is for;
   `row_times` and `zones` place each row, and `labels` groups the rows;
   `columns` says what each column holds, from the `headings` that it finds;
   `seasons` and `timeline` date each cell, and `yearly` gives a yearly figure to its year.
3. `values` makes a Table of each dataset's slices:
   `parts` splits the file by crop or season;
   `cells` reads numbers or text, with `numbers` for their style and `codes` for -999 and the like;
   `attributes` and `aggregates` describe them;
   `assembly` sets them side by side, and `repeats` leaves one figure for each cell;
   `weeks` has the file read again if its weeks turn out to be ISO's.
4. A step that can't be sure stops with the choices that would settle it, which `advice` tries.

Every step has the `context`: the `options`, what the dataset remembers, and the notes so far.
`times` is the one grammar of time, for cells and headers alike.
"""

import lazy_loader

# `__init__.pyi` lists the public names. Help needs ReadOptions, and must not wait for polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
