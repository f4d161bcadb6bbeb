"""The settings of a training run: checked, with defaults filled in."""

import math
from dataclasses import dataclass
from typing import Any

from boltzmann.arguments import real_number, whole_number
from boltzmann.data import Rows
from boltzmann.model import BoltzmannMachine, read_visible
from boltzmann.training.methods import PCD
from boltzmann.training.optimizers import Adam, Optimizer
from boltzmann.training.penalty import Penalty
from boltzmann.training.phases import SampledMethod

_BATCH_SIZE = 256
_N_UPDATES = 3000


@dataclass(frozen=True)
class Recipe:
    """The settings that a fit used.

    Attributes
    ----------
    method, optimizer, penalty, batch_size, shuffle
        As for `train`.
    n_updates : int
    """

    method: SampledMethod
    optimizer: Optimizer
    penalty: Penalty
    n_updates: int
    batch_size: int
    shuffle: bool


def make_recipe(
    model: BoltzmannMachine,
    n_rows: int,
    method: Any,
    optimizer: Any,
    penalty: Any,
    epochs: float | None,
    batch_size: int | None,
    shuffle: bool,
) -> Recipe:
    """Check the arguments of `train`, and choose those that were left out."""
    batch_size = _BATCH_SIZE if batch_size is None else whole_number("batch_size", batch_size)
    n_updates = _N_UPDATES
    if epochs is not None:
        n_updates = math.ceil(real_number("epochs", epochs) * -(-n_rows // batch_size))
        if not n_updates:
            raise ValueError("epochs must be above 0.")
    method = check_method(PCD(5, _BATCH_SIZE) if method is None else method)

    # A coupling between spins acts four times as strongly as one between 0/1 units.
    strength = model.coding.scale**2
    if penalty is None:
        penalty = Penalty(weight_decay=2 * strength**2 / n_rows) if optimizer is None else Penalty()
    if optimizer is None:
        optimizer = Adam(min(0.02, 0.2 / math.sqrt(model.n_units)) / strength)
    _check_kind("optimizer", optimizer, Optimizer, "bz.SGD(...) or bz.Adam(...)")
    _check_kind("penalty", penalty, Penalty, "bz.Penalty(weight_decay=..., l1=...)")
    return Recipe(method, optimizer, penalty, n_updates, batch_size, bool(shuffle))


def check_method(method: Any) -> Any:
    """Check a ``method=`` argument."""
    return _check_kind("method", method, SampledMethod, "bz.CD(k) or bz.PCD(k)")


def read_examples(model: BoltzmannMachine, name: str, table: Any) -> Rows:
    """Validate and pack a table of examples."""
    rows = read_visible(model, name, table, no_missing="Training needs complete rows.")
    if len(rows.shape) != 1:
        shape = (*rows.shape, rows.n_units)
        raise ValueError(
            f"{name} must have shape (n_rows, {rows.n_units}), not {shape}. "
            f"Use .reshape(-1, {rows.n_units})."
        )
    return rows


def _check_kind(name: str, value: Any, kind: Any, example: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be an object such as {example}, not {value!r}.")
    return value
