"""Find the data among a file's cells: below the titles and the header, and within the margins."""

import re
from collections import Counter
from itertools import pairwise
from statistics import mode
from typing import Any

import numpy as np

from boltzmann.support.wording import listed
from boltzmann.tables.cells import Cells, check_size
from boltzmann.tables.options import Options
from boltzmann.tables.spelling import unescape

# The top of a table is this many rows, or fewer if they hold this many cells.
SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 20, 25_000


def sample_size(width: int) -> int:
    """Say how many of the first rows are enough to judge a table by."""
    return min(max(_SAMPLE_CELLS // (width + 1), _FEWEST_SAMPLE_ROWS), SAMPLE_ROWS)


def data_of(cells: Cells, lengths: Any, options: Options) -> Cells:
    """Cut out the data and name its columns. The codes are rows of these lengths, end to end."""
    texts, word, ends = [*cells.texts, ""], cells.row_word, lengths.cumsum()
    check_size(1, lengths.max(initial=0), len(texts))
    head = np.split(cells.codes, ends[: sample_size(lengths.max(initial=0))])[:-1]
    top = _Top([[texts[code] for code in row] for row in head], cells, options)
    start, names = top.find_header()

    lengths, numbers = lengths[start:], cells.row_numbers[start:]
    width = len(names) if names else top.width
    check_size(len(lengths), widest := lengths.max(initial=width))
    # The code -1, which fills up short rows, is the blank at the end of the texts.
    codes = np.full((len(lengths), widest), -1, np.min_scalar_type(-len(texts)))
    codes[np.arange(widest) < lengths[:, None]] = cells.codes[ends[-1] - lengths.sum() :]
    filled: Any = np.array([bool(text.strip()) for text in texts])[codes]
    if not (rows := filled.any(axis=1)).any():
        raise ValueError(f"It has no rows of data below {top.shown(start - 1)}. Give at least one.")

    # Spreadsheets leave empty columns beside a table, and empty rows below it.
    is_named = [name is not None for name in names or [None]]
    used = np.flatnonzero(filled[:, :width].any(axis=0) | is_named)
    is_ragged = filled[:, width:].any(axis=1) | (rows & (lengths <= used.max(initial=0)))
    if is_ragged[i := is_ragged.argmax()]:
        count = "1 cell" if lengths[i] == 1 else f"{lengths[i]} cells"
        raise ValueError(
            f"{word.title()} {numbers[i]} has {count}, but the table has {width}. Write NA in each "
            "missing cell, put quotes around a cell that holds the separator, and delete extra "
            "cells and any notes among or below the data."
        )
    if names is None:  # Position is then all that identifies a column.
        used = np.arange(used[0] if word == "row" else 0, used[-1] + 1)
    if not options.blank_is_off:
        rows[: np.flatnonzero(rows)[-1]] = True
    else:  # Blank rows are then examples, unless they lack what all others have, such as an id.
        full = codes[rows].T[filled[rows].all(axis=0)]
        shown = ({options.value(texts[code]) for code in np.unique(each)} for each in full)
        rows |= not any(len(values - {None}) > 1 for values in shown)
    names = names and [names[column] for column in used]
    return Cells(texts, codes[rows].T[used], word, numbers[rows], names, cells.remark)


class _Top:
    """The first rows of a table, and what its columns hold there."""

    def __init__(self, rows: list[list[str]], cells: Cells, options: Options) -> None:
        self.rows, self.options = rows, options
        self.word, self.numbers = cells.row_word, cells.row_numbers[: len(rows)].tolist()
        self.in_use = [i for i, row in enumerate(rows) if _filled(row)]
        if not self.in_use:
            raise ValueError("It is empty. Give a table with one row per example.")
        data = [row for row in rows if not options.binary.isdisjoint(map(options.value, row))]
        data = [row for row in rows if len(_filled(row)) > 1] if options.categorical else data
        self.width = mode(map(len, reversed(data or rows)))
        # The first row is the one in question, so it must not vouch for itself.
        below = [rows[i] for i in self.in_use if len(rows[i]) == self.width][1:]
        columns = ((options.value(row[i]) for row in below) for i in range(self.width))
        self.seen = [[value for value in column if value is not None] for column in columns]
        #: For each column that is mostly binary, the values that would fit in.
        self.expected = {
            i: options.with_partners(set(values))
            for i, values in enumerate(self.seen)
            if 2 * sum(value in options.binary for value in values) >= len(values) > 0
        }
        if options.categorical:
            self.expected = self._expected_levels()
        self.has_row_labels = bool(self.seen[0]) and 0 not in self.expected
        #: The last row above the data that does not look like data.
        self.last_text = -1
        for i in self.in_use:
            if self._is_text(rows[i]):
                self.last_text = i
            elif self._fits(rows[i]):
                break

    def find_header(self) -> tuple[int, list[str | None] | None]:
        """Return the first row of data and the names, or raise if there are two readings."""
        first = next((i for i in self.in_use if not self._is_title(i)), None)
        if first is None:
            return self.in_use[-1] + 1, None
        header = self.options.header
        if header is None and self._has_stored_names(self.in_use[0]):
            first, header = self.in_use[0], True
        if header is None:
            header, fits = first == self.last_text, self._fits(self.rows[first])
            if first < self.last_text:
                raise ValueError(
                    f"Both {self.shown(first)} and {self.shown(self.last_text)} hold text where "
                    "data is expected. Keep one header: delete the other row, or pass skip= with "
                    f"the number of {self.word}s above the header."
                )
            if self.options.categorical:
                is_doubtful = self._is_doubtful(first, header)
            else:
                is_doubtful = not header and not all(fits)
            if is_doubtful or (not header and not fits and self._is_lone(self.rows[first])):
                raise ValueError(
                    f"The cells of {self.shown(first)} could be a header or data. Pass "
                    f"header=True or header=False or, for a title, skip={self.numbers[first]}."
                )
        if header:
            return first + 1, self._names(first)
        # Empty rows belong to the title if there is one, and otherwise to the data.
        return 0 if first == self.in_use[0] else first, None

    def _has_stored_names(self, i: int) -> bool:
        """Tell a header of our own, in which an escaped name such as ``-`` can equal a value."""
        is_escaped = any(cell.startswith("'") for cell in self.rows[i])
        return is_escaped and list(map(unescape, self.rows[i])) == list(self.options.coding or ())

    def _expected_levels(self) -> dict[int, Any]:
        """Let each column whose values repeat expect any value that does, or any stored level."""
        value, stored = self.options.value, self.options.levels
        if levels := {value(str(label)) for labels in stored.values() for label in labels}:
            return dict.fromkeys(range(self.width), levels)
        # Neither a header nor its copy further down may vouch for it.
        rows = [row for row in self.rows if len(row) == self.width and len(_filled(row)) > 1]
        others = [list(map(value, row)) for row in rows if row != rows[0]]
        counts = Counter(
            (i, each) for row in others for i, each in enumerate(row) if each is not None
        )
        repeated = [key for key, count in counts.items() if count > 1]
        return dict.fromkeys((i for i, _ in repeated), frozenset(each for _, each in repeated))

    def _is_doubtful(self, first: int, is_header: bool) -> bool:
        """Tell whether the first row of a categorical table could as well be the other thing."""
        if is_header:  # but in so small a table, rows of data look like names too
            later = (self.rows[i] for i in self.in_use if i > first)
            odd = (row for row in later if row != self.rows[first] and self._is_text(row))
            return not self.options.levels and any(
                len(self._fits(row)) > 1 and not any(self._fits(row)) for row in odd
            )
        values, fits = list(map(self.options.value, self.rows[first])), self._fits(self.rows[first])
        counts = [list(range(start, start + max(3, self.width))) for start in (0, 1)]
        return values in counts or 3 * fits.count(False) > len(fits)

    def shown(self, i: int) -> str:
        """Point to a row in a message."""
        return f"{self.word} {self.numbers[i]} ({listed(self.rows[i], 4)})"

    def _fits(self, row: list[str]) -> list[bool]:
        """Tell for each cell that can be judged whether it looks like the data below it."""
        fits = []
        for i, value in enumerate(map(self.options.value, row[: self.width])):
            if value is not None and i in self.expected:
                fits.append(value in self.expected[i])
            elif value is not None and not self.expected:  # The aim is then a message that says so.
                fits.append(not self.options.is_word(row[i]) or value in self.seen[i])
        return fits

    def _is_text(self, row: list[str]) -> bool:
        """Tell whether a row is a comment, a title or names."""
        if self._comment(row) is not None:
            return True
        if len(row) != self.width and any(map(self.options.is_word, row)):
            return True
        fits, values = self._fits(row), [self.options.value(cell) for cell in _filled(row)]
        numbers = [value for value in values if isinstance(value, float)]
        # Numbers pass for names only if they count upwards, as years and pandas's 0, 1, 2 do.
        counts = len(numbers) >= 3 and all(a < b for a, b in pairwise(numbers))
        if fits.count(False) > fits.count(True):
            return counts or any(isinstance(value, str) for value in values)
        return counts and values == list(range(len(values))) and not all(fits)

    def _is_title(self, i: int) -> bool:
        """Tell whether a row at the top is to be passed over."""
        row, header, last = self.rows[i], self.options.header, self.last_text
        if (comment := self._comment(row)) is not None:
            # numpy.savetxt writes the header as a comment.
            if header is not None:
                return not (header and len(comment) == self.width > 1)
            return i < last or len(comment) != self.width or ":" in "".join(comment)
        if header is not None:
            return self._is_lone(row) and (header or len(row) != self.width)
        if i > last or self._is_lone(row):
            return i <= last
        if i == last:
            return len(row) != self.width and self._is_set_off(i)
        if len(row) < self.width or _filled(row[self.width :]):
            return True
        # A title has fewer cells than the header. A header above a row of units has not.
        names = self._comment(self.rows[last]) or self.rows[last]
        is_sparser = len(_filled(row)) < len(_filled(names))
        return (is_sparser or self._is_set_off(i)) and not self._is_title(last)

    def _comment(self, row: list[str]) -> list[str] | None:
        """Return a comment's cells without its mark, or None if the row is no comment."""
        if mark := re.match(r"#+\s+(?=\S)", row[0]):
            return [row[0][mark.end() :], *row[1:]]
        # Above row labels, such as a counter, "#" is its name.
        is_name = len(row) == self.width and self.has_row_labels
        return row[1:] if row[0] == "#" and not is_name else None

    def _is_lone(self, row: list[str]) -> bool:
        """Recognise one text, with nothing but empty columns to its left."""
        # Above a single column, one text is its name.
        if len(texts := _filled(row)) != 1 or self.width == 1 or sum(map(bool, self.seen)) == 1:
            return False
        return self.options.is_word(texts[0]) and not any(self.seen[: row.index(texts[0])])

    def _is_set_off(self, i: int) -> bool:
        """Tell whether a blank line follows a row, as it does a title."""
        numbers = (n for n, row in zip(self.numbers, self.rows, strict=True) if row != [""])
        steps = {a: b - a for a, b in pairwise(numbers)}
        n_lines = 1 + "".join(self.rows[i]).count("\n")
        # Blank lines mean nothing in a file that has one after every row.
        return 1 in steps.values() and steps.get(self.numbers[i], 0) > n_lines

    def _names(self, i: int) -> list[str | None]:
        """Give each column its name, or raise if the header has too few."""
        row = self._comment(self.rows[i]) or self.rows[i]
        names = [unescape(cell) if cell.strip() else None for cell in row]
        below = (each for each in self.rows[i + 1 :] if len(each) == self.width)
        if not any(_filled(each[len(row) :]) for each in below):
            return names + [None] * (self.width - len(row))
        if len(row) == self.width - 1 and self.has_row_labels:
            return [None, *names]  # R leaves the row names out of the header.
        raise ValueError(
            f"The header on {self.word} {self.numbers[i]} has {len(row)} cells, but the rows have "
            f"{self.width}. Name every column or, if that is a title, pass skip={self.numbers[i]}."
        )


def _filled(cells: list[str]) -> list[str]:
    return list(filter(str.strip, cells))
