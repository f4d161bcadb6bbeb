"""Turn results back into a file's coding, and into files that are safe to open."""

import csv
import io
import re
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from boltzmann.structure.labels import is_count, order_of
from boltzmann.tables.options import FileCoding, Options, checked_coding, match_columns
from boltzmann.tables.reading import Table
from boltzmann.tables.spelling import escape, factorized, text_of, value_of
from boltzmann.tables.workbook import MAX_COLUMNS, MAX_ROWS

if TYPE_CHECKING:
    import pandas as pd

# Not an empty cell, since a last row or column of those would be taken for a margin.
_MISSING = "NA"
# Quotes go around any separator, so that no locale's spreadsheet splits a cell.
_NEEDS_QUOTES = re.compile(r'[\s,;|"\ufeff]')


def to_coding(frame: "pd.DataFrame", coding: FileCoding | None = None) -> "pd.DataFrame":
    """Spell a frame of 0, 1 and NaN as a file does.

    Parameters
    ----------
    frame : DataFrame of shape (n_rows, n_columns)
        0, 1 and NaN. Threshold probabilities first.
    coding : dict, optional
        ``attrs["coding"]`` of a table that was read; by default the frame's own. Columns are
        matched by name, or by position if either side has no names.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        The file's texts for on and off, as categories, with NaN in the missing cells.
    """
    import pandas as pd

    coding = frame.attrs.get("coding") if coding is None else coding
    if coding is None:
        raise ValueError("The frame has no coding. Pass attrs['coding'] of a table that was read.")
    spellings = match_columns(checked_coding(coding), list(frame.columns))
    dtypes = {each: pd.CategoricalDtype(each[::-1]) for each in set(spellings) if each}
    columns = {}
    for i, ((name, column), spelling) in enumerate(zip(frame.items(), spellings, strict=True)):
        if spelling is None:
            raise ValueError(f"The coding lacks the column {name!r}. Leave it out.")
        states = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if (faulty := states[(states != 0) & (states != 1) & ~np.isnan(states)]).size:
            raise ValueError(
                f"The column {name!r} has {faulty[0]:g}, but only 0, 1 and NaN have a spelling. "
                "Threshold it, as in x > 0.5."
            )
        codes = np.where(np.isnan(states), -1, states).astype(np.int8)
        columns[i] = pd.Categorical.from_codes(codes, dtype=dtypes[spelling])
    return pd.DataFrame(columns, index=frame.index).set_axis(frame.columns, axis=1)


def with_dropped(frame: "pd.DataFrame", table: Table) -> "pd.DataFrame":
    """Put a file's dropped columns back in their places.

    Parameters
    ----------
    frame : DataFrame of shape (n_rows, n_columns)
        A result with the rows and the columns of ``table.frame``, each in any order.
    table : Table
        What `load_table` returned.

    Returns
    -------
    DataFrame
        All of the file's columns, in the file's order.
    """
    import pandas as pd

    if frame.shape != table.frame.shape:
        raise ValueError(f"frame must have the shape {table.frame.shape}, not {frame.shape}.")
    if not frame.index.equals(table.frame.index) and set(frame.index) == set(table.frame.index):
        frame = frame.loc[table.frame.index]
    cure = "Give the table's columns."
    if order := order_of("frame", tuple(frame), tuple(table.frame), "columns", cure):
        frame = frame.iloc[:, order]
    frame = frame.set_axis(table.frame.columns, axis=1).reset_index(drop=True)
    whole = pd.concat([frame, table.dropped], axis=1)
    kept_at = np.delete(np.arange(whole.shape[1]), list(table.dropped_at))
    whole = whole.iloc[:, np.argsort([*kept_at, *table.dropped_at])]
    if not any(isinstance(name, str) for name in whole.columns):
        whole.columns = pd.RangeIndex(whole.shape[1])
    return whole


def csv_text(frame: "pd.DataFrame", separator: str = ",") -> str:
    """Write a frame as CSV in which no name or text can run as a spreadsheet formula.

    Such text gets an apostrophe in front, which `read_table` removes. Numbers stay numbers, and
    missing cells become ``NA``.

    Parameters
    ----------
    frame : DataFrame
        The index is not written. Columns 0, 1, 2, ... get no header.
    separator : str

    Returns
    -------
    str
        Lines that end in a line feed. Save them as UTF-8, without translating line ends.
    """
    names, columns, reader = [], [], Options()
    has_words = any(reader.is_word(str(name)) for name in frame.columns)
    for name, column in frame.items():
        (codes, texts), is_number = factorized(column), column.dtype.kind in "biuf"
        spelled = texts if is_number else [_quoted(escape(text)) for text in texts]
        columns.append(np.array([*spelled, _MISSING], object)[codes])
        # A name that its own column could hold would make the header look like data.
        held = set(map(value_of, texts[:100]))
        like_data = value_of(str(name)) in {None, *held, *reader.with_partners(held)}
        names.append(_quoted(escape(str(name), as_name=like_data or not has_words or not texts)))
    header = [] if is_count(tuple(frame)) else [separator.join(names)]
    # A lone blank cell needs quotes, or its line would be passed over.
    lines = (separator.join(row) or '""' for row in zip(*columns, strict=True))
    return "\n".join([*header, *lines, ""])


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

    if len(frame) >= MAX_ROWS or frame.shape[1] > MAX_COLUMNS:
        raise ValueError(f"A sheet cannot hold a table of shape {frame.shape}. Write it as .csv.")
    # By way of CSV, whose escapes keep text from running as a formula.
    text = csv_text(frame)
    if found := openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.search(text):
        raise ValueError(f"A sheet cannot hold the character {found[0]!r}. Write it as .csv.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in csv.reader(io.StringIO(text, newline="")):
        sheet.append([_sheet_cell(cell) for cell in row])
    book.save(file)


def _sheet_cell(text: str) -> str | float:
    """Store a number as one, unless that would change its spelling, as with 007."""
    value = value_of(text)
    return value if isinstance(value, float) and text_of(value) == text else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
