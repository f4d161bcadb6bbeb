"""Read alignments. Biopython parses, and this finds the model columns and their letters."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.sequences.alignment import DNA, PROTEIN, RNA, Alignment
from boltzmann.support.files import PathLike
from boltzmann.support.wording import listed
from boltzmann.tables.cells import MAX_CELLS, MAX_UNPACKED, check_limit, parsing
from boltzmann.tables.sources import unpacked

_WITH_FOCUS = (".a2m", ".a3m")
#: The endings of alignments, before any of compression.
ENDINGS = (
    *_WITH_FOCUS,
    ".fasta",
    ".fa",
    ".fas",
    ".faa",
    ".fna",
    ".afa",
    ".sto",
    ".stk",
    ".stockholm",
)
# HH-suite keeps these annotations as if they were sequences.
_ANNOTATION = re.compile(r"(ss|sa|aa)_(pred|conf|dssp)|\S*_consensus(\s|$)")
_INSERTIONS = dict.fromkeys(b".abcdefghijklmnopqrstuvwxyz")
_AS_DOTS = dict.fromkeys(_INSERTIONS, ".")
_NUCLEIC_SHARE, _UNKNOWN = 0.9, 255

Letters = NDArray[np.uint8]


def read_alignment(
    path: PathLike,
    *,
    focus: str | int | bool | None = None,
    like: Alignment | None = None,
    alphabet: str | None = None,
    unknown: str = "drop",
    gaps: str = "level",
) -> Alignment:
    """Read a FASTA, A2M, A3M or Stockholm file, which may be compressed.

    In A2M and A3M, upper case and ``-`` are model columns, and lower case and ``.`` insertions.
    A file under another name is read so if it has both cases, and all rows then agree in their
    model columns.
    Otherwise case is ignored, and ``.`` is a gap. Stockholm's ``#=GC RF`` line marks model columns.

    Parameters
    ----------
    path : str or path
    focus : str, int or bool, optional
        The row, by the start of its name or by its number, whose residues number the columns.
        Columns in which it has a gap are left out. Its insertions count in the numbering, which
        starts as a name such as ``BLAT_ECOLX/24-286`` says. True is the first row and False none.
        By default it is the first row of a file that ends in ``.a2m`` or ``.a3m``, and else none.
    like : Alignment, optional
        Another part of the same family, whose columns, positions and alphabet to take in place of
        a focus. The file may have all of its file's model columns, or just those that were kept.
    alphabet : str, optional
        The gap, then the letters. By default `RNA` or `DNA` if nine letters in ten are among
        ACGTUN, and else `PROTEIN`. In those two, T and U are the same.
    unknown : {"drop", "gap", "missing"}
        What a letter outside the alphabet does, such as X, B, Z or N: its row is left out, or it
        is read as a gap, or as a missing cell. ``n_unknown`` counts those rows.
    gaps : {"level", "missing"}
        Whether the gap is a level of its own, or a missing cell.

    Returns
    -------
    Alignment
    """
    for name, value, choices in (
        ("unknown", unknown, ("drop", "gap", "missing")),
        ("gaps", gaps, ("level", "missing")),
    ):
        if value not in choices:
            raise ValueError(f"{name} must be one of {listed(choices)}, not {value!r}.")
    if alphabet is not None and not re.fullmatch(r"-(?:([A-Z*])(?!.*\1))+", alphabet):
        raise ValueError(f"alphabet must be '-' and then different capitals, not {alphabet!r}.")
    try:
        names, rows, ending = _records(Path(path).expanduser())
        rows = _with_insertions_marked(rows, ending in _WITH_FOCUS)
        letters = _letters(names, [row.translate(_INSERTIONS) for row in rows])
        positions, own = np.arange(1, letters.shape[1] + 1), None
        is_kept = np.ones(letters.shape[1], bool)
        if like and focus is None:
            is_kept, positions = _kept_like(like, letters.shape[1]), like.positions
            own = np.frombuffer(like.focus.encode(), np.uint8)
        elif (focus := ending in _WITH_FOCUS if focus is None else focus) is not False:
            number = _row_number(names, focus)
            is_kept, positions = (
                letters[number] != ord("-"),
                _positions(names[number], rows[number]),
            )
            own = letters[number, is_kept]
        letters, alphabet = (
            letters[:, is_kept],
            alphabet or _alphabet_of(like),
        )
        if not letters.size:
            raise ValueError("It has no model column: no capital in a row, or in the focus.")
        return _coded(
            letters, names, (positions, is_kept), own, alphabet or _alphabet(letters), unknown, gaps
        )
    except ValueError as error:
        raise ValueError(f"Cannot read {Path(path).name}. {error}") from None


def _records(path: Path) -> tuple[list[str], list[str], str]:
    try:
        from Bio import AlignIO
        from Bio.SeqIO.FastaIO import SimpleFastaParser
    except ImportError:
        raise ImportError("Alignments need Biopython. Run: pip install biopython") from None

    check_limit(path.stat().st_size, MAX_UNPACKED, "bytes")
    with path.open("rb") as opened:
        file, ending = unpacked(opened, path, None)
        # ColabFold ends a file with a NUL.
        text = file.read().decode("utf-8-sig", "replace").replace("\0", "").lstrip()
    if not text.startswith("# STOCKHOLM"):
        records = SimpleFastaParser(io.StringIO(text, newline=None))
        kept = [record for record in records if not _ANNOTATION.match(record[0])]
        if not kept:
            raise ValueError("It has no line that starts with '>', nor a Stockholm header.")
        return [name for name, _ in kept], [row for _, row in kept], ending
    with parsing("Stockholm alignment", "Give one whole alignment."):
        family = AlignIO.read(io.StringIO(text, newline=None), "stockholm")
    cells = _letters([], [str(record.seq) for record in family]).view("S1")
    is_model = ~np.char.islower(cells).any(axis=0) | ~np.char.isupper(cells).any()
    if marks := family.column_annotations.get("reference_annotation"):
        is_model = np.array([mark not in ".-~_" for mark in marks])
    insertions = np.where(cells == b"-", b".", np.char.lower(cells))
    cells = np.where(is_model, np.char.upper(cells), insertions)
    return [record.id for record in family], [row.tobytes().decode() for row in cells], ending


def _with_insertions_marked(rows: list[str], is_marked: bool) -> list[str]:
    """Turn plain FASTA into A2M. Its lower case and its dots are not insertions."""
    whole = "".join(rows)
    is_mixed = whole != whole.upper() and whole != whole.lower()
    is_mixed |= "." in whole and "-" in whole
    if is_marked:
        return rows
    if is_mixed and len(set(map(len, rows))) == 1:  # then insertions fill whole columns
        is_mixed = len({re.sub("[A-Z]", "-", row).translate(_AS_DOTS) for row in rows}) == 1
    if is_mixed and len({len(row.translate(_INSERTIONS)) for row in rows}) == 1:
        return rows
    return [row.upper().replace(".", "-") for row in rows]


def _letters(names: list[str], rows: list[str]) -> Letters:
    if uneven := [i for i, row in enumerate(rows) if len(row) != len(rows[0])]:
        raise ValueError(
            f"The row {names[uneven[0]]!r} has {len(rows[uneven[0]]):,} model columns, and the "
            f"first has {len(rows[0]):,}. Align the sequences, or mend that row."
        )
    check_limit(len(rows) * len(rows[0]), MAX_CELLS, "cells")
    return np.frombuffer("".join(rows).encode("ascii", "replace"), np.uint8).reshape(len(rows), -1)


def _alphabet_of(like: Alignment | None) -> str | None:
    return "-" + like.alphabet.lstrip("-") if like and like.alphabet else None


def _kept_like(like: Alignment, width: int) -> NDArray[np.bool_]:
    if width not in (widths := dict.fromkeys([len(like.positions), len(like.is_kept)])):
        raise ValueError(
            f"It has {width:,} model columns, and the family {' or '.join(map(str, widths))}. "
            "Align it as the family was, or name its focus."
        )
    return like.is_kept if width == len(like.is_kept) else np.ones(width, bool)


def _row_number(names: list[str], focus: str | int) -> int:
    if not isinstance(focus, str):
        if not -len(names) <= focus < len(names) + (focus is True):
            raise ValueError(f"focus is {focus}, but it has {len(names):,} rows.")
        return 0 if focus is True else focus
    exact = [i for i, name in enumerate(names) if focus in re.split(r"[\s/]", name)[:1]]
    if found := exact or [i for i, name in enumerate(names) if name.startswith(focus)]:
        return found[0]
    raise ValueError(f"No row's name starts with {focus!r}. It has {listed(names, 3)}.")


def _positions(name: str, row: str) -> NDArray[np.int64]:
    span = re.match(r"\S*/(\d+)-(\d+)(\s|$)", name)
    # Rfam numbers a sequence on the other strand downwards, along the genome.
    first = int(span[1]) if span and int(span[1]) <= int(span[2]) else 1
    residues = re.sub(r"[-.]", "", row)
    return first + np.flatnonzero([not letter.islower() for letter in residues])


def _alphabet(letters: Letters) -> str:
    counts = np.bincount(letters.ravel(), minlength=256)
    if counts[list(b"ACGTUN")].sum() < _NUCLEIC_SHARE * (letters.size - counts[ord("-")]):
        return PROTEIN
    return DNA if counts[ord("T")] > counts[ord("U")] else RNA


def _coded(
    letters: Letters, names: list[str], columns: Any, own: Letters | None, alphabet: str,
    unknown: str, gaps: str,
) -> Alignment:  # fmt: skip
    table = np.full(256, _UNKNOWN, np.uint8)
    table[list(alphabet.encode())] = range(len(alphabet))
    if alphabet in (RNA, DNA):
        table[list(b"TU")] = len(alphabet) - 1
    codes: Any = table[letters]
    is_unknown = (codes == _UNKNOWN).any(axis=1)
    is_kept = ~is_unknown | (unknown != "drop")
    if 2 * is_kept.sum() < len(codes):
        strays = [chr(letter) for letter in np.unique(letters[codes == _UNKNOWN])]
        raise ValueError(
            f"Most rows have letters outside {alphabet}: {listed(strays)}. Pass another alphabet, "
            "or unknown='gap' or unknown='missing'."
        )
    codes = codes[is_kept]
    if own is None:
        counts = [(codes == level).sum(axis=0) for level in range(1, len(alphabet))]
        own = np.frombuffer(alphabet.encode(), np.uint8)[1 + np.argmax(counts, axis=0)]
    if unknown != "missing":
        codes[codes == _UNKNOWN] = 0
    if "missing" in (unknown, gaps):
        codes = np.where(codes == _UNKNOWN, np.float32(np.nan), codes)
    if gaps == "missing":
        codes, alphabet = np.where(codes == 0, np.float32(np.nan), codes - 1), alphabet[1:]
    kept_names = tuple(name for name, kept in zip(names, is_kept, strict=True) if kept)
    tallies = int(is_unknown.sum()), int((~is_kept).sum())
    return Alignment(
        codes, alphabet, columns[0], kept_names, own.tobytes().decode(), columns[1], *tallies
    )
