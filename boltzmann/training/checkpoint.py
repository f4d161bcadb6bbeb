"""Keep a training run on disk, so that it can go on after being killed."""

import filecmp
import itertools
import json
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from boltzmann.backends.interface import Backend
from boltzmann.models import storage
from boltzmann.models.model import BoltzmannMachine
from boltzmann.support.arguments import real_number
from boltzmann.support.files import MODEL, PathLike, check_ending, replacing
from boltzmann.support.reliability import warn

#: The layout of a run's state. Any earlier one is carried on from its model.
FORMAT = 2
_ARRAY, _NEVER = "$array", -float("inf")


class Checkpoint:
    """Where and how often `train` saves its whole state.

    If the file exists, the same call resumes from it and gives the bit-identical result.
    `load` reads the model in it.

    Parameters
    ----------
    path : str or path
    seconds : float
        The time between saves. A run also saves when it starts, ends or is interrupted.
    notes : dict, optional
        Anything that fits JSON, to keep in the file's header.
    """

    def __init__(
        self, path: PathLike, seconds: float = 30.0, *, notes: dict[str, Any] | None = None
    ) -> None:
        check_ending(path, MODEL, only_warn=True)
        self.notes = notes or {}
        self.path, self.seconds = Path(path), real_number("seconds", seconds)

    def __repr__(self) -> str:
        return f"Checkpoint({str(self.path)!r}, seconds={self.seconds:g})"


class CheckpointFile:
    """One run's use of a checkpoint. A state is nested dicts and lists of numbers and arrays.

    Attributes
    ----------
    seed : int or None
        That of the run in the file, if there was a file.
    """

    def __init__(self, checkpoint: Checkpoint | PathLike) -> None:
        self._where = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
        self._path, self._saved_at, self.seed = self._where.path, _NEVER, None
        self._is_failing = False
        self._found = storage.read(self._path) if self._path.exists() else None
        if not self._found:
            return
        notes = self._found.notes
        if "call" not in notes:
            raise FileExistsError(
                f"{self._path} holds a saved model, not a checkpoint. Choose another path."
            )
        self.seed, self._format = notes["seed"], notes.get("checkpoint_format", 1)
        if self._format > FORMAT:
            raise storage.ModelFileError(
                f"{self._path} is a checkpoint of format {self._format}, which is newer than this "
                f"package's {FORMAT}. Upgrade the package to resume it."
            )

    def claim(self, identity: dict[str, Any], model: BoltzmannMachine) -> dict[str, Any]:
        """Return the state to go on from. Another call's file is refused, and left as it is."""
        self._identity = identity
        if not self._found:
            return {}
        saved, notes, arrays = self._found
        if self._format == FORMAT:
            # As text, so that NaN equals NaN.
            both = notes["call"], identity
            differs = {n: len({json.dumps(each.get(n)) for each in both}) > 1 for n in identity}
        else:
            is_alike = (saved.graph, saved.units, saved.names) == (
                model.graph,
                model.units,
                model.names,
            )
            differs = {"model": not is_alike, "seed": self.seed != identity["seed"]}
        if names := [name for name in differs if differs[name]]:
            raise FileExistsError(
                f"The checkpoint {self._path} is of a run with another model, data, seed or "
                f"settings ({', '.join(names)}). Repeat that call, choose another path, or delete "
                "the file."
            )
        if self._format == FORMAT:
            return json.loads(
                notes["state"], object_hook=lambda d: arrays[d[_ARRAY]][()] if _ARRAY in d else d
            )
        # Its data and settings cannot be told, so no update counts as done.
        self._keep_a_copy()
        return {"start": saved.parameters}

    @property
    def is_due(self) -> bool:
        """Whether it is time to save."""
        return time.monotonic() - self._saved_at >= self._where.seconds

    def save(self, model: BoltzmannMachine, state: dict[str, Any], backend: Backend) -> None:
        """Replace the file. Once a run is under way, a failure is only warned of."""
        arrays: dict[str, Any] = {}

        def put_aside(value: Any) -> dict[str, str]:
            if not isinstance(value, np.ndarray | np.generic | backend.xp.ndarray):
                raise TypeError(
                    f"A checkpoint keeps arrays and numbers, not a {type(value).__name__}. Put "
                    "only those in the state of your method or optimizer."
                )
            arrays[name := f"state{len(arrays)}"] = np.asarray(backend.to_host(value))
            return {_ARRAY: name}

        notes = self._where.notes | {
            "checkpoint_format": FORMAT,
            "call": self._identity,
            "seed": self._identity["seed"],
            "state": json.dumps(state, default=put_aside),
        }
        try:
            storage.write(storage.Contents(model, notes, arrays), self._path)
            self._is_failing = False
        except OSError as error:
            # A wrong path is best heard of at once, while nothing is lost.
            if self._saved_at == _NEVER and not self._found:
                raise
            if not self._is_failing:
                self._is_failing = True
                warn(
                    f"The checkpoint {self._path} cannot be written ({error}). Training goes on, "
                    "and tries again at each save. Keep the result with bz.save.",
                    stacklevel=1,
                )
        self._saved_at = time.monotonic()

    def _keep_a_copy(self) -> None:
        path = self._path
        for number in itertools.count():
            copy = path.with_stem(f"{path.stem}.format{self._format}" + f"-{number}" * bool(number))
            if not copy.exists():
                with path.open("rb") as old, replacing(copy) as file:
                    shutil.copyfileobj(old, file)
            if filecmp.cmp(path, copy, shallow=False):
                return
