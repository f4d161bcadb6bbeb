"""The command line's inputs. A model's file also holds the coding of its table."""

from argparse import Namespace
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

from boltzmann.cli.families import FamilyTable, is_alignment, notes_on_family, read_family
from boltzmann.cli.parser import ALIGNMENT_OPTIONS, TABLE_OPTIONS
from boltzmann.models import storage
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sequences import clusters
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.levels import labels_of_levels, read_levels
from boltzmann.tables.reading import Table, load_table


def read(arguments: Namespace, role: str, notes: dict[str, Any] | None = None) -> Table:
    """Read the "table", "test" or "validation" file, with a model's options and the command's."""
    path = getattr(arguments, role)
    if is_alignment(path):
        return read_family(arguments, path, notes or {})
    if unfit := [name for name in ALIGNMENT_OPTIONS if getattr(arguments, name)]:
        raise ValueError(
            f"--{unfit[0]} applies to alignments, and {path.name} is not named as one."
        )
    # Only a table that a model is to be made for can turn out to be categorical.
    options = {"categorical": False if notes else None} | (notes or {}).get("table", {})
    for name in TABLE_OPTIONS:
        if (value := getattr(arguments, name)) is not None:
            options[name] = (
                options[name] + value if name in ("drop", "missing") and name in options else value
            )
    if getattr(arguments, "groups", None):
        options["drop"] = [*options.get("drop", ()), arguments.groups]
    if role != "table":
        options["key"] = getattr(arguments, f"{role}_key") or arguments.key
        if path.resolve() == arguments.table.resolve() and options["key"] == arguments.key:
            raise ValueError(
                f"--{role} names the same rows as the table. Give another file or --{role}-key."
            )
    table = load_table(path, **options)
    # A file's names are text, and a model's may be positions.
    names = {str(name): name for name in (notes or {}).get("columns", ())}
    return table._replace(frame=table.frame.rename(columns=names)) if names else table


def notes_on(table: Table, arguments: Namespace) -> dict[str, Any]:
    """Collect what later commands need in order to read and write as this table does."""
    if isinstance(table, FamilyTable):
        return _of_levels(read_levels(table.frame, None), table.frame) | notes_on_family(
            table, arguments
        )
    # A position would point at another column in a file that lacks the dropped one.
    names = [name for name in table.dropped if isinstance(name, str)]
    kept = {"coding": table.frame.attrs["coding"], "drop": names, "missing": arguments.missing}
    return {"table": {name: value for name, value in kept.items() if value}}


def groups_in(table: Table, arguments: Namespace) -> Any:
    """Return each row's text in the column of ``--groups``, or else an alignment's clusters."""
    if not arguments.groups:
        found = clusters(table.family.codes) if isinstance(table, FamilyTable) else ()
        return found if len(set(found)) > 1 else None
    wanted, labels = arguments.groups.strip(), [str(label).strip() for label in table.dropped]
    for spellings in (labels, [label.casefold() for label in labels], map(str, table.dropped_at)):
        for i, spelling in enumerate(spellings):
            if spelling in (wanted, wanted.casefold()):
                return table.dropped.iloc[:, i].to_numpy(str)
    raise ValueError(f"The table has no column {wanted!r} for --groups.")


def open_model(path: Path) -> tuple[BoltzmannMachine, dict[str, Any]]:
    """Read a model as one of 0/1 units, which is what tables hold, and its notes."""
    model, notes, _ = storage.read(path)
    if isinstance(variables := model.unit_type, Categorical):
        names: Any = list(model.names or range(model.n_visible))
        own = {"columns": names, "is_numbered": not variables.categories}
        return model, _of_levels(variables, names) | notes | own
    if "table" not in notes:
        spelling = {"on": "1", "off": str(model.unit_type.off)}
        names = model.names or range(model.n_visible)
        notes = {"own coding": {str(name): spelling for name in names}}
    return model.to_binary(), notes


def levels_in(table: Table) -> Any:
    """Return the ``levels=`` of a model for a table."""
    return table.frame if (table.frame.dtypes == "category").all() else None


def _of_levels(variables: Categorical, names: Iterable[Hashable]) -> dict[str, Any]:
    pairs = zip(names, labels_of_levels(variables), strict=True)
    return {"table": {"coding": {str(name): {"levels": labels} for name, labels in pairs}}}


def coding_in(notes: dict[str, Any]) -> Any:
    """Return the coding in which to answer."""
    return notes["table"]["coding"] if "table" in notes else notes["own coding"]
