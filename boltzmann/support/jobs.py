"""Run independent jobs here, or on the workers of an executor."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any

from boltzmann.support.progress import Task, part


def chain_pieces(
    n_chains: int, executor: Executor | None, multiple: int, most_pieces: int
) -> list[slice]:
    """Split chains into the ranges that workers take: just one without an executor."""
    if executor is None:
        return [slice(0, n_chains)]
    step = multiple * -(-n_chains // (multiple * most_pieces))
    return [slice(start, min(start + step, n_chains)) for start in range(0, n_chains, step)]


def run_jobs(
    function: Callable[..., Any],
    jobs: Iterable[tuple[Any, ...]],
    executor: Executor | None,
    bar: Task,
) -> list[Any]:
    """Return ``function(*job, report)`` for each job, in order, and move the bar by one in all.

    A local job calls ``report(share of itself that is newly done)`` as it goes, or has bars.
    """
    jobs, results = list(jobs), []
    if executor is None:
        for number, job in enumerate(jobs):
            with part(1 / (len(jobs) - number)) as own:
                results.append(function(*job, own.update))
        return results
    if not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    futures = [executor.submit(function, *job, _unreported) for job in jobs]
    try:
        for future in futures:
            results.append(future.result())
            bar.update(1 / len(jobs))
    finally:
        for future in futures[len(results) :]:
            future.cancel()
    return results


def _unreported(share: float) -> None:
    pass
