"""The result of a comparison."""

import html
import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boltzmann.evaluation.entries import Difference, Entry
from boltzmann.models.model import BoltzmannMachine

BASELINE = "independent units"
_TIE, _UNRELIABLE = "cannot be told apart", "unreliable: not ranked"
# Exact scores of one distribution in two forms differ by rounding alone.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Held-out log-likelihoods of several models, in nats per row. Print it to see the table.

    Attributes
    ----------
    entries : dict
        Each name's ``.outcomes``: one per seed, with ``.model``, ``.fit``, ``.seconds`` and the
        estimates ``.train``, ``.validation`` and ``.test``. The baseline comes last.
    reference : str
        The model from which differences are taken.
    reference_reason : str
        How it was chosen.
    method : object or None
        The one method that trained all untrained models.
    seed : int
    """

    entries: dict[Hashable, Entry]
    reference: Hashable
    reference_reason: str
    method: Any
    seed: int

    @property
    def models(self) -> dict[Hashable, BoltzmannMachine]:
        """Each name's trained model, from the first seed. The baseline is left out."""
        return {name: e.outcomes[0].model for name, e in self.entries.items() if name != BASELINE}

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
        return self.entries[name].minus(self.entries[other])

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
        need not differ significantly: see ``verdict`` and `difference`.
        """
        import pandas as pd

        frame = pd.DataFrame([self._row(name) for name in self.entries])
        frame.index = pd.Index(list(self.entries), name="model", tupleize_cols=False)
        ranks = frame["test"].where(frame["reliable"]).rank(ascending=False, method="min")
        return frame.assign(rank=ranks)

    def plot(self, ax: Any = None) -> Any:
        """Draw the paired differences with their intervals, and return the axes."""
        from boltzmann.plot import comparison

        return comparison(self, ax=ax)

    def notes(self) -> list[str]:
        """Explain the table in sentences."""
        n_seeds = max(len(entry.outcomes) for entry in self.entries.values())
        counted = (
            "test rows, log Z and seeds" if n_seeds > 1 else "test rows and log Z, but not seeds"
        )
        notes = [
            f"Log-likelihoods are in nats per row. Differences are from {self.reference} "
            f"({self.reference_reason}), on {len(self.entries[BASELINE].per_row):,} test rows; "
            f"their 95% intervals count {counted}."
        ]
        if self.method is not None:
            notes.append(f"Trained by {self.method}, with {n_seeds} seed{'s' * (n_seeds > 1)}.")
        for name, entry in self.entries.items():
            if self.verdict(name) == _TIE:
                notes.append(f"{name} and {self.reference} {_TIE} on these rows.")
            trouble = [p for each in entry.outcomes if each.fit for p in each.fit.problems]
            notes += [f"{name}: {found[0]}" for found in (entry.problems, trouble) if found]
        return notes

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
        }

    def _cells(self) -> list[list[str]]:
        lines = [
            [
                "model",
                "parameters",
                "train",
                "test",
                "difference",
                "95% interval",
                "seconds",
                "verdict",
            ]
        ]
        for name in self.entries:
            row = self._row(name)
            compared = [f"{row['difference']:+.3f}", f"{row['low']:+.3f} to {row['high']:+.3f}"]
            is_shown = row["verdict"] in ("better", "worse", _TIE)
            lines.append([
                str(name), f"{row['parameters']:,}", f"{row['train']:.3f}", f"{row['test']:.3f}",
                *(compared if is_shown else ["", ""]),
                "" if np.isnan(row["seconds"]) else f"{row['seconds']:.1f}", row["verdict"],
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
