"""Split a text file into rows of cells."""

import io
import re
from typing import IO

import numpy as np

from boltzmann.support.arguments import require_memory
from boltzmann.tables.cells import MAX_CELLS, Cells, check_limit
from boltzmann.tables.gathering import Records, gather
from boltzmann.tables.separators import choose_separator
from boltzmann.tables.spelling import Lexicon

MAX_LINE = 2**25
_LINE_END = r"(\r\n?|\n)"
# pandas would cut a cell short at a NUL, so a non-character stands in for it.
_NUL = "\uffff"


def text_cells(
    file: IO[bytes],
    lexicon: Lexicon,
    header: bool | None = None,
    skip: int = 0,
    separator: str | None = None,
) -> Cells:
    """Read the table below the first `skip` lines."""
    pieces = re.split(_LINE_END, _decoded(file))
    lines, ends = pieces[2 * skip :: 2] or [""], [*pieces[2 * skip + 1 :: 2], "\n"]
    check_limit(max(map(len, lines)), MAX_LINE, "characters in a line", "Give one row a line.")
    if declared := re.fullmatch(r"sep=([\t;,| ])", lines[0]):  # Excel's hint
        separator, lines[0] = separator or declared[1], ""
    if lines[0].startswith("```"):  # copied from Markdown
        lines = ["" if line.startswith("```") else line for line in lines]
    if separator is None:
        separator = choose_separator(lines, lexicon)
    if separator == "":
        digits = (re.fullmatch(r'\s*"?([01?][^\s,;"]*)"?[\s,;]*', line) for line in lines)
        lines = [",".join(row[1]) if row else line for row, line in zip(digits, lines, strict=True)]
    separator = separator or ","
    _check_quotes(lines, separator, skip + 1)
    return gather(_records(lines, ends, separator, skip + 1), lexicon, header, "line")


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


def _records(lines: list[str], ends: list[str], separator: str, first: int) -> Records:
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
    is_end = np.array([each in ("\n", "\r", "\r\n") for each in texts])
    bounds = np.flatnonzero(is_end[codes])
    starts, lengths = bounds[:-1] + 1, np.diff(bounds) - 1
    numbers = np.arange(len(starts))
    if len(starts) < len(lines):  # Some cells in quotes span lines.
        n_breaks = np.array([len(re.findall(_LINE_END, each)) for each in texts], np.int32)
        breaks_at = np.flatnonzero((n_breaks > 0)[codes])
        numbers = n_breaks[codes[breaks_at]].cumsum()[is_end[codes[breaks_at]]][:-1] - 1
        texts = [re.sub(f"[{separator}]{_LINE_END}[{separator}]", r"\1", each) for each in texts]
    in_use = lengths > 1
    in_use[~in_use] = [bool(lines[number].strip()) for number in numbers[~in_use]]
    return Records(texts, codes, starts[in_use], lengths[in_use], numbers[in_use] + first)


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
