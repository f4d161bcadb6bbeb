"""What complete rows add to a model's couplings: each variable regressed on its neighbours.

The model's own log odds are the offset, so the coefficients are what its penalty took away. Each
pair is estimated from both of its ends, and the two are averaged unless just one is sound.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.host import get_num_threads, in_order
from boltzmann.inference.pseudo import level_gains
from boltzmann.models.model import BoltzmannMachine
from boltzmann.networks.observations import Observations
from boltzmann.networks.pairs import Pairs
from boltzmann.networks.regression import regress
from boltzmann.structure.links import Indices
from boltzmann.structure.units import Flags
from boltzmann.support.arguments import Floats
from boltzmann.support.blas import one_blas_thread

_CELLS_IN_FLIGHT, _UNSOUND_WEIGHT = 2**26, 1e-6


class Corrections(NamedTuple):
    """Estimates of what to add to a model on 0/1 units.

    Attributes
    ----------
    entries : ndarray, shape (n_entries,)
    covariances : dict of ndarray
        By size of pair, shape (pair, entry, entry).
    is_sound : ndarray of bool, shape (n_pairs,)
        Whether the regression of at least one end was.
    design_effect : float
        How many times larger the variances are than those of independent rows, on average.
    fields, couplings : ndarray
        The corrections of the codes' own fields and of the entries, plus a draw of their error.
    """

    entries: Floats
    covariances: dict[int, Floats]
    is_sound: Flags
    design_effect: float
    fields: Floats
    couplings: Floats


class Nodewise:
    """The regressions of one model and its pairs. Each starts where it ended on the last rows.

    `shared` is the part of each pair's rows that show what the rows of a group have in common.
    """

    def __init__(self, model: BoltzmannMachine, pairs: Pairs, shared: Floats) -> None:
        self._model, self._pairs, self._shared = model, pairs, shared
        self._latest: dict[int, Floats] = {}

    @staticmethod
    def work(pairs: Pairs, n_rows: int) -> float:
        """Estimate the cost of one Hessian for each variable: a unit for each product in BLAS."""
        sizes = _n_coefficients(pairs)
        return float(sizes**2 @ (n_rows + sizes))

    def __call__(
        self, rows: Observations, generator: np.random.Generator, report: Callable[[float], Any]
    ) -> Corrections:
        """Regress every variable, and ``report`` each share of the work."""
        pairs, n_entries = self._pairs, len(self._pairs.owners)
        is_on = rows.states.is_on[:, : self._model.graph.n_visible]
        codes = np.asarray(pairs.coding.T @ is_on.T.astype(np.float64))
        means = codes @ rows.weights / rows.weights.sum()
        codes -= means[:, None]
        gains, noise = level_gains(self._model, rows.states), rows.noise(generator)
        level_starts = np.cumsum([0, *map(len, pairs.contrasts)])
        levels = rows.states.values(self._model.unit_type, np.uint8)
        variables = [i for i, own in enumerate(pairs.of_variable) if pairs.sizes[own].any()]

        def piece(number: int) -> Any:
            i = variables[number]
            offsets = gains[:, level_starts[i] : level_starts[i + 1]].T
            return self._of_variable(i, rows, codes, levels[:, i], offsets, noise)

        entries, couplings, fields = np.zeros(n_entries), np.zeros(n_entries), np.zeros(len(codes))
        covariances = {d: np.zeros((len(own), d, d)) for d, own in pairs.by_size().items()}
        weights, ratios, widest = np.zeros(len(pairs)), [], _n_coefficients(pairs).max()
        n_cells = 4 * (len(is_on) + widest) * widest
        at_once = int(np.clip(_CELLS_IN_FLIGHT // n_cells, 1, get_num_threads()))
        with one_blas_thread():
            results = in_order(piece, len(variables), n_cells * widest, at_once)
            for i, (own_fields, is_sound, parts) in zip(variables, results, strict=True):
                fields[pairs.code_starts[i] : pairs.code_starts[i + 1]] = own_fields
                weight = 1 if is_sound else _UNSOUND_WEIGHT
                weights[pairs.of_variable[i]] += weight
                for size, (own, estimates, drawn, blocks, ratio) in parts.items():
                    entries[pairs.entries_of(own)] += weight * estimates
                    couplings[pairs.entries_of(own)] += weight * drawn
                    covariances[size][pairs.places[own]] += weight * blocks
                    ratios.append(ratio)
                report(1 / len(variables))
        entries, couplings = (each / weights[pairs.owners] for each in (entries, couplings))
        for size, own in pairs.by_size().items():
            covariances[size] /= weights[own, None, None]
        fields -= pairs.matrix_of(couplings) @ means
        design_effect = rows.design_effect * float(np.concatenate(ratios).mean())
        return Corrections(entries, covariances, weights >= 1, design_effect, fields, couplings)

    def _of_variable(
        self, i: int, rows: Observations, codes: Floats, levels: Indices, offsets: Floats,
        noise: Floats,
    ) -> tuple[Floats, bool, dict[int, Any]]:  # fmt: skip
        pairs, first_code = self._pairs, self._pairs.code_starts[i]
        by_size, ends = pairs.by_size(pairs.of_variable[i]), {}
        for size, own in by_size.items():
            both = (
                pairs.first_codes[pairs.entries_of(own)],
                pairs.second_codes[pairs.entries_of(own)],
            )
            ends[size] = np.where(pairs.first[own, None] == i, both, both[::-1])
        columns = np.unique(np.concatenate([other.ravel() for _, other in ends.values()]))
        design = np.vstack([np.ones(len(levels)), codes[columns]]).T
        is_coded = pairs.is_coded[i]
        is_level = np.flatnonzero(is_coded)[:, None] == levels
        response = is_level, offsets[is_coded], pairs.contrasts[i][is_coded]
        fit = regress(design, rows.weights, *response, self._latest.get(i))
        self._latest[i] = fit.coefficients
        influences = rows.by_group(fit.influences(design)) * rows.widening(design.shape[1]) ** 0.5
        drawn = fit.coefficients.ravel() + noise @ influences
        parts = {}
        for size, (own_codes, other_codes) in ends.items():
            at = (own_codes - first_code) * design.shape[1] + 1 + columns.searchsorted(other_codes)
            blocks, spread = fit.covariance[at[:, :, None], at[:, None]], influences.T[at]
            ratio = np.linalg.solve(blocks, spread @ spread.mT).trace(axis1=1, axis2=2) / size
            # The rows' own spread vanishes with an empty cell, so the Hessian's is the least.
            least = 1 / rows.design_effect
            ratio = ratio + (ratio - least).clip(0) * (self._shared[by_size[size]] ** -2 - 1)
            blocks *= np.maximum(ratio, least)[:, None, None]
            parts[size] = by_size[size], fit.coefficients.ravel()[at], drawn[at], blocks, ratio
        return drawn[:: design.shape[1]], fit.is_sound, parts


def _n_coefficients(pairs: Pairs) -> Floats:
    ends, widths = np.r_[pairs.first, pairs.second], np.diff(pairs.code_starts)
    return widths + np.bincount(ends, np.tile(pairs.sizes, 2), len(widths)).astype(np.float64)
