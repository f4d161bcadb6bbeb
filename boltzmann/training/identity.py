"""Say which call of `train` a checkpoint belongs to, in plain values that fit JSON."""

import hashlib
from typing import Any

import numpy as np

from boltzmann.models.model import BoltzmannMachine
from boltzmann.training.examples import Examples
from boltzmann.training.monitor import Monitor
from boltzmann.training.tuning.defaults import Options

# A function is known by its values at so many points, to so many digits.
_POINTS, _DIGITS = 100, 6


def identity_of(
    model: BoltzmannMachine, examples: Examples, validation: Examples | None, options: Options,
    monitor: Monitor, seed: int,
) -> dict[str, Any]:  # fmt: skip
    """Describe all that decides a run, under the names of the arguments."""
    identity = {
        "model": {
            "units": model.units,
            "groups": [len(group) for group in model.graph.groups],
            "energy": _digest(model.parameters, *model.graph.edges(), np.float64(model.offset)),
            "is_trained": model.is_trained,
            **({"levels": list(model.levels)} if model.levels else {}),
        },
        "data": _rows(examples),
        "groups": _plain(examples.groups),
        "validation": validation and _rows(validation),
        **{name: _plain(value) for name, value in options._asdict().items()},
        "monitor": {"every": _plain(monitor.every), "keep_models": bool(monitor.keep_models)},
        "seed": seed,
    }
    if options.optimizer and callable(schedule := options.optimizer.schedule):
        identity["optimizer"]["schedule"] = _rounded(
            [schedule(i / _POINTS) for i in range(_POINTS)]
        )
    if options.penalty and options.penalty.function:
        value, slopes = options.penalty.evaluate_function(
            np.linspace(-1, 2, model.graph.n_parameters)
        )
        identity["penalty"]["function"] = _rounded([value, np.abs(slopes).sum()])
    return identity


def _rows(examples: Examples) -> dict[str, Any]:
    return {
        "rows": float(examples.n_effective),
        "digest": _digest(examples.rows.on, examples.rows.missing, examples.shares),
        "grey_levels": bool(examples.grey),
    }


def _plain(value: Any) -> Any:
    """Describe settings. An object is its class's name and its public attributes."""
    if value is None or isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, np.ndarray):
        return _digest(value)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    public = {str(name): _plain(each) for name, each in fields.items() if str(name)[:1] != "_"}
    return {"kind": getattr(value, "__name__", type(value).__name__)} | public


def _rounded(values: list[float]) -> str:
    return _digest(np.array([float(f"{value:.{_DIGITS}g}") for value in values]))


def _digest(*arrays: Any) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
