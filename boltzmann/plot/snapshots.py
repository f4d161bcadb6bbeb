"""Several models, or those that a fit has kept, under the labels that a figure gives them."""

from collections.abc import Mapping
from typing import Any

from boltzmann.plot import canvas
from boltzmann.training.history import Fit, History


def kept_models(source: Any) -> tuple[Mapping[Any, Any], str]:
    """Label a history's models by their updates, or any other items, and say what labels count."""
    history = source.history if isinstance(source, Fit) else source
    if not isinstance(history, History):
        return canvas.labelled(source), "snapshot" * isinstance(source, list | tuple)
    if not history.models:
        raise ValueError(
            "This fit kept no models. Pass fit.model, or train with "
            "monitor=bz.Monitor(keep_models=True)."
        )
    updates = history["update"].astype(int).tolist()
    return dict(zip(updates, history.models, strict=True)), "update"
