"""Pairs of variables, and the free numbers in the coupling of each."""

from functools import cached_property
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.links import Indices
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats


class Pairs:
    """Some pairs of a model's visible variables.

    A variable of q levels is coded by q - 1 orthonormal contrasts, which fixes the zero-sum gauge,
    and a binary one by its bit. Levels that `is_coded` leaves out have codes of zero. A pair's
    coupling has an *entry* for each product of two codes.

    Attributes
    ----------
    first, second : ndarray of int, shape (n_pairs,)
    contrasts : list of ndarray
        Each variable's codes, shape (level, code).
    sizes : ndarray of int, shape (n_pairs,)
        The entries of each pair. They follow each other, with the second code changing fastest.
    owners, first_codes, second_codes : ndarray of int, shape (n_entries,)
    """

    def __init__(
        self, model: BoltzmannMachine, first: Indices, second: Indices, is_coded: Any = True
    ) -> None:
        from scipy import linalg, sparse

        self.first, self.second, self._model, self._flags = first, second, model, is_coded
        self.contrasts = [np.array([[0.0], [1.0]])] * model.n_visible
        #: For each variable, flags of the levels that are coded.
        self.is_coded = [np.ones(2, bool)] * model.n_visible
        #: Maps visible units to codes.
        self.coding = sparse.eye_array(model.n_visible, format="csr")
        if model.levels:
            flags = np.broadcast_to(is_coded, model.graph.n_visible)
            self.is_coded = np.split(flags, np.cumsum(model.levels)[:-1])
            self.contrasts = [
                np.eye(len(own))[:, own] @ linalg.helmert(own.sum()).T for own in self.is_coded
            ]
            self.coding = sparse.csr_array(sparse.block_diag(self.contrasts))
        widths = np.array([each.shape[1] for each in self.contrasts])
        #: Each variable's first code, and then the number of codes.
        self.code_starts = np.r_[0, widths.cumsum()]
        self.sizes = widths[first] * widths[second]
        self.owners = np.arange(len(first)).repeat(self.sizes)
        self._starts = self.sizes.cumsum() - self.sizes
        places = np.arange(len(self.owners)) - self._starts[self.owners]
        down, across = np.divmod(places, widths[second][self.owners])
        self.first_codes = self.code_starts[first][self.owners] + down
        self.second_codes = self.code_starts[second][self.owners] + across

    def only(self, is_kept: Flags) -> "Pairs":
        """Keep some of the pairs."""
        return Pairs(self._model, self.first[is_kept], self.second[is_kept], self._flags)

    def __len__(self) -> int:
        return len(self.first)

    def entries_of(self, pairs: Indices) -> Indices:
        """List the entries, shape (pair, entry), of some pairs of one size."""
        return self._starts[pairs, None] + np.arange(self.sizes[pairs[0]])

    def by_size(self, pairs: Indices | None = None) -> dict[int, Indices]:
        """Group all pairs, or some, by their number of entries."""
        pairs = np.arange(len(self)) if pairs is None else pairs
        sizes = self.sizes[pairs]
        return {size: pairs[sizes == size] for size in np.unique(sizes).tolist() if size}

    @cached_property
    def places(self) -> Indices:
        """Each pair's number among those of its size."""
        places = np.zeros(len(self), np.intp)
        for pairs in self.by_size().values():
            places[pairs] = np.arange(len(pairs))
        return places

    @cached_property
    def of_variable(self) -> list[Indices]:
        """The pairs that each variable is in."""
        ends = np.r_[self.first, self.second]
        cuts = np.bincount(ends, minlength=len(self.contrasts)).cumsum()[:-1]
        return np.split(np.argsort(ends, kind="stable") % max(1, len(self)), cuts)

    def norms(self, entries: Floats) -> Floats:
        """Compute the norm of each pair's entries."""
        return np.sqrt(np.bincount(self.owners, entries**2, len(self)))

    def entries_in(self, couplings: Any) -> Floats:
        """Take the entries from a dense or sparse matrix over the visible units."""
        coded = self.coding.T @ couplings @ self.coding
        return coded[self.first_codes, self.second_codes] if len(self.owners) else np.zeros(0)

    def matrix_of(self, entries: Floats) -> Any:
        """Spread entries into a symmetric sparse matrix over the codes."""
        from scipy import sparse

        shape = (self.code_starts[-1],) * 2
        upper = sparse.csr_array((entries, (self.first_codes, self.second_codes)), shape=shape)
        return upper + upper.T
