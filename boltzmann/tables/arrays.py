"""Read NumPy's .npy and .npz files, without unpickling anything."""

import math
import os
import tokenize
import zipfile
import zlib
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from boltzmann.support.wording import listed
from boltzmann.tables.cells import Cells, Vocabulary, check_bytes, check_size
from boltzmann.tables.spelling import text_of

_CELLS_AT_ONCE = 2**20


def npy_cells(file: IO[bytes]) -> Cells:
    """Read the array of a .npy file."""
    return _cells(_load(file, os.fstat(file.fileno()).st_size))


def npz_cells(file: IO[bytes], key: str | None) -> Cells:
    """Read the array called `key` from a .npz file, or its only array."""
    try:
        with zipfile.ZipFile(file) as archive:
            parts = {part.filename.removesuffix(".npy"): part for part in archive.infolist()}
            if not parts:
                raise ValueError("It holds no array. Save one with numpy.savez.")
            if key is None and len(parts) == 1:
                (key,) = parts
            if key not in parts:
                fault = "holds several arrays" if key is None else f"has no array {key!r}"
                raise ValueError(f"It {fault}. Pass one of {listed(list(parts))} as key=.")
            check_bytes(parts[key].file_size)
            with archive.open(parts[key]) as member:
                return _cells(_load(member, parts[key].file_size))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"It is not a readable .npz file ({error}). Save it again with numpy.savez."
        ) from None


def _load(file: IO[bytes], n_bytes: int) -> NDArray[Any]:
    """Check what the header claims before any memory is set aside for it."""
    try:
        is_old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(file)
    except (ValueError, SyntaxError, tokenize.TokenError):
        raise ValueError("It is not a NumPy array. Save it again with numpy.save.") from None
    if dtype.kind not in "biufU":
        raise ValueError(
            f"Its array has the type {dtype}, which is not read. Save it as x.astype(float), "
            "with NaN in the missing cells."
        )
    if len(shape) != 2:
        cure = "x.reshape(len(x), -1)" if len(shape) > 2 else "x.reshape(1, -1) for one example"
        raise ValueError(
            f"Its array has the shape {shape}, but a table has one row per example and one "
            f"column per unit. Save it as {cure}."
        )
    if min(shape) < 1:
        raise ValueError(f"Its array of shape {shape} is empty. Give at least one row and column.")
    check_size(*shape)
    if math.prod(shape) * dtype.itemsize > n_bytes - file.tell():
        raise ValueError(f"It is too short for an array of shape {shape}. Copy or save it again.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _cells(array: NDArray[Any]) -> Cells:
    import pandas as pd

    n_rows, width = array.shape
    vocabulary = Vocabulary()
    codes = np.empty((width, n_rows), np.uint8)
    step = _CELLS_AT_ONCE // width + 1
    for start in range(0, n_rows, step):
        part = array[start : start + step]
        # pandas hashes only native byte order and the usual floats.
        part = part.astype(np.float64 if part.dtype.kind == "f" else part.dtype.newbyteorder("="))
        found, values = pd.factorize(part.ravel(), use_na_sentinel=False)
        known = [vocabulary[text_of(value)] for value in values.tolist()]
        codes = codes.astype(vocabulary.code_type, copy=False)
        codes[:, start : start + step] = np.array(known, codes.dtype)[found].reshape(-1, width).T
    return Cells(list(vocabulary), codes, None, "row", range(n_rows))
