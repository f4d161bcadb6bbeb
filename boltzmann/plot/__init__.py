"""Figures. Each function draws on the axes that it is given, or on new ones, and returns them.

None calls ``show`` or changes Matplotlib's settings.
"""

from boltzmann.plot.chains import autocorrelation, energy
from boltzmann.plot.clusters import basins, projection
from boltzmann.plot.couplings import hinton, weight_histogram, weights
from boltzmann.plot.curves import singular_values, training
from boltzmann.plot.energies import ais_weights, free_energies
from boltzmann.plot.families import contact_map, logos
from boltzmann.plot.landscapes import landscape
from boltzmann.plot.network import graph
from boltzmann.plot.states import hidden_activity, inpainting, samples
from boltzmann.plot.temperature import thermodynamics
from boltzmann.plot.verdicts import check, comparison, sizes

__all__ = [
    "ais_weights",
    "autocorrelation",
    "basins",
    "check",
    "comparison",
    "contact_map",
    "energy",
    "free_energies",
    "graph",
    "hidden_activity",
    "hinton",
    "inpainting",
    "landscape",
    "logos",
    "projection",
    "samples",
    "singular_values",
    "sizes",
    "thermodynamics",
    "training",
    "weight_histogram",
    "weights",
]
