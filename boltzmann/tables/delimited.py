"""Split a text file into rows of cells."""

import csv
import io
import re
from contextlib import suppress
from itertools import dropwhile, islice
from statistics import mode
from typing import IO, Any

import numpy as np

from boltzmann.support.arguments import require_memory
from boltzmann.support.wording import listed
from boltzmann.tables.cells import MAX_CELLS, Cells, check_limit
from boltzmann.tables.layout import SAMPLE_ROWS, data_of, sample_size
from boltzmann.tables.options import SEPARATORS, Options

MAX_LINE = 2**25
_LINE_END = r"(\r\n?|\n)"
# pandas would cut a cell short at a NUL, so a non-character stands in for it.
_NUL = "\uffff"
# Shorter runs of 0 and 1 may well be numbers.
_FEWEST_CLEAR_DIGITS = 4


def text_cells(file: IO[bytes], options: Options) -> Cells:
    """Split the lines below those to skip."""
    pieces, separator, skip = re.split(_LINE_END, _decoded(file)), options.separator, options.skip
    lines, ends = pieces[2 * skip :: 2] or [""], [*pieces[2 * skip + 1 :: 2], "\n"]
    check_limit(max(map(len, lines)), MAX_LINE, "characters in a line", "Give one row a line.")
    if declared := re.fullmatch(r"sep=([\t;,| ])", lines[0]):  # Excel's hint
        separator, lines[0] = separator or declared[1], ""
    if lines[0].startswith("```"):  # copied from Markdown
        lines = ["" if line.startswith("```") else line for line in lines]
    if separator is None:
        top = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
        top = top[: sample_size(max(map(len, top), default=0) // 2)]
        separator = "" if _are_runs_of_digits(top, options) else _best_separator(top, options)
    if separator == "":
        digits = (re.fullmatch(r'\s*"?([01?][^\s,;"]*)"?[\s,;]*', line) for line in lines)
        lines = [",".join(row[1]) if row else line for row, line in zip(digits, lines, strict=True)]
    _check_quotes(lines, separator or ",", skip + 1)
    return data_of(*_split(lines, ends, separator or ",", skip + 1), options)


def _decoded(file: IO[bytes]) -> str:
    from bs4 import UnicodeDammit

    content = file.read()
    n_bytes = 5 * len(content) + 150 * max(content.count(b"\n"), content.count(b"\r"))
    require_memory("The text", n_bytes, "Split the file.")
    # The byte-order mark decides, or else the first of these that fits. Latin-1 fits any bytes,
    # which rules out statistical guesses: they garble the few accented letters of a header.
    found = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "windows-1252", "latin-1"])
    text, marked = found.unicode_markup or "", found.detector.sniffed_encoding
    is_known = found.original_encoding in ([marked] if marked else ["utf-8", "windows-1252"])
    if not is_known or re.match(r"[^\0\r\n]*+\s*\0", text):
        raise ValueError(
            "It is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Save it as "
            "CSV UTF-8 or, if it is a workbook, an array or an archive, with that format's ending."
        )
    return text.replace("\0", _NUL)


def _are_runs_of_digits(lines: list[str], options: Options) -> bool:
    """Recognise rows such as 0101101, or raise if they could be one column of numbers."""
    rows = [line.strip(' \t,;"') for line in lines]
    runs = [row for row in rows if re.fullmatch(r"[01?]{2,}", row)]
    if (values := set(map(options.value, runs))) <= options.named:
        return False
    # Text above the first run may be a title. Below it, and among numbers, runs must prevail.
    n_numbers = sum(bool(re.match(r"[-+\d?]", row)) for row in rows)
    if 2 * len(runs) < max(n_numbers, len(rows) - rows.index(runs[0])):
        return False
    is_padded = any(run[0] == "0" for run in runs) and not values <= options.binary
    is_named = rows[0].isidentifier()  # as a column of ids would be
    if is_padded or (min(map(len, runs)) >= _FEWEST_CLEAR_DIGITS and not is_named):
        return True
    if len(set(map(len, runs))) > 1:
        return False
    raise ValueError(
        f"Its rows ({listed(runs, 3)}) could be numbers, or have one cell per digit. Pass "
        "separator=',' for one column of numbers, or separator='' for digits."
    )


def _best_separator(lines: list[str], options: Options) -> str:
    """Pick the separator that turns the largest share of the cells into values.

    `csv.Sniffer`, which pandas would use, goes by regularity alone, so titles and decimal commas
    mislead it.
    """
    commas = [line.strip() for line in lines if "," in line]
    if commas and "," not in lines[0] and all(re.fullmatch(r"-?\d,0+", line) for line in commas):
        return ";"  # one column, with decimal commas
    return max(SEPARATORS[:-1], key=lambda separator: _fitness(lines, separator, options))


def _fitness(lines: list[str], separator: str, options: Options) -> tuple[bool, float]:
    """Return whether a separator clearly splits the usual rows, and the share of values."""
    if separator == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The wrong separator can make a cell too long.
        rows.extend(filter(any, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    # Titles and the header say nothing about the values.
    rows = list(dropwhile(lambda row: all(map(options.is_word, filter(None, row))), rows)) or rows
    if not rows or ((width := mode(map(len, reversed(rows)))) == 1 and separator != ","):
        return False, 0
    values = [
        cell for row in rows if len(row) == width for cell in row if not options.is_word(cell)
    ]
    share = len(values) / sum(map(len, rows))
    # Spaces also occur inside cells, so they are clear only if they leave nothing but values.
    return width > 1 and (separator != " " or share == 1), share


def _split(lines: list[str], ends: list[str], separator: str, first: int) -> tuple[Cells, Any]:
    """Have pandas read all cells as one column, in which each line end is a cell too.

    Read as rows, a short row would be padded unseen, a title would set the width, and each of
    very many columns would have its own cost.
    """
    import pandas as pd

    text = "".join(map(f"{{}}{separator}{{}}{separator}".format, lines, ends))
    if separator == " ":
        text = text.replace("\t", " ")
    else:
        check_limit(text.count(separator) - len(lines), MAX_CELLS, "cells")
    cells = pd.read_csv(
        io.BytesIO(f"\n{separator}{text}".encode()),
        sep="\0",
        lineterminator=separator,
        header=None,
        dtype="category",
        na_filter=False,
        skipinitialspace=separator != " ",
        skip_blank_lines=separator == " ",
    )[0].array
    texts, codes = [each.replace(_NUL, "\0") for each in cells.categories.tolist()], cells.codes
    is_end = np.array([each in ("\n", "\r", "\r\n") for each in texts])[codes]
    lengths = np.diff(np.flatnonzero(is_end)) - 1
    numbers = np.arange(len(lengths))
    if len(lengths) < len(lines):  # Some cells in quotes span lines.
        n_breaks = np.array([len(re.findall(_LINE_END, each)) for each in texts], np.int32)
        numbers = n_breaks[codes].cumsum(dtype=np.int32)[is_end][:-1] - 1
        texts = [re.sub(f"[{separator}]{_LINE_END}[{separator}]", r"\1", each) for each in texts]
    in_use = np.array([bool(line.strip()) for line in lines])[numbers] | (lengths > 1)
    codes = codes[~is_end][in_use.repeat(lengths)]
    return Cells(texts, codes, "line", numbers[in_use] + first), lengths[in_use]


def _check_quotes(lines: list[str], separator: str, first: int) -> None:
    """Refuse an open quote, with which pandas would swallow the rows up to the next one."""
    text, end = "\n".join([*lines, ""]), r" \t\n" if separator == " " else rf"{separator}\n"
    cells = rf'(?: *+(?:"(?:[^"]++|"")*+" *|(?!")[^{end}]*+)[{end}])*+'
    if '"' in text and (sound := re.match(cells, text)) and sound.end() < len(text):
        number = first + text.count("\n", 0, sound.end())
        raise ValueError(
            f"The cell that starts on line {number} has an open or stray quotation mark. Close "
            'it at the end of the cell, and write one inside a cell as "".'
        )
