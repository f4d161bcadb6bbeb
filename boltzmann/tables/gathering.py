"""Gather the rows of a text file or a sheet into one rectangle."""

import struct
from array import array
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter

import numpy as np

from boltzmann.tables.cells import Block, Cells, Row, Vocabulary, check_size
from boltzmann.tables.delimited import Records
from boltzmann.tables.layout import Head, find_layout, n_filled
from boltzmann.tables.spelling import Lexicon
from boltzmann.wording import listed

# The layout is judged on this many rows, or on fewer if they hold this many cells.
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 25_000
_CELLS_BETWEEN_CHECKS = 2**20


def gather(records: Records | Iterator[Row], lexicon: Lexicon, header: bool | None) -> Cells:
    """Collect the data below the header. Only in a sheet may a row stop short."""
    is_sheet = not isinstance(records, Records)
    word, head = "row" if is_sheet else "line", _head(iter(records))
    if not any(n_filled(cells) for _, cells in head):
        raise ValueError("It is empty. Give a table with one row per example.")
    if is_sheet:
        longest = max(len(cells) for _, cells in head)
        head = [(number, cells + [""] * (longest - len(cells))) for number, cells in head]
    start, width, names = find_layout(head, lexicon, header, word)

    vocabulary = Vocabulary()
    pack = struct.Struct(f"<{width}I").pack
    packed = bytearray()
    numbers = array("q")
    short: dict[int, int] = {}  # The first line of each length below the width.
    rest = records.in_bulk(width) if isinstance(records, Records) else records
    n_checked = 0
    for record in chain(head[start:], rest):
        if (len(numbers) - n_checked) * width > _CELLS_BETWEEN_CHECKS:
            check_size(n_checked := len(numbers), width)
        if isinstance(record, Block):
            known = np.array([vocabulary[text] for text in record.texts], "<u4")
            packed += known.take(record.codes).data
            numbers.frombytes(np.arange(record.numbers.start, record.numbers.stop).tobytes())
            continue
        number, cells = record
        if len(cells) != width:
            if n_filled(cells[width:]):
                raise _ragged(word, number, len(cells), width)
            if len(cells) < width and not is_sheet and n_filled(cells):
                short.setdefault(len(cells), number)
            cells = [*cells[:width], *[""] * (width - len(cells))]
        found = itemgetter(*cells)(vocabulary)  # this and pack keep the work on each cell in C
        packed += pack(*found) if width > 1 else pack(found)
        numbers.append(number)
    check_size(len(numbers), width)

    texts = list(vocabulary)
    codes = np.frombuffer(packed, "<u4").reshape(-1, width)
    is_filled = np.array([bool(text.strip()) for text in texts])
    # Spreadsheets leave empty rows below a table, and empty columns beside it.
    n_rows = len(codes)
    while n_rows and not is_filled[codes[n_rows - 1]].any():
        n_rows -= 1
    if not n_rows:
        above = f" below the header ({listed(head[start - 1][1], 3)})" if names else ""
        raise ValueError(f"It has no rows of data{above}. Give at least one.")
    codes = codes[:n_rows].astype(np.min_scalar_type(len(texts))).T.copy()
    used = [
        column
        for column in range(width)
        if (names and names[column] is not None)
        or is_filled[codes[column, 0]]
        or is_filled[codes[column]].any()
    ]
    if names is None:  # Position is then all that identifies a column.
        used = list(range(used[0] if is_sheet else 0, used[-1] + 1))
    for length, number in short.items():
        if length <= used[-1]:
            raise _ragged(word, number, length, used[-1] + 1)
    if len(used) < width:
        codes, names = codes[used], names and [names[column] for column in used]
    return Cells(texts, codes, names, word, numbers)


def _head(records: Iterator[Row]) -> Head:
    head: Head = []
    n_cells = 0
    for number, cells in records:
        if not head or len(cells) > len(head[-1][1]):
            check_size(1, len(cells))
        head.append((number, list(cells)))
        n_cells += len(cells)
        if len(head) >= _SAMPLE_ROWS or (len(head) >= 20 and n_cells > _SAMPLE_CELLS):
            break
    return head


def _ragged(word: str, number: int, length: int, width: int) -> ValueError:
    cure = "Write NA in each missing cell, and delete notes among or below the data."
    if length > width:
        cure = "Delete the extra cells, or put quotes around a cell that holds the separator."
    count = "1 cell" if length == 1 else f"{length} cells"
    return ValueError(
        f"{word.capitalize()} {number} has {count}, but the table has {width}. {cure}"
    )
