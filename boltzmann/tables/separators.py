"""Tell from a text's first lines what separates its cells."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import dropwhile, islice

from boltzmann.support.wording import listed
from boltzmann.tables.layout import SAMPLE_ROWS, sample_size
from boltzmann.tables.spelling import Lexicon

#: A space stands for any run of spaces and tabs, and "" for one character a cell.
SEPARATORS = ("\t", ";", ",", "|", " ", "")
# Shorter runs of 0 and 1 may well be numbers.
_FEWEST_CLEAR_DIGITS = 4


def choose_separator(lines: list[str], lexicon: Lexicon) -> str:
    """Pick the separator that turns the largest share of the cells into values.

    `csv.Sniffer`, which pandas would use, goes by regularity alone, so titles and decimal commas
    mislead it.
    """
    lines = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
    lines = lines[: sample_size([len(line) // 2 for line in lines])]
    if _are_runs_of_digits(lines, lexicon):
        return ""
    commas = [line.strip() for line in lines if "," in line]
    if commas and "," not in lines[0] and all(re.fullmatch(r"-?\d,0+", line) for line in commas):
        return ";"  # one column, with decimal commas
    tried = {mark: _share_of_values(lines, mark, lexicon) for mark in SEPARATORS[:-1]}
    splitting = {mark: share for mark, (share, width) in tried.items() if width > 1}
    by_spaces = splitting.pop(" ", -1)
    best = max(splitting, key=splitting.__getitem__, default=None)
    # Spaces also occur inside cells, so they win only against nothing or against decimal commas.
    if best is None:
        return " " if by_spaces >= tried["\t"][0] else ","
    return " " if best == "," and by_spaces == 1 > splitting[","] else best


def _are_runs_of_digits(lines: list[str], lexicon: Lexicon) -> bool:
    """Recognise rows such as 0101101, or raise if they could be one column of numbers."""
    rows = [line.strip(' \t,;"') for line in lines]
    runs = [row for row in rows if re.fullmatch(r"[01?]{2,}", row)]
    if not runs or 2 * len(runs) < sum(bool(re.match(r"[-+\d?]", row)) for row in rows):
        return False
    if 2 * len(runs) < len(list(dropwhile(lambda row: row != runs[0], rows))):
        return False
    values = {lexicon.value(run) for run in runs}
    if values <= lexicon.named:
        return False
    is_padded = any(run[0] == "0" for run in runs) and not values <= lexicon.binary
    is_named = rows[0].isidentifier()  # as a column of ids would be
    if is_padded or (min(map(len, runs)) >= _FEWEST_CLEAR_DIGITS and not is_named):
        return True
    if len(set(map(len, runs))) > 1:
        return False
    raise ValueError(
        f"Its rows ({listed(runs, 3)}) could be numbers, or have one cell per digit. Pass "
        "separator=',' for one column of numbers, or separator='' for digits."
    )


def _share_of_values(lines: list[str], separator: str, lexicon: Lexicon) -> tuple[float, int]:
    """Return the share of values among the cells of the usual rows, and those rows' width."""
    if separator == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The wrong separator can make a cell too long.
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    counted = [(len(row), len(row) - sum(map(lexicon.is_word, row))) for row in rows if any(row)]
    # Titles and the header say nothing about the values.
    counted = list(dropwhile(lambda row: not row[1], counted)) or counted
    if not counted:
        return 0.0, 0
    width = Counter(length for length, _ in counted[::-1]).most_common(1)[0][0]
    n_values = sum(n for length, n in counted if length == width)
    return n_values / sum(length for length, _ in counted), width
