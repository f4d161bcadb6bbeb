"""The command line's inputs. A model's file also holds the coding of its table."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from boltzmann.cli.parser import TABLE_OPTIONS
from boltzmann.models import storage
from boltzmann.models.model import BoltzmannMachine
from boltzmann.tables.reading import Table, load_table


def read(arguments: Namespace, role: str, notes: dict[str, Any] | None = None) -> Table:
    """Read the "table", "test" or "validation" file, with a model's options and the command's."""
    options = dict((notes or {}).get("table", {}))
    for name in TABLE_OPTIONS:
        if (value := getattr(arguments, name)) is not None:
            options[name] = (
                options[name] + value if name in ("drop", "missing") and name in options else value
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


def groups_in(table: Table, arguments: Namespace) -> Any:
    """Return each row's text in the column of ``--groups``, if that is given."""
    if not arguments.groups:
        return None
    wanted, labels = arguments.groups.strip(), [str(label).strip() for label in table.dropped]
    for spellings in (labels, [label.casefold() for label in labels], map(str, table.dropped_at)):
        for i, spelling in enumerate(spellings):
            if spelling in (wanted, wanted.casefold()):
                return table.dropped.iloc[:, i].to_numpy(str)
    raise ValueError(f"The test rows have no column {wanted!r} for --groups.")


def open_model(path: Path) -> tuple[BoltzmannMachine, dict[str, Any]]:
    """Read a model as one of 0/1 units, which is what tables hold, and its notes."""
    model, notes, _ = storage.read(path)
    if "table" not in notes:
        spelling = {"on": "1", "off": str(model.unit_type.off)}
        names = model.names or range(model.n_visible)
        notes = {"own coding": {str(name): spelling for name in names}}
    return model.to_binary(), notes


def coding_in(notes: dict[str, Any]) -> Any:
    """Return the coding in which to answer."""
    return notes["table"]["coding"] if "table" in notes else notes["own coding"]
