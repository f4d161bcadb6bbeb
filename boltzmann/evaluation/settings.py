"""Put a machine and the settings of its training into words."""

from typing import Any

from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.families import family_of
from boltzmann.support.prose import counted
from boltzmann.training.methods.chains import CD, PCD, Tempering
from boltzmann.training.methods.objectives import Exact, PseudoLikelihood
from boltzmann.training.penalty import Penalty
from boltzmann.training.recipe import Recipe


def machine_in_words(model: BoltzmannMachine) -> str:
    """Describe the graph and the units."""
    visible = counted(model.n_visible, f"visible {model.unit_type.label} unit")
    if model.levels:
        visible = counted(model.n_visible, "categorical variable")
    hidden = " + ".join(f"{len(layer):,}" for layer in model.graph.layers[1:])
    hidden = f" and {hidden} hidden unit{'s' * (model.n_hidden > 1)}" * bool(model.n_hidden)
    kind = family_of(model.graph).replace("_", "-").replace("other", "listed edges")
    return f"{kind}, with {visible}{hidden}"


def method_in_words(method: Any) -> str:
    """Describe a method."""
    if isinstance(method, Exact):
        return "exact maximum likelihood"
    if isinstance(method, PseudoLikelihood):
        return "pseudo-likelihood"
    if not isinstance(method, CD | PCD):
        return f"a method of your own, {type(method).__name__}"
    name, details = "contrastive divergence", [f"{counted(method.k, 'sweep')} per update"]
    if isinstance(method, PCD):
        name = f"persistent {name}"
        details += [counted(method.n_chains, "chain")] if method.n_chains else []
    if isinstance(method, Tempering):
        name = "parallel tempering"
        details.append(counted(method.n_temperatures, "temperature"))
    return f"{name} ({', '.join(details + ['calibrated'] * method.calibrate)})"


def penalty_in_words(penalty: Penalty) -> str:
    """Describe a penalty."""
    sizes = {"L1": penalty.l1, "L2": penalty.weight_decay, "sparsity": penalty.sparsity_target}
    parts = [f"{name} {size:.2g}" for name, size in sizes.items() if size]
    return ", ".join(parts + ["a function of your own"] * bool(penalty.function)) or "none"


def steps_in_words(recipe: Recipe) -> str:
    """Describe the optimiser and the length of a run."""
    if not recipe.optimizer:
        return "L-BFGS on all rows at once"
    rate = f"at a rate of {recipe.optimizer.learning_rate:.2g}"
    return f"{counted(recipe.n_updates, 'update')} of {type(recipe.optimizer).__name__}, {rate}"
