"""A family of aligned sequences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boltzmann.structure.levels import labelled_frame, read_levels
from boltzmann.support.arguments import finite_array, whole_number

PROTEIN, RNA, DNA = "-ACDEFGHIKLMNPQRSTVWY", "-ACGU", "-ACGT"


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """The model columns of an alignment.

    Attributes
    ----------
    codes : ndarray, shape (n_rows, n_columns)
        Each letter's place in the alphabet: uint8, or float32 with NaN if cells may be missing.
    alphabet : str
        It begins with the gap, unless gaps are missing cells.
    positions : ndarray of int, shape (n_columns,)
        The numbers of the focus sequence's residues. With no focus, the columns' numbers from 1.
    names : tuple of str
        Each row's header.
    focus : str
        The focus sequence's letter in each column, or with no focus the commonest letter.
    is_kept : ndarray of bool
        Which of the file's model columns these are.
    n_unknown : int
        The rows of the file that had a letter outside the alphabet in a model column.
    n_dropped : int
        How many of them are left out.
    """

    codes: NDArray[Any]
    alphabet: str
    positions: NDArray[np.int64]
    names: tuple[str, ...]
    focus: str
    is_kept: NDArray[np.bool_]
    n_unknown: int = 0
    n_dropped: int = 0

    def to_frame(self) -> Any:
        """Return a pandas DataFrame of Categorical letters, whose columns are the positions."""
        variables = read_levels(self.alphabet, len(self.positions))
        return labelled_frame(self.codes, variables, tuple(self.positions.tolist()))

    def ranked(self, scores: ArrayLike, min_separation: int = 5) -> Any:
        """List pairs of columns by falling score.

        Parameters
        ----------
        scores : array_like, shape (n_columns, n_columns)
        min_separation : int
            The least difference of positions. Closer residues are in contact along the chain.

        Returns
        -------
        DataFrame
            ``first`` and ``second`` are positions, each with its focus letter, and then ``score``.
        """
        import pandas as pd

        n, letters = len(self.positions), np.array(list(self.focus))
        scores, (i, j) = finite_array("scores", scores, (n, n)), np.triu_indices(n, 1)
        is_far = self.positions[j] - self.positions[i] >= whole_number(
            "min_separation", min_separation
        )
        order = np.argsort(-scores[i, j][is_far], kind="stable")
        i, j = i[is_far][order], j[is_far][order]
        first = {"first": self.positions[i], "first_letter": letters[i]}
        second = {"second": self.positions[j], "second_letter": letters[j]}
        return pd.DataFrame(first | second | {"score": scores[i, j]})

    def __repr__(self) -> str:
        n_rows, n_columns = self.codes.shape
        fate = "left out" if self.n_dropped else "kept"
        unknown = f"; {self.n_unknown:,} rows with other letters {fate}" * bool(self.n_unknown)
        return f"Alignment({n_rows:,} rows, {n_columns:,} columns of {self.alphabet}{unknown})"
