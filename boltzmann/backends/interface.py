"""What a back end offers. Samplers, stochastic trainers and AIS are written against it.

Its other parts are `costs`, `host` and `rules`.

Kernels work on bits, whatever the model's units. With J and b the couplings and biases that
give the same distribution over bits x, the *harmony* of a state is Σ J_ij x_i x_j + b·x: minus the
energy, plus a constant that makes the harmony of the all-off state zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boltzmann.backends.costs import Pace
from boltzmann.structure.graph import Graph
from boltzmann.support.noise import Stream

# A NumPy or CuPy array, on the back end's device.
Array = Any


class Centring(NamedTuple):
    """The variables that a parameter vector refers to: ``scale * (bit - centres)``."""

    scale: float
    centres: NDArray[np.float64]


class Chains(NamedTuple):
    """Packed states, and the arrays (one row per chain) that the kernels keep between sweeps."""

    bits: Array
    cache: tuple[Array, ...]

    def rows(self, selection: slice) -> "Chains":
        """View some of the chains."""
        return Chains(self.bits[selection], tuple([array[selection] for array in self.cache]))


class Annealing(NamedTuple):
    """Turns sweeps into steps of annealed importance sampling.

    At inverse temperature β a chain's unnormalised log density is (1 - β) base·x + β · harmony.
    Sweep s runs at ``betas[s]`` and then adds log f(betas[s + 1]) - log f(betas[s]) to its weight.
    Kernels may sum `Graph.last_block` out of f, and then draw it at ``betas[s + 1]``.
    """

    bases: Array  # float64 (base, unit)
    which: Array  # int64: each chain's base
    log_weights: Array  # float64, one per chain

    def rows(self, chains: slice) -> "Annealing":
        """Cut out the part that concerns some of the chains."""
        return Annealing(self.bases, self.which[chains], self.log_weights[chains])


class Sweeps(NamedTuple):
    """A request for Gibbs sweeps.

    Attributes
    ----------
    stream, first_sweep, first_chain
        Name the noise.
    n_sweeps
    betas
        float64 inverse temperatures, shape (n_sweeps or 1, n_chains or 1).
    free
        Packed flags of the units that may change, with one row or one per chain.
    resume
        The chains' cache is as the previous sweep left it, under the same parameters, `free` and
        bases.
    draws, draw_every, first_draw
        If given, the states after sweeps ``first_draw``, ``first_draw + draw_every``, ...
        (counted from 0 within this request) go to ``draws[chain, 0]``, ``draws[chain, 1]``, ...
    annealing
        If given, `betas` has ``n_sweeps + 1`` rows.
    """

    stream: Stream
    first_sweep: int
    n_sweeps: int
    betas: Array
    free: Array
    first_chain: int = 0
    resume: bool = False
    draws: Array | None = None
    draw_every: int = 1
    first_draw: int = 0
    annealing: Annealing | None = None

    @property
    def draw_steps(self) -> range:
        """The sweeps of this request that yield draws."""
        n_draws = 0 if self.draws is None else self.draws.shape[1]
        return range(self.first_draw, self.n_sweeps, self.draw_every)[:n_draws]

    def rows(self, chains: slice) -> "Sweeps":
        """Cut out the part that concerns some of the chains."""
        return self._replace(
            first_chain=self.first_chain + chains.start,
            betas=self.betas if self.betas.shape[1] == 1 else self.betas[:, chains].copy(),
            free=self.free if len(self.free) == 1 else self.free[chains],
            draws=None if self.draws is None else self.draws[chains],
            annealing=self.annealing and self.annealing.rows(chains),
        )


class Phase(NamedTuple):
    """Chains that were just swept at β = 1, and the weight of each one in a gradient."""

    chains: Chains
    weight: float


class Step(NamedTuple):
    """One optimiser step, as float32 coefficients. A zero turns its part off.

    With g = gradient - weight_decay · value: velocity ← momentum · velocity + g;
    square ← square_decay · square + g²; r = rate / (√(square_scale · square) + epsilon);
    value ← value + r · velocity, then moved towards zero by r · l1;
    average ← average + averaging · (value - average). A bias has `bias_factor` times the rate.
    """

    rate: np.float32
    momentum: np.float32
    square_decay: np.float32
    square_scale: np.float32
    epsilon: np.float32
    weight_decay: np.float32
    l1: np.float32
    averaging: np.float32
    bias_factor: np.float32 = np.float32(1)


class Ascent(NamedTuple):
    """What moves the parameters. The step's penalties act on the couplings alone."""

    gradient: Array
    memory: tuple[Array, ...]  # velocities, squares, averages
    step: Step


class Kernels(ABC):
    """A graph's parameters, laid out for one device's kernels."""

    def __init__(self, graph: Graph, centring: Centring, dtype: DTypeLike) -> None:
        self.graph, self.centring, self.dtype = graph, centring, np.dtype(dtype)

    @abstractmethod
    def load(self, parameters: Array, ascent: Ascent | None = None) -> None:
        """Take new parameters: biases then couplings, in the kernels' centring and dtype.

        With `ascent`, they are first moved by one optimiser step, in place.
        """

    @abstractmethod
    def chains(self, bits: Array) -> Chains:
        """Wrap packed states, which sweeps will change in place."""

    @abstractmethod
    def sweep(self, chains: Chains, sweeps: Sweeps) -> None:
        """Run Gibbs sweeps."""

    @abstractmethod
    def harmonies(self, bits: Array) -> Array:
        """Compute the float64 harmony of each packed state."""

    @abstractmethod
    def moments(self, phases: Sequence[Phase], out: Array) -> None:
        """Write Σ weight · y_i and Σ weight · y_i y_j in the order of the parameters.

        y is a unit's variable in the kernels' centring. Hidden units that share no edge enter
        through their conditional mean. The weights of all phases must add up to zero, so
        that Σ w (x_i - m_i)(x_j - m_j) = Σ w x_i x_j - m_i Σ w x_j - m_j Σ w x_i.
        """


class Backend(ABC):
    """A device: its arrays and its kernels."""

    #: The array library, NumPy or CuPy.
    xp: Any
    pace: Pace
    #: For an executor: the multiple at which ranges of chains begin, and the most ranges.
    pieces: tuple[int, int]

    @abstractmethod
    def to_device(self, array: NDArray[Any]) -> Array:
        """Move an array to the device. The result may share memory with the argument."""

    @abstractmethod
    def to_host(self, array: Array) -> NDArray[Any]:
        """Move an array to the host. The result may share memory with the argument."""

    @abstractmethod
    def wait(self) -> None:
        """Return once the device has done all that was asked of it."""

    @abstractmethod
    def for_each(self, rule: Callable[..., None], shape: tuple[int, int], *arguments: Any) -> None:
        """Call one of `backends.rules` as ``rule(row, column, *arguments)``, in any order.

        Arrays must be contiguous. The rule sees them flat, and without their lengths.
        """

    @abstractmethod
    def kernels(
        self, graph: Graph, centring: Centring, dtype: DTypeLike, n_chains: int = 1
    ) -> Kernels:
        """Make kernels with no parameters loaded.

        It may choose its kernels by `n_chains`, the size of the whole request, but never by the
        size of a part that it is handed.
        """
