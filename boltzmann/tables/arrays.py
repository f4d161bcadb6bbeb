"""Read arrays and frames, whose cells have types and need no layout. Nothing is unpickled."""

import math
import zipfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from boltzmann.structure.frames import as_pandas
from boltzmann.structure.labels import is_count
from boltzmann.support.arguments import is_sparse
from boltzmann.tables.cells import MAX_BYTES, Cells, check_limit, check_size, chosen, parsing
from boltzmann.tables.options import Options
from boltzmann.tables.spelling import factorized


def npy_cells(file: IO[bytes], options: Options) -> Cells:
    """Read a .npy file, checking what its header claims before memory is set aside for it."""
    with parsing("NumPy array"):
        is_old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(file)
    _check_array(shape, dtype)
    with parsing("NumPy array"):
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False)
    return _array_cells(array)


def npz_cells(file: IO[bytes], options: Options) -> Cells:
    """Read SciPy's sparse matrix, or one of NumPy's arrays, from a .npz file."""
    from scipy.sparse import load_npz

    with parsing(".npz file"):
        archive = zipfile.ZipFile(file)
        parts = {name.removesuffix(".npy"): archive.open(name) for name in archive.namelist()}
    if options.key is not None or not {"format", "shape", "data"} <= parts.keys():
        return npy_cells(parts[chosen(options.key, list(parts), "array")], options)
    check_limit(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes")
    with parsing("sparse matrix"):
        file.seek(0)
        matrix = load_npz(file)
    return _array_cells(matrix)


def mat_cells(file: IO[bytes], options: Options) -> Cells:
    """Read one variable of a MATLAB file."""
    from scipy.io import loadmat, whosmat

    with parsing(".mat file", "Save it with '-v7', since the format 7.3 is not read."):
        shapes = {name: shape for name, shape, _ in whosmat(file)}
    key = chosen(options.key, list(shapes), "variable")
    check_size(math.prod(shapes[key][:-1]), shapes[key][-1])
    with parsing(".mat file"):
        array = loadmat(file, variable_names=[key])[key]
    return _array_cells(array)


def parquet_cells(file: IO[bytes], options: Options) -> Cells:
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
    return _cells((column for _, column in frame.items()), null="")._replace(names=names)


def _check_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biufU":
        raise ValueError(f"Its array has the type {dtype}. Save plain numbers, with NaN for gaps.")
    if len(shape) != 2 or min(shape) < 1:
        raise ValueError(
            f"It has the shape {shape}, but a table has one row per example and one column per "
            "unit, and at least one of each. Fill or reshape it, as with x.reshape(n_examples, -1)."
        )
    check_size(*shape)
    check_limit(math.prod(shape) * dtype.itemsize, MAX_BYTES, "bytes")


def _array_cells(array: Any) -> Cells:
    _check_array(array.shape, array.dtype)
    if is_sparse(array):
        with parsing("sparse matrix"):
            if hasattr(array, "check_format"):  # SciPy would follow a damaged index.
                array.check_format()
            array = array.toarray()
    # pandas hashes only native byte order and the usual floats.
    kind = np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    return _cells((column.astype(kind) for column in array.T), null="nan")


def _cells(columns: Iterable[Any], null: str) -> Cells:
    numbering: dict[str, int] = {}
    coded = []
    for codes, texts in map(factorized, columns):
        known = [numbering.setdefault(text, len(numbering)) for text in [*texts, null]]
        coded.append(np.array(known, np.min_scalar_type(len(numbering)))[codes])
        check_size(len(codes), len(coded), len(numbering))
    return Cells(list(numbering), np.array(coded), "row", np.arange(len(coded[0])))
