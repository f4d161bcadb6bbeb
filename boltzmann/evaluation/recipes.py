"""Put into words how the fits of a comparison differ."""

from collections.abc import Hashable
from dataclasses import fields, is_dataclass
from typing import Any

from boltzmann.evaluation.entries import Entry
from boltzmann.evaluation.settings import method_in_words

_WORDS = {"n_updates": "updates", "weight_decay": "L2", "l1": "L1"}
_FOLLOW_FROM_OTHERS = ("is_in_epochs", "exact_zeros", "warm_up")


def differing_recipes(entries: dict[Hashable, Entry]) -> dict[Hashable, str]:
    """Describe, for each model that was fitted, the settings that not all fits share."""
    fits = {
        name: [_settings(each.fit.recipe) for each in entry.outcomes if each.fit]
        for name, entry in entries.items()
    }
    every = [settings for own in fits.values() for settings in own]
    keys = dict.fromkeys(key for settings in every for key in settings)
    differing = [key for key in keys if any(each.get(key) != every[0].get(key) for each in every)]
    return {
        name: ", ".join(
            f"{_WORDS.get(key, key.replace('_', ' '))} {_spread(values)}"
            for key in differing
            if (values := [settings[key] for settings in own if key in settings])
        )
        for name, own in fits.items()
    }


def _settings(recipe: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {"method": method_in_words(recipe.method)}
    for part in (recipe.penalty, recipe.optimizer, recipe):
        for field in fields(part) if is_dataclass(part) else ():
            # A function or an array is the user's own, and so the same for all fits.
            if isinstance(value := getattr(part, field.name), int | float | str):
                settings[field.name] = value
    return {name: value for name, value in settings.items() if name not in _FOLLOW_FROM_OTHERS}


def _spread(values: list[Any]) -> str:
    """Give the value of all seeds, or their range."""
    ends = min(values), max(values)
    words = (format(v, ".2g" if isinstance(v, float) else "") for v in ends)
    return (" or " if isinstance(ends[0], str) else " to ").join(dict.fromkeys(words))
