"""Users' data: its labels, and its rows as bits."""

from boltzmann.data.frames import as_array, column_names, labelled_like
from boltzmann.data.labels import Names
from boltzmann.data.rows import Rows, check_shape, evenly_spaced, read_rows, unknown_units

__all__ = [
    "Names",
    "Rows",
    "as_array",
    "check_shape",
    "column_names",
    "evenly_spaced",
    "labelled_like",
    "read_rows",
    "unknown_units",
]
