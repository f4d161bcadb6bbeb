"""Split a text file into rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice
from typing import TextIO

from boltzmann.tables.cells import Row
from boltzmann.tables.spelling import Lexicon

MAX_LINE = 2**25
SEPARATORS = ("\t", ";", ",", "|", " ")

# The separator is chosen from this many lines, or from fewer if they hold this many characters.
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 50_000


def text_records(file: TextIO, lexicon: Lexicon, separator: str | None, skip: int) -> Iterator[Row]:
    """Yield the rows after the first `skip` lines, without the blank lines."""
    lines = islice(_lines(file), skip, None)
    head: list[str] = []
    size = 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= _SAMPLE_LINES or (len(head) >= 20 and size > _SAMPLE_CHARACTERS):
            break
    if head and (declared := re.fullmatch(r"sep=([\t;,| ])[\r\n]*", head[0])):  # Excel's hint
        separator = separator or declared[1]
        head[0] = "\n"
    separator = separator or _choose_separator(head, lexicon)
    yield from _split(chain(head, lines), separator, skip, strict=True)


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


def _split(lines: Iterable[str], separator: str, skipped: int, *, strict: bool) -> Iterator[Row]:
    """Yield the rows that are not blank. Only those with quotes need the csv module."""
    lines = iter(lines)
    number = skipped
    for line in lines:
        number += 1
        if '"' in line:
            reader = csv.reader(
                _unpadded(chain([line], lines), separator),
                delimiter=separator,
                skipinitialspace=True,
                strict=strict,
            )
            try:
                yield number, next(reader)
            except csv.Error as error:
                raise ValueError(
                    f"The row that starts on line {number} cannot be split into cells ({error}). "
                    'Close its quotation marks, and write one inside a cell as "".'
                ) from None
            number += reader.line_num - 1
        elif line.strip() or (separator == "\t" and separator in line):
            yield number, _plain_cells(line.rstrip("\r\n"), separator)


def _plain_cells(line: str, separator: str) -> Sequence[str]:
    # Most large files have one character per cell, and then a slice holds all of the cells.
    cells = line[::2]
    if line[1::2] == separator * (len(cells) - 1) and separator not in cells and cells.isascii():
        return cells
    return line.split(None if separator == " " else separator)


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
    shares = {mark: _share_of_values(lines, mark, lexicon) for mark in SEPARATORS}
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
        rows.extend(cells for _, cells in _split(lines, separator, 0, strict=False))
    counted = [
        (len(row), sum(not lexicon.is_word(cell) for cell in row)) for row in rows if any(row)
    ]
    # Titles and the header say nothing about the values.
    counted = list(dropwhile(lambda row: not row[1], counted)) or counted
    if not counted:
        return 0.0, 0
    width = Counter(length for length, _ in counted[::-1]).most_common(1)[0][0]
    n_values = sum(n for length, n in counted if length == width)
    return n_values / sum(length for length, _ in counted), width
