"""Weigh basins, by annealing to each from independent units that have its means.

With q_k those units, n_k their number of chains and r(k | x) ∝ n_k q_k(x), a chain that anneals
from q_k and ends at x has its weight multiplied by r(k | x). That is unbiased for
Z_k = Σ f(x) r(k | x), and the Z_k add up to Z whether or not the basins are really apart. No path
has to cross between modes.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltzmann.models.model import BoltzmannMachine
from boltzmann.sampling.annealing import Schedule, anneal, log_sum_exp
from boltzmann.sampling.basins import Probes
from boltzmann.sampling.engine import Setting
from boltzmann.structure.independent import Independent
from boltzmann.structure.links import Indices
from boltzmann.structure.states import States
from boltzmann.support.arguments import Floats
from boltzmann.support.noise import Stream

# A unit that no probe saw change must still be able to.
_LEAST_CHANCE = 0.003
# A basin gets at least so many chains, which is enough to see its weights vary.
_FEWEST_CHAINS = 2
_CELLS_AT_ONCE = 2**22


class Mixture:
    """The bases of each problem's basins, and their chains. Arrays are (problem, basin, ...).

    Each problem gets `n_chains`, or more if there are many basins. They are shared out by the sum
    of the `priorities`, shape (problem, probe), of a basin's members.
    """

    def __init__(
        self, model: BoltzmannMachine, probes: Probes, priorities: Floats, n_chains: int,
        setting: Setting,
    ) -> None:  # fmt: skip
        self.model, self.probes, self._setting = model, probes, setting
        self.members, means = probes.basins()
        self.exists = self.members.any(axis=2)
        self.counts = self._share_out(n_chains, np.einsum("rkp,rp->rk", self.members, priorities))
        self._clamps = probes.states.take(slice(None), [0])
        least = (2 * _LEAST_CHANCE * model.unit_type.uniform(model.n_units)).astype(means.dtype)
        self._base = Independent(model.unit_type, means.clip(least, 1 - _LEAST_CHANCE))
        self._fields = self._base.fields * self._clamps.is_free
        self._log_sums = self._base.log_partitions(self._clamps.is_free)

    def forward(self, schedule: Schedule, stream: Stream) -> "Weighing":
        """Anneal from the bases to the model."""
        sources = np.indices(self.counts.shape)[1].repeat(self.counts.ravel())
        sources = sources.reshape(len(self.counts), -1)
        problems, generator = np.arange(len(sources))[:, None], stream.generator()
        parts = (self._base.take(problems, sources[:, part]) for part in self._parts(sources))
        drawn = States.joined((base.draw(generator) for base in parts), axis=1)
        by_segment, ends = self._anneal(self._clamps.where(drawn), sources, schedule, stream)
        start = np.take_along_axis(self._log_sums, sources, 1)
        return Weighing(self, sources, start, by_segment, ends, *self._claims(ends, sources))

    def reverse(self, chosen: Indices, schedule: Schedule, stream: Stream) -> Floats:
        """Anneal some probes to their bases. Returns the log weights of forward chains so ended."""
        sources = self.members[:, :, chosen].argmax(axis=1)
        states = self.probes.states.take(slice(None), chosen)
        by_segment, _ = self._anneal(states, sources, schedule.reversed(), stream)
        start = np.take_along_axis(self._log_sums, sources, 1)
        return start - by_segment.sum(axis=0) + self._claims(states, sources)[0]

    def _share_out(self, n_chains: int, priorities: Floats) -> Indices:
        """Count each basin's chains. All problems get the same total."""
        reserved = _FEWEST_CHAINS * self.exists
        total = max(n_chains, int(reserved.sum(axis=1).max()) + n_chains // 2)
        total = n_chains if reserved.shape[1] == 1 else total
        spare = total - reserved.sum(axis=1, keepdims=True)
        shares = priorities.cumsum(axis=1)
        ends = reserved.cumsum(axis=1) + np.rint(spare * shares / shares[:, -1:]).astype(np.intp)
        return np.diff(ends, prepend=0)

    def _anneal(
        self, states: States, sources: Indices, schedule: Schedule, stream: Stream
    ) -> tuple[Floats, States]:
        n_problems, n_basins, n = self._fields.shape
        which = (sources + n_basins * np.arange(n_problems)[:, None]).ravel()
        flat, bases = states.reshape(-1), self._fields.reshape(-1, n)
        by_segment, ends = anneal(self.model, flat, bases, which, schedule, stream, self._setting)
        return by_segment.reshape(-1, *sources.shape), ends.reshape(*sources.shape)

    def _claims(self, states: States, sources: Indices) -> tuple[Floats, Indices]:
        """Compute log r(source | x), and find the basin with the strongest claim to x."""
        log_claims, strongest = np.zeros(sources.shape), np.zeros_like(sources)
        log_counts = np.where(self.exists, np.log(np.maximum(self.counts, 1)), -np.inf)
        for part in self._parts(sources) if self.exists.shape[1] > 1 else ():
            log_q = states.take(slice(None), part).is_on @ self._fields.mT
            log_q += (log_counts - self._log_sums)[:, None]
            own = np.take_along_axis(log_q, sources[:, part, None], 2)[:, :, 0]
            log_claims[:, part], strongest[:, part] = own - log_sum_exp(log_q), log_q.argmax(axis=2)
        return log_claims, strongest

    def _parts(self, sources: Indices) -> Iterator[slice]:
        step = max(1, _CELLS_AT_ONCE // (len(sources) * max(self.model.n_units, 64)))
        return (slice(first, first + step) for first in range(0, sources.shape[1], step))


class Weighing:
    """One forward run. Arrays are (problem, chain) or (problem, basin).

    Attributes
    ----------
    states : States
        Where the chains ended.
    log_weights : ndarray
        Each chain's estimate of its basin's log Z_k.
    log_parts, log_totals : ndarray
        The estimates of log Z_k and of log Z.
    weights : ndarray
        With these, which add up to 1, the end states are draws from the model.
    """

    def __init__(
        self, mixture: Mixture, sources: Indices, log_starts: Floats, by_segment: Floats,
        states: States, log_claims: Floats, landings: Indices,
    ) -> None:  # fmt: skip
        self.mixture, self.sources, self.states, self._landings = mixture, sources, states, landings
        self._by_segment, self._claims = by_segment, np.exp(log_claims)
        self._log_unclaimed = log_starts + by_segment.sum(axis=0)
        self.log_weights = self._log_unclaimed + log_claims
        self._counts = np.maximum(mixture.counts, 1)
        peaks = np.full(mixture.exists.shape, -np.inf)
        np.maximum.at(peaks, (np.arange(len(sources))[:, None], sources), self.log_weights)
        sums = self._sums(np.exp(self.log_weights - self.of_source(peaks)))
        self.log_parts = peaks + np.log(np.maximum(sums, 1) / self._counts)
        self.log_totals = log_sum_exp(self.log_parts)
        self.shares = np.exp(self.log_parts - self.log_totals[:, None])
        self.weights = np.exp(self.log_weights - self.log_totals[:, None])
        self.weights /= self.of_source(self._counts)

    def of_source(self, by_basin: NDArray[Any]) -> NDArray[Any]:
        """Give each chain the value of its basin."""
        return np.take_along_axis(by_basin, self.sources, 1)

    @property
    def log_shares(self) -> Floats:
        """The logs of `weights`, which keep a basin that has next to none of the weight."""
        return self.log_weights - self.log_totals[:, None] - np.log(self.of_source(self._counts))

    @property
    def ess(self) -> Floats:
        """The effective number of chains in each problem."""
        return 1 / np.square(self.weights).sum(axis=1)

    @cached_property
    def log_variances(self) -> Floats:
        """The variance of the log weights, averaged over the basins."""
        return (self.shares * self._variances(self._by_segment.sum(axis=0))).sum(axis=1)

    @cached_property
    def errors(self) -> Floats:
        """The standard errors of `log_totals`."""
        ratios = np.exp(self.log_weights - self.of_source(self.log_parts))
        variances = self._sums(np.square(ratios - 1)) / np.maximum(self._counts - 1, 1)
        # A sample's own variance misses the heavy tail that log-normal weights have, and that of
        # a basin which kept next to none of its chains.
        least = np.minimum(self.log_variances, 1)[:, None] - self.log_stays
        variances = np.maximum(variances, np.expm1(least))
        return np.sqrt((self._likely_shares**2 * variances / self._counts).sum(axis=1))

    @cached_property
    def _likely_shares(self) -> Floats:
        """Each basin's share, or what the chains that strayed into it say, if that is more."""
        n_problems, n_basins = self._counts.shape
        cells = np.arange(n_problems)[:, None], self.sources, self._landings
        sums, n_trying = np.zeros((2, n_problems, n_basins, n_basins))
        shares = np.exp(np.minimum(self._log_unclaimed - self.log_totals[:, None], 0))
        np.add.at(sums, cells, shares)
        n_trying[cells] = self._counts[cells[:2]]
        return np.maximum(self.shares, sums.sum(axis=1) / np.maximum(n_trying.sum(axis=1), 1))

    @property
    def log_stays(self) -> Floats:
        """The log of the share of its chains that each basin kept, plus half a chain."""
        return np.log((self._sums(self._claims) + 0.5) / (self._counts + 0.5))

    def lone_shares(self, is_counted: NDArray[np.bool_] | bool = True) -> Floats:
        """Add up the shares of the basins that just one probe found, if that one is counted."""
        probes = self.mixture.probes
        members = self.mixture.members & (probes.is_near | probes.is_leader)[:, None]
        is_lone = (members.sum(axis=2) == 1) & (members & is_counted).any(axis=2)
        return (self.shares * is_lone).sum(axis=1)

    def segment_variances(self) -> Floats:
        """Compute each segment's part in `log_variances`, averaged over the problems."""
        parts = ((self.shares * self._variances(each)).sum(axis=1) for each in self._by_segment)
        return np.array([each.mean() for each in parts])

    def priorities(self) -> Floats:
        """Say where the next run should spend its chains, as `Mixture` takes it."""
        # The noisier this run was, the less its shares are believed.
        trust = 1 / (1 + np.sqrt(self.log_variances))[:, None]
        wanted = self._likely_shares**trust * np.exp(-self.log_stays / 2)
        members = self.mixture.members
        return np.einsum("rk,rkp->rp", wanted / np.maximum(members.sum(axis=2), 1), members)

    def merged(self, least_kept: float = 0.3) -> Probes:
        """Join basins that trade chains, and keep less than `least_kept` of their own.

        r(k | x) wastes the chains that leave. But one base reaches several basins less evenly.
        """
        mixture, (n_problems, n_basins) = self.mixture, self._counts.shape
        reaches = np.tile(np.eye(n_basins, dtype=np.float32), (n_problems, 1, 1))
        problems, chains = np.nonzero(self.of_source(self.log_stays) < np.log(least_kept))
        reaches[problems, self.sources[problems, chains], self._landings[problems, chains]] = 1
        for _ in range((n_basins - 1).bit_length()):
            reaches = np.minimum(reaches @ reaches, 1)
        first_of_cycle = (reaches * reaches.mT).argmax(axis=2)
        leaders = (mixture.members & mixture.probes.is_leader[:, None]).argmax(axis=2)
        leaders = np.take_along_axis(leaders, first_of_cycle, 1)
        leaders = np.take_along_axis(leaders, mixture.members.argmax(axis=1), 1)
        return mixture.probes._replace(leaders=leaders)

    def draws(self, n_draws: int, generator: np.random.Generator) -> States:
        """Pick end states of equal weight by systematic resampling, in random order."""
        n_problems, n_chains = self.weights.shape
        ends = self.weights.cumsum(axis=1)
        ends = np.floor(n_draws * (ends / ends[:, -1:]) + generator.random((n_problems, 1)))
        counts = np.diff(np.minimum(ends, n_draws), prepend=0).astype(np.intp)
        picks = np.arange(n_problems * n_chains).repeat(counts.ravel()).reshape(n_problems, -1)
        return self.states.reshape(-1).take(generator.permuted(picks, axis=1))

    def _sums(self, values: Floats) -> Floats:
        """Add up the chains of each basin."""
        n_problems, n_basins = shape = self.mixture.exists.shape
        cells = self.sources + n_basins * np.arange(n_problems)[:, None]
        sums: Any = np.bincount(cells.ravel(), values.ravel(), n_problems * n_basins)
        return sums.reshape(shape)

    def _variances(self, values: Floats) -> Floats:
        """Compute the variance among the chains that each basin kept."""
        kept = np.maximum(self._sums(self._claims), np.finfo(np.float64).tiny)
        centred = values - self.of_source(self._sums(self._claims * values) / kept)
        return self._sums(self._claims * centred**2) / np.maximum(kept - 1, 0.5)
