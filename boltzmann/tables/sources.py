"""Open a local file, unpack it, and hand it to the reader that its ending names."""

import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path, PurePath
from typing import IO, Any

from boltzmann.tables import arrays
from boltzmann.tables.cells import MAX_BYTES, MAX_UNPACKED, Cells, check_limit, chosen, parsing
from boltzmann.tables.delimited import text_cells
from boltzmann.tables.spelling import Lexicon
from boltzmann.tables.workbook import workbook_cells


def file_cells(path: Path, lexicon: Lexicon, options: dict[str, Any]) -> Cells:
    """Read a file. `options` has those of header, skip, separator and key that were given."""
    check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    # The libraries get an open file, since they would take a name for a URL.
    with path.open("rb") as opened:
        file, ending = _unpacked(opened, path, options)
        if ending in (".xlsx", ".xlsm"):
            return workbook_cells(file, lexicon, **applicable(options, "header", "skip", "key"))
        if ending in (".parquet", ".pq"):
            return arrays.parquet_cells(file, **applicable(options))
        if ending not in (".npy", ".npz", ".mat"):
            return text_cells(file, lexicon, **applicable(options, "header", "skip", "separator"))
        if options.get("header") is False:
            del options["header"]
        if ending == ".npy":
            return arrays.npy_cells(file, **applicable(options))
        read = arrays.npz_cells if ending == ".npz" else arrays.mat_cells
        return read(file, **applicable(options, "key"))


def applicable(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Return the options, or raise if there is one besides those named."""
    if others := [name for name in options if name not in names]:
        raise ValueError(f"The option {others[0]}= does not apply to this format. Leave it out.")
    return options


def _unpacked(file: IO[bytes], path: Path, options: dict[str, Any]) -> tuple[IO[bytes], str]:
    """Return what a compressed file holds, and its ending. A zip archive uses up the key."""
    ending, name = path.suffix.lower(), path.stem
    if ending not in (".zip", *_DECOMPRESSORS):
        return file, ending
    if ending == ".zip":
        with parsing(".zip file"):
            archive = zipfile.ZipFile(file)
        # The Finder adds a hidden twin of each file.
        names = [each for each in archive.namelist() if each[-1] != "/" and "/." not in f"/{each}"]
        name = chosen(options.pop("key", None), names, "file")
        check_limit(archive.getinfo(name).file_size, MAX_UNPACKED, "bytes unpacked")
    content = io.BytesIO()
    with parsing(f"{ending} file"):
        stream = archive.open(name) if ending == ".zip" else _DECOMPRESSORS[ending](file)
        while content.tell() <= MAX_UNPACKED and (block := stream.read(2**20)):
            content.write(block)
    check_limit(content.tell(), MAX_UNPACKED, "bytes unpacked")
    content.seek(0)
    return content, PurePath(name).suffix.lower()


def _open_zstd(file: IO[bytes]) -> Any:
    import pyarrow

    return pyarrow.input_stream(file, compression="zstd")


_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}
