"""Scores that are cheap enough to take during training."""

from boltzmann import exact
from boltzmann.backends.cpu.state_sums import TABLE_WORK
from boltzmann.bits import Bits, widen
from boltzmann.data import Rows
from boltzmann.likelihood.pseudo import pseudo_likelihoods
from boltzmann.model import BoltzmannMachine

_MOST_ROWS, _FEWEST_ROWS = 2000, 32
_SHARE_OF_WORK = 0.03
_FREE_TERMS = 2**22


class Monitor:
    """Scores fixed rows, with at most about 3% of the training work between two records."""

    def __init__(self, model: BoltzmannMachine, sets: dict[str, Rows], work: float) -> None:
        budget = max(_FREE_TERMS, _SHARE_OF_WORK * work / TABLE_WORK)
        per_row = max(model.hidden_sum.n_terms, model.n_units)
        self._is_exact = exact.Elimination(model.on_bits, range(model.n_units)).n_terms <= budget
        if not self._is_exact and model.n_hidden:
            per_row *= model.n_visible
        n_rows = int(min(_MOST_ROWS, budget / per_row))
        if 4 * n_rows >= _FEWEST_ROWS:
            n_rows = max(n_rows, _FEWEST_ROWS)
        self._sets: dict[str, Bits] = {}
        for name, rows in sets.items():
            if n_rows >= _FEWEST_ROWS:
                self._sets[name] = widen(rows.spread(n_rows).on, model.n_units)

    def scores(self, model: BoltzmannMachine) -> dict[str, float]:
        """Score each set of rows."""
        if not self._is_exact:
            return {
                f"{name}_pseudo_likelihood": float(pseudo_likelihoods(model, bits).mean())
                for name, bits in self._sets.items()
            }
        log_total = exact.Elimination(model.on_bits, range(model.n_units)).log_total()
        return {
            f"{name}_log_likelihood": float(model.hidden_sum.log_sums(bits).mean() - log_total)
            for name, bits in self._sets.items()
        }
