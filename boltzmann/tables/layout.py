"""Tell the title, the header and the data apart at the top of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from boltzmann.support.wording import listed
from boltzmann.tables.spelling import Lexicon, Value, unescape

# The top of a table is this many rows, or fewer if they hold this many cells.
SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 20, 25_000


class Layout(NamedTuple):
    """Where the data starts among the first rows, and the names of its columns."""

    start: int
    width: int
    names: list[str | None] | None


def sample_size(lengths: Any) -> int:
    """Say how many of the first rows, of these lengths, are enough to judge a table by."""
    n_rows = int(np.searchsorted(np.cumsum(lengths[:SAMPLE_ROWS]), _SAMPLE_CELLS, "right")) + 1
    return min(max(n_rows, _FEWEST_SAMPLE_ROWS), SAMPLE_ROWS, len(lengths))


def n_filled(cells: Sequence[str]) -> int:
    """Count the cells that are not empty."""
    return sum(map(bool, map(str.strip, cells)))


class Top:
    """The first rows of a table, with their numbers. `word` is what the file calls a row."""

    def __init__(
        self, rows: list[list[str]], numbers: list[int], lexicon: Lexicon, word: str
    ) -> None:
        self.rows, self.numbers, self.lexicon, self.word = rows, numbers, lexicon, word
        self.places = [f"{word} {number}" for number in numbers]
        data = [row for row in self.rows if not lexicon.binary.isdisjoint(map(lexicon.value, row))]
        self.width = Counter(map(len, (data or self.rows)[::-1])).most_common(1)[0][0]
        # The first row is the one in question, so it must not vouch for itself.
        below = [row for row in self.rows if len(row) == self.width and n_filled(row)][1:]
        self.seen: list[Counter[Value]] = [
            Counter(map(lexicon.value, column)) for column in zip(*below, strict=True)
        ] or [Counter() for _ in range(self.width)]
        self.expected: dict[int, set[Value]] = {}
        for column, counts in enumerate(self.seen):
            del counts[None]
            n_binary = sum(n for value, n in counts.items() if value in lexicon.binary)
            if n_binary and 2 * n_binary >= counts.total():
                self.expected[column] = lexicon.with_partners(set(counts))

    def layout(self, header: bool | None) -> Layout:
        """Find the header and the data, or raise if the rows can be read in two ways."""
        if header is not None:
            return self._as_told(header)
        named: list[int] = []  # The rows that have something other than data in them.
        for i, row in enumerate(self.rows):
            if self._uncommented(row) is not None:
                named.append(i)
                continue
            fitting, foreign = self._tally(row)
            if len(row) != self.width and any(map(self.lexicon.is_word, row)):
                named.append(i)
            elif foreign > fitting or self._is_numbering(row):
                if not self._could_be_names(row):
                    if named:
                        break
                    raise self._unclear(i, "a header or data")
                named.append(i)
            elif fitting:
                if foreign and not any(self._is_full(self.rows[j]) for j in named):
                    raise self._unclear(i, "a header or data")
                break
        if named and (names := self._names(named)) is not None:
            return Layout(named[-1] + 1, max(self.width, len(names)), names)
        return Layout(self._first_without_header(named[-1] + 1 if named else 0), self.width, None)

    def _as_told(self, header: bool) -> Layout:
        for i, row in enumerate(self.rows):
            comment = self._uncommented(row)
            if header and comment is not None and len(comment) == self.width > 1:
                return Layout(i + 1, self.width, self._fitted(i, comment))
            is_title = self._is_lone(row) and (header or len(row) != self.width)
            if comment is not None or is_title or not n_filled(row):
                continue
            if not header:
                return Layout(i, self.width, None)
            names = self._fitted(i, row)
            return Layout(i + 1, max(self.width, len(names)), names)
        return Layout(len(self.rows), self.width, None)

    def _uncommented(self, row: list[str]) -> list[str] | None:
        """Return a comment's cells without its mark, or None if the row is no comment."""
        if mark := re.match(r"#+\s+(?=\S)", row[0]):
            return [row[0][mark.end() :], *row[1:]]
        # Above a column that is not binary, such as a counter, "#" is its name.
        is_name = len(row) == self.width and 0 not in self.expected and bool(self.seen[0])
        return row[1:] if row[0] == "#" and not is_name else None

    def _tally(self, row: list[str]) -> tuple[int, int]:
        """Count the cells that look like the data below them, and those that do not."""
        values = [self.lexicon.value(cell) for cell in row[: self.width]]
        if self.expected:
            fits = [
                values[column] in expected
                for column, expected in self.expected.items()
                if column < len(values) and values[column] is not None
            ]
        else:  # No column is binary yet, and the aim is a message that says so.
            fits = [
                not self.lexicon.is_word(cell) or value in seen
                for cell, value, seen in zip(row, values, self.seen, strict=False)
                if value is not None
            ]
        return sum(fits), len(fits) - sum(fits)

    def _is_numbering(self, row: list[str]) -> bool:
        """Recognise 0, 1, 2, ..., which pandas writes above columns that have no names."""
        cells = [cell.strip() for cell in row[1 if not row[0] else 0 :]]
        return (
            len(cells) >= 3
            and all(cell == str(i) for i, cell in enumerate(cells))
            and self._tally(row)[1] > 0
        )

    def _could_be_names(self, row: list[str]) -> bool:
        """Numbers pass for names only if they count upwards, as years and channels do."""
        values = [value for cell in row if (value := self.lexicon.value(cell)) is not None]
        numbers = [value for value in values if isinstance(value, float)]
        if len(numbers) < len(values):
            return True
        return len(numbers) >= 3 and all(a < b for a, b in pairwise(numbers))

    def _is_lone(self, row: list[str]) -> bool:
        """Recognise a title: one text, with nothing but empty columns to its left."""
        # Above a single column, one text is its name.
        if n_filled(row) != 1 or self.width == 1 or sum(map(bool, self.seen)) == 1:
            return False
        column = next(i for i, cell in enumerate(row) if cell.strip())
        return self.lexicon.is_word(row[column]) and not any(self.seen[:column])

    def _is_full(self, row: list[str]) -> bool:
        """Tell whether a row has the shape of a header."""
        return (
            len(row) >= self.width
            and not n_filled(row[self.width :])
            and not self._is_lone(row)
            and self._uncommented(row) is None
        )

    def _names(self, named: list[int]) -> list[str | None] | None:
        """Read the last row above the data as the header, or return None if it is a title."""
        last = named[-1]
        row = self.rows[last]
        full = [i for i in named[:-1] if self._is_full(self.rows[i])]
        comment = self._uncommented(row)
        if comment is not None:
            # numpy.savetxt writes the header as a comment.
            is_title = len(comment) != self.width or any(":" in cell for cell in comment)
            row = comment
        else:
            is_title = self._is_lone(row) or (len(row) != self.width and self._is_set_off(last))
        for i in full:
            # A title has fewer cells than the header. A header above a row of units has not.
            many = n_filled(self.rows[i]) >= n_filled(row)
            if is_title or (many and not self._is_set_off(i)):
                raise ValueError(
                    f"Both {self.places[i]} ({listed(self.rows[i], 3)}) and {self.places[last]} "
                    f"({listed(row, 3)}) hold text where data is expected. Keep one header: "
                    "delete the other row, or pass skip= with the number of "
                    f"{self.word}s above the header."
                )
        return None if is_title else self._fitted(last, row)

    def _is_set_off(self, i: int) -> bool:
        """Tell whether a blank line follows a row, as it does a title."""
        if i + 1 == len(self.rows):
            return False
        if self.rows[i + 1] == [""] and self.width > 1:
            return True
        gap = self.numbers[i + 1] - self.numbers[i] - sum(cell.count("\n") for cell in self.rows[i])
        # Blank lines mean nothing in a file that has one after every row.
        return gap > 1 and any(b - a == 1 for a, b in pairwise(self.numbers))

    def _fitted(self, i: int, row: list[str]) -> list[str | None]:
        """Give each column its name, or raise if the header has too few."""
        names = [unescape(cell) if cell.strip() else None for cell in row]
        if any(self.seen[len(row) :]):
            if len(row) == self.width - 1 and 0 not in self.expected:
                return [None, *names]  # R leaves the row names out of the header.
            raise ValueError(
                f"The header on {self.places[i]} has {len(row)} cells ({listed(row, 3)}), but "
                f"the rows have {self.width}. Name every column or, if that is a title, pass "
                f"skip={self.numbers[i]}."
            )
        return names + [None] * (self.width - len(names))

    def _first_without_header(self, start: int) -> int:
        for i, row in enumerate(self.rows[start:], start):
            if not n_filled(row):
                continue
            if self._is_lone(row) and not any(
                self.lexicon.value(cell) in seen and seen[self.lexicon.value(cell)] > (i > 0)
                for cell, seen in zip(row, self.seen, strict=False)
            ):
                raise self._unclear(i, "a title or a row whose values are all missing")
            break
        # Empty rows belong to the title if there is one, and otherwise to the data.
        while 0 < start < len(self.rows) and not n_filled(self.rows[start]):
            start += 1
        return start

    def _unclear(self, i: int, readings: str) -> ValueError:
        other = f"skip={self.numbers[i]}" if "title" in readings else "header=True"
        return ValueError(
            f"{self.places[i].capitalize()} ({listed(self.rows[i], 6)}) could be {readings}. "
            f"Pass {other} if it is the former, or header=False if it is data."
        )
