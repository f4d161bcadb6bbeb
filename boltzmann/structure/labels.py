"""Find the labels along an axis of any library's array, and match them with others.

One rule holds everywhere. Labels 0, 1, 2, ... in order are a mere count, so they go by position,
unless the other side has the same numbers in another order. Any other labels must match.
"""

import sys
from collections import Counter
from collections.abc import Hashable
from typing import Any

from boltzmann.support.wording import listed

Names = tuple[Hashable, ...]


def is_a(values: Any, library: str, *kinds: str) -> bool:
    """Test for a library's classes without importing it."""
    module = sys.modules.get(library)
    return module is not None and isinstance(values, tuple(getattr(module, k) for k in kinds))


def is_frame(values: Any) -> bool:
    """Tell whether `values` is a frame of pandas, polars, Arrow or the like."""
    return labels_of(values, 1) is not None and not is_a(values, "xarray", "DataArray")


def labels_of(values: Any, axis: int) -> Names | None:
    """Return the labels along an axis, or None if it has none."""
    if is_a(values, "pandas", "DataFrame", "Series"):
        return tuple(values.axes[axis].tolist()) if axis < values.ndim else None
    if is_a(values, "xarray", "DataArray"):
        index = values.indexes.get(values.dims[axis]) if max(axis, 0) < values.ndim else None
        return None if index is None else tuple(index.tolist())
    if is_a(values, "polars", "LazyFrame"):
        raise TypeError("A LazyFrame has no values yet. Call .collect() on it.")
    # Frames with no index, such as those of polars and Arrow.
    columns = getattr(values, "column_names", None) or getattr(values, "columns", None)
    return tuple(columns) if columns is not None and axis else None


def is_count(labels: Names) -> bool:
    """Tell whether labels are 0, 1, 2, ... in order."""
    return labels == tuple(range(len(labels)))


def is_numbers(labels: Names) -> bool:
    """Tell whether labels are 0, 1, 2, ... in any order."""
    return set(labels) == set(range(len(labels)))


def require_distinct(name: str, labels: Names, kind: str) -> Names:
    """Refuse labels that do not tell their entries apart."""
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"The {kind} {listed(repeated)} appear twice in {name}. Rename them.")
    return labels


def order_of(
    name: str, given: Names | None, wanted: Names | None, kind: str, cure: str
) -> list[int] | None:
    """Find where each wanted label is among those given. None means that they stay as they are.

    If no labels are wanted, numbers are still put in order.
    """
    if given is None or given == wanted:
        return None
    wanted = tuple(range(len(given))) if wanted is None else wanted
    if (is_count(given) and set(wanted) != set(given)) or given == wanted:
        return None
    if is_count(wanted) and not is_numbers(given):
        return None
    place = {label: i for i, label in enumerate(require_distinct(name, given, kind))}
    absent, known = [label for label in wanted if label not in place], set(wanted)
    extra = [label for label in given if label not in known]
    if absent or extra:
        faults = [f"lacks the {kind} {listed(absent)}"] if absent else []
        faults += [f"has the extra {kind} {listed(extra)}"] if extra else []
        raise ValueError(f"{name} {' and '.join(faults)}. {cure}")
    return [place[label] for label in wanted]
