"""What all commands do alike: take their options, tell of progress, and deliver results."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from boltzmann.cli.families import as_fasta, is_alignment
from boltzmann.cli.outputs import require_writable
from boltzmann.models import storage
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.files import replacing
from boltzmann.support.noise import resolve_seed
from boltzmann.tables.writing import csv_text, write_table

#: A command's result as text, which may be empty, and as facts for JSON.
Answer = tuple[str, dict[str, Any]]


def require_out(arguments: Namespace, kind: str) -> None:
    """Refuse, before any work, an ``--out`` that cannot take a file of this kind."""
    require_writable(arguments, {arguments.out: kind} if arguments.out else {})


def call_options(arguments: Namespace) -> dict[str, Any]:
    """Collect the arguments that every long call takes."""
    progress = False if arguments.quiet else None
    return {"seed": resolve_seed(arguments.seed), "device": arguments.device, "progress": progress}


def table_answer(
    arguments: Namespace, notes: dict[str, Any], frame: Any, facts: dict[str, Any]
) -> Answer:
    """Write a frame to ``--out``, or answer with it."""
    is_fasta = is_alignment(arguments.out) if arguments.out else "alignment" in notes
    if is_fasta and arguments.out and arguments.out.suffix.lower().startswith(".st"):
        raise ValueError(f"Sequences are written as FASTA. End {arguments.out} in .fasta.")
    text = as_fasta(frame) if is_fasta else None
    if not is_fasta and isinstance(frame.index[0], str):
        frame = frame.reset_index(names="name")
    if arguments.out:
        if text:
            save_bytes(arguments.out, text.encode())
        else:
            save_table(arguments.out, frame)
        tell(arguments, f"Wrote {len(frame):,} rows to {arguments.out}.")
        return "", facts | {"file": arguments.out}
    if arguments.json:
        return "", facts | {"columns": list(frame), "rows": frame.to_numpy(object).tolist()}
    return (text or csv_text(frame)).removesuffix("\n"), facts


def tell(arguments: Namespace, message: str) -> None:
    """Print a notice, unless ``--quiet`` was given."""
    if not arguments.quiet:
        print(message, file=sys.stderr)


def save_model(model: BoltzmannMachine, notes: dict[str, Any], path: Path) -> None:
    """Write a model, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.write(storage.Contents(model, notes, {}), path)


def save_table(path: Path, frame: Any) -> None:
    """Write a frame, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        write_table(frame, file, path.suffix.lower())


def save_bytes(path: Path, content: bytes) -> None:
    """Write bytes, making their folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)
