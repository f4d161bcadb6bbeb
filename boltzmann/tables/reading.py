"""Read a table of binary or categorical columns from a file or a frame."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from boltzmann.structure.labels import is_a, is_frame
from boltzmann.support.wording import listed
from boltzmann.tables.advice import require_binary
from boltzmann.tables.categories import categorical_frame, has_many_levels
from boltzmann.tables.cells import Cells
from boltzmann.tables.coding import Column, coding_of
from boltzmann.tables.options import FileCoding, Options
from boltzmann.tables.sources import cells_of
from boltzmann.tables.spelling import unescape

if TYPE_CHECKING:
    import pandas as pd


class Table(NamedTuple):
    """A file's binary columns, together with those that were left out.

    Attributes
    ----------
    frame : DataFrame
        What `read_table` returns.
    dropped : DataFrame
        The dropped columns, as the file's text.
    dropped_at : tuple of int
        The position of each dropped column among all of the file's columns.
    """

    frame: "pd.DataFrame"
    dropped: "pd.DataFrame"
    dropped_at: tuple[int, ...]


def read_table(
    path: "str | os.PathLike[str] | pd.DataFrame",
    *,
    on: Iterable[str | float] | str | float | None = None,
    off: Iterable[str | float] | str | float | None = None,
    drop: Iterable[str | int] | str | int = (),
    missing: Iterable[str | float] | str | float = (),
    coding: FileCoding | None = None,
    header: bool | None = None,
    skip: int = 0,
    separator: str | None = None,
    key: str | None = None,
    categorical: bool = False,
) -> "pd.DataFrame":
    r"""Read a table with one row per example and two values per column, or several levels.

    0/1, ±1, yes/no, y/n and true/false need no option, in any letter case. Empty cells, ``NA``
    and ``?`` are missing. The separator, a title and the header are recognised.

    Parameters
    ----------
    path : str, path or frame
        A local ``.xlsx``, ``.xlsm``, ``.parquet``, ``.npy``, ``.npz`` or ``.mat`` file, or text
        under any other name. It may be compressed. Or a frame of pandas, polars or Arrow.
    on, off : str, number or list, optional
        The two values of another coding, such as ``on=2, off=1``. Lists give several codings, pair
        by pair, and each column uses one. ``off=""`` reads blanks as off in columns of ticks.
    drop : list of str or int, optional
        Columns to leave out, by name or by position from 0.
    missing : list of str or number, optional
        Further values that mark a missing cell, such as ``[-9]``. ``[""]`` confirms that blanks
        are missing in a table that never says off.
    coding : dict, optional
        ``attrs["coding"]`` of an earlier result, to read this file in the same way. `drop` may
        then name columns that this file lacks. `on` and `off` take precedence.
    header : bool, optional
        Whether the table starts with a row of names, for when that cannot be told.
    skip : int, default 0
        The number of lines, or rows of a sheet, to pass over first.
    separator : {",", ";", "\t", "|", " ", ""}, optional
        What separates the cells of a text file. A space stands for any run of spaces and tabs.
        With ``""``, each digit of a row such as ``0101101`` is a cell.
    key : str, optional
        The sheet (by default the first in use), array, variable or zipped file to read.
    categorical : bool
        Read each column's numbers or words as its levels, of which it can have 64. A column of
        identifiers or measurements is refused. A `coding` of such a table implies it.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        0, 1 and NaN as float32. Without a header the columns are 0, 1, 2, ...
        ``attrs["coding"]`` has the file's spelling, as ``{"crime": {"on": "y", "off": "n"}}``.
        With `categorical`, pandas Categorical columns, whose sorted labels the coding has under
        ``"levels"``.

    Raises
    ------
    ValueError
        If a column is not binary, or the file is damaged, too large or ambiguous. The message
        names the cause and the cure.

    See Also
    --------
    load_table : Also returns the dropped columns.
    """
    options = Options(on, off, drop, missing, coding, header, skip, separator, key, categorical)
    return _load(path, options).frame


def load_table(path: Any, **options: Any) -> Table:
    """Read a table and keep its dropped columns, so that it can be written back whole.

    Parameters
    ----------
    path, **options
        Those of `read_table`.

    Returns
    -------
    Table
    """
    return _load(path, Options(**options))


def _load(source: Any, options: Options) -> Table:
    remark = ""
    try:
        cells = cells_of(source, options)
        remark = cells.remark
        table = _table(cells, options)
    except ValueError as error:
        if options.categorical is None and _is_clearly_categorical(source, options):
            return _load(source, replace(options, categorical=True))
        name = "the frame" if is_frame(source) else Path(source).name
        raise ValueError(f"Cannot read {name}. {error}{remark}") from None
    if is_a(source, "pandas", "DataFrame"):
        table.frame.index = source.index
    return table


def _is_clearly_categorical(source: Any, options: Options) -> bool:
    try:
        options = replace(options, categorical=True)
        return has_many_levels(_columns(cells_of(source, options), options)[0])
    except ValueError:
        return False


def _columns(cells: Cells, options: Options) -> tuple[list[Column], Any, dict[int, Hashable]]:
    """Return the columns that are kept, their names, and the dropped labels by position."""
    import pandas as pd

    labels: list[Hashable] = list(range(len(cells.codes)))
    if cells.names is not None:
        labels = [f"Unnamed: {i}" if name is None else name for i, name in enumerate(cells.names)]
    dropped = options.dropped_positions(labels)
    kept = np.delete(np.arange(len(labels)), dropped)
    names: Any = [labels[i] for i in kept]
    if not names:
        raise ValueError("drop leaves no column. Keep at least one.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The column names {listed(repeated)} appear more than once. Rename them, or pass "
            "header=False if the first row is data."
        )
    if cells.names is None or names == [str(i) for i in range(len(names))]:
        names = pd.RangeIndex(len(names))
    columns = [
        Column(labels[i], cells.codes[i], cells.texts, told, options)
        for i, told in zip(kept, options.spellings_for(names), strict=True)
    ]
    return columns, names, {i: labels[i] for i in dropped}


def _table(cells: Cells, options: Options) -> Table:
    import pandas as pd

    columns, names, dropped = _columns(cells, options)
    if options.categorical:
        frame = categorical_frame(columns, names, cells, options)
    else:
        require_binary(columns, cells, options)
        states = np.array([each.states() for each in columns]).T
        frame = pd.DataFrame(states, columns=names, copy=False)
        frame.attrs["coding"] = coding_of(columns, names)
    texts = np.array([unescape(text) for text in cells.texts] if dropped else [], object)
    rest = pd.DataFrame(texts[cells.codes[list(dropped)].T], None, list(dropped.values()), object)
    return Table(frame, rest, tuple(dropped))
