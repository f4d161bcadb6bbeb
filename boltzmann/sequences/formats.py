"""The files that the field's other tools read and write."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boltzmann.models import couplings
from boltzmann.models.arguments import require_model
from boltzmann.models.machines import FullBM
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sequences.alignment import DNA, PROTEIN, RNA, Alignment
from boltzmann.structure.levels import level_numbers, read_levels, require_levels
from boltzmann.support.arguments import finite_array
from boltzmann.support.files import PathLike, replacing
from boltzmann.support.wording import listed
from boltzmann.tables.cells import parsing
from boltzmann.tables.sources import unpacked


def fasta_text(codes: Any, alphabet: str, names: Iterable[object] | None = None) -> str:
    """Do the work of `write_fasta`."""
    if np.ndim(codes) != 2:
        raise ValueError(f"codes must have shape (n_rows, n_columns), not {np.shape(codes)}.")
    variables = read_levels(alphabet, np.shape(codes)[1])
    numbers = level_numbers("codes", codes, variables, None)
    require_levels("codes", numbers, variables, None)
    rows = np.array([*alphabet, "-"])[np.nan_to_num(numbers, nan=len(alphabet)).astype(int)]
    names = [f"sequence_{i + 1}" for i in range(len(rows))] if names is None else list(names)
    if len(names) != len(rows):
        raise ValueError(f"There are {len(names):,} names for {len(rows):,} rows.")
    records = zip(names, rows.tolist(), strict=True)
    return "".join(f">{' '.join(str(name).split())}\n{''.join(row)}\n" for name, row in records)


def write_fasta(
    path: PathLike, codes: Any, alphabet: str, names: Iterable[object] | None = None
) -> None:
    """Write sequences as FASTA, with a gap for each missing cell.

    Parameters
    ----------
    path : str or path
    codes : array_like or DataFrame, shape (n_rows, n_columns)
    alphabet : str
    names : sequence of str, optional
        By default ``sequence_1``, ``sequence_2``, ...
    """
    text = fasta_text(codes, alphabet, names)
    with replacing(path) as file:
        file.write(text.encode())


def write_scores(path: PathLike, scores: ArrayLike, family: Alignment) -> None:
    """Write plmc's score file: a line ``i letter j letter 0 score`` for each pair of columns.

    Parameters
    ----------
    path : str or path
    scores : array_like, shape (n_columns, n_columns)
    family : Alignment
        It gives the positions and their letters.
    """
    pairs = family.ranked(scores, 1).sort_values(["first", "second"])
    pairs.insert(4, "unused", 0)
    with replacing(path) as file:
        pairs.to_csv(
            file, sep=" ", header=False, index=False, float_format="%f", lineterminator="\n"
        )


def write_parameters(path: PathLike, model: BoltzmannMachine, alphabet: str | None = None) -> None:
    """Write adabmDCA's parameter text: lines ``J i j A B value`` and ``h i A value``, from 0.

    Parameters
    ----------
    path : str or path
    model : BoltzmannMachine
        With no hidden units, and the same levels in every variable.
    alphabet : str, optional
        By default the model's labels, or else `PROTEIN` for 21 levels and `RNA` for 5.
    """
    if require_model(model).n_hidden or len(set(model.categories or ())) != 1:
        raise ValueError(f"The format needs one alphabet and no hidden units, unlike {model}.")
    letters, graph = _alphabet_of(model, alphabet), model.graph
    q = len(letters)
    pairs = [f"{a} {b}" for a in letters for b in letters]
    with replacing(path) as file:
        for i in range(model.n_visible):
            own, later = range(q * i, q * i + q), range(q * i + q, graph.n_units)
            strip = couplings.block(graph, model.parameters, own, later).reshape(q, -1, q)
            for j, block in enumerate(strip.swapaxes(0, 1).reshape(-1, q * q).tolist(), i + 1):
                lines = zip(pairs, block, strict=True)
                file.write("".join([f"J {i} {j} {ab} {x!r}\n" for ab, x in lines if x]).encode())
        for unit, bias in enumerate(model.biases.tolist()):
            file.write(f"h {unit // q} {letters[unit % q]} {bias!r}\n".encode())


def read_parameters(path: PathLike) -> FullBM:
    """Read adabmDCA's parameter text, which may be compressed. Couplings that it lacks are zero.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    FullBM
        Its levels are the letters of the ``h`` lines: in the order of `PROTEIN`, `RNA` or `DNA` if
        they are those, and else in the file's.
    """
    path = Path(path).expanduser()
    try:
        with path.open("rb") as opened:
            return _model_of(_lines(unpacked(opened, path, None)[0]))
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}. {error}") from None


def _alphabet_of(model: BoltzmannMachine, alphabet: str | None) -> list[str]:
    labels = (model.categories or [()])[0]
    usual = {len(PROTEIN): PROTEIN, len(RNA): RNA}.get(len(labels), "")
    is_numbered = labels == tuple(range(len(labels)))
    letters = list(alphabet or (usual if is_numbered else map(str, labels)))
    if len(letters) != len(labels) or any(len(each.strip()) != 1 for each in letters):
        raise ValueError(f"Give an alphabet of {len(labels)} letters.")
    return letters


def _lines(file: Any) -> Any:
    import pandas as pd

    with parsing("parameter file"):
        kinds = dict.fromkeys(range(5), "category")
        lines = pd.read_csv(
            file, sep=r"\s+", names=range(6), dtype=kinds | {5: float}, index_col=False,
            keep_default_na=False, na_values=[""],
        )  # fmt: skip
    counts = lines.notna().sum(axis=1)
    is_sound = ((lines[0] == "h") & (counts == 4)) | ((lines[0] == "J") & (counts == 6))
    if not is_sound.all():
        line = " ".join(map(str, lines[~is_sound].iloc[0].dropna()))
        raise ValueError(f"Its line {line[:60]!r} is neither 'J i j A B value' nor 'h i A value'.")
    return lines


def _model_of(lines: Any) -> FullBM:
    import pandas as pd

    h, J = lines[lines[0] == "h"], lines[lines[0] == "J"]
    letters = list(map(str, h[2].unique()))
    letters = next((list(a) for a in (PROTEIN, RNA, DNA) if set(a) == set(letters)), letters)
    n, q = h[1].nunique(), len(letters)

    def numbers(column: Any, known: list[str]) -> Any:
        found = pd.Index(known).get_indexer(column.cat.categories.astype(str))[column.cat.codes]
        if (found < 0).any():
            raise ValueError(
                f"It has {str(column[found < 0].iloc[0])!r}, where {listed(known, 5)} fit."
            )
        return found

    def units(sites: Any, levels: Any) -> Any:
        return q * numbers(sites, list(map(str, range(n)))) + numbers(levels, letters)

    if not n or len(h) != n * q or h.duplicated([1, 2]).any():
        raise ValueError("It needs one 'h' line for each site and letter. It may be cut short.")
    couplings.require_dense(n * q)
    b, matrix = np.zeros(n * q), np.zeros((n * q, n * q))
    b[units(h[1], h[2])] = finite_array("h", h[3].astype(str).to_numpy(object), None)
    first, second = np.sort([units(J[1], J[3]), units(J[2], J[4])], axis=0)
    matrix[first, second] = J[5]
    if (matrix[first, second] != J[5]).any():
        raise ValueError("It gives a coupling twice, with different values.")
    return FullBM.from_couplings(matrix + matrix.T, b, levels=[letters] * n)
