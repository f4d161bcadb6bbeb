"""The form that every kind of file is read into, and what keeps a file from being read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from numpy.typing import NDArray

from boltzmann.support.arguments import require_memory
from boltzmann.support.wording import listed

MAX_BYTES = 16 * 10**9
MAX_UNPACKED = 2 * 10**9
MAX_CELLS = 10**9
MAX_COLUMNS = 10**6
MAX_DISTINCT = 10**7


class Cells(NamedTuple):
    """A table as indices into its texts, so that each text is judged once."""

    texts: list[str]
    #: Shape (columns, rows), or flat until `layout` has found the data.
    codes: NDArray[Any]
    #: What the file calls a row, and the number that it gives to each.
    row_word: str
    row_numbers: NDArray[Any]
    #: One per column, or None if there is no header. A column without a name has None.
    names: Sequence[str | None] | None = None
    #: A sentence to add to any error about these cells.
    remark: str = ""


def check_limit(count: int, limit: int, what: str, cure: str = "Split the file.") -> None:
    """Refuse a file that has too many of something."""
    if count > limit:
        raise ValueError(f"It has more than {limit:,} {what}, which is the limit. {cure}")


def check_size(n_rows: int, n_columns: int, n_texts: int = 0) -> None:
    """Refuse a table that is past the limits, or that cannot fit in memory."""
    check_limit(n_columns, MAX_COLUMNS, "columns", "Examples go in rows.")
    check_limit(n_rows * n_columns, MAX_CELLS, "cells")
    check_limit(n_texts, MAX_DISTINCT, "different values", "Save only the binary columns.")
    require_memory("The table", 8 * n_rows * n_columns, "Split the file.")


def chosen(key: str | None, names: Sequence[str], kind: str) -> str:
    """Return the part of a file that `key` names, or its only one."""
    if not names:
        raise ValueError(f"It holds no {kind}. Save it again.")
    if key is None and len(names) == 1:
        return names[0]
    if key is None or key not in names:
        fault = f"holds several {kind}s" if key is None else f"has no {kind} {key!r}"
        raise ValueError(f"It {fault}. Pass one of {listed(names)} as key=.")
    return key


@contextmanager
def parsing(kind: str, cure: str = "Save or copy it again.") -> Iterator[None]:
    """Report a library's failure as a damaged file. Each has many exceptions for that."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, ImportError) and error.name == "pyarrow":
            raise ImportError(f"A {kind} needs pyarrow. Run: pip install pyarrow") from None
        cause = " ".join(str(error).split())
        raise ValueError(f"It is not a readable {kind} ({cause}). {cure}") from None
