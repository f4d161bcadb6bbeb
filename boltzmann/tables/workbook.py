"""Read one sheet of an Excel workbook."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from boltzmann.support.wording import listed
from boltzmann.tables.cells import Cells, Row, check_bytes
from boltzmann.tables.gathering import gather
from boltzmann.tables.spelling import Lexicon

# A workbook is parsed cell by cell in Python, so its limits are lower than those of other files.
MAX_UNPACKED = 2 * 10**9
MAX_SHEET_CELLS = 10**8
MAX_ROWS = 2**20  # Excel's own limit

# What zipfile, the XML parser and openpyxl raise for a damaged file.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
)


def workbook_cells(
    file: BinaryIO, lexicon: Lexicon, header: bool | None, skip: int, key: str | None
) -> tuple[Cells, str]:
    """Read the sheet called `key`, or the first one in use.

    Also return a sentence for error messages that names the other sheets, if there are any.
    """
    with _opened(file, formulas=False) as book:
        titles = [sheet.title for sheet in book.worksheets]
        if key is not None and key not in titles:
            raise ValueError(f"It has no sheet {key!r}. Pass one of {listed(titles)} as key=.")
        sheet = book[key] if key is not None else _first_in_use(book)
        note = ""
        if key is None and len(titles) > 1:
            note = f" The sheet {sheet.title!r} was read; key= picks one of {listed(titles)}."
        valueless: set[tuple[int, int]] = set()
        try:
            cells = gather(_records(sheet, skip, valueless), lexicon, header)
        except ValueError as error:
            _check_calculated(file, sheet.title, valueless)
            raise ValueError(f"{error}{note}") from None
    _check_calculated(file, sheet.title, valueless)
    return cells, note


@contextmanager
def _opened(file: BinaryIO, *, formulas: bool) -> Iterator[Any]:
    import openpyxl  # type: ignore[import-untyped, unused-ignore]

    try:
        with zipfile.ZipFile(file) as archive:
            check_bytes(sum(part.file_size for part in archive.infolist()), MAX_UNPACKED)
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose on saving.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            book = openpyxl.load_workbook(
                file, read_only=True, data_only=not formulas, keep_links=False
            )
            try:
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # Some programs state a wrong size.
                yield book
            finally:
                book.close()
    except _DAMAGE as error:
        raise ValueError(
            f"It is not a readable .xlsx workbook ({error}). Save it again, without a password."
        ) from None


def _first_in_use(book: Any) -> Any:
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible" and next(_records(sheet, 0, set()), None):
            return sheet
    return book.worksheets[0]


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    n_cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        n_cells += len(row)
        if number > MAX_ROWS or n_cells > MAX_SHEET_CELLS:
            raise ValueError(
                f"The sheet passes the limit of {MAX_ROWS:,} rows or {MAX_SHEET_CELLS:,} cells. "
                "Delete unused rows and columns, or save it as CSV."
            )
        yield number, row


def _records(sheet: Any, skip: int, valueless: set[tuple[int, int]]) -> Iterator[Row]:
    """Yield the rows in use, and note the stored cells that have no value."""
    from openpyxl.cell.read_only import EMPTY_CELL  # type: ignore[import-untyped, unused-ignore]

    for number, row in _rows(sheet):
        if number <= skip:
            continue
        texts = [_text(cell.value) for cell in row]
        if "" in texts:
            stored = [cell for cell in row if cell is not EMPTY_CELL and cell.value is None]
            valueless.update((number, cell.column) for cell in stored if cell.data_type == "n")
            # pandas saves a row of missing values as empty strings. A blank row has none.
            if not any(texts) and all(cell.data_type == "n" for cell in stored):
                continue
            while len(texts) > 1 and not texts[-1]:
                texts.pop()
        if texts:
            yield number, texts


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return "" if value is None else str(value)


def _check_calculated(file: BinaryIO, title: str, valueless: set[tuple[int, int]]) -> None:
    """Refuse a formula whose result was never stored, since it would pass for a missing cell."""
    if not valueless:
        return
    with _opened(file, formulas=True) as book:
        for number, row in _rows(book[title]):
            for cell in row:
                if cell.data_type == "f" and (number, cell.column) in valueless:
                    raise ValueError(
                        f"The formula in cell {cell.coordinate} has no stored result. "
                        "Open the workbook in a spreadsheet program and save it."
                    )
