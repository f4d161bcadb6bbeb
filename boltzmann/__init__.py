"""Fast fully connected and restricted Boltzmann machines."""

import importlib
from typing import TYPE_CHECKING, Any

from boltzmann.backends.host import get_num_threads, set_num_threads
from boltzmann.evaluation.check import Check, check
from boltzmann.evaluation.compare import compare
from boltzmann.evaluation.comparison import Comparison
from boltzmann.inference.ais import AIS
from boltzmann.inference.basins import Basins, basins
from boltzmann.inference.changes import mutation_effects
from boltzmann.inference.coupling_scores import coupling_scores
from boltzmann.inference.estimate import Estimate
from boltzmann.inference.imputation import impute
from boltzmann.inference.information import multi_information
from boltzmann.inference.likelihood import log_likelihood, log_partition
from boltzmann.inference.mean_field import features, mean_field_bound
from boltzmann.inference.pseudo import effective_couplings, pseudo_likelihood
from boltzmann.inference.thermodynamics import thermodynamics
from boltzmann.models.elimination import TooLargeError
from boltzmann.models.exchange import from_dimod, from_networkx, from_sklearn, to_dimod
from boltzmann.models.machines import RBM, FullBM, sized
from boltzmann.models.model import BoltzmannMachine
from boltzmann.models.storage import ModelFileError, load, save
from boltzmann.networks.edges import edge_table
from boltzmann.networks.sparse import SparseNetwork, sparse_network
from boltzmann.sampling.gibbs import sample
from boltzmann.sampling.mixing import Mixing, diagnose
from boltzmann.sampling.run import Moments, Run
from boltzmann.sampling.tempering import ParallelTempering, Replicas
from boltzmann.structure.graph import Graph
from boltzmann.support.reliability import ReliabilityWarning
from boltzmann.tables.reading import read_table
from boltzmann.training.checkpoint import Checkpoint
from boltzmann.training.gradient import Gradient, gradient
from boltzmann.training.history import Fit, History, Interrupted
from boltzmann.training.methods.chains import CD, PCD, Tempering
from boltzmann.training.methods.model_term import ModelTerm
from boltzmann.training.methods.objectives import Exact, PseudoLikelihood
from boltzmann.training.monitor import Monitor
from boltzmann.training.optimizers import SGD, Adam, Optimizer
from boltzmann.training.penalty import Penalty
from boltzmann.training.spectrum import record_singular_values
from boltzmann.training.stacking import stack_rbms
from boltzmann.training.train import train
from boltzmann.training.trainer import Trainer

if TYPE_CHECKING:
    from boltzmann.plot.report import report

__all__ = [
    "AIS",
    "CD",
    "PCD",
    "RBM",
    "SGD",
    "Adam",
    "Basins",
    "BoltzmannMachine",
    "Check",
    "Checkpoint",
    "Comparison",
    "Estimate",
    "Exact",
    "Fit",
    "FullBM",
    "Gradient",
    "Graph",
    "History",
    "Interrupted",
    "Mixing",
    "ModelFileError",
    "ModelTerm",
    "Moments",
    "Monitor",
    "Optimizer",
    "ParallelTempering",
    "Penalty",
    "PseudoLikelihood",
    "ReliabilityWarning",
    "Replicas",
    "Run",
    "SparseNetwork",
    "Tempering",
    "TooLargeError",
    "Trainer",
    "basins",
    "check",
    "compare",
    "coupling_scores",
    "diagnose",
    "edge_table",
    "effective_couplings",
    "features",
    "from_dimod",
    "from_networkx",
    "from_sklearn",
    "get_num_threads",
    "gradient",
    "impute",
    "load",
    "log_likelihood",
    "log_partition",
    "mean_field_bound",
    "multi_information",
    "mutation_effects",
    "pseudo_likelihood",
    "read_table",
    "record_singular_values",
    "report",
    "sample",
    "save",
    "set_num_threads",
    "sized",
    "sparse_network",
    "stack_rbms",
    "thermodynamics",
    "to_dimod",
    "train",
]


def __getattr__(name: str) -> Any:
    # Matplotlib and scikit-learn are slow to import, so what needs them loads on first use.
    if name in ("plot", "sequences", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    if name == "report":
        return importlib.import_module(f"{__name__}.plot.report").report
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
