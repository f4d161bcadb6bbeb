"""Read a table of two-valued columns from a file."""

import difflib
import os
from collections import Counter
from collections.abc import Hashable, Iterable
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from boltzmann.support.arguments import whole_number
from boltzmann.support.wording import listed
from boltzmann.tables.advice import Column
from boltzmann.tables.arrays import npy_cells, npz_cells
from boltzmann.tables.cells import Cells, check_bytes
from boltzmann.tables.coding import SharedCoding, decode
from boltzmann.tables.delimited import SEPARATORS, text_records
from boltzmann.tables.gathering import gather
from boltzmann.tables.pairs import (
    FileCoding,
    Spelling,
    as_list,
    checked_coding,
    checked_spellings,
    match_columns,
    pair_of,
)
from boltzmann.tables.spelling import Lexicon, unescape
from boltzmann.tables.workbook import workbook_cells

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
    path: str | os.PathLike[str],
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
) -> "pd.DataFrame":
    r"""Read a table with one row per example and two values per column.

    0/1, ±1, yes/no, y/n and true/false need no option, in any letter case. Empty cells, ``NA``
    and ``?`` are missing. The separator, a title and the header are recognised.

    Parameters
    ----------
    path : str or path
        A ``.xlsx``, ``.xlsm``, ``.npy`` or ``.npz`` file, or UTF-8 text under any other name.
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
    separator : {",", ";", "\t", "|", " "}, optional
        What separates the cells of a text file. A space stands for any run of spaces and tabs.
    key : str, optional
        The sheet of a workbook (by default the first in use), or the array of a ``.npz`` file.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        0, 1 and NaN as float32. Without a header the columns are 0, 1, 2, ...
        ``attrs["coding"]`` has the file's spelling, as ``{"crime": {"on": "y", "off": "n"}}``.

    Raises
    ------
    ValueError
        If a column is not binary, or the file is damaged, too large or ambiguous. The message
        names the cause and the cure.

    See Also
    --------
    load_table : Also returns the dropped columns.
    """
    return _load(path, on, off, drop, missing, coding, header, skip, separator, key).frame


def load_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """Read a table and keep its dropped columns, so that it can be written back whole.

    Parameters
    ----------
    path : str or path
        The file.
    **options
        Those of `read_table`.

    Returns
    -------
    Table
        The binary columns as ``.frame`` and the others as ``.dropped``.
    """
    return _load(path, **options)


def _load(
    path: str | os.PathLike[str],
    on: Any = None,
    off: Any = None,
    drop: Any = (),
    missing: Any = (),
    coding: FileCoding | None = None,
    header: bool | None = None,
    skip: int = 0,
    separator: str | None = None,
    key: str | None = None,
) -> Table:
    path = Path(path).expanduser()
    gaps = [str(value) for value in as_list(missing)]
    told = () if on is None and off is None else checked_spellings(on, off, gaps)
    stored = None if coding is None else checked_coding(coding)
    skip = whole_number("skip", skip, minimum=0)
    if header is not None and not isinstance(header, bool):
        raise TypeError(f"header must be True, False or None, not {header!r}. See also skip=.")
    if separator not in (None, *SEPARATORS):
        raise ValueError(f"separator must be one of {listed(SEPARATORS)}, not {separator!r}.")
    lexicon = Lexicon(map(pair_of, told or (stored or {}).values()), gaps)
    note = ""
    try:
        cells, note = _read_cells(path, lexicon, header, skip, separator, key)
        return _table(cells, lexicon, as_list(drop), told, stored)
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}. {error}{note}") from None


def _read_cells(
    path: Path,
    lexicon: Lexicon,
    header: bool | None,
    skip: int,
    separator: str | None,
    key: str | None,
) -> tuple[Cells, str]:
    """Return the file's cells, and a remark to add to any later error."""
    check_bytes(path.stat().st_size)
    kind = path.suffix.lower()
    if kind in (".npy", ".npz"):
        _refuse(header=header or None, skip=skip or None, separator=separator)
        with path.open("rb") as file:
            if kind == ".npz":
                return npz_cells(file, key), ""
            _refuse(key=key)
            return npy_cells(file), ""
    if kind in (".xlsx", ".xlsm"):
        _refuse(separator=separator)
        with path.open("rb") as file:
            return workbook_cells(file, lexicon, header, skip, key)
    _refuse(key=key)
    with path.open(encoding="utf-8-sig", newline="") as text:
        try:
            return gather(text_records(text, lexicon, separator, skip), lexicon, header), ""
        except UnicodeDecodeError:
            raise ValueError(
                "It is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx, .npy or .npz with that "
                "ending."
            ) from None


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{name}= does not apply to this kind of file. Leave it out.")


def _table(
    cells: Cells,
    lexicon: Lexicon,
    drop: list[Any],
    told: tuple[Spelling, ...],
    stored: dict[str, Spelling] | None,
) -> Table:
    import pandas as pd

    labels: list[Hashable] = list(range(len(cells.codes)))
    if cells.names is not None:
        labels = [f"Unnamed: {i}" if name is None else name for i, name in enumerate(cells.names)]
    dropped = _dropped_positions(labels, drop, None if stored is None else len(stored))
    kept = [i for i in range(len(labels)) if i not in dropped]
    if not kept:
        raise ValueError("drop leaves no column. Keep at least one.")
    names = _kept_names(cells, [labels[i] for i in kept])
    spellings = [told] * len(kept)
    if stored is not None and not told:
        spellings = [(each,) if each else () for each in match_columns(stored, names)]
    columns = [Column(i, labels[i], given) for i, given in zip(kept, spellings, strict=True)]
    states, found = decode(cells, columns, lexicon, told)

    frame = pd.DataFrame(states.T, columns=names, copy=False)
    frame.attrs["coding"] = SharedCoding(
        (str(name), {"on": on, "off": off}) for name, (on, off) in zip(names, found, strict=True)
    )
    positions = sorted(dropped)
    texts = np.array([unescape(text) for text in cells.texts] if positions else [], object)
    rest = texts[cells.codes[positions].T]
    return Table(
        frame,
        pd.DataFrame(rest, columns=[labels[i] for i in positions], dtype=object),
        tuple(positions),
    )


def _dropped_positions(labels: list[Hashable], drop: list[Any], n_coded: int | None) -> set[int]:
    """Find the columns to drop. Under a stored coding of `n_coded` columns, they may be absent."""
    by_name: dict[str, list[int]] = {}
    for i, label in enumerate(labels):
        by_name.setdefault(str(label).strip(), []).append(i)
    positions: set[int] = set()
    typed = []  # positions as a command line gives them
    for item in drop:
        if isinstance(item, bool) or not isinstance(item, str | Integral):
            raise TypeError(f"drop must hold names or positions of columns, not {item!r}.")
        name = str(item).strip()
        if name not in by_name:  # Letter case matters only where it tells columns apart.
            alike = [other for other in by_name if other.casefold() == name.casefold()]
            name = alike[0] if len(alike) == 1 else name
        if name in by_name and (isinstance(item, str) or int(item) >= len(labels)):
            positions.update(by_name[name])
        elif not isinstance(item, str) and -len(labels) <= int(item) < len(labels):
            positions.add(int(item) % len(labels))
        elif name.isdecimal() and int(name) < len(labels):
            typed.append(int(name))
        elif n_coded is None:
            close = difflib.get_close_matches(name, by_name, n=1) if name[:1].isalpha() else []
            cure = f"Did you mean {close[0]!r}?" if close else f"It has {listed(labels)}."
            raise ValueError(f"It has no column {item!r} to drop. {cure}")
    # In a file that already lacks the column, its position would point at another.
    return positions if len(labels) - len(positions) == n_coded else positions.union(typed)


def _kept_names(cells: Cells, labels: list[Hashable]) -> Any:
    import pandas as pd

    if cells.names is None or labels == [str(i) for i in range(len(labels))]:
        return pd.RangeIndex(len(labels))
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(
            f"The column names {listed(repeated)} appear more than once. Rename them, or pass "
            "header=False if the first row is data."
        )
    return pd.Index(labels)
