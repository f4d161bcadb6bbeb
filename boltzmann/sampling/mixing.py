"""Whether a run's chains have mixed. ArviZ computes R-hat and effective sample sizes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.models import exact
from boltzmann.sampling.run import Run
from boltzmann.structure.rows import evenly_spaced
from boltzmann.support.arguments import Floats

_MOST_UNITS, _FEWEST_DRAWS = 500, 10
_HIGHEST_R_HAT, _FEWEST_EFFECTIVE = 1.1, 100


@dataclass(frozen=True, eq=False, repr=False)
class Mixing:
    """Diagnostics of a run's energy, number of active units, and units.

    Attributes
    ----------
    quantities : tuple
        "energy", and if draws were recorded "active units" and the units' names or numbers.
    r_hat : ndarray, shape (n_quantities,)
        Split R-hat; for the first two also rank-normalised and folded. NaN for a constant.
    ess : ndarray, shape (n_quantities,)
        Effective sample size of the mean, over all chains.
    autocorrelation_time : ndarray, shape (n_quantities,)
        Sweeps per effective draw: 1 + 2 Σ ρ(t) when every sweep is recorded.
    modes : ndarray of int, shape (n_chains,)
        Chains with different numbers never visited each other's range of states.
    problems : tuple of str
        The checks that failed.
    """

    quantities: tuple[Any, ...]
    r_hat: Floats
    ess: Floats
    autocorrelation_time: Floats
    modes: NDArray[np.intp]
    problems: tuple[str, ...]

    @property
    def mixed(self) -> bool:
        """Whether no check failed. That is not a proof: all chains may have missed a mode."""
        return not self.problems

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with one row per quantity."""
        import pandas as pd

        columns = {name: getattr(self, name) for name in ("r_hat", "ess", "autocorrelation_time")}
        return pd.DataFrame(columns, pd.Index(self.quantities, tupleize_cols=False))

    def __repr__(self) -> str:
        summary = (
            f"At worst over {len(self.quantities)} quantities: "
            f"R-hat {np.fmax.reduce(self.r_hat):.3f}, "
            f"effective sample size {np.fmin.reduce(self.ess):,.0f}, autocorrelation time "
            f"{np.fmax.reduce(self.autocorrelation_time):,.1f} sweeps."
        )
        verdicts = [f"NOT MIXED: {problem}" for problem in self.problems] or ["No check failed."]
        return "\n".join([summary, *verdicts])


def diagnose(run: Run) -> Mixing:
    """Compute R-hat, effective sample sizes and autocorrelation times, and look for stuck chains.

    Record draws if you can: two modes of equal energy look alike in an energy trace. Of more than
    500 units, 500 at even intervals are examined.

    Parameters
    ----------
    run : Run
        From ``bz.sample(..., draws=True)`` or ``energies=True``, with a `burn_in`, at one
        temperature and under one clamp.

    Returns
    -------
    Mixing
    """
    from arviz_stats.base import array_stats

    if not isinstance(run, Run) or len(run.draw_sweeps) < _FEWEST_DRAWS:
        raise ValueError(f"diagnose needs a run of bz.sample with {_FEWEST_DRAWS} or more draws.")
    traces, smooth = _traces(run)
    r_hat, ess = np.full((2, len(traces)), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        for i, trace in enumerate(traces.values()):
            if np.ptp(values := trace.astype(np.float64)):
                # One chain has no R-hat unless it is first cut in two.
                chains = values if len(values) > 1 else values[0, values.size % 2 :].reshape(2, -1)
                r_hat[i] = array_stats.rhat(chains, method="split")
                if i < 2:
                    r_hat[i] = np.fmax(r_hat[i], array_stats.rhat(chains, method="rank"))
                ess[i] = array_stats.ess(values, method="mean")
    modes, problems, names = _separate_ranges(smooth), [], tuple(traces)
    if modes.any():
        sizes = ", ".join(map(str, sorted(np.bincount(modes).tolist(), reverse=True)[:6]))
        verdict = (
            "They began as draws from the model, so average over chains, and never along one."
            if run.from_equilibrium
            else "Their shares say nothing of the modes' weights. Leave start out, or use "
            "tempering=True."
        )
        problems.append(
            f"The chains are stuck in {modes.max() + 1} different modes (the largest hold {sizes} "
            f"chains). {verdict}"
        )
    if np.isnan(ess).all() and run.free.any():
        problems.append(
            "No chain ever changed, so they may be frozen in one mode. Use tempering=True."
        )
    elif (r_hat > _HIGHEST_R_HAT).any():
        worst = int(np.nanargmax(r_hat))
        problems.append(
            f"The chains disagree: R-hat is {r_hat[worst]:.3g} for {names[worst]!r}. Run longer, "
            "with a longer burn_in, or use tempering=True."
        )
    elif (ess < _FEWEST_EFFECTIVE).any():
        problems.append(f"There are only {np.nanmin(ess):.0f} effective draws. Run longer.")
    sweeps = run.n_chains * len(run.draw_sweeps) * run.draw_sweeps.step
    return Mixing(names, r_hat, ess, sweeps / ess, modes, tuple(problems))


def _traces(run: Run) -> tuple[dict[Any, Any], Floats]:
    """Collect each quantity's (chain, draw) trace, and the trace in which chains differ most."""
    model, draws, energies = run.model, run.kept, run.energies
    if run.draw_bits is None:
        if energies is None:
            raise ValueError("diagnose needs a run with draws=True or energies=True.")
        return {"energy": energies}, energies
    if energies is None:
        energies = exact.energies(model.on_bits, draws.reshape(-1)).reshape(draws.shape)
    units = evenly_spaced(model.n_units, _MOST_UNITS)
    states = np.array([draws.take(chain).is_on[:, units] for chain in range(len(draws))])
    nodes = model.graph.variables
    labels = (*model.visible_names, *(nodes.labels or range(nodes.n_units))[model.n_visible :])
    traces: dict[Any, Any] = {"energy": energies, "active units": draws.n_on}
    for i, unit in enumerate(units):
        traces[labels[unit] if labels[unit] not in traces else f"unit {unit}"] = states[:, :, i]
    means = states.mean(axis=1)
    direction = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][0]
    return traces, np.array([np.einsum("di,i->d", chain, direction) for chain in states])


def _separate_ranges(traces: Floats) -> NDArray[np.intp]:
    """Group chains whose ranges overlap, directly or through others."""
    lows, highs = traces.min(axis=1), traces.max(axis=1)
    order, modes = np.argsort(lows), np.zeros(len(traces), np.intp)
    gaps = lows[order][1:] - np.maximum.accumulate(highs[order])[:-1]
    modes[order[1:]] = np.cumsum(gaps > 1e-6 * (1 + np.abs(highs).max()))
    return modes
