"""Checks on the model that a public call is given, and on rows for it."""

from typing import Any

from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.frames import as_pandas, column_names, column_order
from boltzmann.structure.labels import is_frame
from boltzmann.structure.rows import Rows, read_rows


def read_visible(
    model: BoltzmannMachine, name: str, table: Any, *, no_missing: str | None = None
) -> Rows:
    """Validate and pack rows of a model's visible units."""
    return read_rows(
        name, table, [model.n_visible], model.unit_type, model.names, no_missing=no_missing
    )


def require_model(model: Any) -> BoltzmannMachine:
    """Check the `model` argument of a public call."""
    if not isinstance(model, BoltzmannMachine):
        cure = (
            "Pass fit.model." if hasattr(model, "model") else "Make one with bz.RBM or bz.FullBM."
        )
        raise TypeError(f"model must be a Boltzmann machine, not {type(model).__name__}. {cure}")
    return model


def named_after(model: BoltzmannMachine, data: Any) -> BoltzmannMachine:
    """Give a model with no names those of a frame's columns, if their number is right."""
    names = column_names(data)
    if model.levels and not model.is_trained and is_frame(data):
        model = _labelled_after(model, data)
    if model.is_trained and set(names or ()) == set(range(model.n_visible)):
        return model  # its units are numbered already
    if model.names or len(names or ()) != model.n_visible:
        return model
    return model.with_names(names)


def _labelled_after(model: Any, data: Any) -> BoltzmannMachine:
    """Give levels with no labels those of a frame's columns, if their numbers are right."""
    if model.unit_type.categories:
        return model
    frame, order = as_pandas(data), column_order("data", data, model.names)
    frame = frame if order is None else frame.iloc[:, order]
    counts = tuple(len(column.astype("category").cat.categories) for _, column in frame.items())
    if counts == model.levels:
        return model.with_categories(frame)
    if len(counts) == model.n_visible and any(isinstance(x, str) for x in frame.iloc[0]):
        i = next(i for i, count in enumerate(counts) if count != model.levels[i])
        raise ValueError(
            f"The column {frame.columns[i]!r} of data has {counts[i]} values, and the model "
            f"{model.levels[i]} levels there. Pass the labels or the table as levels=."
        )
    return model
