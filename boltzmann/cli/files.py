"""The command line's inputs and outputs. A model's file also holds the coding of its table."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from boltzmann import storage
from boltzmann.cli.parser import TABLE_OPTIONS
from boltzmann.model import BoltzmannMachine
from boltzmann.tables.reading import Table, load_table

_INPUTS = ("table", "model", "test", "validation", "checkpoint")


def read(arguments: Namespace, role: str, notes: dict[str, Any] | None = None) -> Table:
    """Read the "table", "test" or "validation" file, with a model's options and the command's."""
    options = dict((notes or {}).get("table", {}))
    for name in TABLE_OPTIONS:
        if (value := getattr(arguments, name)) is not None:
            options[name] = (
                list(dict.fromkeys(options.get(name, []) + value))
                if isinstance(value, list)
                else value
            )
    path = getattr(arguments, role)
    if role != "table":
        options["key"] = getattr(arguments, f"{role}_key") or arguments.key
        if path.resolve() == arguments.table.resolve() and options["key"] == arguments.key:
            raise ValueError(
                f"--{role} names the same rows as the table. Give another file or --{role}-key."
            )
    return load_table(path, **options)


def notes_on(table: Table, arguments: Namespace) -> dict[str, Any]:
    """Collect what later commands need in order to read and write as this table does."""
    # A position would point at another column in a file that lacks the dropped one.
    names = [name for name in table.dropped if isinstance(name, str)]
    kept = {"coding": table.frame.attrs["coding"], "drop": names, "missing": arguments.missing}
    return {"table": {name: value for name, value in kept.items() if value}}


def open_model(path: Path) -> tuple[BoltzmannMachine, dict[str, Any]]:
    """Read a model as one of 0/1 units, which is what tables hold, and its notes."""
    model, notes, _ = storage.read(path)
    if "table" not in notes:
        spelling = {"on": "1", "off": str(model.coding.off)}
        names = model.names or range(model.n_visible)
        notes = {"own coding": {str(name): spelling for name in names}}
    return model.to_binary(), notes


def coding_in(notes: dict[str, Any]) -> Any:
    """Return the coding in which to answer."""
    return notes["table"]["coding"] if "table" in notes else notes["own coding"]


def require_writable(arguments: Namespace, *outputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    inputs = [path for name in _INPUTS if (path := getattr(arguments, name, None))]
    for output in filter(None, outputs):
        if any(output.resolve() == path.resolve() for path in inputs):
            raise FileExistsError(f"{output} is also an input. Choose another --out.")
        nearest = next(folder for folder in output.resolve().parents if folder.exists())
        if output.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
            cause = "it is a folder" if output.is_dir() else f"{nearest} is no writable folder"
            raise OSError(f"{output} cannot be written: {cause}. Choose another --out.")
