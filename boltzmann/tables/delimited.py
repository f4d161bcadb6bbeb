"""Split a text file into rows of cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice
from typing import TextIO

from boltzmann.tables.bulk import split_block
from boltzmann.tables.cells import Block, Row
from boltzmann.tables.spelling import Lexicon

MAX_LINE = 2**25
SEPARATORS = ("\t", ";", ",", "|", " ")

# The separator is chosen from this many lines, or from fewer if they hold this many characters.
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 50_000
_BLOCK_LINES, _BLOCK_CHARACTERS = 2**14, 2**17


class Records:
    """The rows of some lines, without the blank ones. Only those with quotes need `csv`."""

    def __init__(self, lines: Iterable[str], separator: str, skipped: int, *, strict: bool) -> None:
        self._source, self._separator, self._strict = iter(lines), separator, strict
        self._number = skipped
        self._waiting: deque[str] = deque()

    def __iter__(self) -> Iterator[Row]:
        while (line := self._next_line()) is not None:
            yield from self._row_from(line)

    def in_bulk(self, width: int) -> Iterator[Row | Block]:
        """Yield the rest as blocks wherever the lines are plain enough, and otherwise as rows."""
        while lines := _take(self._source, _BLOCK_LINES, 1, _BLOCK_CHARACTERS):
            if block := split_block(lines, self._number + 1, self._separator, width):
                self._number += len(lines)
                yield block
                continue
            self._waiting.extend(lines)
            while self._waiting:
                yield from self._row_from(self._waiting.popleft())

    def _next_line(self) -> str | None:
        return self._waiting.popleft() if self._waiting else next(self._source, None)

    def _row_from(self, line: str) -> Iterator[Row]:
        number, separator = self._number + 1, self._separator
        if '"' not in line:
            self._number = number
            if line.strip() or (separator == "\t" and separator in line):
                yield number, line.rstrip("\r\n").split(None if separator == " " else separator)
            return
        lines = _unpadded(chain([line], iter(self._next_line, None)), separator)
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
    lines = islice(_lines(file), skip, None)
    head = _take(lines, _SAMPLE_LINES, 20, _SAMPLE_CHARACTERS)
    if head and (declared := re.fullmatch(r"sep=([\t;,| ])[\r\n]*", head[0])):  # Excel's hint
        separator = separator or declared[1]
        head[0] = "\n"
    separator = separator or _choose_separator(head, lexicon)
    return Records(chain(head, lines), separator, skip, strict=True)


def _take(lines: Iterator[str], most: int, fewest: int, n_characters: int) -> list[str]:
    taken = []
    for line in islice(lines, most):
        taken.append(line)
        n_characters -= len(line)
        if n_characters < 0 and len(taken) >= fewest:
            break
    return taken


def _lines(file: TextIO) -> Iterator[str]:
    try:
        while line := file.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise ValueError(
                    f"A line is longer than {MAX_LINE:,} characters, which is the limit. "
                    "Put each example on a line of its own."
                )
            yield line
    except UnicodeDecodeError:
        raise ValueError(
            "It is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx, .npy or .npz with that "
            "ending."
        ) from None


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
    with suppress(ValueError):  # The wrong separator can make a cell too long.
        rows.extend(cells for _, cells in Records(lines, separator, 0, strict=False))
    counted = [(len(row), len(row) - sum(map(lexicon.is_word, row))) for row in rows if any(row)]
    # Titles and the header say nothing about the values.
    counted = list(dropwhile(lambda row: not row[1], counted)) or counted
    if not counted:
        return 0.0, 0
    width = Counter(length for length, _ in counted[::-1]).most_common(1)[0][0]
    n_values = sum(n for length, n in counted if length == width)
    return n_values / sum(length for length, _ in counted), width
