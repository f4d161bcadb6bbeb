"""Read one sheet of an Excel workbook.

openpyxl is called directly. `pandas.read_excel` would pass off errors such as #DIV/0! and formulas
without a result as missing cells, and cannot tell a row of missing cells from a blank one.
"""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import numpy as np

from boltzmann.support.wording import listed
from boltzmann.tables.cells import MAX_UNPACKED, Cells, check_limit, chosen, parsing
from boltzmann.tables.layout import data_of
from boltzmann.tables.options import Options

# A workbook is parsed cell by cell in Python, so its limit is lower than that of other files.
MAX_SHEET_CELLS = 10**8
MAX_ROWS, MAX_COLUMNS = 2**20, 2**14  # Excel's own limits
_KIND, _CURE = ".xlsx workbook", "Save it again, without a password."
_TRIM = "Delete unused rows and columns, or save it as CSV."


def workbook_cells(file: IO[bytes], options: Options) -> Cells:
    """Read the sheet that the key names, or the first visible one in use."""
    import pandas as pd

    with parsing(_KIND, _CURE):
        n_bytes = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
    check_limit(n_bytes, MAX_UNPACKED, "bytes unpacked")
    with warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would lose on saving.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        sheets, key, remark = _sheets(file, formulas=False), options.key, ""
        if key is None and len(sheets) > 1:
            key = next(filter(lambda title: _is_in_use(sheets[title]), sheets), next(iter(sheets)))
            remark = f" The sheet {key!r} was read; key= picks one of {listed(list(sheets))}."
        rows = _texts(file, sheets[chosen(key, list(sheets), "sheet")], options.skip)
    if rows and options.blank_is_off:  # A blank row is then an example with everything off.
        rows = {number: rows.get(number, []) for number in range(min(rows), max(rows) + 1)}
    width = max(map(len, rows.values()), default=0)
    check_limit(len(rows) * width, MAX_SHEET_CELLS, "cells in the sheet", _TRIM)
    grid = [row + [""] * (width - len(row)) for row in rows.values()]
    codes, texts = pd.factorize(np.array(grid, object).ravel())
    cells = Cells(list(texts), codes, "row", np.array(list(rows)), remark=remark)
    try:
        return data_of(cells, np.full(len(rows), width), options)
    except ValueError as error:
        raise ValueError(f"{error}{remark}") from None


def _sheets(file: IO[bytes], *, formulas: bool) -> dict[str, Any]:
    from openpyxl import load_workbook

    with parsing(_KIND, _CURE):
        book = load_workbook(file, read_only=True, data_only=not formulas, keep_links=False)
    return {sheet.title: sheet for sheet in book.worksheets}


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state a wrong size.
    with parsing(_KIND, _CURE):
        yield from sheet.iter_rows()


def _is_in_use(sheet: Any) -> bool:
    cells = (cell for row in islice(_rows(sheet), MAX_ROWS) for cell in row)
    return sheet.sheet_state == "visible" and any(cell.value is not None for cell in cells)


def _texts(file: IO[bytes], sheet: Any, skip: int) -> dict[int, list[str]]:
    """Return the rows that are not blank, by their numbers."""
    rows, n_cells = {}, 0
    valueless: set[str] = set()
    for number, row in enumerate(_rows(sheet), 1):
        check_limit(number, MAX_ROWS, "rows in the sheet", _TRIM)
        check_limit(n_cells := n_cells + len(row), MAX_SHEET_CELLS, "cells in the sheet", _TRIM)
        if number <= skip:
            continue
        # pandas saves a missing value as an empty string, so a row of them is not blank.
        blanks = [cell for cell in row if cell.value is None and cell.data_type == "n"]
        valueless.update(cell.coordinate for cell in blanks if hasattr(cell, "coordinate"))
        if len(blanks) < len(row):
            rows[number] = [_text(cell.value) for cell in row]
    # A formula whose result was never stored would pass for a missing cell.
    for row in _rows(_sheets(file, formulas=True)[sheet.title]) if valueless else ():
        for cell in row:
            if cell.data_type == "f" and cell.coordinate in valueless:
                raise ValueError(
                    f"The formula in cell {cell.coordinate} has no stored result. "
                    "Open the workbook in a spreadsheet program and save it."
                )
    return rows


def _text(value: Any) -> str:
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value)
