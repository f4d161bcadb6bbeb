"""Alignments as the commands' tables."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from boltzmann import sequences
from boltzmann.cli.parser import ALIGNMENT_OPTIONS, TABLE_OPTIONS
from boltzmann.sequences.formats import fasta_text
from boltzmann.sequences.reading import ENDINGS
from boltzmann.support.arguments import Floats
from boltzmann.support.reliability import warn
from boltzmann.tables.reading import Table


class FamilyTable(Table):
    """A table that is an alignment's model columns."""

    family: sequences.Alignment


def is_alignment(path: Path) -> bool:
    """Tell an alignment by its ending, or the one before that of its compression."""
    return re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", path.name.lower()).endswith(ENDINGS)


def read_family(arguments: Namespace, path: Path, notes: dict[str, Any]) -> FamilyTable:
    """Read an alignment, in the alphabet and with the columns that some notes give."""
    import pandas as pd

    if unfit := [name for name in TABLE_OPTIONS if getattr(arguments, name, None) is not None]:
        raise ValueError(f"--{unfit[0]} does not apply to an alignment. Leave it out.")
    given = {name: getattr(arguments, name) for name in ALIGNMENT_OPTIONS}
    options = notes.get("alignment", {}) | {name: value for name, value in given.items() if value}
    if focus := options.get("focus"):
        options["focus"] = False if focus == "none" else int(focus) if focus.isdecimal() else focus
    if arguments.command == "impute":  # which must lose no row
        options["unknown"] = arguments.unknown or "missing"
    if names := notes.get("columns"):
        is_kept = np.array(notes.get("kept", [True] * len(names)))
        positions, alphabet = np.arange(1, len(names) + 1), options.get("alphabet", "")
        options["like"] = sequences.Alignment(positions, alphabet, positions, (), "", is_kept)
    family = sequences.read_alignment(path, **options)
    if not arguments.quiet:
        print(f"Read {family} from {path.name}.", file=sys.stderr)
    elif family.n_dropped:
        warn(f"{family.n_dropped:,} rows with unknown letters are left out.", stacklevel=1)
    frame = family.to_frame()
    if names:
        if len(names) != frame.shape[1]:
            raise ValueError(
                f"With that --focus, {path.name} has {frame.shape[1]:,} model columns, and the "
                f"model {len(names):,}. Leave it out."
            )
        frame.columns = names
    if notes.get("is_numbered"):
        frame = pd.DataFrame(family.codes, columns=frame.columns)
    table = FamilyTable(frame, pd.DataFrame(index=frame.index), ())
    table.family = family
    return table


def notes_on_family(table: FamilyTable, arguments: Namespace) -> dict[str, Any]:
    """Collect what later commands need in order to read and write sequences of this family."""
    alphabet = "-" + table.family.alphabet.lstrip("-")
    kept = {"alphabet": alphabet, "gaps": arguments.gaps, "unknown": arguments.unknown}
    options = {name: value for name, value in kept.items() if value}
    columns = {"columns": table.frame.columns.tolist(), "kept": table.family.is_kept.tolist()}
    return {"alignment": options} | columns


def weights_in(table: Table | None) -> Floats | None:
    """Return the rows' sequence weights, if the table is an alignment."""
    return sequences.weights(table.family.codes) if isinstance(table, FamilyTable) else None


def as_fasta(frame: Any) -> str:
    """Write a frame of letters as FASTA. An index of text names the rows."""
    alphabets = {tuple(getattr(dtype, "categories", ())) for dtype in frame.dtypes}
    letters = alphabets.pop()
    if (
        alphabets
        or not letters
        or not all(isinstance(each, str) and len(each) == 1 for each in letters)
    ):
        raise ValueError("FASTA needs one alphabet of letters for all columns. Write a .csv.")
    names = frame.index if isinstance(frame.index[0], str) else None
    return fasta_text(frame, "".join(letters), names)
