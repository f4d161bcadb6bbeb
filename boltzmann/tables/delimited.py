"""Split a text file into rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice
from typing import TextIO

from boltzmann.tables.bulk import split_block
from boltzmann.tables.cells import Block, Row
from boltzmann.tables.lines import Lines
from boltzmann.tables.spelling import Lexicon

SEPARATORS = ("\t", ";", ",", "|", " ")

# The separator is chosen from this many lines, or from fewer if they hold this many characters.
_SAMPLE_LINES, _FEWEST_SAMPLE_LINES = 200, 20
_SAMPLE_CHARACTERS = 50_000


class Records:
    """The rows of some lines, without the blank ones. Only those with quotes need `csv`."""

    def __init__(self, lines: Lines, separator: str, skipped: int, *, strict: bool) -> None:
        self._lines, self._separator, self._strict = lines, separator, strict
        self._number = skipped

    def __iter__(self) -> Iterator[Row]:
        for line in self._lines:
            yield from self._row_from(line)

    def in_bulk(self, width: int) -> Iterator[Row | Block]:
        """Yield the rest as blocks wherever the lines are plain enough, and otherwise as rows."""
        while text := self._lines.block():
            if block := split_block(text, self._number + 1, self._separator, width):
                self._number += len(block.numbers)
                yield block
                continue
            self._lines.put_back(io.StringIO(text, newline="").readlines())
            while self._lines.waiting:
                yield from self._row_from(next(self._lines))

    def _row_from(self, line: str) -> Iterator[Row]:
        number, separator = self._number + 1, self._separator
        if '"' not in line:
            self._number = number
            if line.strip() or (separator == "\t" and separator in line):
                yield number, line.rstrip("\r\n").split(None if separator == " " else separator)
            return
        lines = _unpadded(chain([line], self._lines), separator)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=self._strict)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise ValueError(
                f"The row that starts on line {number} cannot be split into cells ({error}). "
                'Close its quotation marks, and write one inside a cell as "".'
            ) from None
        self._number += reader.line_num
        yield number, cells


def text_records(file: TextIO, lexicon: Lexicon, separator: str | None, skip: int) -> Records:
    """Choose the separator, and return the rows after the first `skip` lines."""
    lines = Lines(file)
    head = _sample(islice(lines, skip, skip + _SAMPLE_LINES))
    if head and (declared := re.fullmatch(r"sep=([\t;,| ])[\r\n]*", head[0])):  # Excel's hint
        separator = separator or declared[1]
        head[0] = "\n"
    lines.put_back(head)
    return Records(lines, separator or _choose_separator(head, lexicon), skip, strict=True)


def _sample(lines: Iterator[str]) -> list[str]:
    taken, n_characters = [], 0
    for line in lines:
        taken.append(line)
        n_characters += len(line)
        if n_characters > _SAMPLE_CHARACTERS and len(taken) >= _FEWEST_SAMPLE_LINES:
            break
    return taken


def _unpadded(lines: Iterable[str], separator: str) -> Iterator[str]:
    if separator == " ":
        return (line.strip().replace("\t", " ") + "\n" for line in lines)
    # Strict reading catches an open quote that would swallow rows, but it also refuses padding
    # after a closing quote.
    padded = rf'("(?:[^"]|"")*+")(?: +(?=[{separator}]|\r?$))?'
    return (re.sub(padded, r"\1", line) if '" ' in line else line for line in lines)


def _choose_separator(lines: list[str], lexicon: Lexicon) -> str:
    """Pick the separator that turns the largest share of the cells into values.

    `csv.Sniffer` goes by regularity alone, so titles and decimal commas mislead it.
    """
    lines = [line for line in lines if line.strip()]
    if _is_one_column_with_decimal_commas(lines):
        return ";"
    text, shares = "".join(lines), dict.fromkeys(SEPARATORS, (0.0, 1))
    for mark in SEPARATORS:
        if mark in text or (mark.isspace() and re.search(r"[^\S\r\n]", text)):
            shares[mark] = _share_of_values(lines, mark, lexicon)
    splitting = [mark for mark in SEPARATORS[:-1] if shares[mark][1] > 1]
    best = max(splitting, key=lambda mark: shares[mark][0], default=None)
    # Spaces also occur inside cells, so they win only against nothing or against decimal commas.
    if shares[" "][1] > 1:
        if best is None and shares[" "][0] >= shares["\t"][0]:
            return " "
        if best == "," and shares[" "][0] == 1 > shares[","][0]:
            return " "
    return best or ","


def _is_one_column_with_decimal_commas(lines: list[str]) -> bool:
    numbers = [line for line in lines[1:] if "," in line]
    return (
        bool(numbers)
        and "," not in lines[0]
        and all(re.fullmatch(r"-?\d,0+", line.strip()) for line in numbers)
    )


def _share_of_values(lines: list[str], separator: str, lexicon: Lexicon) -> tuple[float, int]:
    """Return the share of values among the cells of the usual rows, and those rows' width."""
    rows: list[Sequence[str]] = []
    records = Records(Lines(io.StringIO("".join(lines), newline="")), separator, 0, strict=False)
    with suppress(ValueError):  # The wrong separator can make a cell too long.
        rows.extend(cells for _, cells in records)
    counted = [(len(row), len(row) - sum(map(lexicon.is_word, row))) for row in rows if any(row)]
    # Titles and the header say nothing about the values.
    counted = list(dropwhile(lambda row: not row[1], counted)) or counted
    if not counted:
        return 0.0, 0
    width = Counter(length for length, _ in counted[::-1]).most_common(1)[0][0]
    n_values = sum(n for length, n in counted if length == width)
    return n_values / sum(length for length, _ in counted), width
