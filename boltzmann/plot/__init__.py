"""Figures. Each function draws on the axes that it is given, or on new ones, and returns them.

None calls ``show`` or changes Matplotlib's settings.
"""

from boltzmann.plot.chains import energy
from boltzmann.plot.couplings import weights
from boltzmann.plot.curves import training
from boltzmann.plot.states import samples

__all__ = ["energy", "samples", "training", "weights"]
