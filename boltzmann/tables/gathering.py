"""Cut the rows of a text file or a sheet down to the rectangle of the data."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from boltzmann.support.wording import listed
from boltzmann.tables.cells import Cells, check_distinct, check_size
from boltzmann.tables.layout import Top, n_filled, sample_size
from boltzmann.tables.spelling import Lexicon


class Records(NamedTuple):
    """Rows of any lengths, as stretches of one long array of indices into `texts`."""

    texts: list[str]
    codes: NDArray[Any]
    starts: NDArray[Any]
    lengths: NDArray[Any]
    #: The number that the file gives to each row.
    numbers: NDArray[Any]

    def row(self, i: int) -> list[str]:
        """Return the texts of one row."""
        return [self.texts[code] for code in self.codes[self.starts[i] :][: self.lengths[i]]]


def gather(records: Records, lexicon: Lexicon, header: bool | None, word: str) -> Cells:
    """Collect the data below the header. `word` is "line", or in a sheet "row"."""
    check_distinct(len(records.texts))
    check_size(1, int(records.lengths.max(initial=0)))
    head = [records.row(i) for i in range(sample_size(records.lengths))]
    if not any(map(n_filled, head)):
        raise ValueError("It is empty. Give a table with one row per example.")
    top = Top(head, records.numbers[: len(head)].tolist(), lexicon, word)
    start, width, names = top.layout(header)

    texts, lengths, numbers = [*records.texts, ""], records.lengths[start:], records.numbers[start:]
    check_size(len(numbers), width)
    padded = np.pad(records.codes.astype(np.min_scalar_type(len(texts))), (0, width))
    codes = sliding_window_view(padded, width)[records.starts[start:]]
    codes[np.arange(width) >= lengths[:, None]] = len(texts) - 1
    is_filled = np.array([bool(text.strip()) for text in texts])
    for i in np.flatnonzero(lengths > width):
        if is_filled[padded[records.starts[start + i] :][width : lengths[i]]].any():
            cure = "Delete the extra cells, or put quotes around a cell that holds the separator."
            raise _ragged(word, numbers[i], lengths[i], width, cure)

    # Spreadsheets leave empty rows below a table, and empty columns beside it.
    filled = is_filled[codes]
    rows, columns = filled.any(axis=1), filled.any(axis=0)
    if not rows.any():
        where = f" below the header ({listed(head[start - 1], 3)})" if names else ""
        raise ValueError(f"It has no rows of data{where}. Give at least one.")
    used = np.flatnonzero(columns | [name is not None for name in names or [None]])
    if names is None:  # Position is then all that identifies a column.
        used = np.arange(used[0] if word == "row" else 0, used[-1] + 1)
    if (short := np.flatnonzero(rows & (lengths <= used[-1]))).size:
        cure = "Write NA in each missing cell, and delete notes among or below the data."
        raise _ragged(word, numbers[short[0]], lengths[short[0]], used[-1] + 1, cure)
    if not lexicon.blank_is_off:
        rows[: np.flatnonzero(rows)[-1]] = True
    else:  # Blank rows are then examples, unless they lack what all others have, such as an id.
        full = codes[rows].T[filled[rows].all(axis=0)]
        shown = ({lexicon.value(texts[code]) for code in np.unique(each)} for each in full)
        rows |= not any(len(values - {None}) > 1 for values in shown)
    names = names and [names[column] for column in used]
    return Cells(texts, np.ascontiguousarray(codes[rows].T[used]), names, word, numbers[rows])


def _ragged(word: str, number: int, length: int, width: int, cure: str) -> ValueError:
    count = "1 cell" if length == 1 else f"{length} cells"
    return ValueError(f"{word.title()} {number} has {count}, but the table has {width}. {cure}")
