"""Where the commands may write: no input, and no file of another kind, is replaced."""

import os
import re
import zipfile
from argparse import Namespace
from pathlib import Path

from boltzmann.models import storage
from boltzmann.support.files import MODEL, PAGE, SCORES, TABLE, check_ending

_INPUTS = ("table", "model", "test", "validation", "checkpoint")
_BYTES_LOOKED_AT = 2**16
# The start of the pages of `plot.report`.
_OUR_PAGE = re.compile(rb'<!doctype html><html lang="en"><meta charset="utf-8"><title>[^<]*Boltzm')
_QUOTED = re.compile(r'"[^"]*"')


def require_writable(arguments: Namespace, outputs: dict[Path, str]) -> None:
    """Refuse, before any work, an output that cannot be written or would cost the user a file.

    `outputs` has the kind of each.
    """
    inputs = [path for name in _INPUTS if (path := getattr(arguments, name, None))]
    if checkpoint := getattr(arguments, "checkpoint", None):
        check_ending(checkpoint, MODEL)
    for output, kind in outputs.items():
        if any(_is_same(output, path) for path in inputs):
            raise FileExistsError(f"{output} is also an input. Choose another --out.")
        nearest = next((folder for folder in output.resolve().parents if folder.exists()), output)
        if output.exists() and not output.is_file():
            raise OSError(f"{output} is a folder or a device. Give --out a file's name.")
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise OSError(
                f"{output} cannot be written: {nearest} is no writable folder. "
                "Choose another --out."
            )
        check_ending(output, kind)
        is_empty = not output.exists() or not output.stat().st_size
        if not (arguments.force or is_empty or _holds(output, kind)):
            raise FileExistsError(
                f"{output} exists, and is not {kind} such as this command writes. Choose another "
                "--out, or pass --force to replace it."
            )


def _is_same(first: Path, second: Path) -> bool:
    # Paths differ for one file where letter case is ignored.
    both_exist = first.exists() and second.exists()
    return first.samefile(second) if both_exist else first.resolve() == second.resolve()


def _holds(path: Path, kind: str) -> bool:
    if kind == MODEL:
        try:
            return not storage.read(path).arrays  # a checkpoint has more
        except storage.ModelFileError:
            return False
    with path.open("rb") as file:
        head = file.read(_BYTES_LOOKED_AT)
    if kind == SCORES:
        return bool(re.match(rb"\d+ \S \d+ \S 0 \S+\n", head))
    if kind == PAGE:
        return bool(_OUR_PAGE.match(head))
    return kind == TABLE and _holds_one_table(path, head)


def _holds_one_table(path: Path, head: bytes) -> bool:
    ending = path.suffix.lower()
    if ending == ".npy":
        return head.startswith(b"\x93NUMPY")
    if ending in (".npz", ".xlsx"):
        part = r".*\.npy|header\.json" if ending == ".npz" else r"xl/worksheets/[^/]+\.xml"
        try:
            with zipfile.ZipFile(path) as archive:
                return sum(bool(re.fullmatch(part, name)) for name in archive.namelist()) == 1
        except zipfile.BadZipFile:
            return False
    if b"\0" in head or head.lstrip().startswith((b"<", b"{", b"%PDF")):
        return False
    if ending in (".csv", ".tsv", ".tab"):
        return True
    # Any text may have such a name, so it must look like our CSV, which quotes every space.
    lines = _QUOTED.sub("q", head.decode(errors="replace")).splitlines()
    lines = lines[:-1] or lines if len(head) == _BYTES_LOOKED_AT else lines
    widths = {line.count(",") for line in lines}
    return len(widths) == 1 and all(re.fullmatch(r"\S+", line) for line in lines)
