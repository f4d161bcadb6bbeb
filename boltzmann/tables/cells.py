"""The form that every kind of file is read into, and the limits on its size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.support.arguments import require_memory

MAX_BYTES = 16 * 10**9
MAX_CELLS = 10**9
MAX_COLUMNS = 10**6
MAX_DISTINCT = 10**7

#: A row of a file: its line number and its cells.
Row = tuple[int, Sequence[str]]


class Block(NamedTuple):
    """Whole rows that were split at once."""

    numbers: range
    texts: list[str]
    #: Indices into `texts`, shape (columns, rows).
    codes: NDArray[Any]


class Cells(NamedTuple):
    """A table's body as indices into its distinct texts, so that each text is judged once."""

    texts: list[str]
    #: Shape (columns, rows).
    codes: NDArray[Any]
    #: One per column, or None if there is no header. A column without a name has None.
    names: list[str | None] | None
    #: What the file calls a row, and the number that it gives to each.
    row_word: str
    row_numbers: Sequence[int]

    def place(self, column: int, code: int) -> str:
        """Say where a text first appears in a column."""
        return f"{self.row_word} {self.row_numbers[int((self.codes[column] == code).argmax())]}"


class Vocabulary(dict[str, int]):
    """Numbers texts in the order in which they are first looked up."""

    def __missing__(self, text: str) -> int:
        if len(self) >= MAX_DISTINCT:
            raise ValueError(
                f"It has more than {MAX_DISTINCT:,} different values, which is the limit. "
                "Save only the binary columns."
            )
        self[text] = code = len(self)
        return code

    @property
    def code_type(self) -> np.dtype[Any]:
        """The smallest type that holds every code."""
        return np.min_scalar_type(len(self))


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is past the limits, or that cannot fit in memory."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"It has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Examples go in rows."
        )
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"It has at least {n_rows:,} rows of {n_columns:,} cells, and the limit is "
            f"{MAX_CELLS:,} cells. Split the file."
        )
    require_memory("The table", 8 * n_rows * n_columns, "Split the file.")


def check_bytes(n_bytes: int, limit: int = MAX_BYTES) -> None:
    """Refuse a file that holds, or claims to unpack to, more than `limit` bytes."""
    if n_bytes > limit:
        raise ValueError(
            f"It holds {n_bytes / 1e9:,.1f} GB, and the limit is {limit / 1e9:g} GB. "
            "Split the file."
        )
