"""Everything that depends on whether units are 0/1 or ±1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Coding:
    """The two values of a unit.

    Kernels see only bits. A unit's value is ``scale * (bit - centre)``.
    """

    name: str
    off: int
    label: str

    @property
    def scale(self) -> int:
        """Distance from the off value to the on value, which is always 1."""
        return 1 - self.off

    @property
    def centre(self) -> float:
        """The bit value at which a unit would be zero."""
        return -self.off / self.scale


BINARY = Coding("binary", off=0, label="0/1")
SPIN = Coding("spin", off=-1, label="-1/+1")
CODINGS = {coding.name: coding for coding in (BINARY, SPIN)}


def coding_named(units: str) -> Coding:
    """Look up the coding for a ``units=`` argument."""
    if not isinstance(units, str) or units not in CODINGS:
        raise ValueError(f'units must be "binary" (0/1) or "spin" (-1/+1), not {units!r}.')
    return CODINGS[units]
