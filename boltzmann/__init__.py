"""Fast fully connected and restricted Boltzmann machines."""

import importlib
from typing import Any

from boltzmann.backends.cpu.threads import get_num_threads, set_num_threads
from boltzmann.exact import TooLargeError
from boltzmann.graph import Graph
from boltzmann.likelihood.estimate import Estimate
from boltzmann.likelihood.pseudo import pseudo_likelihood
from boltzmann.likelihood.scores import log_likelihood, log_partition
from boltzmann.machines import RBM, FullBM
from boltzmann.model import BoltzmannMachine
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.run import Run
from boltzmann.training.gradient import Gradient, gradient
from boltzmann.training.history import History
from boltzmann.training.loop import Fit, train
from boltzmann.training.methods import CD, PCD
from boltzmann.training.optimizers import SGD, Adam
from boltzmann.training.penalty import Penalty

__all__ = [
    "CD",
    "PCD",
    "RBM",
    "SGD",
    "Adam",
    "BoltzmannMachine",
    "Estimate",
    "Fit",
    "FullBM",
    "Gradient",
    "Graph",
    "History",
    "Penalty",
    "Run",
    "TooLargeError",
    "get_num_threads",
    "gradient",
    "log_likelihood",
    "log_partition",
    "pseudo_likelihood",
    "sample",
    "set_num_threads",
    "train",
]


def __getattr__(name: str) -> Any:
    # Matplotlib is slow to import, so bz.plot loads on first use.
    if name == "plot":
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
