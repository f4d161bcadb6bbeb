"""A request for sweeps, in the form that kernels take."""

from typing import Any, NamedTuple

import numpy as np

from boltzmann.backends.cpu.toolkit.compiler import inline
from boltzmann.backends.interface import Sweeps

_NO_DRAWS = np.empty((0, 0, 0), np.uint64)


class Request(NamedTuple):
    """A `Sweeps` without its annealing."""

    stream: tuple[Any, int]
    first_sweep: int
    n_sweeps: int
    first_chain: int
    betas: Any
    free: Any
    resume: bool
    draws: Any
    draw_every: int
    first_draw: int


def request_for(sweeps: Sweeps) -> tuple[Any, ...]:
    """List the fields of a `Request`, each always of one type."""
    return (
        (np.uint64(sweeps.stream.key), sweeps.stream.purpose),
        sweeps.first_sweep,
        sweeps.n_sweeps,
        sweeps.first_chain,
        sweeps.betas,
        sweeps.free,
        sweeps.resume,
        _NO_DRAWS if sweeps.draws is None else sweeps.draws,
        sweeps.draw_every,
        sweeps.first_draw,
    )


@inline
def beta_at(betas: Any, step: int, c: int) -> Any:
    """Look up chain c's inverse temperature for a sweep of the request."""
    n_steps, n_chains = betas.shape
    return betas[min(step, n_steps - 1), min(np.int64(c), n_chains - 1)]


@inline
def draw_number(request: Request, step: int) -> int:
    """Say which draw a sweep of the request yields, or -1 if none."""
    draw, since = divmod(step - request.first_draw, request.draw_every)
    return draw if since == 0 and 0 <= draw < request.draws.shape[1] else -1
