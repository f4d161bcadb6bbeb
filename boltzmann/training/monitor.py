"""Scores taken during training, at a cost that is small beside the training's own."""

from boltzmann.backends.costs import TABLE_WORK, Pace
from boltzmann.inference.ais import AIS
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.likelihood import log_sums, normalised, partition
from boltzmann.inference.pseudo import pseudo_likelihoods
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.training.examples import Examples

_MOST_ROWS, _FEWEST_ROWS, _MOST_JUDGED_ROWS, _MOST_ANNEALED_ROWS = 2000, 8, 10_000, 1000
_SHARE_OF_WORK = 0.03
_FREE_TERMS, _JUDGING_TERMS = 2**23, 2**28
_CHAINS, _FEWEST_TEMPERATURES, _MOST_TEMPERATURES = 64, 200, 4000


class Monitor:
    """Scores complete rows at each record: by likelihood if cheap, else by pseudo-likelihood."""

    def __init__(self, model: BoltzmannMachine, sets: dict[str, Examples], work: float) -> None:
        budget = max(_FREE_TERMS, _SHARE_OF_WORK * work / TABLE_WORK)
        per_row = max(model.hidden_sum.n_terms, model.n_units)
        n_terms = Elimination.of_all(model.on_bits).n_terms
        self.is_exact = n_terms <= budget and per_row * _MOST_ROWS <= 8 * budget
        if not self.is_exact and model.n_hidden:
            per_row = max(per_row, model.hidden_sum.n_terms * model.n_visible)
            budget = max(_FREE_TERMS, budget / 3)  # it only draws a curve, and chooses nothing
        n_rows = _MOST_ROWS if self.is_exact else int(min(_MOST_ROWS, budget / per_row))
        picked = {name: each.typical(_MOST_ROWS).complete() for name, each in sets.items()}
        self.rows = {
            name: rows.spread(n_rows)
            for name, rows in picked.items()
            if min(n_rows, len(rows.on)) >= min(_FEWEST_ROWS, len(sets[name]))
        }

    def scores(self, model: BoltzmannMachine) -> dict[str, float]:
        """Score each set of rows."""
        sets = {name: rows.states(model.n_units) for name, rows in self.rows.items()}
        if not self.is_exact:
            return {
                f"{name}_pseudo_likelihood": pseudo_likelihoods(model, bits).mean()
                for name, bits in sets.items()
            }
        log_total = Elimination.of_all(model.on_bits).log_total()
        return {
            f"{name}_log_likelihood": model.hidden_sum.log_sums(bits).mean() - log_total
            for name, bits in sets.items()
        }


class Judge:
    """The log-likelihood of fixed rows: exact where that is quick, and otherwise by a short AIS."""

    def __init__(
        self,
        model: BoltzmannMachine,
        examples: Examples,
        work: float,
        setting: Setting,
        most_rows: int = _MOST_JUDGED_ROWS,
    ) -> None:
        is_quick = examples.rows.missing is None and not model.hidden_sum.n_enumerated
        self.rows = examples.typical(most_rows if is_quick else min(most_rows, _MOST_ANNEALED_ROWS))
        self._setting, self._method = Setting(setting.seed, setting.device), None
        n_terms = Elimination.of_all(model.on_bits).n_terms
        #: Roughly what one score costs, in couplings added.
        self.work = n_terms * TABLE_WORK
        if n_terms > _JUDGING_TERMS:
            per_step = setting.pace.work(model.graph, _CHAINS, 2)
            steps = int(min(max(work / per_step, _FEWEST_TEMPERATURES), _MOST_TEMPERATURES))
            self._method, self.work = AIS(_CHAINS, max_temperatures=steps), per_step * steps
        pace, n_sweeps = (Pace(), 1) if is_quick else (setting.pace, 500)  # exact sums use the CPU
        self.work += pace.work(model.graph, len(self.rows.on), n_sweeps)

    def __call__(self, model: BoltzmannMachine, is_thorough: bool = False) -> Estimate:
        """Score a model. If `is_thorough`, a run that fails a check gives way to a long one."""
        log_z = partition(model, self.rows, self._method, self._setting)
        if is_thorough and not log_z.reliable:
            log_z = partition(model, self.rows, AIS(_CHAINS, precision=0.1), self._setting)
        sums = log_sums(model, self.rows, self._setting, _JUDGING_TERMS, work_budget=4 * self.work)
        return normalised(model, self.rows, sums, log_z)
