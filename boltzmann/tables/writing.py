"""Turn results back into a file's coding, and into CSV text that is safe to open."""

import re
from typing import TYPE_CHECKING

import numpy as np

from boltzmann.structure.labels import is_count, order_of
from boltzmann.support.wording import listed
from boltzmann.tables.pairs import FileCoding, checked_coding, match_columns
from boltzmann.tables.reading import Table
from boltzmann.tables.spelling import Lexicon, escape, factorized, value_of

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
    if unknown := [name for name, s in zip(frame.columns, spellings, strict=True) if s is None]:
        raise ValueError(f"The coding lacks the columns {listed(unknown)}. Leave them out.")
    dtypes = {s: pd.CategoricalDtype(s[::-1]) for s in set(spellings) if s is not None}
    columns = {}
    for i, ((name, column), spelling) in enumerate(zip(frame.items(), spellings, strict=True)):
        states = column.to_numpy(dtype=np.float64, na_value=np.nan)
        is_on, is_missing = states == 1, np.isnan(states)
        if (faulty := ~(is_on | is_missing | (states == 0))).any():
            raise ValueError(
                f"The column {name!r} has {states[faulty][0]:g}, but only 0, 1 and NaN have a "
                "spelling. Threshold it, as in x > 0.5."
            )
        assert spelling is not None
        codes = is_on.view(np.int8) - is_missing.view(np.int8)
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
    n_rows, width = frame.shape
    names, columns = [], []
    lexicon = Lexicon()
    has_words = any(lexicon.is_word(str(name)) for name in frame.columns)
    for name, column in frame.items():
        (codes, texts), is_number = factorized(column), column.dtype.kind in "biuf"
        spelled = texts if is_number else [_as_csv_cell(escape(text)) for text in texts]
        columns.append((np.array([*spelled, _MISSING], object), codes.astype(np.int32)))
        # A name that its own column could hold would make the header look like data.
        held = {value_of(text) for text in texts[:100]}
        like_data = value_of(str(name)) in {None, *held, *lexicon.with_partners(held)}
        names.append(
            _as_csv_cell(escape(str(name), as_name=like_data or not has_words or not texts))
        )
    lines = [] if is_count(tuple(frame)) else [separator.join(names)]
    step = 2**20 // max(width, 1) + 1
    for start in range(0, n_rows, step):
        part = [spelled[codes[start : start + step]].tolist() for spelled, codes in columns]
        # A lone blank cell needs quotes, or its line would be passed over.
        lines.extend(line or '""' for line in map(separator.join, zip(*part, strict=True)))
    return "\n".join([*lines, ""])


def _as_csv_cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
