"""Time contestants side by side, and print the results as Markdown rows."""

import time
import timeit
from dataclasses import dataclass

# BLAS and OpenMP threads spin for a while after their work, which would slow the next contestant.
SETTLE_SECONDS = 0.25


@dataclass
class Race:
    """One piece of work, done by this package and by its rivals.

    Each contestant is (function, how many `unit`s of work one call does).
    """

    work: str
    unit: str
    ours: tuple
    rivals: dict
    rounds: int = 7


def best_times(contestants, rounds):
    """Take turns, so that a busy spell hits everyone, and keep each contestant's best."""
    best = dict.fromkeys(contestants, float("inf"))
    for function, _ in contestants.values():
        function()  # compiles, and warms caches
    for _ in range(rounds):
        for name, (function, amount) in contestants.items():
            time.sleep(SETTLE_SECONDS)
            started = time.perf_counter()
            function()
            best[name] = min(best[name], (time.perf_counter() - started) / amount)
    return best


def quick_times(functions):
    """Time calls from microseconds to a minute: the best of up to a second's repeats, or of two."""
    times = []
    for function in functions:
        time.sleep(SETTLE_SECONDS if len(functions) > 1 else 0)
        taken = timeit.repeat(function, number=1, repeat=1)
        # A long first call has nothing to gain from warm caches.
        while len(taken) < 200 and sum(taken[1:]) < 0.5 and (taken[0] < 4 or len(taken) > 1):
            taken += timeit.repeat(function, number=1, repeat=1)
        times.append(min(taken))
    return times


def duration(seconds):
    for name, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:  # or it would round to 1e+03
            return f"{seconds / size:.3g} {name}"
    return f"{seconds * 1e9:.3g} ns"


def print_header():
    print("| Work | Per | boltzmann | Rivals: time, ratio |\n|---|---|---|---|")


def run_race(race):
    times = best_times({"boltzmann": race.ours} | race.rivals, race.rounds)
    ours = times.pop("boltzmann")
    cells = [f"{name} {duration(t)}, **{t / ours:.1f}×**" for name, t in times.items()]
    print(f"| {race.work} | {race.unit} | {duration(ours)} | {'; '.join(cells)} |", flush=True)
