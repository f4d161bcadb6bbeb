"""Check users' rows of units and pack them as bits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.structure.bits import WORD, Bits, all_units, mask_of, n_words, pack, unpack, widen
from boltzmann.structure.categorical import Categorical
from boltzmann.structure.frames import as_array, column_names
from boltzmann.structure.labels import Names
from boltzmann.structure.levels import level_numbers, require_levels
from boltzmann.structure.states import States
from boltzmann.structure.units import UNIT_TYPES, Flags, UnitType
from boltzmann.support.arguments import is_sparse

# An array is read this many cells at a time, so that it is never copied whole.
_CELLS_AT_ONCE = 2**19


class Rows(NamedTuple):
    """Packed rows. A missing cell is clear in `on` and set in `missing`."""

    on: Bits
    missing: Bits | None
    n_units: int
    #: The shape of the input without its last axis: () for a single row.
    shape: tuple[int, ...]

    @classmethod
    def of(cls, is_on: Flags, is_missing: Flags | None = None) -> "Rows":
        """Pack flags of shape (row, unit)."""
        missing = pack(is_missing) if is_missing is not None and is_missing.any() else None
        return cls(pack(is_on), missing, is_on.shape[1], (len(is_on),))

    @classmethod
    def visible_in(cls, states: States, n_visible: int) -> "Rows":
        """Take the first units of each state."""
        on = states.reshape(-1).bits[:, : n_words(n_visible)] & all_units(n_visible)
        return cls(on, None, n_visible, (len(on),))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Put rows below each other."""
        on, missing = np.concatenate([rows.on for rows in parts]), None
        if any(rows.has_gaps for rows in parts):
            missing = np.concatenate([0 * r.on if r.missing is None else r.missing for r in parts])
        return cls(on, missing, parts[0].n_units, (len(on),))

    @property
    def n_rows(self) -> int:
        """Number of rows."""
        return len(self.on)

    @property
    def has_gaps(self) -> bool:
        """Whether a cell may be missing."""
        return self.missing is not None

    @property
    def is_complete(self) -> Any:
        """Flags of the rows with no missing cell."""
        return np.ones(self.n_rows, bool) if self.missing is None else ~self.missing.any(axis=1)

    def shaped(self, results: NDArray[Any]) -> Any:
        """Give results with one entry per row the leading shape of the input."""
        return results.reshape(self.shape + results.shape[1:])[()]

    def take(self, picked: Any) -> "Rows":
        """Pick rows as NumPy would."""
        on, missing = self.on[picked], None if self.missing is None else self.missing[picked]
        return Rows(on, missing, self.n_units, (len(on),))

    def spread(self, most: int) -> "Rows":
        """Pick at most `most` rows at even intervals, since data is often sorted."""
        return self.take(evenly_spaced(self.n_rows, most))

    def complete(self) -> "Rows":
        """Keep the rows with no missing cell."""
        return self.take(self.is_complete if self.has_gaps else slice(None))._replace(missing=None)

    def levels(self) -> NDArray[np.float32]:
        """Unpack to 0, 1 and NaN."""
        levels = unpack(self.on, self.n_units).astype(np.float32)
        if self.missing is not None:
            levels[unpack(self.missing, self.n_units)] = np.nan
        return levels

    def values(self, unit_type: UnitType) -> NDArray[np.float32]:
        """Unpack to the values that users see, and NaN."""
        values = unit_type.decode(unpack(self.on, self.n_units))
        if self.missing is not None:
            is_missing = unpack(self.missing, self.n_units)
            if isinstance(unit_type, Categorical):
                is_missing = is_missing[:, unit_type.starts[:-1]]
            values[is_missing] = np.nan
        return values

    def states(self, n_units: int, first: int = 0) -> States:
        """Make states of `n_units`, clamped at the known cells from unit `first` on."""
        free = all_units(n_units) ^ mask_of(range(first, first + self.n_units), n_units)
        if self.missing is not None:
            free = free | widen(self.missing, n_units, first)
        return States(widen(self.on, n_units, first), free, n_units)


def evenly_spaced(n: int, most: int) -> NDArray[np.intp]:
    """Pick at most `most` of the numbers below n, the first and the last among them."""
    return np.linspace(0, n - 1, min(most, n)).round().astype(np.intp)


def read_rows(
    name: str,
    table: Any,
    widths: Sequence[int],
    unit_type: UnitType,
    names: Names | None = None,
    *,
    no_missing: str | None = None,
) -> Rows:
    """Validate and pack rows of one of the allowed `widths`.

    NaN marks a missing cell, unless `no_missing` says what to do about one instead.
    """
    if isinstance(table, Rows):
        return table
    array = as_values(name, table, unit_type, names)
    check_shape(name, array.shape, widths)
    shape, width = array.shape[:-1], array.shape[-1]
    array = array.reshape(-1, width) if array.ndim != 2 else array
    if isinstance(unit_type, Categorical):
        require_levels(name, array, unit_type, names or column_names(table))
    n_units = width + sum(unit_type.levels) - len(unit_type.levels)
    step, parts = max(1, _CELLS_AT_ONCE // max(n_units, WORD)), []
    for start in range(0, array.shape[0], step):
        part = array if array.shape[0] <= step else array[start : start + step]
        part = part.toarray() if is_sparse(part) else part
        is_on, is_other = unit_type.encode(part)
        missing = None if is_other is None else pack(is_other)
        parts.append(Rows(pack(is_on), missing, n_units, shape))
        if is_other is None:
            continue
        is_other = np.isnan(part) if unit_type.levels else is_other
        if (faulty := is_other if no_missing else is_other & ~np.isnan(part)).any():
            row, column = divmod(int(faulty.argmax()), width)
            labels = names or column_names(table) or ()
            label = labels[column] if column < len(labels) else column
            where = f"{name} has {part[row, column]:g} in row {start + row}, column {label!r}"
            if np.isnan(part[row, column]):
                raise ValueError(f"{where}. {no_missing}")
            cure = _cure(part, unit_type)
            raise ValueError(f"{where}, but the units are {unit_type.label}. {cure}")
    return parts[0] if len(parts) == 1 else Rows.joined(parts)._replace(shape=shape)


def as_values(name: str, table: Any, unit_type: UnitType, names: Names | None) -> Any:
    """Turn a table into an array or CSR matrix of numbers, with its columns in a model's order."""
    if isinstance(unit_type, Categorical):
        return level_numbers(name, table, unit_type, names)
    return as_array(name, table, names)


def check_shape(name: str, shape: tuple[int, ...], widths: Sequence[int]) -> None:
    """Check that there is at least one row, and one value per unit in each."""
    if 0 in shape[:-1] or (shape == (0,) and 0 not in widths):
        raise ValueError(f"{name} has no rows. Give at least one.")
    if shape and shape[-1] in widths:
        return
    cure = "Give one row per example, with one column per unit."
    if len(shape) == 2 and shape[0] in widths:
        cure = "Transpose it: examples go in rows."
    elif len(shape) > 2 and np.prod(shape[1:]) in widths:
        cure = "Flatten each image with .reshape(len(x), -1)."
    wanted = " or ".join(map(str, dict.fromkeys(widths)))
    raise ValueError(f"{name} must have {wanted} columns, but its shape is {shape}. {cure}")


def _cure(part: NDArray[Any], unit_type: UnitType) -> str:
    seen = np.unique(part[~np.isnan(part)])
    for other in UNIT_TYPES.values():
        if set(seen.tolist()) <= {other.off, 1}:
            recode = "2 * x - 1" if unit_type.off else "(x + 1) / 2"
            units = f'units="{other.name}"'
            return f"For {other.label} data make the model with {units}, or pass {recode}."
    if len(seen) <= 2:
        return f"Say which value is on, as in x == {seen[-1]:g}."
    if seen[0] >= 0 and seen[-1] <= 1:
        return "Threshold grey levels, as in x > 0.5, or train with grey_levels=True."
    if seen[0] >= 0 and 127 < seen[-1] <= 255:
        return "Threshold 0-255 grey levels, as in x > 127."
    cure = f"Its values run from {seen[0]:g} to {seen[-1]:g}: threshold them, as in x > t."
    return f"{cure} If they are categories, make the model with levels=."
