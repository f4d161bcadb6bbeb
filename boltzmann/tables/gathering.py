"""Gather the rows of a text file or a sheet into one rectangle."""

import struct
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.cpu.cell_codes import translate
from boltzmann.support.wording import listed
from boltzmann.tables.cells import Block, Cells, Row, Vocabulary, check_size
from boltzmann.tables.delimited import Records
from boltzmann.tables.layout import Head, find_layout, n_filled
from boltzmann.tables.spelling import Lexicon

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

    body = _Body(width)
    short: dict[int, int] = {}  # The first line of each length below the width.
    rest = records.in_bulk(width) if isinstance(records, Records) else records
    n_checked = 0
    for record in chain(head[start:], rest):
        if (len(body.numbers) - n_checked) * width > _CELLS_BETWEEN_CHECKS:
            check_size(n_checked := len(body.numbers), width)
        if isinstance(record, Block):
            body.add_block(record)
            continue
        number, cells = record
        # Where a blank is off, a sheet's blank row is an example with everything off.
        if is_sheet and lexicon.blank_is_off:
            above = body.numbers[-1] if body.numbers else head[start - 1][0] if names else number
            check_size(len(body.numbers) + number - above, width)
            for skipped in range(above + 1, number):
                body.add_row(skipped, [""] * width)
        if len(cells) != width:
            if n_filled(cells[width:]):
                raise _ragged(word, number, len(cells), width)
            if len(cells) < width and not is_sheet and n_filled(cells):
                short.setdefault(len(cells), number)
            cells = [*cells[:width], *[""] * (width - len(cells))]
        body.add_row(number, cells)
    check_size(len(body.numbers), width)

    texts, codes = list(body.vocabulary), body.codes()
    is_filled = np.array([bool(text.strip()) for text in texts])
    # Spreadsheets leave empty rows below a table, and empty columns beside it.
    n_rows = len(body.numbers)
    while n_rows and not is_filled[codes[:, n_rows - 1]].any():
        n_rows -= 1
    if not n_rows:
        where = f" below the header ({listed(head[start - 1][1], 3)})" if names else ""
        raise ValueError(f"It has no rows of data{where}. Give at least one.")
    numbers: Any = body.numbers
    if lexicon.blank_is_off:
        # Blank rows are then examples, unless they lack what every other row has, such as an id.
        in_use = np.flatnonzero(is_filled[codes].any(axis=0))
        if any(_is_like_ids(column[in_use], texts, is_filled, lexicon) for column in codes):
            codes, numbers = codes.take(in_use, axis=1), np.asarray(numbers)[in_use]
    else:
        codes = codes[:, :n_rows]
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


def _is_like_ids(
    codes: NDArray[Any], texts: list[str], is_filled: NDArray[np.bool_], lexicon: Lexicon
) -> bool:
    """Tell whether a column has no blank, and more values than a tick."""
    if not is_filled[codes].all():
        return False
    return len({lexicon.value(texts[code]) for code in np.unique(codes)} - {None}) > 1


class _Body:
    """The rows so far, as codes of as few bytes as their vocabulary allows."""

    def __init__(self, width: int) -> None:
        self.vocabulary, self.numbers, self._width = Vocabulary(), array("q"), width
        self._pack, self._rows = struct.Struct(f"<{width}I").pack, bytearray()
        self._pieces: list[NDArray[Any]] = []

    def add_row(self, number: int, cells: Sequence[str]) -> None:
        found = itemgetter(*cells)(self.vocabulary)  # this and pack keep the work on a cell in C
        self._rows += self._pack(*found) if self._width > 1 else self._pack(found)
        self.numbers.append(number)

    def add_block(self, block: Block) -> None:
        self._close_rows()
        known = np.array([self.vocabulary[text] for text in block.texts], np.uint32)
        self._pieces.append(np.empty(block.codes.shape, self.vocabulary.code_type))
        translate(self._pieces[-1].reshape(-1), known, block.codes.reshape(-1))
        self.numbers.frombytes(np.arange(block.numbers.start, block.numbers.stop).tobytes())

    def codes(self) -> NDArray[Any]:
        """Join the pieces into the shape (columns, rows)."""
        self._close_rows()
        out = np.empty((self._width, len(self.numbers)), self.vocabulary.code_type)
        return np.concatenate(self._pieces, axis=1, out=out)

    def _close_rows(self) -> None:
        rows, self._rows = np.frombuffer(self._rows, "<u4"), bytearray()
        self._pieces.append(rows.reshape(-1, self._width).astype(self.vocabulary.code_type).T)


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
