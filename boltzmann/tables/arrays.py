"""Read arrays and frames, whose cells have types and need no layout. Nothing is unpickled."""

import math
import os
import zipfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from boltzmann.structure.frames import as_pandas
from boltzmann.structure.labels import is_count
from boltzmann.support.arguments import is_sparse
from boltzmann.tables.cells import (
    MAX_BYTES,
    Cells,
    check_distinct,
    check_limit,
    check_size,
    chosen,
    parsing,
)
from boltzmann.tables.spelling import factorized


def npy_cells(file: IO[bytes], n_bytes: int | None = None) -> Cells:
    """Read a .npy file, checking what its header claims before memory is set aside for it."""
    n_bytes = file.seek(0, os.SEEK_END) if n_bytes is None else n_bytes
    with parsing("NumPy array"):
        file.seek(0)
        is_old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(file)
    _check_array(shape, dtype)
    if math.prod(shape) * dtype.itemsize > n_bytes - file.tell():
        raise ValueError(f"It is too short for an array of shape {shape}. Copy or save it again.")
    with parsing("NumPy array"):
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False)
    return _array_cells(array)


def npz_cells(file: IO[bytes], key: str | None = None) -> Cells:
    """Read SciPy's sparse matrix, or one of NumPy's arrays, from a .npz file."""
    from scipy.sparse import load_npz

    with parsing(".npz file"):
        archive = zipfile.ZipFile(file)
    parts = {part.filename.removesuffix(".npy"): part for part in archive.infolist()}
    if key is None and {"format", "shape", "data"} <= parts.keys():
        check_limit(sum(part.file_size for part in parts.values()), MAX_BYTES, "bytes")
        with parsing("sparse matrix"):
            file.seek(0)
            matrix = load_npz(file)
        return _array_cells(matrix)
    part = parts[chosen(key, list(parts), "array")]
    check_limit(part.file_size, MAX_BYTES, "bytes")
    with parsing(".npz file"):
        member = archive.open(part)
    return npy_cells(member, part.file_size)


def mat_cells(file: IO[bytes], key: str | None = None) -> Cells:
    """Read one variable of a MATLAB file."""
    from scipy.io import loadmat, matlab, whosmat

    with parsing(".mat file"):
        is_hdf5 = matlab.matfile_version(file)[0] == 2
        shapes = {} if is_hdf5 else {name: shape for name, shape, _ in whosmat(file)}
    if is_hdf5:
        raise ValueError("It is in MATLAB's format 7.3, which is not read. Save it with '-v7'.")
    key = chosen(key, list(shapes), "variable")
    check_size(math.prod(shapes[key][:-1]), shapes[key][-1])
    with parsing(".mat file"):
        array = loadmat(file, variable_names=[key])[key]
    return _array_cells(array)


def parquet_cells(file: IO[bytes]) -> Cells:
    """Read a Parquet file. An index that has a name is a column, as it would be in CSV."""
    import pandas as pd

    with parsing("Parquet file"):
        import pyarrow.parquet

        stated = pyarrow.parquet.read_metadata(file)
    check_size(stated.num_rows, stated.num_columns)
    with parsing("Parquet file"):
        frame = pd.read_parquet(file, engine="pyarrow", dtype_backend="numpy_nullable")
    return frame_cells(frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True))


def frame_cells(frame: Any) -> Cells:
    """Read a frame of pandas, polars or Arrow. A null is a blank, as it would be in CSV."""
    _check_array(frame.shape, np.dtype(str))
    frame = as_pandas(frame)
    names = None if is_count(tuple(frame)) else list(map(str, frame))
    return _cells((column for _, column in frame.items()), names, null="")


def _check_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biufU":
        raise ValueError(
            f"Its array has the type {dtype}, which is not read. Save it as plain numbers, "
            "with NaN in the missing cells."
        )
    if len(shape) != 2:
        cure = "x.reshape(len(x), -1)" if len(shape) > 2 else "x.reshape(1, -1) for one example"
        raise ValueError(
            f"Its array has the shape {shape}, but a table has one row per example and one "
            f"column per unit. Save it as {cure}."
        )
    if min(shape) < 1:
        raise ValueError(f"It is empty, with the shape {shape}. Give at least one row and column.")
    check_size(*shape)


def _array_cells(array: Any) -> Cells:
    _check_array(array.shape, array.dtype)
    if is_sparse(array):
        with parsing("sparse matrix"):
            if hasattr(array, "check_format"):  # SciPy would follow a damaged index.
                array.check_format()
            array = array.toarray()
    # pandas hashes only native byte order and the usual floats.
    kind = np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    return _cells((column.astype(kind) for column in array.T), None, null="nan")


def _cells(columns: Iterable[Any], names: list[Any] | None, null: str) -> Cells:
    numbering: dict[str, int] = {}
    coded = []
    for codes, texts in map(factorized, columns):
        known = [numbering.setdefault(text, len(numbering)) for text in [*texts, null]]
        check_distinct(len(numbering))
        coded.append(np.array(known, np.min_scalar_type(len(numbering)))[codes])
    return Cells(list(numbering), np.array(coded), names, "row", range(len(coded[0])))
