"""Fast fully connected and restricted Boltzmann machines."""

import importlib
from typing import Any

from boltzmann.backends.cpu.threads import get_num_threads, set_num_threads
from boltzmann.exact import TooLargeError
from boltzmann.graph import Graph
from boltzmann.imputation import impute
from boltzmann.likelihood.ais import AIS
from boltzmann.likelihood.estimate import Estimate, ReliabilityWarning
from boltzmann.likelihood.mean_field import mean_field_bound
from boltzmann.likelihood.pseudo import effective_couplings, pseudo_likelihood
from boltzmann.likelihood.scores import log_likelihood, log_partition
from boltzmann.machines import RBM, FullBM
from boltzmann.model import BoltzmannMachine
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.run import Run
from boltzmann.storage import ModelFileError, load, save
from boltzmann.tables.reading import read_table
from boltzmann.training.checkpoint import Checkpoint
from boltzmann.training.gradient import Gradient, gradient
from boltzmann.training.history import Fit, History, Interrupted
from boltzmann.training.loop import train
from boltzmann.training.methods import CD, PCD, Tempering
from boltzmann.training.objectives import Exact, PseudoLikelihood
from boltzmann.training.optimizers import SGD, Adam
from boltzmann.training.penalty import Penalty

__all__ = [
    "AIS",
    "CD",
    "PCD",
    "RBM",
    "SGD",
    "Adam",
    "BoltzmannMachine",
    "Checkpoint",
    "Estimate",
    "Exact",
    "Fit",
    "FullBM",
    "Gradient",
    "Graph",
    "History",
    "Interrupted",
    "ModelFileError",
    "Penalty",
    "PseudoLikelihood",
    "ReliabilityWarning",
    "Run",
    "Tempering",
    "TooLargeError",
    "effective_couplings",
    "get_num_threads",
    "gradient",
    "impute",
    "load",
    "log_likelihood",
    "log_partition",
    "mean_field_bound",
    "pseudo_likelihood",
    "read_table",
    "sample",
    "save",
    "set_num_threads",
    "train",
]


def __getattr__(name: str) -> Any:
    # Matplotlib is slow to import, so bz.plot loads on first use.
    if name == "plot":
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
