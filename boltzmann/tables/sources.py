"""Open a local file, unpack it, and hand it to the reader that its ending names."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO, Any

from boltzmann.structure.labels import is_frame
from boltzmann.tables import arrays
from boltzmann.tables.cells import MAX_BYTES, MAX_UNPACKED, Cells, check_limit, chosen, parsing
from boltzmann.tables.delimited import text_cells
from boltzmann.tables.options import Options
from boltzmann.tables.workbook import workbook_cells

#: For each ending, the reader and the options that apply to it. Any other file is text.
_READERS: dict[str, tuple[Callable[[Any, Options], Cells], list[str]]] = {
    ".xlsx": (workbook_cells, ["header", "skip", "key"]),
    ".xlsm": (workbook_cells, ["header", "skip", "key"]),
    ".parquet": (arrays.parquet_cells, []),
    ".pq": (arrays.parquet_cells, []),
    ".npy": (arrays.npy_cells, []),
    ".npz": (arrays.npz_cells, ["key"]),
    ".mat": (arrays.mat_cells, ["key"]),
}
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def cells_of(source: Any, options: Options) -> Cells:
    """Read a frame, or the file at a path."""
    if is_frame(source):
        _refuse_all_but([], options)
        return arrays.frame_cells(source)
    path = Path(source).expanduser()
    check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    # The libraries get an open file, since they would take a name for a URL.
    with path.open("rb") as opened:
        file, ending = unpacked(opened, path, options.key)
        if path.suffix.lower() == ".zip":  # which has used up the key
            options = replace(options, key=None)
        if ending in (".npy", ".npz", ".mat"):  # which have no header in any case
            options = replace(options, header=options.header or None)
        read, applicable = _READERS.get(ending, (text_cells, ["header", "skip", "separator"]))
        _refuse_all_but(applicable, options)
        return read(file, options)


def _refuse_all_but(applicable: list[str], options: Options) -> None:
    for name in ("header", "skip", "separator", "key"):
        if name not in applicable and getattr(options, name) != getattr(Options, name):
            raise ValueError(f"The option {name}= does not apply to this format. Leave it out.")


def unpacked(file: IO[bytes], path: Path, key: str | None) -> tuple[IO[bytes], str]:
    """Return what a file holds, if it is compressed, and its ending."""
    ending, name = path.suffix.lower(), path.stem
    if ending not in (".zip", ".zst", *_DECOMPRESSORS):
        return file, ending
    if ending == ".zip":
        with parsing(".zip file"):
            archive = zipfile.ZipFile(file)
        # The Finder adds a hidden twin of each file.
        names = [each for each in archive.namelist() if each[-1] != "/" and "/." not in f"/{each}"]
        name = chosen(key, names, "file")
        check_limit(archive.getinfo(name).file_size, MAX_UNPACKED, "bytes unpacked")
    content = io.BytesIO()
    with parsing(f"{ending} file"):
        if ending == ".zst":
            import pyarrow

            stream = pyarrow.input_stream(file, compression="zstd")
        else:
            stream = archive.open(name) if ending == ".zip" else _DECOMPRESSORS[ending](file)
        while content.tell() <= MAX_UNPACKED and (block := stream.read(2**20)):
            content.write(block)
    check_limit(content.tell(), MAX_UNPACKED, "bytes unpacked")
    content.seek(0)
    return content, PurePath(name).suffix.lower()
