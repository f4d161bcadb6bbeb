"""A model's log Z, energy, entropy and heat capacity against temperature."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boltzmann.backends.costs import CHEAP_TERMS
from boltzmann.inference.estimated_heat import Heat, Scan
from boltzmann.inference.exact_heat import SUMS_PER_BETA, exact_heat
from boltzmann.inference.population import read_effort
from boltzmann.models.arguments import read_visible, require_model
from boltzmann.models.elimination import Elimination
from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.engine import Setting
from boltzmann.support.arguments import Floats, finite_array
from boltzmann.support.progress import progress_bar
from boltzmann.support.reliability import ReliabilityWarning, warn

#: The quantities, in the order of a frame's columns.
QUANTITIES = ("log_z", "energy", "entropy", "heat_capacity")
# Temperatures from 4 down to 1/2, closest around the fitted one.
_BETAS = 1 / np.r_[4, 3, 2.5, 2, 1.8, 1.6, np.arange(30, 15, -1) / 20, 0.7, 0.6, 0.5]
# Estimates take about as long as this.
_MOST_TERMS = 4 * CHEAP_TERMS
# The entropy is a difference of terms of size β E, and must keep some digits.
_MOST_FIELD = 1e9


def thermodynamics(
    model: BoltzmannMachine,
    betas: ArrayLike | None = None,
    *,
    data: Any = None,
    method: str | None = None,
    effort: float = 1.0,
    seed: int | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Any:
    """Compute or estimate the thermodynamics of p(x) ∝ exp(-β E(x)), at each β.

    The energy is ⟨E⟩, with the model's offset. The entropy is log Z + β⟨E⟩, in nats, and the heat
    capacity is β² Var(E). All are totals over the joint states of visible and hidden units. For the
    visible units alone, see `multi_information`.

    Estimates weigh the model's basins at a few temperatures, and anneal through those between. They
    hold across first-order transitions. If a check fails, `ReliabilityWarning` says where.

    Parameters
    ----------
    model : BoltzmannMachine
    betas : float or array_like of shape (n_betas,), optional
        Inverse temperatures of 0 or more, in any order. By default 24 from 0.25 to 2, with 1.
    data : array_like, shape (n_rows, n_visible), optional
        Rows that the model should find likely. They guide the search for its basins.
    method : {"exact", "AIS"}, optional
        By default exact if the sums of all temperatures are within a size of 2^34; "exact" up to
        2^38. Derivatives of the exact log Z are taken numerically, to six digits or more.
    effort : float
        Multiplies the chains of an estimate, and so its time. Four times as many halve the errors.
    seed, device, progress, executor
        As for `log_partition`.

    Returns
    -------
    DataFrame
        A row for each of `betas`, with ``beta``, ``log_z``, ``energy``, ``entropy`` and
        ``heat_capacity``; the standard errors ``log_z_stderr`` and so on, which are 0 if exact;
        ``reliable``; and ``problems``, the checks that failed, as text.
    """
    import pandas as pd

    require_model(model)
    asked, effort = _read_betas(betas, model), read_effort(effort)
    rows = None if data is None else read_visible(model, "data", data)
    setting = Setting.checked(seed, device, progress, executor)
    distinct, which = np.unique(asked, return_inverse=True)
    # At β = 0 there is a closed form.
    n_sums = SUMS_PER_BETA * int(np.count_nonzero(distinct))
    is_exact = (distinct == 0) | _is_summed(model, method, n_sums)
    found = []
    with progress_bar(progress, "thermodynamics", len(distinct), "temperature") as bar:
        for beta in distinct[is_exact].tolist():
            found.append(Heat(exact_heat(model, beta), np.zeros(len(QUANTITIES))))
            bar.update()
        if not is_exact.all():
            found += Scan(model, rows, distinct[~is_exact], effort, setting).run(bar.update)
    _warn(distinct, found)
    values, errors, problems = zip(*(found[place] for place in which), strict=True)
    columns = ["beta", *QUANTITIES, *(f"{name}_stderr" for name in QUANTITIES)]
    return pd.DataFrame(np.column_stack([asked, values, errors]), columns=columns).assign(
        reliable=[not each for each in problems], problems=[" ".join(each) for each in problems]
    )


def _read_betas(betas: ArrayLike | None, model: BoltzmannMachine) -> Floats:
    asked = np.atleast_1d(finite_array("betas", _BETAS if betas is None else betas, None))
    if asked.ndim > 1 or not asked.size:
        raise ValueError(
            f"betas must be a list of one or more numbers, not of shape {asked.shape}."
        )
    if asked.min() < 0:
        raise ValueError(f"betas are 1 / temperature and must be at least 0, not {asked.min():g}.")
    if asked.max() * model.on_bits.largest_field > _MOST_FIELD:
        raise ValueError(
            f"betas must be at most {_MOST_FIELD / model.on_bits.largest_field:.3g} here, "
            f"not {asked.max():g}. Beyond that, rounding hides the entropy."
        )
    return asked


def _is_summed(model: BoltzmannMachine, method: Any, n_sums: int) -> bool:
    if method not in (None, "exact", "AIS"):
        raise ValueError(f'method must be "exact", "AIS" or None, not {method!r}.')
    plan = Elimination.of_all(model.on_bits)
    if method == "exact" and n_sums:
        plan.require(n_sums, "log Z", "Leave method out, or ask for fewer betas.")
    return plan.n_terms <= _MOST_TERMS / max(n_sums, 1) if method is None else method == "exact"


def _warn(betas: Floats, found: list[Heat]) -> None:
    if failed := [place for place, heat in enumerate(found) if heat.problems]:
        warn(
            f"The thermodynamics are unreliable at {len(failed)} of {len(betas)} temperatures, "
            f"which the column `reliable` marks. At β = {betas[failed[0]]:.3g}: "
            f"{' '.join(found[failed[0]].problems)} Pass data=, or raise effort=.",
            ReliabilityWarning,
            stacklevel=3,
        )
