"""Write a table in the format that a file's ending names, so that the reader takes it back."""

import csv
import io
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from boltzmann.tables.spelling import text_of, value_of
from boltzmann.tables.workbook import MAX_ROWS
from boltzmann.tables.writing import csv_text

if TYPE_CHECKING:
    import pandas as pd

_MAX_SHEET_COLUMNS = 2**14


def write_table(frame: "pd.DataFrame", file: BinaryIO, ending: str) -> None:
    """Write a workbook, NumPy's array or archive, TSV, or under any other ending CSV."""
    if ending == ".xlsx":
        _write_workbook(frame, file)
    elif ending == ".npy":
        np.save(file, _array(frame))
    elif ending == ".npz":
        np.savez(file, rows=_array(frame))
    else:
        file.write(csv_text(frame, "\t" if ending in (".tsv", ".tab") else ",").encode())


def _array(frame: "pd.DataFrame") -> Any:
    cells = frame.to_numpy(object)
    try:
        return cells.astype(np.float64)
    except ValueError:
        return cells.astype(str)


def _write_workbook(frame: "pd.DataFrame", file: BinaryIO) -> None:
    import openpyxl

    if len(frame) >= MAX_ROWS or frame.shape[1] > _MAX_SHEET_COLUMNS:
        raise ValueError(f"A sheet cannot hold a table of shape {frame.shape}. Write it as .csv.")
    # By way of CSV, whose escapes keep text from running as a formula.
    text = csv_text(frame)
    if found := openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.search(text):
        raise ValueError(f"A sheet cannot hold the character {found[0]!r}. Write it as .csv.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in csv.reader(io.StringIO(text, newline="")):
        sheet.append([_cell(cell) for cell in row])
    book.save(file)


def _cell(text: str) -> str | float:
    """Store a number as one, unless that would change its spelling, as with 007."""
    value = value_of(text)
    return value if isinstance(value, float) and text_of(value) == text else text
