"""Regularisation."""

from dataclasses import dataclass

from boltzmann.support.arguments import real_number


@dataclass(frozen=True, kw_only=True)
class Penalty:
    """What is subtracted from the mean log-likelihood: ½ weight_decay Σ J² + l1 Σ abs(J).

    The sums run over edges, each once. Biases are not penalised.

    Parameters
    ----------
    weight_decay : float
        The L2 penalty.
    l1 : float
        The L1 penalty.
    sparsity_target : float, optional
        How often each hidden unit should be on, given the data.
    sparsity_cost : float
        A hidden unit's log odds are pulled with the force ``sparsity_cost · (target - activity)``.
    """

    weight_decay: float = 0.0
    l1: float = 0.0
    sparsity_target: float | None = None
    sparsity_cost: float = 10.0

    def __post_init__(self) -> None:
        real_number("weight_decay", self.weight_decay, below=1e30)
        real_number("l1", self.l1, below=1e30)
        real_number("sparsity_cost", self.sparsity_cost, below=1e30)
        if self.sparsity_target is not None:
            real_number("sparsity_target", self.sparsity_target, at_least=1e-9, below=1)
