"""The result of a comparison."""

import html
import textwrap
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boltzmann.evaluation.dependence import GIVEN, Design
from boltzmann.evaluation.entries import Difference, Entry
from boltzmann.evaluation.recipes import differing_recipes
from boltzmann.evaluation.settings import method_in_words
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.families import family_of
from boltzmann.support.prose import counted

BASELINE = "independent units"
_TIE, _UNRELIABLE = "cannot be told apart", "unreliable: not ranked"
# Exact scores of one distribution in two forms differ by rounding alone.
_ROUNDING = 1e-9
# So few stretches are long, and still leave an interval only 15% wider for want of freedom.
_STRETCHES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Held-out log-likelihoods of several models, in nats per row. Print it to see the table.

    Attributes
    ----------
    entries : dict
        Each name's ``.outcomes``: one per seed, with ``.model``, ``.fit``, ``.seconds`` and the
        estimates ``.train``, ``.validation`` and ``.test``. The baseline comes last. An entry's
        ``.speed`` has ``.ess_per_second``, ``.sweeps_per_second`` and the `Mixing` ``.mixing``.
    reference : str
        The model from which differences are taken.
    reference_reason : str
        How it was chosen.
    method : object or None
        The one method that trained all untrained models.
    seed : int
    design : object
        The ``.shares`` and ``.groups`` of the test rows that have any weight.
    """

    entries: dict[Hashable, Entry]
    reference: Hashable
    reference_reason: str
    method: Any
    seed: int
    design: Design

    @property
    def models(self) -> dict[Hashable, BoltzmannMachine]:
        """Each name's trained model, from the first seed. The baseline is left out."""
        return {name: e.outcomes[0].model for name, e in self.entries.items() if name != BASELINE}

    @property
    def families(self) -> dict[str, list[Hashable]]:
        """The names in each family, by rising size.

        A family is the text in a name that is a tuple, and otherwise the kind of graph.
        """
        families: dict[str, list[Hashable]] = {}
        for name, model in self.models.items():
            words = [w for w in name if isinstance(w, str)] if isinstance(name, tuple) else []
            families.setdefault(" ".join(words) or family_of(model.graph), []).append(name)
        sizes = {name: model.n_parameters for name, model in self.models.items()}
        return {family: sorted(names, key=sizes.__getitem__) for family, names in families.items()}

    def difference(self, name: Hashable, other: Hashable | None = None) -> Difference:
        """Compute a model's test score minus another's, by default the reference's.

        Returns
        -------
        Difference
            ``.value``, ``.stderr``, and the 95% interval ``.low`` to ``.high``. They count the
            error from test rows, log Z and seeds.
        """
        other = self.reference if other is None else other
        if name == other:
            return Difference(0.0, 0.0, 0.0, 0.0)
        return self.entries[name].minus(self.entries[other], self.design)

    def verdict(self, name: Hashable) -> str:
        """Say how a model stands to the reference."""
        if self.entries[name].problems:
            return _UNRELIABLE
        if name == self.reference:
            return "reference"
        if self.entries[self.reference].problems:
            return "reference unreliable"
        difference = self.difference(name)
        if difference.low > _ROUNDING:
            return "better"
        return "worse" if difference.high < -_ROUNDING else _TIE

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with one row per model, in the order given.

        ``rank`` orders the reliable test scores, and is NaN for the others. Neighbouring ranks
        need not differ significantly: see ``verdict`` and `difference`. ``ess_per_second`` is NaN
        where chains did not mix. ``recipe`` has the settings that not all fits share.
        """
        import pandas as pd

        frame = pd.DataFrame([self._row(name) for name in self.entries])
        frame.index = pd.Index(list(self.entries), name="model", tupleize_cols=False)
        ranks = frame["test"].where(frame["reliable"]).rank(ascending=False, method="min")
        return frame.assign(rank=ranks, recipe=list(differing_recipes(self.entries).values()))

    def plot(self, ax: Any = None) -> Any:
        """Draw the paired differences with their intervals, and return the axes."""
        from boltzmann.plot import comparison

        return comparison(self, ax=ax)

    def plot_sizes(self, ax: Any = None) -> Any:
        """Draw test scores against parameters, with a line per family, and return the axes."""
        from boltzmann.plot import sizes

        return sizes(self, ax=ax)

    def notes(self) -> list[str]:
        """Explain the table in sentences."""
        n_seeds = max(len(entry.outcomes) for entry in self.entries.values())
        errors = (
            "test rows, log Z and seeds" if n_seeds > 1 else "test rows and log Z, but not seeds"
        )
        notes = [
            f"Log-likelihoods are in nats per row. Differences are from {self.reference} "
            f"({self.reference_reason}), on {len(self.entries[BASELINE].per_row):,} test rows; "
            f"their 95% intervals count {errors}.",
            *self._notes_on_rows(),
        ]
        if self.method is not None:
            notes.append(
                f"Trained by {method_in_words(self.method)}, with {counted(n_seeds, 'seed')}."
            )
        recipes = differing_recipes(self.entries)
        for recipe in filter(None, dict.fromkeys(recipes.values())):
            whose = ", ".join(str(name) for name, own in recipes.items() if own == recipe)
            notes.append(f"Recipe of {whose}: {recipe}.")
        given = [str(name) for name in self.models if not self.entries[name].outcomes[0].fit]
        if given and self.method is not None:
            notes.append(f"Given trained, by a recipe of their own: {', '.join(given)}.")
        if speeds := {name: entry.speed for name, entry in self.entries.items() if entry.speed}:
            notes.append("ESS/s: effective Gibbs samples per second, of the slowest quantity.")
        if stuck := [f"{n} in {s.n_sweeps:,}" for n, s in speeds.items() if not s.mixing.mixed]:
            notes.append(f"Not mixed: {', '.join(stuck)} sweeps. No score rests on those chains.")
        for name, entry in self.entries.items():
            if self.verdict(name) == _TIE:
                notes.append(f"{name} and {self.reference} {_TIE} on these rows.")
            trouble = [p for each in entry.outcomes if each.fit for p in each.fit.problems]
            notes += [f"{name}: {found[0]}" for found in (entry.problems, trouble) if found]
        return notes

    @property
    def caveat(self) -> str:
        """Which verdicts would fall if the test rows were a time series; empty if none would."""
        stretches = self.design.groups * _STRETCHES // self.design.n_groups
        coarse = replace(self, design=self.design.grouped(stretches, GIVEN))
        fallen = [
            str(name)
            for name in self.entries
            if self.verdict(name) != _TIE == coarse.verdict(name) and self._is_serial(name)
        ]
        return bool(fallen) * (
            f"Neighbouring test rows score alike, and in {_STRETCHES} stretches of them "
            f"{', '.join(fallen)} and {self.reference} {_TIE}. Pass groups= with the stretches "
            "that are independent, or groups=range(len(test)) if the rows are merely sorted."
        )

    def _is_serial(self, name: Hashable) -> bool:
        rows = self.entries[name].per_row - self.entries[self.reference].per_row
        return bool(np.ptp(rows) > _ROUNDING) and self.design.neighbours_are_alike(rows)

    def _notes_on_rows(self) -> Iterator[str]:
        design = self.design
        if np.ptp(design.shares):
            worth = 1 / (design.shares @ design.shares)
            yield f"Weights make the test rows worth {worth:,.0f} of equal weight."
        if design.reason == GIVEN:
            yield f"They count as {design.n_groups:,} independent groups, as given."
        elif design.reason:
            yield (
                f"They count as {design.n_groups:,} independent groups of copies, since "
                f"{design.reason}. If all are independent, pass groups=range(len(test))."
            )
        if design.reason != GIVEN and any(map(self._is_serial, self.entries)):
            yield self.caveat or (
                "Neighbouring test rows score alike. Unless they are merely sorted, the intervals "
                f"are too narrow without groups=. The verdicts hold in {_STRETCHES} stretches."
            )

    def _row(self, name: Hashable) -> dict[str, Any]:
        entry, difference = self.entries[name], self.difference(name)
        first = entry.outcomes[0]
        return {
            "parameters": first.model.n_parameters,
            "train": entry.mean("train"),
            "validation": entry.mean("validation") if first.validation else np.nan,
            "test": entry.mean("test"),
            "difference": difference.value,
            "stderr": difference.stderr,
            "low": difference.low,
            "high": difference.high,
            "verdict": self.verdict(name),
            "reliable": not entry.problems,
            "estimator": first.test.method,
            "seeds": len(entry.outcomes),
            "seconds": float(np.mean([each.seconds for each in entry.outcomes])),
            "ess_per_second": entry.speed.ess_per_second if entry.speed else np.nan,
        }

    def _cells(self) -> list[list[str]]:
        heads = "model,parameters,train,test,difference,95% interval,seconds,ESS/s,verdict"
        lines = [heads.split(",")]
        for name, entry in self.entries.items():
            row = self._row(name)
            compared = [f"{row['difference']:+.3f}", f"{row['low']:+.3f} to {row['high']:+.3f}"]
            is_shown = row["verdict"] in ("better", "worse", _TIE)
            rate = row["ess_per_second"]
            speed = "not mixed" if np.isnan(rate) else f"{float(f'{rate:.2g}'):,.0f}"
            lines.append([
                str(name), f"{row['parameters']:,}", f"{row['train']:.3f}", f"{row['test']:.3f}",
                *(compared if is_shown else ["", ""]),
                "" if np.isnan(row["seconds"]) else f"{row['seconds']:.1f}",
                speed if entry.speed else "", row["verdict"],
            ])  # fmt: skip
        return lines

    def __repr__(self) -> str:
        lines = self._cells()
        first, *middle, _ = (max(map(len, column)) for column in zip(*lines, strict=True))
        table = [
            "  ".join([name.ljust(first), *map(str.rjust, numbers, middle), verdict])
            for name, *numbers, verdict in lines
        ]
        return "\n".join([*table, "", *(textwrap.fill(note, 96) for note in self.notes())])

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in line)
            for number, line in enumerate(self._cells())
            for tag in ["td" if number else "th"]
        )
        # The classes keep a notebook from reading a name with $ in it as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table>'
            + "".join(f"<tr>{row}</tr>" for row in rows)
            + "</table>"
            + "".join(f"<p>{html.escape(note)}</p>" for note in self.notes())
            + "</div>"
        )
