"""Model files: an uncompressed zip of ``header.json`` and ``.npy`` arrays, with no pickle."""

import json
import math
import os
import zipfile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.models.arguments import require_model
from boltzmann.models.machines import RBM, FullBM
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.graph import Graph
from boltzmann.structure.levels import read_levels
from boltzmann.structure.links import Listed, Within
from boltzmann.support.arguments import require_memory
from boltzmann.support.files import MODEL, PathLike, check_ending, replacing

FORMAT, VERSION = "boltzmann model", 2
_HEADER = "header.json"
_CLASSES = {kind.__name__: kind for kind in (BoltzmannMachine, FullBM, RBM)}


class ModelFileError(ValueError):
    """A file is damaged, is not a model, or comes from a newer version."""


class Contents(NamedTuple):
    """Everything in a file. Checkpoints and the command line keep their parts beside the model."""

    model: BoltzmannMachine
    notes: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def save(model: BoltzmannMachine, path: PathLike) -> None:
    """Write a model, with its graph, names and units, to one file.

    An existing file is replaced only once the new one is complete.

    Parameters
    ----------
    model : BoltzmannMachine
    path : str or path
        Used as it is: no ending is added. One of another format, such as ``.csv``, draws a
        warning.
    """
    write(Contents(require_model(model), {}, {}), path)
    # Not an error, which would cost a script the model that it has just trained.
    check_ending(path, MODEL, only_warn=True)


def load(path: PathLike) -> BoltzmannMachine:
    """Read a model from a file of `save`, or from a checkpoint. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    BoltzmannMachine
        Of the class that was saved.

    Raises
    ------
    ModelFileError
    """
    return read(path).model


def write(contents: Contents, path: PathLike) -> None:
    """Write a model with notes, which must fit JSON, and further arrays."""
    model, graph = contents.model, contents.model.graph.variables
    arrays = contents.arrays | {"parameters": model.parameters}
    arrays |= {} if model.basins is None else {"basins": model.basins}
    sizes, kind = [graph.n_visible, graph.n_hidden], "full"
    if isinstance(graph.links[0], Listed):
        kind, arrays["edges"] = "from_edges", np.column_stack(graph.edges())
    elif not isinstance(graph.links[0], Within):
        kind, sizes = "layered", [len(group) for group in graph.groups]
    elif not graph.is_full:
        kind = "semi_restricted"
    header = {
        "format": FORMAT,
        # A release that knows no levels can open any model without them.
        "version": VERSION if model.levels else 1,
        "class": next(c.__name__ for c in type(model).__mro__ if c in _CLASSES.values()),
        "graph": {"kind": kind, "sizes": sizes, "labels": graph.labels},
        "units": model.units,
        "offset": model.offset,
        "names": model.names,
        "is_trained": model.is_trained,
        "arrays": list(arrays),
        "notes": ({"table": model.table_options} if model.table_options else {}) | contents.notes,
    }
    if isinstance(variables := model.unit_type, Categorical):
        header |= {"units": "binary", "levels": variables.categories or variables.levels}
    text = json.dumps(header, default=_plain)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def read(path: PathLike) -> Contents:
    """Read and check a whole file."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        require_memory(f"The file {path}", 3 * size, "Open it on a larger computer.")
        try:
            with zipfile.ZipFile(file) as archive:
                if _HEADER not in archive.namelist():
                    raise ModelFileError(f"{path} is not a model file: it has no {_HEADER}.")
                if any(member.compress_type for member in archive.infolist()):
                    raise ValueError("it has been repacked with compression")
                header = json.loads(archive.read(_HEADER))
                _check_version(header, path)
                arrays = {name: _read_array(archive, name, size) for name in header["arrays"]}
                return Contents(_model_from(header, arrays), dict(header["notes"]), arrays)
        except ModelFileError:
            raise
        except Exception as error:  # a damaged zip or .npy can raise almost anything
            raise ModelFileError(
                f"{path} is damaged or is not a model file ({type(error).__name__}: {error}). "
                "Restore it from a copy, or save the model again."
            ) from None


def _check_version(header: dict[str, Any], path: PathLike) -> None:
    if header["format"] != FORMAT or header["version"] < 1:
        raise ValueError("its header names another format")
    if header["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {header['version']}, which is newer than this package's "
            f"{VERSION}. Upgrade the package to open it."
        )


def _read_array(archive: zipfile.ZipFile, name: str, file_size: int) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if (claimed := math.prod(shape) * dtype.itemsize) > file_size:
            raise ValueError(
                f"{name} claims {claimed / 1e9:,.1f} GB in a file of {file_size:,} bytes"
            )
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reading to the end also makes zipfile compare its checksum
            raise ValueError(f"{name} is longer than it claims")
        return array


def _model_from(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> BoltzmannMachine:
    kind, sizes = header["graph"]["kind"], header["graph"]["sizes"]
    parameters = arrays.pop("parameters")
    if kind not in ("full", "layered", "semi_restricted", "from_edges"):
        raise ValueError(f"{kind!r} is no kind of graph")
    graph = getattr(Graph, kind)(*([arrays.pop("edges")] if kind == "from_edges" else []), *sizes)
    graph = graph.with_labels(_hashable(header["graph"]["labels"]))
    if levels := header.get("levels"):
        graph = graph.with_levels(read_levels(levels, graph.n_visible).levels)
    if parameters.shape != (graph.n_parameters,):
        raise ValueError(
            f"it claims {graph.n_parameters:,} parameters ({8e-9 * graph.n_parameters:,.1f} GB) "
            f"and holds {parameters.size:,}"
        )
    model = _CLASSES[header["class"]].on_graph(graph, header["units"], levels)
    model = model.with_parameters(parameters, offset=header["offset"])
    model = model.with_names(_hashable(header["names"]))
    if (basins := arrays.pop("basins", None)) is not None:
        model = model.with_basins(basins.reshape(-1, graph.n_units))
    # A checkpoint's notes are its caller's, and may use the word for something else.
    table = header["notes"].get("table")
    if isinstance(table, dict) and isinstance(table.get("coding"), dict):
        fits = table["coding"].keys() == set(map(str, model.names or graph.variables.visible))
        model = model.with_table_options(table if fits else None)
    return model if header["is_trained"] else model.as_untrained()


def _plain(value: Any) -> Any:
    if isinstance(value, np.bool_ | np.number | np.str_):
        return value.item()
    raise TypeError(
        f"The name {value!r} cannot be saved: names must be text, numbers or tuples of them. "
        "Use model.with_names(map(str, model.names))."
    )


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
